"""The one way in which every interface gets from a study to an engine that is ready for it."""

from pathlib import Path

from ablative.analyses.dependence import refuse_dependent_rows
from ablative.analyses.plan import Plan, make_plan
from ablative.engine.engine import Engine, Progress
from ablative.engine.seeds import decide_seeds
from ablative.engine.store import Store
from ablative.engine.study import Study


def open_study(
    study: Study, store: Path, cores: int = 1, progress: Progress | None = None
) -> tuple[Engine, Plan]:
    """Check every name and the choice of splits. `store` is the folder for this study's fits.

    The caller limits the threads.
    """
    plan = make_plan(study)
    engine = Engine(study, Store(store), cores, progress)
    if study.is_experiment:
        return engine, plan
    refuse_dependent_rows(engine)
    return engine.with_design(decide_seeds(engine)), plan
