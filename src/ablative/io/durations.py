"""Durations and times of day as people write them."""

import pandas as pd

SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
NUMBER = r"\d+(?:[.,]\d+)?"
CLOCK = (
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-)?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?(?:\s?(?P<half>[ap])\.?m\.?)?"
)
WITH_DOTS = r"^([01]\d|2[0-3])\.([0-5]\d)\.([0-5]\d)$"  # 18.00.00
WHOLE_HOUR = r"^(\d\d?) ?([ap]\.?m\.?)$"  # 9 am
GROUPED = r"(?:^|[^\d.,:])[1-9]\d{0,2}[.,]\d{3} ?[a-zA-Z]"  # 1,500 hours, or one and a half
UNIT = r"(?:days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)"
IN_UNITS = rf"-?(?:{NUMBER} ?{UNIT},? ?)+|-?p(?:{NUMBER}d)?(?:t(?:{NUMBER}[hms])+)?"
ONLY_OF_TIME = r"h|day|min|sec|^-?p.*\d|m ?\d+ ?s"  # alone, 5m may be a length and 3D a format
HOURS_FIRST, MINUTES_FIRST = "h:m", "m:s"


def parse_durations(values: pd.Series, known: str | None = None) -> tuple[pd.Series, str]:
    """In seconds, from midnight for a time of day, and what two parts of a clock stand for.

    A text that is neither is NaN. `known` is the second answer for other cells of the column.
    """
    values = values.str.lower().str.replace("\u202f", " ")
    values = values.str.replace(WITH_DOTS, r"\1:\2:\3", regex=True)
    values = values.str.replace(WHOLE_HOUR, r"\1:00 \2", regex=True)
    seconds, notation = _from_clock(values[values.str.fullmatch(CLOCK)], known)
    spelt = values[values.str.fullmatch(IN_UNITS) & values.str.contains(r"\d")]
    if len(spelt) and (known or spelt.str.contains(ONLY_OF_TIME).any()):
        seconds = pd.concat([seconds, _from_units(spelt)])
    return seconds.reindex(values.index), notation


def ungrouped(values: pd.Series, thousands: str) -> pd.Series:
    """With 1500 hours for 1,500 hours."""
    return values.mask(values.str.contains(GROUPED), values.str.replace(thousands, ""))


def _from_clock(values: pd.Series, known: str | None) -> tuple[pd.Series, str]:
    if values.empty:
        return pd.Series(index=values.index, dtype=float), HOURS_FIRST
    parts = values.str.extract(f"^{CLOCK}$")
    days, first, second, third, fraction = (
        _number(parts[name]) for name in ("days", "first", "second", "third", "fraction")
    )
    first = first.mask(parts.half == "a", first % 12).mask(parts.half == "p", first % 12 + 12)
    seconds = first * SECONDS["h"] + second * SECONDS["m"] + third
    short = parts.third.isna()
    # 1:23.4 is minutes and seconds, and so is 58:10 beside 1:02:30.
    shows_minutes = parts.fraction[short].notna().any() or (
        not short.all() and first[short].max() > 24
    )
    notation = known or (MINUTES_FIRST if shows_minutes else HOURS_FIRST)
    if notation == MINUTES_FIRST:
        seconds = seconds.mask(short, seconds / 60)
    seconds += fraction
    return days * SECONDS["d"] + seconds.mask(parts.minus.notna(), -seconds), notation


def _from_units(values: pd.Series) -> pd.Series:
    seconds = sum(
        _number(values.str.extract(f"({NUMBER}) ?{unit}", expand=False)) * length
        for unit, length in SECONDS.items()
    )
    return pd.Series(seconds).mask(values.str.startswith("-"), -seconds)


def _number(texts: pd.Series) -> pd.Series:
    return texts.str.replace(",", ".").astype(float).fillna(0)
