"""Typing new rows as the study's table was typed, whoever read them from their file.

Nothing is guessed from the new rows, since there may be only one. A deployed model carries
`ColumnReader`, so it must do without pyarrow.
"""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ablative.config.schema import DataSpec
from ablative.data import dates
from ablative.data.names import cell_text
from ablative.io import numbers
from ablative.io.columns import missing_values
from ablative.io.durations import parse_durations, ungrouped
from ablative.records.origin import Reading

# The words that `pandas.read_csv` takes for blanks, and that the study keeps as categories.
BLANK_TO_PANDAS = (
    *("NA", "N/A", "n/a", "None", "null", "NULL", "NaN", "nan", "-NaN", "-nan", "<NA>"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
TRUTH_VALUES = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, kw_only=True)
class ColumnReader:
    """Gives a column the type that it had in training. One that has it already stays the same."""

    dtype: Any
    missing_texts: list[str]

    def __call__(self, column: pd.Series) -> pd.Series:
        raise NotImplementedError

    def _texts(self, column: pd.Series) -> pd.Series:
        if not isinstance(column.dtype, pd.StringDtype):
            column = column.astype(object).map(cell_text, na_action="ignore")
        texts = column.astype("str").str.strip()
        return texts.mask(texts.isin(["", *self.missing_texts]))

    def _parsed(self, column: pd.Series, what: str) -> pd.Series:
        """By `_parse`, which sees each distinct text once."""
        texts = self._texts(column)
        codes, distinct = texts.mask(numbers.is_marker(texts)).factorize()
        if distinct.empty:
            return pd.Series(None, column.index, float)
        parsed = self._parse(pd.Series(distinct))
        if parsed.hasnans:
            raise ValueError(
                f"The column '{column.name}' holds '{distinct[parsed.isna()][0]}', which is not"
                f" {what} as the model's training table wrote them."
            )
        return parsed.reindex(codes).set_axis(column.index)

    def _parse(self, texts: pd.Series) -> pd.Series:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class NumberReader(ColumnReader):
    missing_numbers: list[float]
    decimal: str
    thousands: str | None
    duration: str | None  # the notation, if the column held durations

    def __call__(self, column: pd.Series) -> pd.Series:
        column = column.infer_objects()
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if column.dtype.kind not in "biuf":
            column = self._parsed(column, "a time" if self.duration else "a number")
        if self.missing_numbers and column.dtype.kind != "b":
            column = column.mask(column.isin(self.missing_numbers))
        if column.dtype == self.dtype:
            return column
        column = column.astype(float)
        if self.dtype.kind == "f":
            return column.astype(self.dtype)
        # Whole numbers or booleans, unless that would change a value.
        whole = column.where(np.isfinite(column), 0).astype(self.dtype)
        return whole if (whole == column).all() else column

    def _parse(self, texts: pd.Series) -> pd.Series:
        if self.duration:
            texts = ungrouped(texts, numbers.OTHER_MARK[self.decimal])
            return parse_durations(texts, self.duration)[0]
        parsed = numbers.parse_numbers(texts, self.decimal, self.thousands)
        return parsed.fillna(texts.str.lower().map(TRUTH_VALUES).astype(float))


@dataclass(frozen=True, kw_only=True)
class DateReader(ColumnReader):
    notation: str

    def __call__(self, column: pd.Series) -> pd.Series:
        column = column.infer_objects()
        if column.dtype.kind != "M":
            column = self._parsed(column, "a date")
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).astype(self.dtype)

    def _parse(self, texts: pd.Series) -> pd.Series:
        # ISO 8601 cannot be misread, and it is how other programs pass dates on.
        return dates.read(texts, self.notation).fillna(dates.read(texts, dates.ISO))


@dataclass(frozen=True, kw_only=True)
class LabelReader(ColumnReader):
    """For categories and free text."""

    spellings: dict[str, str] = field(default_factory=dict)  # such as '01234' for pandas' 1234
    # What a blank from pandas may have been in the file, commonest first. "" is a real blank.
    blanks: list[str] = field(default_factory=list)

    def __call__(self, column: pd.Series) -> pd.Series:
        labels = self._texts(column)
        if not labels.str.isascii().all():
            labels = labels.str.normalize("NFC")
        if self.spellings and pd.api.types.infer_dtype(column) != "string":
            labels = labels.map(self.spellings).fillna(labels).astype("str")
        # Where one of those words is still there, it was not pandas that made the blanks.
        if self.blanks and column.hasnans and not column.isin(self.blanks).any():
            labels = labels.mask(column.isna(), self._for_blanks(column.name))
        if not isinstance(self.dtype, pd.CategoricalDtype):
            return labels
        by_text = {cell_text(value).strip(): n for n, value in enumerate(self.dtype.categories)}
        codes = self.dtype.categories.get_indexer(column.astype(object))
        codes = np.where(codes >= 0, codes, labels.map(by_text).fillna(-1)).astype(int)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=self.dtype), column.index)

    def _for_blanks(self, name: str) -> str | None:
        if len(self.blanks) > 1:
            warnings.warn(
                f"In '{name}', pandas reads each of {self.blanks} as a blank, so the commonest was"
                " taken. Read the table with keep_default_na=False.",
                stacklevel=1,
            )
        return self.blanks[0] or None


def column_reader(column: pd.Series, reading: Reading, spec: DataSpec) -> ColumnReader:
    """`column` is a feature as the model was trained on it."""
    name, dtype, notations = column.name, column.dtype, reading.notations
    missing_texts, missing_numbers = missing_values(spec, reading.decimal)
    if dtype.kind == "M":
        notation = notations.dates.get(name, dates.ISO)
        return DateReader(dtype=dtype, missing_texts=missing_texts, notation=notation)
    if dtype.kind in "biuf":
        usual_decimal = numbers.stated_decimal(spec) or reading.decimal or "."
        return NumberReader(
            dtype=dtype,
            missing_texts=missing_texts,
            missing_numbers=missing_numbers,
            decimal=notations.decimals.get(name, usual_decimal),
            thousands=spec.thousands,
            duration=notations.durations.get(name),
        )
    counts = column.value_counts().rename(cell_text)
    return LabelReader(
        dtype=dtype,
        missing_texts=missing_texts,
        spellings=_spellings(pd.Series(counts.index, dtype="str")),
        blanks=[] if reading.format == "parquet" else _blanks(counts, len(column) - column.count()),
    )


def _spellings(labels: pd.Series) -> dict[str, str]:
    """The labels that pandas would take for numbers or booleans, by how those print."""
    as_numbers = pd.to_numeric(labels, errors="coerce")
    printed = as_numbers[np.isfinite(as_numbers)].map(cell_text).astype("str")
    truths = labels[labels.str.lower().isin(TRUTH_VALUES)].str.capitalize()
    spellings: dict[str, str] = {}
    for position, text in pd.concat([printed, truths]).items():
        spellings.setdefault(text, labels[position])  # the commonest comes first
    return {text: label for text, label in spellings.items() if text != label}


def _blanks(counts: pd.Series, real_blanks: int) -> list[str]:
    words = {word: count for word, count in counts.items() if count and word in BLANK_TO_PANDAS}
    if words and real_blanks:
        words[""] = real_blanks
    return sorted(words, key=lambda word: -words[word])
