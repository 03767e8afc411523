"""The cheapest model within the tolerance. The search is treated as a learner, and so is nested."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ablative.analyses.contributions import Contributions
from ablative.analyses.harms import HARMS_A_SEGMENT, harmed_parts
from ablative.analyses.nesting import NestedSearch
from ablative.analyses.plan import Plan
from ablative.analyses.scoreboard import Series, predict
from ablative.analyses.simplify_search import Costs, PartSearch, Step
from ablative.analyses.workload import Pace
from ablative.common.arrays import Array
from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.config.load import as_yaml, metric_with_files_moved
from ablative.config.schema import Config
from ablative.engine.engine import Engine, Work
from ablative.engine.names import altered_in, altering_parts
from ablative.engine.study import Study
from ablative.engine.variant import H0, Variant
from ablative.records.report import BASELINE, Report
from ablative.records.scores import DISPENSABLE, Scored, Verdict
from ablative.report import axes
from ablative.report.blocks import Section, Table, text_rows
from ablative.report.wording import MEASURES, changes_by, metric_name, with_interval
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.runtime.registry import SIMPLIFIED_CONFIG, SIMPLIFIED_MODEL
from ablative.stats.verdict import Usage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEY = "simplified", "simplified"
FITS_FOR_EACH_PART, SHARE_REFITTED = 6, 0.25  # in a typical search
MOST_NAMES = 60
CARRIED_KEYS = ["target", "task", "weights", "fit_params", "split", "seed"]
CARRIED_KEYS += ["metric", "tolerance", "recalibrate", "segments"]


@dataclass(frozen=True, kw_only=True)
class PathStep:
    """A model on the delivering search's way, as that search scored it."""

    step: int
    removed: list[str]
    features: int
    cost: float
    error: float
    delta: float
    delta_low: float
    delta_high: float


@dataclass(frozen=True, kw_only=True)
class Simplify(NestedSearch[list[Step]], Scored):
    COLUMNS = ("step", "removed", "features", "cost", "error", *with_limits("delta"))

    features: list[str]
    removed: list[str]
    confirmed: bool
    cost: float
    cost_before: float
    cost_unit: str
    steps: list[PathStep]

    @classmethod
    def search(cls, engine: Engine, rows: Array, plan: Plan) -> list[Step]:
        return PartSearch(engine, rows, plan).run()

    @classmethod
    def effort(cls, study: Study, pace: Pace) -> tuple[int, float]:
        parts = len([*study.names, *study.stages, *altering_parts(study)])
        return FITS_FOR_EACH_PART * parts, pace.drop + SHARE_REFITTED * pace.refit

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        study, engine = table.study, table.board.engine
        outer, path = cls.nested(
            engine, replace(plan, keep=[*plan.keep, *harmed_parts(table, plan)])
        )
        costs, variant = Costs(study, plan), path[-1].variant
        scored = _confirm(table, variant, [own[-1].variant for own in outer])
        if not study.is_experiment:  # whose code gives scores, and no model
            refit = engine.fit(study.design.splits[0], variant, plain=True)
            table.models[SIMPLIFIED_MODEL] = study.backend.deliver(variant, like=refit)
        dropped = [study.names[position] for position in sorted(variant.columns)]
        altered = [part.name for part in altered_in(study, variant)]
        return cls(
            **vars(scored),
            features=[name for n, name in enumerate(study.names) if n not in variant.columns],
            removed=[*dropped, *study.backend.stages_gone(variant), *altered],
            confirmed=table.confirmed is not None,
            cost=costs.of(variant),
            cost_before=costs.of(H0),
            cost_unit="your costs" if plan.costs else "parts",
            steps=[
                PathStep(
                    step=n,
                    removed=step.removed,
                    features=len(study.names) - len(step.variant.columns),
                    cost=costs.of(step.variant),
                    error=step.outcome.value,
                    delta=step.outcome.delta,
                    delta_low=step.outcome.low if n else 0.0,  # the first is H0 itself
                    delta_high=step.outcome.high if n else 0.0,
                )
                for n, step in enumerate(path)
            ],
        )

    def recomputed(self, stored: Predictions) -> Self:
        again, last = stored.rescored(self, *KEY), self.steps[-1]
        if (len(self.features), self.cost) != (last.features, last.cost):
            raise ValueError("the simplified model is not the one at the end of its path")
        return replace(
            again, confirmed=again.verdict in DISPENSABLE and HARMS_A_SEGMENT not in again.note
        )

    def section(self, report: Report) -> Section:
        both = report.resources_of[BASELINE], report.resources_of[KEY]
        metric = metric_name(report.metric)
        rows = text_rows(
            ["Columns", f"{len(report.features):,}", f"{len(self.features):,}"],
            [f"Cost ({self.cost_unit})", f"{self.cost_before:g}", f"{self.cost:g}"],
            *([label.capitalize(), *map(show, both)] for label, show in MEASURES.items()),
            [f"Test {metric}", *map(number, (report.baseline.error, self.error))],
            ["Delta", "", with_interval(self)],
        )
        how = (
            "each split's training rows alone, and its choice was scored on that split's test rows"
        )
        if report.experiment:
            how = "other seeds than the study's, and its choice was scored on the study's own"
            rows = rows[1:]  # it has no columns
        paragraphs = [
            f"What is the cheapest model that stays within the tolerance? The search ran on {how}.",
            "It found nothing simpler than the full model.",
        ]
        if not self.removed:
            return Section("The simplified model", paragraphs)
        paragraphs[1] = f"There, {changes_by(report)} {with_interval(self)}. {self._conclusion()}"
        kept = listing(self.features, MOST_NAMES) or "no column, so it predicts the average"
        paragraphs.append(
            f"It does without {listing(self.removed, MOST_NAMES)}."
            if report.experiment
            else f"The model in simplified/ comes from one more search. It keeps {kept}."
        )
        table = Table(["Measure", "Full model", "Simplified"], rows)
        return Section("The simplified model", paragraphs, table)

    def _conclusion(self) -> str:
        if self.confirmed:
            return "So the simplified model is confirmed."
        why = "That is not shown to be within the tolerance"
        if HARMS_A_SEGMENT in self.note:
            why = "But some of the rows are shown to lose more than the tolerance"
        elif self.verdict == Verdict.INCONCLUSIVE and self.note:
            why = f"But that was no fair test ({self.note})"
        return f"{why}, so the simplified model is not confirmed."

    def plot(self, report: Report) -> "Figure":
        (figure, plot), steps = axes.new_axes(3.2), self.steps
        tested = [self] if self.removed and self.trained else []
        axes.delta_axis(plot, "y", report, [*steps, *tested])
        costs, deltas = [step.cost for step in steps], [step.delta for step in steps]
        plot.plot(costs, deltas, "o:", color="#888888", label="the search's own, hopeful view")
        if tested:
            label = f"on unseen {'seeds' if report.experiment else 'rows'}: {with_interval(self)}"
            bars = axes.bars(tested, "delta")
            plot.errorbar([self.cost], [self.delta], bars, fmt="D", color=axes.BLUE, label=label)
        plot.annotate("full model", (costs[0], 0), (0, 6), textcoords="offset points", ha="center")
        plot.set_xlabel(f"cost ({self.cost_unit})")
        plot.set_xlim(-0.03 * self.cost_before, 1.12 * self.cost_before or 1)
        plot.legend(fontsize="small", frameon=True)
        axes.title(
            figure, "The search's path, from right to left. The green band is the tolerance."
        )
        return figure

    def extra_texts(self, config: Config) -> dict[str, str]:
        given = config.model_dump(mode="json", exclude_defaults=True)
        given["data"]["header"] = config.data.header  # 1 would pass for the default, True
        home = (config.output / SIMPLIFIED_CONFIG).parent
        for key in given["data"].keys() & {"path", "test_path"}:
            given["data"][key] = os.path.relpath(given["data"][key], home)
        if "metric" in given:
            given["metric"] = metric_with_files_moved(
                config.metric, lambda f: os.path.relpath(f, home)
            )
        keys = {key: given[key] for key in ("data", *CARRIED_KEYS) if key in given}
        keys |= {"features": self.features or None, "model": Path(SIMPLIFIED_MODEL).name}
        lines = [
            "# Audits the simplified model. Its parts were chosen on these rows, so its error here",
            "# is flattering: summary.json beside this file has the confirmed figure.",
            *(f"{key}: {as_yaml(value)}" for key, value in keys.items()),
        ]
        return {SIMPLIFIED_CONFIG: "\n".join(lines) + "\n"}


def _confirm(table: Contributions, delivered: Variant, choices: list[Variant]) -> Scored:
    """Score each split's own choice on that split's test rows."""
    board, engine, first = table.board, table.board.engine, table.board.splits[0]
    # If nothing can go, the delivered model is H0 itself, and there is nothing to confirm.
    runs = [
        (s, choice if delivered else H0) for s, choice in zip(board.splits, choices, strict=True)
    ]
    engine.compute([*(Work(s, [v]) for s, v in runs), Work(first, [delivered], plain=True)])
    runs = [(s, Variant(v.columns) if engine.fit(s, v).failure else v) for s, v in runs]
    chosen, h0 = (predict(engine, [first], variant) for variant in (delivered, H0))
    moves = not (chosen and h0) or table.study.truth.moved(chosen.values - h0.values).any()
    inputs = [table.study.backend.inputs_changed(v) for v in (delivered, *(v for _, v in runs))]
    ever_removed = table.usages.series(*KEY, H0.plus(*inputs)).usage
    usage = Usage(common=ever_removed.common, fits_may_agree=True, differs_from_h0=bool(moves))
    # A holdout tests the delivered model itself. A shortcut may stop its solver elsewhere.
    is_delivered = table.study.design.is_holdout and bool(delivered)
    series = Series(*KEY, runs, usage, plain_runs=1 if is_delivered else 0)
    scored, fits = board.score(series)
    table.measure(series, fits, timed=delivered)
    if scored.verdict not in DISPENSABLE:
        return scored
    # The delivered model may lack a set that a segment needs, though the splits' choices do not.
    harmful = (variant for key, variant in table.variants.items() if table.rows[key].harms)
    if any(map(delivered.includes, harmful)) or table.harmed(board.predicted(fits), inputs[0]):
        return scored.noted(HARMS_A_SEGMENT)
    table.confirmed = delivered, series
    return scored
