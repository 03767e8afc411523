"""The paired comparison of a variant's predictions with H0's. docs/statistics.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import stdtrit

from ablative.common.arrays import Array
from ablative.common.errors import InputError
from ablative.records.report import AUTO_OF_ERROR, AUTO_OF_LEAD
from ablative.stats.losses import NOISE, Predicted, Truth
from ablative.stats.metrics.base import Cases, Measured, Metric
from ablative.stats.metrics.row_losses import RMS
from ablative.stats.recalibration import recalibrated

TAIL = 0.025
SHARED_TRAINING = 2  # multiplies the variance, since folds share training rows
FITS_FOR_A_SPREAD = 3
UNEVEN_NOISE = 3.0
FEW_TEST_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class Rules:
    tolerance: str | float  # as the user gave it
    tail: float = TAIL
    recalibrate: bool = False
    groups: int | None = None  # how many, if the rows are grouped
    can_repeat: bool = True


@dataclass(frozen=True)
class Scoring:
    """How a study's predictions are scored. The results folder stores all of it."""

    rules: Rules
    metric: Metric
    truth: Truth
    trains: Sequence[Array]
    tests: Sequence[Array]
    clusters: Array | None = None

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.truth, self.tests, self.clusters)

    @property
    def rows(self) -> Array:
        """The row of each prediction."""
        return self.cases.rows

    def mean_model(self, metric: Metric = RMS) -> Predicted:
        """What a model without features predicts."""
        constants = [metric.constant(self.truth, train) for train in self.trains]
        return self.truth.predicted(np.repeat(constants, self.cases.sizes, axis=0))

    @cached_property
    def class_rates(self) -> Array:
        """Those of the training rows, so that recalibration sees no test row's class."""
        return np.asarray(np.average(self.mean_model().values, axis=0, weights=self.cases.weights))

    def at(self, positions: Array) -> "Scoring":
        """For these of the predictions, in rising order. Any recalibration has to come first."""
        split_of = np.searchsorted(self.cases.starts, positions, side="right") - 1
        firsts = np.flatnonzero(np.diff(split_of, prepend=-1))
        return replace(
            self,
            rules=replace(self.rules, recalibrate=False),
            trains=[self.trains[split] for split in split_of[firsts]],
            tests=np.split(self.rows[positions], firsts[1:]),
        )

    def by(self, metric: Metric) -> "Scoring":
        """By another metric, in whose units a tolerance that is a number means nothing."""
        tolerance = self.rules.tolerance if isinstance(self.rules.tolerance, str) else "auto"
        return replace(self, rules=replace(self.rules, tolerance=tolerance), metric=metric)


@dataclass(frozen=True)
class Spread:
    """What an interval's width is made of."""

    by_rows: float  # the half-width from the sampling of rows or clusters
    by_fits: float  # the half-width from the differences between fits
    row_variance: float
    fit_variance: float
    effective_rows: float
    quantile: float

    @property
    def half_width(self) -> float:
        return max(self.by_rows, self.by_fits)


@dataclass(frozen=True)
class Comparison:
    value: float  # of the metric, as users know it
    delta: float  # the rise in its distance from a perfect score
    low: float
    high: float
    relative: float
    sd: float  # of its own score, over the splits
    fold_deltas: list[float]
    moved_fits: int
    effective_moved_rows: float  # how many equally moved rows the change amounts to
    spread: Spread
    unseen_effect: float  # what the upper limit adds to the half-width


@cache
def t_quantile(degrees: int, tail: float) -> float:
    return float(stdtrit(degrees, 1 - tail))


class Scorer:
    """Holds H0's predictions on some splits, and compares others with them."""

    def __init__(self, scoring: Scoring, baseline: Predicted) -> None:
        self.scoring, self.truth, self.rules = scoring, scoring.truth, scoring.rules
        self.cases, self.own_baseline = scoring.cases, baseline
        self.metric = scoring.metric.on(self.cases)
        self.rows, self.fits = scoring.rows, len(scoring.tests)
        self.actual, self.weights = self.cases.actual, self.cases.weights
        scored, self._row_of, self._times_scored = np.unique(
            self.rows, return_inverse=True, return_counts=True
        )
        self.scored_rows = len(scored)
        self.repeats = int(self._times_scored.min())
        self._clusters = _numbered(scoring.clusters, scored)
        self._blocks = _numbered(self.metric.blocks(self.cases), scored)
        self._units = self._clusters if self._blocks is None else self._blocks
        self._weighted_rows = _effective_count(self.row_means(self.weights))
        self.baseline = self.as_scored(baseline)
        self._h0 = self.metric.measure(self.cases, self.baseline)
        self.baseline_error = self._h0.error

    @property
    def independent_units(self) -> int:
        return self.scored_rows if self._units is None else int(self._units.max()) + 1

    @property
    def baseline_sd(self) -> float:
        return _sd(self._h0.split_errors)

    @cached_property
    def eps(self) -> float:
        """The smallest error that is more than rounding."""
        return self.metric.eps(self.truth) or NOISE**2 * (abs(self.mean_error) or 1.0)

    @cached_property
    def baseline_losses(self) -> Array:
        """Each of H0's predictions' weighted loss."""
        return np.asarray(self.weights * self.metric.row_losses(self.cases, self.baseline))

    @cached_property
    def mean_model(self) -> Predicted:
        """A model without features. Where a constant has no score, as by a correlation, chance."""
        constant = self.scoring.mean_model(self.metric)
        if not math.isnan(self.metric.error(self.cases, constant)):
            return constant
        return self.baseline.take(np.random.default_rng(0).permutation(len(self.rows)))

    @cached_property
    def mean_error(self) -> float:
        return self.metric.error(self.cases, self.mean_model)

    @property
    def lead(self) -> float:
        """How much lower H0's error is than the mean model's."""
        return self.mean_error - self.baseline_error

    @cached_property
    def tolerance(self) -> float:
        setting = self.rules.tolerance
        if setting == "auto":
            setting = AUTO_OF_ERROR * self.baseline_error
            if abs(self.lead) > self.eps:  # the mean model itself has no lead to lose
                setting = min(setting, AUTO_OF_LEAD * self.lead)
        elif isinstance(setting, str):
            setting = float(setting.removesuffix("%")) / 100 * self.baseline_error
        return max(setting, self.eps)

    def as_scored(self, predicted: Predicted) -> Predicted:
        """A model's own predictions for the scored rows, recalibrated if the study is."""
        return self.shifted(predicted, self.rows)

    def shifted(self, predicted: Predicted, rows: Array) -> Predicted:
        """Likewise for any rows. Labels and ranks stay the model's own."""
        if not self.rules.recalibrate:
            return predicted
        weights, rates = self.truth.weights_of(rows), self.scoring.class_rates
        values = recalibrated(self.truth, predicted.values, weights, rates)
        return Predicted(values, predicted.labels, predicted.ranks)

    def row_means(self, values: Array) -> Array:
        """Average over the fits that scored each row."""
        return np.asarray(np.bincount(self._row_of, values) / self._times_scored)

    def compare(self, predicted: Predicted, scarcity: float = 1.0) -> Comparison:
        scored = self.as_scored(predicted)
        change = scored.values - self.baseline.values
        if self.metric.reads == "ranks":
            change = scored.ranks - self.baseline.ranks
        moved = self.truth.moved(change)
        if self.metric.reads == "labels":  # a tuned threshold can move labels alone
            moved |= np.any(scored.labels != self.baseline.labels, axis=1)
        moved_fits = int(np.logical_or.reduceat(moved, self.cases.starts).sum())
        measured = self._measure(scored) if moved_fits else self._h0
        paired = self._paired(measured)
        delta, spread, movement = paired.error, self._spread(paired), self.truth.squared(change)
        if self._blocks is not None:
            spread = replace(spread, effective_rows=self._rows_by_rms(scored))
        widening = max(scarcity, self._noise_concentration(movement)) if moved_fits else 1.0
        unseen = self._unseen_effect(spread, widening)
        lowest, highest = self._possible_deltas()
        return Comparison(
            value=self.metric.shown(measured.error),
            delta=delta,
            low=max(lowest, delta - spread.half_width - self._luck_of_training(spread)),
            high=min(highest, delta + spread.half_width + unseen),
            relative=delta / max(self.baseline_error, self.eps),
            sd=_sd(measured.split_errors),
            fold_deltas=paired.split_errors[~np.isnan(paired.split_errors)].tolist(),
            moved_fits=moved_fits,
            effective_moved_rows=_effective_count(self.row_means(self.weights * movement)),
            spread=spread,
            unseen_effect=unseen,
        )

    def against(self, baseline: Predicted) -> "Scorer":
        """A scorer on the same rows, with other predictions in H0's place."""
        return type(self)(self.scoring, baseline)

    def compare_among(self, chosen: Array, predicted: Predicted) -> Comparison | None:
        """The comparison on the `chosen` rows alone; None if they are too few for an interval."""
        kept = np.flatnonzero(chosen[self.rows])
        if not len(kept):
            return None
        scorer = type(self)(self.scoring.at(kept), self.baseline.take(kept))
        if scorer.independent_units < 2 or math.isnan(scorer.baseline_error):
            return None
        return scorer.compare(self.as_scored(predicted).take(kept))

    def error_interval(self, predicted: Predicted) -> tuple[float, float]:
        """The interval of one model's own score as users know it, by the same method."""
        measured = self._measure(self.as_scored(predicted))
        half_width, (least, most) = self._spread(measured).half_width, self._possible_errors()
        ends = max(least, measured.error - half_width), min(most, measured.error + half_width)
        low, high = sorted(map(self.metric.shown, ends))
        return low, high

    def refit_variance(self, predicted: Predicted) -> float:
        """The part of the row variance that more repeats would average away; 0 if unknown."""
        if not 2 <= self.repeats == self._times_scored.max() or self._blocks is not None:
            return 0.0
        influence = self._paired(self._measure(self.as_scored(predicted))).influence
        by_repeat = influence[self._by_row].reshape(-1, self.repeats).T
        departures = by_repeat - by_repeat.mean(axis=0)
        return float(np.mean([_variance(each, self._units) for each in departures])) / (
            self.repeats - 1
        )

    @cached_property
    def _by_row(self) -> Array:
        return np.argsort(self._row_of, kind="stable")

    def _measure(self, scored: Predicted) -> Measured:
        measured = self.metric.measure(self.cases, scored)
        if math.isnan(measured.error):
            raise InputError(f"metric: {self.metric.name} is not finite for one of the variants.")
        return measured

    def _paired(self, measured: Measured) -> Measured:
        """Its differences from H0's."""
        pairs = zip(vars(measured).values(), vars(self._h0).values(), strict=True)
        return Measured(*(own - h0 for own, h0 in pairs))

    @cached_property
    def _unseen_scale(self) -> float:
        error = max(self.baseline_error, self.eps)
        return self.metric.unseen_scale(self.cases, self.baseline, error, self.mean_error)

    def _unseen_effect(self, spread: Spread, widening: float = 1.0) -> float:
        """An effect that is so rare that these rows may have missed it."""
        return widening * self._unseen_scale * spread.quantile**2 / spread.effective_rows

    def _luck_of_training(self, spread: Spread) -> float:
        """A holdout has one training set, on which a part may happen to overfit less than usual."""
        if self.scored_rows > self.cases.sizes[0]:
            return 0.0
        return self._unseen_scale * spread.quantile**2 / len(self.scoring.trains[0])

    def _possible_errors(self) -> tuple[float, float]:
        return self.metric.possible_errors(self.truth)

    def _possible_deltas(self) -> tuple[float, float]:
        least, most = self._possible_errors()
        return least - self.baseline_error, most - self.baseline_error

    def _noise_concentration(self, movement: Array) -> float:
        """How much noisier than average the rows that moved are; 1 unless that is extreme."""
        too_few = self.scored_rows < FEW_TEST_ROWS
        in_proportion = not self.truth.classes or self.metric.key == "rms"  # else it is fixed
        if too_few or not in_proportion or self.baseline_error <= self.eps:
            return 1.0
        expected = float(self.weights @ movement) * float(self.baseline_losses.mean())
        concentration = float(self.baseline_losses @ movement) / expected
        return concentration if concentration > UNEVEN_NOISE else 1.0

    def _spread(self, measured: Measured) -> Spread:
        psi, tail = self.row_means(measured.influence), self.rules.tail
        variance = _variance(psi, self._units)
        quantile = t_quantile(self.independent_units - 1, tail)
        fit_variance = by_fits = 0.0
        if (fits := len(measured.split_influence)) >= FITS_FOR_A_SPREAD:
            fit_variance = float(measured.split_influence.var(ddof=1)) / fits
            by_fits = t_quantile(fits - 1, tail) * math.sqrt(fit_variance)
        by_rows = quantile * math.sqrt(SHARED_TRAINING * variance)
        rows = self._effective_rows(psi, variance)
        return Spread(by_rows, by_fits, variance, fit_variance, rows, quantile)

    def _effective_rows(self, psi: Array, variance: float) -> float:
        """How many independent rows the scored ones are worth."""
        if self._clusters is not None and variance > (independent := _independent_variance(psi)):
            return self._weighted_rows * independent / variance
        return self._weighted_rows

    def _rows_by_rms(self, scored: Predicted) -> float:
        """Blocks hide how alike the rows of a cluster are, so the squared errors tell that."""
        own, h0 = (RMS.measure(self.cases, one).influence for one in (scored, self.baseline))
        psi = self.row_means(own - h0)
        return self._effective_rows(psi, _variance(psi, self._clusters))


def _sd(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(known.std(ddof=1)) if len(known) > 1 else math.nan


def _numbered(units: Array | None, scored: Array) -> Array | None:
    return None if units is None else np.unique(units[scored], return_inverse=True)[1]


def _variance(psi: Array, units: Array | None) -> float:
    """Of the mean of the rows' influences: by the jackknife over rows, or over these units."""
    if units is None:
        return _independent_variance(psi)
    terms = jackknife_terms(psi, units)
    return float(terms @ terms)


def jackknife_terms(psi: Array, units: Array) -> Array:
    """One for each unit. Their squares add up to the variance of the mean influence."""
    left_out = np.bincount(units, psi) / (len(psi) - np.bincount(units))
    return np.asarray(left_out * math.sqrt(1 - 1 / len(left_out)))


def _independent_variance(psi: Array) -> float:
    return float(psi @ psi) / (len(psi) * (len(psi) - 1))


def _effective_count(amounts: Array) -> float:
    largest = amounts.max()
    if not largest > 0:
        return 0.0
    shares = amounts / largest
    return float(shares.sum() ** 2 / (shares @ shares))
