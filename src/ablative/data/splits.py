"""Dividing rows into training and test rows."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ablative.common.arrays import Array, evenly_spaced
from ablative.common.errors import InputError
from ablative.config.schema import MOST_REPEATS, SplitSpec
from ablative.data.limits import check_limit

FOLDS = 5
SMALL_TABLE, SMALL_TABLE_REPEATS = 5_000, 3
FEWER_INNER_FOLDS, FEWER_FROM_ROWS = 3, 2_000
TIME_BLOCKS = 10
Pair = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Split:
    train: Array
    test: Array
    number: int  # added to every seed of the model
    scores_training_rows: bool = False  # H0's training error is wanted too
    is_trial: bool = False  # its training rows may be too few for the model
    to_optimum: bool = False  # the model's solvers get a tight tolerance, to check a shortcut

    @cached_property
    def digest(self) -> bytes:
        settings = self.number, len(self.train), self.scores_training_rows, self.to_optimum
        sha = hashlib.sha256(" ".join(map(str, settings)).encode())
        sha.update(self.train.astype(np.int64).data)
        sha.update(self.test.astype(np.int64).data)
        return sha.digest()

    def trained_on(self, rows: Array, scores_training_rows: bool = False) -> "Split":
        return Split(rows, self.test, self.number, scores_training_rows, is_trial=True)


@dataclass(frozen=True)
class Structure:
    """What ties rows together. Each array has an integer for every row."""

    classes: Array | None = None
    groups: Array | None = None
    times: Array | None = None  # ranks: equal timestamps have equal ranks
    copies: Array | None = None
    gap: int = 0

    def units(self, rows: Array) -> Array:
        """A label from 0 for each row, shared by rows that must stay on one side."""
        tie = self.groups if self.groups is not None else self.copies
        return np.arange(len(rows)) if tie is None else codes(tie[rows])


@dataclass(frozen=True)
class Suspect:
    """A column that seems to name subjects or times, which shuffled folds would mix."""

    name: str
    key: Literal["group", "time"]  # under `split`, to keep its rows apart
    labels: Array  # an integer for every row: its subject, or the rank of its time
    has_blanks: bool
    expression: str | None = None  # how Python code gets at it, unless the study has a config


@dataclass(frozen=True)
class Design:
    splits: list[Split]
    structure: Structure
    description: str
    clusters: Array | None = None  # rows whose errors are not independent share a label
    is_holdout: bool = False
    suspects: tuple[Suspect, ...] = ()  # looked for only if the user chose no split

    @property
    def is_leave_one_out(self) -> bool:
        return all(len(np.unique(self.structure.units(s.test))) == 1 for s in self.splits) and (
            self.structure.groups is None
        )

    def repeated(self, times: int) -> "Design":
        """The same splits again under other seeds."""
        splits = [replace(split, number=n) for n, split in enumerate(self.splits * times)]
        suffix = f", with {times} seeds" if times > 1 else ""
        return replace(self, splits=splits, description=self.description + suffix)


def codes(values: Any) -> Array:
    """Each value's position among the sorted distinct values."""
    return np.asarray(pd.factorize(pd.Series(values), sort=True)[0])


def drawn_design(spec: SplitSpec, structure: Structure, rows: Array, seed: int) -> Design:
    """The splits that Ablative draws itself."""
    units = "groups" if structure.groups is not None else "rows"
    if spec.test_fraction:
        pair = _holdout(structure, rows, spec.test_fraction, seed)
        which = "the latest rows" if structure.times is not None else f"the {units}"
        design = make_design([pair], structure, f"a holdout of {spec.test_fraction:.0%} of {which}")
        return design.repeated(spec.repeats or 1)
    if spec.folds == "loo":
        labels = structure.units(rows)
        check_limit("splits", int(labels.max()) + 1, "Use split.folds with a number.")
        return make_design(pairs_by_label(labels, rows), structure, f"leave-one-out over {units}")
    folds = spec.folds or FOLDS
    if structure.times is not None:
        pairs = _expanding_folds(structure, rows, folds)
        design = make_design(pairs, structure, f"{folds} expanding folds in time order")
        return design.repeated(spec.repeats or 1)
    small = structure.groups is None and len(rows) < SMALL_TABLE
    repeats = spec.repeats or (SMALL_TABLE_REPEATS if small else 1)
    check_limit("splits", folds * repeats, "Use fewer folds or repeats.")
    seeds = ((seed * MOST_REPEATS + n) % 2**32 for n in range(repeats))  # no other study's
    shuffles = (_shuffled_folds(structure, rows, folds, own) for own in seeds)
    description = f"{folds} shuffled folds of {'whole groups' if units == 'groups' else units}"
    if repeats > 1:
        description += f", repeated {repeats} times"
    return make_design([pair for pairs in shuffles for pair in pairs], structure, description)


def inner_design(outer: Design, rows: Array, seed: int) -> Design:
    """Splits of the same kind within training rows, for choices that test rows must not see."""
    structure = outer.structure
    if structure.times is not None:
        available = len(np.unique(structure.times[rows])) - 1 - structure.gap
    else:
        available = int(structure.units(rows).max()) + 1
    folds = FOLDS if len(rows) < FEWER_FROM_ROWS else FEWER_INNER_FOLDS
    spec = SplitSpec(folds=max(2, min(folds, available)), repeats=1)
    design = drawn_design(spec, structure, rows, seed)
    return replace(design, splits=[split.trained_on(split.train) for split in design.splits])


def splits_keeping_apart(suspect: Suspect, rows: Array, seed: int) -> list[Split]:
    """Folds of whole subjects, or of whole blocks of time.

    Blocks train on later rows too. Expanding folds would train on fewer rows than shuffled ones,
    and so be worse even where time does not matter.
    """
    labels = suspect.labels[rows]
    if suspect.key == "time":
        blocks = np.searchsorted(np.sort(labels), labels) * FOLDS // len(rows)
        pairs = pairs_by_label(blocks, rows)
    else:
        folds = min(FOLDS, len(np.unique(labels)))
        pairs = _shuffled_folds(Structure(groups=suspect.labels), rows, folds, seed)
    return [Split(a, b, n, is_trial=True) for n, (a, b) in enumerate(pairs) if len(a)]


def make_design(
    pairs: Iterable[Pair], structure: Structure, description: str, *, given: bool = False
) -> Design:
    """Copied rows are a cluster only in splits that keep them together, which `given` may not."""
    splits = [Split(train, test, n, True) for n, (train, test) in enumerate(pairs)]
    check_limit("splits", len(splits), "Use fewer folds.")
    if not splits or not all(len(split.train) and len(split.test) for split in splits):
        raise InputError(
            f"split: {description} leaves no training rows or no test rows. Change it."
        )
    scored = np.unique(np.concatenate([split.test for split in splits]))
    clusters = structure.groups if given or structure.groups is not None else structure.copies
    if structure.times is not None:
        clusters = np.zeros(len(structure.times), dtype=int)
        times = structure.times[scored]
        clusters[scored] = np.searchsorted(np.sort(times), times) * TIME_BLOCKS // len(scored)
    if len(scored if clusters is None else np.unique(clusters[scored])) < 2:
        raise InputError(
            f"split: {description} tests a single row, group or timestamp, which gives no "
            "interval. Test more of them."
        )
    return Design(splits, structure, description, clusters, is_holdout=len(splits) == 1)


def pairs_by_label(labels: Array, rows: Array) -> Iterator[Pair]:
    return ((rows[labels != label], rows[labels == label]) for label in np.unique(labels))


def _strata(structure: Structure, rows: Array, units: Array, least: int) -> Array | None:
    """Each unit's class, where units have one and some class can fill every fold."""
    if structure.classes is None or structure.groups is not None:
        return None
    strata = structure.classes[rows][np.unique(units, return_index=True)[1]]
    return strata if np.bincount(strata).max() >= least else None


def _shuffled_folds(structure: Structure, rows: Array, folds: int, seed: int) -> Iterator[Pair]:
    units = structure.units(rows)
    count = int(units.max(initial=-1)) + 1
    if count < folds:
        what = "rows" if structure.groups is None else "groups"
        raise InputError(
            f"split.folds: {folds} folds need {folds} {what}, and there are {count}. Use fewer."
        )
    order = np.random.RandomState(seed).permutation(count)
    fold_of = np.empty(count, dtype=int)
    if (strata := _strata(structure, rows, units, folds)) is not None:
        fold_of[order[np.argsort(strata[order], kind="stable")]] = np.arange(count) % folds
    else:
        for fold, members in enumerate(np.array_split(order, folds)):
            fold_of[members] = fold
    return pairs_by_label(fold_of[units], rows)


def _holdout(structure: Structure, rows: Array, fraction: float, seed: int) -> Pair:
    if structure.times is not None:
        times = structure.times[rows]
        first = np.sort(times)[int(len(rows) * (1 - fraction))]
        return rows[times < first - structure.gap], rows[times >= first]
    units = structure.units(rows)
    order = np.random.RandomState(seed).permutation(int(units.max()) + 1)
    if (strata := _strata(structure, rows, units, 2)) is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    count = max(1, round(fraction * len(order)))
    tested = np.isin(units, evenly_spaced(order, count))
    return rows[~tested], rows[tested]


def _expanding_folds(structure: Structure, rows: Array, folds: int) -> list[Pair]:
    from sklearn.model_selection import TimeSeriesSplit  # late, so that `init` starts quickly

    assert structure.times is not None
    ranks = codes(structure.times[rows])
    count = int(ranks.max()) + 1
    try:
        stamps = list(TimeSeriesSplit(folds, gap=structure.gap).split(np.arange(count)))
    except ValueError:
        raise InputError(
            f"split.time: {count} distinct times are too few for {folds} folds and a gap of "
            f"{structure.gap}. Use fewer folds or a smaller gap."
        ) from None
    # In time order, so that the model's own TimeSeriesSplit also looks forward.
    order = np.argsort(ranks, kind="stable")
    rows, ranks = rows[order], ranks[order]
    return [(rows[ranks <= early[-1]], rows[np.isin(ranks, late)]) for early, late in stamps]
