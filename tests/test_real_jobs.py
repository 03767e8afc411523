"""The manual's recipes on real tables, against loops written by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict, train_test_split
from xgboost import XGBClassifier

import ablative
from tests.test_real_tables import FOLDER, needs_tables


def row_of(result, part):
    return result.contributions.set_index("part").loc[part]


@needs_tables
def test_churn_by_auc_with_early_stopping_and_class_weights():
    table = pd.read_csv(FOLDER / "Telco-Customer-Churn.csv")
    X = table[["tenure", "MonthlyCharges", "Contract", "gender"]]
    X, y = X.astype({"Contract": "category", "gender": "category"}), (table.Churn == "Yes") * 1
    model = XGBClassifier(
        early_stopping_rounds=5, scale_pos_weight=2.8, max_depth=3, enable_categorical=True
    ).set_params(n_jobs=1, random_state=0)
    folds = list(KFold(3).split(X))

    def by_hand(X):
        areas = []
        for number, (train, test) in enumerate(folds):
            parts = train_test_split(train, test_size=0.1, random_state=number, stratify=y[train])
            fit, stop = map(np.sort, parts)
            watched = {"eval_set": [(X.iloc[stop], y[stop])], "verbose": False}
            fitted = clone(model).fit(X.iloc[fit], y[fit], **watched)
            areas.append(metrics.roc_auc_score(y[test], fitted.predict_proba(X.iloc[test])[:, 1]))
        return np.mean(areas)

    result = ablative.ablate(model, X, y, cv=folds, repeats=1, metric="auc", redundancy=False)
    row = row_of(result, "Contract")
    assert row.delta == pytest.approx(by_hand(X) - by_hand(X.drop(columns="Contract")))
    assert row.verdict == "needed"


@needs_tables
def test_bikes_by_pinball_loss_in_time_order():
    table, splits = pd.read_csv(FOLDER / "hour.csv"), TimeSeriesSplit(3)
    X, y = table[["hr", "temp", "workingday"]], table.cnt
    model = HistGradientBoostingRegressor(
        loss="quantile", quantile=0.9, max_iter=8, learning_rate=0.5, early_stopping=False
    )

    def by_hand(X):
        pairs = list(splits.split(X))
        said = [clone(model).fit(X.iloc[a], y[a]).predict(X.iloc[b]) for a, b in pairs]
        actual = y[np.concatenate([b for _, b in pairs])]
        return metrics.mean_pinball_loss(actual, np.concatenate(said), alpha=0.9)

    options = {"metric": "pinball_loss(0.9)", "features": ["hr"], "redundancy": False}
    row = row_of(ablative.ablate(model, X, y, cv=splits, repeats=1, **options), "hr")
    assert row.delta == pytest.approx(by_hand(X.drop(columns="hr")) - by_hand(X))
    assert row.verdict == "needed"


def test_claim_frequency_by_poisson_deviance():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(20_000, 2)), columns=["age", "colour"])
    exposure, model = random.uniform(0.1, 1, len(X)), PoissonRegressor(alpha=1e-4, tol=1e-12)
    rate = random.poisson(exposure * np.exp(-1.5 - 0.5 * X.age)) / exposure

    def by_hand(X):
        said = cross_val_predict(model, X, rate, cv=KFold(3), params={"sample_weight": exposure})
        return metrics.mean_poisson_deviance(rate, said, sample_weight=exposure)

    options = {"sample_weight": exposure, "metric": "poisson_deviance"}
    result = ablative.ablate(model, X, rate, cv=KFold(3), **options)
    assert row_of(result, "age").delta == pytest.approx(by_hand(X[["colour"]]) - by_hand(X))
    assert result.contributions.verdict.tolist() == ["needed", "removable"]
