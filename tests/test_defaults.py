"""The default settings decide rightly on credit, insurance and clinical work."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import optimize, special
from sklearn import ensemble, metrics
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.svm import SVC, LinearSVC

import ablative
from ablative.config.schema import SplitSpec
from ablative.data.splits import Structure, drawn_design
from ablative.verification.folder import verify_folder
from tests.support import analyse_config, by_part, codes, linear_table, variants, write_study

FOLDS = KFold(3)


def ablate(model, X, y, **options):
    return ablative.ablate(model, X, y, **{"cv": FOLDS, "n_jobs": 1, "redundancy": False} | options)


def events(rows, threshold, seed=0):
    """A yes or no that rises with u0 and, less, with u1."""
    X, _ = linear_table(rows, seed=seed)
    chance = np.random.default_rng([seed, 1]).logistic(size=rows)
    return X, (1.1 * X.u0 + 0.7 * X.u1 + chance > threshold).astype(int)


def test_a_collapse_to_chance_is_needed_within_possible_limits():
    X, y = load_digits(return_X_y=True)
    result = ablate(
        SVC(gamma=0.001),
        X,
        y,
        cv=StratifiedShuffleSplit(1, test_size=0.3, random_state=0),
        metric="error_rate",
        features=False,
        replace={"untuned": ("estimator", SVC(gamma=0.1))},
    )
    row = by_part(result).loc["untuned"]
    assert row.verdict == "needed"
    assert 0.8 < row.delta_low < row.delta_high < 0.99


@pytest.mark.parametrize("metric", ["error_rate", "rms"])
def test_no_limit_implies_an_impossible_error(metric):
    X, _ = linear_table(24)
    right, wrong = LinearSVC(C=100), FixedThresholdClassifier(LinearSVC(), threshold=9)
    options = {"cv": [(range(20), range(20, 24))], "metric": metric, "features": False}
    y = (X.u0 > 0) | (X.index >= 20)
    for model, other in ((right, wrong), (wrong, right)):
        result = ablate(
            model, X.assign(u0=y * 4.0), y, replace={"r": ("estimator", other)}, **options
        )
        error, row = result.summary["baseline"][metric], by_part(result).loc["r"]
        assert abs(row.delta) == 1
        assert -1e-12 <= error + row.delta_low <= error + row.delta_high <= 1 + 1e-12


def test_the_default_tolerance_cannot_swallow_a_weak_models_lead():
    X, _ = linear_table(60_000, useful=1, noise=1)
    random = np.random.default_rng(1)
    X["young"], exposure = 1.0 * (random.random(len(X)) < 0.12), random.uniform(0.1, 1, len(X))
    y = random.poisson(0.07 * 2.5**X.young * np.exp(0.5 * X.u0) * exposure) / exposure
    default, stated = (
        ablate(PoissonRegressor(alpha=1e-6), X, y, sample_weight=exposure, **options)
        for options in ({}, {"tolerance": "1%"})
    )
    baseline = default.summary["baseline"]
    lead = baseline["mean_only_rms"] - baseline["rms"]
    assert default.summary["tolerance"] == pytest.approx(0.05 * lead)
    assert by_part(default).verdict[["young", "n0"]].tolist() == ["needed", "removable"]
    assert "5% of the full model's lead" in repr(default)
    assert stated.summary["tolerance"] == pytest.approx(0.01 * baseline["rms"])
    assert codes(stated) - codes(default) == {"wide-tolerance", "segment-harmed"}


def test_a_strong_model_gets_one_per_cent():
    result = ablate(Ridge(), *linear_table())
    assert result.summary["tolerance"] == pytest.approx(0.01 * result.baseline_rms)


def test_a_good_model_of_rare_positives_is_not_voided():
    result = ablate(LogisticRegression(), *events(150_000, 6.15))
    assert not codes(result)
    assert by_part(result).verdict["u1"] == "needed"


def test_a_weighted_model_is_scored_after_one_shift_of_the_log_odds(tmp_path):
    X, y = events(3000, 3.2)
    model = LogisticRegression(class_weight="balanced")

    def by_hand(table, shifted=True):
        exact = LogisticRegression(class_weight="balanced", solver="newton-cholesky", tol=1e-12)
        odds = cross_val_predict(exact, table, y, cv=FOLDS, method="decision_function")
        shift = optimize.brentq(lambda b: special.expit(odds + b).mean() - y.mean(), -9, 9)
        return metrics.root_mean_squared_error(y, special.expit(odds + shift * shifted))

    result = ablate(model, X, y)
    assert result.baseline_rms == pytest.approx(by_hand(X))
    assert by_part(result).rms["u1"] == pytest.approx(by_hand(X.drop(columns="u1")))
    assert result.summary["baseline"]["train_rms"] == pytest.approx(by_hand(X), rel=0.02)
    assert result.summary["recalibration"]["rate"] == pytest.approx(y.mean())
    assert "recalibrated" in repr(result)
    assert not codes(result)
    result.save(tmp_path)
    assert verify_folder(tmp_path).problems == []
    assert ablate(model, X, y, recalibrate=False).baseline_rms == pytest.approx(by_hand(X, False))
    assert ablate(LogisticRegression(), X, y, recalibrate=True).summary["recalibration"]


def test_three_weighted_classes_score_as_unweighted_ones_do():
    X, y = linear_table(3000)
    y = np.digitize(y, [1.5, 3])
    plain, weighted = (
        ablate(LogisticRegression(class_weight=w), X, y, features=False) for w in (None, "balanced")
    )
    assert weighted.baseline_rms == pytest.approx(plain.baseline_rms, rel=0.01)


def test_class_weights_do_not_make_noise_needed():
    X, y = events(4000, 2.0)
    model = LGBMClassifier(class_weight="balanced", n_estimators=60)
    X, noise = X.assign(u0=X.u0.round(), u1=X.u1.round()), {"noise": ["n0", "n1"]}
    raw, default = (
        by_part(ablate(model, X, y, features=False, feature_groups=noise, recalibrate=how))
        for how in (False, "auto")
    )
    assert (raw.verdict["noise"], default.verdict["noise"]) == ("needed", "harmful")


@pytest.mark.parametrize(("rows", "threshold"), [(300, 0), (600, 2.5), (3000, 4.5)])
@pytest.mark.parametrize(
    "model", [ensemble.RandomForestClassifier(20), LGBMClassifier(learning_rate=0.3)]
)
def test_ordinary_forests_and_boosters_are_not_recalibrated(model, rows, threshold):
    assert not ablate(model, *events(rows, threshold), features=False).summary["recalibration"]


def test_neither_drift_nor_bare_labels_are_recalibrated():
    X, y = events(3000, 1)
    order = np.argsort(X.u0 + X.n0)
    drifting = ablate(LogisticRegression(), X.iloc[order], y[order], cv=TimeSeriesSplit(3))
    labels = ablate(LinearSVC(class_weight="balanced"), X, y, features=False)
    assert drifting.summary["recalibration"] is labels.summary["recalibration"] is None


def test_recalibrate_is_refused_for_regression():
    with pytest.raises(ablative.InputError, match="recalibrate"):
        ablate(Ridge(), *linear_table(), recalibrate=True)


def test_a_tuned_threshold_counts(tmp_path):
    X, y = events(2000, 2.5)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    said, without = (cross_val_predict(model, t, y, cv=FOLDS) for t in (X, X.drop(columns="u1")))
    result = ablate(model, X, y, metric="error_rate")
    assert result.summary["baseline"]["error_rate"] == pytest.approx(np.mean(said != y))
    assert by_part(result).error_rate["u1"] == pytest.approx(np.mean(without != y))
    scores = result.summary["baseline"]["scores"]["y"]
    for name in ("accuracy", "precision", "recall", "f1"):
        assert scores[name] == pytest.approx(getattr(metrics, f"{name}_score")(y, said))
    result.save(tmp_path)
    assert verify_folder(tmp_path).problems == []


def test_a_common_feature_that_the_model_all_but_ignores_can_go():
    X, y = linear_table(3000, noise=0)
    X = X.assign(sex=X.index % 2, seldom=X.index % 75 == 0)
    y = y + 0.22 * X.sex + 0.9 * X.seldom
    model = ensemble.GradientBoostingRegressor(n_estimators=46, learning_rate=0.2, max_depth=1)
    both = {"both": ["sex", "seldom"]}
    rows = by_part(ablate(model, X, y, features=["sex", "seldom"], feature_groups=both))
    assert rows.verdict["sex"] == "removable"
    # A set cannot clear what its member's own test could not.
    assert rows.note[["seldom", "both"]].tolist() == ["little used"] * 2


def test_an_unused_rare_feature_does_not_hold_up_a_set():
    X, y = linear_table(3000)
    model = ensemble.HistGradientBoostingRegressor(max_iter=15, learning_rate=0.3, max_depth=3)
    both = {"both": ["flag", "n0"]}
    rows = by_part(ablate(model, X.assign(flag=X.index % 500 == 0), y, feature_groups=both))
    assert rows.verdict[["flag", "n0", "both"]].tolist() == ["no-effect", "removable", "removable"]


def test_study_seeds_share_no_split():
    tests = [
        {tuple(s.test) for s in drawn_design(SplitSpec(), Structure(), np.arange(99), seed).splits}
        for seed in range(4)
    ]
    assert len(set.union(*tests)) == 4 * 15


def test_one_unseen_class_does_not_undo_log_loss_verdicts():
    X, y = linear_table(240, scatter=0.4)
    labels = np.where(y > 0, "high", "low")
    labels[5] = "odd"
    rows = by_part(ablate(LogisticRegression(), X, labels, cv=5, metric="log_loss"))
    assert rows.verdict[["u0", "u1"]].tolist() == ["needed", "needed"]


def test_a_coded_category_is_not_cleared_under_a_linear_preset(tmp_path):
    X, y = linear_table(5000)
    random = np.random.default_rng(1)
    X = X.assign(region=random.integers(1, 6, 5000), idle=random.integers(1, 30, 5000))
    table = X.assign(y=y + np.array([0, 2, -2, 0, -2, 2])[X.region])
    keys = {"model": "ridge", "simplify": True, "require": {"not_needed": ["region", "n0"]}}
    report = analyse_config(write_study(tmp_path, table, **keys))
    (finding,) = report["findings"]
    assert finding["parts"] == ["region"]
    assert "data.categorical" in finding["message"]
    rows = variants(report)
    assert (rows["region"]["verdict"], rows["idle"]["verdict"]) == ("inconclusive", "removable")
    assert report["simplified"]["features"] == ["u0", "u1", "region"]
    assert not report["gate"][0]["passed"]
    data = {"path": "table.csv", "categorical": ["region"]}
    mended = analyse_config(write_study(tmp_path, model="ridge", data=data))
    assert (variants(mended)["region"]["verdict"], mended["findings"]) == ("needed", [])
