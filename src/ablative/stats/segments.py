"""Scoring within some of the rows, and the test of whether a removal harms them.

docs/audit.md has the method.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ablative.common.arrays import Array
from ablative.common.errors import InputError
from ablative.stats.interval import Comparison, Scorer, t_quantile
from ablative.stats.losses import Predicted
from ablative.stats.metrics.functions import Function
from ablative.stats.metrics.row_losses import RMS, MeanLoss

LARGE_ROW = 3  # a row's loss weighted by itself, in mean losses, for normal errors
QUIETEST = 0.25  # of the study's sway: the least that a segment with small errors is given


class SegmentScorer(Scorer):
    """Scores the predictions at some positions, by the whole study's tolerance and shift."""

    def __init__(self, whole: Scorer, positions: Array) -> None:
        self.whole, self.positions = whole, positions
        super().__init__(whole.scoring.at(positions), whole.baseline.take(positions))

    @cached_property
    def eps(self) -> float:
        return self.whole.eps

    @cached_property
    def mean_model(self) -> Predicted:
        return self.whole.mean_model.take(self.positions)

    @cached_property
    def tolerance(self) -> float:
        """A metric that is a total has its tolerance shared out by rows."""
        if isinstance(self.metric, Function) and self.metric.is_total:
            return self.whole.tolerance * self.scored_rows / self.whole.scored_rows
        return self.whole.tolerance

    def delta_of(self, scored: Predicted) -> float:
        """`scored` is for all of the study's rows. NaN if these have no score."""
        with suppress(InputError):
            return self.metric.error(self.cases, scored.take(self.positions)) - self.baseline_error
        return math.nan

    def compared(self, scored: Predicted) -> Comparison | None:
        """None if these rows have no score, or are all of one group and so give no interval."""
        if self.independent_units > 1 and not math.isnan(self.baseline_error):
            with suppress(InputError):
                return self.compare(scored.take(self.positions))
        return None

    def is_harmed(self, scored: Predicted, tail: float, sway: float) -> bool:
        """Whether the loss is over the tolerance, with a chance of `tail` of saying so wrongly.

        `sway` is how far one unusual row moves a score, times the number of rows. A small segment
        can lack such rows by luck, and then its losses vary too little to show the doubt.
        """
        if (found := self.compared(scored)) is None:
            return False
        quantile = t_quantile(self.independent_units - 1, tail)
        by_rows = quantile * math.sqrt(found.spread.row_variance)
        unseen = sway * _unseen(quantile) / found.spread.effective_rows
        return min(found.low, found.delta - max(by_rows, unseen)) > self.tolerance

    @cached_property
    def sway_of_a_score(self) -> float:
        """For a metric that is no mean of row losses."""
        error = max(self.baseline_error, self.whole.baseline_error)
        if not self.truth.classes:
            return LARGE_ROW * error
        shares = self.actual.mean(axis=0)
        return float(max(error, self.whole.mean_error) / shares[shares > 0].min())


def _unseen(quantile: float) -> float:
    """About how many unusual rows a segment can lack by luck."""
    return quantile**2 / 2


def grouped(codes: Array, count: int) -> list[Array]:
    """The positions of each code from 0 up to `count`, in rising order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(count + 1)))[1:-1]


def segment_scorer(whole: Scorer, positions: Array) -> SegmentScorer | None:
    """None if a function of the user's fails on these rows."""
    with suppress(InputError):
        return SegmentScorer(whole, positions)
    return None


def by_row_losses(scorer: Scorer) -> Scorer:
    """The scorer itself if its metric is a mean of row losses, or else one by RMS.

    AUC, F1 and the like have no value on rows of one class, and a ranking within a segment does
    not change when all of its predictions are wrong by the same amount.
    """
    if isinstance(scorer.metric, MeanLoss):
        return scorer
    tolerance = scorer.rules.tolerance
    if not isinstance(tolerance, str):  # the same share of H0's error
        tolerance = f"{100 * tolerance / max(scorer.baseline_error, scorer.eps)}%"
    # A study of labels or ranks leaves class weights' offset in, on which RMS rewards noise.
    rules = replace(scorer.rules, tolerance=tolerance, recalibrate=bool(scorer.truth.classes))
    return Scorer(replace(scorer.scoring, rules=rules, metric=RMS), scorer.own_baseline)


@dataclass(frozen=True)
class RowSets:
    """Sets of rows that may overlap, end to end, so that one pass sums over all of them."""

    labels: Sequence[str]
    rows: Array
    bounds: Array
    tail: float
    sways: Array
    limits: Array  # a set whose summed loss is no higher cannot be harmed


@dataclass(frozen=True)
class Losses:
    scored: Predicted
    by_row: Array  # weighted, and summed over the fits that scored each row


class LossTest:
    """Tests many sets of rows by a mean of row losses. Only likely ones are tested in full."""

    def __init__(self, scorer: Scorer) -> None:
        assert isinstance(scorer.metric, MeanLoss)
        self.scorer, self._exponent = scorer, scorer.metric.exponent
        self._weights, self._h0 = map(self._by_row, (scorer.weights, scorer.baseline_losses))
        errors = (scorer.baseline_losses / scorer.weights) ** self._exponent
        total = scorer.baseline_losses.sum()
        self._sway = float(scorer.baseline_losses @ errors / total) if total else 0.0

    def _by_row(self, values: Array) -> Array:
        return np.bincount(self.scorer.rows, values, minlength=len(self.scorer.truth.values))

    def sets(self, labels: Sequence[str], rows: Sequence[Array], tail: float) -> RowSets:
        """Each of `rows` has some scored rows, once each."""
        sizes = np.array([len(own) for own in rows])
        joined, bounds = np.concatenate(rows), np.cumsum([0, *sizes])
        weights, h0 = (np.add.reduceat(v[joined], bounds[:-1]) for v in (self._weights, self._h0))
        scorer, errors = self.scorer, (h0 / weights) ** self._exponent
        # A class that turns up is as large a surprise in a quiet segment as anywhere.
        quietest = 1.0 if scorer.truth.classes else QUIETEST
        sways = self._sway * np.clip(errors / max(scorer.baseline_error, scorer.eps), quietest, 1)
        least = errors + scorer.tolerance + sways * _unseen(ndtri(tail)) / sizes
        return RowSets(labels, joined, bounds, tail, sways, weights * least ** (1 / self._exponent))

    def losses(self, predicted: Predicted) -> Losses:
        scorer, scored = self.scorer, self.scorer.as_scored(predicted)
        losses = scorer.weights * scorer.metric.row_losses(scorer.cases, scored)
        return Losses(scored, self._by_row(losses))

    def harmed(self, sets: RowSets, losses: Losses) -> list[str]:
        found: list[str] = []
        sums = np.add.reduceat(losses.by_row[sets.rows], sets.bounds[:-1])
        for n in np.flatnonzero(sums > sets.limits).tolist():
            if sets.labels[n] in found:
                continue
            rows = sets.rows[sets.bounds[n] : sets.bounds[n + 1]]
            positions = np.flatnonzero(np.isin(self.scorer.rows, rows, kind="table"))
            segment = SegmentScorer(self.scorer, positions)
            if segment.is_harmed(losses.scored, sets.tail, sets.sways[n]):
                found.append(sets.labels[n])
        return found
