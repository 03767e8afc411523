"""What each part contributes: one row for each variant."""

from collections.abc import Callable
from dataclasses import replace

from ablative.analyses.plan import Plan, timed_refit, works_for
from ablative.analyses.scoreboard import Scoreboard, Series
from ablative.analyses.usage import Usages
from ablative.common.arrays import Estimator
from ablative.engine.engine import Engine
from ablative.engine.names import Part, altered_in
from ablative.engine.promises import Promise
from ablative.engine.timing import least, timed_fit
from ablative.engine.variant import H0, STEPWISE, Fit, Variant
from ablative.records.recommendation import RECOMMENDED
from ablative.records.report import BASELINE
from ablative.records.scores import (
    CHOSEN_APART,
    DISPENSABLE,
    SINGLE_KINDS,
    Contribution,
    Kind,
    PartName,
    Resources,
)
from ablative.stats.familiar import familiar_scores
from ablative.stats.losses import Predicted
from ablative.stats.verdict import score

MOST_WITH_SCORES = 1_000  # variants that get accuracy, R² and the like


class Contributions:
    """Gathers the rows of contributions.csv and resources.csv, and any delivered models."""

    def __init__(self, board: Scoreboard) -> None:
        self.board, self.study, self.usages = board, board.study, Usages(board)
        self.rows: dict[tuple[str, str], Contribution] = {}
        self.resources: list[Resources] = []
        self.models: dict[str, Estimator] = {}  # by the name of the file for each
        self.variants: dict[tuple[str, str], Variant] = {}  # of the rows that have one
        self.confirmed: tuple[Variant, Series] | None = None  # by `simplify`
        # The segments that a variant's predictions harm.
        self.harmed: Callable[[Predicted, Variant], list[str]] = lambda *_: []
        self.recommended = H0  # known to the analyses that are `after_advice`

    def row(self, part: Part) -> Contribution:
        return self.rows[part.kind, part.name]

    def put(self, row: Contribution) -> Contribution:
        self.rows[row.key] = row
        return row

    def add(self, part: Part, *, timed: bool = False) -> Contribution:
        """`timed` also refits it plainly on the first split, to measure what it saves."""
        variant = self.variants[part.kind, part.name] = part.variant
        row = self.add_series(self.usages.series(part.kind, part.name, variant), timed=timed)
        self.usages.note(variant, row)
        return self.put(self._described(part, row))

    def add_confirmed(self, variant: Variant, series: Series) -> Contribution:
        """The simplified model's row, whose figures are those of each split's own search."""
        part = Part(Kind.JOINT, RECOMMENDED, variant)
        self.variants[part.kind, part.name] = variant
        row = self.add_series(replace(series, kind=part.kind, part=part.name))
        row = self._described(part, row).noted(CHOSEN_APART)
        gone = self.study.backend.stages_gone(Variant(variant.columns, variant.stages))
        return self.put(replace(row, stages=gone))

    def _described(self, part: Part, row: Contribution) -> Contribution:
        """The row, with the names of what its model lacks."""
        study, variant = self.study, part.variant
        stages = [stage.name for stage in study.stages if stage.path in variant.stages]
        if study.backend.derives_columns:
            stages = study.backend.stages_gone(Variant(variant.columns, variant.stages))
        row = replace(row, columns=[study.names[n] for n in sorted(variant.columns)], stages=stages)
        if not variant.alters:
            return row
        held = [part] if part.kind in SINGLE_KINDS else altered_in(study, variant)
        altered = [PartName(Kind(own.kind), own.name) for own in held]
        swap = next(iter(variant.substitutes)) if part.kind == Kind.REPLACEMENT else None
        replaced = [swap.path or "the estimator", swap.label] if swap else None
        return replace(row, altered=altered, replaced=replaced, changes=variant.changes)

    def clears(self, variant: Variant, predicted: Predicted) -> bool:
        """Whether a row for these predictions would say that the variant's parts can go."""
        usage = self.usages.series(Kind.JOINT, "", variant).usage
        if score(self.board.scorer, predicted, usage).verdict not in DISPENSABLE:
            return False
        return not self.harmed(predicted, self.study.backend.inputs_changed(variant))

    def add_series(self, series: Series, *, timed: bool = False) -> Contribution:
        scorer, (scored, fits) = self.board.scorer, self.board.score(series)
        masked, scores = any(fit.masked and not fit.failure for fit in fits), None
        if scored.trained and len(self.rows) < MOST_WITH_SCORES:
            predicted = scorer.as_scored(self.board.predicted(fits))
            scores = familiar_scores(scorer, predicted)
        self.measure(series, fits, series.runs[0][1] if timed else None)
        row = Contribution(
            **vars(scored), kind=Kind(series.kind), part=series.part, masked=masked, scores=scores
        )
        return self.put(row.noted("masked") if masked else row)

    def measure(self, series: Series, fits: list[Fit], timed: Variant | None = None) -> None:
        """Add a row of resources. The times and size are those of `timed`, if it is given."""
        measured = fits if timed is None else [timed_fit(self.board.engine, timed)]
        methods = {name for fit in fits for name in fit.shortcuts or ["refit"]} - {STEPWISE}
        promise = self.study.backend.terms(methods).promise
        if promise == Promise.DIGITS and any(fit.at_optimum for fit in fits):
            promise = Promise.OPTIMUM
        row = Resources(
            kind=series.kind,
            part=series.part,
            fit_seconds=least(fit.fit_seconds for fit in measured),
            predict_seconds=least(fit.predict_seconds for fit in measured),
            model_bytes=next((fit.model_bytes for fit in measured if fit.model_bytes), None),
            method="+".join(sorted(methods)) or "refit",
            compute_seconds=sum(fit.seconds for fit in fits),
            promise=promise.value,
        )
        self.resources.append(row)


def score_parts(engine: Engine, plan: Plan) -> Contributions:
    """Score H0 and each planned part."""
    study = engine.study
    variants = [H0, *(part.variant for part in plan.parts)]
    engine.settle([timed_refit(study), *works_for(study, variants)])
    source_count = 0 if study.sources is None else study.sources.nunique()
    table = Contributions(Scoreboard(engine, len(plan.parts) + source_count))
    baseline = Series(*BASELINE, table.board.everywhere(H0))
    table.measure(baseline, table.board.score(baseline)[1], timed=H0)
    for part in plan.parts:
        table.add(part)
    return table
