"""`ablative check`."""

import contextlib
import tempfile
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

from ablative.analyses.batches import refit_seconds, workloads
from ablative.analyses.plan import Plan
from ablative.analyses.table_findings import table_findings
from ablative.backends.experiment.scores import sizes_of
from ablative.common.errors import listing
from ablative.config.schema import Config, ExperimentConfig
from ablative.engine.engine import Engine
from ablative.engine.resources import resident_bytes, worker_bytes
from ablative.engine.variant import H0
from ablative.report.terminal import say
from ablative.report.wording import counted, duration, file_size
from ablative.runtime.run import Run
from ablative.studies.experiment_trust import load_experiment
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study

START_UP_SECONDS = 4


def check_study(file: Path) -> None:
    run = Run.for_config(file)
    run.results.refuse_foreign_files()
    with contextlib.chdir(run.home), tempfile.TemporaryDirectory() as scratch:
        if isinstance(run.config, ExperimentConfig):
            _check_experiment(run.config, run.home, Path(scratch))
        else:
            _check_table_study(run.config, run.home, Path(scratch))


def _check_table_study(config: Config, home: Path, scratch: Path) -> None:
    study, _ = load_study(config, home)
    say("\n".join(study.reading.sentences() if study.reading else []))
    for finding in table_findings(study):
        say(f"! {finding.code}: {finding.message}")
    with threadpool_limits(config.threads):
        engine, plan = open_study(study, scratch, joblib.cpu_count())
        _list_variants(plan)
        task = "Classification" if study.truth.classes else "Regression"
        one = duration(refit_seconds(engine))
        say(f"{task} on {engine.study.design.description}. One fit of H0 took {one}.")
        total = _count_fits(engine, plan) + len(engine.study.design.splits) * refit_seconds(engine)
    memory = study.table_bytes + engine.workers * (resident_bytes() + worker_bytes(study))
    say(
        f"Estimated time: {duration(START_UP_SECONDS + total / engine.workers)} on"
        f" {counted(engine.workers, 'core')}, or less with shortcuts. Estimated memory:"
        f" {file_size(memory)}."
    )


def _check_experiment(config: ExperimentConfig, home: Path, scratch: Path) -> None:
    study, files = load_experiment(config, home)
    engine, plan = open_study(study, scratch, joblib.cpu_count())
    say(f"Watching {counted(len(files), 'file')}: {listing(Path(path).name for path in files)}.")
    _list_variants(plan)
    times = f", for each of {study.combinations} 'across' values" if study.combinations > 1 else ""
    say(f"An experiment with {study.design.description}{times}. Running H0 once.")
    examples = sizes_of(engine.fit(study.design.splits[0], H0))[0]
    gave = f"a score for each of {examples:,} examples" if examples > 1 else "one number"
    say(f"It took {duration(refit_seconds(engine))}, and gave {gave}.")
    seconds = _count_fits(engine, plan)
    say(
        f"Estimated time: {duration(seconds)} one at a time, or"
        f" {duration(seconds / engine.workers)} with {engine.workers} at once."
    )


def _list_variants(plan: Plan) -> None:
    for kind in dict.fromkeys(part.kind for part in plan.parts):
        names = [part.name for part in plan.parts if part.kind == kind]
        say(f"{counted(len(names), f'{kind} variant')}: {listing(names, 200)}.")


def _count_fits(engine: Engine, plan: Plan) -> float:
    """Say how many there are. It returns the seconds that the batches would take on one core."""
    loads = workloads(engine, plan)
    extra = sum(load.fits for family, load in loads.items() if family not in {"features", "stages"})
    further = f", and about {extra:,} for the other analyses" if extra else ""
    fits = (len(plan.parts) + 1) * len(engine.study.design.splits)
    say(f"{fits:,} fits for H0 and {counted(len(plan.parts), 'variant')}{further}.")
    for kind in plan.analyses.values():
        for line in kind.forecast(engine.study, plan):
            say(line)
    return sum(load.seconds for load in loads.values())
