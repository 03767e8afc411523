"""Removals that are harmless on average, but cost some of the rows more than the tolerance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import Plan
from ablative.analyses.rare_values import rare_rows
from ablative.common.errors import listing
from ablative.data.segments import LEAST_ROWS, Segmentation, label
from ablative.engine.names import Part
from ablative.engine.study import Study
from ablative.engine.variant import Variant
from ablative.records.report import Finding, finding
from ablative.records.scores import DISPENSABLE, STAGE_KINDS, Contribution, Kind, Verdict
from ablative.report.wording import spoken
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted
from ablative.stats.segments import (
    Losses,
    LossTest,
    RowSets,
    SegmentScorer,
    by_row_losses,
    grouped,
    segment_scorer,
)

SEGMENT_HARMED, HARMS_A_SEGMENT = "segment-harmed", "a segment needs it"
FALSE_ALARMS = 0.05  # of studies; half for the given segments, and half for rare values
MOST_FINDINGS = 10  # further harmed parts share one


def alarm_rate(study: Study, plan: Plan) -> float:
    """The chance of a false alarm that each part is allowed, in each of the two checks."""
    return FALSE_ALARMS / 2 / (len(plan.parts) or len(study.names))


class SegmentCheck:
    """Which of the given segments a model's predictions are shown to harm."""

    def __init__(self, scorer: Scorer, segments: Sequence[Segmentation], rate: float) -> None:
        self.scorer, self.segments, self.rate = scorer, segments, rate
        self.test, self.scored = LossTest(by_row_losses(scorer)), np.unique(scorer.rows)
        self._has_own_metric = self.test.scorer is not scorer
        tests = sum(len(own.values) for own in segments) * (2 if self._has_own_metric else 1)
        self._tail = rate / max(1, tests)

    def harmed(self, predicted: Predicted, losses: Losses | None = None) -> list[str]:
        losses = losses or self.test.losses(predicted)
        found = [name for sets in self._sets for name in self.test.harmed(sets, losses)]
        if self._has_own_metric and self.segments:
            scored = self.scorer.as_scored(predicted)
            found += [
                name
                for name, own in self._scorers.items()
                if name not in found
                and own.delta_of(scored) > own.tolerance
                and own.is_harmed(scored, self._tail, own.sway_of_a_score)
            ]
        return found

    @cached_property
    def _sets(self) -> list[RowSets]:
        sets = []
        for own in self.segments:
            groups = zip(own.labels, grouped(own.codes[self.scored], len(own.values)), strict=True)
            # A search scores fewer rows than the study does.
            if rows := {name: self.scored[at] for name, at in groups if len(at) >= LEAST_ROWS}:
                sets.append(self.test.sets(list(rows), list(rows.values()), self._tail))
        return sets

    @cached_property
    def _scorers(self) -> dict[str, SegmentScorer]:
        tested, scorers = {name for sets in self._sets for name in sets.labels}, {}
        for own in self.segments:
            groups = grouped(own.codes[self.scorer.rows], len(own.values))
            for name, positions in zip(own.labels, groups, strict=True):
                if name in tested and (scorer := segment_scorer(self.scorer, positions)):
                    scorers[name] = scorer
        return scorers


class HarmCheck:
    """The given segments, and the rarer values of whichever features are removed."""

    def __init__(self, scorer: Scorer, study: Study, plan: Plan) -> None:
        self._study = study
        self._given = SegmentCheck(scorer, study.segments, alarm_rate(study, plan))
        self._rare: dict[int, RowSets | None] = {}
        self.checked: set[tuple[str, str]] = set()  # the rows that `mark_harmed` has seen

    def harmed(self, predicted: Predicted, removed: Variant) -> list[str]:
        """The segments that are shown to lose more than the tolerance by these predictions."""
        test = self._given.test
        losses = test.losses(predicted)
        found = self._given.harmed(predicted, losses)
        for position in sorted(removed.columns):
            if sets := self._rare_sets(position):
                found += test.harmed(sets, losses)
        return found

    def _rare_sets(self, position: int) -> RowSets | None:
        if position not in self._rare:
            given, self._rare[position] = self._given, None
            if found := rare_rows(self._study.column(position), given.scored):
                labels = [label(self._study.names[position], what) for what, _ in found]
                rows = [own for _, own in found]
                self._rare[position] = given.test.sets(labels, rows, given.rate / len(found))
        return self._rare[position]


def is_checked(row: Contribution) -> bool:
    return row.verdict in DISPENSABLE and row.verdict != Verdict.NO_EFFECT


def mark_harmed(table: Contributions, check: HarmCheck) -> list[Finding]:
    """Set `harms` on the dispensable rows that have not been checked yet."""
    board, harmed = table.board, []
    for series in board.series:
        row = table.rows.get((series.kind, series.part))
        if row and is_checked(row) and row.key not in check.checked:
            check.checked.add(row.key)
            predicted = board.predicted(board.fits(series.runs, series.plain_runs))
            removed = table.study.backend.inputs_changed(series.runs[0][1])
            if harms := check.harmed(predicted, removed):
                harmed.append(table.put(replace(row, harms=harms).noted(HARMS_A_SEGMENT)))
    return harm_findings(harmed)


def harmed_parts(table: Contributions, plan: Plan) -> list[Part]:
    """The single parts that a simpler model must keep."""
    kinds = {Kind.FEATURE, *STAGE_KINDS}
    return [part for part in plan.parts if part.kind in kinds and table.row(part).harms]


def harm_findings(harmed: Sequence[Contribution]) -> list[Finding]:
    alone = [[row] for row in harmed[:MOST_FINDINGS]]
    return [_finding(rows) for rows in (*alone, harmed[MOST_FINDINGS:]) if rows]


def _finding(rows: Sequence[Contribution]) -> Finding:
    parts = [row.part for row in rows]
    segments = dict.fromkeys(name for row in rows for name in row.harms or [])
    message = (
        f"Doing without {listing(spoken(*row.key) for row in rows)} is harmless on average, but is"
        f" shown to cost more than the tolerance on the rows of {listing(segments)}."
    )
    return finding(SEGMENT_HARMED, parts, message, "So it is not recommended.")
