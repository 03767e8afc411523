"""The protocol of shortcuts."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from sklearn.base import clone, is_classifier

from ablative.backends.sklearn.outputs import output_of
from ablative.backends.sklearn.parts.fitting import fit
from ablative.backends.sklearn.parts.flow import NothingLeft
from ablative.backends.sklearn.parts.reduce import reduce_inner
from ablative.backends.sklearn.parts.stopping import Evaluation
from ablative.backends.sklearn.shortcuts.optimum import continue_to_optimum, stopped_short
from ablative.common.arrays import (
    Array,
    Estimator,
    Table,
    copy_of,
    take_rows,
    width_of,
    without_columns,
)
from ablative.engine.store import Store, Value, record_key
from ablative.engine.variant import Variant

UNUSED = "unused-part"
# For each feature, the columns that go with it; None where its drop changes other columns too.
Drops = list[frozenset[int] | None]


class Declined(Exception):
    """The shortcut cannot promise to equal a refit here."""


@dataclass
class Used:
    """The names of the shortcuts that one variant took, and what their certificates said."""

    names: set[str] = field(default_factory=set)
    certified: set[str] = field(default_factory=set)
    doubted: set[str] = field(default_factory=set)

    def add(self, name: str) -> None:
        self.names.add(name)

    def note_certificate(self, name: str, holds: bool) -> None:
        (self.certified if holds else self.doubted).add(name)

    def include(self, other: "Used") -> None:
        self.names |= other.names
        self.certified |= other.certified
        self.doubted |= other.doubted


@dataclass(frozen=True)
class SplitCache:
    """Where one estimator inside H0 leaves its work on one split, for other processes to reuse."""

    store: Store | None = None
    place: tuple[Any, ...] = ()
    check: Callable[[], None] = lambda: None  # raises if what was just made must not be shared

    def under(self, name: str | int) -> "SplitCache":
        return replace(self, place=(*self.place, name))

    def keep(self, name: str, compute: Callable[[], Value]) -> Value:
        if self.store is None:
            return compute()

        def checked() -> Value:
            value = compute()
            self.check()
            return value

        return self.store.remembered(record_key(repr((*self.place, name)).encode()), checked)


@dataclass
class Optimum:
    """Whether H0's iterative solvers go on to the optimum on one split. All its nodes share it."""

    is_allowed: bool = False
    names: set[str] = field(default_factory=set)  # of the shortcuts that took H0 there

    def take(self, name: str) -> None:
        if not self.is_allowed:
            raise Declined
        self.names.add(name)


@dataclass(frozen=True)
class FitData:
    """What one estimator inside H0 is given on one split. Tables are fetched, to spare memory."""

    train: Callable[[], Table]
    test: Callable[[], Table]
    y: Array
    weights: Array | None
    groups: Array | None
    method: str  # predict, predict_proba, decision_function or outputs.ANSWER
    layout_known: bool = True  # False behind a transformer, where a plain refit masks
    cache: SplitCache = SplitCache()
    evaluation: Evaluation | None = None  # for boosters to stop by
    is_inner: bool = False  # on a fold of an estimator's own cross-validation
    optimum: Optimum = field(default_factory=Optimum)
    followed_drops: Callable[[], Drops] | None = None  # None while its columns are the features
    _made: WeakValueDictionary[Hashable, Any] = field(default_factory=WeakValueDictionary)

    def made_once(self, name: Hashable, make: Callable[[], Value]) -> Value:
        """Something made from the tables alone. A search's candidates on one fold share it."""
        key = name, self.train, self.test
        value: Value | None = self._made.get(key)
        if value is None:
            value = self._made[key] = make()
        return value

    def drops(self) -> Drops:
        if self.followed_drops:
            return self.followed_drops()
        return [frozenset({column}) for column in range(width_of(self.test()))]

    def passes_most_drops(self) -> bool:
        """If not, most variants are refitted, and taking them to the optimum only costs time."""
        drops = self.drops()
        return 2 * drops.count(None) <= len(drops)

    def within(self, fold: int, train: Array, test: Array) -> "FitData":
        return replace(
            self,
            cache=self.cache.under(fold),
            is_inner=True,
            train=lambda: take_rows(self.train(), train),
            test=lambda: take_rows(self.train(), test),
            y=self.y[train],
            weights=take_rows(self.weights, train),
            groups=take_rows(self.groups, train),
        )


def inside(name: str, variant: Variant, columns: frozenset[int]) -> Variant:
    """The variant as the child called `name` sees it."""
    prefix = f"{name}__"
    return Variant(
        columns, frozenset(p.removeprefix(prefix) for p in variant.stages if p.startswith(prefix))
    )


class Node:
    """One estimator of H0 on one split. This base shares nothing; subclasses add `shortcut`.

    Any exception sends the variant to a plain refit of the whole model.
    """

    def __init__(
        self, estimator: Estimator, data: FitData, child: Callable[[Estimator, FitData], "Node"]
    ) -> None:
        self.estimator, self.data, self.child = estimator, data, child

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        """Whether the shortcut is exact for this type and these settings."""
        return False

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        """Whether it is exact for this target too."""
        return True

    @staticmethod
    def wrapped(estimator: Estimator) -> list[Estimator]:
        """The estimators inside it that must have a shortcut, for this one to save anything."""
        return []

    @staticmethod
    def reason_off() -> str:
        """Why it cannot run with the installed libraries, if so."""
        return ""

    def shortcut(self, variant: Variant, used: Used) -> Any:
        """The variant's output for the test rows. Adds the shortcut's name to `used`."""
        raise Declined

    def without_each(self, gone: Array, used: Used) -> Array:
        """A regressor's output for many drops at once, as test rows by targets by drops.

        `gone` has a row of flags for each drop. Declining sends them to `shortcut` one by one.
        """
        raise Declined

    def certify(self, variant: Variant, output: Any, used: Used) -> None:
        """Where that is cheap, test the shortcut's output by other means, and note the result."""

    def apply(self, X: Table) -> Any:
        """H0's output for any rows."""
        return output_of(self.fitted, self.data.method, X)

    def on_training_rows(self) -> Any:
        """H0's output for its own training rows, if it has that more cheaply than by `apply`."""
        return None

    @cached_property
    def fitted(self) -> Estimator:
        return self._fit()

    def _fit(self) -> Estimator:
        data, model = self.data, clone(self.estimator)
        return fit(model, data.train(), data.y, data.weights, data.groups, None, data.evaluation)

    @cached_property
    def baseline(self) -> Any:
        return self.data.cache.keep("baseline", lambda: self.apply(self.data.test()))

    @cached_property
    def classes(self) -> Array | None:
        return np.unique(self.data.y) if is_classifier(self.estimator) else None

    @cached_property
    def coded_y(self) -> Array:
        """The training target, with each class as its position among the sorted classes."""
        y = self.data.y
        return y if self.classes is None else np.searchsorted(self.classes, y)

    @cached_property
    def width(self) -> int:
        return width_of(self.data.test())

    def by_shortcut(self, variant: Variant, used: Used) -> Any:
        if len(variant.columns) == self.width:
            raise NothingLeft
        output = self.shortcut(variant, used)
        self.certify(variant, output, used)
        used.names |= self.data.optimum.names
        return output

    def predict(self, variant: Variant, used: Used) -> Any:
        """By shortcut if there is one, and otherwise by refitting this estimator alone."""
        if not variant:
            used.names |= self.data.optimum.names
            return self.baseline
        tried = Used()
        with suppress(Declined):
            output = self.by_shortcut(variant, tried)
            used.include(tried)
            return output
        return self.refit(variant)

    def refit(self, variant: Variant) -> Any:
        """Of this estimator alone, and to the optimum if H0 is there."""
        data, train, gone = self.data, self.data.train(), variant.columns
        known_input = train if data.layout_known else None
        reduction = reduce_inner(self.estimator, known_input, gone, variant.stages)
        reduced = reduction.estimator
        if data.optimum.names:
            continue_to_optimum(reduced, always=False)
        evaluation = data.evaluation and data.evaluation.without(gone)
        fit(reduced, _own_copy(train, gone), data.y, data.weights, data.groups, None, evaluation)
        reduction.check_fitted()
        if data.optimum.names and stopped_short(reduced):  # so it cannot keep the promise
            raise Declined
        return output_of(reduced, data.method, _own_copy(data.test(), gone))


def _own_copy(table: Table, gone: frozenset[int]) -> Table:
    return without_columns(table, gone) if gone else copy_of(table)
