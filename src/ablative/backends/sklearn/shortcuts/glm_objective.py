"""A generalised linear model's penalised loss, with its gradient and inverse Hessian.

Coefficients are arrays of variants by outputs by columns, and their raw predictions are variants
by outputs by rows. Only a multinomial model has more than one output.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from ablative.backends.sklearn.shortcuts.factorisations import CHUNK_CELLS, inverse_of
from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array

WORST_CONDITION = 1e12  # the inverse only points the way, so it needs few digits
WEAKEST_DIRECTION = 1e-12  # of the strongest, in XX'


def times(stack: Array, matrix: Any) -> Array:
    """The product along the last axis, in one call. The matrix may be sparse."""
    product = stack.reshape(-1, stack.shape[-1]) @ matrix
    return np.ascontiguousarray(product).reshape(*stack.shape[:-1], -1)


@dataclass(frozen=True)
class Objective:
    """The weighted sum of the rows' losses, plus half the penalty times the squared slopes."""

    loss: Any  # one of scikit-learn's
    X: Any  # dense or sparse; with an intercept, its last column is ones
    y: Array
    weights: Array
    penalty: float
    has_intercept: bool
    unit: float  # of the raw predictions

    @property
    def outputs(self) -> int:
        return int(self.loss.n_classes) if self.loss.is_multiclass else 1

    @property
    def slopes(self) -> int:
        return int(self.X.shape[1]) - int(self.has_intercept)

    @cached_property
    def penalties(self) -> Array:
        return np.where(np.arange(self.X.shape[1]) < self.slopes, self.penalty, 0.0)

    def on_columns(self, kept: Array) -> "Objective":
        return replace(self, X=self.X[:, kept])

    def raw(self, coef: Array) -> Array:
        return times(coef, self.X.T)

    def value(self, coef: Array, raw: Array) -> float:
        """Of one variant."""
        losses = self.loss.loss(self.y, self._by_row(raw), self.weights)
        return float(losses.sum() + (self.penalties * coef**2).sum() / 2)

    def residuals(self, raw: Array) -> Array:
        """The slope of each row's weighted loss."""
        residuals = np.empty_like(raw)
        for own, out in zip(raw, residuals, strict=True):
            self.loss.gradient(self.y, self._by_row(own), self.weights, self._by_row(out))
        return residuals

    def gradient(self, coef: Array, raw: Array) -> Array:
        return np.asarray(times(self.residuals(raw), self.X) + self.penalties * coef)

    def inverse_hessian(self, raw: Array) -> "InverseHessian":
        """At one variant's raw predictions."""
        if self.slopes > self.X.shape[0]:
            return DualInverseHessian(self, raw)
        return InverseHessian(self.hessian(self.X, self.penalties, raw))

    def hessian(self, X: Any, penalties: Array, raw: Array) -> Array:
        """For any columns that give these raw predictions."""
        if self.outputs == 1:
            curvature = self.loss.gradient_hessian(self.y, raw[0], self.weights)[1]
            return np.asarray(_weighted_gram(X, curvature) + np.diag(penalties))
        chances, count, width = self.loss.predict_proba(raw.T).T, self.outputs, X.shape[1]
        blocks = np.zeros((count, width, count, width))
        for a, b in combinations(range(count), 2):
            gram = _weighted_gram(X, self.weights * chances[a] * chances[b])
            blocks[a, :, b] = blocks[b, :, a] = -gram
            blocks[a, :, a] += gram  # each row of blocks sums to zero
            blocks[b, :, b] += gram
        hessian = blocks.reshape(count * width, -1) + np.diag(np.tile(penalties, count))
        # Adding the same to every class changes nothing. No step goes that way, so fill it in.
        typical = np.diag(hessian).reshape(count, width).mean(axis=0)
        return np.asarray(hessian + np.tile(np.diag(typical / count), (count, count)))

    def _by_row(self, raw: Array) -> Array:
        return np.asarray(raw.T if self.loss.is_multiclass else raw[0])


def _weighted_gram(X: Any, weights: Array) -> Array:
    if sparse.issparse(X):
        return np.asarray((X.T @ X.multiply(weights[:, None]).tocsr()).toarray())
    root, step = np.sqrt(weights)[:, None], max(1, CHUNK_CELLS // X.shape[1])
    chunks = (X[n : n + step] * root[n : n + step] for n in range(0, len(X), step))
    return np.asarray(sum(chunk.T @ chunk for chunk in chunks))


class InverseHessian:
    """The primal form, for no more columns than rows."""

    def __init__(self, hessian: Array) -> None:
        self._inverse = inverse_of(hessian, WORST_CONDITION)

    def times(self, vectors: Array) -> Array:
        flat = vectors.reshape(len(vectors), -1)
        return np.asarray(flat @ self._inverse).reshape(vectors.shape)

    def rows(self, positions: Array) -> Array:
        """The positions are among all outputs' coefficients, end to end."""
        return np.asarray(self._inverse[positions])


class DualInverseHessian(InverseHessian):
    """Never formed. The loss curves only within the span of the rows; outside is the penalty."""

    def __init__(self, objective: Objective, raw: Array) -> None:
        if not objective.penalty:
            raise Declined
        self._objective, self._X = objective, objective.X[:, : objective.slopes]
        kernel = self._X @ self._X.T
        strengths, directions = np.linalg.eigh(
            kernel.toarray() if sparse.issparse(kernel) else kernel
        )
        kept = strengths > WEAKEST_DIRECTION * strengths[-1]
        lengths, directions = np.sqrt(strengths[kept]), directions[:, kept]
        self._basis = directions / lengths  # X' times this is orthonormal
        ones = np.ones((len(directions), int(objective.has_intercept)))
        penalties = np.append(np.full(len(lengths), objective.penalty), np.zeros(ones.shape[1]))
        super().__init__(objective.hessian(np.hstack([directions * lengths, ones]), penalties, raw))

    def times(self, vectors: Array) -> Array:
        slopes = self._objective.slopes
        by_row = times(vectors[..., :slopes], self._X.T)
        product = self._within_span(by_row, vectors[..., slopes:])
        product[..., :slopes] += vectors[..., :slopes] / self._objective.penalty
        return product

    def rows(self, positions: Array) -> Array:
        """Of slopes only. They are products with unit vectors, whose first factor is known."""
        objective, each = self._objective, np.arange(len(positions))
        outputs, columns = np.divmod(positions, objective.X.shape[1])
        chosen = self._X[:, columns].T
        by_row = np.zeros((len(positions), objective.outputs, objective.X.shape[0]))
        by_row[each, outputs] = chosen.toarray() if sparse.issparse(chosen) else chosen
        intercepts = np.zeros((*by_row.shape[:2], int(objective.has_intercept)))
        rows = self._within_span(by_row, intercepts).reshape(len(positions), -1)
        rows[each, positions] += 1 / objective.penalty
        return rows

    def _within_span(self, by_row: Array, intercepts: Array) -> Array:
        """What the loss adds to the inverse of the penalty. `by_row` is X times the slopes."""
        within, rank = times(by_row, self._basis), self._basis.shape[1]
        solved = super().times(np.concatenate([within, intercepts], axis=2))
        change = times(solved[..., :rank] - within / self._objective.penalty, self._basis.T)
        product = times(change, self._objective.X)
        product[..., self._objective.slopes :] = solved[..., rank:]
        return product
