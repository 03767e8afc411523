"""Running some of an experiment's variants again, to see that the stored scores are theirs."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ablative.analyses.experiments import each_value
from ablative.analyses.scoreboard import predict
from ablative.common.errors import RunError
from ablative.config.load import validated, with_paths_moved
from ablative.config.schema import ExperimentConfig
from ablative.engine.engine import Engine
from ablative.engine.store import Store
from ablative.engine.variant import H0, Variant
from ablative.records.origin import Origin
from ablative.records.report import BASELINE
from ablative.results.runs import Runs, read_runs
from ablative.runtime import layout
from ablative.stats.losses import NOISE, Predicted
from ablative.stats.seeds import SeedScorer
from ablative.studies.from_experiment import code_of, study_from_experiment
from ablative.studies.opening import open_study
from ablative.verification.folder import Verification

FALSE_ALARM = 0.0005  # on each side, for code that never repeats its scores


def rerun(folder: Path, origin: Origin, found: Verification, count: int) -> None:
    """H0 and `count` variants, with every seed and every `across` value."""
    config, home = _config_here(folder, origin, found)
    study, scattered = study_from_experiment(config, code_of(config, home)), False
    with tempfile.TemporaryDirectory() as scratch:
        whole, plan = open_study(study, Path(scratch, "first"))
        parts = plan.parts[:: max(1, len(plan.parts) // count)][:count]
        chosen = {BASELINE: H0} | {(part.kind, part.name): part.variant for part in parts}
        for (_, engine), stored in zip(each_value(whole), read_runs(folder), strict=True):
            for key, variant in chosen.items():
                said, again = stored.of(*key), _scores(engine, variant)
                if _same(said, again):
                    continue
                third = _scores(engine.with_store(Store(Path(scratch, "second"))), variant)
                if not _same(again, third) and _within_noise(stored, said, again):
                    scattered = True
                else:
                    problem = f"{layout.PREDICTIONS}: running '{key[1]}' again gives other scores."
                    found.problems.append(problem)
    found.remarks.append(f"Ran H0 and {len(parts)} variants again.")
    if scattered:
        found.remarks.append(
            "The code gives other scores each time that it runs with one seed, so they were only"
            " checked to be within that noise."
        )


def _scores(engine: Engine, variant: Variant) -> Predicted:
    scores = predict(engine, engine.study.design.splits, variant)
    assert scores  # a failed run raises
    return scores


def _same(one: Predicted, other: Predicted) -> bool:
    return one.values.shape == other.values.shape and np.allclose(
        one.values, other.values, rtol=NOISE, atol=0, equal_nan=True
    )


def _within_noise(stored: Runs, said: Predicted, again: Predicted) -> bool:
    if not np.array_equal(np.isnan(said.values), np.isnan(again.values)):
        return False
    scoring = replace(stored.scoring, rules=replace(stored.scoring.rules, tail=FALSE_ALARM))
    comparison = SeedScorer(scoring, said).compare(again)
    return comparison.low <= 0 <= comparison.high


def _config_here(
    folder: Path, origin: Origin, found: Verification
) -> tuple[ExperimentConfig, Path]:
    """The recorded config and its folder. If the code has moved with the results, so do they."""
    if not origin.home or len(found.inputs) < len(origin.inputs):
        raise RunError("--refit needs the experiment's code and files, and they are not all here.")
    config = validated(ExperimentConfig, origin.config)
    has_moved = any(
        Path(recorded).resolve() != now.resolve() for recorded, now in found.inputs.items()
    )

    def move(path: Path) -> Path:
        return (folder / os.path.relpath(path, config.output)).resolve() if has_moved else path

    moved = with_paths_moved(config, move)
    assert isinstance(moved, ExperimentConfig)
    return moved, move(Path(origin.home))
