"""Removing parts cumulatively."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from ablative.analyses.contributions import Contributions, score_parts
from ablative.analyses.plan import Plan, rungs_of, works_for
from ablative.analyses.protocol import Analysis
from ablative.analyses.workload import Pace, Workload
from ablative.engine.engine import Engine
from ablative.engine.names import Part, altering_parts, compatible
from ablative.engine.variant import H0
from ablative.records.report import Report
from ablative.records.scores import STAGE_KINDS, Kind, Scored
from ablative.report import axes
from ablative.report.blocks import Cell, Section, Table, combined_cell
from ablative.report.wording import metric_name
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KIND = "ladder"
LOSSES = ("delta", "increment")
NO_CELL = Cell("", math.nan)


@dataclass(frozen=True, kw_only=True)
class Rung(Scored):
    step: int
    removed: str = ""
    error_low: float = math.nan
    error_high: float = math.nan
    increment: float = math.nan  # what it loses against the rung before it
    increment_low: float = math.nan
    increment_high: float = math.nan

    @property
    def label(self) -> str:
        return f"+ {self.removed}" if self.step else "nothing (the full model)"

    def measured(self, h0: Scorer, previous: Scorer, predicted: Predicted) -> Self:
        low, high = h0.error_interval(predicted)
        rung = replace(self, error_low=low, error_high=high)
        if not self.step:
            return rung
        rise = previous.compare(predicted)
        return replace(rung, increment=rise.delta, increment_low=rise.low, increment_high=rise.high)


@dataclass(frozen=True, kw_only=True)
class Ladder(Analysis):
    COLUMNS = ("step", "removed", *with_limits("error", "delta", "increment"), "verdict", "note")

    order: str
    steps: list[Rung]

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        study = engine.study
        rungs = len(plan.ladder) or len([*study.names, *study.stages, *altering_parts(study)])
        fits = rungs * len(study.design.splits)
        return Workload(fits, fits * pace.drop, most_batches=rungs)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        order = plan.ladder or _least_useful_first(score_parts(engine, plan), plan)
        engine.compute(works_for(engine.study, rungs_of(order)[batch::count]))

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        board, order = table.board, plan.ladder or _least_useful_first(table, plan)
        board.engine.settle(works_for(board.study, rungs_of(order)))
        steps, removed, previous = [], H0, board.scorer
        for step, part in enumerate([None, *order]):
            variant = rungs_of([part], removed)[0] if part else H0
            scored, fits = board.score(table.usages.series(KIND, str(step), variant))
            rung = Rung(**vars(scored), step=step, removed=part.name if part else "")
            if rung.trained:
                predicted = board.predicted(fits)
                rung = rung.measured(board.scorer, previous, predicted)
                removed, previous = variant, board.scorer.against(predicted)
            else:  # this part has to stay, so the later rungs keep it
                board.engine.settle(works_for(board.study, rungs_of(order[step:], removed)))
            steps.append(rung)
        return cls(order="given" if plan.ladder else "chosen from the results", steps=steps)

    def recomputed(self, stored: Predictions) -> Self:
        steps, previous = [], stored.scorer
        for rung in self.steps:
            rung = stored.rescored(rung, KIND, str(rung.step))
            if rung.trained:
                predicted = stored.of(KIND, str(rung.step))
                rung = rung.measured(stored.scorer, previous, predicted)
                previous = previous.against(predicted)
            steps.append(rung)
        return replace(self, steps=steps)

    def section(self, report: Report) -> Section:
        metric = metric_name(report.metric)
        headings = ["Removed so far", metric, "Against the full model", "This step", "Note"]
        rows = [
            [
                Cell(rung.label, rung.step),
                combined_cell(rung, "error"),
                *(combined_cell(rung, key) if rung.step else NO_CELL for key in LOSSES),
                Cell(rung.note if rung.trained else f"put back for the later steps: {rung.note}"),
            ]
            for rung in self.steps
        ]
        question = (
            "What is lost as parts are taken away one after another? Each step lacks its own part"
            " and all those above it."
        )
        order = "The order is yours."
        if self.order != "given":
            order = "The order was chosen from the results, least useful first, which flatters the"
            order += " early steps."
        return Section("Ladder", [question, order], Table(headings, rows))

    def plot(self, report: Report) -> "Figure":
        steps = [rung for rung in self.steps if rung.trained]
        places = [*range(0, len(steps) - 1, math.ceil(len(steps) / axes.MOST_ROWS)), len(steps) - 1]
        labels = [steps[0].label]
        for before, place in pairwise(places):
            between = place - before - 1  # steps that have no room in the plot
            labels.append(steps[place].label + (f" and {between} more" if between else ""))
        steps = [steps[place] for place in places]
        figure, plot = axes.labelled_rows(labels, right=0.3)
        errors, bars = [rung.error for rung in steps], axes.bars(steps, "error")
        plot.errorbar(errors, range(len(steps)), xerr=bars, fmt="o-", color=axes.BLUE)
        plot.set_xlabel(f"test {metric_name(report.metric)}")
        text = "Removed so far: each step also lacks all the parts above it."
        if not math.isnan(mean := report.baseline.mean_only_error):
            plot.axvline(mean, color=axes.ink(), linestyle="--")
            text += " Dashed: predicting the mean."
        axes.title(figure, text)
        return figure


def _least_useful_first(table: Contributions, plan: Plan) -> list[Part]:
    """Down to the last feature."""
    kinds = {Kind.FEATURE, *STAGE_KINDS}
    parts = [part for part in plan.parts if part.kind in kinds and table.row(part).trained]
    parts.sort(key=lambda part: table.row(part).delta)
    last_members = {p.name.rpartition("__")[0]: p for p in parts if p.kind == Kind.MEMBER}
    order, altered, left = [], H0, len(table.study.names)
    for part in compatible(p for p in parts if p not in last_members.values()):  # one has to stay
        if part.kind != Kind.FEATURE:
            if altered.includes(part.variant):  # it went with its stage
                continue
            altered = altered.plus(part.variant)
        order.append(part)
        left -= len(part.variant.columns)
        if part.variant.columns and not left:
            break
    return order
