"""The steps that train models."""

import math
import os
import pickle
import resource
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import cloudpickle
from threadpoolctl import threadpool_limits

from ablative.analyses import batches
from ablative.analyses.analysis import analyse
from ablative.analyses.plan import Plan
from ablative.backends.sklearn.source import make_importable, search_folders
from ablative.config.schema import Config, ExperimentConfig
from ablative.engine.engine import Engine, Progress, ShortcutMismatch
from ablative.engine.resources import worker_bytes
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.records.serialising import plain
from ablative.results.export import export
from ablative.results.manifest import origin_of
from ablative.runtime import devices, layout
from ablative.runtime.provenance import file_digests, read_json, write_json
from ablative.runtime.run import FITS, ORIGIN, STAGED, Fits, Run
from ablative.runtime.schedule import MEASURED, TIME_MARGIN, Measured
from ablative.studies.experiment_trust import guarded_store, inputs_read, load_experiment
from ablative.studies.guarding import Inputs
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study
from ablative.studies.trust import confirm, is_users_own, trusted_store, watched

WORTH_A_PROCESS = 1.5  # seconds of work
MOST_BATCHES = 2_000
STUDY, PLAN = "study", "study/plan.pickle"  # in a run's folder


def fit_everything(run: Run, cores: int, progress: Progress) -> None:
    with _own_devices(run, cores, on_cluster=False) as cores:
        _score(run, *_open(run, cores, progress, on_cluster=False))


def fit_baseline(run: Run, cores: int, *, on_cluster: bool) -> None:
    with _own_devices(run, cores, on_cluster=on_cluster) as own_cores:
        engine, plan = _open(
            run, own_cores, lambda *_: run.stop_if_abandoned(), on_cluster=on_cluster
        )
        with _confirmed_after(run, engine):
            engine.compute(batches.baseline_works(engine.study, plan))
        h0 = _measure(run, engine, plan, cores, on_cluster=on_cluster)
    (run.path / STUDY).mkdir(exist_ok=True)
    engine.study.save(run.path / STUDY)
    (run.path / PLAN).write_bytes(cloudpickle.dumps(plan))
    write_json(run.path / MEASURED, asdict(h0))
    _link(engine.store.folder.glob("*.fits"), run.path / "fits/baseline")


def _measure(run: Run, engine: Engine, plan: Plan, cores: int, *, on_cluster: bool) -> Measured:
    counts, seconds, cluster = {}, {}, run.config.cluster
    minutes = min(cluster.batch_minutes, (cluster.minutes or math.inf) / TIME_MARGIN)
    for family, work in batches.workloads(engine, plan).items():
        if on_cluster:
            count = min(MOST_BATCHES, math.ceil(work.seconds / 60 / minutes))
        else:
            count = min(engine.workers, math.ceil(work.seconds / WORTH_A_PROCESS))
        counts[family] = min(work.most_batches, cluster.batches or count)
        seconds[family] = work.seconds / max(counts[family], 1)
    refit = batches.refit_seconds(engine) * len(engine.study.design.splits)
    worker_cores = 1 if cluster.gpus else max(1, cores // engine.workers)
    return Measured(counts, seconds, refit, _worker_mb(engine), worker_cores, on_cluster)


def fit_batch(run: Run, family: str, number: int) -> None:
    h0 = Measured(**read_json(run.path / MEASURED))
    with _own_devices(run, 1, on_cluster=h0.on_cluster):
        engine, plan = _resume(run, cores=1)
        # The scoring step meets a mismatch again, and deals with it.
        with _confirmed_after(run, engine), suppress(ShortcutMismatch):
            batches.run_batch(engine, plan, family, number, h0.batches[family])
    written = [engine.store.folder / engine.store._writer[1]] if engine.store._writer else []
    for file in written:
        file.with_suffix(f".{family}").touch()  # so that forcing another family spares it
    _link(written, run.path / f"fits/{family}/{number}")


def score(run: Run, cores: int) -> None:
    h0 = Measured(**read_json(run.path / MEASURED))
    with _own_devices(run, cores, on_cluster=h0.on_cluster) as cores:
        _score(run, *_resume(run, cores))


@contextmanager
def _own_devices(run: Run, cores: int, *, on_cluster: bool) -> Iterator[int]:
    """A table's model keeps a GPU once it has used one, so its local job holds a set throughout,
    and has one worker. An experiment's runs each claim their own. It gives the cores to use."""
    if on_cluster or not run.config.cluster.gpus or isinstance(run.config, ExperimentConfig):
        yield cores
        return
    with devices.claimed(devices.device_sets(run.config.cluster.gpus), run.path) as visible:
        os.environ.update(visible)
        yield run.config.threads


def _score(run: Run, engine: Engine, plan: Plan) -> None:
    # The output appears whole, since it alone shows that a job which Slurm forgot had succeeded.
    partial = run.path / f"{STAGED}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    with _confirmed_after(run, engine):
        table_config = run.config if isinstance(run.config, Config) else None
        export(analyse(engine, plan), partial, table_config)
    (partial / layout.RERUN).write_text(run.rerun, encoding="utf-8")
    if engine.study.is_experiment:  # only its runs have shown all that it reads
        _note_origin(run, engine.study, inputs_read(engine.store.folder, run.fits.code, run.home))
    shutil.rmtree(run.path / STAGED, ignore_errors=True)
    partial.rename(run.path / STAGED)


@contextmanager
def _confirmed_after(run: Run, engine: Engine) -> Iterator[None]:
    """After a failure too, since a change may be its cause."""
    code = run.fits.code
    try:
        yield
    except Exception:
        _confirm(engine.study, engine.store.folder, code, run.home)
        raise
    _confirm(engine.study, engine.store.folder, code, run.home)


def _confirm(study: Study, store: Path, code: dict[str, str | None], home: Path) -> None:
    if study.is_experiment:
        Inputs(store, code, home=home).stop_if_changed()
    else:
        confirm(study, store, code)


def _open(run: Run, cores: int, progress: Progress, *, on_cluster: bool) -> tuple[Engine, Plan]:
    """Read and check the input. Only then are the earlier results withdrawn."""
    config, tables = run.config, {}
    study: Study
    if isinstance(config, ExperimentConfig):
        study, code = load_experiment(config, run.home)
        sets = [] if on_cluster else devices.device_sets(config.cluster.gpus)
        study, store = guarded_store(replace(study, devices=sets), run.results.store, code)
        is_own = True
    else:
        tables = file_digests(filter(None, [config.data.path, config.data.test_path]))
        with threadpool_limits(1):
            study, code = load_study(config, run.home)
        threadpool_limits(config.threads)
        store = trusted_store(study, run.results.store)
        code = Inputs(store, code).files()
        study, is_own = watched(study, store, code), is_users_own(study)
    run.results.refuse_as_inputs(map(Path, code))
    opened = open_study(study, store, cores, progress)
    run.supersede()
    write_json(run.path / FITS, asdict(Fits(store.name, is_own, code)))
    _note_origin(run, study, tables | code)
    return opened


def _note_origin(run: Run, study: Study, inputs: dict[str, str | None]) -> None:
    write_json(run.path / ORIGIN, plain(origin_of(run.config, inputs, run.home, study.reading)))


def _resume(run: Run, cores: int) -> tuple[Engine, Plan]:
    if isinstance(run.config, Config):
        make_importable(search_folders(run.config.model.source, run.home))
    study = Study.load(run.path / STUDY)
    threadpool_limits(run.config.threads)
    store = run.results.store / run.fits.store
    _confirm(study, store, run.fits.code, run.home)
    engine = Engine(study, Store(store), cores, lambda *_: run.stop_if_abandoned())
    return engine, pickle.loads((run.path / PLAN).read_bytes())


def _link(files: Iterable[Path], output: Path) -> None:
    """Fits stay in the store, since Snakemake deletes the output of a job that is cut short."""
    output.mkdir(parents=True, exist_ok=True)
    for file in files:
        (output / file.name).symlink_to(os.path.relpath(file, output))


def _worker_mb(engine: Engine) -> int:
    """What one worker takes, from what fitting H0 took."""
    processes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * max(resource.getrusage(who).ru_maxrss for who in processes)
    return math.ceil(max(peak, worker_bytes(engine.study)) / 2**20)
