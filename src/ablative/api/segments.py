"""The forms in which Python code may give segments and protected columns."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ablative.api.labels import is_column, names_of
from ablative.common.arrays import is_polars
from ablative.common.errors import InputError
from ablative.data.names import NameIndex
from ablative.engine.study import Study
from ablative.studies.audit_columns import with_audit_columns
from ablative.studies.from_objects import check_aligned


def with_given_segments(study: Study, segments: Any, protected: Any) -> Study:
    """Each is None, names of X's columns, or labels for the rows: a Series, a frame or a dict."""
    given = {"segments": segments, "protected": protected}
    columns = {key: _columns(key, own, study) for key, own in given.items()}
    for name in columns["segments"].keys() & columns["protected"].keys():
        if not np.array_equal(*(pd.factorize(own[name])[0] for own in columns.values())):
            raise InputError(f"segments and protected have different columns called '{name}'.")
    options = study.options.model_copy(update={key: list(own) for key, own in columns.items()})
    return with_audit_columns(replace(study, options=options), *columns.values())


def _columns(key: str, given: Any, study: Study) -> dict[str, pd.Series]:
    given = given.to_pandas() if is_polars(given) else given
    if given is None:
        return {}
    if isinstance(given, pd.DataFrame | Mapping):
        labelled = list(given.items())
    elif _labels_the_rows(given, study):
        name = getattr(given, "name", None)
        labelled = [(key.removesuffix("s") if name in {None, ""} else name, given)]
    elif isinstance(names := names_of(given, study.X), list):
        found = NameIndex(study.names).find_all(names, key)
        return {name: study.column(study.names.index(name)) for name in found}
    else:
        raise InputError(f"{key} must name columns, or be a Series or frame of labels.")
    columns = {}
    for name, labels in labelled:
        check_aligned(key, labels, study.X)
        if np.ndim(labels) != 1 or str(name) in columns:
            raise InputError(f"{key}: '{name}' must be one column. For several, pass a frame.")
        columns[str(name)] = pd.Series(labels)
    return columns


def _labels_the_rows(given: Any, study: Study) -> bool:
    if isinstance(given, pd.Series):
        return True
    is_listed = isinstance(given, Sized) and not isinstance(given, str)
    return is_listed and len(given) == len(study.y) and not is_column(given, study.X)
