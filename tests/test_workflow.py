"""The command and the Snakefile, as real processes."""

import hashlib
import json
import os
import runpy
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import ablative
from ablative.common.errors import InputError
from ablative.engine.store import Store
from ablative.runtime import layout
from ablative.runtime.run import Run
from tests.support import (
    ROOT,
    command,
    linear_table,
    patient_table,
    read_contributions,
    snakemake,
    write_study,
)

pytestmark = pytest.mark.slow

AWKWARD = {"u0": "a/b {x}", "u1": "Größe (m²)", "n0": "=SUM(A1)", "n1": "[red]" + "n" * 295}
MODEL = """
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

def build():
    from helper import ALPHA
    alpha = ALPHA * float(open("factor.txt").read())
    return Pipeline([("scale", StandardScaler()), ("model", Ridge(alpha))])
"""
EVERYTHING = {
    "ablate": {"sources": "site", "sizes": [0.5], "ladder": True},
    "simplify": True,
    "compress": True,
    "cluster": {"batches": 1},
    "require": {"needed": ["a/b {x}"], "not_needed": ["=SUM(A1)", "scale"]},
}


def make_study(folder, **keys):
    X, y = linear_table(5000)
    X = X.rename(columns=AWKWARD)
    config = write_study(
        folder,
        X.assign(y=y, site=X.index % 2),
        **{"model": "model.py:build", "ignore": ["site"], **keys},
    )
    for name, text in (("model.py", MODEL), ("helper.py", "ALPHA = 2"), ("factor.txt", "3")):
        (folder / name).write_text(text)
    return config, X, y


def stored_fits(results):
    return sum(len(Store(folder)._places) for folder in (results / ".ablative/store").iterdir())


def test_a_study_from_start_to_audit(tmp_path):
    folder = tmp_path / "my {study} $HOME"
    config, X, y = make_study(folder, output="out {x}", **EVERYTHING)
    results = folder / "out {x}"
    printed = command("run", config, cwd=tmp_path).stdout
    assert printed.endswith(f"Report: {results / 'report.html'}\n")
    assert "Größe (m²)" in printed
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]

    # The API gives the same table.
    model = Pipeline([("scale", StandardScaler()), ("model", Ridge(6.0))])
    expected = ablative.ablate(model, X, y).contributions
    table = (
        read_contributions(results)
        .replace({"'=SUM(A1)": "=SUM(A1)"})
        .astype({"covered_by": "str"})
        .fillna({"note": "", "covered_by": ""})
    )
    only_here = ["require.not_needed", "the recommended set"]
    table = table[(table.kind != "source") & ~table.part.isin(only_here)].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        table.drop(columns="share"), expected.drop(columns="share"), check_dtype=False, atol=1e-12
    )

    digest = hashlib.sha256((results / "manifest.json").read_bytes()).hexdigest()
    assert f"Manifest digest: {digest}\n" in printed
    verified = command("verify", results, "--refit", 2, "--expect", digest, cwd=tmp_path)
    assert "Retrained H0 and 2 variants" in verified.stdout
    forged = command("verify", results, "--expect", digest[::-1], cwd=tmp_path, status=1)
    assert "manifest.json has the digest" in forged.stderr
    assert "The gate passed" in command("gate", cwd=folder).stdout
    assert (
        "2 feature variants"
        in command("check", results / "simplified/config.yaml", cwd=tmp_path).stdout
    )
    kept = X[["a/b {x}", "Größe (m²)"]]
    assert (
        joblib.load(results / "simplified/model.joblib").predict(kept) - y
    ).std() == pytest.approx(1, abs=0.05)

    # Whatever the results depend on makes them stale, even with an older modification time.
    for name in ("table.csv", "model.py", "helper.py", "factor.txt", "out {x}/contributions.csv"):
        assert Run.for_config(config).is_current()
        before = (folder / name).read_bytes()
        (folder / name).write_bytes(before + b"\n")
        os.utime(folder / name, (1, 1))
        assert not Run.for_config(config).is_current(), name
        (folder / name).write_bytes(before)

    # New rules are judged afresh, and the outputs of analyses that are now off go away.
    (results / "notes.txt").write_text("mine")
    (results / "report.md").write_text("edited by hand")
    make_study(folder, output="out {x}", require={"not_needed": ["a/b {x}"]})
    assert "no current results" in command("gate", cwd=folder, status=1).stderr
    fits = stored_fits(results)
    command("run", cwd=folder)
    assert stored_fits(results) == fits
    assert "FAIL  not_needed 'a/b {x}': needed" in command("gate", cwd=folder, status=1).stdout
    assert not {"simplified", "ladder.csv", "sizes.csv", "compression.json"} & {
        p.name for p in results.iterdir()
    }
    assert (results / "notes.txt").read_text() == "mine"
    assert [p.read_text() for p in results.glob(".ablative/edited/*/report.md")] == [
        "edited by hand"
    ]


VOTE = """
from sklearn.ensemble import HistGradientBoostingRegressor as Boosting, VotingRegressor
from sklearn.linear_model import Ridge

def build():
    return VotingRegressor([("ridge", Ridge()), ("trees", Boosting(max_iter=5))])
"""


def test_tables_are_the_same_bytes_however_they_are_run(tmp_path):
    X, y = linear_table(300)
    X = X.assign(**{"twin é": X.u0})
    keys = {"model": "model.py:build", "split": {"folds": 3, "repeats": 1}, "output": "out {x}"}
    direct, scheduled = tmp_path / "direct", tmp_path / "my {study} $HOME <results>"
    for folder in (direct, scheduled):
        config = write_study(folder, X.assign(y=y), cluster={"batches": 2}, **keys)
        (folder / "model.py").write_text(VOTE)
    command("run", "--cores", 1, cwd=direct, env={"PYTHONHASHSEED": "1", "LC_ALL": "C"})
    flags = "--cores", 2, "--directory", tmp_path, "--configfile", config
    snakemake(*flags, env={"PYTHONHASHSEED": "2"})
    model = runpy.run_path(direct / "model.py")["build"]()
    ablative.ablate(model, X, y, cv=3, repeats=1, n_jobs=1).save(tmp_path / "out {x}")
    for name in ("contributions.csv", "summary.json", "predictions/predictions.parquet"):
        assert (
            len({(f / "out {x}" / name).read_bytes() for f in (direct, scheduled, tmp_path)}) == 1
        )
    resolved = json.loads((scheduled / "out {x}/manifest.json").read_text())["config"]
    assert (resolved["simplify"], resolved["costs"]) == (False, {})  # unlike the example's


def test_init_then_bad_input(tmp_path):
    X, y = linear_table()
    X.assign(**{"no: yes": y, "id": range(400)}).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", index=False
    )
    assert "sep ';'" in command("init", "t.csv", "--target", "no: yes", cwd=tmp_path).stdout
    written = (tmp_path / "config.yaml").read_text()
    assert (
        "exists already"
        in command("init", "t.csv", "--target", "u0", cwd=tmp_path, status=2).stderr
    )
    assert "75 fits for H0 and 4 variants" in command("check", cwd=tmp_path).stdout
    (tmp_path / "config.yaml").write_text(written + "features: [u9]\n")
    assert "features: there is no column 'u9'" in command("run", cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "results/.ablative/store").exists()


def test_dependent_rows_stop_a_run_and_leave_the_earlier_results(tmp_path):
    keys = {"model": "neighbors", "features": ["weight"], "ablate": {"stages": False}}
    ablative.ablate(Ridge(), *linear_table(), n_jobs=1).save(tmp_path / "results")
    earlier = (tmp_path / "results/contributions.csv").read_bytes()
    write_study(tmp_path, patient_table(), **keys)
    line = 'split: {group: "patient"}'
    assert line in command("run", "--cores", 1, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "results/contributions.csv").read_bytes() == earlier


def test_a_foreign_file_is_never_overwritten(tmp_path):
    config, X, y = make_study(tmp_path, output=".")
    (tmp_path / "report.md").write_text("mine")
    assert (
        "report.md was not written by Ablative"
        in command("run", config, cwd=tmp_path, status=2).stderr
    )
    with pytest.raises(InputError, match="not written by Ablative"):
        ablative.ablate(Ridge(), X, y).save(tmp_path)
    assert (tmp_path / "report.md").read_text() == "mine"


def test_an_input_among_the_outputs_is_refused(tmp_path):
    config = write_study(tmp_path, model="results/simplified/model.joblib")
    with pytest.raises(InputError, match=r"model\.joblib is an input of this study"):
        Run.for_config(config)


def test_a_rerun_of_current_results_imports_no_numpy(tmp_path):
    X, y = linear_table()
    write_study(tmp_path, X.assign(y=y), model="ridge", ablate={"stages": False})
    first = command("run", cwd=tmp_path)
    again = command("run", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert again.stdout == first.stdout
    assert "pydantic" in again.stderr and "numpy" not in again.stderr


def test_results_follow_all_of_ablatives_source_and_fits_only_its_training_code(tmp_path):
    def digests_after(*edited):
        for name in edited:
            with Path(tmp_path, "ablative", name).open("a") as file:
                file.write("\n")
        show = (
            "from ablative.studies.study_key import training_code as fits\n"
            "from ablative.runtime.provenance import software_digest as results\n"
            "print(results(), fits())"
        )
        return command("-c", show, cwd=tmp_path, program=[os.sys.executable]).stdout.split()

    shutil.copytree(layout.PACKAGE, tmp_path / "ablative")
    results, fits = digests_after()
    restyled = digests_after("stats/verdict.py", "report/templates/report.css.jinja")
    assert restyled[0] != results and restyled[1] == fits
    assert digests_after("backends/sklearn/trainer.py")[1] != fits


def test_the_example_is_valid():
    assert "2 member variants" in command("check", cwd=ROOT).stdout
