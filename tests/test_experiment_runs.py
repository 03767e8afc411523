"""Experiments from a config, whose every run is a process."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import psutil
import pytest

import ablative
from ablative.analyses.analysis import analyse
from ablative.config.load import load_config
from ablative.runtime.devices import VISIBLE, claimed, device_sets
from ablative.runtime.run import Run
from ablative.steps.fitting import fit_baseline
from ablative.studies.experiment_trust import guarded_store, holds, load_experiment
from ablative.studies.opening import open_study
from tests.support import COMMAND, ROOT, command, linear_table, write_study
from tests.test_faults import wait_for, wait_until_gone

# It notes each call in calls.txt. With the seed 1 and no gain, it does what TROUBLE says.
SCRIPT = """
import json, os, random, sys, time
from parts.scale import SCALE

def train(seed, gain, text):
    start = time.time()
    print("training")
    if (seed, gain) == (1, 0):
        exec(os.getenv("TROUBLE", ""))
    time.sleep(float(os.getenv("PAUSE", 0)))
    with open("calls.txt", "a") as file:
        devices = os.getenv("CUDA_VISIBLE_DEVICES")
        print(json.dumps([seed, gain, text, devices, start, time.time()]), file=file)
    return SCALE * gain + random.Random(f"{seed} {gain}").gauss(0, 0.01)

if __name__ == "__main__":
    seed, gain, text, output = sys.argv[1:5]
    result = train(int(seed), int(gain), text)
    with open(output, "w") as file:
        json.dump(result, file)
"""
ARGUMENTS = [sys.executable, "-S", "train.py", "{seed}", "{gain}", "{text}", "{output}"]
TEXT = "a b; $(touch x) {seed} '\"../é"
HANG = "open('hanging', 'w').close(); time.sleep(200)"


def write_experiment(folder, code=None, seeds=2, **keys):
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    (folder / "train.py").write_text(SCRIPT)
    (folder / "parts/scale.py").write_text("SCALE = 1")
    spec = {"params": {"gain": 1, "text": TEXT}, "seeds": seeds, "higher_is_better": True}
    keys = {"ablate": {"settings": {"../gain": {"gain": 0}}}} | keys
    config = {"experiment": spec | {"command": ARGUMENTS} | (code or {}), **keys}
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder / "config.yaml"


def calls(folder):
    return [json.loads(line) for line in (folder / "calls.txt").read_text().splitlines()]


def loaded(config):
    return load_experiment(load_config(config), config.parent)


def analysed(config):
    study, files = loaded(config)
    study, store = guarded_store(study, config.parent / "store", files)
    return analyse(*open_study(study, store)).report, store


FUNCTION = {"command": None, "function": "train.py:train"}


def test_a_command_and_a_function_get_each_value_as_it_is(tmp_path):
    reports = []
    for name, code in (("command", None), ("function", FUNCTION)):
        report, store = analysed(write_experiment(tmp_path / name, code))
        assert {call[2] for call in calls(tmp_path / name)} == {TEXT}
        assert ["training" in log.read_text() for log in store.glob("logs/*")] == [True] * 4
        reports.append(report)
    assert reports[0].variants == reports[1].variants
    assert reports[0].variants[0].delta == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("raise ValueError('broken')", "status 1.*ValueError: broken.*Its output is in"),
        ("os.abort()", "signal 6"),
        ("os._exit(0)", "without writing a result"),
        ("open(sys.argv[4], 'w').write('NaN'); os._exit(0)", "its result is NaN"),
    ],
)
def test_a_failed_run_is_named_and_then_run_again(trouble, message, tmp_path, monkeypatch):
    config = write_experiment(tmp_path)
    monkeypatch.setenv("TROUBLE", trouble)
    with pytest.raises(ablative.RunError, match=f"(?s)'../gain'.* with seed 1: .*{message}"):
        analysed(config)
    monkeypatch.delenv("TROUBLE")
    assert len(analysed(config)[0].variants[0].fold_deltas) == 2
    assert len(calls(tmp_path)) == 4


@pytest.mark.parametrize(
    ("file", "is_input"),
    [
        *((name, True) for name in ("train.py", "parts/scale.py", "named.csv", "data/new.csv")),
        *((name, False) for name in ("calls.txt", "other.py")),
    ],
)
def test_runs_are_stale_once_an_input_changes(file, is_input, tmp_path):
    more = {"command": [*ARGUMENTS, "--data=named.csv", "calls.txt"], "watch": "data"}
    config = write_experiment(tmp_path, more)
    (tmp_path / "data").mkdir()
    (tmp_path / "named.csv").touch()
    store = analysed(config)[1]
    with (tmp_path / file).open("a") as opened:
        opened.write("\n")
    assert holds(loaded(config)[0], store) != is_input


def test_a_copied_project_keeps_its_runs_and_is_judged_by_its_own_files(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    config = write_experiment(old, {"command": [*ARGUMENTS, "named.csv"]})
    (old / "named.csv").touch()
    store = new / analysed(config)[1].relative_to(old)
    shutil.copytree(old, new)
    (new / "named.csv").write_text("edited")
    assert not holds(loaded(new / "config.yaml")[0], store)
    shutil.move(old / "named.csv", new / "named.csv")
    assert holds(loaded(new / "config.yaml")[0], store)


def test_defaults_reach_a_named_function_as_they_are(tmp_path):
    (tmp_path / "own.py").write_text(
        "def train(seed, kind=int, pair=(1, 2), rate=0.0, verbose=0): 0"
    )
    params = {"kind": "a", "pair": [3], "rate": 0, "verbose": 1}
    code = {"command": None, "function": "own.py:train", "params": params}
    study, _ = loaded(write_experiment(tmp_path, code, ablate={"settings": True}))
    assert [own.changes for own in study.settings.values()] == [
        ["kind: 'a' → <class 'int'>"],
        ["pair: [3] → (1, 2)"],
    ]


def test_python_takes_a_command_with_paths_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_experiment(tmp_path).parent)
    usual = {"params": {"gain": np.int64(1), "text": ""}, "settings": {"gain": {"gain": 0}}}
    for seeds in (2, range(3)):
        ablative.experiment(
            ARGUMENTS, **usual, seeds=seeds, higher_is_better=True, watch=["parts"], cache="runs"
        )
    assert len(calls(tmp_path)) == 6


def test_an_edit_during_the_run_stops_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TROUBLE", "open('parts/scale.py', 'w').write('SCALE = 2')")
    with pytest.raises(ablative.RunError, match=r"scale\.py changed during the run"):
        analysed(write_experiment(tmp_path))


@pytest.mark.parametrize(
    ("code", "keys", "message"),
    [
        ({"command": "python train.py"}, {}, "without a shell"),
        ({"command": ["train", {"seed": None}]}, {}, "in quotes"),
        ({"command": ARGUMENTS[:-1]}, {}, "needs .{output}"),
        ({"command": [*ARGUMENTS, "{gian}"]}, {}, "Did you mean 'gain'"),
        ({"command": ["train", "{text}", "{output}"]}, {}, "no {gain}"),
        ({"function": "train.py:train"}, {}, "either function or command"),
        (FUNCTION | {"function": "absent.py:train"}, {}, "there is no file"),
        ({"watch": ["absent"]}, {}, "no file or folder"),
        ({}, {"data": "table.csv"}, "loads its own data"),
        ({}, {"metric": "auc"}, "belongs under 'experiment'"),
        ({}, {"segments": ["age"]}, "segments needs a table"),
        ({"command": [*ARGUMENTS, True]}, {}, "true, false and null in quotes"),
        ({}, {"ablate": {"settings": {"a": {"gain": "default"}}}}, "'gain' has no default"),
        ({}, {"ablate": {"sizes": True}}, "ablate.sizes needs a table"),
        ({}, {"ablate": {"settings": True}}, "function's defaults"),
    ],
)
def test_a_bad_config_is_refused(code, keys, message, tmp_path):
    with pytest.raises(ablative.InputError, match=message):
        loaded(write_experiment(tmp_path, code, **keys))


def test_the_config_for_a_rerun_is_the_same_study(tmp_path):
    old, new = tmp_path / "old", tmp_path / "deeper/new"
    code = FUNCTION | {"watch": ["parts", "linked", str(tmp_path / "outside")]}
    write_experiment(old, code, purpose="\x7f\x85\u2028 é")
    data = {"path": "linked/table.csv", "header": 1}  # which equals the default, True
    write_study(old, name="table.yaml", data=data, model="m.py:build", metric="m.py:loss")
    (old / "linked").symlink_to(tmp_path / "outside")
    texts = {name: Run.for_config(old / name).rerun for name in ("config.yaml", "table.yaml")}
    (shutil.move(old, new) / "results").mkdir()
    for name, text in texts.items():
        (new / "results/rerun.yaml").write_text(text, "utf-8")
        due = load_config(new / name).model_copy(
            update={"home": new, "output": new / "results/rerun"}
        )
        assert load_config(new / "results/rerun.yaml").model_dump_json() == due.model_dump_json()


def test_devices_come_from_those_that_are_visible(monkeypatch):
    monkeypatch.setenv(VISIBLE, "7,GPU-ab,2,3,4")
    assert (device_sets(0), device_sets(2)) == ([], ["7,GPU-ab", "2,3"])
    with pytest.raises(ablative.InputError, match="needs 6, but 5"):
        device_sets(6)


def test_a_tables_job_holds_one_set_of_devices(tmp_path, monkeypatch):
    monkeypatch.setenv(VISIBLE, "4,6")
    X, y = linear_table(60)
    run = Run.for_config(write_study(tmp_path, X.assign(y=y), model="ridge", cluster={"gpus": 1}))
    with run.begin(), claimed(device_sets(1), run.path):
        fit_baseline(run, 2, on_cluster=False)
    assert os.environ[VISIBLE] == "6"


def test_the_example_learns_digits():
    config = load_config(ROOT / "examples/digits/config.yaml")
    train = runpy.run_path(ROOT / "examples/digits/train.py")["train"]
    scores = [
        train(0, epochs=3, **config.experiment.params | change)["accuracy"].mean()
        for change in ({}, config.ablate.settings["momentum"])
    ]
    assert scores[0] > max(0.8, scores[1])


def same_tables(one, other):
    names = "contributions.csv", "summary.json", "table.tex", "predictions/predictions.parquet"
    return all(
        (one / "results" / n).read_bytes() == (other / "results" / n).read_bytes() for n in names
    )


@pytest.mark.slow
def test_a_killed_run_resumes_in_the_workflow_on_its_own_devices(tmp_path):
    calm, killed = tmp_path / "calm", tmp_path / "killed"
    keys = {"seeds": 3, "cluster": {"gpus": 1}, "require": {"needed": ["../gain"]}}
    for folder in (calm, killed):
        write_experiment(folder, **keys)
    command("run", "--cores", 3, cwd=calm, env={VISIBLE: "4,6", "PAUSE": "0.5"})
    for devices in "46":
        spans = sorted(call[4:] for call in calls(calm) if call[3] == devices)
        assert spans and all(end <= start for (_, end), (start, _) in pairwise(spans))
    run = subprocess.Popen([*COMMAND, "run"], cwd=killed, env=os.environ | {"TROUBLE": HANG})
    wait_for((killed / "hanging").exists, run)
    family = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.wait()
    wait_until_gone(family)
    command("run", "--", "--cores", 1, cwd=killed)
    assert same_tables(calm, killed) and len(calls(killed)) == 6
    assert "6 fits for H0 and 1 variant" in command("check", cwd=killed).stdout
    assert "The gate passed" in command("gate", cwd=killed).stdout
    moved = shutil.move(killed, tmp_path / "moved")
    assert "Ran H0 and 1" in command("verify", "results", "--refit", 1, cwd=moved).stdout
    cheat = {"TROUBLE": "open(sys.argv[4], 'w').write('5'); os._exit(0)"}
    refused = command("verify", "results", "--refit", 1, cwd=moved, env=cheat, status=1)
    assert "'../gain' again gives other scores" in refused.stderr


@pytest.mark.slow
def test_slurm_gets_the_resources_and_retries_a_failed_run(tmp_path, needs):
    needs(prefix := os.environ.get("ABLATIVE_SLURM_PREFIX"), "needs Slurm: see test_cluster.py")
    local, remote, asked = tmp_path / "local", tmp_path / "remote", tmp_path / "asked"
    write_experiment(local)
    write_experiment(remote, cluster={"gpus": 2, "memory_mb": 1234, "minutes": 17})
    (tmp_path / "sbatch").write_text(f'#!/bin/sh\necho "$@" >> {asked}\nexec /usr/bin/sbatch "$@"')
    (tmp_path / "sbatch").chmod(0o755)
    once = "os.path.exists('failed') or (open('failed', 'w'), 1 / 0)"
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TROUBLE": once}
    shown = command(*COMMAND, "run", "--profile", "slurm", cwd=remote, env=env, program=[prefix])
    command("run", cwd=local)
    assert same_tables(local, remote) and len(calls(remote)) == 4
    assert all(len(call[3].split(",")) == 2 for call in calls(remote))
    for wanted in ("--gpus=2 ", "--mem 1234 ", "-t 17 "):
        assert asked.read_text().count(wanted) == 4  # the baseline, a batch twice, and the scoring
    for wanted in ("SLURM jobid", "failed with seed 1", "Trying to restart"):
        assert wanted in shown.stdout + shown.stderr
