"""A variant, and the outcome of training it on one split."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

from ablative.common.arrays import Array, Estimator
from ablative.common.errors import InputError
from ablative.config.model import DROP
from ablative.stats.losses import Predicted

STEPWISE = "stepwise"  # H0 itself, fitted a step at a time so that variants can share the steps
DEFAULT = "default"  # as the value of a setting, takes the parameter back to its default


@dataclass(frozen=True)
class Stage:
    kind: str  # stage or member
    name: str
    path: str
    label: str  # what it is, for people
    is_branch: bool = False  # one of several side by side, whose columns pass through without it


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(f"{ancestor}__")


@dataclass(frozen=True)
class Substitute:
    path: str  # empty for the whole model
    description: str  # stands for the estimator in keys
    label: str
    estimator: Estimator = field(compare=False)  # only the backend looks at it
    changes: tuple[str, ...] = ()  # each parameter that differs, in words
    shared: frozenset[str] = frozenset()  # H0's stages that another whole model has too

    @property
    def drops(self) -> bool:
        return _is_drop(self.estimator)

    def takes_away(self, path: str) -> bool:
        """Whether what H0 has at this path goes with the replaced stage."""
        if any(is_within(path, stage) for stage in self.shared):
            return False
        return not self.path or is_within(path, self.path)


@dataclass(frozen=True)
class Setting:
    """Another value for one of H0's parameters."""

    path: str  # the parameter, as the backend knows it
    description: str  # stands for the value in keys, so two values never share one
    value: Any = field(compare=False)  # only the backend looks at it
    label: str = field(compare=False)  # the change in words, such as "dropout: 0.2 → 0"

    @property
    def drops(self) -> bool:
        return _is_drop(self.value)


def _is_drop(value: object) -> bool:
    return isinstance(value, str) and value == DROP


@dataclass(frozen=True)
class Variant:
    """H0 without these columns (by position) and these stages and members (by path), and with
    these substitutes and settings."""

    columns: frozenset[int] = frozenset()
    stages: frozenset[str] = frozenset()
    substitutes: frozenset[Substitute] = frozenset()
    settings: frozenset[Setting] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.columns or self.stages or self.substitutes or self.settings)

    @property
    def alters(self) -> bool:
        """Whether it holds anything that H0 does not, so that H0's fit says nothing of it."""
        return bool(self.substitutes or self.settings)

    @property
    def alterations(self) -> list[Substitute | Setting]:
        """Outer ones come before those inside them."""
        both: list[Substitute | Setting] = [*self.substitutes, *self.settings]
        return sorted(both, key=lambda own: own.path)

    @property
    def changes(self) -> list[str]:
        """Each parameter that differs from H0's, in words."""
        return [
            line
            for own in self.alterations
            for line in ([own.label] if isinstance(own, Setting) else own.changes)
        ]

    def clash(self, other: "Variant") -> str | None:
        """A parameter or stage that the two treat differently, so that no model has both."""
        places = [*self._overruled_by(other), *other._overruled_by(self)]
        return (min(places) or "the model") if places else None

    def _overruled_by(self, other: "Variant") -> Iterator[str]:
        mine, theirs = self.alterations, other.alterations
        for own in (own for own in mine if own not in theirs):
            for rival in (rival for rival in theirs if rival not in mine):
                is_inside_value = isinstance(rival, Setting) and is_within(own.path, rival.path)
                if own.path == rival.path or is_inside_value:
                    yield own.path
            if own.drops and other._removes(own.path):  # a removed stage passes its columns on
                yield own.path

    def plus(self, *others: "Variant") -> "Variant":
        """All their changes at once, in whatever order. Those inside a stage that is removed or
        replaced go with it. It raises if two of them `clash`."""
        every = (self, *others)
        total = Variant(
            self.columns.union(*(other.columns for other in others)),
            self.stages.union(*(other.stages for other in others)),
            self.substitutes.union(*(other.substitutes for other in others)),
            self.settings.union(*(other.settings for other in others)),
        )
        if not total.alters:
            return total
        for one, other in combinations((own for own in every if own.stages or own.alters), 2):
            if place := one.clash(other):
                raise InputError(f"Two parts give '{place}' different values. Take one out.")
        return Variant(
            total.columns,
            frozenset(path for path in total.stages if not total._swaps_around(path)),
            frozenset(swap for swap in total.substitutes if not total._makes_moot(swap)),
            frozenset(setting for setting in total.settings if not total._makes_moot(setting)),
        )

    def making_way_for(self, later: "Variant") -> "Variant":
        """Without its values for the places that `later` fills."""
        places = {own.path for own in later.alterations}
        return replace(
            self,
            substitutes=frozenset(own for own in self.substitutes if own.path not in places),
            settings=frozenset(own for own in self.settings if own.path not in places),
        )

    def includes(self, other: "Variant") -> bool:
        """Whether the other has nothing left to remove or change."""
        return (
            other.columns <= self.columns
            and all(self._removes(path) or self._swaps_around(path) for path in other.stages)
            and all(
                own in self.substitutes or own in self.settings or self._makes_moot(own)
                for own in other.alterations
            )
        )

    def touches(self, path: str) -> bool:
        """Whether H0's stage or parameter at this path is gone, or has another value."""
        return (
            self._removes(path)
            or any(swap.takes_away(path) for swap in self.substitutes)
            or any(is_within(path, setting.path) for setting in self.settings)
        )

    def _removes(self, path: str) -> bool:
        return any(is_within(path, stage) for stage in self.stages)

    def _swaps_around(self, path: str) -> bool:
        return any(path != swap.path and swap.takes_away(path) for swap in self.substitutes)

    def _makes_moot(self, own: Substitute | Setting) -> bool:
        return self._swaps_around(own.path) or (self._removes(own.path) and not own.drops)

    @cached_property
    def key(self) -> bytes:
        swaps = sorted((swap.path, swap.description) for swap in self.substitutes)
        settings = sorted((setting.path, setting.description) for setting in self.settings)
        return repr((sorted(self.columns), sorted(self.stages), swaps, settings)).encode()


H0 = Variant()


@dataclass(frozen=True)
class Fit:
    predictions: Array | None  # for the test rows, in the truth's columns; None after a failure
    failure: str = ""  # like `warnings`, a type and our own explanation: fit to be shared
    shortcuts: list[str] = field(default_factory=list)  # none for a plain refit
    certified: list[str] = field(default_factory=list)  # those of them that proved their result
    doubted: bool = False  # one tried to and could not, so only a refit can tell
    shortcut_error: str = ""  # the type of what a shortcut raised, where this refit worked
    # Each target's class by the model's own `predict`, as a position among the truth's classes.
    # Rows by targets. None for regression, and where every one is the likeliest class.
    labels: Array | None = None
    margins: Array | None = None  # its `decision_function`, where it has no probabilities
    training: Predicted | None = None  # H0's predictions for its own training rows
    masked: bool = False
    removal: str = "drop"  # the way of removing the parts that worked
    warnings: list[str] = field(default_factory=list)
    # What the model itself said, which may quote cells. It is for the logs, and is never stored.
    raw_failure: str = ""
    raw_warnings: list[str] = field(default_factory=list)
    drew_at_random: bool = False  # from numpy's or Python's global generator
    at_optimum: bool = False  # a refit whose solvers followed H0 there
    seconds: float = 0.0
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    model_bytes: int | None = None
    changed_shares: dict[str, float] = field(default_factory=dict)  # by stage
    names: list[str] = field(default_factory=list)  # of an experiment's scores, one for each column
