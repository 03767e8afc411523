"""What is known about the columns that reach a place in an estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ablative.arrays import Table, is_frame


class NotUnderstood(Exception):
    """The estimator may depend on where its columns are, in a way that cannot be rewritten."""


class Shifted(Exception):
    """A setting picks columns by position, and a branch before it has been left out."""


class NothingLeft(Exception):
    """No column reaches the estimator any more."""


@dataclass(frozen=True)
class Flow:
    """H0's input at some place, and the positions in it that the variant lacks.

    Behind most transformers the layout is unknown: `table` is None, and `disturbed` says
    whether it lacks features. `shifted` says that it lacks only a branch's output.
    """

    table: Table
    gone: frozenset[int] = frozenset()
    disturbed: bool = False
    shifted: bool = False

    @property
    def changed(self) -> bool:
        return bool(self.gone) or self.disturbed

    @property
    def is_empty(self) -> bool:
        return self.table is not None and len(self.gone) == self.table.shape[1]

    @property
    def has_names(self) -> bool:
        return is_frame(self.table) and self.table.columns.inferred_type == "string"

    def unknown(self) -> "Flow":
        return Flow(None, disturbed=self.changed, shifted=self.shifted)

    @cached_property
    def gone_names(self) -> set[Any]:
        return {self.table.columns[position] for position in self.gone}

    @cached_property
    def _new_positions(self) -> list[int]:
        kept = ~np.isin(np.arange(self.table.shape[1]), list(self.gone))
        return list(map(int, np.cumsum(kept) - 1))

    def resolve(self, selector: Any) -> list[int]:
        """The positions that a name, position, slice, mask or list picks in H0's input."""
        positions = np.arange(self.table.shape[1])
        if isinstance(selector, slice):
            if isinstance(selector.start, str) or isinstance(selector.stop, str):
                selector = self.table.columns.slice_indexer(selector.start, selector.stop)
            return list(map(int, positions[selector]))
        keys = np.atleast_1d(np.asarray(selector))
        if keys.size and isinstance(keys[0], str):
            return [self.table.columns.get_loc(key) for key in keys]
        return list(map(int, positions[keys if keys.dtype == bool else keys.astype(int)]))

    def renumbered(self, positions: list[int]) -> list[int]:
        """Where those of the positions that remain are in the variant's input."""
        return [self._new_positions[p] for p in positions if p not in self.gone]

    def selector(self, positions: list[int]) -> list[Any]:
        if self.has_names:
            return [self.table.columns[p] for p in positions if p not in self.gone]
        return self.renumbered(positions)

    def branch(self, positions: list[int]) -> "Flow":
        table = self.table.iloc[:, positions] if is_frame(self.table) else self.table[:, positions]
        return Flow(table, frozenset(n for n, p in enumerate(positions) if p in self.gone))
