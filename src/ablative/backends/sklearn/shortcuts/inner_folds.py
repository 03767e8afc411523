"""What the nodes of estimators with a cross-validation of their own have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv

from ablative.backends.sklearn.parts.groups import takes_groups
from ablative.backends.sklearn.parts.paths import package_of
from ablative.backends.sklearn.shortcuts.node import FitData
from ablative.common.arrays import Array, Estimator

Fold = tuple[Array, Array]  # its training rows and its test rows


def folds_of(estimator: Estimator, data: FitData) -> list[Fold]:
    splitter = check_cv(estimator.cv, data.y, classifier=is_classifier(estimator))
    groups = [data.groups] if takes_groups(splitter) else []
    return list(splitter.split(data.y, data.y, *groups))


def splits_without_features(estimator: Estimator) -> bool:
    """Whether every variant gets the same folds. Somebody's own splitter may read the columns."""
    cv = estimator.cv
    return isinstance(cv, int | np.integer | list | None) or package_of(cv) == "sklearn"


def has_every_class(y: Array, parts: list[Array]) -> bool:
    count = len(np.unique(y))
    return all(len(np.unique(y[rows])) == count for rows in parts)


class Echo(BaseEstimator):
    """Stands for a fitted model whose output is known: its one method returns what it is given."""

    def __init__(self, method: str, classes: Array | None) -> None:
        self.method, self.classes = method, classes

        def echo(output: Any) -> Any:
            return output

        echo.__name__ = method  # scikit-learn tells the kind of output by it
        setattr(self, method, echo)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags
