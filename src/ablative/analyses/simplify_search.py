"""The greedy search for the cheapest model within the tolerance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ablative.analyses.coded import coded_categories
from ablative.analyses.greedy import take_greedily
from ablative.analyses.harms import HarmCheck
from ablative.analyses.plan import Plan
from ablative.analyses.rarity import Rarity
from ablative.analyses.scoreboard import predict, scorer_for
from ablative.common.arrays import Array
from ablative.engine.engine import Engine, Work
from ablative.engine.names import Part, PartNames, altering_parts, compatible
from ablative.engine.study import Study
from ablative.engine.variant import H0, Variant
from ablative.records.scores import Kind
from ablative.stats.interval import Comparison
from ablative.stats.seeds import SeedScorer

# Shares of the tolerance. The search stops short of it, so that its choice usually passes.
DELTA_MARGIN, UPPER_MARGIN = 0.5, 0.9
AHEAD = 3  # a model that beats H0 may have an upper limit of this many times its lead
CHANGE_THE_MODEL = {Kind.STAGE, Kind.SETTING, Kind.REPLACEMENT}
NOISE_FLOOR = 0.05  # smaller losses are ranked by cost alone


@dataclass(frozen=True)
class Step:
    removed: list[str]
    variant: Variant  # the model after that
    outcome: Comparison


def with_stages_gone(study: Study, variant: Variant) -> Variant:
    """It also names the stages that go for want of input. For counting, and not for training."""
    gone = set(study.backend.stages_gone(variant))
    return replace(variant, stages=frozenset(s.path for s in study.stages if s.name in gone))


class Costs:
    """The user's costs, or else 1 for each part that is no group.

    A setting's or a replacement's is the price of what H0 has there, and is saved by applying it.
    """

    def __init__(self, study: Study, plan: Plan) -> None:
        self.study, names = study, PartNames(study)
        self.parts = [*names.features.values(), *names.stages.values(), *altering_parts(study)]
        self.prices = plan.costs or dict.fromkeys(self.parts, 1.0)
        self._pittance = 1e-6 * (min(filter(None, self.prices.values()), default=1.0))
        self._not_features = [part for part in self.prices if part.kind != "feature"]

    def of(self, variant: Variant) -> float:
        gone = with_stages_gone(self.study, variant)
        return float(sum(p for part, p in self.prices.items() if not gone.includes(part.variant)))

    def saving(self, part: Part, before: Variant, after: Variant) -> float:
        """What removing one more part saves. Never 0, since fewer parts break ties."""
        saved = [self.parts[position] for position in part.variant.columns - before.columns]
        saved += [
            other
            for other in self._not_features
            if after.includes(other.variant) and not before.includes(other.variant)
        ]
        return sum(self.prices.get(own, 0.0) for own in saved) + self._pittance


class Kept:
    """Parts and columns that have to stay as H0 has them."""

    def __init__(self, study: Study, parts: list[Part], columns: Iterable[int] = ()) -> None:
        self.study, kept = study, [part.variant for part in parts]
        inputs = map(study.backend.inputs_changed, kept)
        self._columns = frozenset(columns).union(*(own.columns for own in inputs))
        self._paths = {path for own in kept for path in own.stages}
        self._paths |= {change.path for own in kept for change in own.alterations}

    def is_spared_by(self, variant: Variant) -> bool:
        if not self._columns.isdisjoint(self.study.backend.inputs_changed(variant).columns):
            return False
        if not self._paths:
            return True
        return not any(map(with_stages_gone(self.study, variant).touches, self._paths))


class PartSearch:
    def __init__(self, engine: Engine, rows: Array, plan: Plan) -> None:
        self.engine, self.study, self.plan = engine, engine.study, plan
        self.design = self.study.search_design(rows)
        self.scorer = scorer_for(engine, self.design)
        if self.study.is_experiment:
            # Other seeds confirm its choice, but the same examples do. So allow for every subset.
            subsets = 2 ** len(self.study.settings)
            self.scorer = SeedScorer(self.scorer.scoring, self.scorer.baseline, subsets)
        self.tolerance = self.scorer.tolerance
        self.harm = None if self.study.is_experiment else HarmCheck(self.scorer, self.study, plan)
        self.costs, self.rarity = Costs(self.study, plan), Rarity(self.study.frame, rows)
        self.kept = Kept(self.study, plan.keep, coded_categories(self.study, self.scorer))
        self.path = [Step([], H0, self.scorer.compare(self.scorer.baseline))]

    @property
    def removed(self) -> Variant:
        return self.path[-1].variant

    def run(self) -> list[Step]:
        hopeful = [*self.costs.parts, *(part for part in self.plan.costs if part.kind == "group")]
        hopeful = [part for part in hopeful if not self._is_little_used(part)]
        # Once a stage has gone, every later trial is a refit. So those without a price wait.
        waiting = [p for p in hopeful if p.kind in CHANGE_THE_MODEL and p not in self.plan.costs]
        for parts in ([part for part in hopeful if part not in waiting], waiting):
            while parts := self._round(parts):
                pass
        return self.path

    def _is_little_used(self, part: Part) -> bool:
        """No test could show that a rare feature can go, unless it moves no prediction."""
        columns = self.study.backend.inputs_changed(part.variant).columns
        if all(self.rarity.scarcity(position) == 1 for position in columns):
            return False
        outcome = self._compare(part.variant)
        return outcome is None or bool(outcome.moved_fits)

    def _round(self, parts: list[Part]) -> list[Part]:
        """Remove what can go now. Returns the parts that are worth another look."""
        start, before = self.removed, self.path[-1].outcome
        gone = with_stages_gone(self.study, start)
        options = {
            part: variant
            for part in parts
            if not (gone.includes(part.variant) or start.clash(part.variant))
            and self.kept.is_spared_by(variant := start.plus(part.variant))
        }
        self.engine.compute(Work(split, list(options.values())) for split in self.design.splits)
        outcomes = {part: c for part, variant in options.items() if (c := self._compare(variant))}
        losses = {part: outcome.delta - before.delta for part, outcome in outcomes.items()}

        def loss_per_saving(part: Part) -> tuple[float, float]:
            loss = max(losses[part], 0.0) + NOISE_FLOOR * self.tolerance
            return loss / self.costs.saving(part, start, options[part]), losses[part]

        def accept(chosen: list[Part]) -> bool:
            if len(compatible(chosen)) < len(chosen):
                return False
            variant = start.plus(*(part.variant for part in chosen))
            outcome = self._compare(variant) if self.kept.is_spared_by(variant) else None
            if outcome is None or not self._is_acceptable(outcome) or self._harms(variant):
                return False
            new = [part.name for part in chosen if not self.removed.includes(part.variant)]
            if new:
                self.path.append(Step(new, variant, outcome))
            return True

        ready = [
            part
            for part, outcome in outcomes.items()
            if outcome.delta <= DELTA_MARGIN * self.tolerance
        ]
        take_greedily(sorted(ready, key=loss_per_saving), accept)
        if self.removed == start:
            return []
        room = 2 * self.tolerance - min(0.0, self.path[-1].outcome.delta)
        return [part for part, loss in losses.items() if loss <= room]

    def _compare(self, variant: Variant) -> Comparison | None:
        predictions = predict(self.engine, self.design.splits, variant)
        return None if predictions is None else self.scorer.compare(predictions)

    def _harms(self, variant: Variant) -> bool:
        predictions = predict(self.engine, self.design.splits, variant)
        inputs = self.study.backend.inputs_changed(variant)
        return predictions is None or bool(self.harm and self.harm.harmed(predictions, inputs))

    def _is_acceptable(self, outcome: Comparison) -> bool:
        # With few rows no interval is narrow, but a model that is clearly ahead is still better.
        # An experiment has no fresh examples on which to confirm such a lead.
        lead = 0.0 if self.study.is_experiment else -outcome.delta
        bound = max(UPPER_MARGIN * self.tolerance, AHEAD * lead)
        return not outcome.moved_fits or (
            outcome.delta <= DELTA_MARGIN * self.tolerance and outcome.high < bound
        )
