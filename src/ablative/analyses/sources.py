"""Training without each source of rows, beside training without as many random rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import Plan
from ablative.analyses.protocol import Analysis
from ablative.analyses.scoreboard import Series
from ablative.analyses.subsets import Stream, random_for, random_rows
from ablative.common.arrays import Array
from ablative.common.errors import listing
from ablative.data.splits import Split
from ablative.engine.engine import Work
from ablative.engine.study import Study
from ablative.engine.variant import H0
from ablative.records.report import Report
from ablative.records.scores import Contribution, Kind, Scored, Verdict
from ablative.report import plots
from ablative.report.blocks import Cell, Section, Table, combined_cell, verdict_cell
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted
from ablative.stats.verdict import Usage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANDOM_ROWS = "random-rows"
ONLY_ITSELF = "helps only its own rows"
UNTRAINED = Scored(verdict=Verdict.REQUIRED)


@dataclass(frozen=True, kw_only=True)
class Source(Scored):
    part: str
    rows: int
    others_delta: float = math.nan  # on the other sources' rows
    others_delta_low: float = math.nan
    others_delta_high: float = math.nan
    random_delta: float = math.nan  # without as many random rows
    random_delta_low: float = math.nan
    random_delta_high: float = math.nan
    reading: str = ""

    def measured(self, scorer: Scorer, others: Array, predicted: Predicted, random: Scored) -> Self:
        row = replace(
            self,
            random_delta=random.delta,
            random_delta_low=random.delta_low,
            random_delta_high=random.delta_high,
        )
        if on := scorer.compare_among(others, predicted):
            row = replace(
                row, others_delta=on.delta, others_delta_low=on.low, others_delta_high=on.high
            )
        return replace(row, reading=row._reading(scorer.tolerance))

    def _reading(self, tolerance: float) -> str:
        is_needed = self.verdict == Verdict.NEEDED
        if is_needed and (self.others_delta_high < tolerance or self.others_delta <= 0):
            return ONLY_ITSELF
        if self.others_delta_high < 0:
            return "harms the other sources"
        if not is_needed or math.isnan(self.random_delta):
            return ""
        if self.delta_low > self.random_delta:
            return "worth more than as many random rows"
        return "worth about as much as any rows"


@dataclass(frozen=True, kw_only=True)
class Sources(Analysis):
    COLUMNS = (
        *("part", "rows", "error", *with_limits("delta"), "verdict"),
        *(*with_limits("others_delta", "random_delta"), "reading"),
    )

    column: str = "source"
    steps: list[Source]

    @classmethod
    def works(cls, study: Study, plan: Plan) -> list[Work]:
        usable = (source for source in _omissions(study) if source.can_go)
        return [Work(split, [H0]) for s in usable for split in (*s.without, *s.fewer)]

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        """Each source also gets a row among the contributions."""
        table.board.engine.compute(cls.works(table.study, plan))
        steps = [_score(table, omission) for omission in _omissions(table.study)]
        return cls(column=str(table.study.options.ablate.sources), steps=steps)

    def recomputed(self, stored: Predictions) -> Self:
        steps = []
        for row in self.steps:
            others = np.asarray(
                stored.source_codes != (stored.settings.sources or []).index(row.part)
            )
            row = replace(stored.rescored(row, Kind.SOURCE, row.part), rows=int((~others).sum()))
            if row.trained:
                predicted = stored.of(Kind.SOURCE, row.part)
                random = stored.rescored(UNTRAINED, RANDOM_ROWS, row.part)
                row = row.measured(stored.scorer, others, predicted, random)
            steps.append(row)
        return replace(self, steps=steps)

    def section(self, report: Report) -> Section:
        notes = {row.part: row.note for row in report.of_kind(Kind.SOURCE)}
        headings = ["Source", "Rows", "Verdict", "Delta, all rows", "Delta, other sources"]
        headings += ["Delta, as many random rows", "Reading"]
        rows = [
            [
                Cell(row.part),
                Cell(f"{row.rows:,}", row.rows),
                verdict_cell(row),
                *(combined_cell(row, key) for key in ("delta", "others_delta", "random_delta")),
                Cell(row.reading or notes[row.part]),
            ]
            for row in self.steps
        ]
        paragraphs = [
            f"What is lost when the model is retrained without the rows of one value of"
            f" '{self.column}'? The verdict is about all test rows. Beside it stand the loss on the"
            " other sources' rows alone, and the loss from leaving out as many random rows."
        ]
        if suspect := [row.part for row in self.steps if row.reading == ONLY_ITSELF]:
            paragraphs.append(
                f"{listing(suspect)}: needed only for predicting its own rows. Such a source is"
                " unlike the others, or its labels are shifted or shuffled. Check it before"
                " trusting the verdict."
            )
        return Section("Sources", paragraphs, Table(headings, rows))

    def plot(self, report: Report) -> "Figure":
        marks = {
            "x": {row.part: row.others_delta for row in self.steps},
            "+": {row.part: row.random_delta for row in self.steps},
        }
        legend = " ×: other sources' rows. +: random rows."
        return plots.deltas(report, report.of_kind(Kind.SOURCE), marks, legend)


@dataclass(frozen=True)
class _Omission:
    name: str
    others: Array  # which rows come from elsewhere
    without: list[Split]
    fewer: list[Split]  # as many training rows, at random

    @property
    def can_go(self) -> bool:
        return all(len(split.train) for split in self.without)


def _omissions(study: Study) -> Iterator[_Omission]:
    assert study.sources is not None
    for code, name in enumerate(study.sources.cat.categories):
        others = study.sources.cat.codes.to_numpy() != code
        without, fewer = [], []
        for split in study.design.splits:
            kept = split.train[others[split.train]]
            random = random_for(study, Stream.SOURCES, code, split.number)
            drawn = random_rows(study.design.structure, split.train, len(kept), random)
            without.append(split.trained_on(kept))
            fewer.append(split.trained_on(drawn))
        yield _Omission(name, others, without, fewer)


def _score(table: Contributions, source: _Omission) -> Source:
    board, name, rows = table.board, source.name, int((~source.others).sum())
    if not source.can_go:
        why = "a split has no other training rows"
        table.put(Contribution(kind=Kind.SOURCE, part=name, verdict=Verdict.REQUIRED, note=why))
        return Source(part=name, rows=rows, verdict=Verdict.REQUIRED)
    # In time order, a late source is in none of the early training rows.
    pairs = zip(source.without, board.splits, strict=True)
    absent = any(len(without.train) == len(split.train) for without, split in pairs)
    series = Series(
        Kind.SOURCE, name, [(s, H0) for s in source.without], Usage(fits_may_agree=absent)
    )
    added = table.add_series(series)
    row = Source(**{key: getattr(added, key) for key in vars(UNTRAINED)}, part=name, rows=rows)
    if row.trained:
        random, _ = board.score(Series(RANDOM_ROWS, name, [(s, H0) for s in source.fewer]))
        predicted = board.predicted(board.fits(series.runs))
        row = row.measured(board.scorer, source.others, predicted, random)
    if row.reading == ONLY_ITSELF:
        table.put(added.noted(ONLY_ITSELF))
    return row
