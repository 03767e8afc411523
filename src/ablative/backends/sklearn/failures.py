"""Telling a model's own errors from a lack of resources, and advising on them."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace

from ablative.backends.sklearn.explanations import FAILURES, WARNINGS, explain
from ablative.backends.sklearn.interrupts import stop_if_interrupted
from ablative.common.errors import RunError, cause, listing
from ablative.engine.study import Study
from ablative.engine.variant import Fit, Variant

EXHAUSTED = re.compile(
    r"MemoryError|bad_alloc|[Oo]ut of memory|Unable to allocate|Cannot allocate|No space left"
    r"|Disk quota|TerminatedWorkerError|BrokenProcessPool|can't start new thread"
)
LONGEST_WARNING = 300


def attempt(action: Callable[[], Fit]) -> Fit:
    """Run it, keeping its warnings. Only the model's own errors become a failed fit."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = action()
        except (MemoryError, OSError):
            raise
        except SystemExit as error:
            raise RunError(
                f"The model called sys.exit({error.code!r}) during a fit. Make it raise an error."
            ) from None
        except Exception as error:
            stop_if_interrupted()
            _stop_if_exhausted(f"{type(error).__name__}: {error}")
            failure = explain(FAILURES, type(error), str(error))
            return Fit(None, failure=failure, raw_failure=cause(error))
    stop_if_interrupted()
    raw, explained = [], []
    for warning in caught:
        text = str(warning.message)
        _stop_if_exhausted(text)  # a search turns a failed fit into a warning
        if not issubclass(warning.category, ResourceWarning):
            first_line = text.strip().partition("\n")[0][:LONGEST_WARNING]
            raw.append(f"{warning.category.__name__}: {first_line.rstrip(':')}")
            explained.append(explain(WARNINGS, warning.category, text))
    if not raw:
        return outcome
    return replace(outcome, raw_warnings=raw, warnings=list(dict.fromkeys(explained)))


def _stop_if_exhausted(message: str) -> None:
    if found := EXHAUSTED.search(message):
        raise RunError(
            f"A fit ran out of memory, disk or workers ({found[0]}). Free some, and run again."
        )


def advice(study: Study, variant: Variant, failure: str) -> str:
    if variant.columns and re.search("NaN|infinit|zero", failure):
        return "What cannot be dropped is made constant, so check for division by its spread."
    columns = [] if study.is_sparse else [study.column(n) for n in range(len(study.names))]
    if "convert string" in failure and (text := [c.name for c in columns if c.dtype.kind == "O"]):
        return f"The columns of text are {listing(text)}. Encode them, or leave them out."
    if "NaN" in failure and (blank := [c.name for c in columns if c.hasnans]):
        return f"The columns with blanks are {listing(blank)}. Add an imputer, or leave them out."
    if failure.startswith("KeyError") or "not a column" in failure:
        return "It may name a column that is not a feature. Check 'features' and 'ignore'."
    if "unknown categories" in failure:
        return "A test fold has a category that its training rows lack. Set handle_unknown."
    return ""
