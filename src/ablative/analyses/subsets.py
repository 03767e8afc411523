"""Choosing some of a split's training rows."""

from enum import IntEnum

import numpy as np

from ablative.common.arrays import Array
from ablative.data.splits import Structure, codes
from ablative.engine.study import Study


class Stream(IntEnum):
    """Each use of chance has numbers of its own, so that turning one on moves no other."""

    SOURCES = 1
    SIZES = 2
    BOOTSTRAP = 3
    COMPRESSION = 4
    BESIDE_COMPRESSION = 5
    SHARES = 6


def random_for(study: Study, stream: int, *place: int) -> np.random.Generator:
    return np.random.default_rng([study.options.seed, stream, *place])


def first_of_each_class(structure: Structure, rows: Array) -> Array:
    """Positions in `rows`; none for regression."""
    if structure.classes is None:
        return np.arange(0)
    return np.asarray(np.unique(structure.classes[rows], return_index=True)[1])


def random_rows(
    structure: Structure, rows: Array, count: int, random: np.random.Generator
) -> Array:
    """`count` of the rows, in their order, with every class if there is room."""
    order = random.permutation(len(rows))
    firsts = first_of_each_class(structure, rows[order])
    chosen: Array = np.concatenate([order[firsts], np.delete(order, firsts)])[:count]
    return np.take(rows, np.sort(chosen))


def nested_subsets(
    structure: Structure, rows: Array, fractions: list[float], random: np.random.Generator
) -> list[Array]:
    """Each holds the smaller ones, keeps groups whole and every class, and prefers recent rows."""
    if structure.times is not None:
        priority = codes(-structure.times[rows])
    else:
        units = structure.units(rows)
        priority = random.permutation(int(units.max()) + 1)[units]
    order = np.argsort(priority, kind="stable")
    essential = np.isin(priority, priority[order[first_of_each_class(structure, rows[order])]])
    ranked = np.sort(np.where(essential, -1, priority))
    last = (ranked[max(1, round(fraction * len(rows))) - 1] for fraction in fractions)
    return [rows[essential | (priority <= limit)] for limit in last]


def bootstrap_rows(structure: Structure, rows: Array, random: np.random.Generator) -> Array:
    units = structure.units(rows)
    count = int(units.max()) + 1
    return np.repeat(rows, np.bincount(random.integers(count, size=count), minlength=count)[units])
