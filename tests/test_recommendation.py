"""The one recommended set, against models built by hand."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import ablative
from ablative.models import Derive
from tests.support import ROOT, linear_table, loop_rms
from tests.test_forgery import edit_json, problems

FOLDS = KFold(4, shuffle=True, random_state=0)


def dropped(result, kind="feature"):
    return [one["part"] for one in result.recommendation["drop"] if one["kind"] == kind]


def twins(rows=1500):
    X, y = linear_table(rows, useful=3, noise=3)
    return X.assign(twin=X.u0, other_twin=X.u1), y


def test_the_set_is_safe_as_a_whole_and_has_the_interval_of_its_own_row():
    X, y = twins()
    result = ablative.ablate(Ridge(), X, y, cv=FOLDS, n_jobs=1)
    names, said = dropped(result), result.recommendation
    assert {"n0", "n1", "n2"} < set(names)
    assert [len({*pair} & {*names}) for pair in (("u0", "twin"), ("u1", "other_twin"))] == [1, 1]
    splits = list(FOLDS.split(X))
    by_hand = loop_rms(Ridge(), X.drop(columns=names), y, splits) - loop_rms(Ridge(), X, y, splits)
    row = result.contributions.set_index("part").loc[said["row"]["part"]]
    assert said["delta"] == row.delta == pytest.approx(by_hand, abs=1e-9)
    assert said["delta_high"] == row.delta_high < result.summary["tolerance"]
    assert said["confirmed"] is False
    assert "not confirmed" in repr(result)


def test_a_small_delta_is_not_enough_where_the_interval_reaches_the_tolerance():
    X, y = linear_table(1200, useful=2, noise=8, seed=3)
    result = ablative.ablate(Ridge(), X, y + 0.045 * X.filter(like="n").sum(axis=1), n_jobs=1)
    everything = result.contributions.set_index("part").loc["all dispensable parts"]
    assert everything.delta < result.summary["tolerance"] < everything.delta_high
    assert result.recommendation["delta_high"] < result.summary["tolerance"]
    assert len(dropped(result)) > 1


def test_a_confirmed_simplified_model_decides():
    X, y = twins()
    simple = ablative.simplify(Ridge(), X, y, cv=FOLDS, keep=["n0"], n_jobs=1)
    said = simple.recommendation
    assert (said["confirmed"], dropped(simple)) == (True, simple.removed)
    assert (said["delta"], said["delta_high"]) == (simple.delta, simple.delta_high)
    assert "n0" not in simple.removed
    assert simple.contributions.part.tolist() == ["the recommended set"]


def test_what_goes_with_a_part_and_what_is_saved():
    X, y = linear_table(1500, useful=2, noise=2)
    model = Pipeline([("product", Derive("product", "n0 * u0")), ("model", Ridge())])
    costs = {"n0": 3, "n1": 1, "u0": 2}
    result = ablative.ablate(model, X, y, cv=FOLDS, stages=False, costs=costs, n_jobs=1)
    assert (dropped(result), dropped(result, "stage")) == (["n0", "n1"], ["product"])
    assert "Dropping 'n0' deletes the stage 'product'." in repr(result)
    assert "Your costs fall from 6 to 2." in repr(result)
    free = ablative.ablate(model, X, y, cv=FOLDS, stages=False, costs={"u0": 24}, n_jobs=1)
    assert "24" not in repr(free).partition("It saves")[2].partition("The saved model")[0]


def test_a_stage_is_not_dropped_if_the_solver_then_fails_to_converge():
    X, y = linear_table(1500, useful=4, noise=2)
    X = X * [1, 10, 100, 1, 1000, 1] + 50
    model = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression(max_iter=60))])
    result = ablative.ablate(model, X, y > 0, cv=FOLDS, tolerance=0.2, features=False, n_jobs=1)
    assert result.contributions.verdict.tolist() == ["removable"]
    assert result.recommendation["drop"] == []


def test_void_results_carry_a_mark_everywhere_and_no_advice(tmp_path):
    X, y = linear_table(600)
    result = ablative.simplify(Ridge(1e-9), X.assign(leak=y), y, cv=2, repeats=1, n_jobs=1)
    assert result.recommendation["drop"] == []
    result = ablative.ladder(Ridge(1e-9), X.assign(leak=y), y, cv=2, repeats=1, n_jobs=1)
    page = result.save(tmp_path).read_text()
    sections = re.findall(r"(?s)<section.*?</section>", page)
    assert len(sections) > 3
    assert all("These results are void" in section for section in sections)
    assert all("Void (target-leak)" in svg.read_text() for svg in tmp_path.glob("plots/*.svg"))
    assert "void: target-leak" in (tmp_path / "table.tex").read_text()
    said = repr(result) + (tmp_path / "report.md").read_text()
    assert not re.search(r"Recommendation|% better|R² of|might settle|keep if|\| drop \|", said)


def test_format_1_gets_the_recommendation_that_its_numbers_imply():
    result = ablative.load(ROOT / "tests/formats/1/results")
    stored = json.loads((ROOT / "tests/formats/1/results/simplified/summary.json").read_text())
    assert result.recommendation["confirmed"] == stored["confirmed"] is True
    assert [one["part"] for one in result.recommendation["drop"]] == stored["removed"]


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    result = ablative.ablate(Ridge(), *linear_table(1500), cv=FOLDS, n_jobs=1)
    return result.save(tmp_path_factory.mktemp("honest")).parent


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda r: r["drop"].append({"kind": "feature", "part": "u0"}), "is not what the row"),
        (lambda r: r.update(confirmed=True), "disagree on what is confirmed"),
        (lambda r: r.update(row={"kind": "feature", "part": "u0"}), "has no row that shows"),
    ],
)
def test_verify_finds_a_forged_recommendation(honest, tmp_path, change, said):
    results = shutil.copytree(honest, tmp_path / "results")
    edit_json(results / "summary.json", lambda summary: change(summary["recommendation"]))
    assert said in problems(results)


def test_labels_that_are_not_text_come_back_as_they_were_given():
    X, y = linear_table(1500)
    result = ablative.ablate(Ridge(), pd.DataFrame(np.asarray(X)), y, cv=FOLDS, n_jobs=1)
    assert dropped(result) == [2, 3]
