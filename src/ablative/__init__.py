"""Ablation analysis for scikit-learn pipelines, and for any training code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ablative.api.comparing import compare
    from ablative.api.experiments import experiment
    from ablative.api.functions import ablate, compress, ladder, simplify, sizes, sources
    from ablative.api.result import Result, load
    from ablative.api.sharing import shares
    from ablative.common.errors import InputError, RunError

__version__ = "0.2.0.dev0"
__all__ = ["InputError", "Result", "RunError", "ablate", "compare", "compress", "experiment"]
__all__ += ["ladder", "load", "shares", "simplify", "sizes", "sources"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the Snakefile and the command start without scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module 'ablative' has no attribute {name!r}")
    return getattr(import_module("ablative.api"), name)
