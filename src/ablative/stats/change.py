"""Whether a part's delta differs between two audits. docs/compare.md has the method."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ablative.common.arrays import Array
from ablative.records.scores import Scored
from ablative.stats.interval import (
    FITS_FOR_A_SPREAD,
    SHARED_TRAINING,
    Scorer,
    jackknife_terms,
    t_quantile,
)
from ablative.stats.losses import Predicted
from ablative.stats.seeds import Reported, SeedScorer

MOSTLY = 0.95  # of the targets must agree, or be distinct, to tell which rows are the same
FEWEST_SHARED = 0.1  # of the smaller audit's rows; fewer may agree by chance
UNITS_LEFT = 0.5  # pairing is given up if it would merge the clusters into fewer than this share


class Margins(NamedTuple):
    """How far the true change may be below and above the one that was seen."""

    below: float
    above: float


@dataclass(frozen=True)
class Effect:
    """What one audit's predictions say of one part."""

    influence: Array  # of each prediction on the delta
    unseen: float  # an effect that its rows may have missed, for each squared quantile


class Sample:
    """The rows that an audit scored."""

    def __init__(self, scorer: Scorer, row_numbers: Array) -> None:
        self.scorer, cases = scorer, scorer.cases
        scored, self.row_of = np.unique(scorer.rows, return_inverse=True)
        self.numbers, self.truth = row_numbers[scored], scorer.truth.values[scored]
        blocks = scorer.metric.blocks(cases)
        units = cases.clusters if blocks is None else blocks
        self.units = np.unique(scored if units is None else units[scored], return_inverse=True)[1]
        self.unit_count = int(self.units.max()) + 1

    @cached_property
    def _h0_influence(self) -> Array:
        return self.scorer.metric.measure(self.scorer.cases, self.scorer.baseline).influence

    def effect(self, predicted: Predicted, scarcity: float) -> Effect:
        scorer = self.scorer
        own = scorer.metric.measure(scorer.cases, scorer.as_scored(predicted)).influence
        comparison = scorer.compare(predicted, scarcity)
        spread, training_rows = comparison.spread, np.mean(list(map(len, scorer.scoring.trains)))
        # Many test rows do not make up for the luck of few training rows.
        widening = max(1.0, float(spread.effective_rows / training_rows))
        unseen = widening * comparison.unseen_effect / spread.quantile**2
        return Effect(own - self._h0_influence, unseen)

    def jackknife(self, influence: Array) -> Array:
        return jackknife_terms(self.scorer.row_means(influence), self.units)


class Pairing:
    """Two audits' rows. What a shared row adds to both deltas cancels in their difference."""

    def __init__(self, old: Sample, new: Sample) -> None:
        self.old, self.new = old, new
        self._in_old, self._in_new = _shared_rows(old, new)
        self.shared_rows = len(self._in_old)
        if not self._merge_units():
            self._in_old = self._in_new = np.array([], dtype=int)
            self._merge_units()
        self.is_paired = bool(len(self._in_old))
        self.has_same_splits = self.is_paired and self._are_splits_same()

    def _merge_units(self) -> bool:
        """Join the rows or clusters that the audits share, and say whether enough are left."""
        old, new = self.old, self.new
        count = old.unit_count + new.unit_count
        ends = old.units[self._in_old], old.unit_count + new.units[self._in_new]
        links = sparse.coo_array((np.ones(len(self._in_old)), ends), shape=(count, count))
        left, self._merged = connected_components(links, directed=False)
        fewest = min(old.unit_count, new.unit_count)
        self._degrees = min(left, fewest) - 1
        return bool(left >= max(2, UNITS_LEFT * fewest))

    def _are_splits_same(self) -> bool:
        place_in_new = np.full(len(self.old.units), -1)
        place_in_new[self._in_old] = self._in_new
        sizes = self.old.scorer.cases.sizes, self.new.scorer.cases.sizes
        rows = place_in_new[self.old.row_of], self.new.row_of
        return np.array_equal(*sizes) and np.array_equal(*rows)

    def margins(self, old: Effect, new: Effect, tail: float) -> Margins:
        if self.has_same_splits and np.array_equal(old.influence, new.influence):
            return Margins(0.0, 0.0)
        terms = np.append(-self.old.jackknife(old.influence), self.new.jackknife(new.influence))
        merged = np.bincount(self._merged, terms)
        quantile = t_quantile(self._degrees, tail)
        row_variance = SHARED_TRAINING * float(merged @ merged)
        fit_variance, degrees = _fit_variance(self._fit_means(old.influence, new.influence))
        by_rows, fit_quantile = quantile * math.sqrt(row_variance), t_quantile(degrees, tail)
        if self.is_paired:
            half_width = max(by_rows, fit_quantile * math.sqrt(fit_variance))
        else:  # the fits differ mostly by their rows, which need not rest on so few degrees
            by_seeds = fit_quantile * math.sqrt(max(0.0, fit_variance - row_variance))
            half_width = math.hypot(by_rows, by_seeds)
        return Margins(half_width + old.unseen * quantile**2, half_width + new.unseen * quantile**2)

    def _fit_means(self, old: Array, new: Array) -> list[Array]:
        """Each fit's mean influence, less what the other audit says of the same rows."""
        if self.has_same_splits:
            return [self.new.scorer.cases.split_means(new - old)]
        sides = (self.old, old, self._in_old), (self.new, new, self._in_new)
        means = []
        for (own, influence, rows), (other, others_influence, others_rows) in (sides, sides[::-1]):
            known = np.zeros(len(own.units))
            known[rows] = other.scorer.row_means(others_influence)[others_rows]
            # A row counts for less in the larger audit.
            known *= len(own.units) / len(other.units)
            means.append(own.scorer.cases.split_means(influence - known[own.row_of]))
        return means


def _fit_variance(fit_means: list[Array]) -> tuple[float, int]:
    """That of the change, as the fits' spread shows it, and Welch's degrees of freedom."""
    fit_means = [means for means in fit_means if len(means) >= FITS_FOR_A_SPREAD and means.std()]
    if not fit_means:
        return 0.0, 1
    variances = np.array([means.var(ddof=1) / len(means) for means in fit_means])
    shares = variances / variances.sum()
    degrees = 1 / sum(s**2 / (len(means) - 1) for s, means in zip(shares, fit_means, strict=True))
    return float(variances.sum()), round(degrees)


def _shared_rows(old: Sample, new: Sample) -> tuple[Array, Array]:
    """Their positions in each. A folder holds no features, so rows are known by their targets."""
    if old.scorer.truth.classes == new.scorer.truth.classes:
        fewest = FEWEST_SHARED * min(len(old.units), len(new.units))
        for match in (_same_numbers, _same_targets):
            in_old, in_new = match(old, new)
            if len(in_old) >= fewest and _agree(old.truth[in_old], new.truth[in_new]):
                return in_old, in_new
    return np.array([], dtype=int), np.array([], dtype=int)


def _agree(old: Array, new: Array) -> bool:
    """Whether these targets differ far less often than they would if the rows were shuffled."""
    shuffled = np.random.default_rng(0).permutation(new)
    differing, by_chance = ((old != other).any(axis=1).sum() for other in (new, shuffled))
    return bool(differing < (1 - MOSTLY) * by_chance)


def _same_numbers(old: Sample, new: Sample) -> tuple[Array, Array]:
    return np.intersect1d(old.numbers, new.numbers, return_indices=True)[1:]


def _same_targets(old: Sample, new: Sample) -> tuple[Array, Array]:
    """For a table whose rows have moved. That needs targets that are nearly all different."""
    _, in_old, in_new = np.intersect1d(old.truth[:, 0], new.truth[:, 0], return_indices=True)
    if any(len(np.unique(each.truth[:, 0])) < MOSTLY * len(each.truth) for each in (old, new)):
        return in_old[:0], in_new[:0]
    return in_old, in_new


def seed_margins(
    old: tuple[Scorer, Predicted], new: tuple[Scorer, Predicted], tail: float
) -> Margins:
    """For two experiments with the same seeds: each one's scorer, and its variant's scores."""
    old_gaps, new_gaps = _gaps_from_h0(*old), _gaps_from_h0(*new)
    if np.array_equal(old_gaps.values, new_gaps.values):
        return Margins(0.0, 0.0)
    scoring = new[0].scoring
    metric = Reported(name="gap", higher_is_better=scoring.metric.higher_is_better, column=0)
    scoring = replace(scoring, rules=replace(scoring.rules, tail=tail), metric=metric)
    found = SeedScorer(scoring, old_gaps).compare(new_gaps)
    return Margins(found.delta - found.low, found.high - found.delta)


def _gaps_from_h0(scorer: Scorer, scores: Predicted) -> Predicted:
    """By the deciding metric alone."""
    assert isinstance(scorer.metric, Reported)
    gaps = (scores.values - scorer.baseline.values)[:, scorer.metric.column]
    return Predicted(gaps[~np.isnan(gaps), None], None)


def unpaired_margins(old: Scored, new: Scored, widenings: tuple[float, float]) -> Margins:
    """From two published intervals alone, each widened to the level that is wanted."""
    if (old.delta, old.delta_low, old.delta_high) == (new.delta, new.delta_low, new.delta_high):
        return Margins(0.0, 0.0)
    (old_below, old_above), (new_below, new_above) = (
        (widening * (row.delta - row.delta_low), widening * (row.delta_high - row.delta))
        for row, widening in zip((old, new), widenings, strict=True)
    )
    return Margins(math.hypot(new_below, old_above), math.hypot(new_above, old_below))
