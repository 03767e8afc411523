"""An experiment is analysed as any study is, once for each combination of its `across` values."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ablative.analyses.plan import Plan, works_for
from ablative.backends.experiment.scores import sizes_of
from ablative.backends.experiment.study import ExperimentStudy, Trial
from ablative.engine.engine import Engine
from ablative.engine.variant import H0
from ablative.records.experiment import AcrossValue, Experiment
from ablative.records.report import Report, finding
from ablative.results.export import Outcome
from ablative.results.runs import Runs
from ablative.stats.interval import Scorer
from ablative.stats.seeds import SeedScorer

SEED_IGNORED = "seed-ignored"


def each_value(engine: Engine) -> Iterator[tuple[dict[str, AcrossValue], Engine]]:
    """An engine for each combination of the `across` values, or just this one for a table."""
    study = engine.study
    if not isinstance(study, ExperimentStudy):
        yield {}, engine
        return
    seeds, splits = len(study.options.seeds), study.design.splits
    for start in range(0, len(splits), seeds):
        design, first = replace(study.design, splits=splits[start : start + seeds]), splits[start]
        assert isinstance(first, Trial)
        own = replace(study, design=design, sizes=sizes_of(engine.fit(first, H0)))
        yield first.shown, engine.with_study(own)


def for_each_value(engine: Engine, plan: Plan, analyse: Callable[[Engine], Outcome]) -> Outcome:
    study = engine.study
    assert isinstance(study, ExperimentStudy)
    engine.compute(works_for(study, [H0, *(part.variant for part in plan.parts)]))
    seeds, reports, stored = study.options.seeds, [], []
    for across, own in each_value(engine):
        outcome = analyse(own)
        runs = Runs.holding(outcome.predictions, seeds, study.metrics)
        reports.append(as_experiment(outcome.report, runs.scorer, seeds, across))
        stored.append(runs)
    return Outcome(
        replace(reports[0], others=reports[1:]), replace(stored[0], others=stored[1:]), {}
    )


def as_experiment(
    report: Report, scorer: Scorer, seeds: list[int], across: dict[str, AcrossValue]
) -> Report:
    """The report, with what H0's scores say of the experiment."""
    assert isinstance(scorer, SeedScorer)
    findings = [found for found in report.findings if found.code != SEED_IGNORED]
    if scorer.ignores_seed:
        effect = "so nothing is known of the noise"
        if scorer.examples:
            effect = "so the intervals cover only the test sample"
        message = f"The full model scores the same with every seed, {effect}."
        fix = "Draw the initial weights, the order of the data and all else from the seed."
        findings.append(finding(SEED_IGNORED, [], message, fix))
    experiment = Experiment(
        seeds=seeds, examples=scorer.examples, scores=scorer.baseline_by_seed, across=across
    )
    rows = scorer.examples or 0
    return replace(report, task="experiment", rows=rows, experiment=experiment, findings=findings)
