"""The rows on which a feature takes its rarer values. The values themselves are never named."""

import numpy as np
import pandas as pd

from ablative.common.arrays import Array
from ablative.data.plain import plain_column
from ablative.data.segments import FEW_NUMBERS, LEAST_ROWS, value_codes
from ablative.stats.segments import grouped

RARE_SHARE = 0.25  # of the rows, at most
WIDEST_TAIL, TAIL_STEP = 0.1, 4  # each further tail is that many times narrower
MOST_CODES = 50  # so few different numbers may be codes, of which any can be special
RARE, LOWEST, HIGHEST, BLANK = "rare values", "lowest values", "highest values", "blanks"


def rare_rows(column: pd.Series, scored: Array) -> list[tuple[str, Array]]:
    """Sets of the `scored` rows that are large enough to test, each with what they hold."""
    column = plain_column(column)
    if column.dtype.kind in "biufM":
        found = _of_numbers(column.to_numpy()[scored])
    else:
        found = _of_codes(value_codes(column.iloc[scored])[0] + 1)
    most = RARE_SHARE * len(scored)
    return [(what, scored[own]) for what, own in found if LEAST_ROWS <= len(own) <= most]


def _of_numbers(values: Array) -> list[tuple[str, Array]]:
    order = np.argsort(values)  # blanks come last
    known = len(values) - np.count_nonzero(values != values)
    ordered = values[order[:known]]
    distinct, found = np.count_nonzero(ordered[1:] != ordered[:-1]) + 1, []
    if distinct <= MOST_CODES:
        found = _of_codes(pd.factorize(values)[0] + 1)
    if distinct <= FEW_NUMBERS:
        return found
    sizes, size = [], max(LEAST_ROWS, int(WIDEST_TAIL * known))
    while LEAST_ROWS <= size < known:
        sizes.append(size)
        size //= TAIL_STEP
    # A tail ends short of a run of equal values, unless it would then be empty.
    places = np.array(sizes, dtype=int)
    ends = np.searchsorted(ordered, ordered[places], "left")
    ends[ends == 0] = np.searchsorted(ordered, ordered[0], "right")
    starts = np.searchsorted(ordered, ordered[-1 - places], "right")
    starts[starts == known] = np.searchsorted(ordered, ordered[-1], "left")
    found += [(LOWEST, order[:end]) for end in sorted(set(ends.tolist()))]
    found += [(HIGHEST, order[start:known]) for start in sorted(set(starts.tolist()))]
    return [*found, (BLANK, order[known:])]


def _of_codes(codes: Array) -> list[tuple[str, Array]]:
    """Each value, the values that are too rare to test alone, and all but the commonest."""
    counts = np.bincount(codes)
    is_large = counts >= LEAST_ROWS
    pooled = np.where(is_large, np.cumsum(is_large), 0)[codes]
    sets = grouped(pooled, int(is_large.sum()) + 1)
    if sum(len(own) > 0 for own in sets) > 2:
        sets.append(np.flatnonzero(codes != counts.argmax()))
    return [(RARE, own) for own in sets]
