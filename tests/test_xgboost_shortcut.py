"""XGBoost's resumed fits against plain refits, digit for digit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingRegressor, VotingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor
from xgboost.callback import EarlyStopping, LearningRateScheduler

import ablative
from ablative.backends.sklearn.shortcuts.xg_boost import XGBoostNode
from tests.support import mixed_table
from tests.test_shortcuts import awkward_table, shortcuts_used

SMALL = {"n_estimators": 15, "max_depth": 2, "learning_rate": 0.6}
STOP = SMALL | {"n_estimators": 30, "early_stopping_rounds": 3}
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 200)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (XGBRegressor(**SMALL), 0),
        (XGBRegressor(**SMALL, objective="count:poisson", gamma=0.1, max_bin=16), 0),
        (XGBRegressor(**STOP, grow_policy="lossguide", max_leaves=3), 0),
        (XGBRegressor(**SMALL, callbacks=[EarlyStopping(rounds=4, save_best=True)]), 0),
        (XGBClassifier(**SMALL, scale_pos_weight=2), 2),
        (XGBClassifier(**STOP, eval_metric=["logloss", "auc"]), 2),
        (XGBClassifier(**STOP), 3),
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_resumed_fits_equal_refits(model, classes, weights):
    X, y = awkward_table(1, 200, 9, {"constant", "one-hot"})
    X[::7, 1] = X[::5, 8] = np.nan
    y = np.array(list("cab"))[pd.qcut(y, classes, labels=False)] if classes else y
    assert {"boosting", "unused-part"} <= shortcuts_used(model, X, y, weights)


def test_categories_and_sparse_input():
    X, y = mixed_table(200)
    model = XGBRegressor(**STOP, enable_categorical=True)
    assert "boosting" in shortcuts_used(model, X.astype({"colour": "category"}), y)
    X, y = awkward_table(2, 200, 6, set())
    assert "boosting" in shortcuts_used(XGBRegressor(**SMALL), sparse.csr_matrix(X.clip(0)), y)


@pytest.mark.slow
def test_the_rows_to_stop_by_follow_it_into_containers():
    X, y = mixed_table(200)
    encoder = OneHotEncoder(sparse_output=False)
    prepare = make_column_transformer((encoder, ["colour"]), remainder=StandardScaler())
    scaled = TransformedTargetRegressor(XGBRegressor(**STOP), transformer=StandardScaler())
    stack = StackingRegressor([("a", XGBRegressor(**STOP)), ("b", Ridge())], cv=2)
    vote = VotingClassifier([("a", XGBClassifier(**STOP)), ("b", GaussianNB())], voting="soft")
    labels = np.where(y > np.median(y), "high", "low")
    search = GridSearchCV(XGBRegressor(**STOP), {"max_depth": [1, 2]}, cv=2)
    for model, target in (scaled, y), (stack, y), (vote, labels), (search, y):
        assert "boosting" in shortcuts_used(make_pipeline(prepare, model), X.fillna(0), target)


def test_a_study_that_stops_early_has_the_results_of_refits():
    X, y = awkward_table(4, 200, 4, set())
    model = make_pipeline(StandardScaler(), XGBRegressor(**STOP))
    quick, real = (
        ablative.ablate(model, X, y, cv=KFold(2), redundancy=False, shortcuts=on, n_jobs=1)
        for on in (True, False)
    )
    assert quick.resources.method.str.contains("boosting").any()
    pd.testing.assert_frame_equal(quick.contributions, real.contributions)


def test_a_booster_that_samples_is_refitted_but_still_shares_its_stages():
    X, y = awkward_table(3, 200, 4, set())
    model = make_pipeline(StandardScaler(), XGBRegressor(**STOP, subsample=0.5))
    assert shortcuts_used(model, X, y) == {"stepwise", "shared-preprocessing"}


@pytest.mark.parametrize(
    "model",
    [
        XGBRFRegressor(),
        XGBRegressor(colsample_bynode=0.5),
        XGBRegressor(booster="dart"),
        XGBRegressor(tree_method="approx"),
        XGBRegressor(monotone_constraints=(1, 0)),
        XGBRegressor(feature_weights=np.ones(2)),
        XGBRegressor(objective=lambda y, predicted: (predicted - y, np.ones_like(y))),
        XGBRegressor(callbacks=[LearningRateScheduler([0.1] * 100)]),
    ],
)
def test_other_settings_are_left_to_a_refit(model):
    assert not XGBoostNode.handles(model)
