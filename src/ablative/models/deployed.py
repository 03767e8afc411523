"""The simplified model as it is delivered, and the steps that only it has."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from ablative.common.arrays import Array, Estimator, Table
from ablative.models.packing import packed


class Standalone(Pipeline):
    """A pipeline that loads without Ablative, however it is pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return packed(self)


class NamedClasses(ClassifierMixin, BaseEstimator):
    """Around a classifier that knows each class only by its position, as XGBoost does."""

    def __init__(self, estimator: Estimator = None) -> None:
        self.estimator = estimator

    @classmethod
    def around(cls, fitted: Estimator, classes: Array) -> Self:
        named = cls(fitted)
        named.estimator_, named.classes_ = fitted, classes
        return named

    def fit(self, X: Table, y: Any, **params: Any) -> Self:
        self.classes_, positions = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator).fit(X, positions, **params)
        return self

    def predict(self, X: Table) -> Array:
        return np.asarray(self.classes_[np.asarray(self.estimator_.predict(X), dtype=int)])

    def __getattr__(self, name: str) -> Any:
        """Probabilities, importances and the like are the classifier's own."""
        if name.startswith(("_", "fit")) or "estimator" not in vars(self):
            raise AttributeError(name)
        return getattr(vars(self).get("estimator_", self.estimator), name)
