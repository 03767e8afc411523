"""Numbers as people write them."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from ablative.config.schema import DataSpec

MARKERS = (
    *("NA", "N/A", "n/a", "na", "?", "null", "NULL", "NaN", "nan", "None"),
    *("#N/A", "<NA>", "-", "–", "—", "."),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
INFINITE = r"(?i)[+-]?(inf|infinity|∞)"
CURRENCY = r"^([+-]?)[$€£¥₹] ?| ?[$€£¥₹]$"
SPACES = "[\u00a0\u202f\u2009]"
DECORATED = re.compile(r"[+−-]?[$€£¥₹]?\s?([\d.,]+)(?:[eE][+-]?\d+)?\s?[%$€£¥₹]?")
SAMPLE_COLUMNS, SAMPLE_ROWS, PLAIN_ROWS = 200, 50, 20
OTHER_MARK = {".": ",", ",": "."}


def is_marker(values: pd.Series) -> pd.Series:
    return values.str.lower().isin({marker.lower() for marker in MARKERS})


def _bare(values: pd.Series) -> pd.Series:
    """Without currency, per cent sign or accountant's brackets, and with plain signs and spaces."""
    values = values.str.replace(SPACES, " ", regex=True).str.replace("−", "-")
    values = values.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    values = values.str.replace(CURRENCY, r"\1", regex=True).str.replace(" ?%$", "", regex=True)
    return values.str.replace(r"^([^-]+)-$", r"-\1", regex=True)


def parse_numbers(values: pd.Series, decimal: str, thousands: str | None = None) -> pd.Series:
    """The numbers that the texts are with this decimal mark; NaN where a text is none."""
    grouping = f"[{re.escape(thousands)}]" if thousands else f"[{OTHER_MARK[decimal]} '’]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({grouping}[0-9]{{2,3}})*{grouping}[0-9]{{3}})"
    pattern = rf"[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?"
    bare = _bare(values)
    valid = bare[bare.str.fullmatch(pattern)]
    plain = valid.str.replace(grouping, "", regex=True).str.replace(decimal, ".")
    # An exponent divides by 100 without a second rounding.
    percent = values[plain.index].str.endswith("%") & ~plain.str.contains("[eE]")
    plain = plain.mask(percent, plain + "e-2")
    return plain.astype(float).reindex(values.index)


def marks_shown(columns: Iterable[Iterable[str]]) -> set[str]:
    """The decimal marks that some cell can only have been written with."""
    shown = set()
    for column in columns:
        cells = [cell.strip() for cell in column]
        digits = [found[1] for found in map(DECORATED.fullmatch, cells) if found]
        if 2 * len(digits) < sum(map(bool, cells)):
            continue
        for mark, other in OTHER_MARK.items():
            telling = re.compile(
                rf"(\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+"
                rf"|\d+([{other}]\d{{3}})+([{mark}]\d+|[{other}]\d{{3}}))"
            )
            if any(map(telling.fullmatch, digits)):
                shown.add(mark)
    return shown


def stated_decimal(spec: DataSpec) -> str | None:
    return spec.decimal or OTHER_MARK.get(spec.thousands or "")


def plain_decimals(columns: Sequence[Sequence[str]], spec: DataSpec) -> tuple[str, set[int]]:
    """A sample's decimal mark, and its columns of plain decimals, which need no closer look."""
    stated = stated_decimal(spec)
    marks = (
        {stated}
        if stated
        else marks_shown(column[:SAMPLE_ROWS] for column in columns[:SAMPLE_COLUMNS])
    )
    if len(marks) != 1:
        return ".", set()
    mark = marks.pop()
    number = rf"-?(0|[1-9]\d*)([{mark}]\d+)?([eE][+-]?\d+)?"
    plain = re.compile("|".join([number, " ?", *map(re.escape, MARKERS)]))
    return mark, {
        position
        for position, cells in enumerate(columns)
        if any(mark in cell[1:] for cell in cells) and all(map(plain.fullmatch, cells[:PLAIN_ROWS]))
    }


def plain_integers(columns: Sequence[Sequence[str]]) -> set[int]:
    """A sample's columns of counts. Those of one width may be zero-padded codes."""
    filled = ([cell for cell in cells if cell and cell not in MARKERS] for cells in columns)
    return {
        position
        for position, cells in enumerate(filled)
        if all(map(re.compile(r"-?(0|[1-9][0-9]{0,11})").fullmatch, cells))
        and ((widths := set(map(len, cells))) == {1} or len(widths) > 1)
    }
