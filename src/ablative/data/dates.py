"""Dates as people write them."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?([ T].*)?|\d{4}-\d\d"
YEAR_LAST = r"\d\d?([-/]\d\d?[-/]\d\d|\.\d\d\.\d\d|[-/.]\d\d?[-/.]\d{4})([ T,].*)?"
IN_WORDS = rf"([a-z]+,? )?(\d\d?[a-z.]*[- ]{MONTH}[- ,]+|{MONTH} (\d\d?[a-z]*,? )?)\d{{2,4}}( .*)?"
DATE_LIKE = f"(?i)({YEAR_FIRST}|{YEAR_LAST}|{IN_WORDS})"
ISO, MIXED, DAY_FIRST, MONTH_FIRST = "ISO8601", "mixed", "day first", "month first"
ORDERS = {DAY_FIRST: "%d.%m", MONTH_FIRST: "%m.%d"}


def read(values: pd.Series, notation: str) -> pd.Series:
    """`notation` is one of the four above, or a format. A text that is no such date is NaT."""
    if notation in ORDERS:
        return _parse_year_last(values, ORDERS[notation])
    if notation == MIXED:
        values = values.where(values.str.fullmatch(DATE_LIKE))
    return _parse(values, notation)


def readings(values: pd.Series, date_format: str | None) -> dict[str, pd.Series]:
    """The best ways to read the texts as dates, by notation. Two if nothing settles the order."""
    if date_format:
        stated = read(values, date_format)
        if stated.notna().mean() > 0.5:
            return {date_format: stated}
    like = values.str.fullmatch(DATE_LIKE)
    if like.mean() <= 0.5:
        return {}
    first = values[like].iloc[0]
    if values[like].str.fullmatch(YEAR_LAST).mean() <= 0.5:
        iso = read(values, ISO)
        return {ISO: iso} if iso.notna().all() else {MIXED: read(values, MIXED)}
    orders = [DAY_FIRST] if "." in first[:3] else list(ORDERS)  # dots mean the day is first
    found = {order: read(values, order) for order in orders}
    most = max(reading.count() for reading in found.values())
    if most <= len(values) / 2:
        return {}
    best = {order: reading for order, reading in found.items() if reading.count() == most}
    if len(best) > 1 and best[DAY_FIRST].equals(best[MONTH_FIRST]):
        del best[MONTH_FIRST]
    return best


def _parse_year_last(values: pd.Series, order: str) -> pd.Series:
    pieces = values.str.extract(r"^(\d+)[-/.](\d+)[-/.](\d+)[ T,]*(.*)$")
    year = "%Y" if pieces[2].str.len().max() == 4 else "%y"
    days = _parse(pieces[0] + "." + pieces[1] + "." + pieces[2], f"{order}.{year}")
    stamps = (days.dt.strftime("%Y-%m-%d ") + pieces[3]).str.strip()
    if stamps.isna().all():
        return days
    uniform = _parse(stamps, guess_datetime_format(stamps.dropna().iloc[0]) or "mixed")
    return uniform if uniform.count() == days.count() else _parse(stamps, "mixed")


def _parse(values: pd.Series, pattern: str) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(values, format=pattern, errors="coerce", utc=True)
    return parsed.dt.tz_localize(None).dt.as_unit("us")
