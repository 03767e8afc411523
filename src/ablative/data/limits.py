"""The largest study that Ablative accepts."""

import psutil

from ablative.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "columns": 50_000,
    "variants": 100_000,
    "splits": 5_000,
    "classes": 1_000,
    "sources": 500,
}


def check_limit(what: str, count: int, fix: str) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{count:,} {what} is past the limit of {LIMITS[what]:,}. {fix}")


def check_shape(rows: int = 0, columns: int = 0) -> None:
    """Called as soon as either is known, so that a table past a limit is refused quickly."""
    check_limit("rows", rows, "Use a sample.")
    check_limit("columns", columns, "Leave some out of the table.")


def check_memory(needed: float, what: str) -> None:
    total = psutil.virtual_memory().total
    if needed > total:
        raise InputError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and this machine has "
            f"{total / 2**30:.1f} GiB. Use fewer rows or columns, or a larger machine."
        )
