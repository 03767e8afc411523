"""Each shortcut against plain refits."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble as ens
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import ablative
from ablative.backends.sklearn.shortcuts.least_squares import LeastSquaresNode
from ablative.backends.sklearn.shortcuts.node import Node
from ablative.backends.sklearn.shortcuts.pipelines import PipelineNode
from ablative.config.load import validated
from ablative.config.schema import Options
from ablative.engine.store import Store
from ablative.engine.variant import H0, Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import by_part, codes, linear_table, mixed_table

SEEDS = st.integers(0, 10_000)


def shortcuts_used(model, X, y, weights=None, within=1e-6, most=12):
    """Check H0, single drops and a pair against refits, and say which shortcuts were taken."""
    cv = ShuffleSplit(1, test_size=0.25, random_state=0)
    study = study_from_objects(model, X, y, cv, None, weights, validated(Options, {}))
    split, used = study.design.splits[0], set()
    trainer = refitter = study.backend.trainer(split)
    if study.backend.terms(trainer.train(H0, plain=False).shortcuts).to_optimum:
        refitter = study.backend.trainer(replace(split, to_optimum=True))
    drops = [{position} for position in range(min(most, X.shape[1]))] + [{0, X.shape[1] - 1}]
    with threadpool_limits(1):
        for variant in [H0, *(Variant(frozenset(columns)) for columns in drops)]:
            quick, real = trainer.train(variant, plain=False), refitter.train(variant, plain=True)
            assert not (real.failure or quick.doubted or quick.shortcut_error)
            assert (
                np.abs(quick.predictions - real.predictions) <= within * study.truth.column_spreads
            ).all(), variant
            used.update(quick.shortcuts)
    return used


def awkward_table(seed, rows, columns, traits):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = X[:, :3].sum(axis=1) + random.normal(size=rows) + 20
    if "collinear" in traits:
        X[:, 3] = X[:, 0] - 2 * X[:, 1]
    if "constant" in traits:
        X[:, 4] = 7
    if "one-hot" in traits:
        X[:, 5:8] = np.eye(3)[random.integers(3, size=rows)]
    if "ill-conditioned" in traits:
        X[:, 2] = X[:, 2] * 1e4 + 1e6
        X[:, 8] = X[:, 1] + 1e-5 * X[:, 8]
    if "missing" in traits:
        X[random.random(X.shape) < 0.1] = np.nan
    return X, y


LEAST_SQUARES = [
    lm.LinearRegression(),
    lm.Ridge(3),
    lm.Ridge(fit_intercept=False),
    lm.RidgeCV([0.1, 3, 100]),
]
TRAITS = ["collinear", "constant", "one-hot", "ill-conditioned"]


@settings(max_examples=120)
@given(
    SEEDS,
    st.sampled_from(LEAST_SQUARES),
    st.sets(st.sampled_from(TRAITS)),
    st.sampled_from([9, 70]),
    st.booleans(),
    st.booleans(),
)
def test_least_squares_equals_refits(seed, model, traits, columns, weighted, two_targets):
    X, y = awkward_table(seed, 60, columns, traits)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 60) if weighted else None
    used = shortcuts_used(
        model, X, np.column_stack([y, y * X[:, 0]]) if two_targets else y, weights, most=9
    )
    if "ill-conditioned" not in traits and (columns == 9 or type(model) is not lm.LinearRegression):
        assert "least-squares" in used


@pytest.mark.parametrize("classes", [2, 4])
def test_ridge_classifier(classes):
    X, y = linear_table()
    assert "least-squares" in shortcuts_used(
        lm.RidgeClassifier(), X, pd.qcut(y, classes, labels=False)
    )


BOOSTERS = {
    "histogram": (
        ens.HistGradientBoostingRegressor,
        ens.HistGradientBoostingClassifier,
        {"max_iter": 12, "max_bins": 30},
    ),
    "lightgbm": (LGBMRegressor, LGBMClassifier, {"n_estimators": 12}),
}


@pytest.mark.parametrize("library", BOOSTERS)
@settings(max_examples=6)
@given(
    SEEDS,
    st.sets(st.sampled_from([*TRAITS, "missing"])),
    st.sampled_from([0, 2, 3]),
    st.booleans(),
    st.booleans(),
)
def test_boosting_equals_refits(library, seed, traits, classes, weighted, categorical):
    regressor, classifier, settings = BOOSTERS[library]
    X, y = awkward_table(seed, 400, 9, traits)
    X = pd.DataFrame(X).add_prefix("x")
    if categorical:
        X.insert(
            2,
            "kind",
            pd.qcut(y + np.random.default_rng(seed).normal(size=400), 5, labels=list("cadbe")),
        )
    model = (classifier if classes else regressor)(max_depth=2, **settings)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 400) if weighted else None
    assert "boosting" in shortcuts_used(
        model, X, pd.qcut(y, classes, labels=False) if classes else y, weights, most=4
    )


@pytest.mark.parametrize("classify", [False, True])
def test_default_early_stopping_is_carried_through(classify):
    X, y = linear_table(14_000, noise=3, scatter=2)
    kind = ens.HistGradientBoostingClassifier if classify else ens.HistGradientBoostingRegressor
    assert "boosting" in shortcuts_used(
        kind(learning_rate=0.3, max_leaf_nodes=4), X, y > 0 if classify else y
    )


@pytest.mark.parametrize(
    "model",
    [
        ens.HistGradientBoostingRegressor(max_iter=5, max_features=0.5),
        LGBMRegressor(n_estimators=5, colsample_bytree=0.5),
        LGBMRegressor(n_estimators=5, extra_trees=True),
        lm.Ridge(solver="lsqr"),
        lm.LinearRegression(positive=True),
        lm.RidgeCV(cv=3),
        type("Subclass", (lm.Ridge,), {})(),
    ],
)
def test_settings_without_a_proof_are_declined(model):
    assert shortcuts_used(model, *linear_table()) == set()


def test_parts_that_h0_never_used():
    X, y = linear_table()
    assert "zero-coefficient" in shortcuts_used(lm.Lasso(0.3), X, y, within=1e-3)
    assert "unused-part" in shortcuts_used(
        ens.HistGradientBoostingRegressor(max_iter=5), X.assign(flat=1.0), y
    )


ENCODERS = [
    pre.OneHotEncoder(handle_unknown="ignore"),
    pre.OneHotEncoder(drop="first", sparse_output=False),
    pre.OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist"),
    pre.OrdinalEncoder(),
    pre.TargetEncoder(cv=KFold(3, shuffle=True)),
]
SCALERS = [
    pre.StandardScaler(),
    pre.RobustScaler(),
    pre.SplineTransformer(),
    pre.Normalizer(),
    pre.PolynomialFeatures(),
]


@settings(max_examples=14)
@given(
    SEEDS,
    st.sampled_from(ENCODERS),
    st.sampled_from(SCALERS),
    st.booleans(),
    st.sampled_from([0, 0.3, 0.5]),
)
def test_shared_preprocessing_equals_refits(seed, encoder, scaler, indicator, sparse_threshold):
    X, y = mixed_table(seed=seed)
    X = X.assign(
        empty=np.nan, many=np.random.default_rng(seed).choice(list("abcdefghijklm"), len(X))
    )
    numbers = make_pipeline(SimpleImputer(add_indicator=indicator), scaler)
    prep = ColumnTransformer(
        [("num", numbers, ["empty", "a", "b", "c"]), ("cat", encoder, ["colour", "many"])],
        sparse_threshold=sparse_threshold,
    )
    used = shortcuts_used(make_pipeline(prep, lm.Ridge()), X, y)  # which holds each to a refit
    if not sparse_threshold:  # otherwise every drop may flip the output's sparsity
        assert "shared-preprocessing" in used


def test_shortcuts_compose():
    X, y = mixed_table()
    prep = ColumnTransformer([("cat", pre.OneHotEncoder(), ["colour"])], remainder=SimpleImputer())
    boosting = ens.HistGradientBoostingRegressor(max_iter=10)
    stack = ens.StackingRegressor(
        [("ridge", lm.Ridge()), ("tree", DecisionTreeRegressor(max_depth=2))], cv=2
    )
    vote = ens.VotingRegressor([("stack", stack), ("boosting", boosting)])
    model = make_pipeline(prep, TransformedTargetRegressor(vote, func=np.log, inverse_func=np.exp))
    assert shortcuts_used(model, X, y) >= {
        "shared-preprocessing",
        "ensemble",
        "least-squares",
        "boosting",
    }


@pytest.mark.parametrize("function", [ablative.ablate, ablative.simplify])
def test_a_wrong_shortcut_is_caught_and_discarded(monkeypatch, function):
    X, y = linear_table()
    expected = function(lm.Ridge(), X, y, shortcuts=False)
    right = LeastSquaresNode.shortcut
    monkeypatch.setattr(LeastSquaresNode, "shortcut", lambda *arguments: right(*arguments) + 0.01)
    result = function(lm.Ridge(), X, y)
    assert "shortcut-mismatch" in codes(result)
    if function is ablative.simplify:
        assert (result.features, result.delta) == (expected.features, expected.delta)
    else:
        assert set(result.resources.method) == {"refit"}
        pd.testing.assert_frame_equal(result.contributions, expected.contributions)


def test_the_lassos_slack_hides_no_other_shortcuts_error(monkeypatch):
    X, y = linear_table()
    right = PipelineNode.shortcut
    monkeypatch.setattr(PipelineNode, "shortcut", lambda *arguments: right(*arguments) + 0.01)
    model = make_pipeline(pre.StandardScaler(), lm.Lasso(0.3))
    assert "shortcut-mismatch" in codes(ablative.ablate(model, X.iloc[:, ::-1], y, cv=2))


def test_resources_say_how_each_variant_was_computed():
    result = ablative.ablate(make_pipeline(pre.StandardScaler(), lm.Ridge()), *linear_table())
    resources = result.resources.set_index("part")
    assert resources.method["u0"] == "least-squares+shared-preprocessing"
    assert pd.isna(resources.fit_seconds["u0"])
    assert resources.method["standardscaler"] == "refit"
    assert resources.model_bytes["H0"] > resources.model_bytes["standardscaler"] > 0
    assert by_part(result).verdict["u0"] == "needed"


def test_a_later_job_builds_on_the_stored_parts_of_h0(tmp_path, monkeypatch):
    monkeypatch.setattr("ablative.engine.store.WORTH_KEEPING", 0)
    X, y = linear_table()
    trees = [(f"depth{n}", DecisionTreeRegressor(max_depth=n)) for n in (1, 3, 5)]
    members = [
        ("stack", ens.StackingRegressor(trees, cv=2)),
        ("short", ens.HistGradientBoostingRegressor(max_iter=5)),
        ("long", LGBMRegressor(n_estimators=20, verbose=-1)),
    ]
    model = make_pipeline(pre.StandardScaler(), ens.VotingRegressor(members))
    study = study_from_objects(model, X, y, KFold(2), None, None, validated(Options, {}))
    variants = [Variant(stages=frozenset([stage.path])) for stage in study.stages[1:]]
    variants += [Variant(frozenset([column])) for column in range(X.shape[1])]
    for split in study.design.splits:
        study.backend.trainer(split, Store(tmp_path)).train(H0, plain=False)
    monkeypatch.setattr(Node, "_fit", None)  # no part of H0 may be fitted again
    for split, variant in itertools.product(study.design.splits, variants):
        later = study.backend.trainer(split, Store(tmp_path))
        quick, real = (later.train(variant, plain=plain) for plain in (False, True))
        assert quick.shortcuts
        np.testing.assert_allclose(quick.predictions, real.predictions, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_a_lasso_on_fewer_rows_has_a_refits_digits(seed):
    random = np.random.default_rng(seed)
    X, y = linear_table(150, useful=3, noise=3, seed=seed)
    X = X.assign(copy=X.u0, near=X.u1 + 0.3 * X.n0, far=1e3 * X.u2 + 5e4 * (seed % 2), same=1.0)
    model = lm.ElasticNet(
        0.02,
        l1_ratio=[1, 0.5][seed // 4],
        positive=seed == 2,
        fit_intercept=seed != 6,
        max_iter=9000,
    )
    weights = random.uniform(0.2, 3, 150) if seed % 3 else None
    train, test = np.arange(100), np.arange(100, 150)
    options = {"cv": [(train, test)], "redundancy": False, "sample_weight": weights, "n_jobs": 1}
    result = ablative.ablate(model, X, y, **options)
    served = result.resources.query("method == 'fewer-rows'").part
    assert len(served) > 2
    for name in served:
        kept, own = X.drop(columns=name), None if weights is None else weights[train]
        said = clone(model).fit(kept[:100], y[:100], own).predict(kept[100:])
        squared = np.average((said - y[100:]) ** 2, weights=None if own is None else weights[test])
        assert by_part(result).rms[name] == pytest.approx(squared**0.5, abs=1e-6)
