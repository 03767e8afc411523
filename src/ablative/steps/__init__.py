"""What the workflow's rules do, and a direct run in one go. Nothing heavy is imported here."""

import gc
import importlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import RawValue
from pathlib import Path
from types import ModuleType
from typing import IO

from ablative.common.errors import AblativeError, RunError, cause
from ablative.report.wording import printable
from ablative.runtime.processes import (
    Owner,
    adopt_orphans,
    end_with_parent,
    kill_descendants,
    sudden_end,
)
from ablative.runtime.provenance import software_digest
from ablative.runtime.run import Run


def load(step: str) -> ModuleType:
    # Collecting garbage among the libraries' objects is a fifth of a short job's time.
    gc.disable()
    module = importlib.import_module(f"{__name__}.{step}")
    gc.freeze()
    gc.enable()
    return module


@contextmanager
def job(log: Path | str, *, say_failure: bool = True) -> Iterator[Run]:
    """The run whose `logs` folder holds this log. Output goes there, and a failure is noted.

    The block runs in a child process, so that one is left to say how a crash came about.
    """
    log = Path(log).resolve()
    run = Run.at(log.parents[1])
    software_digest()  # before the user's folders join the search path
    log.parent.mkdir(exist_ok=True)
    with os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal, log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        os.chdir(run.home)  # the user's code may open files beside the config
        _show_warnings(terminal)
        try:
            with _supervised(run.owner):
                yield run
        except (Exception, SystemExit) as error:
            known = _explained(error, log)
            with suppress(OSError):  # the disk may be full
                run.note_failure(known)
                traceback.print_exc()
            if say_failure:
                print(f"ablative: {known}", file=terminal, flush=True)
            sys.exit(known.exit_status)


def _explained(error: BaseException, log: Path) -> AblativeError:
    if isinstance(error, SystemExit):
        return RunError(f"The model called sys.exit({error.code!r}). Make it raise an error.")
    return error if isinstance(error, AblativeError) else RunError(f"{cause(error)} (see {log})")


@contextmanager
def _supervised(owner: Owner) -> Iterator[None]:
    """The parent exits as the child does, and raises only if the child never left the block."""
    has_left, is_watched = RawValue("b"), owner.is_running_here()
    adopt_orphans()
    if not (child := os.fork()):
        end_with_parent()
        try:
            yield
        finally:
            has_left.value = True
        return

    def stop(*_: object) -> None:
        kill_descendants()
        os._exit(RunError.exit_status)

    for interrupt in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interrupt, stop)
    if is_watched:
        owner.when_ended(lambda: os.kill(os.getpid(), signal.SIGTERM))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status or not has_left.value:
        kill_descendants()
    if has_left.value:
        os._exit(status)
    raise RunError(sudden_end(status))


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"ablative: {printable(record.getMessage())}"


def _show_warnings(terminal: IO[str]) -> None:
    """The model's own words may quote cells, so they go here and to the log, and no further."""
    for stream in (terminal, sys.stderr):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(_Printable())
        logging.getLogger("ablative").addHandler(handler)
