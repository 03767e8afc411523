"""From a fitted variant to the model that the user gets, and back to one that can be audited."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.adapters import Select, prepended
from ablative.common.arrays import Array, Estimator, is_frame, is_named
from ablative.config.schema import Config
from ablative.data.names import NameIndex
from ablative.engine.study import Study
from ablative.engine.variant import Variant
from ablative.models.deployed import NamedClasses, Standalone
from ablative.models.packing import pickled_with_names


class Read(Select):
    """Also type the columns as the study's table was typed. `readers` has one for each name."""

    def __init__(
        self,
        columns: Sequence[str] = (),
        readers: Mapping[str, Callable[[pd.Series], pd.Series]] | None = None,
    ) -> None:
        self.columns, self.readers = columns, readers

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        if not is_frame(X):
            raise TypeError("This model finds its columns by name, so it needs a pandas DataFrame.")
        titles, readers = NameIndex(X.columns), self.readers or {}
        rows, typed = X.reset_index(drop=True), {}
        for name in self.columns:
            column = rows[titles.find(name, "X")]
            typed[name] = readers[name](column) if name in readers else column
        return pd.DataFrame(typed, rows.index).set_axis(X.index)


def delivered(model: Estimator, study: Study, variant: Variant, output: object) -> Estimator:
    """`output` is scikit-learn's `transform_output`, as it was while the model was fitted."""
    if output != "default":
        _keep_output(model, output)
    if study.truth.classes and study.y.ndim == 1:
        model = _with_own_labels(model, np.unique(study.y[study.trainable_rows]))
    if is_named(study.table):
        model = prepended("select", _first_step(study, variant), model)
    elif not _needs_ablative(model):
        return model
    return Standalone(model.steps if type(model) is Pipeline else [("model", model)])


def as_trained(model: Estimator) -> Estimator:
    """Without what `delivered` added for use elsewhere. Any other model stays as it is."""
    if not isinstance(model, Standalone):
        return model
    return Pipeline([(name, _as_trained(step)) for name, step in model.steps])


def _as_trained(step: Any) -> Any:
    if isinstance(step, NamedClasses):
        return step.estimator
    if not isinstance(step, Read):
        return step
    # A study reads its table itself, but a file cannot say `category`.
    readers: Mapping[str, Any] = step.readers or {}
    coded = {name: read for name, read in readers.items() if read.dtype == "category"}
    return Read(step.columns, coded) if coded else Select(step.columns)


def _first_step(study: Study, variant: Variant) -> Select:
    X = study.table
    kept = [label for n, label in enumerate(X.columns) if n not in variant.columns]
    if not (isinstance(study.options, Config) and study.reading):
        return Select(kept).fit(X[kept][:0])
    from ablative.io import column_reader  # slow to import, and Python's functions never need it

    readers = {name: column_reader(X[name], study.reading, study.options.data) for name in kept}
    return Read(kept, readers).fit(X[kept][:0])


def _with_own_labels(model: Estimator, classes: Array) -> Estimator:
    known = np.asarray(getattr(model, "classes_", classes))
    is_coded = np.array_equal(known, np.arange(len(classes)))
    if not is_coded or list(map(str, known)) == list(map(str, classes)):
        return model
    if type(model) is not Pipeline:
        return NamedClasses.around(model, classes)
    *steps, (name, last) = model.steps
    return Pipeline([*steps, (name, NamedClasses.around(last, classes))])


def _keep_output(model: Estimator, output: object) -> None:
    """The setting is the process's, and `set_output` would not reach an ensemble's copies."""
    for part in tree.fitted_parts(model):
        if hasattr(part, "set_output"):
            own = getattr(part, "_sklearn_output_config", {})
            part._sklearn_output_config = {"transform": output} | own


def _needs_ablative(model: Estimator) -> bool:
    with suppress(Exception):  # a model that cannot be saved can still be used
        return bool(pickled_with_names(model)[1])
    return False
