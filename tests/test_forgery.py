"""`verify` finds edits whose digests were updated to match."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from threadpoolctl import threadpool_limits

import ablative
from ablative.analyses.analysis import analyse
from ablative.config.load import load_config
from ablative.report.pages import write_pages
from ablative.results.export import export
from ablative.results.manifest import origin_of, write_manifest
from ablative.runtime.provenance import file_digest, file_digests
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study
from ablative.verification.folder import verify_folder
from ablative.verification.refitting import refit
from tests.support import ROOT, linear_table, write_study


def run(folder, **keys):
    X, y = linear_table(1500)
    table = X.assign(y=y, day=X.index // 5, site=X.index % 30)
    keys = {"features": list(X), "model": "ridge", "split": {"folds": 3, "repeats": 1}} | keys
    config = load_config(write_study(folder, table, **keys))
    study, _ = load_study(config, folder)
    with threadpool_limits(1):
        outcome = analyse(*open_study(study, folder / "store"))
    origin = origin_of(config, file_digests([config.data.path]), folder, study.reading)
    export(outcome, config.output, config)
    write_pages(outcome.report, origin, config.output)
    write_manifest(config.output, origin)
    return config.output


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    require = {"needed": ["U0", "scale"], "not_needed": ["feature:u1"]}
    return run(tmp_path_factory.mktemp("study"), require=require)


@pytest.fixture
def results(honest, tmp_path):
    return shutil.copytree(honest.parent, tmp_path / "copy") / "results"


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def problems(results, refits=0):
    """After making the manifest match."""

    def update(manifest):
        manifest["outputs"] = {name: file_digest(results / name) for name in manifest["outputs"]}

    edit_json(results / "manifest.json", update)
    found = verify_folder(results)
    if refits:
        refit(results, found, refits)
    return "\n".join(found.problems)


def as_if_by_another_version(results):
    edit_json(results / "manifest.json", lambda manifest: manifest.pop("wording_digest", None))


def test_an_honest_folder_verifies_either_way(results):
    assert problems(results, refits=1) == ""
    as_if_by_another_version(results)
    assert problems(results) == ""


@pytest.mark.parametrize(
    "split",
    [
        {"time": "day", "gap": 2},
        {"group": "site"},
        {"test_fraction": 0.25},
        {"column": "site", "test": 3},
    ],
    ids=str,
)
def test_every_design_verifies(split, tmp_path):
    keys = {"ablate": {"features": False, "stages": False}, "familywise": True}
    assert problems(run(tmp_path, split=split, **keys)) == ""


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "loo"},
        {"cv": TimeSeriesSplit(2), "repeats": 2},
        {"cv": [*ShuffleSplit(2, random_state=0).split(range(30))] * 2},
        {"sample_weight": np.arange(30) % 4},
    ],
)
@pytest.mark.parametrize("model", [Ridge(), ExtraTreesRegressor(2)])
def test_every_design_from_python_verifies(options, model, tmp_path):
    ablative.ablate(model, *linear_table(30), features=False, n_jobs=1, **options).save(tmp_path)
    assert problems(tmp_path) == ""


@pytest.mark.parametrize("page", ["report.html", "report.md"])
@pytest.mark.parametrize("version", ["this", "another", "format 1"])
@pytest.mark.parametrize(
    ("old", "new"), [(" needed", " removable"), ("+0.4", "+0.0"), ("RMS of ", "RMS of 1")]
)
def test_an_edited_page(results, tmp_path, page, version, old, new):
    if version == "format 1":
        results = shutil.copytree(ROOT / "tests/formats/1", tmp_path / "old") / "results"
    elif version == "another":
        as_if_by_another_version(results)
    text = (results / page).read_text()
    assert old in text
    (results / page).write_text(text.replace(old, new))
    assert problems(results).startswith(page)


def test_a_needed_part_moved_into_what_can_go(results):
    as_if_by_another_version(results)
    page = results / "report.md"
    page.write_text(page.read_text().replace("to drop.** ", "to drop.** 'u1', "))
    assert "'Columns to drop' is not the recommended set" in problems(results)


def test_an_edited_plot(results):
    plot = results / "plots/features.svg"
    plot.write_text(plot.read_text().replace(">needed<", ">removable<"))
    assert "plots/features.svg: its verdicts" in problems(results)


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("summary.json", lambda s: s["gate"][-1].update(passed=True), "passed is True"),
        ("summary.json", lambda s: s["gate"].pop(), "disagree on 'feature:u1'"),
        ("summary.json", lambda s: s["gate"][-1].update(parts=["n0"]), "disagree on 'n0'"),
        ("summary.json", lambda s: s.update(tolerance=0.5), "tolerance is 0.5"),
        ("summary.json", lambda s: s["variants"][0]["scores"]["y"].update(r2=0.9), "r2 of"),
        ("summary.json", lambda s: s.update(design="9 shuffled folds of rows"), "are 3, which"),
        ("predictions/scoring.json", lambda s: s.update(tolerance="50%"), "on the tolerance"),
        ("predictions/scoring.json", lambda s: s.update(tail=0.3), "on the level"),
        ("manifest.json", lambda m: m["config"].update(tolerance="0.1%"), "on the tolerance"),
        ("manifest.json", lambda m: m["config"]["split"].update(group="site"), "config asks"),
    ],
)
def test_an_edited_document(results, file, change, said):
    edit_json(results / file, change)
    assert said in problems(results)


def test_a_deleted_finding_that_voids_the_ranking(tmp_path):
    ablative.ablate(Ridge(), *linear_table(useful=0), features=False, n_jobs=1).save(tmp_path)
    edit_json(tmp_path / "summary.json", lambda summary: summary.update(findings=[]))
    assert "the finding 'no-better-than-mean' is missing" in problems(tmp_path)


def test_training_on_the_test_rows(results):
    splits = pd.read_parquet(results / "splits.parquet")
    leaked = splits[splits.role == "test"].assign(role="train")
    pd.concat([splits, leaked]).to_parquet(results / "splits.parquet", index=False)
    assert "the splits test rows that they also train on" in problems(results)


def test_leaving_out_the_hard_rows(results):
    for name in ("splits.parquet", "predictions/predictions.parquet"):
        table = pd.read_parquet(results / name)
        table[table.row % 10 > 0].to_parquet(results / name, index=False)
    assert "the splits leave rows out" in problems(results)


def test_a_variant_gets_only_the_slack_of_its_own_shortcuts(tmp_path):
    model = {"preset": "lasso", "params": {"alpha": 0.1}}
    results = run(tmp_path, model=model, ablate={"stages": False, "redundancy": False})
    methods = pd.read_csv(results / "resources.csv").set_index("part").method
    assert ["zero-coefficient" in methods[part] for part in ("u0", "n0")] == [False, True]
    path = results / "predictions/predictions.parquet"
    table = pd.read_parquet(path)
    table.loc[table.part.isin(["u0", "n0"]), "prediction"] += 0.005
    table.to_parquet(path, index=False)
    said = problems(results, refits=4)
    assert ("retraining 'u0'" in said, "retraining 'n0'" in said) == (True, False)


def test_an_expected_digest_shows_a_replaced_folder(results):
    digest = file_digest(results / "manifest.json")
    assert verify_folder(results, digest).problems == []
    problems(results)
    assert "has the digest" in verify_folder(results, digest).problems[0]


def test_control_and_direction_characters_are_shown_escaped(tmp_path):
    X, y = linear_table(noise=0)
    X.columns = ["\x1b[31mred", "\u202ereversed"]
    ablative.ablate(Ridge(), X, y.rename("\u2066y"), cv=2, n_jobs=1).save(tmp_path)
    for name in ("report.html", "report.md", "plots/features.svg"):
        text = (tmp_path / name).read_text()
        assert not {"\x1b", "\u202e", "\u2066"} & set(text)
        assert r"\u202ereversed" in text
    as_if_by_another_version(tmp_path)
    assert problems(tmp_path) == ""
