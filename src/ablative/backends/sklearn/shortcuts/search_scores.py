"""A search's score of its candidates, from their outputs alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.shortcuts.inner_folds import Echo
from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array, Estimator

SCORER = type(metrics.get_scorer("r2"))  # what `make_scorer` gives; it asks only for an output
# A metric's checks of its input take longer than a shortcut, so the commonest are spelt out.
OF_ERRORS = (
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
)
DEFAULT_SCORINGS = {
    RegressorMixin.score: "r2",
    ClassifierMixin.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
}
DEVIANCE_POWERS = {linear_model.PoissonRegressor: 1, linear_model.GammaRegressor: 2}


@dataclass(frozen=True)
class Scoring:
    name: str  # empty unless it is one of scikit-learn's names
    scorer: Any

    @property
    def takes_weights(self) -> bool:
        return bool(self.scorer._accept_sample_weight())

    def method_of(self, candidate: Estimator) -> str | None:
        """What the scorer asks the candidate for."""
        methods = np.atleast_1d(self.scorer._response_method).tolist()
        return next((method for method in methods if hasattr(candidate, method)), None)

    def scores(
        self, outputs: Sequence[tuple[str, Array]], y: Array, weights: Array | None, classes: Any
    ) -> Array:
        """Of each candidate on one fold. An output comes with the method that gave it."""
        if self.name in OF_ERRORS and classes is None and y.ndim == 1:
            errors = np.array([output for _, output in outputs]).reshape(-1, len(y)) - y
            return _of_errors(self.name, errors, y, weights)
        if self.name == "accuracy" and classes is not None:
            return np.array([np.average(output == y, weights=weights) for _, output in outputs])
        given = {} if weights is None else {"sample_weight": weights}
        return np.array(
            [self.scorer(Echo(method, classes), output, y, **given) for method, output in outputs]
        )


def _of_errors(name: str, errors: Array, y: Array, weights: Array | None) -> Array:
    """`errors` is candidates by rows."""
    mean = partial(np.average, axis=-1, weights=weights)
    if name == "neg_mean_absolute_error":
        return -np.asarray(mean(np.abs(errors)))
    squared = np.asarray(mean(errors**2))
    if name != "r2":
        return -(squared if name == "neg_mean_squared_error" else np.sqrt(squared))
    if not np.ptp(y if weights is None else y[weights > 0]):  # scikit-learn has rules of its own
        raise Declined
    return np.asarray(1 - squared / mean((y - mean(y)) ** 2))


def scoring_of(scoring: Any, candidates: Sequence[Estimator]) -> Scoring | None:
    """None if a score may need more of a candidate than its output."""
    if scoring is None:
        defaults = {_default_of(candidate) for candidate in candidates}
        scoring = defaults.pop() if len(defaults) == 1 else None
        if isinstance(scoring, float):
            return Scoring("", metrics.make_scorer(metrics.d2_tweedie_score, power=scoring))
    if isinstance(scoring, str):
        return Scoring(scoring, metrics.get_scorer(scoring))
    return Scoring("", scoring) if type(scoring) is SCORER else None


def _default_of(candidate: Estimator) -> str | float | None:
    """What its `score` computes: a scoring's name, or the power of a GLM's deviance."""
    while type(candidate) is Pipeline:
        candidate = candidate.steps[-1][1]
    if type(candidate) is linear_model.TweedieRegressor:
        return float(candidate.power)
    if type(candidate) in DEVIANCE_POWERS:
        return float(DEVIANCE_POWERS[type(candidate)])
    return DEFAULT_SCORINGS.get(getattr(type(candidate), "score", None))
