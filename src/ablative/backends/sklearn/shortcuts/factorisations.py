"""One factorisation of a least-squares problem, from which the fit without any columns follows.

With G the inverse of X'X + alpha I, dropping the columns S changes the coefficients by
-G[:, S] G[S, S]^-1 coef[S].
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.backends.sklearn.shortcuts.optimum import MOST_DENSE_CELLS
from ablative.common.arrays import Array
from ablative.stats.losses import NOISE

WORST_CONDITION = 1e9  # leaves seven digits, for the shortcut and for the refit that it must equal
CHUNK_CELLS = 1 << 22
# Below these, a subtraction from 1 has cancelled too many digits.
SMALLEST_BLOCK, SMALLEST_SLACK = 1e-4, 1e-6
SPARSE_SLOWDOWN = 20  # how much longer a product takes for each stored cell, than a dense one
# An iterative fit, roughly, in the multiplications of a matrix product that take as long.
ITERATIONS, COST_OF_CELL, COST_OF_ITERATION = 30, 40, 5e6


def dense_if_filled(X: Any) -> Any:
    """A sparse matrix as an array, if products are quicker so."""
    cells = X.shape[0] * X.shape[1]
    if sparse.issparse(X) and cells <= min(SPARSE_SLOWDOWN * X.nnz, MOST_DENSE_CELLS):
        return X.toarray()
    return X


def fits_per_factorisation(X: Any, outputs: int = 1, iterations: int = 0) -> float:
    """About how many iterative fits take as long as forming and inverting one Hessian.

    It is infinite if the Hessian is too large to hold, as inverting it takes several copies.
    """
    rows, unknowns = X.shape[0], min(X.shape) * outputs
    if unknowns**2 > MOST_DENSE_CELLS:
        return np.inf
    cells = X.nnz if sparse.issparse(X) else X.size
    gram = rows * unknowns**2
    if sparse.issparse(X) and X.shape[1] <= rows:
        gram = min(gram, SPARSE_SLOWDOWN * (cells * outputs) ** 2 / rows)
    one_fit = max(iterations, ITERATIONS) * (COST_OF_CELL * cells * outputs + COST_OF_ITERATION)
    return float((gram + unknowns**3) / one_fit)


class Centred:
    """Training rows, centred and scaled by the root of their weights a chunk at a time."""

    def __init__(self, X: Any, y: Array, weights: Array | None, intercept: bool) -> None:
        self.X, self.intercept = X, intercept
        self.weights = np.ones(len(y)) if weights is None else weights
        self.root = np.sqrt(self.weights)[:, None]
        self._weighted = weights is not None
        self.x_mean, self.y_mean = np.zeros(X.shape[1]), np.zeros(y.shape[1])
        if intercept:
            self.x_mean, self.y_mean = (self.weights @ v / self.weights.sum() for v in (X, y))
        self.y = (y - self.y_mean) * self.root

    @property
    def is_wide(self) -> bool:
        return bool(self.X.shape[1] > len(self.y))

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        step = max(self.X.shape[1] * 4, CHUNK_CELLS // self.X.shape[1])
        for start in range(0, len(self.y), step):
            rows = slice(start, start + step)
            chunk = np.asarray(self.X[rows] - self.x_mean)
            yield chunk * self.root[rows] if self._weighted else chunk, self.y[rows]

    @cached_property
    def whole(self) -> Array:
        return np.asarray(np.asarray(self.X - self.x_mean) * self.root)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """X'X and X'y."""
        if sparse.issparse(self.X):  # centring would fill it, so the means come off afterwards
            rooted = self.X.multiply(self.root).tocsr()
            of_means = self.weights.sum() * np.outer(self.x_mean, self.x_mean)
            return (rooted.T @ rooted).toarray() - of_means, rooted.T @ self.y
        gram, cross = 0.0, 0.0
        for X, y in self.chunks():
            gram, cross = gram + X.T @ X, cross + X.T @ y
        return np.asarray(gram), np.asarray(cross)

    def moments_times(self, vector: Array) -> tuple[Array, Array]:
        """v'X'X and v'X'y, without forming X'X for a wide table."""
        if self.is_wide:
            rows = self.whole @ vector
            return rows @ self.whole, rows @ self.y
        return vector @ self.moments[0], vector @ self.moments[1]

    @cached_property
    def triangle(self) -> tuple[Array, Array]:
        """R and Q'y: a problem with as many rows as columns, and the same solutions."""
        width = self.X.shape[1]
        upper = np.empty((0, width + self.y.shape[1]))
        for X, y in self.chunks():
            upper = np.asarray(np.linalg.qr(np.vstack([upper, np.hstack([X, y])]), mode="r"))
        return upper[:width, :width], upper[:width, width:]


def inverse_of(matrix: Array, worst_condition: float = WORST_CONDITION) -> Array:
    """Of a positive definite matrix that is well conditioned once its diagonal is 1."""
    scale = np.sqrt(np.diag(matrix))
    if not (np.isfinite(scale).all() and scale.all()):
        raise Declined
    scales = np.outer(scale, scale)
    unit = matrix / scales
    try:
        inverse = linalg.cho_solve(linalg.cho_factor(unit, check_finite=False), np.eye(len(unit)))
    except linalg.LinAlgError:
        raise Declined from None
    if np.linalg.norm(unit, 1) * np.linalg.norm(inverse, 1) > worst_condition:
        raise Declined
    return np.asarray(inverse / scales)


class Downdate:
    """The primal form, for no more columns than rows."""

    def __init__(self, problem: Centred, alpha: float) -> None:
        gram, cross = problem.moments
        self._inverse = inverse_of(gram + alpha * np.eye(len(gram)))
        self.alpha, self.coef = alpha, self._inverse @ cross
        self.diagonal = np.diag(self._inverse)

    def times_inverse(self, rows: Array) -> Array:
        return np.asarray(rows @ self._inverse)

    def block(self, gone: list[int]) -> Array:
        return self._inverse[gone][:, gone]

    def solve(self, gone: list[int], right: Array) -> Array:
        block = self.block(gone)
        return np.asarray(right / block if len(gone) == 1 else np.linalg.solve(block, right))


class DualDowndate(Downdate):
    """G = (I - X' (XX' + alpha I)^-1 X) / alpha, which is never formed."""

    def __init__(self, problem: Centred, alpha: float) -> None:
        self._X, self.alpha = problem.whole, alpha
        kernel = self._X @ self._X.T
        if problem.intercept:  # centring leaves one direction empty; filling it changes no answer
            typical = np.trace(kernel) / len(kernel)
            kernel += typical * (problem.root @ problem.root.T) / problem.weights.sum()
        self._solved = inverse_of(kernel + alpha * np.eye(len(kernel))) @ self._X
        self.coef = self._solved.T @ problem.y
        self.diagonal = (1 - np.einsum("ij,ij->j", self._X, self._solved)) / alpha

    def times_inverse(self, rows: Array) -> Array:
        return np.asarray((rows - (rows @ self._X.T) @ self._solved) / self.alpha)

    def block(self, gone: list[int]) -> Array:
        block = np.eye(len(gone)) - self._X[:, gone].T @ self._solved[:, gone]
        smallest = block[0, 0] if len(gone) == 1 else np.linalg.eigvalsh(block)[0]
        if smallest < SMALLEST_BLOCK:
            raise Declined
        return np.asarray(block / self.alpha)


class Certificate:
    """Tests a variant's predictions against the normal equations, in one pass over them.

    It looks at a random sum of the predictions, which is t'b for the coefficients b. The error in
    that sum is (Gt)' times the residual of the normal equations. Both are linear in the step from
    H0 to the variant, so they are worked out once for all columns.
    """

    def __init__(self, problem: Centred, test: Array, downdate: Downdate) -> None:
        self._downdate, coef = downdate, downdate.coef
        self._row_weights = np.random.default_rng(0).normal(size=len(test)) / np.sqrt(len(test))
        summed = self._row_weights @ test
        effect = downdate.times_inverse(summed)
        left, right = problem.moments_times(effect)
        left = left + downdate.alpha * effect
        residual_of_h0, residual_of_step = (
            left @ coef - right,
            effect - downdate.times_inverse(left),
        )
        self._h0 = summed @ coef + self._row_weights.sum() * problem.y_mean - residual_of_h0
        self._effect = effect + residual_of_step
        with np.errstate(divide="ignore", invalid="ignore"):
            self._without_one = self._h0 - (self._effect / downdate.diagonal)[:, None] * coef
        self._allowed = NOISE * np.sqrt(np.square(problem.y).sum(axis=0) / problem.weights.sum())

    def holds(self, gone: list[int], predictions: Array) -> bool:
        if len(gone) == 1:
            expected = self._without_one[gone[0]]
        else:
            step = np.linalg.solve(self._downdate.block(gone), self._downdate.coef[gone])
            expected = self._h0 - self._effect[gone] @ step
        return bool((abs(self._row_weights @ predictions - expected) <= self._allowed).all())


class LeaveOneOut:
    """RidgeCV's criterion for one penalty, without any columns."""

    def __init__(self, problem: Centred, downdate: Downdate) -> None:
        X, self._downdate = problem.whole, downdate
        self._spread = np.asfortranarray(downdate.times_inverse(X))
        self._residuals = problem.y - X @ downdate.coef
        own_mean = problem.weights / problem.weights.sum() if problem.intercept else 0
        self._slack = 1 - np.einsum("ij,ij->i", self._spread, X) - own_mean

    def error(self, gone: list[int]) -> float:
        spread = self._spread[:, gone]
        solved = self._downdate.solve(gone, spread.T).T
        slack = self._slack + np.einsum("ij,ij->i", solved, spread)
        if slack.min() < SMALLEST_SLACK:
            raise Declined
        residuals = self._residuals + solved @ self._downdate.coef[gone]
        return float(np.mean((residuals / slack[:, None]) ** 2))
