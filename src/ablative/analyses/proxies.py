"""How well the features predict each protected column, and which of them carry it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from ablative.analyses.contributions import Contributions, score_parts
from ablative.analyses.plan import Plan, make_plan, works_for
from ablative.analyses.protocol import Analysis
from ablative.analyses.workload import Pace, Workload, share_of, workload_of
from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.engine.compartment import Compartment
from ablative.engine.engine import Engine, ShortcutMismatch, Work
from ablative.engine.resources import has_cheap_drops
from ablative.engine.variant import H0, Variant
from ablative.records.report import BASELINE, Report
from ablative.records.scores import Kind, Scored, Verdict, most_needed_first
from ablative.report.blocks import Answer, Cell, Section, Table, combined_cell, verdict_cell
from ablative.report.wording import metric_name
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.metrics.names import metric_for
from ablative.stats.verdict import score

KEPT = "kept", "the recommended features"  # the kind and part of their predictions
CHANCE = {"auc": 0.5, "r2": 0.0}
MOST_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class Proxy(Scored):
    """Its delta is the rise in the RMS of predicting the protected column without the part."""

    protected: str
    kind: Kind
    part: str
    target_delta: float = math.nan  # what the part is worth to the study's own target
    target_delta_low: float = math.nan
    target_delta_high: float = math.nan
    target_verdict: Verdict | None = None


@dataclass(frozen=True, kw_only=True)
class Recovery:
    """How well some features predict the protected column."""

    recoverable: bool  # shown to be better than chance
    measure: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "by RMS"
        value, low, high = map(number, (self.value, self.low, self.high))
        return f"{metric_name(self.measure)} {value}, {low} to {high}"


@dataclass(frozen=True, kw_only=True)
class Attribute:
    protected: str
    estimator: str
    is_kept: bool  # it is itself a feature, and the recommendation keeps it
    from_all: Recovery
    from_kept: Recovery

    @property
    def is_recoverable(self) -> bool:
        return self.from_all.recoverable or self.from_kept.recoverable


@dataclass(frozen=True, kw_only=True)
class Proxies(Analysis):
    COLUMNS = (
        *("protected", "kind", "part", *with_limits("delta"), "verdict"),
        *(*with_limits("target_delta"), "target_verdict"),
    )

    attributes: list[Attribute]
    steps: list[Proxy]

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        """Their models are of H0's kind, and so are taken to be about as quick."""
        loads = [
            workload_of(own, _works(own), pace.drop if has_cheap_drops(own.study) else pace.refit)
            for _, own in _engines(engine)
        ]
        fits = sum(load.fits for load in loads)
        return Workload(fits, sum(load.seconds for load in loads), most_batches=fits)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        for _, own in _engines(engine):
            own.compute(share_of(_works(own), batch, count))

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        names, attributes = table.study.names, []
        gone = {names[position] for position in table.recommended.columns}
        for name, engine in _engines(table.board.engine):
            try:
                own = _ablated(engine, gone)
            except ShortcutMismatch:
                own = _ablated(engine.without_shortcuts(), gone)
            table.board.proxies[name] = own
            attributes.append(
                Attribute(
                    protected=name,
                    estimator=engine.study.backend.name,
                    is_kept=name in names and name not in gone,
                    from_all=_recovery(own, BASELINE),
                    from_kept=_recovery(own, KEPT),
                )
            )
        return cls(attributes=attributes, steps=_proxies(table.board.predictions()))

    def recomputed(self, stored: Predictions) -> Self:
        attributes = [
            replace(attribute, from_all=_recovery(own, BASELINE), from_kept=_recovery(own, KEPT))
            for attribute, own in zip(self.attributes, stored.proxies.values(), strict=True)
        ]
        return replace(self, attributes=attributes, steps=_proxies(stored))

    def _carriers(self, attribute: Attribute) -> list[Proxy]:
        if not attribute.from_all.recoverable:
            return []
        own = (row for row in self.steps if row.protected == attribute.protected)
        return [row for row in own if row.verdict == Verdict.NEEDED]

    def _reading(self, report: Report, attribute: Attribute) -> str:
        name, everything, kept = attribute.protected, attribute.from_all, attribute.from_kept
        itself = f" '{name}' is itself a feature, and is kept." if attribute.is_kept else ""
        if not attribute.is_recoverable:
            return f"The other features are not shown to predict '{name}' ({everything}).{itself}"
        carriers = [row.part for row in self._carriers(attribute)]
        carried = "No single one is shown to carry it"
        if carriers:
            carried = f"It is carried by {listing(carriers, MOST_NAMED)}"
        text = f"The other features predict '{name}' ({everything}). {carried}."
        if not everything.recoverable:
            text = (
                f"All the other features together are not shown to predict '{name}' ({everything})."
            )
        if report.recommendation.names(Kind.FEATURE):
            still = "It can still be" if kept.recoverable else "It is not shown that it can be"
            text += f" {still} recovered from those of them that the recommendation keeps ({kept})."
        return text + itself

    def answers(self, report: Report) -> list[Answer]:
        return [
            Answer(
                "Proxies",
                Verdict.NEEDED if own.is_recoverable else Verdict.NO_EFFECT,
                self._reading(report, own),
            )
            for own in self.attributes
        ]

    def section(self, report: Report) -> Section:
        rows = [
            [
                Cell(row.part),
                Cell(row.protected),
                combined_cell(row),
                combined_cell(row, "target_delta"),
                verdict_cell(Scored(verdict=v))
                if (v := row.target_verdict)
                else Cell("not tested"),
            ]
            for attribute in self.attributes
            for row in self._carriers(attribute)
        ]
        models = listing(dict.fromkeys(own.estimator for own in self.attributes))
        paragraphs = [
            "Which features give a protected column away? A second model learns to predict that"
            " column from the other features, and is retrained without each. A proxy is one without"
            " which its RMS is shown to rise. Beside that is what the proxy is worth to the full"
            " model. proxies.csv has every feature.",
            *(self._reading(report, own) for own in self.attributes),
            f"The second model is {models}. A stronger one may recover more.",
        ]
        headings = ["Proxy", "For", "Rise in its RMS", "Delta, real target", "Verdict, real target"]
        return Section("Proxies", paragraphs, Table(headings, rows) if rows else None)


def _engines(engine: Engine) -> Iterator[tuple[str, Engine]]:
    for name, make in engine.study.protected.items():
        study = make(engine.study)
        yield name, Engine(study, Compartment(engine.store, study.key), engine.workers)


def _works(engine: Engine) -> list[Work]:
    parts = make_plan(engine.study).parts
    return works_for(engine.study, [H0, *(part.variant for part in parts)])


def _ablated(engine: Engine, gone: set[str]) -> Predictions:
    """Of each drop, and of the model without the features that are `gone`."""
    study = engine.study
    table = score_parts(engine, make_plan(study))
    kept = Variant(frozenset(n for n, name in enumerate(study.names) if name in gone))
    engine.settle(works_for(study, [kept]))
    table.board.score(table.usages.series(*KEPT, kept))
    return table.board.predictions()


def _recovery(stored: Predictions, key: tuple[str, str]) -> Recovery:
    """A model may rank the rows well and still lose to the mean by RMS, so either will do."""
    scorer, predicted = stored.scorer, stored.of(*key)
    beats_the_mean = scorer.against(predicted).compare(scorer.mean_model).low > 0
    measure = "auc" if scorer.truth.classes else "r2"
    own = type(scorer)(stored.scoring.by(metric_for(measure, {}, scorer.truth)), predicted)
    if math.isnan(own.baseline_error):  # no test set holds two classes
        return Recovery(recoverable=beats_the_mean, measure=measure)
    low, high = own.error_interval(predicted)
    return Recovery(
        recoverable=beats_the_mean or low > CHANCE[measure],
        measure=measure,
        value=own.metric.shown(own.baseline_error),
        low=low,
        high=high,
    )


def _proxies(stored: Predictions) -> list[Proxy]:
    rows: list[Proxy] = []
    for name, own in stored.proxies.items():
        found = []
        for series in own.settings.series:
            if (key := (series.kind, series.part)) not in {BASELINE, KEPT}:
                scored = score(own.scorer, own.of(*key), series.usage)
                row = Proxy(**vars(scored), protected=name, kind=Kind(key[0]), part=key[1])
                found.append(_with_worth(row, stored))
        rows += sorted(found, key=most_needed_first)
    return rows


def _with_worth(row: Proxy, stored: Predictions) -> Proxy:
    worth = stored.rescored(Scored(verdict=Verdict.REQUIRED), row.kind, row.part)
    if not worth.trained:  # the study did not drop it
        return row
    return replace(
        row,
        target_delta=worth.delta,
        target_delta_low=worth.delta_low,
        target_delta_high=worth.delta_high,
        target_verdict=worth.verdict,
    )
