"""Without column sampling, a model that lacks a column equals H0 up to its first split on it."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from ablative.backends.sklearn.parts.per_column import per_column_params
from ablative.backends.sklearn.shortcuts.node import UNUSED, Declined, FitData, Node, Used
from ablative.common.arrays import Estimator
from ablative.engine.variant import Variant

BOOSTING = "boosting"


def has_only(
    settings: Mapping[str, Any], free: Collection[str], fixed: Mapping[str, list[Any]]
) -> bool:
    """Whether each setting is free to take any value, or has one of its fixed values."""
    return all(name in free or value in fixed.get(name, []) for name, value in settings.items())


class BoostingNode(Node):
    """Starts from H0's scores at that round, reuses its bins, and trains the remaining rounds."""

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        wanted = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
        return data.method == wanted and data.y.ndim == 1

    @cached_property
    def fitted(self) -> Estimator:
        return self.data.cache.keep("model", self._fit)

    def shortcut(self, variant: Variant, used: Used) -> Any:
        if not self.data.layout_known and per_column_params(self.estimator):
            raise Declined
        rounds = [
            self.first_rounds[column] for column in variant.columns if column in self.first_rounds
        ]
        used.add(BOOSTING if rounds else UNUSED)
        return self.resume(min(rounds), variant.columns) if rounds else self.baseline

    @cached_property
    def first_rounds(self) -> dict[int, int]:
        first: dict[int, int] = {}
        for round_, columns in enumerate(self.columns_by_round()):
            for column in columns:
                first.setdefault(column, round_)
        return first

    def columns_by_round(self) -> list[set[int]]:
        """The columns that H0 splits on in each round."""
        raise NotImplementedError

    def resume(self, start: int, gone: frozenset[int]) -> Any:
        """The test output of H0's first `start` rounds and then new ones without `gone`."""
        raise NotImplementedError
