"""The families of fits that the workflow fans out: features, stages, and each analysis."""

from ablative.analyses.experiments import each_value
from ablative.analyses.plan import Plan, timed_refit, works_for
from ablative.analyses.workload import Pace, Workload, share_of, workload_of
from ablative.engine.engine import Engine, Work
from ablative.engine.resources import has_cheap_drops
from ablative.engine.study import Study
from ablative.engine.timing import timed_fit
from ablative.engine.variant import H0, Variant

FEATURES, STAGES = "features", "stages"
PROBES = 3  # feature drops that are timed
REFIT_OVERHEAD, DROP_OVERHEAD = 0.002, 0.0001  # seconds


def baseline_works(study: Study, plan: Plan) -> list[Work]:
    """What is fitted before the work is divided. An experiment's seeds may take hours each."""
    works = works_for(study, [H0])
    return works[:1] if study.is_experiment else [timed_refit(study), *works]


def workloads(engine: Engine, plan: Plan) -> dict[str, Workload]:
    """What the store lacks, by family, going by H0's time on the first split."""
    refit = refit_seconds(engine)
    pace = Pace(refit, _drop_seconds(engine, plan, refit))
    shared = refit if pace.drop < refit else 0.0
    return {
        FEATURES: workload_of(engine, _drops(engine, plan, FEATURES), pace.drop, shared),
        STAGES: workload_of(engine, _drops(engine, plan, STAGES), refit),
        **{name: kind.workload(engine, plan, pace) for name, kind in plan.analyses.items()},
    }


def run_batch(engine: Engine, plan: Plan, family: str, batch: int, count: int) -> None:
    if family in plan.analyses:
        for _, own in each_value(engine):
            plan.analyses[family].fit_batch(own, plan, batch, count)
    else:
        engine.compute(share_of(_drops(engine, plan, family), batch, count))


def refit_seconds(engine: Engine) -> float:
    refit = timed_fit(engine)
    return (refit.fit_seconds or 0) + (refit.predict_seconds or 0) + REFIT_OVERHEAD


def _drops(engine: Engine, plan: Plan, family: str) -> list[Work]:
    if engine.study.is_experiment:  # the baseline's job runs H0 with only one seed
        variants = [H0, *(part.variant for part in plan.parts)]
        return works_for(engine.study, variants if family == STAGES else [])
    parts = (part for part in plan.parts if _family(part.variant) == family)
    return works_for(engine.study, [part.variant for part in parts])


def _family(variant: Variant) -> str:
    return STAGES if variant.stages or variant.alters else FEATURES


def _drop_seconds(engine: Engine, plan: Plan, refit: float) -> float:
    features = [part.variant for part in plan.parts if part.kind == "feature"][:PROBES]
    if not has_cheap_drops(engine.study) or len(features) < PROBES:
        return refit
    probe = Work(engine.study.design.splits[0], features)
    return min(refit, *engine.seconds_taken(probe)) + DROP_OVERHEAD
