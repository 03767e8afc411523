"""Making a study from objects in memory."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from ablative.backends.sklearn.parts.paths import is_estimator
from ablative.backends.sklearn.tasks import refusal
from ablative.common.arrays import Array, Estimator, Table, is_frame, is_polars
from ablative.common.errors import InputError
from ablative.config.model import DROP
from ablative.config.schema import Options
from ablative.data.design import design_from_cv
from ablative.data.splits import Design, Structure, codes
from ablative.data.target import looks_like_classes
from ablative.engine.study import Study
from ablative.engine.variant import Substitute
from ablative.studies.assemble import assemble, make_substitute, source_labels, task_of
from ablative.studies.forms import read_features
from ablative.studies.setting_parts import settings_from_objects

REPLACE_EXAMPLE = "{'plain': ('encoder', OrdinalEncoder())}"


def study_from_objects(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any,
    groups: Any,
    weights: Any,
    options: Options,
    repeats: int | None = None,
    replace: Mapping[str, tuple[str, Estimator]] | None = None,
    sources: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    settings: bool | Mapping[str, Mapping[str, Any]] | None = None,
) -> Study:
    """`replace` maps a name to a stage and its substitute. `sources` has a label for each row."""
    if replace is not None and not hasattr(replace, "items"):
        raise InputError(f"replace must be a dict, such as {REPLACE_EXAMPLE}.")
    stated = task_of(model)
    X, native = read_features(X)
    fit_params, per_row = _by_position(fit_params or {}, X)
    if isinstance(groups, Mapping):
        raise InputError("groups labels the rows. For sets of features, use feature_groups.")
    check_aligned("y", y, X)
    if isinstance(y, np.ndarray) and y.dtype.names and y.dtype[0].kind == "b" and len(y.dtype) == 2:
        raise refusal("y holds an event and a time, so it", "survival analysis")
    for name, given in (("groups", groups), ("sample_weight", weights)):
        if given is not None:
            check_aligned(name, given, X)
    y = y.to_pandas() if is_polars(y) else y
    targets = pd.DataFrame(y if is_frame(y) else np.asarray(y))
    if not is_frame(y) or list(targets.columns) in ([0], [""]):
        targets.columns = (
            ["y"] if targets.shape[1] == 1 else [f"y{n}" for n in range(targets.shape[1])]
        )

    def design(labels: Array, structure: Structure, rows: Array) -> Design:
        if groups is not None:
            if pd.isna(np.asarray(groups)).any():
                raise InputError("groups has missing values. Give every row a group.")
            structure = dataclasses.replace(structure, groups=codes(np.asarray(groups).ravel()))
        return design_from_cv(cv, repeats, X, labels, structure, rows, options.seed)

    classify = looks_like_classes(targets) if stated is None else stated
    study = assemble(model, X, targets, classify, weights, options, design, fit_params, per_row)
    study = dataclasses.replace(study, native=native)
    swaps = () if replace is None else replace.items()
    substitutes = {name: _substitute(study, name, swap) for name, swap in swaps}
    return dataclasses.replace(
        study,
        substitutes=substitutes,
        settings=settings_from_objects(study, settings),
        sources=source_labels(sources, X.shape[0]),
    )


def _by_position(fit_params: Mapping[str, Any], X: Table) -> tuple[dict[str, Any], set[str]]:
    """The arguments in forms whose rows can be taken, and the keys of those that have X's rows."""
    values, per_row = dict(fit_params), set()
    for key, value in fit_params.items():
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if shape[:1] != X.shape[:1]:
            continue
        per_row.add(key)
        if sparse.issparse(value):
            values[key] = value.tocsr()
        elif is_frame(value):
            check_aligned(f"fit_params[{key!r}]", value, X)
        elif not is_polars(value):
            values[key] = np.asarray(value)
    return values, per_row


def _substitute(study: Study, name: str, swap: Any) -> Substitute:
    match swap:
        case (str(stage), new) if new == DROP or is_estimator(new):
            return make_substitute(study, name, stage, clone(new, safe=False), description=name)
    raise InputError(f"replace: '{name}' needs a stage and an estimator, as in {REPLACE_EXAMPLE}.")


def check_aligned(name: str, given: Any, X: Table) -> None:
    if isinstance(given, str) or not hasattr(given, "__len__"):
        fix = (
            f" To take a column out of X, pass X.pop({given!r})." if isinstance(given, str) else ""
        )
        raise InputError(f"{name} must hold a value for each row, but it is {given!r:.80}.{fix}")
    if len(given) != (rows := X.shape[0]):
        raise InputError(f"{name} has {len(given):,} rows and X has {rows:,}. They must match.")
    labelled = is_frame(given) and is_frame(X) and not given.index.equals(X.index)
    if labelled and given.index.sort_values().equals(X.index.sort_values()):
        raise InputError(f"{name} has X's row labels in another order. Pass {name}.loc[X.index].")
