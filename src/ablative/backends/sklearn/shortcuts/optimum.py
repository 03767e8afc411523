"""Linear models with an iterative solver: which have one optimum, and refits that reach it.

Such a solver stops near its optimum, and at another place for each variant. Where H0 is taken all
the way, every refit that is compared with it must be too. Those use scikit-learn's solvers alone.
"""

import copy
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import linear_model as lm
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from ablative.backends.sklearn.parts import tree
from ablative.common.arrays import Array, Estimator, Table

LOGISTIC = (lm.LogisticRegression, lm.LogisticRegressionCV)
GLMS = (*LOGISTIC, lm.PoissonRegressor, lm.GammaRegressor, lm.TweedieRegressor)
ITERATIVE_IF_SPARSE = (lm.Ridge, lm.RidgeClassifier, lm.LinearRegression)
# A fit that is further from the optimum, as an RMS over its rows, is a model of its own.
NEAR, NEAR_IN_MARGINS = 0.03, 0.15  # in SDs of the target, and of the margins
NEAR_IN_ERRORS = 0.1  # of the optimum's RMS error, so that the squared errors are within 1%
TIGHT_TOLERANCE, TIGHT_ITERATIONS = 1e-11, 10_000
MOST_UNKNOWNS_FOR_CHOLESKY = 2_500
MOST_DENSE_CELLS = 1 << 26


def is_convex_glm(estimator: Estimator) -> bool:
    """Whether it minimises a smooth convex loss, with no penalty but a ridge on its slopes."""
    if isinstance(estimator, LOGISTIC):
        ratios = getattr(estimator, "l1_ratios", getattr(estimator, "l1_ratio", None))
        has_no_lasso = ratios is None or isinstance(ratios, str) or not np.any(ratios)
        return (
            has_no_lasso
            and getattr(estimator, "penalty", "l2") in {"deprecated", "l2", None}
            and estimator.solver != "liblinear"  # which penalises the intercept
        )
    if isinstance(estimator, lm.TweedieRegressor):
        if estimator.power == 0:
            return bool(estimator.link != "log")
        return bool(1 <= estimator.power <= 2 and estimator.link != "identity")
    return isinstance(estimator, GLMS)


def iterative_parts(estimator: Estimator) -> Iterator[Estimator]:
    """The linear models that predict for it. A stack's final estimator is left as the user's."""
    if type(estimator) in {*GLMS, *ITERATIVE_IF_SPARSE}:
        yield estimator
    elif isinstance(estimator, Pipeline):
        yield from iterative_parts(estimator.steps[-1][1])
    else:
        for name, child in [*tree.children(estimator), *tree.candidates(estimator)]:
            if hasattr(child, "predict") and name != "final_estimator":
                yield from iterative_parts(child)


def has_iterative_part(estimator: Estimator) -> bool:
    return next(iterative_parts(estimator), None) is not None


def as_numbers(table: Table) -> Any:
    """An array or a sparse matrix of doubles."""
    return check_array(table, accept_sparse="csr", dtype=np.float64)


def linear_scores(fitted: Estimator, X: Table) -> Array:
    return np.asarray(fitted.decision_function(X) if is_classifier(fitted) else fitted.predict(X))


def ran_out(fitted: Estimator) -> bool:
    """Whether its solver was stopped by `max_iter`."""
    iterations = getattr(fitted, "n_iter_", None)
    return iterations is not None and bool(np.max(iterations) >= (fitted.max_iter or np.inf))


def is_near(fitted: Estimator, X: Table, y: Array, best_scores: Array) -> bool:
    """Whether the user's own fit is, for all purposes, the optimum with these training scores."""
    own, best = (scores.reshape(len(y), -1) for scores in (linear_scores(fitted, X), best_scores))
    if not is_classifier(fitted):
        # For an accurate model, even a small share of the target's SD can be most of the error.
        error = _rms(best - y.reshape(best.shape))
        return _is_within(own - best, np.minimum(NEAR * np.std(y, axis=0), NEAR_IN_ERRORS * error))
    shares = np.unique(y, return_counts=True)[1] / len(y)
    allowed = NEAR * np.sqrt(shares * (1 - shares)).max()
    if not isinstance(fitted, LOGISTIC):  # its targets are -1 and 1
        return _is_within(own - best, 2 * allowed)
    chances = expit if own.shape[1] == 1 else partial(softmax, axis=1)
    # Where classes are separated, the training rows' probabilities are alike whatever the slopes.
    margins_are_near = _is_within(own - best, NEAR_IN_MARGINS * max(1, best.std()))
    return margins_are_near and _is_within(chances(own) - chances(best), allowed)


def _is_within(gaps: Array, allowed: Any) -> bool:
    return bool((_rms(gaps) <= allowed).all())


def _rms(columns: Array) -> Array:
    return np.asarray(np.sqrt(np.square(columns).mean(axis=0)))


def continue_to_optimum(estimator: Estimator, *, always: bool) -> None:
    """Have its solvers go on to the optimum: always, or if their own fit converges.

    The estimator must be the caller's own copy, and is of no use after this fit.
    """
    for part in list(iterative_parts(estimator)):
        kind: Any = type(part)
        part.__class__ = _continuing(kind, always)


def stopped_short(fitted: Estimator) -> bool:
    """Whether a part of it was to go on to the optimum, but had not converged."""
    return any(getattr(part, "stopped_short_", None) for part in tree.fitted_parts(fitted))


def reached_optimum(fitted: Estimator) -> bool:
    """Whether a part of it converged, and went on to the optimum."""
    return any(getattr(part, "stopped_short_", None) is False for part in tree.fitted_parts(fitted))


@cache
def _continuing(kind: type, always: bool) -> type:
    """A subclass, so that it holds for each copy that a search or an ensemble makes."""

    class Continuing(kind):
        def fit(self, X: Table, y: Array, sample_weight: Any = None, **params: Any) -> Self:
            params["sample_weight"] = sample_weight
            settings = _tight_settings(self, X, y)
            if settings is None or not always:
                super().fit(X, y, **params)
            if settings is None:
                return self
            if always:
                self.__dict__.update(vars(_tightly_fitted(self, kind, settings, X, y, params)))
                return self
            self.stopped_short_ = True
            if not ran_out(self):
                tight = _tightly_fitted(self, kind, settings, X, y, params)
                if is_near(self, X, y, linear_scores(tight, X)):
                    self.__dict__.update(vars(tight), stopped_short_=False)
            return self

    Continuing.__name__ = kind.__name__
    return Continuing


def _tight_settings(estimator: Estimator, X: Table, y: Array) -> dict[str, Any] | None:
    """None if its solver is direct, or has no single optimum to go on to."""
    if is_convex_glm(estimator):
        classes = len(np.unique(y)) if is_classifier(estimator) else 0
        unknowns = np.shape(X)[1] * (classes if classes > 2 else 1)
        if classes:
            is_small = unknowns <= min(MOST_UNKNOWNS_FOR_CHOLESKY, len(y))
            solver = "newton-cholesky" if is_small else "newton-cg"
        else:
            solver = "newton-cholesky" if unknowns <= MOST_UNKNOWNS_FOR_CHOLESKY else "lbfgs"
        settings = {"solver": solver, "tol": TIGHT_TOLERANCE, "max_iter": TIGHT_ITERATIONS}
        return settings | {"warm_start": True}
    if not (sparse.issparse(X) and isinstance(estimator, ITERATIVE_IF_SPARSE)):
        return None
    if estimator.positive:
        return None
    if isinstance(estimator, lm.LinearRegression):
        return {} if X.shape[0] * X.shape[1] <= MOST_DENSE_CELLS else None
    return {"solver": "sparse_cg", "tol": TIGHT_TOLERANCE, "max_iter": None}


def _tightly_fitted(
    estimator: Estimator,
    kind: type,
    settings: dict[str, Any],
    X: Table,
    y: Array,
    params: dict[str, Any],
) -> Estimator:
    tight = copy.copy(estimator)  # with its coefficients, if it has any, to start from
    tight.__class__ = kind
    vars(tight).update(settings)
    X = X.astype(np.float64) if hasattr(X, "astype") else X
    with warnings.catch_warnings(action="ignore"):  # of line searches that rounding stops
        return tight.fit(X.toarray() if kind is lm.LinearRegression else X, y, **params)
