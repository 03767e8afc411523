"""The config, the summary and the scoring must agree on what was asked."""

from collections.abc import Iterator
from itertools import product

from ablative.config.schema import Config, ExperimentOptions, Options
from ablative.data.names import folded
from ablative.engine.names import PREFIXES
from ablative.records.report import Report
from ablative.records.scores import CHOSEN_APART, CHOSEN_HERE, Kind
from ablative.records.serialising import metric_heading, names_code
from ablative.results.predictions import Predictions
from ablative.results.runs import Runs
from ablative.runtime import layout
from ablative.runtime.registry import ANALYSES
from ablative.stats.interval import TAIL
from ablative.studies.from_experiment import as_cell


def contradictions(options: Options, report: Report, stored: Predictions) -> Iterator[str]:
    rules, truth = stored.settings, stored.scoring.truth
    notes = (row.note for row in report.variants)
    comparisons = sum(CHOSEN_HERE not in note and CHOSEN_APART not in note for note in notes)
    if isinstance(options, ExperimentOptions):
        comparisons *= options.experiment.combinations
    metrics = options.metric_headings
    must_agree: dict[str, list[object]] = {
        "the metric": [metrics[0], report.metric, rules.metric],
        "the metrics": [metrics, [own.name for own in report.metrics]],
        "the tolerance": [options.tolerance, report.tolerance_setting, rules.tolerance],
        "familywise": [options.familywise, report.familywise],
        "the level": [rules.tail, TAIL / max(1, comparisons) if options.familywise else TAIL],
        "the seed": [options.seed, report.seed],
        "the targets": [report.targets, truth.names],
        "recalibrate": [rules.recalibrate, rules.recalibrate and options.recalibrate is not False],
    }
    if not isinstance(options, ExperimentOptions):
        must_agree["the rows"] = [report.rows, len(truth.values)]
    if isinstance(options, Config):
        own = [metric_heading(metric) for metric in options.metrics if names_code(metric)]
        must_agree["which metrics are your own"] = [own, rules.own_metrics]
    settings = options.model_dump()
    for entry in ANALYSES:
        if entry.is_on(settings):
            must_agree[f"whether {entry.key} ran"] = [True, entry.name in report.analyses]
    yield from _disagreements(must_agree)
    for rule, asked in options.require:
        judged = [part for own in report.gate if own.rule == rule for part in own.parts]
        unjudged = [name for name in asked if not any(_means(name, part) for part in judged)]
        unasked = [part for part in judged if not any(_means(name, part) for name in asked)]
        for name in unjudged + unasked:
            yield f"{layout.SUMMARY}: the gate and require.{rule} disagree on '{name}'."


def experiment_contradictions(
    options: ExperimentOptions, report: Report, studies: list[Runs]
) -> Iterator[str]:
    spec, reports = options.experiment, report.studies
    seeds = [own.experiment and own.experiment.seeds for own in reports]
    across = [[as_cell(value) for value in values] for values in product(*spec.across.values())]
    must_agree: dict[str, list[object]] = {
        "the seeds": [options.seeds, studies[0].seeds, *seeds],
        "higher_is_better": [spec.directions, [own.higher_is_better for own in studies[0].metrics]],
        "across": [across, [list(own.across.values()) for own in reports]],
    }
    if isinstance(asked := options.ablate.settings, dict):
        names = (sorted(row.part for row in own.of_kind(Kind.SETTING)) for own in reports)
        must_agree["the settings"] = [sorted(asked), *names]
    return _disagreements(must_agree)


def _disagreements(must_agree: dict[str, list[object]]) -> Iterator[str]:
    for what, values in must_agree.items():
        if any(value != values[0] for value in values):
            files = f"{layout.MANIFEST}, {layout.SUMMARY} and {layout.SCORING}"
            yield f"{files} disagree on {what}: {', '.join(map(str, values))}."


def _means(written: str, part: str) -> bool:
    """Whether a name in the config may stand for this part, as the study's own look-up has it."""
    forms = [written, *(written.removeprefix(prefix) for prefix in PREFIXES)]
    names = {folded(form.replace("__regressor__", "__")) for form in forms}
    own = folded(part)
    return any(own == n or own.endswith(f"__{n}") or n.endswith(f"__{own}") for n in names)
