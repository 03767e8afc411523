"""Redundancy and simplification, on tables whose answer is known."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ablative
from ablative.analyses.association import associated_clusters
from tests.support import by_part, codes, linear_table


def twin_table(rows=2000, seed=0):
    X, y = linear_table(rows, useful=5, noise=30, seed=seed)
    return X.assign(twin=X.u0), y


def test_the_default_report_flags_twins():
    result = ablative.ablate(Ridge(), *twin_table())
    rows = by_part(result)
    assert rows.covered_by[["u0", "twin", "u1"]].tolist() == ['["twin"]', '["u0"]', ""]
    assert rows.verdict["u0 + twin"] == "needed"
    (warning,) = [f for f in result.findings if f["code"] == "not-removable-together"]
    assert warning["parts"] in (["u0"], ["twin"])
    assert f"provided that you keep '{warning['parts'][0]}'" in repr(result)


def test_clusters_of_sums_and_categories():
    X, _ = linear_table(1000, useful=5, noise=3)
    X = X.assign(total=X.iloc[:, :5].sum(axis=1), band=pd.qcut(X.n0, 4, labels=list("cadb")))
    X = X.assign(
        coarse=X.band.isin(["c", "d"]).map({True: "x", False: "y"}),
        loose=np.resize(list("abc"), 1000),
    )
    clusters = [set(X.columns[members]) for members in associated_clusters(X)]
    assert clusters == [{"u0", "u1", "u2", "u3", "u4", "total"}, {"n0", "band", "coarse"}]


@pytest.mark.parametrize(("rows", "seed"), [(500, 0), (1000, 1), (2000, 2), (5000, 3)])
def test_simplify_keeps_five_features_and_one_twin(rows, seed):
    X, y = twin_table(rows, seed)
    simple = ablative.simplify(Ridge(), X, y)
    assert set(simple.features) - {"u0", "twin"} == {"u1", "u2", "u3", "u4"}
    assert len(simple.features) == 5
    assert simple.verdict in {"removable", "harmful"} or rows < 1000
    by_hand = Ridge().fit(X[simple.features], y).predict(X[simple.features])
    np.testing.assert_allclose(simple.model.predict(X[simple.features]), by_hand)
    np.testing.assert_allclose(simple.model.predict(X.iloc[:, ::-1]), by_hand)


def test_costs_choose_the_cheap_twin_and_keep_protects():
    X, y = twin_table()
    for cheap, dear in (("u0", "twin"), ("twin", "u0")):
        simple = ablative.simplify(Ridge(), X, y, costs={cheap: 1, dear: 9}, keep=["n3"])
        assert (cheap in simple.features, dear in simple.features, "n3" in simple.features) == (
            True,
            False,
            True,
        )
        assert (simple.cost_before, simple.cost) == (10, 1)


def test_a_groups_cost_is_saved_only_when_all_of_it_goes():
    groups = {"mixed": ["u0", "n0"], "idle": ["n1", "n2"]}
    simple = ablative.simplify(
        Ridge(), *linear_table(3000, noise=3), feature_groups=groups, costs={"mixed": 5, "idle": 3}
    )
    assert (simple.features, simple.cost_before, simple.cost) == (["u0", "u1"], 8, 5)


def test_a_search_on_noise_does_not_flatter_itself():
    gains = []
    for seed in range(4):
        X, y = linear_table(200, useful=0, noise=30, seed=seed)
        simple = ablative.simplify(Ridge(), X, y)
        assert "no-better-than-mean" in codes(simple)
        gains.append(
            simple.summary["baseline"]["mean_only_rms"] - (simple.baseline_rms + simple.delta)
        )
    assert max(gains) < 0.005


def test_test_rows_take_no_part_in_the_choice():
    X, y = linear_table(3000)
    holdout = [(np.arange(2000), np.arange(2000, 3000))]
    shifted = y + 5 * X.n0 * (y.index >= 2000)
    first, second = (ablative.simplify(Ridge(), X, target, cv=holdout) for target in (y, shifted))
    assert first.features == second.features == ["u0", "u1"]
    np.testing.assert_array_equal(first.model.predict(X), second.model.predict(X))


def test_nothing_can_go():
    simple = ablative.simplify(Ridge(), *linear_table(noise=0))
    assert (simple.removed, simple.delta) == ([], 0)
    assert "Keep the model as it is" in repr(simple)


def test_stages_and_members_go_and_a_masked_model_is_delivered(tmp_path):
    X, y = linear_table(1500)
    vote = VotingRegressor([("ridge", Ridge()), ("idle", DummyRegressor())])
    model = Pipeline(
        [
            ("own", FunctionTransformer(lambda t: t * [1, 1, 1, 1])),
            ("scale", StandardScaler()),
            ("model", vote),
        ]
    )
    simple = ablative.simplify(model, X, y, keep=["own"], n_jobs=1)
    assert set(simple.removed) == {"n0", "n1", "scale", "model__idle"}
    simple.save(tmp_path)
    predicted = joblib.load(tmp_path / "simplified/model.joblib").predict(X[["u0", "u1"]])
    np.testing.assert_allclose(
        predicted, Ridge().fit(X[["u0", "u1"]], y).predict(X[["u0", "u1"]]), atol=1e-6
    )


def test_simplify_keeps_a_feature_that_is_too_rare_to_test():
    X, y = linear_table(3000)
    simple = ablative.simplify(Ridge(), X.assign(flag=np.arange(3000) % 400 == 0, one=1), y, cv=2)
    assert simple.features == ["u0", "u1", "flag"]


def test_a_choice_that_no_fold_made_is_not_confirmed():
    untested = [
        simple
        for seed in range(12)
        for simple in [
            ablative.simplify(Ridge(), *linear_table(120, 2, 1, seed), cv=KFold(3), n_jobs=1)
        ]
        if simple.removed and simple.delta == 0
    ]
    assert {simple.verdict for simple in untested} == {"inconclusive"}


def test_finding_the_parts_to_keep_prepares_each_split_once(monkeypatch):
    fit, fits = StandardScaler.fit, []
    monkeypatch.setattr(StandardScaler, "fit", lambda *given: fits.append(1) or fit(*given))
    model = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    result = ablative.ablate(model, *twin_table(), stages=False, n_jobs=1)
    assert "not-removable-together" in codes(result)
    assert len(fits) < 4 * 15  # splits: for the drops, the joint variant and the search
