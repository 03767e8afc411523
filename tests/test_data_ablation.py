"""Ladders, sources, sizes and sample compression."""

from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import ablative
from ablative.analyses.subsets import nested_subsets
from ablative.data.splits import Structure
from ablative.stats.compression_bound import compression_bound
from ablative.verification.folder import verify_folder
from tests import zoo
from tests.support import analyse_config, linear_table, loop_rms, mixed_table, write_study


def holdout(rows):
    return [(np.arange(rows * 3 // 4), np.arange(rows * 3 // 4, rows))]


def test_ladder_equals_a_loop():
    X, y = linear_table()
    splits = list(KFold(4).split(X))
    steps = ablative.ladder(Ridge(), X, y, cv=splits, order=["n0", "u1"]).ladder
    expected = [
        loop_rms(Ridge(), X.drop(columns=gone), y, splits) for gone in ([], ["n0"], ["n0", "u1"])
    ]
    assert steps.rms.tolist() == pytest.approx(expected)
    assert steps.increment[1:].tolist() == pytest.approx(np.diff(expected))
    assert steps.increment_low[2] > 0 > steps.increment_low[1]
    automatic = ablative.ladder(Ridge(), X, y, cv=splits)
    assert set(automatic.ladder.removed[1:3]) == {"n0", "n1"}
    assert automatic.ladder.rms.iloc[-1] == pytest.approx(loop_rms(DummyRegressor(), X, y, splits))
    assert automatic.summary["ladder"]["order"] == "chosen from the results"


def test_a_ladder_steps_over_a_required_stage():
    X, y = mixed_table()
    steps = ablative.ladder(
        zoo.by_names(zoo.MIXED, set()), X, y, cv=KFold(3), order=["prep__cat", "a"]
    ).ladder
    left = zoo.MIXED[1:]
    assert steps.verdict[1] == "required"
    assert steps.rms[2] == pytest.approx(
        loop_rms(zoo.by_names(left, set()), X[left], y, KFold(3).split(X))
    )


def test_a_shifted_source_is_exposed():
    X, y = linear_table(1200)
    vendor = np.resize(["a", "b", "shifted"], 1200)
    y = y + 3 * (vendor == "shifted")
    splits = list(KFold(4).split(X))
    result = ablative.sources(Ridge(), X.assign(vendor=vendor), y, "vendor", cv=splits)
    row = result.sources.set_index("part").loc["shifted"]
    without = [(train[vendor[train] != "shifted"], test) for train, test in splits]
    on_others = [
        [(train, test[vendor[test] != "shifted"]) for train, test in pairs]
        for pairs in (without, splits)
    ]
    assert row.rms == pytest.approx(loop_rms(Ridge(), X, y, without))
    assert row.others_delta == pytest.approx(
        loop_rms(Ridge(), X, y, on_others[0]) - loop_rms(Ridge(), X, y, on_others[1])
    )
    assert (row.verdict, row.reading) == ("needed", "helps only its own rows")
    assert abs(row.random_delta) < 0.02
    assert result.summary["features"] == list(X)


def test_sizes_equal_a_loop_and_keep_the_latest_rows():
    X, y = linear_table(600)
    splits = list(TimeSeriesSplit(2).split(X))
    steps = ablative.sizes(Ridge(), X, y, cv=TimeSeriesSplit(2), fractions=[0.1]).sizes
    recent = [(train[-len(train) // 10 :], test) for train, test in splits]
    assert steps.rms.tolist() == pytest.approx(
        [loop_rms(Ridge(), X, y, recent), loop_rms(Ridge(), X, y, splits)]
    )
    assert steps.train_rms[0] == pytest.approx(
        loop_rms(Ridge(), X, y, [(train, train) for train, _ in recent])
    )
    assert (steps.train_rms_low < steps.train_rms).all()


@given(st.integers(0, 1000))
def test_subsets_nest_and_keep_groups_and_classes(seed):
    random = np.random.default_rng(seed)
    structure = Structure(
        classes=(np.arange(300) > 2).astype(int), groups=random.integers(40, size=300)
    )
    small, middle, whole = map(
        set, nested_subsets(structure, np.arange(300), [0.05, 0.5, 1], random)
    )
    assert small < middle < whole == set(range(300))
    assert set(structure.classes[list(small)]) == {0, 1}
    assert np.isin(structure.groups, structure.groups[list(middle)]).sum() == len(middle)


def test_diagnoses():
    def summary(model, X, y):
        return ablative.sizes(model, X, y, cv=KFold(4)).summary["sizes"]

    X, y = linear_table(4000)
    curved = summary(Ridge(), X, y + X.n0**2)
    assert curved["diagnosis"] == ["underfitting"]
    assert curved["smallest_fraction"] <= 0.5
    assert "overfitting" in summary(DecisionTreeRegressor(), X[:800], y[:800])["diagnosis"]
    wide = summary(LinearRegression(), *linear_table(400, useful=30, noise=0))
    assert "short of data" in wide["diagnosis"]
    assert wide["variance"] == pytest.approx(30 / 300, rel=0.6)


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_a_polynomial_compresses_to_its_degree_plus_one(degree):
    x = np.random.default_rng(degree).uniform(-2, 2, (200, 1))
    model = make_pipeline(PolynomialFeatures(degree), LinearRegression())
    kept = ablative.compress(model, x, ((x - 0.3) ** degree + x).ravel(), cv=KFold(3)).compression
    assert (kept["size"], kept["verdict"]) == (degree + 1, "no-effect")


class SmallestInterval(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, inside = np.unique(y), X[y == 1, 0]
        self.low_, self.high_ = inside.min(initial=np.inf), inside.max(initial=-np.inf)
        return self

    def predict(self, X):
        return ((self.low_ <= X[:, 0]) & (X[:, 0] <= self.high_)).astype(int)


def test_an_interval_compresses_to_two_and_the_bound_holds():
    held = []
    for seed in range(20):
        x = np.random.default_rng(seed).random((200, 1))
        kept = ablative.compress(
            SmallestInterval(), x, (abs(x[:, 0] - 0.5) < 0.2).astype(int), cv=holdout(200), n_jobs=1
        ).compression
        assert kept["size"] == 2
        assert kept["bound"] < 0.15
        held.append(0.4 - np.ptp(x[kept["rows"]]) <= kept["bound"])
    assert np.mean(held) >= 0.95


def test_the_bound_is_clopper_pearson():
    assert compression_bound(200, 3, 7) == pytest.approx(
        stats.beta.isf(0.05 / (200 * comb(200, 3)), 8, 190)
    )
    assert 0.3 < compression_bound(100_000, 5_000, 5_000) < 0.5


def test_a_mean_compresses_to_three_rows():
    X, y = linear_table(4000)
    kept = ablative.compress(DummyRegressor(), X, np.exp(y / 3), cv=KFold(4)).compression
    assert kept["size"] <= 3
    assert kept["relative"] < 0.01
    assert "classifier" in kept["no_bound_because"]


def test_a_hard_margin_machine_compresses_to_about_its_support():
    X, _ = linear_table(400, noise=0)
    X = X[(X.u0 + X.u1).abs() > 0.3].reset_index(drop=True)
    machine, y = SVC(kernel="linear", C=1e6), X.u0 + X.u1 > 0
    assert (
        ablative.compress(machine, X, y, cv=KFold(3)).compression["size"]
        <= len(machine.fit(X, y).support_) + 2
    )


def test_noisy_rows_compress_no_worse_than_random_ones():
    X, y = linear_table(8000)
    y = y + 20 * (np.arange(8000) % 200 == 0)
    splits = holdout(8000)
    kept = ablative.compress(Ridge(), X, y, cv=splits).compression
    assert kept["size"] < 2000
    assert kept["relative"] < 0.01
    assert kept["rms"] == pytest.approx(loop_rms(Ridge(), X, y, [(kept["rows"], splits[0][1])]))
    assert kept["rms"] <= kept["random"]["rms"] * 1.002


@pytest.mark.parametrize("split", [{"group": "unit"}, {"time": "unit"}])
@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.slow
def test_every_analysis_with_dependent_rows(tmp_path, split, classify):
    X, y = linear_table(600)
    table = X.assign(
        y=y > 0 if classify else y, unit=np.arange(600) // 10, site=np.resize(["a", "b"], 600)
    )
    ablate = {"ladder": True, "sources": "site", "sizes": [0.2]}
    report = analyse_config(
        write_study(
            tmp_path,
            table,
            model="ridge",
            split=split | {"folds": 2},
            ablate=ablate,
            compress=True,
            simplify=True,
        )
    )
    assert {"u0", "u1"} <= set(report["simplified"]["features"])
    assert report["ladder"]["steps"][-1]["error"] == pytest.approx(
        report["baseline"]["mean_only_rms"]
    )
    assert [row["rows"] for row in report["sources"]] == [300, 300]
    assert report["sizes"]["steps"][-1]["delta"] == 0
    assert "bound" not in report["compression"]


def test_saved_classification_results_verify(tmp_path):
    X, y = linear_table()
    labels, weights = pd.qcut(y, 3, labels=["low", "mid", "high"]), np.arange(400) % 3
    ablative.sources(
        LogisticRegression(),
        X,
        labels,
        np.arange(400) % 2,
        sample_weight=weights,
        metric="error_rate",
    ).save(tmp_path)
    assert verify_folder(tmp_path).problems == []
