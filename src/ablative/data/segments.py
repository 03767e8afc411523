"""Dividing the scored rows into segments by a column's values."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ablative.common.arrays import Array
from ablative.data.names import cell_text

LEAST_ROWS = 20  # a value on fewer scored rows could identify people, and is never named
MOST_VALUES = 250  # the commonest ones; the rest are pooled
BANDS, FEW_NUMBERS = 5, 10  # a column of more different numbers than that is cut into bands
POOLED, MISSING = "(other)", "(missing)"
NO_SEGMENT = -1
FLOAT_DIGITS = 17


@dataclass(frozen=True)
class Segmentation:
    name: str  # of the column
    values: list[str]
    codes: Array  # each row's position among the values, or NO_SEGMENT

    @property
    def labels(self) -> list[str]:
        return [label(self.name, value) for value in self.values]


def label(name: str, value: str) -> str:
    return f"{name}: {value}"


def segmentation(name: str, column: pd.Series, scored: Array) -> Segmentation:
    """`scored` has each scored row once. A pool that is itself too small is no segment."""
    codes, values = _banded(column, scored) if is_amount(column) else value_codes(column)
    codes, values = np.where(codes < 0, len(values), codes), [*values, MISSING]
    counts = np.bincount(codes[scored], minlength=len(values))
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])
    named = commonest[counts[commonest] >= LEAST_ROWS]
    has_pool = len(scored) - counts[named].sum() >= LEAST_ROWS
    positions = np.full(len(values), len(named) if has_pool else NO_SEGMENT, dtype=np.int16)
    positions[named] = np.arange(len(named))
    shown = [values[code] for code in named] + ([POOLED] if has_pool else [])
    return Segmentation(name, _distinct(shown), positions[codes])


def is_amount(column: pd.Series) -> bool:
    """Whether it holds numbers or times, too many to be labels."""
    return column.dtype.kind in "iufMm" and column.nunique() > FEW_NUMBERS


def value_codes(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's position among the distinct values, or -1 for a blank; and those values."""
    if column.dtype == object:  # its cells may be neither comparable nor hashable
        column = column.map(cell_text, na_action="ignore")
    codes, values = pd.factorize(column, sort=True)
    return codes, [cell_text(value).strip() or MISSING for value in values]


def _banded(column: pd.Series, scored: Array) -> tuple[Array, list[str]]:
    """Bands of about equal size. The outer ones are open, so that no extreme value is named."""
    known = column.iloc[scored].dropna()
    if known.empty:
        return np.full(len(column), NO_SEGMENT), []
    bands = min(BANDS, max(2, len(known) // LEAST_ROWS))
    edges = known.quantile(np.arange(1, bands) / bands, interpolation="lower").drop_duplicates()
    if edges.iloc[-1] == known.max() and (known < known.max()).any():  # the top value is common
        edges.iloc[-1] = known[known < known.max()].max()
        edges = edges.drop_duplicates()
    codes = sum((column > edge).to_numpy(int, na_value=0) for edge in edges)
    texts = [_edge_text(edge, known) for edge in edges]
    inner = [f"over {low} to {high}" for low, high in pairwise(texts)]
    values = [f"up to {texts[0]}", *inner, f"over {texts[-1]}"]
    return np.where(column.isna(), NO_SEGMENT, codes), values


def _edge_text(edge: Any, known: pd.Series) -> str:
    """The shortest number that divides the rows as it does, rather than some row's own value."""
    if known.dtype.kind not in "iuf" or (known == edge).sum() >= LEAST_ROWS:
        return cell_text(edge).removesuffix(" 00:00:00")
    above = known[known > edge].min()
    if np.isinf(above):
        above = edge + abs(edge) + 1
    rounded = (float(f"{edge / 2 + above / 2:.{digits}g}") for digits in range(1, FLOAT_DIGITS))
    if float(edge).is_integer():
        rounded = (short for short in rounded if short.is_integer())
    return cell_text(next((short for short in rounded if edge <= short < above), edge))


def _distinct(values: list[str]) -> list[str]:
    """A column may itself hold a text such as "(other)"."""
    found: list[str] = []
    for value in values:
        while value in found:
            value += "*"
        found.append(value)
    return found
