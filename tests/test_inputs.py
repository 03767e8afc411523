"""Sparse matrices, texts and Polars frames reach the model as they are."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import ablative
from ablative.analyses.rarity import Rarity
from ablative.data.sparse import SparseTable
from tests.support import analyse_config, by_part, codes, linear_table, patient_table, write_study

HOLDOUT = {"cv": [(np.arange(200), np.arange(200, 300))], "n_jobs": 1}


def rms(model, X, y):
    errors = clone(model).fit(X[:200], y[:200]).predict(X[200:]) - y[200:]
    return np.sqrt(np.mean(errors**2))


def error_without(result, part):
    return result.baseline_rms + by_part(result).delta[part]


def sparse_table(rows=300, width=12, density=0.3):
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, width), density=density, format="csr", rng=random)
    return X, 4 * X[:, : width // 3].sum(axis=1) + random.normal(size=rows)


class Takes(RegressorMixin, BaseEstimator):
    """Ridge, for one kind of table only."""

    def __init__(self, module="scipy"):
        self.module = module

    def fit(self, X, y):
        assert type(X).__module__.startswith(self.module)
        self.ridge_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        assert type(X).__module__.startswith(self.module)
        return self.ridge_.predict(X)


@pytest.mark.parametrize(
    ("form", "last"), [(sparse.coo_matrix, Ridge(tol=1e-12)), (sparse.csc_array, Takes())]
)
def test_blocks_of_a_sparse_matrix(form, last):
    (X, y), model = sparse_table(), make_pipeline(MaxAbsScaler(), last)
    blocks = {"signal": slice(0, 4), "noise": range(4, 12)}
    result = ablative.ablate(model, form(X), y, feature_groups=blocks, **HOLDOUT)
    by_hand = {
        "signal": rms(model, X[:, 4:], y),
        "noise": rms(model, X[:, :4], y),
        "x0": rms(model, X[:, 1:], y),
        "maxabsscaler": rms(last, X, y),
    }
    assert {part: error_without(result, part) for part in by_hand} == pytest.approx(by_hand)


@pytest.mark.parametrize("last", [Ridge(), Takes()])
def test_a_wide_matrix_is_never_dense(last):
    X, y = sparse_table(rows=8000, width=15_000, density=4e-4)
    blocks = {"a": range(5_000), "b": range(5_000, 15_000)}
    tracemalloc.start()
    model = make_pipeline(MaxAbsScaler(), last)
    result = ablative.ablate(model, X, y, cv=2, repeats=1, feature_groups=blocks, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8000 * 15_000 / 15
    assert set(by_part(result).index) >= {"a", "b", "maxabsscaler"}
    assert "feature" not in set(result.contributions.kind)


def test_a_sparse_matrix_is_checked_as_a_dense_one_is():
    X, y = sparse_table(width=6)
    rare = sparse.csr_array(([1.0] * 3, ([0, 5, 250], [0] * 3)), shape=(300, 1))
    X = sparse.hstack([X, 2 * X[:, [0]], rare, 0 * rare, y[:, None]], format="csr")
    X, y = X[np.r_[:300, :60]], y[np.r_[:300, :60]]
    ours, dense = (ablative.ablate(Ridge(), form, y, cv=2, n_jobs=1) for form in (X, X.toarray()))
    assert {"target-leak", "duplicate-rows"} <= codes(ours)
    assert [f for f in ours.findings if f["code"] == "duplicate-rows"] == [
        f for f in dense.findings if f["code"] == "duplicate-rows"
    ]
    assert "x0 + x6" in by_part(ours).index
    rarities = (
        Rarity(table, np.arange(200)) for table in (SparseTable(X), pd.DataFrame(X.toarray()))
    )
    ours, dense = ([rarity.varying_rows(n) for n in range(10)] for rarity in rarities)
    assert ours == dense


def test_subjects_in_a_sparse_matrix_stop_a_shuffled_study():
    table = patient_table()
    X = sparse.csr_array(table.assign(patient=pd.factorize(table.patient)[0] + 1).iloc[:, :3])
    with pytest.raises(ablative.InputError, match=r"groups=X\[:, \[\d\]\]\.toarray\(\)"):
        ablative.ablate(XGBRegressor(n_estimators=20), X, table.y, n_jobs=1)


@pytest.mark.parametrize("form", [list, pd.Series, np.array, pl.Series])
def test_texts_go_to_a_vectoriser(form):
    random = np.random.default_rng(0)
    words = random.choice(["good", "bad", "film", "plot", "cast", "long", "very"], (300, 6))
    texts, y = [" ".join(row) for row in words], (words == "good").sum(1) + random.normal(size=300)
    letters = TfidfVectorizer(analyzer="char")
    model = make_pipeline(make_union(TfidfVectorizer(), letters), Ridge())
    result = ablative.ablate(model, form(texts), y, **HOLDOUT)
    assert result.baseline_rms == pytest.approx(rms(model, texts, y))
    by_hand = rms(make_pipeline(letters, Ridge()), texts, y)
    assert error_without(result, "featureunion__tfidfvectorizer-1") == pytest.approx(by_hand)
    assert error_without(result, "text") == pytest.approx(
        np.sqrt(np.mean((y[200:] - y[:200].mean()) ** 2))
    )
    assert not {"identifier", "fit-warning"} & codes(result)


def polars_table():
    X, y = linear_table(300, noise=1)
    sizes = pl.Series("size", np.where(X.u1 > 0, "big", "small"), pl.Enum(["small", "big"]))
    return pl.from_pandas(X).with_columns(sizes), y.to_numpy()


def test_polars_code_gets_polars_with_its_types():
    def prepare(frame):
        return frame.with_columns(pl.col("size").to_physical().cast(float), pl.col("u0") * 2)

    X, y = polars_table()
    scaler = StandardScaler().set_output(transform="polars")
    model = make_pipeline(FunctionTransformer(prepare), scaler, Takes("polars"))
    result = ablative.ablate(model, X, pl.Series(y), **HOLDOUT)
    by_hand = {
        "u0": rms(model, X.with_columns(u0=0.0), y),
        "size": rms(model, X.with_columns(size=pl.lit("big", X["size"].dtype)), y),
        "standardscaler": rms(Ridge(), prepare(X), y),
    }
    assert {part: error_without(result, part) for part in by_hand} == pytest.approx(by_hand)


def test_a_polars_column_is_really_dropped_and_the_delivered_model_takes_polars():
    def model(*numbers):
        branches = (OneHotEncoder(), ["size"]), (StandardScaler(), list(numbers))
        return make_pipeline(make_column_transformer(*branches), Ridge())

    X, y = polars_table()
    for shortcuts in (True, False):
        result = ablative.ablate(model("u0", "u1", "n0"), X, y, shortcuts=shortcuts, **HOLDOUT)
        assert error_without(result, "u1") == pytest.approx(rms(model("u0", "n0"), X, y))
        assert "masked" not in by_part(result).note["u1"]
    simple = ablative.simplify(model("u0", "u1", "n0"), X, y, tolerance="10%", **HOLDOUT)
    assert "n0" in simple.removed
    assert simple.model.predict(X[simple.features]) == pytest.approx(simple.model.predict(X))
    assert len(ablative.sources(Ridge(), X, y, source="size", **HOLDOUT).sources) == 2


@pytest.mark.parametrize(
    "model", [Ridge(), HistGradientBoostingRegressor(max_iter=5), LGBMRegressor(n_estimators=5)]
)
def test_polars_takes_the_same_shortcuts(model, caplog):
    X, y = linear_table(300, noise=1)
    ours, theirs = (ablative.ablate(model, form, y, **HOLDOUT) for form in (pl.from_pandas(X), X))
    assert list(ours.contributions.delta) == pytest.approx(list(theirs.contributions.delta))
    assert list(ours.resources.method) == list(theirs.resources.method)
    assert not caplog.text


@pytest.mark.parametrize("preset", ["xgboost", "lightgbm", "poisson"])
def test_the_presets_against_a_loop_with_any_column_names(tmp_path, preset):
    (X, y), exposure = linear_table(300, noise=0), np.linspace(0.1, 1, 300)
    rate = np.random.default_rng(0).poisson(exposure * np.exp(y / 2)) / exposure
    table = X.set_axis(["size [m]", 'a: "b", c'], axis=1).assign(y=rate, exposure=exposure)
    keys = {"weights": "exposure", "split": {"column": "late", "test": True, "repeats": 1}}
    path = write_study(tmp_path, table.assign(late=X.index >= 200), model=preset, **keys)
    model = {
        "xgboost": XGBRegressor(n_jobs=1),
        "lightgbm": LGBMRegressor(n_jobs=1, verbose=-1),
        "poisson": make_pipeline(StandardScaler(), PoissonRegressor(alpha=1e-4, tol=1e-12)),
    }[preset]
    name = "poissonregressor__sample_weight" if preset == "poisson" else "sample_weight"
    errors = model.fit(X[:200], rate[:200], **{name: exposure[:200]}).predict(X[200:]) - rate[200:]
    by_hand = np.sqrt(np.average(errors**2, weights=exposure[200:]))
    assert analyse_config(path)["baseline"]["rms"] == pytest.approx(by_hand)


def test_a_preset_says_which_library_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    X, y = linear_table(50)
    with pytest.raises(ablative.InputError, match="pip install xgboost"):
        analyse_config(write_study(tmp_path, X.assign(y=y), model="xgboost"))
