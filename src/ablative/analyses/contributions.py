"""What each part contributes: one row for each variant."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from ablative.analyses.association import as_numbers
from ablative.analyses.scoreboard import Row, Scoreboard, Series, predictions_of
from ablative.arrays import even_sample, take_rows
from ablative.engine.names import Part
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.models.stages import AppendingStage
from ablative.parts import tree
from ablative.parts.reduce import reduce
from ablative.stats.interval import FEW_TEST_ROWS
from ablative.stats.metrics import familiar_scores
from ablative.stats.verdict import EXERCISED_ROWS, Usage

KINDS = ("feature", "group", "stage", "member", "replacement", "source", "joint")
MOST_WITH_SCORES = 1_000  # variants that get accuracy, R² and the like


def stages_gone(study: Study, variant: Variant) -> list[str]:
    """The stages that the variant lacks, by request or because their input is gone."""
    if not (variant and study.stages):
        return []
    sample = take_rows(study.X, study.trainable_rows[:1000])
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

    methods = sorted({name for fit in fits for name in fit.shortcuts or ["refit"]} - {"stepwise"})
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
        self._scarcities: dict[int, float] = {}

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
        row["note"] = "; ".join(filter(None, [row["note"], "masked" * row["masked"]]))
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
        paths = {*variant.stages, *([variant.substitute.path] if variant.substitute else [])}
        scarcity = max(map(self._scarcity, variant.columns), default=1.0)
        return Usage(
            changes_most_rows=not variant.columns
            and bool(paths)
            and all(self._changed_shares.get(path, 0) >= 0.5 for path in paths),
            rare=scarcity > 1,
            scarcity=scarcity
            if len(variant.columns) == 1 and self.board.scorer.scored_rows >= FEW_TEST_ROWS
            else 1.0,
            fits_may_agree=self._leave_one_out,
        )

    @cached_property
    def _changed_shares(self) -> dict[str, float]:
        return self.board.engine.fit(self.board.splits[0], H0, plain=True).changed_shares

    @cached_property
    def _scored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.unique(self.board.scorer.rows)
        return rows[even_sample(len(rows), 200)], rows

    @cached_property
    def _continuous(self) -> set[int]:
        """Columns with plenty of distinct numbers, found all at once to speed wide tables."""
        sample = self.study.frame.take(self._scored_rows[0])
        numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in sample.dtypes])
        steps = np.diff(np.sort(as_numbers(sample.iloc[:, numeric]), axis=0), axis=0) > 0
        return set(numeric[steps.sum(axis=0) >= EXERCISED_ROWS].tolist())

    def _scarcity(self, position: int) -> float:
        """Above 1 if the feature departs from its usual value on too few scored rows."""
        if position in self._continuous:
            return 1.0
        if position not in self._scarcities:
            column, varying = self.study.frame.iloc[:, position].array, 0
            for rows in self._scored_rows:  # a sample settles nearly every column
                codes = pd.factorize(column[rows])[0] + 1
                if (varying := len(rows) - int(np.bincount(codes).max())) >= EXERCISED_ROWS:
                    break
            rare = varying < EXERCISED_ROWS and len(pd.unique(column)) > 1
            self._scarcities[position] = EXERCISED_ROWS / max(varying, 1) if rare else 1.0
        return self._scarcities[position]
