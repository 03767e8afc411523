"""The user's training code, as the engine sees it. One variant with one seed is one fit."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from ablative.backends.experiment.code import Failure, FunctionHere, Place
from ablative.backends.experiment.scores import fit_of
from ablative.backends.experiment.study import ExperimentStudy, Trial
from ablative.common.arrays import Array
from ablative.common.errors import FitError
from ablative.data.splits import Split
from ablative.engine.promises import Terms
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.runtime import devices
from ablative.runtime.provenance import digest

THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


class ExperimentBackend:
    """`engine.backend.Backend` describes its members."""

    derives_columns = has_shortcuts = has_cheap_drops = is_linear = gives_only_labels = False
    is_seeded = True

    def __init__(self, study: Study) -> None:
        assert isinstance(study, ExperimentStudy)
        self.study, self.name = study, study.code.name
        self.thawed: list[str] = []
        self.shortcuts_off: list[str] = []
        self.runs_users_code = isinstance(study.code, FunctionHere)  # in this very process

    def trainer(self, split: Split, store: Store | None) -> "ExperimentTrainer":
        assert isinstance(split, Trial) and store
        return ExperimentTrainer(self.study, split, store.folder.absolute())

    def surroundings(self) -> AbstractContextManager[None]:
        return nullcontext()

    def prepare_process(self) -> None:
        pass

    def parameters(self) -> dict[str, str]:
        return self.study.shown_params

    def settings(self) -> object:
        return None

    def terms(self, shortcuts: Iterable[str]) -> Terms:
        return Terms()

    def advice(self, variant: Variant, failure: str) -> str:
        return ""

    def stages_gone(self, variant: Variant) -> list[str]:
        return []

    def inputs_changed(self, variant: Variant) -> Variant:
        return H0

    def deliver(self, variant: Variant, like: Fit) -> object:
        raise TypeError("An experiment gives scores, and no model.")


class ExperimentTrainer:
    def __init__(self, study: ExperimentStudy, trial: Trial, folder: Path) -> None:
        self.study, self.trial, self.folder = study, trial, folder

    def train(self, variant: Variant, *, plain: bool) -> Fit:
        """A failure is raised, and so never stored: the next attempt runs it again."""
        study, seed = self.study, self.trial.number
        params = {**study.params, **self.trial.across}
        params |= {setting.path: setting.value for setting in variant.settings}
        texts = study.code.texts(params, seed)
        guard = study.guard(texts) if study.guard else nullcontext([])
        with self._place(variant) as place, guard as imported:
            start = time.perf_counter()
            try:
                ran = study.code.run(params, seed, place)
                fit = fit_of(ran.result, study.options.metrics)
            except Failure as failure:
                log = f"\nIts output is in {place.log}" if place.log.exists() else ""
                message = study.failure_message(self.trial, variant, failure)
                raise FitError(message + log) from failure.__cause__
            imported += ran.imported
            seconds = time.perf_counter() - start
        return replace(fit, seconds=seconds, fit_seconds=seconds)

    def train_many(self, gone: Array) -> Fit:
        return Fit(None, failure="an experiment has no columns")

    def forget(self) -> None:
        pass

    @contextmanager
    def _place(self, variant: Variant) -> Iterator[Place]:
        study, trial = self.study, self.trial
        name = digest(trial.digest, variant.key)[:12]  # no name of the user's reaches a path
        log = self.folder / "logs" / f"seed-{trial.number}-{name}.log"
        if not isinstance(study.code, FunctionHere):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(f"{study.describe(trial, variant)}, seed {trial.number}\n", "utf-8")
        environment = dict.fromkeys(THREAD_VARIABLES, str(study.options.threads))
        environment |= {
            "PYTHONHASHSEED": os.getenv("PYTHONHASHSEED", "0"),  # which orders sets of texts
            "PYTHONDONTWRITEBYTECODE": "1",  # cached bytecode can outlive a quick edit
            "PYTHONUNBUFFERED": "1",  # so that a log can be followed, and survives a crash
            # So that `python` is found, though Ablative's environment is not activated.
            "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
        }
        with devices.claimed(study.devices, self.folder) as visible:
            yield Place(log, environment | visible)
