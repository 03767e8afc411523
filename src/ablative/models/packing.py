"""Pickling a model so that it loads where Ablative is not installed.

A pickle names classes, and leaves finding them to whoever loads it. This one carries the source of
those that are Ablative's. Source, unlike bytecode, suits any version of Python.
"""

import io
import pickle
from contextlib import suppress
from types import FunctionType
from typing import Any

import pandas as pd

from ablative import __version__
from ablative.models.excerpts import PACKAGE, excerpts, source_of
from ablative.models.unpacking import OURS, unpack

LOAD = "exec(loader, globals()) or unpack(*arguments)"
PROTOCOL = 5


def packed(model: object) -> tuple[Any, ...]:
    """What the model's `__reduce__` returns."""
    pickled, ours = pickled_with_names((type(model), vars(model)))
    loader = _place_of(unpack)[0]
    sources = excerpts(ours) | {loader: source_of(loader)}
    arguments = __version__, sources, PACKAGE, pickled
    return eval, (LOAD, {"__name__": "loader", "loader": sources[loader], "arguments": arguments})


def pickled_with_names(value: object) -> tuple[bytes, set[tuple[str, str]]]:
    """Its pickle, and the module and name of each class and function of Ablative's in that."""
    usual: Any = pickle.Pickler
    with suppress(ImportError):  # a deployed model may be saved again
        import cloudpickle

        usual = cloudpickle.Pickler  # which differs only for lambdas and the user's own code
    ours = set()

    class Pickler(usual):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, type | FunctionType):
                if str(item.__module__).partition(".")[0] == PACKAGE:
                    ours.add(_place_of(item))
            # pandas keeps text in pyarrow's arrays, where that is installed.
            elif isinstance(item, pd.StringDtype):
                return pd.StringDtype, (None, item.na_value)
            elif isinstance(item, pd.arrays.ArrowStringArray):
                return pd.array, (item.to_numpy(object), item.dtype)
            return NotImplemented if usual is pickle.Pickler else super().reducer_override(item)

    file = io.BytesIO()
    Pickler(file, PROTOCOL).dump(value)
    return file.getvalue(), ours


def _place_of(code: Any) -> tuple[str, str]:
    return code.__module__.replace(PACKAGE, OURS, 1), code.__qualname__.partition(".")[0]
