"""Telling which columns say when each row was recorded, without fitting anything."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ablative.common.arrays import Array
from ablative.data.dates import DATE_LIKE, readings
from ablative.data.kinds import FEW_VALUES

HEAD_ROWS = 20
FEWEST_TIMES = 5
REGULAR = 0.9  # the share of a counter's steps that are the usual one
EVEN = 0.1  # of Poisson's variance, below which counts follow a schedule
LONGEST_CYCLE = 60
SERIAL_ERRORS = 4  # standard errors, by which neighbouring targets must correlate
STRAYS = 4  # runs of a class that are out of place in a table that was sorted by class
MOST_STRETCHES = 5  # in each of which a column is in order, if it was the second key of a sort
FEWEST_DATES, MOST_DATES = 25, 100  # that may be seasons
IDLE = 0.8  # the share of their span that lies between seasons
YYYYMMDD, UNIX_TIME = (19000101, 21001231), 10**8

UNITS = "time|day|week|month|quarter|year|yr|period|step|tick|cycle|visit|wave|t"
TIME_NAME = re.compile(
    rf"\b(date|datetime|timestamp|ts|epoch|unix)\b|^({UNITS}|hour|minute|second)"
    r"( (id|idx|index|no|num|number|step|stamp))?$|^time ?(step|point|s|ms|sec)$"
)
OCCASION_NAME = re.compile(rf"\b({UNITS}|date|timestamp|session|trial|round)\b")
CYCLE_NAME = re.compile(r"second|minute|hour|day|week|month|^time$")
AMBIGUOUS_NAMES = {"time", "t", "year", "yr"}
ATTRIBUTE_NAME = re.compile(r"birth|\b(dob|born|built)\b")


def words(name: object) -> str:
    """`PatientID`, `patient_id` and `patient-id #` are all `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_occasion(name: object, dtype: Any) -> bool:
    """Whether such a column may tell a subject's rows apart, as a date or a visit does."""
    return dtype.kind == "M" or bool(OCCASION_NAME.search(words(name)))


def as_dates(column: pd.Series) -> pd.Series | None:
    """The column as dates, if it holds them in any form."""
    if column.dtype.kind == "M":
        return column
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in "biufcm":
        return None
    if not any(re.fullmatch(DATE_LIKE, str(cell)) for cell in column.iloc[:HEAD_ROWS]):
        return None
    labels, texts = pd.factorize(column)
    if not (found := readings(pd.Series(texts).astype("str"), None)):
        return None
    first, *_ = found.values()
    return first.reindex(labels).set_axis(column.index).rename(column.name)


def is_clock(column: pd.Series) -> bool:
    """Whether the column is dates, or numbers whose name and layout both say that they are times.

    The name is not enough: `time` may be a duration, and `year` a car's.
    """
    name, kind = words(column.name), column.dtype.kind
    if kind not in "mM" and not (kind in "iuf" and TIME_NAME.search(name)):
        return False
    if kind == "f":
        column = column.astype(float)  # pandas cannot count float16 values
    counts = column.value_counts()
    if len(counts) < FEWEST_TIMES or ATTRIBUTE_NAME.search(name):
        return False
    if _is_in_order(column):
        return True
    if kind == "M":
        return not _are_seasons(counts.index)
    if kind == "m":
        return False
    if column.min() > UNIX_TIME or YYYYMMDD[0] <= column.min() <= column.max() <= YYYYMMDD[1]:
        return True
    if CYCLE_NAME.search(name) and len(counts) <= LONGEST_CYCLE:  # as the hours of a day are
        return False
    is_scheduled = counts.var() < EVEN * counts.mean()
    return _is_regular(counts.index) and bool(is_scheduled or name not in AMBIGUOUS_NAMES)


def _are_seasons(dates: pd.Index) -> bool:
    """Whether a few dates bunch into fewer occasions than there are blocks of time to hold out."""
    if not FEWEST_DATES <= len(dates) <= MOST_DATES:
        return False
    gaps = np.sort(np.diff(dates.sort_values()[1:-1]))  # the first or last may stand for "never"
    return bool(gaps[2 - FEWEST_TIMES :].sum() > IDLE * gaps.sum())


def is_counter(column: pd.Series, target: Array, others: Iterable[pd.Series]) -> bool:
    """Whether the column numbers the rows in an order that may be time.

    The target must carry over from row to row, and not because the table was sorted.
    """
    head = column.iloc[: HEAD_ROWS**2]
    if (
        column.dtype.kind not in "iuf"
        or not head.is_unique
        or not (head.astype(float) % 1 == 0).all()
    ):
        return False
    if column.hasnans or not column.is_unique or not _is_regular(column):
        return False
    order = np.argsort(column.to_numpy())
    ordered = pd.Series(target[order])
    if _is_sorted(ordered, STRAYS) or not _carries_over(ordered):
        return False
    return not any(_explains_order(other.take(order)) for other in others)


def _carries_over(target: pd.Series) -> bool:
    """Whether neighbours are alike. A few values may be classes, whose codes have no order."""
    is_few = target.nunique() <= FEW_VALUES
    columns = pd.get_dummies(target, dtype=float) if is_few else target.rank().to_frame()
    centred = (columns - columns.mean()).to_numpy()
    correlation = np.sum(centred[1:] * centred[:-1]) / np.sum(centred**2)
    return bool(correlation > SERIAL_ERRORS / len(target) ** 0.5)


def _explains_order(column: pd.Series) -> bool:
    """Whether the table was sorted by this column, which is neither a time nor a counter."""
    if is_occasion(column.name, column.dtype) or (distinct := column.nunique()) <= 2:
        return False
    if column.dtype.kind not in "iuf" or distinct < len(column) / 2:
        return not column.is_unique and _is_sorted(column)
    if _is_regular(column.drop_duplicates()):
        return not column.is_unique and _is_in_order(column)
    steps = column.dropna().astype(float).diff()
    return bool(min((steps < 0).sum(), (steps > 0).sum()) < MOST_STRETCHES)


def _is_regular(distinct: pd.Series | pd.Index) -> bool:
    steps = np.diff(np.sort(distinct.to_numpy(dtype=float, na_value=np.nan)))
    return bool(np.isclose(steps, np.median(steps)).mean() >= REGULAR)


def _is_sorted(column: pd.Series, strays: int = 0) -> bool:
    """Whether the values are in order or, if they recur as categories do, each is in one run."""
    labels, distinct = pd.factorize(column, use_na_sentinel=False)
    if len(distinct) < len(column) / 2:
        return bool(np.count_nonzero(np.diff(labels)) < len(distinct) + strays)
    return _is_in_order(column)


def _is_in_order(column: pd.Series) -> bool:
    return bool(column.is_monotonic_increasing or column.is_monotonic_decreasing)
