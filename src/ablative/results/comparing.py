"""Holding one audit against another, from what their folders store."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ablative.common.errors import InputError, listing
from ablative.records.changes import Changes, Overlap, PartChange, Status
from ablative.records.origin import Origin
from ablative.records.report import BASELINE, Report
from ablative.records.scores import Contribution, Kind
from ablative.results.differences import differences
from ablative.results.predictions import Predictions
from ablative.results.runs import Runs
from ablative.stats.change import Effect, Margins, Pairing, Sample, seed_margins, unpaired_margins
from ablative.stats.interval import TAIL, Scorer, t_quantile
from ablative.stats.losses import Predicted
from ablative.stats.metrics.functions import BLOCKS

Key = tuple[str, str]


class StoredVariant(NamedTuple):
    row: Contribution
    stored: Predictions

    @property
    def predicted(self) -> Predicted:
        return self.stored.of(*self.row.key)

    def effect(self, sample: Sample) -> Effect:
        usage = self.stored.settings.series[self.stored.positions[self.row.key]].usage
        return sample.effect(self.predicted, usage.scarcity)

    def widening(self, tail: float) -> float:
        """What takes its published interval to that level."""
        is_run = isinstance(self.stored, Runs)
        units = self.stored.scorer.fits if is_run else self.stored.scorer.independent_units
        degrees = min(BLOCKS, units) - 1
        return t_quantile(degrees, tail) / t_quantile(degrees, self.stored.settings.tail)


@dataclass(frozen=True)
class Audit:
    report: Report
    origin: Origin
    stored: Sequence[Predictions]  # for each of the report's studies

    @cached_property
    def variants(self) -> dict[Key, StoredVariant]:
        """An experiment's parts are named with their `across` values."""
        found: dict[Key, StoredVariant] = {}
        for study, stored in zip(self.report.studies, self.stored, strict=True):
            suffix = f" ({study.experiment.label})" if study.experiment and study.across else ""
            found |= {
                (row.kind, row.part + suffix): StoredVariant(row, stored) for row in study.variants
            }
        return found

    def row(self, key: Key) -> Contribution | None:
        return self.variants[key].row if key in self.variants else None

    @cached_property
    def sample(self) -> Sample | None:
        """Scored by today's rule, whatever the format. A folder lacks the user's own metric."""
        stored = self.stored[0]
        if self.report.experiment or stored.scoring.metric.name != stored.settings.metric:
            return None
        return Sample(Scorer(stored.scoring, stored.of(*BASELINE)), stored.row_numbers)


def refuse_unlike(old: Report, new: Report) -> None:
    for what, describe in (("targets", _targets), ("metrics", _metric)):
        if describe(old) != describe(new):
            raise InputError(
                f"These audits have different {what}, so their deltas cannot be compared: the old"
                f" one has {describe(old)}, and the new one {describe(new)}."
            )


def _targets(report: Report) -> str:
    if report.experiment:
        return "an experiment's own score"
    return f"{listing(sorted(report.targets), len(report.targets))} ({report.task})"


def _metric(report: Report) -> str:
    if report.experiment:
        better = "higher" if report.metrics[0].higher_is_better else "lower"
        return f"{report.metric} ({better} is better)"
    positive = report.metrics[0].positive
    return report.metric + ("" if positive is None else f" of the class '{positive}'")


def changes_between(old: Audit, new: Audit) -> Changes:
    both = ((k, old.variants[k], new.variants[k]) for k in new.variants if k in old.variants)
    tested = [(key, a, b) for key, a, b in both if _are_comparable(a.row, b.row)]
    # In the order of a file of predictions, which is read a piece at a time.
    tested.sort(key=lambda each: each[2].stored.positions[each[2].row.key])
    tail = TAIL / max(1, len(tested))  # Bonferroni's, so that all the intervals hold at once
    overlap, paired_by_seed = None, _have_same_runs(old.report, new.report)
    if old.sample and new.sample:
        pairing = Pairing(old.sample, new.sample)
        margins = {
            key: pairing.margins(a.effect(old.sample), b.effect(new.sample), tail)
            for key, a, b in tested
        }
        overlap = Overlap(
            old_rows=len(old.sample.numbers),
            new_rows=len(new.sample.numbers),
            shared_rows=pairing.shared_rows,
            is_paired=pairing.is_paired,
            has_same_splits=pairing.has_same_splits,
            fewest_fits=min(old.sample.scorer.fits, new.sample.scorer.fits),
        )
    elif paired_by_seed:
        margins = {
            key: seed_margins((a.stored.scorer, a.predicted), (b.stored.scorer, b.predicted), tail)
            for key, a, b in tested
        }
    else:
        margins = {
            key: unpaired_margins(a.row, b.row, (a.widening(tail), b.widening(tail)))
            for key, a, b in tested
        }
    keys = new.variants | old.variants
    return Changes(
        old=old.report,
        new=new.report,
        overlap=overlap,
        paired_by_seed=paired_by_seed,
        parts=[_part_change(key, old, new, margins.get(key)) for key in keys],
        differences=differences((old.report, old.origin), (new.report, new.origin)),
    )


def _have_same_runs(old: Report, new: Report) -> bool:
    """Whether both are experiments, with the same seeds and as many examples."""
    if not (old.experiment and new.experiment):
        return False
    pairs = ((a, b) for a in old.studies for b in new.studies if a.across == b.across)
    return old.experiment.seeds == new.experiment.seeds and all(a.rows == b.rows for a, b in pairs)


def _are_comparable(old: Contribution, new: Contribution) -> bool:
    return old.trained and new.trained and _have_same_members(old, new)


def _have_same_members(old: Contribution, new: Contribution) -> bool:
    """A set that an audit chose for itself keeps its name, whatever it holds."""
    if old.kind not in {Kind.GROUP, Kind.JOINT}:
        return True
    before, after = ({*row.columns, *row.stages, *(row.altered or [])} for row in (old, new))
    return before == after


def _part_change(key: Key, old: Audit, new: Audit, margins: Margins | None) -> PartChange:
    before, after = old.row(key), new.row(key)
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
