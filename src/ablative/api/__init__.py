"""The Python interface: the workflow's engine, in this process."""

from ablative.api.comparing import compare
from ablative.api.experiments import experiment
from ablative.api.functions import ablate, compress, ladder, simplify, sizes, sources
from ablative.api.result import Result, load
from ablative.api.sharing import shares
from ablative.common.errors import InputError, RunError

__all__ = ["InputError", "Result", "RunError", "ablate", "compare", "compress", "experiment"]
__all__ += ["ladder", "load", "shares", "simplify", "sizes", "sources"]
