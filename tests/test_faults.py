"""Runs that are cut short resume, with real processes and real signals."""

import os
import signal
import socket
import subprocess
import time

import numpy as np
import psutil
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ablative
from ablative.engine.store import Store
from ablative.engine.variant import Fit
from ablative.runtime.folder import ResultsFolder
from ablative.runtime.run import FROZEN, Run
from ablative.steps.fitting import fit_baseline, fit_batch
from tests.support import (
    COMMAND,
    analyse_config,
    command,
    linear_table,
    read_contributions,
    variants,
    write_study,
)

# Counts its fits but for probes, and misbehaves as TROUBLE says once `after` fits are done.
MODEL = """
import ctypes, os, resource, signal, sys, traceback
from pathlib import Path
from sklearn.linear_model import Ridge

HERE = Path(__file__).parent

class Troubled(Ridge):
    def fit(self, X, y):
        callers = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)]
        if "ablative.studies.behaviour" in callers:
            return super().fit(X, y)
        os.close(os.open(HERE / "fits", os.O_CREAT))
        trouble, after = (os.environ.get("TROUBLE") or "none 0").split()
        if (HERE / "fits").stat().st_size >= int(after):
            if trouble == "hang":
                (HERE / "hanging").touch()
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                ctypes.PyDLL(None).sleep(200)  # holds the interpreter's lock
            elif trouble == "disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
            elif trouble == "error":
                raise ValueError("the model is broken")
            elif trouble in {"exit", "_exit"}:
                (sys.exit if trouble == "exit" else os._exit)(0)
            elif trouble != "none":
                os.kill(os.getpid(), getattr(signal, trouble))
        with open(HERE / "fits", "a") as file:
            file.write(".")
        return super().fit(X, y)

build = Troubled
"""


def troubled_study(folder, **keys):
    X, y = linear_table(5000)
    config = write_study(folder, X.assign(y=y), model="model.py:build", **keys)
    (folder / "model.py").write_text(MODEL)
    return config


def undisturbed_deltas(folder):
    return {
        part: row["delta"] for part, row in variants(analyse_config(troubled_study(folder))).items()
    }


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


def interrupt(folder, after, how, program=(*COMMAND, "run", "--cores", "1"), alone=False):
    as_in_the_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    run = subprocess.Popen(
        [*as_in_the_background, *program],
        cwd=folder,
        env=os.environ | {"TROUBLE": f"hang {after}"},
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_for((folder / "hanging").exists, run)
    (folder / "hanging").unlink()
    holder = f"in use by another run, process {run.pid} on {socket.gethostname()}."
    assert holder in command("run", cwd=folder, status=2).stderr
    family = psutil.Process(run.pid).children(recursive=True)
    (os.kill if alone else os.killpg)(run.pid, how)
    message = run.communicate(timeout=60)[1]
    wait_until_gone(family)
    return message


def wait_until_gone(processes):
    deadline = time.monotonic() + 20
    while any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    "faults", [["Ctrl-C", "kill -9"], ["SIGSEGV", "SIGALRM", "disk"]], ids=["signals", "jobs"]
)
@pytest.mark.slow
def test_the_same_command_resumes(tmp_path, faults):
    folder = tmp_path / "study"
    troubled_study(folder)
    for after, fault in zip((3, 8, 14), faults, strict=False):
        if fault == "Ctrl-C":
            assert "Interrupted" in interrupt(folder, after, signal.SIGINT)
        elif fault == "kill -9":
            interrupt(folder, after, signal.SIGKILL)
        else:
            failed = command(
                "run", "--cores", 1, cwd=folder, status=1, env={"TROUBLE": f"{fault} {after}"}
            )
            assert "Traceback" not in failed.stderr
            assert fault == "disk" or f"ended with {fault}" in failed.stderr
        assert not (folder / "results/report.html").exists()
    command("run", cwd=folder)
    expected = undisturbed_deltas(tmp_path / "calm")
    assert read_contributions(folder / "results").set_index("part").delta.to_dict() == expected
    assert (folder / "fits").stat().st_size <= (tmp_path / "calm/fits").stat().st_size + (
        "disk" in faults
    )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_model_that_hangs_in_native_code_is_interrupted_at_once(tmp_path, how):
    troubled_study(tmp_path)
    environment = os.environ | {"TROUBLE": "hang 0"}
    cores = "1" if how == signal.SIGINT else "2"
    run = subprocess.Popen([*COMMAND, "run", "--cores", cores], cwd=tmp_path, env=environment)
    wait_for((tmp_path / "hanging").exists, run)
    family = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(how)
    assert run.wait(20) == 1  # the model would take 200 s
    wait_until_gone(family)


def test_a_job_that_outlives_its_run_stops(tmp_path):
    config = troubled_study(tmp_path)
    abandoned = Run.for_config(config)
    with abandoned.begin():
        fit_baseline(abandoned, 1, on_cluster=True)
    before = (tmp_path / "fits").stat().st_size
    (abandoned.path / FROZEN).unlink()  # a later run removes the whole folder
    with pytest.raises(ablative.RunError, match="outlived its run"):
        fit_batch(abandoned, "features", 0)
    assert (tmp_path / "fits").stat().st_size <= before + 1


@pytest.mark.parametrize(
    "flags", [["--cores", "2"], ["--cores", "1", "--", "--quiet"]], ids=["direct", "snakemake"]
)
def test_children_end_with_a_killed_command(tmp_path, flags):
    troubled_study(tmp_path)
    interrupt(tmp_path, 1, signal.SIGKILL, [*COMMAND, "run", *flags], alone=True)
    ResultsFolder(tmp_path / "results").lock().close()


@pytest.mark.parametrize(
    ("trouble", "flags", "named"),
    [
        ("exit", [], "called sys.exit(0)"),
        ("_exit", ["--", "--quiet"], "ended the run with exit status 0"),
        ("SIGSEGV", ["--", "--quiet"], "SIGSEGV (Segmentation fault): the model's native code"),
    ],
)
def test_a_model_that_ends_its_process_is_named(tmp_path, trouble, flags, named):
    troubled_study(tmp_path)
    env = {"TROUBLE": f"{trouble} 0"}
    failed = command("run", "--cores", 1, *flags, cwd=tmp_path, status=1, env=env)
    assert named in failed.stderr.splitlines()[-1]


def test_a_failing_baseline_stops_the_run_and_withdraws_the_old_report(tmp_path):
    troubled_study(tmp_path)
    ablative.ablate(Ridge(), *linear_table()).save(tmp_path / "results")
    failed = command("run", "--cores", 1, cwd=tmp_path, status=1, env={"TROUBLE": "error 0"})
    assert "H0, failed on split 1 with ValueError: the model is broken" in failed.stderr
    (log,) = tmp_path.glob("results/.ablative/runs/*/logs/run.log")
    assert "Traceback" in log.read_text()
    assert [path.name for path in (tmp_path / "results").iterdir()] == [".ablative"]
    assert (tmp_path / "results/.ablative/previous/report.html").exists()


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(28, "No space left"), RuntimeError("std::bad_alloc")]
)
def test_running_out_of_resources_is_never_a_verdict(error):
    def needs_the_shift(X):
        if X.min().min() < 50:
            raise error
        return X

    model = make_pipeline(
        FunctionTransformer(lambda X: X + 100), FunctionTransformer(needs_the_shift), Ridge()
    )
    with pytest.raises((MemoryError, OSError, ablative.RunError)):
        ablative.ablate(model, *linear_table(), features=False, n_jobs=1)


def test_a_killed_worker_is_an_error():
    parent = os.getpid()
    dies = FunctionTransformer(
        lambda X: X if os.getpid() == parent else os.kill(os.getpid(), signal.SIGKILL)
    )
    with pytest.raises(ablative.RunError, match="worker process died"):
        ablative.ablate(make_pipeline(dies, Ridge()), *linear_table(), n_jobs=2)


def test_only_new_or_damaged_fits_are_paid_for(tmp_path):
    def fits_for(**keys):
        before = (tmp_path / "fits").stat().st_size
        report = analyse_config(troubled_study(tmp_path, **keys))
        return (tmp_path / "fits").stat().st_size - before, variants(report)["u0"]["delta"]

    (tmp_path / "fits").touch()
    count, delta = fits_for()
    assert count == 6 * 5
    assert fits_for(tolerance="2%", costs={"u0": 3}, metric="rms") == (0, delta)
    assert fits_for(ablate={"groups": {"pair": ["u0", "n0"]}}) == (5, delta)
    segment = max(tmp_path.glob("store/*/*.fits"), key=lambda path: path.stat().st_size)
    content = bytearray(segment.read_bytes())
    content[4000] ^= 1
    segment.write_bytes(content[:-10])
    assert fits_for() == (2, delta)
    assert fits_for(seed=1)[0] == count


def test_writers_need_no_coordination(tmp_path):
    writers = [Store(tmp_path), Store(tmp_path)]
    for number in range(40):
        writers[number % 2].put(bytes([number]) * 16, Fit(np.full((3, 2), number), warnings=["é"]))
    reader = Store(tmp_path)
    assert [reader.get(bytes([n]) * 16).predictions[2, 1] for n in range(40)] == list(range(40))
    assert reader.get(bytes(16)).warnings == ["é"]
    assert len(list(tmp_path.iterdir())) == 2
