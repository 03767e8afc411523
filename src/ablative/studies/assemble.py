"""What making a study takes, whether it comes from a config or from objects in memory."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.arguments import checked_arguments
from ablative.backends.sklearn.parts.parameters import differences
from ablative.backends.sklearn.parts.paths import TARGET_TRANSFORM, join
from ablative.backends.sklearn.parts.settings import limit_threads, private_copy
from ablative.backends.sklearn.parts.stopping import check_can_stop
from ablative.backends.sklearn.parts.weights import check_takes_weights
from ablative.backends.sklearn.tasks import check_task
from ablative.common.arrays import Array, Estimator, Table, column_names, table_bytes
from ablative.common.errors import InputError, listing
from ablative.config.model import DROP
from ablative.config.schema import Options
from ablative.data.copies import copy_groups
from ablative.data.limits import check_limit, check_memory, check_shape
from ablative.data.names import cell_text
from ablative.data.sparse import SparseTable
from ablative.data.splits import Design, Structure
from ablative.data.target import checked_weights, encode_target
from ablative.engine.names import PartNames
from ablative.engine.study import Study
from ablative.engine.variant import Substitute

TABLE_COPIES = 4  # the table, a fold, its transform and the estimator's own copy
Designer = Callable[[Array, Structure, Array], Design]


def make_substitute(
    study: Study, name: str, stage: str, new: Estimator, description: str
) -> Substitute:
    """`stage` is a part's name, `estimator` for the final one, or empty for the whole model."""
    assert isinstance(study.backend, SklearnBackend)
    h0 = study.backend.estimator
    path = final = tree.final_estimator(h0)[0]
    if stage not in {"estimator", final}:
        path = stage and PartNames(study).stage(stage, f"ablate.replace.{name}.stage").path
    if path.endswith(TARGET_TRANSFORM):
        raise InputError(
            f"ablate.replace.{name}: the target transform can be dropped, but not replaced."
        )
    old = dict(reversed(list(tree.walk(h0)))).get(path, "passthrough")
    if new == DROP:
        if not any(s.is_branch and s.path == path for s in study.stages):
            raise InputError(
                f"ablate.replace.{name}: only a branch of a ColumnTransformer can be replaced by "
                f"'{DROP}', and '{stage or 'estimator'}' is none."
            )
        return Substitute(
            path, description, f"'{DROP}'", new, (f"{path}: {type(old).__name__} → '{DROP}'",)
        )
    if path in {"", final}:
        check_task(new)
    if study.truth.weights is not None and hasattr(new, "predict"):
        check_takes_weights(new)
    check_can_stop(new)
    limit_threads(new, study.options.threads)
    label, changes = type(tree.final_estimator(new)[1]).__name__, differences(old, new, path)
    shared = frozenset() if path else _shared_stages(h0, new)
    return Substitute(path, description, label, new, tuple(changes), shared)


def _shared_stages(h0: Estimator, new: Estimator) -> frozenset[str]:
    """Where two pipelines have the same steps around their estimators, other parts act on both."""
    if not (isinstance(h0, Pipeline) and isinstance(new, Pipeline)):
        return frozenset()
    *steps, last = h0.named_steps
    return frozenset({*(new.named_steps.keys() & steps), join(last, TARGET_TRANSFORM)})


def source_labels(given: Any, rows: int) -> pd.Series | None:
    if given is None:
        return None
    labels = pd.Series(given).reset_index(drop=True)
    if len(labels) != rows or labels.hasnans or labels.nunique() < 2:
        raise InputError(
            "ablate.sources: every row needs a source, and there must be at least two."
        )
    check_limit("sources", labels.nunique(), "Name a coarser column.")
    ordered = labels.drop_duplicates().sort_values().map(cell_text).astype("str").unique()
    return labels.map(cell_text).astype(pd.CategoricalDtype(ordered))


def assemble(
    model: Estimator,
    X: Table,
    targets: pd.DataFrame,
    classify: bool,
    given_weights: Any,
    options: Options,
    design: Designer,
    fit_params: Mapping[str, Any],
    per_row: set[str],
) -> Study:
    """`per_row` has the keys of those `fit_params` that hold a value for each row."""
    check_task(model)
    if sparse.issparse(X):
        check_shape(rows=X.shape[0])
        check_limit("sparse columns", X.shape[1], "Leave some out of the matrix.")
    else:
        check_shape(*X.shape)
    check_memory(TABLE_COPIES * table_bytes(X), "This study")
    names = column_names(X)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has more than one column called {listing(repeated)}. Rename one.")
    estimator, thawed = private_copy(model, options.threads)
    weights = checked_weights(given_weights, X.shape[0])
    if weights is not None:
        check_takes_weights(estimator)
    check_can_stop(estimator)
    arguments = checked_arguments(estimator, fit_params, per_row, has_weights=weights is not None)
    y, truth = encode_target(targets, classify, weights)
    columns = [*_compared_columns(X), *(column for _, column in targets.items())]
    structure = Structure(
        classes=truth.values[:, truth.blocks[0]].argmax(axis=1) if classify else None,
        copies=copy_groups(columns),
    )
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    splits = design(y, structure, rows)
    stages = tree.list_stages(estimator)
    backend = partial(SklearnBackend, estimator, thawed, sklearn.get_config(), arguments)
    return Study(backend, X, names, y, truth, splits, options, stages, np.arange(len(y)))


def _compared_columns(X: Table) -> list[pd.Series]:
    if sparse.issparse(X):
        return SparseTable(X).hashed_blocks()
    return [column for _, column in pd.DataFrame(X, copy=False).items()]


def task_of(model: Estimator) -> bool | None:
    if isinstance(model, type):
        raise InputError(f"model: give an instance, such as {model.__name__}(), not the class.")
    if not hasattr(model, "__sklearn_tags__"):
        raise InputError(
            f"model: a {type(model).__name__} is not a scikit-learn estimator. Give an instance of "
            "a class that inherits from BaseEstimator."
        )
    check_task(model)
    return True if is_classifier(model) else False if is_regressor(model) else None
