"""A variant, and the outcome of training it on one split."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from ablative.common.arrays import Array, Estimator
from ablative.common.errors import InputError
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

    def takes_away(self, path: str) -> bool:
        """Whether what H0 has at this path goes with the replaced stage."""
        return not self.path or is_within(path, self.path)


@dataclass(frozen=True)
class Setting:
    """Another value for one of H0's parameters."""

    path: str  # the parameter, as the backend knows it
    description: str  # stands for the value in keys, so two values never share one
    value: Any = field(compare=False)  # only the backend looks at it
    label: str = field(compare=False)  # the change in words, such as "dropout: 0.2 → 0"


@dataclass(frozen=True)
class Variant:
    """H0 without these columns (by position) and these stages and members (by path), and with
    these substitutes and settings."""

    columns: frozenset[int] = frozenset()
    stages: frozenset[str] = frozenset()
    substitutes: frozenset[Substitute] = frozenset()
    settings: frozenset[Setting] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.columns or self.stages or self.alters)

    @property
    def alters(self) -> bool:
        """Whether it holds anything that H0 does not, so that H0's fit says nothing of it."""
        return bool(self.substitutes or self.settings)

    @property
    def substitute(self) -> Substitute | None:
        return next(iter(self.substitutes), None)

    def clash(self, other: "Variant") -> str | None:
        """A parameter or stage that the two set differently, so that no model has both."""
        for mine, theirs in product(self.substitutes, other.substitutes):
            if mine != theirs and mine.path == theirs.path:
                return mine.path or "the model"
        pairs = product(self.settings - other.settings, other.settings - self.settings)
        return min((one.path for one, two in pairs if _overlap(one.path, two.path)), default=None)

    def plus(self, *others: "Variant") -> "Variant":
        """All their changes at once, in whatever order. Those inside a stage that is removed or
        replaced go with it. Ask `clash` first."""
        total = self
        for other in filter(lambda variant: variant.alters, others):
            if path := total.clash(other):
                raise InputError(f"Two parts give '{path}' different values. Take one of them out.")
            total = Variant(
                substitutes=total.substitutes | other.substitutes,
                settings=total.settings | other.settings,
            )
        columns = self.columns.union(*(other.columns for other in others))
        stages = self.stages.union(*(other.stages for other in others))
        total = Variant(columns, stages, total.substitutes, total.settings)
        return total._without_moot_changes() if total.alters else total

    def _without_moot_changes(self) -> "Variant":
        def is_removed(path: str) -> bool:
            return any(is_within(path, stage) for stage in self.stages)

        def is_inside_swap(path: str) -> bool:
            return any(path != swap.path and swap.takes_away(path) for swap in self.substitutes)

        def is_moot(path: str) -> bool:
            return is_removed(path) or is_inside_swap(path)

        return Variant(
            self.columns,
            frozenset(path for path in self.stages if not is_inside_swap(path)),
            frozenset(swap for swap in self.substitutes if not is_moot(swap.path)),
            frozenset(setting for setting in self.settings if not is_moot(setting.path)),
        )

    @cached_property
    def key(self) -> bytes:
        swaps = sorted((swap.path, swap.description) for swap in self.substitutes)
        settings = sorted((setting.path, setting.description) for setting in self.settings)
        return repr((sorted(self.columns), sorted(self.stages), swaps, settings)).encode()


def _overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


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
    seconds: float = 0.0
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    model_bytes: int | None = None
    changed_shares: dict[str, float] = field(default_factory=dict)  # by stage
