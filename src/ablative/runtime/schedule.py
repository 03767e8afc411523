"""How many jobs a run has, and what each asks for. Nothing here changes a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ablative.config.schema import ExperimentConfig
from ablative.runtime.provenance import read_note
from ablative.runtime.run import Run, named_inputs

MEASURED = "batches.json"  # in a run's folder
CLUSTER_THREADS = 2  # for the baseline and the scoring
BASELINE_MINUTES, BASELINE_MB, MB_PER_INPUT_MB = 120, 2000, 10  # H0 has not been measured yet
SPARE_MINUTES, SPARE_MB = 10, 500
TIME_MARGIN, MEMORY_MARGIN = 2, 1.5
SCORING_REFITS = 40  # the joint variant, the search for parts to keep, and spot checks
EXPERIMENT_SCORING_REFITS = 2  # it has no spot checks, and its hours must fit a partition's limit
SEARCH_REFITS = 4  # the sets of settings that `simplify` tries, and the one that it confirms


@dataclass(frozen=True)
class Measured:
    """What the baseline job learns from H0."""

    batches: dict[str, int]  # of each family
    seconds: dict[str, float]  # for one batch of each family
    refit_seconds: float  # for H0 on all splits
    worker_mb: int
    worker_cores: int  # on one machine, holding more cores keeps other jobs out of memory
    on_cluster: bool = False


def measured(run: Run) -> Measured | None:
    note = read_note(run.path / MEASURED)
    return Measured(**note) if note else None


def resources(run: Run, job: str) -> dict[str, str | int | Callable[..., int]]:
    """Memory and minutes as the config has them, or from what H0 took, times the attempt."""
    cluster = run.config.cluster
    given: dict[str, str | int | None] = {
        "slurm_partition": cluster.partition,
        "slurm_account": cluster.account,
        "gpu": cluster.gpus,
        "mem_mb": cluster.memory_mb,
        "runtime": cluster.minutes,
    }
    return {
        "mem_mb": lambda wildcards, attempt: math.ceil(_megabytes(run, job) * attempt),
        "runtime": lambda wildcards, attempt: math.ceil(_minutes(run, job) * attempt),
        **{key: value for key, value in given.items() if value},
    }


def _megabytes(run: Run, job: str) -> float:
    if job == "baseline" or not (h0 := measured(run)):
        size = sum(path.stat().st_size for path in named_inputs(run.config) if path.exists())
        return BASELINE_MB + MB_PER_INPUT_MB * size / 2**20
    return SPARE_MB + MEMORY_MARGIN * h0.worker_mb * (CLUSTER_THREADS if job == "score" else 1)


def _minutes(run: Run, job: str) -> float:
    if job == "baseline" or not (h0 := measured(run)):
        return BASELINE_MINUTES
    refits = SCORING_REFITS
    if isinstance(run.config, ExperimentConfig):
        refits = EXPERIMENT_SCORING_REFITS + (SEARCH_REFITS if run.config.simplify else 0)
    seconds = refits * h0.refit_seconds if job == "score" else TIME_MARGIN * h0.seconds[job]
    return SPARE_MINUTES + seconds / 60
