"""The forms in which Python code may give the features."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ablative.common.arrays import Table, is_frame, is_polars
from ablative.common.errors import InputError

TEXT = "text"  # the one feature's name, unless a Series has its own
MOST_CELLS_COPIED = 5_000_000


def read_features(given: Any) -> tuple[Table, Table | None]:
    """The table that Ablative looks at and, where that differs, the one that the model gets."""
    if sparse.issparse(given):
        X = given.tocsr()
    elif is_frame(given):
        X = given
    elif isinstance(given, list | tuple) and given and isinstance(given[0], str):
        X = np.array(given, dtype=object)  # or each text would take the room of the longest
    else:
        X = given.to_pandas() if hasattr(given, "to_pandas") else np.asarray(given)
    if X.ndim == 1 and not sparse.issparse(X) and pd.api.types.infer_dtype(X) == "string":
        texts = pd.Series(X)
        return texts.to_frame(texts.name or TEXT), given if is_polars(given) else X
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(
            f"X must have rows and columns, or be a list of texts, but its shape is {X.shape}."
        )
    if is_frame(X) and X.size <= MOST_CELLS_COPIED:
        X = X.copy()  # joins the columns of one type, which a frame from a file keeps apart
    return X, given if is_polars(given) else None
