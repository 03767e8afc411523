"""Regrown forests against refits. benchmarks/calibrations/forests.py compares many seeds."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ablative
from ablative.backends.sklearn.shortcuts.forests import ForestNode
from ablative.config.schema import Options
from ablative.engine.variant import Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import by_part, codes

ROWS = 400
HOLDOUT = [(np.arange(300), np.arange(300, ROWS))]
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, ROWS)
# In leaves this large no two splits are equally good, so a refit has nothing to decide by chance.
NO_TIES = {"n_estimators": 3, "max_features": None, "min_samples_leaf": 12, "random_state": 0}


def table(columns=5, rows=ROWS):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return X, X.x0 + 0.7 * X.x1 + 0.5 * X.x2 + random.normal(scale=0.5, size=rows) + 10


def trainer_for(model, X, y, weights=None):
    study = study_from_objects(model, X, y, HOLDOUT, None, weights, Options())
    return study.backend.trainer(study.design.splits[0])


def without(*columns):
    return Variant(frozenset(columns))


def assert_equals_refits(trainer, drops):
    for variant in (without(*columns) for columns in drops):
        quick, real = (trainer.train(variant, plain=plain) for plain in (False, True))
        assert "forest" in quick.shortcuts
        assert quick.predictions == pytest.approx(real.predictions)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 3},
        {"min_impurity_decrease": 0.02},
        {"min_weight_fraction_leaf": 0.08},
        {"min_samples_leaf": 0.05, "min_samples_split": 0.2},
        {"max_samples": 0.7, "criterion": "poisson"},
        {"bootstrap": False, "criterion": "absolute_error"},
    ],
    ids=str,
)
def test_without_ties_it_is_the_refit_with_limits_from_the_real_root(settings):
    trainer = trainer_for(RandomForestRegressor(**NO_TIES | settings), *table(8), WEIGHTS)
    assert_equals_refits(trainer, [[0], [1], [1, 2]])


@pytest.mark.parametrize(
    "settings",
    [{"class_weight": "balanced_subsample"}, {"class_weight": {"low": 3}, "bootstrap": False}],
)
def test_classes_and_their_weights(settings):
    X, y = table()
    model = RandomForestClassifier(**NO_TIES | settings, max_depth=3, criterion="entropy")
    labels = pd.qcut(y, [0, 0.2, 0.6, 1], labels=["low", "middle", "high"]).astype(str)
    assert_equals_refits(trainer_for(model, X, labels, WEIGHTS), [[0], [1]])


def test_missing_values_and_two_targets():
    X, y = table()
    targets = np.column_stack([y, X.x1 * X.x2])
    X = X.mask(np.random.default_rng(2).random(X.shape) < 0.1)
    assert_equals_refits(trainer_for(RandomForestRegressor(**NO_TIES), X, targets), [[0], [1]])


def test_a_feature_goes_as_its_sparse_one_hot_columns():
    X, y = table()
    X = X.assign(x0=pd.qcut(X.x0, 5, labels=False), x4=pd.qcut(X.x4, 20, labels=False))
    encode = make_column_transformer((OneHotEncoder(), ["x0", "x4"]), remainder="passthrough")
    model = make_pipeline(encode, RandomForestRegressor(**NO_TIES | {"min_samples_leaf": 8}))
    assert_equals_refits(trainer_for(model, X, y), [[0], [1]])


@pytest.mark.parametrize(
    ("model", "columns", "gone"),
    [
        (RandomForestRegressor(3, max_leaf_nodes=8), 5, [0]),
        (RandomForestRegressor(3, ccp_alpha=0.01), 5, [0]),
        (RandomForestRegressor(3, monotonic_cst=[1, 0, 0, 0, 0]), 5, [1]),
        (RandomForestRegressor(3, max_features="sqrt"), 5, [0]),
        (RandomForestRegressor(3, max_features="sqrt"), 20, [0, 1, 2]),
        (ExtraTreesRegressor(3), 5, [0]),
        (RandomForestRegressor(3), 5, [0, 1, 2]),
    ],
)
def test_it_declines_where_it_would_differ_from_a_refit_or_save_nothing(model, columns, gone):
    fit = trainer_for(model, *table(columns)).train(without(*gone), plain=False)
    assert not (fit.shortcuts or fit.shortcut_error or fit.failure)


@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("columns", [36, 40])  # without one of 36, each split tries one fewer
def test_a_variant_does_not_depend_on_those_before_it(forest, columns):
    X, y = table(columns)
    variants = [without(0), without(5, 6), without(7)]
    one, other = (trainer_for(forest(8), X, y > 10) for _ in range(2))
    forwards = [one.train(variant, plain=False) for variant in variants]
    backwards = [other.train(variant, plain=False) for variant in variants[::-1]][::-1]
    for first, second in zip(forwards, backwards, strict=True):
        assert first.shortcuts == ["forest"]
        assert np.array_equal(first.predictions, second.predictions)


def ablated(model, X, y, cv=2, **options):
    cv = KFold(cv) if isinstance(cv, int) else cv
    return ablative.ablate(model, X, y, cv=cv, redundancy=False, **{"n_jobs": 1} | options)


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 20}])
def test_a_feature_that_no_tree_meets_has_no_effect_only_if_it_has_none_in_a_refit(settings):
    X, y = table(3, 200)
    X = X.assign(constant=1.0, flag=np.arange(200) == 7)
    model = RandomForestRegressor(5, **settings)
    quick, real = (
        by_part(ablated(model, X, y, features=["constant", "flag"], shortcuts=shortcuts)).verdict
        for shortcuts in (True, False)
    )
    for part in ("constant", "flag"):
        assert (quick[part] == "no-effect") == (real[part] == "no-effect") == bool(settings)


def test_the_results_state_the_promise_and_are_the_same_on_two_cores():
    one, two = (ablated(RandomForestRegressor(10), *table(), n_jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.contributions, two.contributions, check_exact=True)
    promises = one.resources.set_index("part").promise
    assert (promises["H0"], promises["x0"]) == ("same-digits", "same-distribution")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda node, output: node.baseline + 1e-3,
        lambda node, output: (node.baseline + output) / 2,
        lambda node, output: output + 0.4,
    ],
    ids=["nothing regrown", "half regrown", "shifted"],
)
def test_a_fault_beyond_seed_noise_is_found(spoil, monkeypatch):
    right = ForestNode.shortcut
    monkeypatch.setattr(ForestNode, "shortcut", lambda node, *a: spoil(node, right(node, *a)))
    monkeypatch.setattr("ablative.engine.promises.SEED_TRIALS", 3)
    result = ablated(RandomForestRegressor(15, min_samples_leaf=5), *table(3))
    assert "shortcut-mismatch" in codes(result)
    assert set(result.resources.method) == {"refit"}


@pytest.mark.parametrize("seeds", [{}, {"random_state": [42]}])
def test_a_search_regrows_its_forests_unless_its_grid_fixes_the_seed(seeds):
    search = GridSearchCV(RandomForestRegressor(4), {"min_samples_leaf": [1, 3]} | seeds, cv=2)
    result = ablated(search, *table(3, 200), features=["x1"], stages=False)
    assert "shortcut-mismatch" not in codes(result)
    assert result.resources.method.str.contains("forest").any() != bool(seeds)


def test_it_is_off_for_another_scikit_learn(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "1.90.0")
    backend = trainer_for(RandomForestRegressor(3), *table()).backend
    assert not backend.has_shortcuts and "forests is off" in backend.shortcuts_off[0]
