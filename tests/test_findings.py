import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import ablative
from tests.support import codes, linear_table


def findings(model, X, y, **options):
    result = ablative.ablate(model, X, y, features=False, n_jobs=1, **options)
    return {finding["code"]: finding["parts"] for finding in result.findings}


@pytest.mark.parametrize("seed", range(6))
def test_a_clean_table_raises_nothing(seed):
    X, y = linear_table(600, seed=seed, scatter=0.5)
    X = X.assign(age=np.arange(600) * 7 % 82 + 18, sign=np.arange(600) % 3 - 1)
    assert findings(Ridge(), X, y) == {}
    assert findings(LogisticRegression(max_iter=500), X, y > 0) == {}
    assert seed or findings(HistGradientBoostingRegressor(), X, y) == {}


def test_leaks():
    X, y = linear_table()
    assert findings(Ridge(), X.assign(copy=np.exp(y)), y)["target-leak"] == ["copy"]
    assert findings(DecisionTreeRegressor(), X.assign(part=y - X.n0), y)["target-leak"] == [
        "n0",
        "part",
    ]
    assert findings(LogisticRegression(), X.assign(score=y), y > 0)["target-leak"] == ["score"]


def test_traps_in_the_table():
    X, y = linear_table()
    assert findings(Ridge(), X.assign(row=np.arange(400)), y) == {"identifier": ["row"]}
    assert findings(Ridge(), X.assign(n0=X.n0.mask(X.n1 > 1.5, -200)), y) == {
        "sentinel-value": ["n0"]
    }
    assert "small-sample" in findings(Ridge(), X[:150], y[:150])
    assert "small-sample" in findings(Ridge(), X, y, groups=np.arange(400) % 8)
    assert "duplicate-rows" in findings(Ridge(), pd.concat([X, X[:9]]), pd.concat([y, y[:9]]))


def test_traps_in_the_model():
    X, y = linear_table()
    assert "no-better-than-mean" in findings(Ridge(), X[["n0", "n1"]], y)
    assert "overfit" in findings(DecisionTreeRegressor(), X, y)
    assert "few-rows-dominate" in findings(Ridge(), X, y.mask(y.index == 5, 30))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_warnings_are_collected_once(n_jobs, recwarn):
    X, y = linear_table()
    result = ablative.ablate(LogisticRegression(max_iter=1), X, y > 0, n_jobs=n_jobs)
    assert codes(result) == {"fit-warning"}
    assert len(result.findings) == 1
    assert "ConvergenceWarning" in result.findings[0]["message"]
    assert not recwarn.list


def test_a_leak_that_the_model_leaves_out_voids_nothing():
    X, y = linear_table()

    def voids(columns):
        model = make_pipeline(ColumnTransformer([("used", "passthrough", columns)]), Ridge(1000))
        result = ablative.ablate(model, X.assign(copy=y), y, features=False, n_jobs=1)
        return next(f["voids"] for f in result.findings if f["code"] == "target-leak")

    assert not voids(["u0", "u1"])
    assert voids(["u0", "u1", "copy"])


def leak(model, X, y, **options):
    result = ablative.ablate(model, X, y, cv=2, features=False, n_jobs=1, **options)
    return next(f for f in result.findings if f["code"] == "target-leak")


def test_a_leak_voids_once_any_variant_reads_it():
    X, y = linear_table()
    X = X.assign(copy=y)
    hidden = make_pipeline(FunctionTransformer(lambda rows: rows.drop(columns="copy")), Ridge())
    assert not leak(hidden, X, y, stages=False)["voids"]
    assert leak(hidden, X, y)["voids"]
    picked = make_pipeline(ColumnTransformer([("used", "passthrough", ["u0"])]), Ridge())
    assert leak(picked, X, y, replace={"all": ("columntransformer", FunctionTransformer())})[
        "voids"
    ]


def test_an_unread_copy_does_not_hide_a_sum():
    X, y = linear_table()
    model = make_pipeline(ColumnTransformer([("used", "passthrough", ["n0", "rest"])]), Ridge(300))
    found = leak(model, X.assign(copy=y, rest=y - X.n0), y, stages=False)
    assert (set(found["parts"]), found["voids"]) == ({"copy", "n0", "rest"}, True)
