"""Telling copied rows from rows that are alike by chance."""

import numpy as np
import pandas as pd

from ablative.arrays import Array

TELLING_COLLISION = 0.6  # a column that agrees more often than this says little about chance
BEYOND_CHANCE = 3


def copy_groups(columns: list[pd.Series]) -> Array | None:
    """A label for each row that its copies share, or None if nothing was copied.

    Rows that agree by chance in every column come with many more that agree in all but one.
    Copies do not.
    """
    if any(column.is_unique for column in [columns[-1], *columns[:3]]):
        return None
    whole = np.zeros(len(columns[0]), dtype=np.uint64)
    for position, column in enumerate(columns):
        whole += _hashed(column, position)
    agreeing = _pairs(whole)
    if not agreeing:
        return None
    all_pairs = len(whole) * (len(whole) - 1) / 2
    independent, by_chance = all_pairs, []
    for position, column in enumerate(columns):
        hashed = _hashed(column, position)
        collision = _pairs(hashed) / all_pairs
        independent *= collision
        if collision < TELLING_COLLISION:
            nearly_agreeing = _pairs(whole - hashed) - agreeing
            by_chance.append(nearly_agreeing * collision / (1 - collision))
    expected = max([independent, *by_chance])
    if agreeing <= BEYOND_CHANCE * expected + 3 * expected**0.5:
        return None
    return np.asarray(pd.factorize(whole)[0])


def _hashed(column: pd.Series, position: int) -> Array:
    codes = pd.factorize(column)[0].astype(np.int64) + 1
    return np.asarray(pd.util.hash_array(codes + (position << 32)))


def _pairs(labels: Array) -> float:
    counts = np.bincount(pd.factorize(labels)[0]).astype(float)
    return float(counts @ (counts - 1) / 2)
