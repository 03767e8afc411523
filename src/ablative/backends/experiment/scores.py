"""From what a run returned to a column of scores for each name."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ablative.backends.experiment.code import Failure
from ablative.common.arrays import Array
from ablative.common.errors import suggestion
from ablative.engine.variant import Fit

UNNAMED = ""  # of a bare number or array, which serves as any one metric


def fit_of(result: Any, metrics: Sequence[str]) -> Fit:
    """It keeps the other scores too, so that asking for another metric trains nothing."""
    results = result if isinstance(result, dict) else {UNNAMED: result}
    columns = {name: _scores(name, results[name]) for name in _names(list(results), metrics)}
    for name in results:
        with suppress(Failure):
            columns[name] = _scores(name, results[name])
    padded = np.full((max(map(len, columns.values())), len(columns)), np.nan)
    for position, column in enumerate(columns.values()):
        padded[: len(column), position] = column
    return Fit(padded, names=list(columns))


def of_metrics(fit: Fit, metrics: Sequence[str]) -> Fit:
    """With only these columns, in this order."""
    assert fit.predictions is not None
    chosen = fit.predictions[:, [fit.names.index(name) for name in _names(fit.names, metrics)]]
    return replace(fit, predictions=chosen[~np.isnan(chosen).all(axis=1)], names=list(metrics))


def sizes_of(fit: Fit) -> list[int]:
    """How many scores each column has."""
    assert fit.predictions is not None
    return list((~np.isnan(fit.predictions)).sum(axis=0).tolist())


def _names(given: list[str], metrics: Sequence[str]) -> Sequence[str]:
    if given == [UNNAMED]:
        if len(metrics) > 1:
            raise Failure("it gave one result for several metrics. Return a dict, by name.")
        return given
    for name in (name for name in metrics if name not in given):
        raise Failure(f"its result has no score called '{name}'. {suggestion(name, given)}")
    return metrics


def _scores(name: str, value: Any) -> Array:
    what = f"its '{name}'" if name else "its result"
    values = value if isinstance(value, list) else [value]
    if not values or not all(isinstance(one, int | float) for one in values):
        raise Failure(
            f"{what} must be a number, or a flat list with a score for each test example, not"
            f" {value!r:.80}."
        )
    scores = np.array(values, dtype=float)
    if not np.isfinite(scores).all():
        found = "NaN" if np.isnan(scores).any() else "infinite"
        raise Failure(f"{what} is {found}{' for some examples' if len(scores) > 1 else ''}.")
    return scores
