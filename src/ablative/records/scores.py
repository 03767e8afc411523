"""A model's error against H0's, and what each part contributes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

Scores = dict[str, dict[str, float]]  # accuracy, R² and the like, for each target
KEEP, CHOSEN_HERE = "keep if the others go", "chosen on the same rows"
CHOSEN_APART = "confirmed apart from the search"


class Kind(StrEnum):
    FEATURE = "feature"
    GROUP = "group"
    STAGE = "stage"
    MEMBER = "member"
    REPLACEMENT = "replacement"
    SETTING = "setting"
    SOURCE = "source"
    JOINT = "joint"


class Verdict(StrEnum):
    NEEDED = "needed"
    REQUIRED = "required"
    INCONCLUSIVE = "inconclusive"
    REMOVABLE = "removable"
    HARMFUL = "harmful"
    NO_EFFECT = "no-effect"


DISPENSABLE = frozenset({Verdict.REMOVABLE, Verdict.HARMFUL, Verdict.NO_EFFECT})
STAGE_KINDS = frozenset({Kind.STAGE, Kind.MEMBER, Kind.REPLACEMENT, Kind.SETTING})
SINGLE_KINDS = STAGE_KINDS | {Kind.FEATURE}


@dataclass(frozen=True)
class PartName:
    kind: Kind
    part: str


@dataclass(frozen=True, kw_only=True)
class Scored:
    """The numbers are NaN if the model could not be trained."""

    verdict: Verdict
    note: str = ""
    error: float = math.nan  # the metric as users know it, which may be a score such as AUC
    delta: float = math.nan
    delta_low: float = math.nan
    delta_high: float = math.nan
    relative: float = math.nan
    sd: float = math.nan  # of the model's own score, over the folds or seeds
    fold_deltas: list[float] = field(default_factory=list)
    limited_by: str | None = None  # what an open verdict lacks: rows, groups or repeats
    rows_to_settle: int | None = None
    groups_to_settle: int | None = None
    repeats_to_settle: int | None = None
    seeds_to_settle: int | None = None  # of an experiment, in all

    @property
    def trained(self) -> bool:
        return self.verdict != Verdict.REQUIRED

    def noted(self, note: str) -> Self:
        return replace(self, note=f"{self.note}; {note}" if self.note else note)

    def rescored(self, again: "Scored") -> Self:
        """With other numbers. Notes that were added to the verdict's own stay."""
        note = self.note if self.note.startswith(again.note) else again.note
        return replace(self, **vars(replace(again, note=note)))


@dataclass(frozen=True, kw_only=True)
class Contribution(Scored):
    kind: Kind
    part: str
    share: float = math.nan
    covered_by: list[str] | None = None
    columns: list[str] = field(default_factory=list)  # that the variant lacks
    stages: list[str] = field(default_factory=list)
    replaced: list[str] | None = None  # a stage, and what took its place
    altered: list[PartName] | None = None  # the settings and replacements that it holds
    changes: list[str] | None = None  # each parameter that differs from H0's, in words
    harms: list[str] | None = None  # the segments that lose more than the tolerance without it
    masked: bool = False
    cost: float | None = None
    scores: Scores | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.part

    @property
    def size(self) -> int:
        """How many single parts it does without."""
        return len(self.columns) + len(self.stages) + len(self.altered or [])

    def holds(self, other: "Contribution") -> bool:
        """Whether it does without all that the other does without."""
        return (
            set(other.columns) <= set(self.columns)
            and set(other.stages) <= set(self.stages)
            and set(other.altered or []) <= set(self.altered or [])
        )

    @property
    def can_go(self) -> bool:
        return self.verdict in DISPENSABLE and not self.harms


@dataclass(frozen=True, kw_only=True)
class ByMetric:
    metric: str
    kind: Kind
    part: str
    value: float = math.nan
    delta: float = math.nan
    delta_low: float = math.nan
    delta_high: float = math.nan
    verdict: Verdict


def by_metric(metric: str, row: Contribution, scored: Scored | None = None) -> ByMetric:
    """`scored` is the row's part by that metric, unless the row itself is."""
    own = scored or row
    return ByMetric(
        metric=metric,
        kind=row.kind,
        part=row.part,
        value=own.error,
        delta=own.delta,
        delta_low=own.delta_low,
        delta_high=own.delta_high,
        verdict=own.verdict,
    )


@dataclass(frozen=True, kw_only=True)
class Resources:
    kind: str
    part: str
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    model_bytes: int | None = None
    method: str = ""
    compute_seconds: float = 0.0
    promise: str = ""  # how the method's predictions compare with a plain refit's


def ranked(rows: Iterable[Contribution]) -> list[Contribution]:
    """By kind, then from the most needed down, with shares of each kind's positive deltas."""
    rows, totals = list(rows), defaultdict[Kind, float](float)
    for row in rows:
        totals[row.kind] += row.delta if row.delta > 0 else 0.0
    shared = (
        replace(row, share=max(row.delta, 0.0) / (totals[row.kind] or 1)) if row.trained else row
        for row in rows
    )
    order = list(Kind)
    return sorted(shared, key=lambda row: (order.index(row.kind), most_needed_first(row)))


def most_needed_first(row: Scored) -> float:
    return -row.delta if row.trained else math.inf
