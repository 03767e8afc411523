"""The one set of parts that a report advises to drop."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from ablative.records.scores import SINGLE_KINDS, Contribution, Kind, PartName, Verdict

RECOMMENDED = "the recommended set"  # its row's name, unless another row holds just that set
Key = tuple[str, str]  # a row's kind and part


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    drop: list[PartName]
    confirmed: bool  # on rows that played no part in choosing the set
    row: PartName | None = None  # among the contributions
    delta: float = math.nan
    delta_low: float = math.nan
    delta_high: float = math.nan
    goes_with: dict[str, list[str]] = field(default_factory=dict)  # by stage: what it goes with
    cost: float | None = None  # of what is left, where the user gave costs
    cost_before: float | None = None

    @classmethod
    def of(cls, row: Contribution, kinds: Mapping[str, Kind], *, confirmed: bool) -> Self:
        """`kinds` says which names are of members rather than of stages."""
        drop = [PartName(Kind.FEATURE, name) for name in row.columns]
        drop += [PartName(kinds.get(name, Kind.STAGE), name) for name in row.stages]
        return cls(
            drop=[*drop, *(row.altered or [])],
            confirmed=confirmed,
            row=PartName(row.kind, row.part),
            delta=row.delta,
            delta_low=row.delta_low,
            delta_high=row.delta_high,
        )

    def names(self, *kinds: Kind) -> list[str]:
        return [one.part for one in self.drop if one.kind in kinds]

    @cached_property
    def keys(self) -> frozenset[Key]:
        return frozenset((one.kind, one.part) for one in self.drop)

    def is_row(self, row: Contribution) -> bool:
        return self.row == PartName(row.kind, row.part)


NOTHING = Recommendation(drop=[], confirmed=False)


def largest_set(rows: Collection[Contribution]) -> Contribution | None:
    """The row that lacks most among those that can go, and that spare what must stay."""
    staying = [row for row in rows if row.kind in SINGLE_KINDS and _must_stay(row)]
    columns = {name for row in staying for name in row.columns}
    stages = {name for row in staying if not row.columns for name in row.stages}
    altered = {name for row in staying for name in row.altered or []}
    candidates = [
        row
        for row in rows
        if row.can_go
        and row.size
        and columns.isdisjoint(row.columns)
        and stages.isdisjoint(row.stages)
        and altered.isdisjoint(row.altered or [])
    ]
    return max(candidates, key=lambda r: (r.size, -r.delta_high), default=None)


def _must_stay(row: Contribution) -> bool:
    return bool(row.harms) or row.verdict == Verdict.NEEDED
