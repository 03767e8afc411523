"""Adding up the changes of several parts."""

from itertools import permutations

import pytest

from ablative.common.errors import InputError
from ablative.engine.variant import H0, Setting, Substitute, Variant


def setting(path, value):
    return Variant(settings=frozenset({Setting(path, repr(value), value, "")}))


def swap(path, description="new"):
    return Variant(substitutes=frozenset({Substitute(path, description, "", None)}))


def without(path):
    return Variant(stages=frozenset({path}))


def test_a_sum_keeps_every_change_in_any_order():
    parts = [setting("m__a", 1), setting("m__b", 1), swap("p"), swap("q"), without("r")]
    (total,) = {H0.plus(*order) for order in permutations(parts)}
    assert (len(total.settings), len(total.substitutes), total.stages) == (2, 2, {"r"})
    assert len({variant.key for variant in [H0, total, setting("m__a", 2), *parts]}) == 8


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (without("p"), setting("p__k", 1)),
        (without("p"), swap("p")),
        (swap("p"), setting("p__k", 1)),
        (swap("p"), swap("p__q")),
        (swap("p"), without("p__q")),
    ],
)
def test_a_change_inside_a_stage_goes_with_the_stage(outer, inner):
    assert outer.plus(inner) == inner.plus(outer) == outer


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (setting("p", 1), setting("p", 2)),
        (setting("p", 1), setting("p__k", 2)),
        (swap("p", "this"), swap("p", "that")),
    ],
)
def test_two_values_for_one_place_are_refused(one, other):
    assert one.plus(one) == one
    with pytest.raises(InputError, match=r"'p.*' different values"):
        H0.plus(one, other)
