"""tests/formats holds stored results that every release must verify. Never remake them."""

import json
import shutil

import pandas as pd
import pytest

import ablative
from ablative.common.errors import InputError
from ablative.runtime.provenance import file_digest
from ablative.verification.folder import verify_folder
from tests.support import ROOT, command


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/1", tmp_path / "copy") / "results"


def edit_manifest(results, change):
    manifest = json.loads((results / "manifest.json").read_text())
    change(manifest)
    (results / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["results", "experiment"])
def test_format_2_still_verifies_and_loads(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/2", tmp_path / "copy") / name
    assert verify_folder(folder).problems == []
    result, stored = ablative.load(folder), pd.read_csv(folder / "contributions.csv")
    assert result.contributions.verdict.tolist() == stored.verdict.tolist()
    assert result.summary == json.loads((folder / "summary.json").read_text())


def test_format_1_still_verifies(results):
    found = verify_folder(results)
    assert found.problems == []
    assert len(found.inputs) == 1


def test_a_copy_without_its_input_verifies_and_says_so(results):
    (results.parent / "table.csv").unlink()
    assert "not checked" in command("verify", results, cwd=results).stdout


@pytest.mark.parametrize(
    "name",
    [
        "contributions.csv",
        "report.html",
        "splits.parquet",
        "predictions/predictions.parquet",
        "../table.csv",
    ],
)
def test_a_changed_file_is_named(results, name):
    with (results / name).open("ab") as file:
        file.write(b" ")
    assert f"{name.removeprefix('../')} has changed" in verify_folder(results).problems[0]


@pytest.mark.parametrize(
    ("name", "column", "named"),
    [
        ("contributions.csv", "delta_high", "contributions.csv: delta_high"),
        ("contributions.csv", "verdict", "contributions.csv: verdict"),
        ("ladder.csv", "increment", "ladder.csv: increment"),
        ("sources.csv", "others_delta", "sources.csv: others_delta"),
        ("sizes.csv", "rms", "sizes.csv: rms"),
        ("predictions/predictions.parquet", "prediction", "summary.json: value"),
    ],
)
def test_a_changed_number_is_found_even_with_a_matching_manifest(results, name, column, named):
    path, is_csv = results / name, name.endswith("csv")
    table = pd.read_csv(path) if is_csv else pd.read_parquet(path)
    table.loc[1, column] = "harmful" if column == "verdict" else table.loc[1, column] + 0.001
    (table.to_csv if is_csv else table.to_parquet)(path, index=False)
    edit_manifest(results, lambda manifest: manifest["outputs"].update({name: file_digest(path)}))
    assert verify_folder(results).problems[0].startswith(named)


def test_a_later_format_is_refused(results):
    edit_manifest(results, lambda manifest: manifest.update(format=99))
    with pytest.raises(InputError, match="later Ablative"):
        verify_folder(results)
