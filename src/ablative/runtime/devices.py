"""Giving each local job its own GPUs."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from ablative.common.errors import InputError
from ablative.runtime.folder import try_to_lock
from ablative.runtime.processes import POLL_SECONDS

VISIBLE = "CUDA_VISIBLE_DEVICES"


def device_sets(gpus: int) -> list[str]:
    """This machine's GPUs in sets of `gpus`, each as a value for CUDA_VISIBLE_DEVICES."""
    if not gpus:
        return []
    if VISIBLE in os.environ:
        found = os.environ[VISIBLE].replace(",", " ").split()
    elif program := shutil.which("nvidia-smi"):
        listed = subprocess.run([program, "--list-gpus"], capture_output=True, text=True).stdout
        found = [str(n) for n in range(sum(line.startswith("GPU") for line in listed.split("\n")))]
    else:  # nothing says how many there are, so one job runs at a time
        found = [str(n) for n in range(gpus)]
    if len(found) < gpus:
        raise InputError(
            f"cluster.gpus: each job needs {gpus}, but {len(found)} can be seen here. Lower it, or"
            f" list more in {VISIBLE}."
        )
    return [",".join(found[n : n + gpus]) for n in range(0, len(found) - gpus + 1, gpus)]


@contextmanager
def claimed(sets: Sequence[str], folder: Path) -> Iterator[dict[str, str]]:
    """Wait for a set that no other process holds, and give the environment that shows only it."""
    if not sets:
        yield {}
        return
    folder.mkdir(parents=True, exist_ok=True)
    for number, devices in cycle(enumerate(sets)):
        with (folder / f"devices-{number}.lock").open("ab") as lock:
            if try_to_lock(lock):
                yield {VISIBLE: devices}
                return
        time.sleep(POLL_SECONDS / len(sets))
