"""A lasso with a fixed penalty: drops that change nothing, and the others on far fewer rows."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import ElasticNet, Lasso, enet_path
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from ablative.backends.sklearn.shortcuts.node import Declined, Node, Used
from ablative.backends.sklearn.shortcuts.optimum import MOST_DENSE_CELLS
from ablative.common.arrays import Array, Estimator
from ablative.engine.variant import Variant

UNUSED_BY_LASSO, FEWER_ROWS = "zero-coefficient", "fewer-rows"
LOOSEST_TOLERANCE = 1e-4  # scikit-learn's default
SOLVER_SLACK = 0.02  # in SDs of the target: how far from the optimum the solver may stop


@dataclass(frozen=True)
class Condensed:
    """The training rows, rotated into as few as there are columns.

    A rotation keeps every inner product, so the solver takes the same steps on these.
    """

    X: Array
    y: Array
    y_mean: float
    test: Array  # centred as the training rows were


class LassoNode(Node):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) in {Lasso, ElasticNet}
            and estimator.tol <= LOOSEST_TOLERANCE
            and isinstance(estimator.precompute, bool)
        )

    def shortcut(self, variant: Variant, used: Used) -> Any:
        lasso = self.fitted
        converged = max(lasso.n_iter_) if isinstance(lasso.n_iter_, list) else lasso.n_iter_
        if converged >= lasso.max_iter:
            raise Declined
        if lasso.coef_[..., sorted(variant.columns)].any():
            output = self._on_fewer_rows(sorted(variant.columns))
            used.add(FEWER_ROWS)
            return output
        used.add(UNUSED_BY_LASSO)
        return self.baseline

    def _on_fewer_rows(self, gone: list[int]) -> Array:
        if (rows := self._condensed) is None:
            raise Declined
        lasso, kept = self.estimator, np.delete(np.arange(self.width), gone)
        with warnings.catch_warnings(action="ignore"):  # the refit will give them
            _, coef, _, (steps,) = enet_path(
                np.asfortranarray(rows.X[:, kept]),
                rows.y,
                l1_ratio=lasso.l1_ratio,
                alphas=[lasso.alpha * len(self.data.y) / len(rows.y)],  # its loss is a mean
                precompute=False,
                return_n_iter=True,
                positive=lasso.positive,
                check_input=False,
                tol=lasso.tol,
                max_iter=lasso.max_iter,
                random_state=0,  # unused, but it would draw from the global generator
            )
        if steps >= lasso.max_iter:
            raise Declined
        return np.asarray(rows.test[:, kept] @ coef[:, 0] + rows.y_mean)

    @cached_property
    def _condensed(self) -> Condensed | None:
        lasso, train, y = self.fitted, self.data.train(), self.data.y
        is_plain = lasso.selection == "cyclic" and not (lasso.precompute or sparse.issparse(train))
        is_tall = self.width < len(y) / 2 and len(y) * self.width <= MOST_DENSE_CELLS
        if not (is_plain and is_tall and y.ndim == 1 and lasso.coef_.dtype == np.float64):
            return None
        table, weights = np.column_stack([check_array(train, dtype=float), y]), self.data.weights
        means = np.average(table, axis=0, weights=weights)
        means = means if lasso.fit_intercept else np.zeros_like(means)
        table -= means
        if weights is not None:
            table *= np.sqrt(weights / weights.mean())[:, None]
        rotated = np.asarray(np.linalg.qr(table, mode="r"))
        test = check_array(self.data.test(), dtype=float)
        return Condensed(rotated[:, :-1], rotated[:, -1].copy(), means[-1], test - means[:-1])

    def certify(self, variant: Variant, output: Any, used: Used) -> None:
        """An optimum with zeros in these columns is also the optimum without them."""
        is_zero = not self.fitted.coef_[..., sorted(variant.columns)].any()
        if is_zero or np.array_equal(output, self.baseline):
            holds = is_zero and self._is_optimal and np.array_equal(output, self.baseline)
            used.note_certificate(UNUSED_BY_LASSO, holds)

    @cached_property
    def _is_optimal(self) -> bool:
        """Whether the penalty balances the slope of the training loss in every column."""
        lasso, train, y = self.fitted, self.data.train(), self.data.y
        X = train if sparse.issparse(train) else np.asarray(train, dtype=float)
        weights = np.ones(len(y)) if self.data.weights is None else self.data.weights
        y, coef = y.reshape(len(y), -1), np.atleast_2d(lasso.coef_).T
        residuals = (y - X @ coef - lasso.intercept_) * (weights / weights.sum())[:, None]
        pull = X.T @ residuals - lasso.alpha * (1 - lasso.l1_ratio) * coef
        penalty = lasso.alpha * lasso.l1_ratio
        at_zero = (pull if lasso.positive else np.abs(pull)) - penalty
        excess = np.where(coef == 0, at_zero, np.abs(pull - penalty * np.sign(coef)))
        spreads = StandardScaler(with_mean=False).fit(X).scale_
        return bool((excess <= SOLVER_SLACK * np.outer(spreads, y.std(axis=0))).all())
