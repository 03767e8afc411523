"""Between the user's column labels, which may be integers or tuples, and the names in reports."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ablative.common.arrays import Table, is_named
from ablative.common.errors import InputError

# The keys of the report under which features are named, alone or in a list.
NAMING_KEYS = frozenset({"part", "parts", "features", "columns", "removed", "covered_by"})
NAMING_KEYS |= {"first", "second", "segment", "protected"}


def is_column(label: Any, X: Table) -> bool:
    return is_named(X) and isinstance(label, Hashable) and label in list(X.columns)


def names_of(parts: Any, X: Table) -> bool | list[str]:
    """The names in an argument that takes True, False, one part or several."""
    if isinstance(parts, bool):
        return parts
    if isinstance(parts, slice):
        parts = X.columns[parts] if is_named(X) else range(np.shape(X)[-1])[parts]
    is_one = isinstance(parts, str) or not isinstance(parts, Iterable) or is_column(parts, X)
    return listed_names([parts] if is_one else parts, X)


def pairs_of(pairs: Any, X: Table) -> bool | list[bool | list[str]]:
    """The names in an argument that takes True, False or a list of pairs of parts."""
    if isinstance(pairs, bool):
        return pairs
    if isinstance(pairs, str) or not isinstance(pairs, Iterable):
        raise InputError(f"pairs must be True or a list such as [('a', 'b')], not {pairs!r:.80}.")
    return [names_of(pair, X) for pair in pairs]


def listed_names(listed: Iterable[Any], X: Table) -> list[str]:
    if not is_named(X):
        return [f"x{part}" if isinstance(part, Integral) else str(part) for part in listed]
    # An equal label may print differently, as a tuple that holds numpy's integers does.
    names = {label: name for name, label in own_labels(X).items()}
    return [str(names.get(part, part) if isinstance(part, Hashable) else part) for part in listed]


def own_labels(X: Table) -> dict[str, Hashable]:
    """By name, the labels that are not text."""
    labels = X.columns if isinstance(X, pd.DataFrame) else []
    return {str(label): label for label in labels if not isinstance(label, str)}


def relabelled(data: Any, labels: Mapping[str, Hashable], *, is_name: bool = False) -> Any:
    """The report's data, with each feature's label in the place of its name."""
    if not labels:
        return data
    if isinstance(data, list):
        return [relabelled(item, labels, is_name=is_name) for item in data]
    if isinstance(data, dict):
        # A source or a group may have the same name as a feature.
        keys = NAMING_KEYS if data.get("kind", "feature") == "feature" else NAMING_KEYS - {"part"}
        return {key: relabelled(value, labels, is_name=key in keys) for key, value in data.items()}
    return labels.get(data, data) if is_name and isinstance(data, str) else data
