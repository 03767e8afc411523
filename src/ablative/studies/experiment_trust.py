"""Which stored runs an experiment may trust.

A folder of runs is named after the code, H0's parameters and the watched files. It also holds notes
of the modules that runs imported and of the files that they were given. The seeds, the settings,
the `across` values and the metric are no part of either, so that adding one reuses the rest.
"""

import platform
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ablative.backends.experiment.code import Command, FunctionHere
from ablative.backends.experiment.study import ExperimentStudy
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.config.schema import ExperimentConfig
from ablative.runtime.layout import EVIDENCE
from ablative.runtime.provenance import digest, file_digest, file_digests, read_note, write_json
from ablative.studies.experiment_files import code_files, named_files, watched_files
from ablative.studies.from_experiment import code_of, described, study_from_experiment
from ablative.studies.guarding import AT_HOME, Inputs, condemn
from ablative.studies.study_key import library_versions, training_code

Digests = dict[str, str | None]
WRITTEN = "written"  # in a folder of runs: notes of the files that changed while one ran
INTERPRETER = re.compile(r"python[\d.]*")


def load_experiment(config: ExperimentConfig, home: Path) -> tuple[ExperimentStudy, Digests]:
    """The study, and the digest of each file that it is known to depend on."""
    return keyed(study_from_experiment(config, code_of(config, home)), config.output)


def keyed(study: ExperimentStudy, results: Path | None) -> tuple[ExperimentStudy, Digests]:
    """`results` is a folder that Ablative writes to, and so never watches."""
    code, watch = study.code, study.options.experiment.watch
    files = file_digests(
        sorted(map(Path.absolute, {*code_files(code), *watched_files(watch, results)}))
    )
    identity: list[object] = [code.name]
    if isinstance(code, FunctionHere):
        found = Fingerprint(code.function)
        identity = [found.digest, library_versions(found.libraries)]
    elif isinstance(code, Command):
        identity = [*code.arguments]
    contents = [(Path(path).name, sha) for path, sha in files.items()]
    params = described(dict(sorted(study.params.items())))
    software = training_code(), platform.python_version(), study.options.threads
    return replace(study, key=digest(identity, contents, params, software)[:24]), files


def guarded_store(
    study: ExperimentStudy, folder: Path, files: Digests
) -> tuple[ExperimentStudy, Path]:
    """The folder under `folder` for its runs, and the study, which stops if an input changes."""
    earlier = sorted(folder.glob(f"{study.key}-*"), key=lambda store: -store.stat().st_mtime_ns)
    store = next((store for store in earlier if holds(study, store)), None)
    if store is None:
        store = folder / f"{study.key}-{uuid.uuid4().hex[:8]}"
        write_json(store / EVIDENCE, _outer_values(study))
    store.touch()  # its time says when it was last used
    return replace(study, guard=_Guard(study, store.absolute(), files)), store


def holds(study: ExperimentStudy, store: Path) -> bool:
    """Whether the code and its files are still those that made these runs."""
    return (
        store.name.startswith(study.key)
        and (store / EVIDENCE).exists()
        and read_note(store / EVIDENCE).items() <= _outer_values(study).items()
        and not Inputs(store, home=study.code.home).changed()
    )


def inputs_read(store: Path, files: Digests, home: Path) -> Digests:
    """For the manifest. An interpreter is left out, since whoever verifies it has another."""
    found = Inputs(store, files, home=home).files()
    return {path: sha for path, sha in found.items() if not INTERPRETER.fullmatch(Path(path).name)}


def forget_what_runs_changed(study: ExperimentStudy, store: Path) -> None:
    """A global that the function itself changes, such as a counter, is no input."""
    if (store / EVIDENCE).exists():
        steady = read_note(store / EVIDENCE).items() & _outer_values(study).items()
        write_json(store / EVIDENCE, dict(steady))


def _outer_values(study: ExperimentStudy) -> Mapping[str, str]:
    code = study.code
    return Fingerprint(code.function).outer_values() if isinstance(code, FunctionHere) else {}


class _State(NamedTuple):
    content: str | None
    touched: int | None

    @classmethod
    def of(cls, file: Path) -> "_State":
        return cls(file_digest(file), file.stat().st_ctime_ns if file.exists() else None)


class _Guard:
    def __init__(self, study: ExperimentStudy, store: Path, files: Digests) -> None:
        code, self._home = study.code, study.code.home
        self._inputs = Inputs(store, files, home=self._home)
        in_code = Fingerprint(code.function).named_files() if isinstance(code, FunctionHere) else ()
        self._named = {self._name(file) for file in in_code}

    @contextmanager
    def __call__(self, texts: list[str]) -> Iterator[list[str]]:
        self._inputs.stop_if_changed()
        given = (Path(text) for text in texts if named_files([text], self._home))
        names = {str(path) if path.is_absolute() else f"{AT_HOME}{path}" for path in given}
        new = (name for name in names | self._named if name not in self._inputs)
        before = {name: _State.of(self._home / name) for name in new}
        imported: list[str] = []
        yield imported
        self._inputs.note(self._name(Path(name)) for name in imported)
        for name, state in before.items():
            self._sort(name, state, _State.of(self._home / name))
        self._inputs.stop_if_changed()

    def _sort(self, name: str, before: _State, after: _State) -> None:
        """A file that every run writes to is a log or a checkpoint. One that changes during some
        runs and is left alone by others is an input, which somebody has edited."""
        written = Inputs(self._inputs.store, kind=WRITTEN, home=self._home)
        if before.content != after.content:
            written.note([name])
        elif before == after and name in written:
            condemn(self._inputs.store, str(self._home / name))
        elif before == after:
            self._inputs.note([name])

    def _name(self, path: Path) -> str:
        is_at_home = path.is_relative_to(self._home)
        return f"{AT_HOME}{path.relative_to(self._home)}" if is_at_home else str(path)
