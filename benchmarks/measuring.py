"""Timing a command in a process of its own."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

WORKERS = 2


def measure(*arguments):
    """A Python process's wall time, its peak memory summed over its children, and its output."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=subprocess.DEVNULL
        )
        sampled = start
        while process.poll() is None:
            time.sleep(0.02)
            if time.perf_counter() - sampled > 0.4:
                with suppress(psutil.Error):  # shared pages count once
                    peak = max(
                        peak,
                        sum(
                            p.memory_full_info().pss
                            for p in [process, *process.children(recursive=True)]
                        ),
                    )
                sampled = time.perf_counter()
        seconds = time.perf_counter() - start
        output.seek(0)
        return (
            None
            if process.returncode
            else {"seconds": seconds, "memory": peak, "output": output.read()}
        )


def run_arguments(config):
    return "-m", "ablative", "run", config, "--cores", WORKERS


def snakemake_arguments(config):
    return "-m", "snakemake", "--cores", WORKERS, "--configfile", config
