"""One process imports the libraries for a local run, and each job's work is forked from it.

A job stays Snakemake's own process: it waits for its fork, and ends with the same status. If the
job is killed, so is the fork. The standard fork server serves only its parent's calls.
"""

import gc
import importlib
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from multiprocessing.connection import Client, Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from struct import calcsize, unpack
from types import ModuleType
from typing import ParamSpec

Arguments = ParamSpec("Arguments")
ADDRESS_VARIABLE = "ABLATIVE_PRELOADED"
FITTING, PUBLISHING = "ablative.steps.fitting", "ablative.steps.publishing"
CREDENTIALS = "iII"  # process, user, group


@cache
def start() -> tuple[str, "subprocess.Popen[bytes]"] | None:
    """The server's address and process. It ends with this one, when its input closes."""
    if sys.platform != "linux":
        return None  # elsewhere, system libraries do not survive a fork
    address = f"ablative-{uuid.uuid4().hex}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{address}")  # no file to leave behind
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    return address, server


def offer_to_jobs() -> None:
    if started := start():
        os.environ[ADDRESS_VARIABLE] = started[0]


def forked(step: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Run the step in a fork of the server, if one is on offer."""

    @wraps(step)
    def job(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if not (address := os.environ.pop(ADDRESS_VARIABLE, None)):
            return step(*args, **kwargs)
        with Client(f"\0{address}") as server:
            server.send((partial(job, *args, **kwargs), Path.cwd(), dict(os.environ)))
            status = server.recv()
        sys.exit(f"Killed by {signal.Signals(-status).name}" if status < 0 else status)

    return job


def load(name: str) -> ModuleType:
    # Collecting garbage among the libraries' objects is a fifth of a short job's time.
    gc.disable()
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    return module


def _serve(listener: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    load(FITTING)
    forks: dict[Connection, BaseProcess] = {}
    # A fork's own workers can keep its sentinel open after its death, hence the time-out.
    while sys.stdin not in (
        ready := wait([sys.stdin, listener, *forks, *(f.sentinel for f in forks.values())], 1)  # type: ignore[list-item]
    ):
        for job, fork in list(forks.items()):
            if job in ready:  # a job speaks only once, so it has hung up
                fork.kill()
            if not fork.is_alive():
                with job, suppress(OSError):
                    job.send(forks.pop(job).exitcode)
        if listener in ready:
            with suppress(EOFError, ConnectionError, PermissionError):
                job = _accept(listener)
                fork = multiprocessing.get_context("fork").Process(target=_work, args=job.recv())
                fork.start()
                forks[job] = fork
            load(PUBLISHING)
    for fork in forks.values():
        fork.kill()


def _accept(listener: socket.socket) -> Connection:
    peer, _ = listener.accept()
    with peer:
        sent = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, calcsize(CREDENTIALS))
        if unpack(CREDENTIALS, sent)[1] != os.getuid():
            raise PermissionError("Only this user's jobs may run code here.")
        return Connection(peer.detach())


def _work(step: Callable[[], None], folder: Path, environment: dict[str, str]) -> None:
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    step()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # at once, since whoever reads the run's output waits for this process too
