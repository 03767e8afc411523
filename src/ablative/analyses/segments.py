"""Every variant, scored within each segment from the stored predictions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ablative.analyses.contributions import Contributions
from ablative.analyses.harms import SegmentCheck, alarm_rate, is_checked
from ablative.analyses.plan import Plan
from ablative.analyses.protocol import Analysis
from ablative.common.errors import listing
from ablative.data.segments import LEAST_ROWS, POOLED, Segmentation, label
from ablative.records.report import Report
from ablative.records.scores import DISPENSABLE, Contribution, Kind, Scored, Verdict
from ablative.report.blocks import Answer, Cell, Section, Table, combined_cell
from ablative.report.heat_map import heat_map
from ablative.report.wording import counted, metric_name, spoken
from ablative.results.predictions import Predictions, SeriesInfo
from ablative.results.tables import with_limits
from ablative.stats.losses import Predicted
from ablative.stats.segments import SegmentScorer, grouped, segment_scorer
from ablative.stats.verdict import judge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_SCORE, ONE_GROUP = "no score on these rows", "one group or period, so no interval"


@dataclass(frozen=True, kw_only=True)
class Segment:
    segment: str  # the column
    value: str
    rows: int

    @property
    def label(self) -> str:
        return label(self.segment, self.value)


@dataclass(frozen=True, kw_only=True)
class OwnScore(Segment):
    """H0's."""

    error: float = math.nan
    error_low: float = math.nan
    error_high: float = math.nan


@dataclass(frozen=True, kw_only=True)
class SegmentScore(Segment, Scored):
    kind: Kind
    part: str


@dataclass(frozen=True, kw_only=True)
class Segments(Analysis):
    COLUMNS = (
        *("segment", "value", "rows", "kind", "part", "error"),
        *(*with_limits("delta"), "verdict", "note"),
    )

    alarm_rate: float  # for each part
    baselines: list[OwnScore]
    steps: list[SegmentScore]

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        empty = cls(alarm_rate=alarm_rate(table.study, plan), baselines=[], steps=[])
        return empty.recomputed(table.board.predictions())

    def recomputed(self, stored: Predictions) -> Self:
        baselines, steps = [], []
        for column in stored.segments:
            scorers = dict(_scorers(stored, column))
            baselines += [_own_score(segment, scorer) for segment, scorer in scorers.items()]
            cells: dict[Segment, list[SegmentScore]] = {segment: [] for segment in scorers}
            for series in stored.settings.series:
                if series.kind in set(Kind):
                    scored = stored.scorer.as_scored(stored.of(series.kind, series.part))
                    for segment, scorer in scorers.items():
                        cells[segment].append(_cell(segment, scorer, series, scored))
            steps += [cell for own in cells.values() for cell in own]
        return replace(self, baselines=baselines, steps=steps)

    def rechecked(self, rows: list[Contribution], stored: Predictions) -> list[Contribution]:
        """The rows, with the segments that the predictions show each to harm.

        Harm to a feature's rarer values is kept as it is, since the features are not stored.
        """
        check = SegmentCheck(stored.scorer, stored.segments, self.alarm_rate)
        given, again = {own.label for own in self.baselines}, []
        for row in rows:
            harms = check.harmed(stored.of(*row.key)) if is_checked(row) else []
            harms += [name for name in row.harms or [] if name not in given]
            again.append(replace(row, harms=harms or None))
        return again

    def _needed_by(self, report: Report) -> dict[str, list[str]]:
        """The dispensable parts that each segment cannot do without."""
        parts: dict[str, list[str]] = {own.label: [] for own in self.baselines}
        for row in report.variants:
            for name in parts.keys() & (row.harms or []):
                parts[name].append(spoken(*row.key))
        return parts

    def answers(self, report: Report) -> list[Answer]:
        harmed = [name for name, parts in self._needed_by(report).items() if parts]
        count = counted(len(self.baselines), "segment")
        if harmed:
            text = f"Of {count}, {listing(harmed)} would be harmed by a removal that looks safe."
            return [Answer("Segments", Verdict.NEEDED, text)]
        if len(self.baselines) == len({own.segment for own in self.baselines}):
            text = (
                f"No column divides the scored rows into segments of {LEAST_ROWS} or more, so no"
                " segment could be checked."
            )
            return [Answer("Segments", Verdict.INCONCLUSIVE, text)]
        if not (dispensable := {row.key for row in report.variants if row.can_go}):
            return []  # there is no removal to speak of
        cells = [cell for cell in self.steps if (cell.kind, cell.part) in dispensable]
        unsettled = {cell.label for cell in cells if cell.verdict not in DISPENSABLE}
        text = f"No dispensable part is shown to harm any of {count}."
        if unsettled:
            text += f" In {len(unsettled):,} of them the data cannot rule that out."
        return [Answer("Segments", Verdict.INCONCLUSIVE if unsettled else Verdict.REMOVABLE, text)]

    def section(self, report: Report) -> Section:
        needs = self._needed_by(report)
        rows = [
            [
                Cell(own.label),
                Cell(f"{own.rows:,}", own.rows),
                combined_cell(own, "error"),
                Cell(listing(needs[own.label])),
            ]
            for own in self.baselines
        ]
        score = f"Full model's {metric_name(report.metric)}"
        paragraphs = [
            "Who would lose by a removal? Every variant is scored again within each segment, and"
            " held to the tolerance of the whole study. The last column has the parts that are"
            " dispensable on average, but that the segment is shown to need.",
            "That column allows for the number of cells. The verdicts in segments.csv do not, so a"
            f" few of them will be wrong by chance. Values on under {LEAST_ROWS} scored rows are"
            f" pooled as {POOLED}, and left out if the pool is that small too.",
        ]
        return Section("Segments", paragraphs, Table(["Segment", "Rows", score, "Needs"], rows))

    def plot(self, report: Report) -> "Figure":
        deltas = {(cell.label, (str(cell.kind), cell.part)): cell.delta for cell in self.steps}
        return heat_map(report, [own.label for own in self.baselines], deltas)


def _scorers(
    stored: Predictions, column: Segmentation
) -> Iterator[tuple[Segment, SegmentScorer | None]]:
    whole = stored.scorer
    groups = grouped(column.codes[whole.rows], len(column.values))
    for value, positions in zip(column.values, groups, strict=True):
        scorer = segment_scorer(whole, positions)
        rows = scorer.scored_rows if scorer else len(set(whole.rows[positions]))
        yield Segment(segment=column.name, value=value, rows=rows), scorer


def _own_score(segment: Segment, scorer: SegmentScorer | None) -> OwnScore:
    own = OwnScore(**vars(segment))
    if scorer is None or math.isnan(scorer.baseline_error):
        return own
    own = replace(own, error=scorer.metric.shown(scorer.baseline_error))
    if scorer.independent_units < 2:
        return own
    low, high = scorer.error_interval(scorer.baseline)
    return replace(own, error_low=low, error_high=high)


def _cell(
    segment: Segment, scorer: SegmentScorer | None, series: SeriesInfo, scored: Predicted
) -> SegmentScore:
    cell = SegmentScore(
        **vars(segment), kind=Kind(series.kind), part=series.part, verdict=Verdict.INCONCLUSIVE
    )
    if scorer and (found := scorer.compared(scored)):
        verdict, note = judge(found, scorer, series.usage)
        cell = replace(cell, verdict=verdict, note=note, error=found.value)
        return replace(cell, delta=found.delta, delta_low=found.low, delta_high=found.high)
    if scorer is None or math.isnan(delta := scorer.delta_of(scored)):
        return replace(cell, note=NO_SCORE)
    error = scorer.metric.shown(scorer.baseline_error + delta)
    return replace(cell, note=ONE_GROUP, error=error, delta=delta)
