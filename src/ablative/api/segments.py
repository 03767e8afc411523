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
from ablative.data.segments import LEAST_ROWS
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
    elif isinstance(given, list) and given and all(isinstance(own, pd.Series) for own in given):
        labelled = [(_name_of(own, key), own) for own in given]
    elif _labels_the_rows(given, study):
        labelled = [(_name_of(given, key), given)]
    elif isinstance(names := names_of(given, study.X), list):
        found = NameIndex(study.names).find_all(names, key)
        return {name: study.column(study.names.index(name)) for name in found}
    else:
        raise InputError(f"{key} must name columns, or be a Series or frame of labels.")
    columns = {}
    for name, labels in labelled:
        check_aligned(key, labels, study.X)
        if str(name) in columns:
            raise InputError(f"{key} has more than one column called '{name}'. Rename one.")
        if np.ndim(labels) != 1:
            raise InputError(f"{key}: '{name}' must be one column. For several, pass a frame.")
        columns[str(name)] = pd.Series(labels)
    return columns


def _name_of(labels: Any, key: str) -> Any:
    name = getattr(labels, "name", None)
    return key.removesuffix("s") if name in {None, ""} else name


def _labels_the_rows(given: Any, study: Study) -> bool:
    """As opposed to naming columns. Labels of the wrong number are refused later."""
    if isinstance(given, pd.Series):
        return True
    if isinstance(given, str) or not isinstance(given, Sized) or is_column(given, study.X):
        return False
    return len(given) == len(study.y) or len(given) > max(len(study.names), LEAST_ROWS)
