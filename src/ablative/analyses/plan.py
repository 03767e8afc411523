"""Which variants a study asks for. Every name in the options is checked here, before any fit."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ablative.analyses.association import associated_clusters
from ablative.common.errors import InputError
from ablative.data.limits import check_limit
from ablative.engine.engine import Work
from ablative.engine.names import Part, PartNames, altering_parts, together
from ablative.engine.study import Study
from ablative.engine.variant import H0, Variant
from ablative.runtime.registry import ANALYSES
from ablative.stats.metrics.base import Cases
from ablative.stats.metrics.functions import ideal
from ablative.stats.metrics.row_losses import MeanLoss

if TYPE_CHECKING:
    from ablative.analyses.protocol import Analysis

NOT_NEEDED = "require.not_needed"


@dataclass(frozen=True)
class Plan:
    parts: list[Part]  # a row of contributions.csv each
    clusters: list[Part]  # the groups that are of associated features
    ladder: list[Part]  # empty unless the user gave the order
    costs: dict[Part, float]
    keep: list[Part]
    needed: list[Part]
    not_needed: list[Part]
    analyses: "dict[str, type[Analysis]]"  # the optional ones that are on, by name


def make_plan(study: Study) -> Plan:
    options, ablate, names = study.options, study.options.ablate, PartNames(study)
    if not study.is_experiment:
        _check_metrics(study)
    if options.recalibrate is True and not study.truth.classes:
        raise InputError("recalibrate: true is for classifiers' probabilities. Remove it.")
    features = list(names.features.values()) if ablate.features is True else []
    if isinstance(ablate.features, list):
        features = [names.feature(name, "ablate.features") for name in ablate.features]
    stages = list(names.stages.values()) if ablate.stages is True else []
    if isinstance(ablate.stages, list):
        stages = [names.stages[names.stage(name, "ablate.stages").name] for name in ablate.stages]
    clusters = _clusters(study, features, names) if ablate.redundancy and features else []
    needed = names.parts(options.require.needed, "require.needed")
    not_needed = names.parts(options.require.not_needed, NOT_NEEDED)
    altering = altering_parts(study)
    parts = [*features, *names.groups.values(), *clusters, *stages, *needed, *not_needed, *altering]
    if len(not_needed) > 1:
        parts.append(Part("joint", NOT_NEEDED, together(not_needed, NOT_NEEDED)))
    check_limit("variants", len(parts), "List fewer under ablate.features.")
    ladder = names.parts(ablate.ladder, "ablate.ladder") if isinstance(ablate.ladder, list) else []
    rungs_of(ladder)  # to refuse parts that clash
    if ablate.ladder is True and not (features or stages or altering):
        raise InputError(
            "ablate.ladder: true orders the features and stages, so they must be dropped too."
        )
    settings = options.model_dump()
    analyses = {entry.name: entry.load() for entry in ANALYSES if entry.is_on(settings)}
    for analysis in analyses.values():
        analysis.check(study)
    return Plan(
        parts=list(dict.fromkeys(parts)),
        clusters=clusters,
        ladder=ladder,
        costs={names.part(name, "costs"): cost for name, cost in options.costs.items()},
        keep=names.parts(options.keep, "simplify.keep"),
        needed=needed,
        not_needed=not_needed,
        analyses=analyses,
    )


def _check_metrics(study: Study) -> None:
    cases = Cases(study.truth, [split.test for split in study.design.splits])
    for metric in study.metrics:
        if metric.reads == "ranks" and study.backend.gives_only_labels:
            raise InputError(
                f"metric: {metric.name} needs predict_proba or, for one target, a decision_function"
                " with a column for each class. The model has neither. Wrap it in"
                " CalibratedClassifierCV, vote softly, or use a metric of labels such as f1."
            )
        if isinstance(metric, MeanLoss):  # any rows have one
            continue
        if math.isnan(metric.error(cases, ideal(cases))):
            raise InputError(
                f"metric: {metric.name} has no value on these test rows, even for perfect"
                " predictions. A ranking needs both classes in one test set, so use fewer folds."
            )


def rungs_of(order: list[Part], start: Variant = H0) -> list[Variant]:
    """The parts removed cumulatively. A later value takes the place of an earlier one."""
    rungs = [start]
    for part in order:
        before = rungs[-1].making_way_for(part.variant)
        if place := before.clash(part.variant):
            raise InputError(
                f"ablate.ladder: '{part.name}' and an earlier step do different things to"
                f" '{place}', so no model has both. Take one out."
            )
        rungs.append(before.plus(part.variant))
    return rungs[1:]


def works_for(study: Study, variants: list[Variant]) -> list[Work]:
    return [Work(split, variants) for split in study.design.splits if variants]


def timed_refit(study: Study) -> Work:
    """H0's plain refit, which is timed and measured."""
    return Work(study.design.splits[0], [H0], plain=True)


def _clusters(study: Study, features: list[Part], names: PartNames) -> list[Part]:
    dropped = H0.plus(*(part.variant for part in features)).columns
    named = {part.variant: part for part in names.groups.values()}
    clusters, taken = [], set(names.groups)
    for members in associated_clusters(study.frame):
        if dropped.isdisjoint(members):
            continue
        shown = [study.names[position] for position in members]
        name = " + ".join(shown if len(shown) <= 6 else [*shown[:4], f"{len(shown) - 4} more"])
        while name in taken:
            name += " (associated)"
        taken.add(name)
        variant = Variant(frozenset(members))
        clusters.append(named.get(variant, Part("group", name, variant)))
    return clusters
