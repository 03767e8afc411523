"""Keeping a folder of fits true to the files that they came from, fit by fit."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.trainer import Trainer
from ablative.backends.sklearn.watching import Used, unwatched, variables_read, watching
from ablative.common.errors import RunError
from ablative.data.splits import Split
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.engine.variant import Fit, Variant
from ablative.runtime.layout import EVIDENCE
from ablative.runtime.provenance import digest, file_digest, read_note, write_json
from ablative.studies.study_key import library_versions

# In a folder of fits: notes of what they were made from, and of what they only may depend on.
NOTES, HINTS = "read", "hints"
AT_HOME = "./"
# A long run probes the model again now and then, in a small share of its time.
SECONDS_BETWEEN_PROBES, SHARE_FOR_PROBES = 10, 0.05
_next_probe: dict[Path, float] = {}  # by folder of fits, in this process


def condemn(store: Path, what: str) -> NoReturn:
    (store / EVIDENCE).unlink(missing_ok=True)
    raise RunError(
        f"{what} changed during the run, so the run stopped and its fits will not be used. Run it "
        "again, and leave the model and what it reads alone meanwhile."
    )


class Inputs:
    """The files and libraries that fits in this folder were seen to use.

    Each has a note of its own, so that processes need no lock. A name that starts with `./` is
    looked for in `home`, so that a project that was moved or copied is judged by its own files.
    """

    def __init__(
        self,
        store: Path,
        files: Mapping[str, str | None] | None = None,
        kind: str = NOTES,
        home: Path = Path(),
    ) -> None:
        self.store, self._notes, self._home = store, store / kind, home.absolute()
        notes = [read_note(file) for file in self._notes.glob("*.json")]
        self._is_damaged = not all(note.keys() == {"name", "state"} for note in notes)
        self._states = {self._placed(str(note.get("name"))): note.get("state") for note in notes}
        self._states |= files or {}
        self._stamps: dict[str, object] = {}  # of what was last found unchanged

    def add(self, used: Used) -> None:
        files = [str(file) for file in used.files if not file.is_relative_to(self.store)]
        self.note([*files, *used.libraries])

    def note(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self):
            note, placed = self._notes / f"{digest(name)[:24]}.json", self._placed(name)
            if not note.exists():
                write_json(note, {"name": name, "state": _state(placed)})
            self._states[placed] = read_note(note).get("state")

    def __contains__(self, name: str) -> bool:
        return self._placed(name) in self._states

    def _placed(self, name: str) -> str:
        return str(self._home / name) if name.startswith(AT_HOME) else name

    def files(self) -> dict[str, str | None]:
        return {name: self._states[name] for name in sorted(self._states) if _is_file(name)}

    def changed(self) -> str | None:
        """The name of one that is no longer what it was."""
        if self._is_damaged:
            return str(self._notes)
        for name, state in self._states.items():
            if (stamp := _stamp(name)) != self._stamps.get(name):
                if _state(name) != state:
                    return name
                self._stamps[name] = stamp
        return None

    def stop_if_changed(self) -> None:
        if name := self.changed():
            condemn(self.store, name)


class Hints(Inputs):
    """Environment variables that the user's code read, and files that it names.

    Many change no fit, such as a job's number. So a change calls only for a closer check.
    """

    def __init__(self, store: Path) -> None:
        super().__init__(store, kind=HINTS)

    def note_variables(self) -> None:
        self.note(f"${name}" for name in variables_read)


def _is_file(name: str) -> bool:
    return name.startswith(os.sep)


@unwatched()
def _state(name: str) -> str | None:
    if name.startswith("$"):
        return digest(os.environ.get(name[1:]))
    return file_digest(Path(name)) if _is_file(name) else digest(library_versions([name]))


def _stamp(name: str) -> object:
    """Changes whenever a file's content may have, and is much quicker to get than its digest."""
    if not _is_file(name):
        return "no file"
    try:
        status = Path(name).stat()
    except OSError:
        return "missing"
    return status.st_ino, status.st_size, status.st_ctime_ns


def guarded(study: Study, inputs: Inputs, confirm: Callable[[Study, Path], None]) -> Study:
    """The study, with `inputs` extended and checked after every fit, and `confirm` after some."""
    assert isinstance(study.make_backend, partial)
    backend = partial(_GuardedBackend, inputs, confirm, *study.make_backend.args)
    return replace(study, make_backend=backend)


class _GuardedBackend(SklearnBackend):
    def __init__(
        self, inputs: Inputs, confirm: Callable[[Study, Path], None], *arguments: Any
    ) -> None:
        self.inputs, self.hints, self._confirm = inputs, Hints(inputs.store), confirm
        super().__init__(*arguments)

    def trainer(self, split: Split, store: Store | None = None) -> Trainer:
        return _GuardedTrainer(self, split, store)

    def confirm_if_due(self) -> None:
        store, start = self.inputs.store, time.monotonic()
        if start >= _next_probe.setdefault(store, start + SECONDS_BETWEEN_PROBES):
            _next_probe[store] = math.inf  # probes are fits too
            self._confirm(self.study, store)
            pause = (time.monotonic() - start) / SHARE_FOR_PROBES
            _next_probe[store] = time.monotonic() + max(SECONDS_BETWEEN_PROBES, pause)


class _GuardedTrainer(Trainer):
    backend: _GuardedBackend

    def train(self, variant: Variant, *, plain: bool) -> Fit:
        with watching() as used:
            fit = super().train(variant, plain=plain)
        self.backend.inputs.add(used)
        self.backend.hints.note_variables()
        self.backend.inputs.stop_if_changed()
        self.backend.confirm_if_due()
        return fit
