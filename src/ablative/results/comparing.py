"""Holding one audit against another, from what their folders store."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from ablative.common.errors import InputError, listing
from ablative.records.changes import Changes, Overlap, PartChange, Status
from ablative.records.origin import Origin
from ablative.records.report import BASELINE, Report
from ablative.records.scores import Contribution, Kind
from ablative.results.differences import differences
from ablative.results.predictions import Predictions
from ablative.stats.change import Effect, Margins, Pairing, Sample, unpaired_margins
from ablative.stats.interval import TAIL, Scorer, t_quantile
from ablative.stats.metrics.functions import BLOCKS

Key = tuple[str, str]


@dataclass(frozen=True)
class Audit:
    report: Report
    origin: Origin
    stored: Predictions

    @cached_property
    def rows(self) -> dict[Key, Contribution]:
        return {row.key: row for row in self.report.variants}

    @property
    def can_be_rescored(self) -> bool:
        """A folder does not hold a metric of the user's own."""
        return self.stored.scoring.metric.name == self.stored.settings.metric

    @cached_property
    def sample(self) -> Sample:
        """By today's rule, whatever the format."""
        scorer = Scorer(self.stored.scoring, self.stored.of(*BASELINE))
        return Sample(scorer, self.stored.row_numbers)

    def effect(self, key: Key) -> Effect:
        usage = self.stored.settings.series[self.stored.positions[key]].usage
        return self.sample.effect(self.stored.of(*key), usage.scarcity)

    def widening(self, tail: float) -> float:
        """What takes its published intervals to that level."""
        degrees = min(BLOCKS, self.sample.unit_count) - 1
        return t_quantile(degrees, tail) / t_quantile(degrees, self.stored.settings.tail)


def refuse_unlike(old: Report, new: Report) -> None:
    for what, describe in (("targets", _targets), ("metrics", _metric)):
        if describe(old) != describe(new):
            raise InputError(
                f"These audits have different {what}, so their deltas cannot be compared: the old"
                f" one has {describe(old)}, and the new one {describe(new)}."
            )


def _targets(report: Report) -> str:
    return f"{listing(sorted(report.targets), len(report.targets))} ({report.task})"


def _metric(report: Report) -> str:
    positive = report.metrics[0].positive
    return report.metric + ("" if positive is None else f" of the class '{positive}'")


def changes_between(old: Audit, new: Audit) -> Changes:
    # In the order of a file of predictions, which is read a piece at a time.
    in_both = (key for key in new.stored.positions if key in old.rows and key in new.rows)
    tested = [key for key in in_both if _are_comparable(old.rows[key], new.rows[key])]
    tail = TAIL / max(1, len(tested))  # Bonferroni's, so that all the intervals hold at once
    overlap = None
    if old.can_be_rescored and new.can_be_rescored:
        pairing = Pairing(old.sample, new.sample)
        margins = {key: pairing.margins(old.effect(key), new.effect(key), tail) for key in tested}
        overlap = Overlap(
            old_rows=len(old.sample.numbers),
            new_rows=len(new.sample.numbers),
            shared_rows=pairing.shared_rows,
            is_paired=pairing.is_paired,
            has_same_splits=pairing.has_same_splits,
        )
    else:
        widenings = old.widening(tail), new.widening(tail)
        margins = {key: unpaired_margins(old.rows[key], new.rows[key], widenings) for key in tested}
    return Changes(
        old=old.report,
        new=new.report,
        overlap=overlap,
        parts=[_part_change(key, old, new, margins.get(key)) for key in new.rows | old.rows],
        differences=differences((old.report, old.origin), (new.report, new.origin)),
    )


def _are_comparable(old: Contribution, new: Contribution) -> bool:
    return old.trained and new.trained and _have_same_members(old, new)


def _have_same_members(old: Contribution, new: Contribution) -> bool:
    """A set that an audit chose for itself keeps its name, whatever it holds."""
    if old.kind not in {Kind.GROUP, Kind.JOINT}:
        return True
    return {*old.columns, *old.stages} == {*new.columns, *new.stages}


def _part_change(key: Key, old: Audit, new: Audit, margins: Margins | None) -> PartChange:
    before, after = old.rows.get(key), new.rows.get(key)
    row = PartChange(
        kind=Kind(key[0]),
        part=key[1],
        status=Status.SAME,
        old_verdict=before.verdict if before else None,
        new_verdict=after.verdict if after else None,
        old_delta=before.delta if before else math.nan,
        new_delta=after.delta if after else math.nan,
    )
    if before is None:
        return replace(row, status=Status.CAME if _lacks(old, key, new) else Status.ONLY_NEW)
    if after is None:
        return replace(row, status=Status.WENT if _lacks(new, key, old) else Status.ONLY_OLD)
    if not _have_same_members(before, after):
        return replace(row, status=Status.OTHER_MEMBERS)
    if margins is None:  # a model that cannot run without the part has no delta
        return replace(row, status=Status.CHANGED) if before.trained != after.trained else row
    change = after.delta - before.delta
    low, high = change - margins.below, change + margins.above
    row = replace(row, change=change, change_low=low, change_high=high)
    if (low > 0 or high < 0) and not math.isclose(after.delta, before.delta):
        return replace(row, status=Status.CHANGED)
    return replace(row, status=Status.FLIPPED) if before.verdict != after.verdict else row


def _lacks(audit: Audit, key: Key, other: Audit) -> bool:
    """Whether its model has no such part, as opposed to leaving it untested."""
    (kind, part), report = key, audit.report
    if kind == Kind.FEATURE:
        return part not in report.features
    if kind not in {Kind.STAGE, Kind.MEMBER} or _is_same_preset(audit.origin, other.origin):
        return False
    if report.format == 1:  # which lists only the stages that it tested
        tests = audit.origin.config["ablate"]
        return isinstance(tests, dict) and tests["stages"] is True
    return part not in {stage.name for stage in report.stages}


def _is_same_preset(one: Origin, other: Origin) -> bool:
    """Its stages follow the table: one blank cell brings an imputer."""
    model = one.config.get("model")
    return isinstance(model, dict) and not model["source"] and model == other.config.get("model")
