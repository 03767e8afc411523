"""The three ways to run the user's code: an object here, a function by name, and a command."""

import ast
import copy
import json
import os
import random
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import numpy as np

from ablative.backends.experiment import call
from ablative.backends.sklearn.parts.parameters import ADDRESS
from ablative.common.errors import InputError, cause
from ablative.config.experiment import OUTPUT, PLACEHOLDER, SEED
from ablative.config.load import model_file
from ablative.runtime.processes import end_with_parent

Params = Mapping[str, Any]
TAIL_BYTES, TAIL_LINES = 4_000, 12  # of a log, for a message


class Failure(Exception):
    """Why a run gave no scores. It completes "... failed with seed 3: "."""


@dataclass(frozen=True)
class Ran:
    result: Any  # as JSON gives it
    imported: list[str] = field(default_factory=list)  # files, and libraries by name


@dataclass(frozen=True, repr=False)
class OwnDefault:
    """A default that only the function's process knows, such as a class. It is left unsaid."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Place:
    """Where a process of the user's code runs."""

    log: Path
    environment: Mapping[str, str]  # beyond this process's


@dataclass(frozen=True)
class FunctionHere:
    function: call.Function
    home: Path = field(default_factory=Path.cwd)

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def texts(self, params: Params, seed: int) -> list[str]:
        """What it is given that may name a file."""
        return _texts_in(params)

    def defaults(self) -> dict[str, Any]:
        return call.defaults_of(self.function)

    def run(self, params: Params, seed: int, place: Place) -> Ran:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
        try:
            # A copy, or a model among the parameters would carry its training to the next run.
            return Ran(call.called(self.function, copy.deepcopy(params), seed))
        except (Exception, SystemExit) as error:
            raise Failure(cause(error)) from error
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


@dataclass(frozen=True)
class NamedFunction:
    """Each run has a new process, so that none leaves state, memory or a GPU to the next."""

    source: str
    home: Path

    @property
    def name(self) -> str:
        return self.source.rpartition(os.sep)[2]

    @property
    def folders(self) -> list[str]:
        file = model_file(self.source)
        return [*([str(file.parent)] if file else []), str(self.home)]

    def texts(self, params: Params, seed: int) -> list[str]:
        return _texts_in(params)

    def defaults(self) -> dict[str, Any]:
        with TemporaryDirectory() as scratch:
            try:
                texts = self._ask({}, Place(Path(scratch, "log"), {}))
            except Failure as failure:
                raise InputError(f"experiment: {self.name} cannot be loaded: {failure}") from None
        return {name: _default_from(text) for name, text in texts.items()}

    def run(self, params: Params, seed: int, place: Place) -> Ran:
        said = {name: value for name, value in params.items() if not isinstance(value, OwnDefault)}
        return Ran(**self._ask({"params": said, "seed": seed}, place))

    def _ask(self, question: Params, place: Place) -> Any:
        def start(output: Path) -> None:
            where = {"function": self.source, "folders": self.folders, "output": str(output)}
            program = [sys.executable, "-P", "-m", call.__name__]
            _execute(program, self.home, place, cloudpickle.dumps({**question, **where}))

        return _written_by(start)


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    home: Path

    @property
    def name(self) -> str:
        return " ".join(self.arguments)

    def texts(self, params: Params, seed: int) -> list[str]:
        arguments = self._filled({**params, SEED: seed, OUTPUT: ""})
        return [*arguments, *(one.partition("=")[2] for one in arguments), *_texts_in(params)]

    def defaults(self) -> dict[str, Any]:
        return {}

    def run(self, params: Params, seed: int, place: Place) -> Ran:
        def start(output: Path) -> None:
            _execute(self._filled({**params, SEED: seed, OUTPUT: output}), self.home, place)

        return Ran(_written_by(start))

    def _filled(self, values: Params) -> list[str]:
        """In one pass, so that braces in a value stay as they are."""

        def text(found: re.Match[str]) -> str:
            value = found[1] or values[found[2]]
            is_text = isinstance(value, str | Path)
            return str(value) if is_text else json.dumps(value, default=call.for_json)

        return [PLACEHOLDER.sub(text, argument) for argument in self.arguments]


Code = FunctionHere | NamedFunction | Command


def _default_from(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return OwnDefault(ADDRESS.sub("", text))


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return _texts_in(list(value.values()))
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts_in(item)]
    return [str(value)] if isinstance(value, str | Path) else []


def _written_by(start: Callable[[Path], None]) -> Any:
    """The JSON that a process writes to the file that it is given."""
    with TemporaryDirectory(prefix="ablative-") as scratch:
        start(output := Path(scratch, "result.json"))
        if not output.is_file():
            raise Failure("it ended without writing a result.")
        try:
            return json.loads(output.read_bytes())
        except ValueError as error:
            raise Failure(f"what it wrote to {{output}} is not JSON ({error}).") from None


def _execute(arguments: list[str], home: Path, place: Place, question: bytes = b"") -> None:
    with place.log.open("ab") as log:
        try:
            status = subprocess.run(
                arguments,
                input=question,
                stdout=log,
                stderr=log,
                cwd=home,
                env={**os.environ, **place.environment},
                preexec_fn=end_with_parent,
            ).returncode
        except (OSError, ValueError) as error:
            raise Failure(f"'{arguments[0]}' cannot be started: {cause(error)}") from None
    if status:
        why = (
            f"status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"
        )
        raise Failure(f"it ended with {why}.{_tail(place.log)}")


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    return "".join(f"\n  {line}" for line in lines[-TAIL_LINES:])
