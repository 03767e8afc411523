"""What differs between two audits."""

import math
from dataclasses import dataclass
from enum import StrEnum

from ablative.records.report import Report
from ablative.records.scores import Kind, Verdict


class Status(StrEnum):
    """In the order in which they are listed."""

    CHANGED = "changed"
    CAME = "came"  # into the model
    WENT = "went"
    FLIPPED = "flipped by chance"  # its verdict did, with no change shown in its delta
    OTHER_MEMBERS = "holds other parts"  # a set of the same name, which is not compared
    ONLY_NEW = "tested only in the new"
    ONLY_OLD = "tested only in the old"
    SAME = "no change shown"


@dataclass(frozen=True, kw_only=True)
class PartChange:
    """A number is NaN, and a verdict None, where an audit has none."""

    kind: Kind
    part: str
    status: Status
    old_verdict: Verdict | None
    new_verdict: Verdict | None
    old_delta: float
    new_delta: float
    change: float = math.nan
    change_low: float = math.nan
    change_high: float = math.nan

    @property
    def changed(self) -> bool:
        return self.status in {Status.CHANGED, Status.CAME, Status.WENT}


@dataclass(frozen=True)
class Difference:
    topic: str  # data, model, config or versions
    what: str
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Of the rows that the two audits scored."""

    old_rows: int
    new_rows: int
    shared_rows: int
    is_paired: bool
    has_same_splits: bool
    fewest_fits: int  # of either


@dataclass(frozen=True, kw_only=True)
class Changes:
    old: Report
    new: Report
    overlap: Overlap | None  # None for experiments, and for a metric whose code is not at hand
    paired_by_seed: bool
    parts: list[PartChange]
    differences: list[Difference]

    @property
    def is_paired(self) -> bool:
        return self.overlap.is_paired if self.overlap else self.paired_by_seed

    def having(self, *statuses: Status) -> list[PartChange]:
        return [row for row in self.parts if row.status in statuses]
