"""Features that depart from their usual value on too few rows for a test to see."""

from functools import cached_property

import numpy as np
import pandas as pd

from ablative.analyses.association import as_numbers
from ablative.arrays import Array, even_sample
from ablative.stats.verdict import EXERCISED_ROWS


class Rarity:
    def __init__(self, frame: pd.DataFrame, scored_rows: Array) -> None:
        self._frame, self._rows = frame, np.unique(scored_rows)
        self._sample = self._rows[even_sample(len(self._rows), 200)]
        self._scarcities: dict[int, float] = {}

    @cached_property
    def _continuous(self) -> set[int]:
        """Columns with plenty of distinct numbers, found all at once to speed wide tables."""
        sample = self._frame.take(self._sample)
        numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in sample.dtypes])
        steps = np.diff(np.sort(as_numbers(sample.iloc[:, numeric]), axis=0), axis=0) > 0
        return set(numeric[steps.sum(axis=0) >= EXERCISED_ROWS].tolist())

    def scarcity(self, position: int) -> float:
        """The varying rows that a test needs over those it has, and 1 if it has enough."""
        if position in self._continuous:
            return 1.0
        if position not in self._scarcities:
            column, varying = self._frame.iloc[:, position].array, 0
            for rows in (self._sample, self._rows):  # a sample settles nearly every column
                codes = pd.factorize(column[rows])[0] + 1
                if (varying := len(rows) - int(np.bincount(codes).max())) >= EXERCISED_ROWS:
                    break
            rare = varying < EXERCISED_ROWS and len(pd.unique(column)) > 1
            self._scarcities[position] = EXERCISED_ROWS / max(varying, 1) if rare else 1.0
        return self._scarcities[position]
