"""The learning curve, and what it says about H0."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import Plan
from ablative.analyses.protocol import Analysis
from ablative.analyses.scoreboard import Scoreboard, Series
from ablative.analyses.subsets import Stream, bootstrap_rows, nested_subsets, random_for
from ablative.data.splits import Split
from ablative.engine.engine import Work
from ablative.engine.study import Study
from ablative.engine.variant import H0
from ablative.records.report import Report
from ablative.records.scores import DISPENSABLE, Scored
from ablative.report import axes
from ablative.report.blocks import Cell, Section, Table, combined_cell
from ablative.report.wording import metric_name
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KIND = "size"
FRACTIONS, FEWEST_ROWS = [2.0**-n for n in range(6, -1, -1)], 10
RESAMPLES, RESAMPLED_SPLITS, RESAMPLED_SINGLE_ROWS = 6, 5, 50
HIGH_VARIANCE = 0.15  # of the squared error
WIDE_GAP, NARROW_GAP = 0.8, 0.9  # training error over test error
DIAGNOSES = {
    "short of data": "The model is short of data: it was still improving at the last doubling of"
    " the rows.",
    "overfitting": "The model is overfitting: it fits its training rows much better than test"
    " rows, and varies with them.",
    "underfitting": "The model is underfitting, or has reached the noise in the target: more rows"
    " will not help, though a richer model or new features might.",
}


@dataclass(frozen=True, kw_only=True)
class Size(Scored):
    fraction: float
    rows: int
    error_low: float = math.nan
    error_high: float = math.nan
    train_error: float = math.nan
    train_error_low: float = math.nan
    train_error_high: float = math.nan

    def measured(self, scorer: Scorer, predicted: Predicted) -> Self:
        low, high = scorer.error_interval(predicted)
        return replace(self, error_low=low, error_high=high)


@dataclass(frozen=True, kw_only=True)
class Sizes(Analysis):
    COLUMNS = ("fraction", "rows", *with_limits("error", "train_error", "delta"), "verdict", "note")

    steps: list[Size]
    smallest_fraction: float = 1.0
    variance: float | None
    bias_and_noise: float | None
    diagnosis: list[str]

    @classmethod
    def works(cls, study: Study, plan: Plan) -> list[Work]:
        sets = [*_resampled_splits(study), *reversed(_subset_splits(study))]  # the longest first
        return [Work(split, [H0]) for splits in sets for split in splits]

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        board, study = table.board, table.study
        board.engine.compute(cls.works(study, plan))
        subsets = zip(_fractions(study), _subset_splits(study), strict=True)
        steps = [_score(board, fraction, splits) for fraction, splits in subsets]
        variance, rest = _variance_and_rest(board)
        found = cls(steps=steps, variance=variance, bias_and_noise=rest, diagnosis=[])
        return found._diagnosed(board.scorer)

    def recomputed(self, stored: Predictions) -> Self:
        steps = []
        for step in self.steps:
            key = KIND, repr(step.fraction)
            step = stored.rescored(step, *key)
            steps.append(step.measured(stored.scorer, stored.of(*key)) if step.trained else step)
        return replace(self, steps=steps)._diagnosed(stored.scorer)

    def _diagnosed(self, scorer: Scorer) -> Self:
        steps, full, variance = self.steps, self.steps[-1], self.variance or 0.0
        enough = len(steps) - 1  # a lucky small subset does not count if a larger one fails
        while enough and steps[enough - 1].verdict in DISPENSABLE:
            enough -= 1
        half = min(steps[:-1] or steps, key=lambda step: abs(step.fraction - 0.5))
        unstable = variance > HIGH_VARIANCE * (variance + (self.bias_and_noise or 0.0))
        found, (train, test) = [], map(scorer.metric.distance, (full.train_error, full.error))
        if half.delta_low > 0 and half.delta > scorer.tolerance:
            found.append("short of data")
        if unstable and train < WIDE_GAP * test:
            found.append("overfitting")
        if not (found or unstable) and train > NARROW_GAP * test:
            found.append("underfitting")
        return replace(self, smallest_fraction=steps[enough].fraction, diagnosis=found)

    def section(self, report: Report) -> Section:
        metric = metric_name(report.metric)
        headings = ["Fraction", "Rows", f"Test {metric}", f"Training {metric}", "Delta", "Note"]
        rows = [
            [
                Cell(f"{step.fraction:.1%}", step.fraction),
                Cell(f"{step.rows:,}", step.rows),
                *(combined_cell(step, key) for key in ("error", "train_error", "delta")),
                Cell("" if step.trained else step.note),
            ]
            for step in self.steps
        ]
        signs = [DIAGNOSES[code] for code in self.diagnosis]
        signs = signs or [
            "The model shows no clear sign of lacking data, overfitting or underfitting."
        ]
        text = "No smaller fraction is shown to be within the tolerance."
        if (smallest := self.smallest_fraction) < 1:
            text = f"{smallest:.1%} of the training rows stays within the tolerance."
        if self.variance is not None and (total := self.variance + (self.bias_and_noise or 0)):
            text += f" Over bootstrap resamples, {self.variance / total:.0%} of the squared error"
            text += " is variance, and the rest is bias² plus noise."
        question = (
            "Would fewer training rows do, or more help? If the test score still improves in the"
            " last rows of the table, more data should help."
        )
        return Section("Training size", [question, *signs, text], Table(headings, rows))

    def plot(self, report: Report) -> "Figure":
        steps, full = [step for step in self.steps if step.trained], report.baseline.error
        (figure, plot), rows = axes.new_axes(3.6), [step.rows for step in steps]
        for key, line, colour, label in (
            ("error", "o-", axes.BLUE, "test"),
            ("train_error", "s--", axes.ORANGE, "training"),
        ):
            errors = [getattr(step, key) for step in steps]
            plot.errorbar(rows, errors, axes.bars(steps, key), fmt=line, color=colour, label=label)
        worse = -1 if report.metrics[0].higher_is_better else 1
        plot.axhspan(full, full + worse * report.tolerance, color=axes.BAND, linewidth=0, zorder=0)
        plot.set(xscale="log", xlabel="training rows", ylabel=metric_name(report.metric))
        plot.set_xticks(rows, [f"{count:,}" for count in rows])
        plot.minorticks_off()
        plot.legend()
        axes.title(figure, "The learning curve. The green band is the tolerance.")
        return figure


def _fractions(study: Study) -> list[float]:
    given = study.options.ablate.sizes
    if isinstance(given, list):
        return sorted({*given, 1.0})
    rows = min(len(split.train) for split in study.design.splits)
    return [fraction for fraction in FRACTIONS if fraction * rows >= FEWEST_ROWS or fraction >= 0.5]


def _subset_splits(study: Study) -> list[list[Split]]:
    """For each fraction, its version of every split."""
    by_split = []
    for split in study.design.splits:
        random = random_for(study, Stream.SIZES, split.number)
        subsets = nested_subsets(study.design.structure, split.train, _fractions(study), random)
        by_split.append([split.trained_on(rows, scores_training_rows=True) for rows in subsets])
    return [list(splits) for splits in zip(*by_split, strict=True)]


def _resampled_splits(study: Study) -> list[list[Split]]:
    """For some splits, versions that train on resamples."""

    def resampled(split: Split, n: int) -> Split:
        random = random_for(study, Stream.BOOTSTRAP, split.number, n)
        rows = bootstrap_rows(study.design.structure, split.train, random)
        return Split(rows, split.test, split.number + n, is_trial=True)

    count = RESAMPLED_SINGLE_ROWS if study.design.is_leave_one_out else RESAMPLED_SPLITS
    return [[resampled(s, n) for n in range(RESAMPLES)] for s in study.design.splits[:count]]


def _score(board: Scoreboard, fraction: float, splits: list[Split]) -> Size:
    runs = [(split, H0) for split in splits]
    scored, fits = board.score(Series(KIND, repr(fraction), runs))
    rows = round(np.mean([len(split.train) for split in splits]))
    step = Size(**vars(scored), fraction=fraction, rows=rows)
    if not step.trained:
        return step
    if training := board.on_training_rows(runs):
        own = Scorer(*training)
        if own.independent_units > 1 and not math.isnan(own.baseline_error):
            train, (low, high) = (
                own.metric.shown(own.baseline_error),
                own.error_interval(own.baseline),
            )
            step = replace(step, train_error=train, train_error_low=low, train_error_high=high)
    return step.measured(board.scorer, board.predicted(fits))


def _variance_and_rest(board: Scoreboard) -> tuple[float | None, float | None]:
    """The two parts of the resampled models' mean squared error."""
    truth, variances, errors, rows = board.study.truth, [], [], []
    for splits in _resampled_splits(board.study):
        test, fits = splits[0].test, (board.engine.fit(split, H0).predictions for split in splits)
        predictions = [
            board.scorer.shifted(Predicted(p, None), test).values for p in fits if p is not None
        ]
        if len(predictions) < 2:
            continue
        centre = np.mean(predictions, axis=0)
        spread = sum(truth.squared(p - centre) for p in predictions)
        variances.append(spread / (len(predictions) - 1))
        errors.append(np.mean([truth.squared(p - truth.values[test]) for p in predictions], axis=0))
        rows.append(test)
    if not rows:
        return None, None
    weights = truth.weights_of(np.concatenate(rows))
    variance, error = (
        float(np.average(np.concatenate(v), weights=weights)) for v in (variances, errors)
    )
    return variance, max(0.0, error - variance)
