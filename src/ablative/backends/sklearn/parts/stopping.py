"""Getting evaluation rows to the boosters that stop early, wherever they are inside a model.

scikit-learn's containers do not prepare such rows as they do the training rows. So for the length
of one fit, each pipeline, target transform and booster on the way is of a subclass that does. A
class, unlike an attribute, survives the cloning that searches and ensembles do.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Any

import joblib
import numpy as np
from sklearn import calibration, model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.parts import boosters, tree
from ablative.backends.sklearn.parts.containers.ensemble import ENSEMBLES
from ablative.backends.sklearn.parts.containers.search import grids, is_search
from ablative.backends.sklearn.parts.paths import is_estimator
from ablative.backends.sklearn.parts.stand_ins import BlankMember
from ablative.common.arrays import Array, Estimator, Table, copy_of, without_columns
from ablative.common.errors import InputError

# These give the estimator inside some or all of their rows, with the same columns and target.
SAME_COLUMNS = (
    calibration.CalibratedClassifierCV,
    model_selection.FixedThresholdClassifier,
    model_selection.TunedThresholdClassifierCV,
    BlankMember,
)
LIBRARIES = tree.KNOWN_PACKAGES | {"catboost", "imblearn"}
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """The rows to stop by, as some place in the model must be given them."""

    X: Table
    y: Array
    weights: Array | None
    classes: Array | None  # those of the training rows, sorted, where there is one target

    def after(self, step: Estimator) -> "Evaluation":
        """As a pipeline's fitted step passes them on. A sampler acts only on training rows."""
        if not hasattr(step, "transform") or hasattr(step, "fit_resample"):
            return self
        return replace(self, X=step.transform(copy_of(self.X)))  # a step may work in place

    def with_target_by(self, transformer: Estimator) -> "Evaluation":
        values = transformer.transform(self.y.reshape(len(self.y), -1).copy())
        return replace(self, y=np.asarray(values).reshape(self.y.shape))

    def without(self, columns: frozenset[int]) -> "Evaluation":
        return replace(self, X=without_columns(self.X, columns))

    def labels_like(self, y: Array) -> Array:
        """In the form of a booster's own `y`: an ensemble gives its members class positions."""
        if self.classes is None:
            return self.y
        classes = np.unique(y)
        if len(classes) != len(self.classes):
            raise ValueError("the least populated class is missing from one of the model's folds")
        return np.asarray(classes[np.searchsorted(self.classes, self.y)])


# A function, since the stages that the rows pass through are fitted only on the way to the booster.
_evaluation: ContextVar[Callable[[], Evaluation]] = ContextVar("evaluation")


def stops_early(estimator: Estimator, arguments: Settings) -> bool:
    """Whether a booster in it wants evaluation rows. `arguments` are those of its `fit`."""
    searched = (
        (key, value)
        for _, part in tree.walk(estimator)
        for grid in grids(part)
        for key, values in grid.items()
        for value in (values if isinstance(values, list | tuple) else [1])
    )
    others = [{key.rpartition("__")[2]: value} for key, value in [*arguments.items(), *searched]]
    return any(
        boosters.asks_to_stop(part, settings)
        for part in _on_the_way(estimator)
        for settings in [{}, *others]
    )


def check_can_stop(estimator: Estimator) -> None:
    """Refuse a booster that is set to stop early where no evaluation rows can be made for it."""
    reached = {id(part) for part in _on_the_way(estimator)}
    for path, part, holder in _fitted_by_libraries(estimator, "", estimator):
        if id(part) not in reached and boosters.asks_to_stop(part, {}):
            raise InputError(
                f"model: the {type(part).__name__} at '{path}' is set to stop early, but "
                f"evaluation rows cannot follow it there through {type(holder).__name__}. Give "
                "it a fixed number of rounds."
            )


@contextmanager
def evaluated_on(estimator: Estimator, rows: Evaluation | None) -> Iterator[None]:
    """Meanwhile, the estimator's `fit` gives these rows to its boosters."""
    if rows is None:
        yield
        return
    for part in list(_on_the_way(estimator)):
        if _fit_for(type(part)) and not hasattr(part, "ordinary_class"):
            part.__class__ = _evaluating(part.__class__)
    try:
        # Another process or thread would not see the rows.
        with _given(lambda: rows), joblib.parallel_config("sequential"):
            yield
    finally:
        for part in tree.fitted_parts(estimator):
            if ordinary := getattr(type(part), "ordinary_class", None):
                part.__class__ = ordinary


def _on_the_way(estimator: Estimator) -> Iterator[Estimator]:
    """The estimator, and all in it that evaluation rows can reach."""
    if not _has_librarys_fit(estimator):
        return
    yield estimator
    inner = []
    if isinstance(estimator, Pipeline):
        inner = [estimator.steps[-1][1]]
    elif isinstance(estimator, ENSEMBLES):
        inner = [member for _, member in estimator.estimators]
    elif is_search(estimator) or isinstance(estimator, (*SAME_COLUMNS, TransformedTargetRegressor)):
        places = [*tree.children(estimator), *tree.candidates(estimator)]
        inner = [child for _, child in places if hasattr(child, "predict")]
    for child in inner:
        yield from _on_the_way(child)


def _fitted_by_libraries(
    estimator: Estimator, path: str, holder: Estimator
) -> Iterator[tuple[str, Estimator, Estimator]]:
    """Each part with its path and what holds it, unless that is only a pipeline."""
    if not _has_librarys_fit(estimator):
        return
    yield path.removeprefix("__"), estimator, holder
    is_passing = isinstance(estimator, Pipeline) and holder is not estimator
    for name, child in [*tree.children(estimator), *tree.candidates(estimator)]:
        yield from _fitted_by_libraries(
            child, f"{path}__{name}", holder if is_passing else estimator
        )


def _has_librarys_fit(part: Any) -> bool:
    """The user's own `fit` may set rows aside for itself."""
    module = getattr(part.fit, "__module__", None) if is_estimator(part) else None
    return str(module).partition(".")[0] in LIBRARIES


@contextmanager
def _given(rows: Callable[[], Evaluation]) -> Iterator[None]:
    token = _evaluation.set(rows)
    try:
        yield
    finally:
        _evaluation.reset(token)


def _fit_for(kind: type) -> Callable[..., Estimator] | None:
    if issubclass(kind, Pipeline):
        return _fit_pipeline
    if issubclass(kind, TransformedTargetRegressor):
        return _fit_target_transform
    return _fit_booster if boosters.library_of_class(kind) else None


@cache
def _evaluating(kind: Any) -> type:
    fit_with_rows = _fit_for(kind)
    assert fit_with_rows

    @wraps(kind.fit)  # containers read the signature, to see whether it takes weights
    def fit(self: Estimator, X: Table, y: Any, *more: Any, **params: Any) -> Estimator:
        return fit_with_rows(self, lambda **all: kind.fit(self, X, y, *more, **all), y, params)

    members = {"fit": fit, "ordinary_class": kind, "__module__": kind.__module__}
    return type(kind)(kind.__name__, (kind,), members)  # type: ignore[no-any-return]


Fit = Callable[..., Estimator]


def _fit_pipeline(pipeline: Pipeline, fit: Fit, y: Any, params: Settings) -> Estimator:
    outer = _evaluation.get()

    @cache
    def transformed() -> Evaluation:
        rows = outer()
        for _, step in pipeline.steps[:-1]:
            rows = rows.after(step)
        return rows

    with _given(transformed):
        return fit(**params)


def _fit_target_transform(model: Estimator, fit: Fit, y: Any, params: Settings) -> Estimator:
    outer = _evaluation.get()
    with _given(lambda: outer().with_target_by(model.transformer_)):
        return fit(**params)


def _fit_booster(booster: Estimator, fit: Fit, y: Any, params: Settings) -> Estimator:
    if not boosters.asks_to_stop(booster, params):
        return fit(**params)
    rows = _evaluation.get()()
    labels = rows.labels_like(y)
    with warnings.catch_warnings():
        # LightGBM 4.7 prefers eval_y, but does not encode the classes in it.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        return fit(**boosters.with_evaluation(booster, params, rows.X, labels, rows.weights))
