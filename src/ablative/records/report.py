"""All that a study has found. Every table and page is made from a `Report`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ablative.records.experiment import AcrossValue, Experiment
from ablative.records.recommendation import NOTHING, Recommendation
from ablative.records.scores import ByMetric, Contribution, Kind, Resources, Scores, Verdict

if TYPE_CHECKING:
    from ablative.analyses.protocol import Analysis

BASELINE = "baseline", "H0"  # H0's kind and part
VOIDING = frozenset({"target-leak", "no-better-than-mean"})
AUTO_OF_ERROR, AUTO_OF_LEAD = 0.01, 0.05  # the default tolerance is the smaller of these shares


@dataclass(frozen=True)
class Finding:
    code: str
    parts: list[str]
    message: str
    voids: bool  # the ranking says nothing of use


def finding(code: str, parts: list[str], message: str, fix: str) -> Finding:
    return Finding(code, parts, f"{message} {fix}", voids=code in VOIDING)


@dataclass(frozen=True, kw_only=True)
class GateRule:
    rule: str  # needed or not_needed
    parts: list[str]
    kind: Kind | None = None  # of the row that was judged
    passed: bool
    verdict: Verdict
    why: str


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """H0's errors, as RMS and by the study's metric."""

    rms: float = math.nan
    mean_only_rms: float = math.nan
    train_rms: float = math.nan
    error: float
    mean_only_error: float = math.nan
    train_error: float = math.nan
    sd: float = math.nan  # over the folds or seeds
    low: float = math.nan
    high: float = math.nan
    mean_only_delta_low: float = math.nan
    scores: Scores


@dataclass(frozen=True, kw_only=True)
class MetricInfo:
    name: str
    value: float  # H0's
    perfect: float = 0.0
    higher_is_better: bool = False
    tolerance: float
    positive: str | None = None  # the class that it is about
    given: str | None = None  # what a function gets from a classifier: labels or ranks


@dataclass(frozen=True)
class Recalibration:
    """The class whose probability was furthest above its rate."""

    label: str | bool | int | float
    mean_probability: float
    rate: float


@dataclass(frozen=True)
class StageInfo:
    kind: Kind
    name: str
    label: str
    is_branch: bool


@dataclass(frozen=True)
class ShortcutCheck:
    """How many variants used it, and how many of those were checked."""

    name: str
    variants: int
    refitted: int  # on at least one split; this depends on how long the fits took
    certified: int  # on every split


@dataclass(frozen=True)
class Shortcuts:
    used: list[ShortcutCheck] = field(default_factory=list)
    off: list[str] = field(default_factory=list)  # why others did not run


@dataclass(frozen=True, kw_only=True)
class Summary:
    format: int
    rows: int
    features: list[str]
    targets: list[str]
    task: str
    estimator: str
    metric: str
    metrics: list[MetricInfo]  # the one that decides, then any others
    tolerance: float
    tolerance_setting: str | float
    recalibration: Recalibration | None
    familywise: bool
    seed: int
    design: str
    baseline: Baseline
    findings: list[Finding]
    gate: list[GateRule]
    stages: list[StageInfo]
    recommendation: Recommendation = NOTHING
    parameters: dict[str, str] = field(default_factory=dict)  # the model's, by path
    class_counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by target and class
    experiment: Experiment | None = None

    @property
    def across(self) -> dict[str, AcrossValue]:
        return self.experiment.across if self.experiment else {}

    @property
    def label(self) -> str:
        """The `across` values, such as "dataset=wine"."""
        return self.experiment.label if self.experiment else ""


@dataclass(frozen=True, kw_only=True)
class Report(Summary):
    variants: list[Contribution]
    by_metric: list[ByMetric]
    resources: list[Resources]
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    analyses: Mapping[str, "Analysis"] = field(default_factory=dict)  # by name in the registry
    others: list["Report"] = field(default_factory=list)  # for an experiment's other `across`

    @property
    def studies(self) -> list["Report"]:
        """A report for each combination of `across` values. Any other study is just itself."""
        return [replace(self, others=[]), *self.others] if self.others else [self]

    @cached_property
    def resources_of(self) -> dict[tuple[str, str], Resources]:
        return {(row.kind, row.part): row for row in self.resources}

    @property
    def voiding(self) -> list[Finding]:
        return [found for found in self.findings if found.voids]

    @property
    def gate_voided(self) -> bool:
        """With a leak, or a model that has learnt nothing, every other part looks dispensable."""
        return bool(self.voiding) and any(rule.rule == "not_needed" for rule in self.gate)

    def distance(self, value: float) -> float:
        """From a perfect score."""
        deciding = self.metrics[0]
        return deciding.perfect - value if deciding.higher_is_better else value - deciding.perfect

    def of_kind(self, *kinds: Kind) -> list[Contribution]:
        return [row for row in self.variants if row.kind in kinds]
