"""What a report is made of, whichever way it is rendered."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ablative.records.scores import Scored, Verdict
from ablative.report.wording import estimate, interval, with_interval


class Answer(NamedTuple):
    """A line of the first screen."""

    label: str
    verdict: Verdict | None  # whose symbol it takes
    text: str
    as_code: str = ""  # what its button copies


@dataclass(frozen=True)
class Cell:
    text: str
    sort: float | None = None  # for a column of numbers, in which a blank is NaN
    verdict: Verdict | None = None
    details: list[str] = field(default_factory=list)  # shown on demand
    drop: bool = False  # it names a part of the recommended set, or the set itself
    removal: str = ""  # the details that a page without "on demand" still needs


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Box:
    """A stage in the diagram of the pipeline."""

    name: str
    label: str = ""
    verdict: str = ""
    is_member: bool = False
    drop: bool = False
    inside: list["Box"] = field(default_factory=list)

    def flattened(self, depth: int = 0) -> list[tuple[int, "Box"]]:
        return [(depth, self), *(pair for box in self.inside for pair in box.flattened(depth + 1))]


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str]
    table: Table | None = None
    diagram: list[Box] = field(default_factory=list)


def text_rows(*rows: list[str]) -> list[list[Cell]]:
    return [[Cell(text) for text in row] for row in rows]


def verdict_cell(row: Scored) -> Cell:
    return Cell(row.verdict, list(Verdict).index(row.verdict), row.verdict)


def delta_cells(row: Scored) -> list[Cell]:
    return [Cell(estimate(row), row.delta), Cell(interval(row), row.delta_high)]


def combined_cell(row: object, key: str = "delta") -> Cell:
    return Cell(with_interval(row, key), getattr(row, key))
