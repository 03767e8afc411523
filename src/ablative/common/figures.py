"""A number as a reader sees it, in findings and in the report alike."""

import math

DIGITS, MOST_PLACES = 3, 9


def number(value: float | None, *, signed: bool = False) -> str:
    """To three digits. One rule for all figures keeps their order, their signs and their look."""
    if value is None or math.isnan(value):
        return ""
    if value == 0:
        return "0"
    if math.isinf(value):
        return "−∞" if value < 0 else "+∞" if signed else "∞"
    places = DIGITS - 1 - math.floor(math.log10(abs(float(f"{value:.{DIGITS}g}"))))
    while value < 1 == round(value, places) and places < MOST_PLACES:  # nearly perfect is not
        places += 1
    sign = "+" if signed else ""
    text = f"{round(value, places):{sign},.{max(places, 0)}f}"
    if places > MOST_PLACES or abs(value) >= 1e12:
        text = f"{value:{sign}.{DIGITS}g}"
    return text.replace("-", "−", 1) if text.startswith("-") else text
