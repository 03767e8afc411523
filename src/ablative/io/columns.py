"""Giving each column of a grid its type."""

from collections.abc import Container
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from ablative.common.errors import InputError
from ablative.config.schema import DataSpec
from ablative.data import dates
from ablative.data.kinds import FEW_VALUES, is_text, text_columns
from ablative.data.names import cell_text
from ablative.data.plain import EXACT_INTEGERS, plain_column
from ablative.io import numbers
from ablative.io.durations import GROUPED, parse_durations, ungrouped
from ablative.io.grid import Grid
from ablative.records.origin import Notations

ODD_SHARE = 0.2  # with fewer odd cells than this, a column is numbers or dates with mistakes in it
LEADING_ZERO = r"0[0-9]+"
FEW_WORDS = 3  # among many numbers or dates, so few different words are mistakes
SAMPLE_CELLS, MARKED_CELLS = 500, 100  # looked at for marks: the first, and later ones with a mark
FIRST_VALUES = 50  # these show whether the rest are worth parsing as dates or durations


class ColumnTyper:
    def __init__(self, grid: Grid, spec: DataSpec, labels: Container[str] = ()) -> None:
        """The columns named in `labels` are categories, whatever they look like."""
        self.grid, self.spec, self._labels = grid, spec, labels
        self.notations = Notations()  # of the columns that have been typed so far
        self._missing_texts, self._missing_numbers = missing_values(spec, grid.how.get("decimal"))

    def _as_labels(self, column: pd.Series) -> pd.Series:
        if not is_text(column):
            column = column.map(cell_text, na_action="ignore").astype("str")
        return column.mask(column.isin(self._missing_texts)) if self._missing_texts else column

    def typed(self, column: pd.Series, *, quantity: bool = False) -> pd.Series:
        """Numbers, booleans, dates, categories or text. Only a `quantity` is never a code."""
        if column.name in self._labels:
            return self._as_labels(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            labels = column.cat.categories
            return column.cat.remove_categories(
                labels[labels.map(cell_text).isin(self._missing_texts)]
            )
        if is_text(column):
            column = self._from_text(self._as_labels(column), quantity)
        column = plain_column(column)
        if column.dtype.kind not in "fiu":
            return column
        if len(self._missing_numbers):
            column = column.mask(column.isin(self._missing_numbers))
        if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy())).any():
            raise self._error(
                column, column[infinite].iloc[0], "is infinite. Mend it, or list it in data.missing"
            )
        return column

    def _from_text(self, column: pd.Series, quantity: bool) -> pd.Series:
        # A format that has a type for integers holds digits as text on purpose.
        keeps_digits = self.grid.stored_as.get(column.name) == "text" and not quantity
        if not keeps_digits and (whole := _plain_integers(column)) is not None:
            return whole
        tally = column.value_counts(sort=False)
        values, counts = pd.Series(tally.index.array), pd.Series(tally.to_numpy())
        values = values[~numbers.is_marker(values)]
        if values.empty:
            return pd.Series(np.nan, column.index, name=column.name)
        parsed = None
        if values.str.lower().isin(["true", "false"]).all():
            parsed = values.str.lower() == "true"
        elif values.str.contains("[0-9]").any() and not (keeps_digits and _are_digits(values)):
            parsed = self._dates(column, values, counts)
            if parsed is None:
                parsed = self._durations(column, values, counts)
            if parsed is None:
                parsed = self._numbers(column, values, counts, quantity)
        if parsed is None:  # macOS may spell an accent as a character of its own
            return column if values.str.isascii().all() else column.str.normalize("NFC")
        typed = parsed.reindex(column.factorize()[0]).set_axis(column.index).rename(column.name)
        return typed.astype(float) if pd.api.types.is_object_dtype(typed) else typed

    def _dates(self, column: pd.Series, values: pd.Series, counts: pd.Series) -> pd.Series | None:
        if len(values) > FIRST_VALUES and not dates.readings(
            values[:FIRST_VALUES], self.spec.date_format
        ):
            return None
        by_notation = dates.readings(values, self.spec.date_format)
        found = list(by_notation.values())
        if not found or not self._nearly_all(column, values, counts, found[0], "a date"):
            return None
        if len(found) > 1:
            unsure = values[found[0] != found[1]].iloc[0]
            raise self._error(
                column,
                unsure,
                "could have the day or the month first. Set data.date_format, for instance to "
                "'%d/%m/%Y' or '%m/%d/%Y'",
            )
        self.notations.dates[column.name] = next(iter(by_notation))
        return found[0]

    def _durations(
        self, column: pd.Series, values: pd.Series, counts: pd.Series
    ) -> pd.Series | None:
        if parse_durations(values[:FIRST_VALUES])[0].notna().mean() <= 0.5:
            return None
        parsed, notation = parse_durations(values)
        if parsed.hasnans and len(values) <= FEW_VALUES:  # such as '30 days', '60 days', 'at once'
            return None
        if len(grouped := values[values.str.contains(GROUPED)]):
            mark = numbers.stated_decimal(self.spec) or self._settle_mark(column, grouped.iloc[0])
            parsed, notation = parse_durations(ungrouped(values, numbers.OTHER_MARK[mark]))
            self.notations.decimals[column.name] = mark
        if not self._nearly_all(column, values, counts, parsed, "a time"):
            return None
        self.notations.durations[column.name] = notation
        return parsed

    def _numbers(
        self, column: pd.Series, values: pd.Series, counts: pd.Series, quantity: bool
    ) -> pd.Series | None:
        if not quantity and _are_codes(values, counts):
            return None
        stated = numbers.stated_decimal(self.spec)
        found = {m: numbers.parse_numbers(values, m, self.spec.thousands) for m in stated or ".,"}
        most = max(reading.count() for reading in found.values())
        marks = [mark for mark, reading in found.items() if reading.count() == most]
        parsed = found[marks[0]].mask(values.str.fullmatch(numbers.INFINITE), np.inf)
        if not self._nearly_all(column, values, counts, parsed, "a number"):
            return None
        if len(marks) > 1 and not found["."].equals(found[","]):
            marks = [self._settle_mark(column, values[found["."] != found[","]].iloc[0])]
            parsed = found[marks[0]]
        if len(marks) == 1:
            self.notations.decimals[column.name] = marks[0]
        if values.str.fullmatch("[+-]?[0-9]+").all() and parsed.abs().max() >= EXACT_INTEGERS:
            return None  # long codes, which floats would merge
        whole = (parsed % 1 == 0).all() and not values.str.contains(r"[.,][0-9]{0,2}$|[eE]").any()
        return parsed.astype(int) if whole and parsed.abs().max() < EXACT_INTEGERS else parsed

    @cached_property
    def _marks_shown(self) -> set[str]:
        samples = []
        for column in text_columns(self.grid.cells):
            first, later = column.dropna()[:SAMPLE_CELLS], column.dropna()[SAMPLE_CELLS:]
            samples.append([*first, *later[later.str.contains("[.,]")][:MARKED_CELLS]])
        return numbers.marks_shown(samples) | set(self.grid.how.get("decimal", ""))

    def _settle_mark(self, column: pd.Series, value: str) -> str:
        if self.grid.stored_as.get(column.name) == "numbers" and "." in value:
            return "."
        if len(self._marks_shown) == 1:
            return next(iter(self._marks_shown))
        if "." in value and not self._marks_shown and self.grid.how.get("sep") != ";":
            return "."
        raise self._error(
            column,
            value,
            "could hold a decimal or a thousands mark. Set data.decimal or data.thousands",
        )

    def _nearly_all(
        self, column: pd.Series, values: pd.Series, counts: pd.Series, parsed: pd.Series, what: str
    ) -> bool:
        """Whether the column is of this type. A few cells that are not are an error."""
        odd = values[parsed.isna()]
        if odd.empty:
            return True
        odd_cells, cells = counts[odd.index].sum(), counts[values.index].sum()
        few_words_among_many = len(odd) <= FEW_WORDS and parsed.count() > FEW_VALUES
        if odd_cells <= max(ODD_SHARE * cells, 1 if cells > 2 else 0) or few_words_among_many:
            raise self._error(
                column,
                odd.iloc[0],
                f"is not {what}, though most of the column is. Mend it, list it in data.missing, "
                "or list the column in data.categorical",
            )
        return False

    def _error(self, column: pd.Series, value: object, problem: str) -> InputError:
        path, row = self.grid.place((column == value).idxmax())
        return InputError(f"{path}, row {row}, column '{column.name}': '{value}' {problem}.")


def missing_values(spec: DataSpec, decimal: str | None) -> tuple[list[str], list[float]]:
    """`data.missing` as texts, and the numbers among them."""
    texts = [str(value).strip() for value in spec.missing]
    dotted = pd.Series([text.replace(decimal or ".", ".") for text in texts])
    return texts, pd.to_numeric(dotted, errors="coerce").dropna().tolist()


def _are_digits(values: pd.Series) -> bool:
    return bool(values.str.isdecimal().mean() > 0.5 and not values.str.contains("[.,]").any())


def _are_codes(values: pd.Series, counts: pd.Series) -> bool:
    """Such as postcodes. One padded cell among numbers of any width is only a number."""
    padded = counts[values.index[values.str.fullmatch(LEADING_ZERO)]].sum()
    enough = 1 if values.str.len().nunique() == 1 or len(values) < FEW_VALUES else 2
    return bool(padded >= enough and not values.str.contains("[.,]").any())


def _plain_integers(column: pd.Series) -> pd.Series | None:
    """The common case, in one pass."""
    with suppress(ValueError, TypeError):
        column[:FIRST_VALUES].astype("int64[pyarrow]")  # failing on the whole column is slow
        whole = column.astype("int64[pyarrow]")
        if not (column.str.startswith("0") & (column != "0")).any():
            if not whole.hasnans:
                return whole.astype("int64")
            if whole.count() and whole.abs().max() < EXACT_INTEGERS:
                return whole.astype(float)
    return None
