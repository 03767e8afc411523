"""Removing a stage takes away that stage, and changes nothing else."""

import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

import ablative
from tests.support import by_part, linear_table, loop_rms

QUICK = {"cv": KFold(2), "redundancy": False, "n_jobs": 1}


def picking(*columns):
    return ColumnTransformer([("picked", StandardScaler(), list(columns))])


@pytest.mark.parametrize(
    "steps",
    [
        [("prep", make_pipeline(picking("u0", "n0"), StandardScaler()))],
        [("prep", make_union(picking("u0"), picking("n0")))],
        [("prep", ColumnTransformer([("inner", picking("u0", "n0"), ["u0", "u1", "n0"])]))],
        [("first", FunctionTransformer()), ("prep", picking("u0", "n0"))],
    ],
)
def test_columns_that_a_stage_kept_out_stay_out(steps):
    X, y = linear_table()
    result = ablative.ablate(Pipeline([*steps, ("model", Ridge())]), X, y, stages=["prep"], **QUICK)
    by_hand = loop_rms(Ridge(), X[["u0", "n0"]], y, list(KFold(2).split(X)))
    assert by_part(result).rms["prep"] == pytest.approx(by_hand, abs=1e-9)


def test_a_dropped_union_branch_moves_no_later_selector():
    union = FeatureUnion([("pca", PCA(1)), ("raw", StandardScaler())])
    model = make_pipeline(union, picking(1, 2), Ridge())
    row = by_part(ablative.ablate(model, *linear_table(), **QUICK)).loc["featureunion__pca"]
    assert (row.verdict, row.note.split("; ")[0]) == ("no-effect", "masked")


def test_a_search_still_sets_the_width_of_a_masked_branch():
    model = make_pipeline(make_union(PCA(), StandardScaler()), picking(1, 2), Ridge())
    search = GridSearchCV(model, {"featureunion__pca__n_components": [1]}, cv=2)
    result = ablative.ablate(search, *linear_table(), features=False, stages=["pca"], **QUICK)
    assert result.contributions.verdict.tolist() == ["no-effect"]


def test_code_that_divides_by_the_spread_gets_noise_for_a_mask():
    def model(*branches):
        return make_pipeline(
            make_union(*branches), FunctionTransformer(lambda X: X / X.std(axis=0)), Ridge()
        )

    X, y = linear_table()
    full, splits = model(PCA(2), StandardScaler()), list(KFold(2).split(X))
    rms = by_part(ablative.ablate(full, X, y, **QUICK)).rms
    by_hand = loop_rms(model(StandardScaler()), X, y, splits)
    assert rms["featureunion__pca"] == pytest.approx(by_hand, rel=0.02)
    assert rms["u0"] == pytest.approx(loop_rms(full, X.drop(columns="u0"), y, splits), rel=0.02)


def test_columns_that_are_passed_on_keep_their_names():
    first = picking("u0", "n0").set_params(verbose_feature_names_out=False)
    steps = [
        ("scale", StandardScaler()),
        ("prep", first),
        ("next", picking("u0")),
        ("model", Ridge()),
    ]
    model = Pipeline(steps).set_output(transform="pandas")
    rows = by_part(ablative.ablate(model, *linear_table(), stages=["prep"], **QUICK))
    assert rows.verdict["prep"] == "no-effect"


def test_a_dropped_branch_moves_no_later_setting():
    X, y = linear_table()
    X = X[["u0"]].round(1).add(9).assign(junk=np.resize(list("abc"), len(X)))
    prep = ColumnTransformer([("codes", OrdinalEncoder(), ["junk"])], remainder="passthrough")
    model = make_pipeline(prep, HistGradientBoostingRegressor(max_iter=9, categorical_features=[0]))
    rms = by_part(ablative.ablate(model, X, y, replace={"gone": ("codes", "drop")}, **QUICK)).rms
    by_hand = HistGradientBoostingRegressor(max_iter=9)
    assert rms["gone"] == pytest.approx(loop_rms(by_hand, X[["u0"]], y, list(KFold(2).split(X))))


def test_a_dropped_branch_is_judged_as_its_features_are():
    X, y = linear_table(3000)
    prep = picking("flag").set_params(remainder="passthrough")
    X = X.assign(flag=np.arange(len(X)) % 400 == 0)
    swaps = {"gone": ("picked", "drop")}
    rows = by_part(ablative.ablate(make_pipeline(prep, Ridge()), X, y, replace=swaps, **QUICK))
    assert rows.verdict[["gone", "flag"]].tolist() == ["inconclusive"] * 2
    assert rows.delta_high["gone"] == pytest.approx(rows.delta_high["flag"])


def test_dropping_the_only_branch_leaves_the_mean():
    model, swaps = make_pipeline(picking("u0"), Ridge()), {"gone": ("picked", "drop")}
    result = ablative.ablate(model, *linear_table(), replace=swaps, **QUICK)
    assert by_part(result).rms["gone"] == pytest.approx(result.summary["baseline"]["mean_only_rms"])


def test_a_replacement_leaves_h0_alone():
    X, y = linear_table()
    model, labels = LogisticRegression(class_weight={1: 5}), np.where(y > 0, 2, 1)
    swaps = {"trees": ("estimator", XGBClassifier(n_estimators=3))}
    alone, beside = (ablative.ablate(model, X, labels, replace=s, **QUICK) for s in ({}, swaps))
    assert beside.baseline_rms == alone.baseline_rms
    assert by_part(beside).rms["trees"] < 0.5
