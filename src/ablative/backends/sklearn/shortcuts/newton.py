"""Newton's method for a GLM without some columns, starting from its optimum with all of them.

With G the inverse of H0's Hessian, a step d that must leave the columns S at zero becomes
d - G[:, S] G[S, S]^-1 d[S]. Most drops change the Hessian little, so G serves for all their steps.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ablative.backends.sklearn.shortcuts.glm_objective import InverseHessian, Objective
from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array

SETTLED = 1e-7  # a step that moves no row's raw prediction by more is the last
MOST_STEPS = 60
SLOW = 0.25  # a step that is longer, beside the last, calls for a new Hessian
ASTRAY = 5  # times its shortest step so far, at which a variant leaves its batch
MEMORY = 8  # steps
MOST_HALVINGS = 30
ROUNDING = 1e-12  # of the objective
STATIONARY = 1e-5  # the largest cosine between a column and the residuals, penalty included


def minimise(objective: Objective, coef: Array) -> tuple[Array, InverseHessian]:
    """The optimum by Newton steps with a line search, and the last Hessian's inverse."""
    raw = objective.raw(coef)
    value, inverse = objective.value(coef, raw), objective.inverse_hessian(raw)
    last_move = np.inf
    for _ in range(MOST_STEPS):
        step = inverse.times(objective.gradient(coef[None], raw[None]))[0]
        change = objective.raw(step)
        move = np.abs(change).max() / objective.unit
        if move <= SETTLED:
            return coef - step, inverse
        for halvings in range(MOST_HALVINGS):
            length = 0.5**halvings
            reached = objective.value(coef - length * step, raw - length * change)
            if reached <= value + ROUNDING * abs(value):
                break
        else:
            break
        coef, raw, value = coef - length * step, raw - length * change, reached
        if halvings or move > SLOW * last_move:
            inverse, last_move = objective.inverse_hessian(raw), np.inf
        else:
            last_move = move
    raise Declined  # as when classes can be separated, and nothing holds the slopes back


class _Secants:
    """Corrects H0's Hessian for each variant by its latest steps, as L-BFGS does."""

    def __init__(self) -> None:
        self._pairs: list[tuple[Array, Array]] = []  # a step, and how the gradient fell over it
        self._last: tuple[Array, Array] | None = None  # a step, and the gradient before it

    def step(self, gradient: Array, by_h0: Callable[[Array], Array]) -> Array:
        if self._last:
            self._pairs = [*self._pairs, (self._last[0], self._last[1] - gradient)][-MEMORY:]
        rest, shares = gradient.copy(), []
        for step, fall in reversed(self._pairs):
            shares.append(_dot(step, rest) / _dot(step, fall))
            rest -= shares[-1] * fall
        new = by_h0(rest)
        for (step, fall), share in zip(self._pairs, reversed(shares), strict=True):
            new += (share - _dot(fall, new) / _dot(step, fall)) * step
        self._last = new, gradient
        return new

    def keep(self, chosen: Array) -> None:
        if self._last and not chosen.all():
            self._last = self._last[0][chosen], self._last[1][chosen]
            self._pairs = [(step[chosen], fall[chosen]) for step, fall in self._pairs]


def _dot(left: Array, right: Array) -> Array:
    """For each variant."""
    return np.asarray(np.einsum("vij,vij->v", left, right)[:, None, None])


class Optima:
    """H0's optimum, and from it the optimum without any columns."""

    def __init__(self, objective: Objective, start: Array) -> None:
        self._objective = objective
        with np.errstate(all="ignore"):  # a step that overflows is halved
            self.coef, self._inverse = minimise(objective, start)
        self.raw = objective.raw(self.coef)

    def without(self, drops: Sequence[list[int]]) -> list[Array | None]:
        """The coefficients for each drop, with zeros in its columns. None where that failed."""
        with np.errstate(all="ignore"):
            is_small = [2 * len(gone) <= min(self._objective.X.shape) for gone in drops]
            small = [gone for gone, chosen in zip(drops, is_small, strict=True) if chosen]
            together = iter(self._together(small) if small else [])
            found = [next(together) if chosen else None for chosen in is_small]
            return [
                self._alone(gone) if coef is None else coef
                for gone, coef in zip(drops, found, strict=True)
            ]

    def are_stationary(self, drops: Sequence[list[int]], coef: Array) -> Array:
        """Whether each gradient vanishes in the columns that are left. It uses no Hessian."""
        gradients = self._objective.gradient(coef, self._objective.raw(coef))
        for gradient, gone in zip(gradients, drops, strict=True):
            gradient[:, gone] = 0
        return np.asarray((np.abs(gradients) <= self._allowed_gradient).all(axis=(1, 2)))

    @cached_property
    def _allowed_gradient(self) -> Array:
        X, penalty = self._objective.X, self._objective.penalty
        squares = X.power(2).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
        residuals = np.linalg.norm(self._objective.residuals(self.raw[None]))
        return np.asarray(STATIONARY * residuals * np.sqrt(np.ravel(squares) + penalty))

    def _together(self, drops: list[list[int]]) -> list[Array | None]:
        """Step them all with H0's Hessian. None for those that it does not suit."""
        objective, (outputs, width) = self._objective, self.coef.shape
        held = [(np.arange(outputs)[:, None] * width + gone).ravel() for gone in drops]
        rows = np.split(self._inverse.rows(np.concatenate(held)), np.cumsum([*map(len, held)])[:-1])
        try:
            pulls = [np.linalg.inv(r[:, at]) @ r for r, at in zip(rows, held, strict=True)]
        except np.linalg.LinAlgError:
            return [None] * len(drops)

        def hold_at_zero(vectors: Array, numbers: Array) -> Array:
            for vector, n in zip(vectors.reshape(len(vectors), -1), numbers, strict=True):
                vector -= np.dot(vector[held[n]], pulls[n])
                vector[held[n]] = 0
            return vectors

        def step_by_h0(numbers: Array, gradient: Array) -> Array:
            return hold_at_zero(self._inverse.times(gradient), numbers)

        found: list[Array | None] = [None] * len(drops)
        numbers, least_moves = np.arange(len(drops)), np.full(len(drops), np.inf)
        coef = hold_at_zero(np.tile(self.coef, (len(drops), 1, 1)), numbers)
        raw, secants = objective.raw(coef), _Secants()
        for _ in range(MOST_STEPS):
            coef -= secants.step(objective.gradient(coef, raw), partial(step_by_h0, numbers))
            last_raw, raw = raw, objective.raw(coef)
            moves = np.abs(last_raw - raw).max(axis=(1, 2)) / objective.unit
            for position in np.flatnonzero(moves <= SETTLED):
                found[numbers[position]] = coef[position].copy()
            goes_on = (moves > SETTLED) & (moves < ASTRAY * least_moves)
            if not goes_on.any():
                break
            least_moves = np.minimum(least_moves, moves)
            numbers, coef, raw, least_moves = (
                values[goes_on] for values in (numbers, coef, raw, least_moves)
            )
            secants.keep(goes_on)
        return found

    def _alone(self, gone: list[int]) -> Array | None:
        """With Hessians of its own."""
        kept = np.delete(np.arange(self.coef.shape[1]), gone)
        objective, start = self._objective.on_columns(kept), self.coef[:, kept]
        with suppress(Declined):
            coef = np.zeros_like(self.coef)
            coef[:, kept] = minimise(objective, start)[0]
            return coef
        return None
