"""Calling the user's function. As a program, it does so once, in a process of its own."""

import importlib.util
import inspect
import json
import pickle
import pkgutil
import random
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ablative.backends.sklearn.watching import is_installed
from ablative.common.errors import suggestion

Function = Callable[..., object]


def called(function: Function, params: Mapping[str, Any], seed: int) -> Any:
    """Its result, as JSON would give it back. The global generators start from the seed."""
    np.random.seed(seed)
    random.seed(seed)
    result: Any = function(seed=seed, **params)
    if isinstance(result, tuple):  # such as (loss, accuracy), which would pass for two examples
        raise TypeError("it returned a tuple. Return several scores as a dict, by name.")
    is_series = hasattr(result, "to_dict") and hasattr(result, "index")
    if is_series and any(isinstance(label, str) for label in result.index):
        raise TypeError(
            "it returned pandas data with labels. Return .to_dict() for several metrics, or"
            " .to_numpy() for a score for each example."
        )
    return json.loads(json.dumps(result, default=for_json, skipkeys=True))


def for_json(value: Any) -> object:
    """Arrays, tensors and their scalars all have `tolist`."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def defaults_of(function: Function) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {own.name: own.default for own in parameters if own.default is not own.empty}


def _load(source: str) -> Any:
    place, _, name = source.rpartition(":")
    if place.endswith(".py"):
        spec = importlib.util.spec_from_file_location(Path(place).stem, place)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)  # so that a data loader's workers can find it
        spec.loader.exec_module(module)
    else:
        module = pkgutil.resolve_name(place)
    if not callable(function := getattr(module, name, None)):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        sys.exit(f"{place} defines no function '{name}'. {suggestion(name, functions)}")
    return function


def _imported() -> list[str]:
    """The files of the user's modules, and the top-level modules of libraries."""
    found = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and Path(file).is_file():
            path = Path(file).absolute()
            found.add(name.partition(".")[0] if is_installed(path) else str(path))
    return sorted(found - sys.stdlib_module_names - {"ablative", "__main__"})


def _answer(question: Any) -> object:
    """Without a seed, the question is what the function's defaults are."""
    sys.path[:0] = question["folders"]
    function = _load(question["function"])
    if "seed" in question:
        result = called(function, question["params"], question["seed"])
        return {"result": result, "imported": _imported()}
    return {name: repr(value) for name, value in defaults_of(function).items()}


if __name__ == "__main__":
    asked = pickle.load(sys.stdin.buffer)
    Path(asked["output"]).write_text(json.dumps(_answer(asked)))
