"""A small set of training rows from which the same learner rebuilds the model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ablative.analyses.compression_search import ALL_ROWS, Kept, RowSearch
from ablative.analyses.contributions import Contributions
from ablative.analyses.nesting import NestedSearch
from ablative.analyses.plan import Plan
from ablative.analyses.scoreboard import Series, predict
from ablative.analyses.subsets import Stream, random_for, random_rows
from ablative.analyses.workload import Pace
from ablative.common.arrays import Array
from ablative.common.figures import number
from ablative.data.splits import Split
from ablative.engine.engine import Engine, Work
from ablative.engine.study import Study
from ablative.engine.variant import H0
from ablative.records.report import Report
from ablative.records.scores import DISPENSABLE, Scored
from ablative.report.blocks import Cell, Section, Table, combined_cell
from ablative.report.wording import metric_name
from ablative.results.predictions import Predictions
from ablative.stats.compression_bound import compression_bound
from ablative.stats.verdict import Usage

CHOSEN, RANDOM = ("compression", "chosen"), ("compression", "random")
FITS, SHARE_OF_ROWS, OVERHEAD_SECONDS = 60, 0.25, 0.01  # in a typical search


@dataclass(frozen=True, kw_only=True)
class Compression(NestedSearch[Kept], Scored):
    rows: list[int]
    size: int
    of_rows: int
    sizes_by_split: list[int]
    method: str
    random: Scored
    bound: float | None = None
    mistakes: int | None = None
    no_bound_because: str | None = None

    @classmethod
    def search(cls, engine: Engine, rows: Array, plan: Plan) -> Kept:
        return RowSearch(engine, rows).run()

    @classmethod
    def effort(cls, study: Study, pace: Pace) -> tuple[int, float]:
        return FITS, SHARE_OF_ROWS * pace.refit + OVERHEAD_SECONDS

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        board, engine, study = table.board, table.board.engine, table.study
        outer, final = cls.nested(engine, plan)
        if final.method == ALL_ROWS:  # then the delivered model is H0 itself
            outer = [Kept(split.train, ALL_ROWS) for split in board.splits]
        chosen, random = [], []
        for split, kept in zip(board.splits, outer, strict=True):
            chance = random_for(study, Stream.BESIDE_COMPRESSION, split.number)
            drawn = random_rows(study.design.structure, split.train, len(kept.rows), chance)
            chosen.append((split.trained_on(kept.rows), H0))
            random.append((split.trained_on(drawn), H0))
        engine.compute(Work(split, [H0]) for split, _ in chosen + random)
        untested = final.method != ALL_ROWS and all(kept.method == ALL_ROWS for kept in outer)
        usage = Usage(fits_may_agree=True, differs_from_h0=untested)
        found = cls(
            **vars(board.score(Series(*CHOSEN, chosen, usage))[0]),
            rows=sorted(study.row_numbers[final.rows].tolist()),
            size=len(final.rows),
            of_rows=len(study.trainable_rows),
            sizes_by_split=[len(kept.rows) for kept in outer],
            method=final.method,
            random=board.score(Series(*RANDOM, random, Usage(fits_may_agree=True)))[0],
        )
        return found._with_bound(engine, final.rows)

    def _with_bound(self, engine: Engine, kept: Array) -> Self:
        truth, design, rows = engine.study.truth, engine.study.design, engine.study.trainable_rows
        others = rows[~np.isin(rows, kept)]
        are_tied = design.clusters is not None or design.structure.copies is not None
        obstacles = {
            "it holds for a classifier of one target": not truth.classes or len(truth.names) > 1,
            "the rows are not independent": are_tied,
            "the rows are weighted": truth.weights is not None,
            "no rows were left out": not len(others),
        }
        if reason := next((reason for reason, applies in obstacles.items() if applies), None):
            return replace(self, no_bound_because=reason)
        first, second = (
            predict(engine, [Split(train, others, seed, is_trial=True)], H0)
            for seed, train in enumerate([kept, kept[::-1]])
        )
        if first is None or second is None or np.any(first.labels != second.labels):
            reason = "the classifier also depends on its seed or on the order of the rows"
            return replace(self, no_bound_because=reason)
        mistakes = int(np.sum(first.labels != truth.likeliest(truth.values[others])))
        bound = compression_bound(self.of_rows, self.size, mistakes)
        return replace(self, bound=bound, mistakes=mistakes)

    def recomputed(self, stored: Predictions) -> Self:
        size, random = len(self.rows), stored.rescored(self.random, *RANDOM)
        again = replace(stored.rescored(self, *CHOSEN), size=size, random=random)
        if self.mistakes is None:
            return again
        return replace(again, bound=compression_bound(self.of_rows, size, self.mistakes))

    def section(self, report: Report) -> Section:
        title = "Sample compression"
        question = (
            "Can a few well-chosen training rows rebuild the model? Their delta is how much worse"
            " that model is on test rows, beside that of as many random rows."
        )
        if self.size == self.of_rows:
            return Section(title, [question, "The search found no small set within the tolerance."])
        outcome = "that is not confirmed, so do not rely on them"
        if self.verdict in DISPENSABLE:
            outcome = "they are confirmed to rebuild the model within the tolerance"
        bound = f"There is no compression bound, because {self.no_bound_because}."
        if self.bound is not None:
            bound = f"With 95% confidence, its true error rate is at most {self.bound:.1%}."
        text = (
            f"The search chose {self.size:,} of {self.of_rows:,} training rows ({self.method}),"
            f" which compression.json lists. On test rows, {outcome}. {bound}"
        )
        rows = [
            [Cell(label), combined_cell(row), Cell(number(row.error))]
            for label, row in (("The chosen rows", self), ("As many random rows", self.random))
        ]
        headings = ["Trained on", "Delta", metric_name(report.metric)]
        return Section(title, [question, text], Table(headings, rows))
