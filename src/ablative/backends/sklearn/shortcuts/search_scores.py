"""A search's score of its candidates, from their outputs alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.shortcuts.inner_folds import Echo
from ablative.common.arrays import Array, Estimator

SCORER = type(metrics.get_scorer("r2"))  # what `make_scorer` gives; it asks only for an output
# A metric's checks of its input take longer than a shortcut. These score all candidates in a call.
BY_COLUMN = {
    "r2": (metrics.r2_score, 1),
    "neg_mean_squared_error": (metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": (metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": (metrics.mean_absolute_error, -1),
}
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
        if self.name in BY_COLUMN and classes is None and y.ndim == 1:
            metric, sign = BY_COLUMN[self.name]
            predicted = np.column_stack([output for _, output in outputs])
            truth = np.broadcast_to(y[:, None], predicted.shape)
            scores = metric(truth, predicted, sample_weight=weights, multioutput="raw_values")
            return np.asarray(sign * scores)
        if self.name == "accuracy" and classes is not None:
            return np.array([np.average(output == y, weights=weights) for _, output in outputs])
        given = {} if weights is None else {"sample_weight": weights}
        return np.array(
            [self.scorer(Echo(method, classes), output, y, **given) for method, output in outputs]
        )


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
