"""What each part contributes: one row for each variant."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ablative.analyses.rarity import Rarity
from ablative.analyses.scoreboard import Row, Scoreboard, Series, add_note, predictions_of
from ablative.arrays import take_rows
from ablative.config.model import DROP
from ablative.engine.names import Part
from ablative.engine.study import Study
from ablative.engine.trainer import STEPWISE
from ablative.engine.variant import H0, Fit, Variant
from ablative.models.stages import AppendingStage
from ablative.parts import tree
from ablative.parts.reduce import branch_columns, reduce
from ablative.stats.interval import FEW_TEST_ROWS
from ablative.stats.metrics import familiar_scores
from ablative.stats.verdict import Usage

KINDS = ("feature", "group", "stage", "member", "replacement", "source", "joint")
SAMPLE_ROWS = 1_000
MOST_WITH_SCORES = 1_000  # variants that get accuracy, R² and the like


def stages_gone(study: Study, variant: Variant) -> list[str]:
    """The stages that the variant lacks, by request or because their input is gone."""
    if not (variant and study.stages):
        return []
    sample = take_rows(study.X, study.trainable_rows[:SAMPLE_ROWS])
    removed = reduce(study.estimator, sample, variant.columns, variant.stages).removed
    return [
        s.name
        for s in study.stages
        if removed is None or any(tree.is_within(s.path, p) for p in removed)
    ]


def resource_row(kind: str, part: str, fits: list[Fit]) -> Row:
    def mean(values: list[float | None]) -> float | None:
        measured = [value for value in values if value is not None]
        return sum(measured) / len(measured) if measured else None

    methods = sorted({name for fit in fits for name in fit.shortcuts or ["refit"]} - {STEPWISE})
    return {
        "kind": kind,
        "part": part,
        "fit_seconds": mean([fit.fit_seconds for fit in fits]),
        "predict_seconds": mean([fit.predict_seconds for fit in fits]),
        "model_bytes": next((fit.model_bytes for fit in fits if fit.model_bytes), None),
        "method": "+".join(methods),
        "compute_seconds": sum(fit.seconds for fit in fits),
    }


class Contributions:
    def __init__(self, board: Scoreboard) -> None:
        self.board, self.study = board, board.study
        self.rows: dict[tuple[str, str], Row] = {}
        self.resources: list[Row] = []
        self._leave_one_out = self.study.design.is_leave_one_out
        self._derives = any(
            isinstance(e, AppendingStage) for _, e in tree.walk(self.study.estimator)
        )
        self._rarity = Rarity(self.study.frame, board.scorer.rows)

    def row(self, part: Part) -> Row:
        return self.rows[part.kind, part.name]

    def add(self, part: Part, *, timed: bool = False) -> Row:
        """`timed` also refits it plainly on the first split, to measure what it saves."""
        variant = part.variant
        series = Series(part.kind, part.name, self.board.everywhere(variant), self.usage(variant))
        row = self.add_series(series, timed=timed)
        asked = [stage.name for stage in self.study.stages if stage.path in variant.stages]
        row["columns"] = [self.study.names[position] for position in sorted(variant.columns)]
        row["stages"] = (
            stages_gone(self.study, variant) if self._derives and not variant.substitute else asked
        )
        if variant.substitute:
            row["replaced"] = [variant.substitute.path or "the estimator", variant.substitute.label]
        return row

    def add_series(self, series: Series, *, timed: bool = False) -> Row:
        row, fits = self.board.score(series)
        row["masked"] = any(fit.masked and not fit.failure for fit in fits)
        if row["masked"]:
            add_note(row, "masked")
        if "delta" in row and len(self.rows) < MOST_WITH_SCORES:
            predicted = np.concatenate(predictions_of(fits))
            row["scores"] = familiar_scores(self.study.truth, self.board.scorer.rows, predicted)
        resources = resource_row(series.kind, series.part, fits)
        if timed:
            measured = resource_row("", "", [self.board.engine.fit(*series.runs[0], plain=True)])
            resources |= {k: measured[k] for k in ("fit_seconds", "predict_seconds", "model_bytes")}
        self.resources.append(resources)
        self.rows[series.kind, series.part] = row
        return row

    def ranked(self) -> list[Row]:
        """The rows by kind, then from the most needed down, each with its share."""
        totals: dict[str, float] = defaultdict(float)
        scored = [row for row in self.rows.values() if "delta" in row]
        for row in scored:
            totals[row["kind"]] += max(row["delta"], 0.0)
        for row in scored:
            row["share"] = row["delta"] / totals[row["kind"]] if row["delta"] > 0 else 0.0
        return sorted(
            self.rows.values(),
            key=lambda row: (KINDS.index(row["kind"]), -row.get("delta", -np.inf)),
        )

    def usage(self, variant: Variant) -> Usage:
        swap, columns = variant.substitute, list(variant.columns)
        paths = {*variant.stages, *([swap.path] if swap else [])}
        if swap and swap.estimator == DROP:  # which removes the branch's features
            sample = take_rows(self.study.X, self.study.trainable_rows[:SAMPLE_ROWS])
            paths, columns = set(), branch_columns(self.study.estimator, sample, swap.path)
        scarcity = max(map(self._rarity.scarcity, columns), default=1.0)
        return Usage(
            changes_most_rows=not columns
            and bool(paths)
            and all(self._changed_shares.get(path, 0) >= 0.5 for path in paths),
            rare=scarcity > 1,
            scarcity=scarcity
            if len(columns) == 1 and self.board.scorer.scored_rows >= FEW_TEST_ROWS
            else 1.0,
            fits_may_agree=self._leave_one_out,
        )

    @cached_property
    def _changed_shares(self) -> dict[str, float]:
        return self.board.engine.fit(self.board.splits[0], H0, plain=True).changed_shares
