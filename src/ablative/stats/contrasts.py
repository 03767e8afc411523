"""Intervals for weighted sums of many models' errors on the same rows.

A sum's influence is the same sum of the models' influences. Each model's is first *pooled*: added
up within a few units of rows, and followed by each split's mean. So it is always small.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ablative.common.arrays import Array
from ablative.stats.interval import Scorer, Scoring
from ablative.stats.losses import Predicted
from ablative.stats.metrics.base import Measured

MOST_UNITS = 200  # the width of an interval is then known to 5%


class Pooled(NamedTuple):
    errors: Array  # of each model
    influence: Array  # a row for each model


class Margins(NamedTuple):
    """What an interval is made of. docs/statistics.md explains each."""

    half_width: float
    unseen_effect: float
    luck_of_training: float


class ContrastScorer(Scorer):
    def __init__(self, scoring: Scoring, baseline: Predicted) -> None:
        super().__init__(scoring, baseline)
        units = np.arange(self.scored_rows) if self._units is None else self._units
        dealt = np.random.default_rng(0).permutation(self.independent_units) % MOST_UNITS
        self._units = dealt[units]  # so clusters stay whole
        self._unit_rows, self._unit_of = np.bincount(self._units), self._units[self._row_of]
        self._share_of_row = 1 / self._times_scored[self._row_of]

    def pooled(self, predicted: Predicted) -> Pooled | None:
        """Of one model's own predictions; None if the metric has no value for them."""
        if self.metric.objection(predicted):
            return None
        measured = self.metric.measure(self.cases, self.as_scored(predicted))
        return None if math.isnan(measured.error) else self._pool(measured)

    @cached_property
    def pooled_h0(self) -> Pooled:
        return self._pool(self._h0)

    @cached_property
    def pooled_mean_model(self) -> Pooled:
        return self._pool(self.metric.measure(self.cases, self.mean_model))

    def pooled_rms(self, by_split: Iterable[Array]) -> Pooled:
        """`pooled` by RMS for many regressions at once, which is ten times as quick.

        Each split's predictions are rows by targets by models, and are overwritten.
        """
        cases, unit_sums, split_sums = self.cases, [], []
        for rows, squares, (by_unit, whole) in zip(cases.splits, by_split, self._sums, strict=True):
            squares -= self.actual[rows, :, None]
            cells = np.square(squares, out=squares).reshape(len(whole), -1)
            unit_sums.append(by_unit @ cells)
            split_sums.append(whole @ cells)
        means = np.sum(split_sums, axis=0) / len(self.rows)
        losses = np.vstack([np.sum(unit_sums, axis=0), split_sums / cases.sizes[:, None]])
        weights = np.append(self._by_unit(self.weights), cases.split_weights)
        slopes = np.sqrt(means) / np.maximum(means, self.truth.rounding**2) / 2
        return Pooled(np.sqrt(means), ((losses - np.outer(weights, means)) * slopes).T)

    def margins(self, influence: Array) -> Margins:
        """For the sum that has this pooled influence."""
        by_unit, by_split = np.split(influence, [len(self._unit_rows)])
        evened = (by_unit / self._unit_rows)[self._unit_of]
        spread = self._spread(Measured(0.0, evened, np.empty(0), by_split))
        spread = replace(spread, effective_rows=self._rows_behind_the_lead)
        unseen = self._unseen_effect(spread)
        return Margins(max(spread.half_width, self.eps), unseen, self._luck_of_training(spread))

    @cached_property
    def _rows_behind_the_lead(self) -> float:
        """Pooling hides how alike the rows of a cluster are, so H0's lead tells that."""
        return self._rows_by_rms(self.mean_model)

    def _pool(self, measured: Measured) -> Pooled:
        influence = np.append(self._by_unit(measured.influence), measured.split_influence)
        return Pooled(np.array([measured.error]), influence[None])

    def _by_unit(self, values: Array) -> Array:
        return np.bincount(self._unit_of, values * self._share_of_row)

    @cached_property
    def _sums(self) -> list[tuple[sparse.csc_array, Array]]:
        """For each split, what adds up its squared errors by unit, and what adds up them all."""
        targets, sums = self.truth.column_weights(2), []
        for rows in self.cases.splits:
            weights = np.outer(self.weights[rows], targets)
            shared = (weights * self._share_of_row[rows, None]).ravel()
            places = np.repeat(self._unit_of[rows], len(targets)), np.arange(len(shared))
            shape = len(self._unit_rows), len(shared)
            sums.append((sparse.csc_array((shared, places), shape=shape), weights.ravel()))
        return sums
