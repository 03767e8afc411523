"""Scoring against H0, and keeping track of every set of predictions behind a published number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ablative.arrays import Array
from ablative.data.splits import Design, Split
from ablative.engine.engine import Engine
from ablative.engine.variant import H0, Fit, Variant
from ablative.errors import FitError
from ablative.stats.interval import TAIL, Scorer
from ablative.stats.losses import power
from ablative.stats.verdict import Usage, score_row

Row = dict[str, Any]
NUMBERS = re.compile(r"[\d.e+, -]*\d")  # warnings that differ only in these are one


@dataclass(frozen=True)
class Series:
    """A model's predictions for each of the study's test folds."""

    kind: str
    part: str
    runs: list[tuple[Split, Variant]]
    usage: Usage = field(default_factory=Usage)


def scorer_for(engine: Engine, design: Design, tail: float = TAIL) -> Scorer:
    """A scorer that holds H0's predictions on the design's splits."""
    baseline = engine.predictions(design.splits, H0)
    if baseline is None:
        failure = max(engine.fit(split, H0).failure for split in design.splits)
        raise FitError(f"H0 cannot be trained on part of the training rows: {failure}")
    study = engine.study
    tests = [split.test for split in design.splits]
    return Scorer(study.truth, study.options.metric, tests, baseline, design.clusters, tail)


def training_error(
    fits: Sequence[Fit], splits: Sequence[Split], metric: str
) -> tuple[float, float]:
    """The pooled error on the training rows, and the half-width of its interval."""
    rows = [len(split.train) for split in splits]
    measured = [fit.training_losses.get(metric, [0.0, 0.0]) for fit in fits]
    mean, spread = np.average(measured, axis=0, weights=rows).tolist()
    error = mean ** power(metric)
    standard_error = spread / float(np.mean(rows)) ** 0.5
    return error, mean and 1.96 * power(metric) * error * standard_error / mean


class Scoreboard:
    def __init__(self, engine: Engine, comparisons: int) -> None:
        self.engine, self.study = engine, engine.study
        options, self.splits = self.study.options, self.study.design.splits
        tail = TAIL / max(1, comparisons) if options.familywise else TAIL
        self.scorer = scorer_for(engine, self.study.design, tail)
        self.tolerance = self.scorer.tolerance(options.tolerance)
        self.series: list[Series] = []
        # By pattern: an example, and the parts that raised it.
        self.warnings: dict[str, tuple[str, list[str]]] = {}

    def everywhere(self, variant: Variant) -> list[tuple[Split, Variant]]:
        return [(split, variant) for split in self.splits]

    def fits(self, series: Series) -> list[Fit]:
        return [self.engine.fit(split, variant) for split, variant in series.runs]

    def score(self, series: Series) -> tuple[Row, list[Fit]]:
        """The series' row, which has no numbers if the model could not be trained; and its fits."""
        fits = self.fits(series)
        row: Row = {"kind": series.kind, "part": series.part}
        if failure := next((fit.failure for fit in fits if fit.failure), None):
            return row | {"verdict": "required", "note": failure}, fits
        self.series.append(series)
        self._collect_warnings(series, fits)
        return row | score_row(
            self.scorer, self.tolerance, predictions_of(fits), series.usage
        ), fits

    def _collect_warnings(self, series: Series, fits: list[Fit]) -> None:
        for message in sorted({message for fit in fits for message in fit.warnings}):
            _, parts = self.warnings.setdefault(NUMBERS.sub("", message), (message, []))
            # Variants repeat H0's warnings only when they happen to redo its work.
            if parts[:1] != ["H0"] and series.part not in parts:
                parts.append(series.part)


def add_note(row: Row, note: str) -> None:
    row["note"] = f"{row['note']}; {note}" if row["note"] else note


def predictions_of(fits: Sequence[Fit]) -> list[Array]:
    return [fit.predictions for fit in fits if fit.predictions is not None]


def error_interval(scorer: Scorer, predictions: Sequence[Array]) -> Row:
    return dict(zip(("error_low", "error_high"), scorer.error_interval(predictions), strict=True))
