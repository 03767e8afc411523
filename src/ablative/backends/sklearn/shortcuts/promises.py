"""The shortcuts that promise less than a refit's digits, by name."""

from typing import Any

from sklearn import linear_model

from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.shortcuts.lasso import SOLVER_SLACK, UNUSED_BY_LASSO
from ablative.common.arrays import Estimator
from ablative.engine.promises import Promise, Terms

# For a shortcut that solves to the optimum, which even a tight refit only comes close to.
SOLVED = Terms(Promise.OPTIMUM, slack=1e-4, to_optimum=True)
TERMS = {
    UNUSED_BY_LASSO: Terms(Promise.OPTIMUM, SOLVER_SLACK),  # H0 stops where the user's solver does
    "forest": Terms(Promise.DISTRIBUTION),
}
TIGHT = {"tol": 1e-10, "max_iter": 100_000}
TIGHT_SETTINGS: dict[type, dict[str, Any]] = {
    linear_model.LogisticRegression: TIGHT,
    linear_model.PoissonRegressor: TIGHT,
    linear_model.GammaRegressor: TIGHT,
    linear_model.TweedieRegressor: TIGHT,
    linear_model.Ridge: TIGHT,
    linear_model.RidgeClassifier: TIGHT,
}


def tighten(estimator: Estimator) -> None:
    """Have its solvers go on to the optimum, for the refit that checks a `SOLVED` shortcut."""
    for _, part in tree.walk(estimator):
        if settings := TIGHT_SETTINGS.get(type(part)):
            part.set_params(**settings)
