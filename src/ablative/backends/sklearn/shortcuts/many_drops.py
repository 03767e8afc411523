"""Least squares without each of many sets of columns, by solving all their equations in stacks."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ablative.backends.sklearn.shortcuts.factorisations import CHUNK_CELLS, Centred
from ablative.common.arrays import Array


class ManyDrops:
    """For a problem that is well conditioned. Then so is every subset of its columns."""

    def __init__(self, problem: Centred, alpha: float) -> None:
        self._gram, self._cross = problem.moments
        self._alpha, self._x_mean, self._y_mean = alpha, problem.x_mean, problem.y_mean

    @cached_property
    def _matrix(self) -> Array:
        return np.asarray(self._gram + self._alpha * np.eye(len(self._gram)))

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self._matrix)

    def predict(self, test: Array, gone: Array) -> Array:
        """Rows by targets by drops. `gone` has a row of flags for each drop."""
        coef = self._coefficients(gone)
        intercepts = np.broadcast_to(self._y_mean, (len(gone), 1, len(self._y_mean)))
        weights = np.concatenate([coef, intercepts], axis=1).transpose(1, 2, 0)
        rows = np.column_stack([test - self._x_mean, np.ones(len(test))])
        return np.asarray(np.tensordot(rows, weights, axes=1))

    def _coefficients(self, gone: Array) -> Array:
        """Drops by columns by targets, solving for the fewer of the kept and the gone columns."""
        drops_few = gone.sum(axis=1) < gone.shape[1] / 2
        coef = np.empty((len(gone), *self._cross.shape))
        coef[~drops_few] = _solved_within(self._matrix, self._cross, ~gone[~drops_few])
        full = self._inverse @ self._cross
        coef[drops_few] = full - self._inverse @ _solved_within(
            self._inverse, full, gone[drops_few]
        )
        coef[gone] = 0.0
        return coef


def _solved_within(matrix: Array, right: Array, chosen: Array) -> Array:
    """For each row of flags, the solution of those equations in those unknowns, and 0 elsewhere."""
    solutions = np.zeros((len(chosen), *right.shape))
    for rows in _stacks(chosen.sum(axis=1)):
        columns = np.nonzero(chosen[rows])[1].reshape(len(rows), -1)
        blocks = matrix.take(columns[:, :, None] * len(matrix) + columns[:, None, :])
        solutions[rows[:, None], columns] = np.linalg.solve(blocks, right[columns])
    return solutions


def _stacks(sizes: Array) -> Iterator[Array]:
    """The positions of problems of one size, as many at a time as fit in a little memory."""
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        step = max(1, CHUNK_CELLS // size**2)
        yield from np.split(rows, range(step, len(rows), step))
