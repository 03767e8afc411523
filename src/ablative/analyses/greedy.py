"""Taking as many items as a test allows, with few tests."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def take_greedily(items: Sequence[Item], accepts: Callable[[list[Item]], bool]) -> list[Item]:
    """Go through the items in order, and take each that is accepted with those taken before.

    Whole blocks are tried first and halved on refusal, so k refusals cost about k log n tests.
    """
    taken: list[Item] = []

    def attempt(block: Sequence[Item], known_to_fail: bool) -> bool:
        if not known_to_fail and accepts([*taken, *block]):
            taken.extend(block)
            return True
        if len(block) > 1:
            middle = (len(block) + 1) // 2
            attempt(block[middle:], known_to_fail=attempt(block[:middle], known_to_fail=False))
        return False

    if items:
        attempt(items, known_to_fail=False)
    return taken
