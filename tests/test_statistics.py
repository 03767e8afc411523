"""Scores, intervals, seeds and verdicts, against the formulas written out and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import ablative
from ablative.backends.sklearn.parts.settings import seeded
from tests.support import by_part, codes, linear_table


def interval_by_hand(X, y, splits, column, groups=None, tail=0.025):
    def losses(table):
        return [
            (Ridge().fit(table.iloc[a], y[a]).predict(table.iloc[b]) - y[b].to_numpy()) ** 2
            for a, b in splits
        ]

    l0, l1 = losses(X), losses(X.drop(columns=column))
    m0, m1 = np.concatenate(l0).mean(), np.concatenate(l1).mean()
    e0, e1 = np.sqrt(m0), np.sqrt(m1)
    fits = [
        pd.Series((b - m1) / (2 * e1) - (a - m0) / (2 * e0), test)
        for a, b, (_, test) in zip(l0, l1, splits, strict=True)
    ]
    psi = pd.concat(fits).groupby(level=0).mean()
    n = n_eff = len(psi)
    v = v_iid = (psi**2).sum() / (n * (n - 1))
    df = n - 1
    if groups is not None:
        clusters = psi.groupby(groups)
        df = clusters.ngroups - 1
        v = df / (df + 1) * ((clusters.sum() / (n - clusters.size())) ** 2).sum()
        n_eff = n * min(1, v_iid / v)
    q, J = stats.t.ppf(1 - tail, df), len(fits)
    h = max(
        q * np.sqrt(2 * v),
        stats.t.ppf(1 - tail, J - 1) * np.std([f.mean() for f in fits], ddof=1) / np.sqrt(J),
    )
    return e1 - e0 + np.array([0, -h, h + e0 * q**2 / (2 * n_eff)])


@pytest.mark.parametrize("case", ["repeats", "groups", "familywise"])
def test_intervals_follow_the_formula(case):
    X, y = linear_table(300)
    groups = np.arange(300) ** 2 % 37 if case == "groups" else None
    splitter = (
        GroupKFold(5)
        if case == "groups"
        else RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
    )
    splits = list(splitter.split(X, y, groups))
    rows = by_part(
        ablative.ablate(Ridge(), X, y, cv=splits, groups=groups, familywise=case == "familywise")
    )
    for column in X:
        expected = interval_by_hand(
            X, y, splits, column, groups, 0.025 / (4 if case == "familywise" else 1)
        )
        np.testing.assert_allclose(
            rows.loc[column, ["delta", "delta_low", "delta_high"]].astype(float),
            expected,
            rtol=1e-7,
        )


def test_verdicts_on_a_known_truth():
    X, y = linear_table(4000)
    rows = by_part(ablative.ablate(Ridge(), X.assign(flat=1.0), y))
    assert rows.verdict[["u0", "n0", "flat"]].tolist() == ["needed", "removable", "no-effect"]
    assert rows.delta["u0"] == pytest.approx(np.sqrt(2) - 1, abs=0.03)
    assert rows.note["u0"] == "beyond tolerance"
    assert rows.share[rows.kind == "feature"].sum() == pytest.approx(1)
    assert (
        by_part(ablative.ablate(KNeighborsRegressor(), X.assign(n0=X.n0 * 30), y)).verdict["n0"]
        == "harmful"
    )
    assert by_part(ablative.ablate(Ridge(), X[:60], y[:60])).verdict["n0"] == "inconclusive"


def test_a_little_used_part_is_not_called_removable():
    X, y = linear_table(3000)
    X["flag"] = (np.arange(3000) % 300 == 0).astype(float)
    model = RandomForestRegressor(10, min_samples_leaf=40, max_features=2)
    rows = by_part(
        ablative.ablate(
            model,
            X,
            y,
            cv=KFold(3),
            features=["flag"],
            tolerance="10%",
        )
    )
    assert rows.loc["flag", ["verdict", "note"]].tolist() == ["inconclusive", "little used"]


def test_a_stage_that_changes_most_rows_is_exercised():
    X, y = linear_table(600)
    split = [(np.arange(585), np.arange(585, 600))]
    rows = by_part(
        ablative.ablate(make_pipeline(StandardScaler(), Ridge()), X, y, cv=split, tolerance="50%")
    )
    assert rows.verdict["standardscaler"] == "removable"
    assert rows.loc["n0", ["verdict", "note"]].tolist() == ["inconclusive", "too few test rows"]


def test_noise_on_the_moved_rows_raises_only_the_upper_limit():
    X, y = linear_table(1000)
    y = y + 3 * X.n0**2 * np.random.default_rng(1).normal(size=1000)
    splits = list(KFold(5).split(X))
    row = by_part(ablative.ablate(Ridge(), X, y, cv=splits)).loc["n0"]
    delta, low, high = interval_by_hand(X, y, splits, "n0")
    assert (row.delta, row.delta_low) == pytest.approx((delta, low))
    assert row.delta_high > high * 1.2


def test_a_rare_feature_gets_room_above_for_what_was_not_seen():
    X, y = linear_table(1000)
    X["flag"] = (np.arange(1000) % 250 == 0).astype(float)
    splits = list(KFold(5).split(X))
    row = by_part(ablative.ablate(Ridge(), X, y, cv=splits)).loc["flag"]
    delta, low, high = interval_by_hand(X, y, splits, "flag")
    last_term = (high - delta) - (delta - low)
    assert row.delta_high == pytest.approx(high + (20 / 4 - 1) * last_term)


def test_noise_free_data_gives_finite_numbers_and_a_finding():
    result = ablative.ablate(LinearRegression(), *linear_table(scatter=0))
    assert (
        np.isfinite(result.contributions[["delta", "delta_low", "delta_high", "relative"]])
        .all()
        .all()
    )
    assert by_part(result).verdict[["u0", "n0"]].tolist() == ["needed", "no-effect"]
    assert "target-leak" in codes(result)


def test_weights_in_scoring():
    X, y = np.arange(4.0)[:, None], [-1, 1, 1, 3]
    result = ablative.ablate(
        DummyRegressor(), X, y, cv=[([0, 1], [2, 3])], sample_weight=[1, 1, 3, 1]
    )
    assert result.baseline_rms == pytest.approx(1.732, abs=1e-3)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_weights_reach_pipelines_inside_ensembles_and_searches(shortcuts):
    X, y = linear_table()
    weights, (train, test) = np.exp(y.to_numpy()), next(KFold(2).split(X))
    inner = make_pipeline(StandardScaler(), Ridge())
    model = VotingRegressor(
        [("plain", inner), ("tuned", GridSearchCV(inner, {"ridge__alpha": [1.0]}))]
    )
    fitted = clone(inner).fit(X.iloc[train], y[train], ridge__sample_weight=weights[train])
    expected = metrics.root_mean_squared_error(
        y[test], fitted.predict(X.iloc[test]), sample_weight=weights[test]
    )
    result = ablative.ablate(
        model, X, y, cv=[(train, test)], sample_weight=weights, shortcuts=shortcuts
    )
    assert result.baseline_rms == pytest.approx(expected)
    with pytest.raises(
        ablative.InputError, match="KNeighborsRegressor cannot be fitted with weights"
    ):
        ablative.ablate(
            make_pipeline(StandardScaler(), KNeighborsRegressor()), X, y, sample_weight=weights
        )


def test_groups_reach_a_search_that_needs_them():
    X, y = linear_table()
    search = GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=GroupKFold(3))
    assert (
        ablative.ablate(search, X, y, groups=np.arange(400) // 10, features=False).baseline_rms
        < 1.1
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_classification_scores(classes):
    X, y = linear_table()
    labels = np.array([100, -5, 7])[pd.qcut(y, classes, labels=False)]
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    chances = cross_val_predict(exact, X, labels, cv=KFold(4), method="predict_proba")
    chosen, average = (
        np.unique(labels)[chances.argmax(axis=1)],
        "binary" if classes == 2 else "macro",
    )
    positive = {"average": average, "pos_label": 100} if classes == 2 else {"average": average}
    expected = {
        "rms": np.sqrt(metrics.brier_score_loss(labels, chances, scale_by_half=True)),
        "log_loss": metrics.log_loss(labels, chances),
        "accuracy": metrics.accuracy_score(labels, chosen),
        "precision": metrics.precision_score(labels, chosen, **positive),
        "recall": metrics.recall_score(labels, chosen, **positive),
        "f1": metrics.f1_score(labels, chosen, **positive),
        "auc": metrics.roc_auc_score(
            labels, chances[:, 1] if classes == 2 else chances, multi_class="ovr"
        ),
    }
    result = ablative.ablate(LogisticRegression(), X, labels, cv=KFold(4), metric="log_loss")
    assert result.summary["baseline"]["scores"]["y"] == pytest.approx(expected)
    without = cross_val_predict(
        exact, X.drop(columns="u0"), labels, cv=KFold(4), method="predict_proba"
    )
    assert by_part(result).log_loss["u0"] == pytest.approx(metrics.log_loss(labels, without))


def test_a_classifier_without_probabilities_is_scored_on_its_labels():
    X, y = linear_table()
    wrong = np.mean(cross_val_predict(LinearSVC(), X, y > 0, cv=KFold(4)) != (y > 0))
    result = ablative.ablate(LinearSVC(), X, y > 0, cv=KFold(4), metric="error_rate")
    assert (result.baseline_rms**2, result.summary["baseline"]["error_rate"]) == pytest.approx(
        (wrong, wrong)
    )


@pytest.mark.parametrize("model", [LogisticRegression(), XGBClassifier(n_estimators=10)])
def test_a_class_absent_from_a_training_fold(model):
    X, _ = linear_table()
    labels = np.where(X.u0 + X.u1 / 4 > 0, "b", "c").astype(object)
    labels[:2] = "a"
    result = ablative.ablate(model, X, labels, cv=KFold(4), n_jobs=1)
    assert result.summary["baseline"]["scores"]["y"]["accuracy"] > 0.9


def test_several_targets_are_scaled_by_their_variance():
    X, y = linear_table()
    targets = pd.DataFrame({"small": y, "large": 1000 * (X.n0 + y)})
    residuals = cross_val_predict(Ridge(), X, targets, cv=KFold(4)) - targets
    result = ablative.ablate(Ridge(), X, targets, cv=KFold(4))
    assert result.baseline_rms == pytest.approx(
        np.sqrt((residuals**2 / targets.var(ddof=0)).mean().mean())
    )
    own = result.summary["baseline"]["scores"]["large"]
    assert own["mae"] == pytest.approx(residuals.large.abs().mean())
    assert own["r2"] == pytest.approx(
        metrics.r2_score(targets.large, targets.large + residuals.large)
    )


def test_seeds_rise_with_the_split_and_differ_between_members():
    search = GridSearchCV(Ridge(), {}, cv=KFold(3, shuffle=True, random_state=40))
    forests = [
        (name, RandomForestRegressor(random_state=seed))
        for name, seed in (("a", None), ("b", None), ("c", 7))
    ]
    first, later = (
        seeded(VotingRegressor([*forests, ("d", search)]), 0, n).get_params() for n in (0, 3)
    )
    assert (later["c__random_state"], later["d__cv"].random_state) == (10, 43)
    assert later["a__random_state"] == first["a__random_state"] + 3 != later["b__random_state"]
    assert search.cv.random_state == 40
