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


def check_memory(needed: float, what: str) -> None:
    total = psutil.virtual_memory().total
    if needed > total:
        raise InputError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and this machine has "
            f"{total / 2**30:.1f} GiB. Use fewer rows or columns, or a larger machine."
        )
