"""What a report is made of, whichever way it is rendered."""

from dataclasses import dataclass, field

from ablative.report.wording import VERDICTS, Row, estimate, interval, with_interval


@dataclass(frozen=True)
class Cell:
    text: str
    sort: float | None = None
    verdict: str = ""
    details: list[str] = field(default_factory=list)  # shown on demand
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
    inside: list["Box"] = field(default_factory=list)

    def flattened(self, depth: int = 0) -> list[tuple[int, "Box"]]:
        return [(depth, self), *(pair for box in self.inside for pair in box.flattened(depth + 1))]


@dataclass(frozen=True)
class Section:
    name: str  # also that of its plot, if it has one
    title: str
    paragraphs: list[str]
    table: Table | None = None
    diagram: list[Box] = field(default_factory=list)


def text_rows(*rows: list[str]) -> list[list[Cell]]:
    return [[Cell(text) for text in row] for row in rows]


def verdict_cell(row: Row) -> Cell:
    return Cell(row["verdict"], list(VERDICTS).index(row["verdict"]), row["verdict"])


def estimate_cell(row: Row, key: str = "delta") -> Cell:
    return Cell(estimate(row, key), row.get(key))


def interval_cell(row: Row, key: str = "delta") -> Cell:
    return Cell(interval(row, key), row.get(f"{key}_high"))


def combined_cell(row: Row, key: str = "delta") -> Cell:
    return Cell(with_interval(row, key), row.get(key))
