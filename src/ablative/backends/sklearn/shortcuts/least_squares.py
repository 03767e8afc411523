"""Least squares and ridge: every drop of columns from one factorisation for each split."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier, RidgeCV

from ablative.backends.sklearn.outputs import ANSWER, Answer
from ablative.backends.sklearn.shortcuts.factorisations import (
    Centred,
    Certificate,
    Downdate,
    DualDowndate,
    LeaveOneOut,
    dense_if_filled,
    fits_per_factorisation,
)
from ablative.backends.sklearn.shortcuts.many_drops import ManyDrops
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Used
from ablative.backends.sklearn.shortcuts.optimum import MOST_DENSE_CELLS, as_numbers, is_near
from ablative.common.arrays import Array, Estimator, Table, is_named
from ablative.engine.variant import Variant

LEAST_SQUARES, SPARSE_LEAST_SQUARES = "least-squares", "sparse-least-squares"
LARGEST_BLOCK = 500  # beyond it a refit on what is left is quicker
LEAVE_ONE_OUT_CELLS = 1 << 27
WEAKEST_DIRECTION = 1e-13  # of the strongest, in X'X
SMALLEST_CUTOFF = 1e-10  # below it, rounding would decide the rank
LARGEST_SCALE = 1e10  # of the squared columns, over the penalty
MARGIN_DIGITS = 10
TIE = 1e-9  # relative errors that are this close leave the choice of penalty to rounding


@dataclass(frozen=True)
class Solver:
    predict: Callable[[list[int]], Array]  # without these columns
    h0: Callable[[Any], Array]  # with all columns, for any rows
    certificates: Sequence[Certificate] = ()  # one for each penalty that it may choose
    many: ManyDrops | None = None


class LeastSquaresNode(Node):
    name = LEAST_SQUARES

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        kind = type(estimator)
        if kind in {Ridge, RidgeClassifier}:
            direct = estimator.solver in {"auto", "cholesky", "svd"} and not estimator.positive
            return bool(
                direct
                and isinstance(estimator.alpha, int | float | np.number)
                and estimator.alpha >= 0
                and not getattr(estimator, "class_weight", None)
            )
        if kind is RidgeCV:
            return (
                estimator.cv is None
                and estimator.scoring is None
                and not estimator.alpha_per_target
            )
        return kind is LinearRegression and not estimator.positive

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        return type(estimator) is not RidgeClassifier or data.y.ndim == 1

    @cached_property
    def baseline(self) -> Any:
        if self.data.is_inner and self._solver:  # which spares a fit for each fold and candidate
            with suppress(Declined):
                return self._as_output(self._solver.h0(_dense(self.data.test())))
        return super().baseline

    def shortcut(self, variant: Variant, used: Used) -> Any:
        if self._solver is None or len(variant.columns) > LARGEST_BLOCK:
            raise Declined
        used.add(self.name)
        return self._as_output(self._solver.predict(sorted(variant.columns)))

    def without_each(self, gone: Array, used: Used) -> Array:
        if self._solver is None or self._solver.many is None:
            raise Declined
        used.add(self.name)
        return self._solver.many.predict(_dense(self.data.test()), gone)

    def certify(self, variant: Variant, output: Any, used: Used) -> None:
        if not (self._solver and self._solver.certificates):
            return
        gone, scores, follows = sorted(variant.columns), output, True
        if self.classes is not None:  # the equations are about the scores behind the labels
            scores = self._solver.predict(gone)
            follows = np.array_equal(_telling(output), _telling(self._as_output(scores)))
        holds = any(certificate.holds(gone, scores) for certificate in self._solver.certificates)
        used.note_certificate(self.name, follows and holds)

    def _as_output(self, scores: Array) -> Any:
        if self.classes is None:
            return scores[:, 0] if scores.shape[1] == 1 else scores
        # Rounded, so that rows which differ only in a dropped column tie, as in a refit.
        margins = scores.round(MARGIN_DIGITS)
        if self.data.method == "decision_function":
            return margins[:, 0] if margins.shape[1] == 1 else margins
        best = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
        if self.data.method == ANSWER:
            return Answer(None, self.classes, self.classes[best], margins)
        return np.asarray(self.classes[best])

    @cached_property
    def _solver(self) -> Solver | None:
        train = self.data.train()
        # Single precision is rounded too coarsely.
        dtypes = set(train.dtypes) if is_named(train) else {train.dtype}
        if any(str(d).lower().startswith(("float32", "float16", "sparse")) for d in dtypes):
            return None
        if sparse.issparse(train):  # of these models, only RidgeCV then solves directly
            is_small = train.shape[0] * train.shape[1] <= MOST_DENSE_CELLS
            if not (type(self.estimator) is RidgeCV and is_small):
                return None
        return self._solver_for(self._problem(_dense(train)))

    def _problem(self, X: Any) -> Centred:
        y = self.data.y
        if (classes := self.classes) is not None:
            y = np.where(y[:, None] == (classes[1:] if len(classes) == 2 else classes), 1.0, -1.0)
        return Centred(X, y.reshape(len(y), -1), self.data.weights, self.estimator.fit_intercept)

    def _solver_for(self, problem: Centred) -> Solver | None:
        test = _dense(self.data.test()) - problem.x_mean
        if not (np.isfinite(problem.x_mean).all() and np.isfinite(test).all()):
            return None
        with suppress(Declined):
            if type(self.estimator) is LinearRegression:
                return _unpenalised(problem, test, self.estimator.tol)
            if type(self.estimator) is RidgeCV:
                return _tuned(problem, test, np.atleast_1d(self.estimator.alphas))
            return _predictor(problem, test, _downdate(problem, self.estimator.alpha))
        return None


class SparseLeastSquaresNode(LeastSquaresNode):
    """On sparse input these models solve iteratively, so H0 too is taken from the factorisation."""

    name = SPARSE_LEAST_SQUARES

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        is_iterative = getattr(estimator, "solver", "auto") == "auto"
        return (
            LeastSquaresNode.handles(estimator) and is_iterative and type(estimator) is not RidgeCV
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        return (
            data.optimum.is_allowed
            and LeastSquaresNode.suits(estimator, data)
            and sparse.issparse(data.test())
        )

    def apply(self, X: Table) -> Any:
        if self._solver is None:
            raise Declined
        return self._as_output(self._solver.h0(as_numbers(X)))

    @cached_property
    def baseline(self) -> Any:
        return self.apply(self.data.test())

    @cached_property
    def _solver(self) -> Solver | None:
        X, features = as_numbers(self.data.train()), len(self.data.drops())
        # The test rows are made dense. So are the training rows, unless X'X is all that is needed.
        is_tall_ridge = X.shape[0] >= X.shape[1] and type(self.estimator) is not LinearRegression
        dense_rows = self.data.test().shape[0] + (0 if is_tall_ridge else X.shape[0])
        affordable = 1 if type(self.estimator) is LinearRegression else features / 2
        if (
            dense_rows * X.shape[1] > MOST_DENSE_CELLS
            or fits_per_factorisation(X) > affordable
            or not self.data.passes_most_drops()
        ):
            return None
        solver = self._solver_for(self._problem(dense_if_filled(X)))
        if solver is None or not is_near(self.fitted, X, self.data.y, solver.h0(X)):
            return None
        self.data.optimum.take(self.name)
        return solver


def _dense(table: Table) -> Array:
    return np.asarray(table.toarray() if sparse.issparse(table) else table, dtype=float)


def _linear(problem: Centred, coef: Array, X: Any) -> Array:
    return np.asarray(X @ coef + (problem.y_mean - problem.x_mean @ coef))


def _telling(output: Any) -> Any:
    """What determines the rest of a classifier's output."""
    return output.margins if isinstance(output, Answer) else output


def _downdate(problem: Centred, alpha: float) -> Downdate:
    if problem.is_wide and not alpha:
        raise Declined
    return (DualDowndate if problem.is_wide else Downdate)(problem, alpha)


def _predictor(problem: Centred, test: Array, downdate: Downdate) -> Solver:
    full = test @ downdate.coef + problem.y_mean
    spread = np.ascontiguousarray(downdate.times_inverse(test).T)
    return Solver(
        lambda gone: full - np.dot(spread[gone].T, downdate.solve(gone, downdate.coef[gone])),
        partial(_linear, problem, downdate.coef),
        [Certificate(problem, test, downdate)],
        None if problem.is_wide else ManyDrops(problem, downdate.alpha),
    )


def _unpenalised(problem: Centred, test: Array, cutoff: float) -> Solver:
    """LinearRegression ignores directions weaker than `cutoff` times the strongest."""
    if problem.is_wide:
        raise Declined
    strengths = np.linalg.eigvalsh(problem.moments[0])
    if (
        strengths[0] > max((2 * cutoff) ** 2, WEAKEST_DIRECTION) * strengths[-1]
    ):  # nor is a subset cut
        with suppress(Declined):
            return _predictor(problem, test, Downdate(problem, 0.0))
    if cutoff < SMALLEST_CUTOFF:
        raise Declined
    upper, target = problem.triangle

    def coefficients(gone: list[int]) -> Array:
        kept = np.delete(np.arange(upper.shape[1]), gone)
        coef = np.zeros((upper.shape[1], target.shape[1]))
        coef[kept] = linalg.lstsq(upper[:, kept], target, cond=cutoff, check_finite=False)[0]
        return coef

    return Solver(
        lambda gone: test @ coefficients(gone) + problem.y_mean,
        lambda X: _linear(problem, coefficients([]), X),
    )


def _tuned(problem: Centred, test: Array, alphas: Array) -> Solver:
    """RidgeCV chooses its penalty again for each variant."""
    if len(alphas) * problem.X.size > LEAVE_ONE_OUT_CELLS or not problem.weights.all():
        raise Declined
    # RidgeCV decomposes the unscaled problem, so its own rounding grows with the largest column.
    if np.square(problem.whole).sum() > LARGEST_SCALE * alphas.min():
        raise Declined
    downdates = [_downdate(problem, alpha) for alpha in alphas]
    criteria = [LeaveOneOut(problem, downdate) for downdate in downdates]
    predictors = [_predictor(problem, test, downdate) for downdate in downdates]

    def best(gone: list[int]) -> Solver:
        errors = np.array([criterion.error(gone) for criterion in criteria])
        if (errors <= errors.min() * (1 + TIE)).sum() > 1:
            raise Declined
        return predictors[int(errors.argmin())]

    return Solver(
        lambda gone: best(gone).predict(gone),
        lambda X: best([]).h0(X),
        [predictor.certificates[0] for predictor in predictors],
    )
