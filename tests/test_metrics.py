"""Every metric against scikit-learn's own, on models that are retrained by hand."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import ablative
from ablative.engine.store import Store
from ablative.stats.metrics import formulas
from ablative.verification.folder import verify_folder
from tests.support import command

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(400, 3)), columns=["strong", "weak", "noise"])
SIGNAL = X.strong + 0.5 * X.weak
AMOUNTS = RANDOM.gamma(4, np.exp(SIGNAL / 2) / 4)
TWO = np.where(SIGNAL + RANDOM.logistic(size=400) / 2 > 0.7, "yes", "no")
THREE = np.digitize(SIGNAL + RANDOM.logistic(size=400) / 2, [-0.5, 1])
WEIGHTS = RANDOM.uniform(0.5, 3, 400)
FOLDS = KFold(4)
QUICK = {"cv": FOLDS, "redundancy": False}


def by_hand(model, table, y, score, method="predict", weights=None):
    """Rankings within each fold, and all else on the folds together."""
    said, folds = [], list(FOLDS.split(table))
    for train, test in folds:
        given = {} if weights is None else {"sample_weight": weights[train]}
        fitted = clone(model).fit(table.iloc[train], y[train], **given)
        said.append(getattr(fitted, method)(table.iloc[test]))
    if method == "predict":
        return score(y, np.concatenate(said), sample_weight=weights)
    said = [own[:, 1] if own.shape[1:] == (2,) else own for own in said]
    return np.mean(
        [
            score(y[test], own, sample_weight=None if weights is None else weights[test])
            for own, (_, test) in zip(said, folds, strict=True)
        ]
    )


def profit(y_true, y_pred, sample_weight=None):
    return np.average((y_pred == "yes") * np.where(y_true == "yes", 5, -1), weights=sample_weight)


def brier(y_true, probability, sample_weight=None):
    return np.average((probability - (y_true == "yes")) ** 2, weights=sample_weight)


def negative_mse(*both, **options):
    return -sk.mean_squared_error(*both, **options)


YES, MACRO, PROBA = {"pos_label": "yes"}, {"average": "macro"}, "predict_proba"
F2 = sk.make_scorer(sk.fbeta_score, beta=2, **YES)
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}  # a study takes a GLM to its optimum
LOGISTIC, POISSON = LogisticRegression(**EXACT), PoissonRegressor(alpha=0, **EXACT)
# The model, the target, the method, and for each metric its heading and scikit-learn's function.
FAMILIES = {
    "amounts": (POISSON, AMOUNTS, "predict", [
        ("r2", sk.r2_score),
        ("mse", sk.mean_squared_error),
        ("neg_mean_squared_error", negative_mse),
        ("poisson_deviance", sk.mean_poisson_deviance),
        ("gamma_deviance", sk.mean_gamma_deviance),
        ("tweedie_deviance(1.5)", partial(sk.mean_tweedie_deviance, power=1.5)),
        ("pinball_loss(alpha=0.6)", partial(sk.mean_pinball_loss, alpha=0.6)),
        ("explained_variance", sk.explained_variance_score),
        (sk.median_absolute_error, sk.median_absolute_error),
    ]),
    "two labels": (LOGISTIC, TWO, "predict", [
        ("accuracy", sk.accuracy_score),
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("f1", partial(sk.f1_score, **YES)),
        ("f1(no)", partial(sk.f1_score, pos_label="no")),
        ("precision", partial(sk.precision_score, **YES)),
        ("recall", partial(sk.recall_score, **YES)),
        (F2, partial(sk.fbeta_score, beta=2, **YES)),
        (profit, profit),
    ]),
    "three labels": (LOGISTIC, THREE, "predict", [
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("f1", partial(sk.f1_score, **MACRO)),
        ("precision", partial(sk.precision_score, **MACRO)),
        ("matthews_corrcoef", sk.matthews_corrcoef),
    ]),
    "two ranked": (LOGISTIC, TWO, PROBA, [
        ("auc", sk.roc_auc_score),
        ("roc_auc", sk.roc_auc_score),
        ("average_precision", partial(sk.average_precision_score, **YES)),
        (brier, brier),
    ]),
    "three ranked": (LOGISTIC, THREE, PROBA, [
        ("auc", partial(sk.roc_auc_score, multi_class="ovr")),
        ("average_precision", sk.average_precision_score),
    ]),
    "margins": (LinearSVC(), TWO, "decision_function", [("auc", sk.roc_auc_score)]),
    "margins by shortcut": (RidgeClassifier(), THREE, "decision_function", [
        ("average_precision", sk.average_precision_score),
    ]),
}  # fmt: skip
LOWER_IS_BETTER = ("mse", "poisson", "gamma", "tweedie", "pinball", "median", "brier")


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("family", FAMILIES)
def test_values_and_deltas_are_scikit_learns(family, weights):
    model, y, method, pairs = FAMILIES[family]
    result = ablative.ablate(
        model, X, y, metric=[given for given, _ in pairs], sample_weight=weights, **QUICK
    )
    rows = result.metrics.query("part == 'strong'")
    for row, own, (_, score) in zip(
        rows.itertuples(), result.summary["metrics"], pairs, strict=True
    ):
        h0, without = (
            by_hand(model, table, y, score, method, weights) for table in (X, X[["weak", "noise"]])
        )
        sign = 1 if row.metric.startswith(LOWER_IS_BETTER) else -1
        assert (own["value"], row.value) == pytest.approx((h0, without)), row.metric
        assert row.delta == pytest.approx(sign * (without - h0)), row.metric
        assert row.delta_low < row.delta < row.delta_high, row.metric


@pytest.mark.parametrize("name", ["auc", "average_precision", "f1", "precision", "recall", "r2"])
def test_influence_is_the_slope_in_a_rows_weight(name):
    actual, ranks, formula = (
        (TWO == "yes") * 1.0,
        SIGNAL.round(1).to_numpy(),
        getattr(formulas, name),
    )
    said = (ranks > 0.5) * 1.0 if name in {"f1", "precision", "recall"} else ranks
    score, slopes = formula(actual, said, WEIGHTS)
    for row in range(20):
        nudged = formula(actual, said, WEIGHTS + 1e-5 * (np.arange(400) == row))[0]
        assert slopes[row] == pytest.approx((nudged - score) / 1e-5, rel=1e-3, abs=1e-9)


def test_the_interval_of_auc_is_delongs_with_room_for_shared_training():
    train, test = np.arange(200), np.arange(200, 400)
    result = ablative.ablate(LOGISTIC, X, TWO, cv=[(train, test)], repeats=1, metric="auc")
    said = clone(LOGISTIC).fit(X.iloc[train], TWO[train]).decision_function(X.iloc[test])
    wins = said[TWO[test] == "yes", None] > said[TWO[test] == "no"]
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    h0 = result.summary["baseline"]
    assert h0["auc"] - h0["low"] == pytest.approx(1.972 * np.sqrt(2 * variance), rel=0.02)


@pytest.mark.parametrize("groups", [None, np.arange(400) // 4], ids=["rows", "groups"])
def test_the_jackknife_agrees_with_an_exact_influence(groups):
    def total(y_true, y_pred):
        return ((y_true - y_pred) ** 2).sum()

    metric = ["mse", sk.mean_squared_error, total]
    result = ablative.ablate(Ridge(), X, AMOUNTS, metric=metric, groups=groups, cv=2, repeats=1)
    rows = result.metrics.query("part == 'strong'")
    exact, general, summed = rows.delta - rows.delta_low
    assert general == pytest.approx(exact, rel=0.3)
    assert summed == pytest.approx(400 * general)


def test_a_score_is_shown_as_users_know_it_and_tolerance_is_of_the_distance_to_perfect():
    result = ablative.ablate(LOGISTIC, X, TWO, metric="roc_auc", tolerance="10%", **QUICK)
    h0 = cross_val_score(LOGISTIC, X, TWO, cv=FOLDS, scoring="roc_auc").mean()
    assert result.summary["baseline"]["roc_auc"] == pytest.approx(h0)
    assert result.summary["tolerance"] == pytest.approx(0.1 * (1 - h0))
    first = result.contributions.iloc[0]
    assert (first.part, first.verdict) == ("strong", "needed")
    assert first.roc_auc == pytest.approx(h0 - first.delta)
    assert f"of {h0:.3f}. Always predicting the average gives 0.500." in repr(result)
    assert "The score falls without 'strong'" in repr(result)
    assert result.summary["baseline"]["scores"]["y"]["auc"] == pytest.approx(h0)


def test_the_report_says_what_a_function_was_given():
    assert "predicted classes" in repr(ablative.ablate(LOGISTIC, X, TWO, metric=profit, **QUICK))
    result = ablative.ablate(LOGISTIC, X, TWO, metric=sk.log_loss, **QUICK)
    assert "probabilities or margins" in repr(result)
    expected = by_hand(LOGISTIC, X, TWO, sk.log_loss, PROBA)
    assert result.summary["baseline"]["log_loss"] == pytest.approx(expected)


def test_the_report_names_the_class_whose_probabilities_a_function_gets():
    y = 1 + (TWO == "yes")
    metric = [sk.roc_auc_score, sk.average_precision_score]
    result = ablative.ablate(LOGISTIC, X, y, metric=metric, **QUICK)
    assert [own["positive"] for own in result.summary["metrics"]] == ["2", "1"]
    for own, name in zip(result.summary["metrics"], ["roc_auc", "average_precision"], strict=True):
        expected = cross_val_score(LOGISTIC, X, y, cv=FOLDS, scoring=name).mean()
        assert own["value"] == pytest.approx(expected)


def test_the_page_says_which_class_each_f1_is_about(tmp_path):
    result = ablative.ablate(LOGISTIC, X, TWO, metric=["f1(no)", "recall"], **QUICK)
    page = result.save(tmp_path).with_suffix(".md").read_text()
    assert "For recall, the positive class is 'yes'." in page
    assert "Precision, recall and F1 are for 'no'." in page


def test_of_several_targets_too_the_positive_class_is_1():
    y, model = 1 + np.c_[TWO == "yes", THREE == 2], MultiOutputClassifier(LOGISTIC)
    said = cross_val_predict(model, X, y, cv=FOLDS)
    expected = np.mean([sk.f1_score(y[:, target], said[:, target]) for target in (0, 1)])
    result = ablative.ablate(model, X, y, metric="f1", **QUICK)
    assert result.summary["baseline"]["f1"] == pytest.approx(expected)


def test_a_function_of_margins_is_perfect_for_wide_margins():
    result = ablative.ablate(LinearSVC(), X, TWO, metric=sk.hinge_loss, tolerance="1%", **QUICK)
    hinge = by_hand(LinearSVC(), X, TWO, sk.hinge_loss, "decision_function")
    assert result.summary["tolerance"] == pytest.approx(hinge / 100)
    margins = cross_val_predict(LinearSVC(), X, TWO, cv=FOLDS, method="decision_function")
    beside = result.summary["baseline"]["scores"]["y"]["auc"]
    assert beside == pytest.approx(sk.roc_auc_score(TWO, margins))


def test_a_split_that_lacks_a_class_counts_if_the_function_can_be_told_the_classes():
    y = THREE.copy()
    y[[0, 100]] = 3
    result = ablative.ablate(LOGISTIC, X, y, metric=sk.log_loss, **QUICK)
    expected = by_hand(LOGISTIC, X, y, partial(sk.log_loss, labels=range(4)), PROBA)
    assert result.summary["baseline"]["log_loss"] == pytest.approx(expected)


def test_a_perfect_recall_is_no_leak():
    model = LogisticRegression(class_weight={"no": 1, "yes": 1000})
    result = ablative.ablate(model, X, TWO, metric="recall", **QUICK)
    assert result.summary["baseline"]["recall"] == 1
    assert "target-leak" not in [found["code"] for found in result.summary["findings"]]


def test_a_ranking_of_bare_labels_is_refused():
    vote = VotingClassifier([("linear", LOGISTIC), ("bayes", GaussianNB())])
    for model, y in ((vote, TWO), (RidgeClassifier(), np.column_stack([TWO == "yes", THREE > 0]))):
        with pytest.raises(ablative.InputError, match="The model has neither"):
            ablative.ablate(model, X, y, metric="auc", **QUICK)


def test_a_stage_that_a_later_metric_cannot_do_without_is_required_by_it(tmp_path):
    model = TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)
    result = ablative.ablate(model, X, AMOUNTS, metric=["rms", "gamma_deviance"], **QUICK)
    by_rms, by_deviance = result.metrics.query("kind == 'stage'").verdict
    assert by_deviance == "required" != by_rms
    result.save(tmp_path)
    assert not verify_folder(tmp_path).problems


def test_a_stack_without_probabilities_is_ranked_by_its_margins():
    members = [("linear", LOGISTIC), ("bayes", GaussianNB())]
    model = StackingClassifier(members, RidgeClassifier(), cv=2)
    result = ablative.ablate(model, X, TWO, metric="auc", **QUICK)
    expected = by_hand(model, X[["weak", "noise"]], TWO, sk.roc_auc_score, "decision_function")
    assert result.contributions.set_index("part").auc["strong"] == pytest.approx(expected)


def test_a_function_without_a_value_for_a_constant_is_set_against_chance():
    result = ablative.ablate(
        Ridge(),
        X,
        AMOUNTS,
        metric={"rho": lambda a, b: spearmanr(a, b)[0]},
        cv=[next(FOLDS.split(X))],
    )
    assert abs(result.summary["baseline"]["mean_only_rho"]) < 0.3
    assert result.contributions.verdict[0] == "needed"


def test_the_report_shows_where_metrics_disagree(tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {"side": random.choice([-1, 1], 3000), "sure": random.integers(0, 2, 3000)}
    )
    table["sure"] *= table.side
    y = random.random(3000) < 0.5 + 0.2 * table.side + 0.25 * table.sure
    table["side"] += random.normal(size=3000) / 100
    result = ablative.ablate(
        LOGISTIC, table, y, metric=["accuracy", "auc"], tolerance="5%", **QUICK
    )
    verdicts = result.metrics.query("part == 'sure'").verdict.tolist()
    assert verdicts == ["removable", "needed"]
    page = result.save(tmp_path).with_suffix(".md").read_text()
    assert "'sure' is not needed by accuracy, but is by another metric." in page
    assert "They disagree on these parts" in page
    pd.testing.assert_frame_equal(ablative.load(tmp_path).metrics, result.metrics)
    assert not verify_folder(tmp_path).problems


ANALYSES = {
    "simplify": ablative.simplify,
    "ladder": ablative.ladder,
    "sizes": partial(ablative.sizes, fractions=[0.5]),
    "sources": partial(ablative.sources, source=np.arange(400) % 2),
    "compress": ablative.compress,
}


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(("model", "metric"), [(RidgeClassifier(), "auc"), (GaussianNB(), profit)])
def test_every_analysis_takes_any_metric(analysis, model, metric, tmp_path):
    result = ANALYSES[analysis](model, X, TWO, metric=metric, cv=KFold(2))
    pickle.loads(pickle.dumps(result)).save(tmp_path)
    found = verify_folder(tmp_path)
    assert not found.problems
    assert any("not recomputed" in remark for remark in found.remarks) == (metric is profit)
    if analysis == "ladder" and metric is profit:
        said = cross_val_predict(model, X[["strong"]], TWO, cv=KFold(2))
        assert result.ladder.profit[2] == pytest.approx(profit(TWO, said))
    if analysis == "sizes" and metric == "auc":
        halves = [(X.iloc[train], TWO[train]) for train, _ in KFold(2).split(X)]
        own = [sk.roc_auc_score(y, clone(model).fit(x, y).decision_function(x)) for x, y in halves]
        assert result.sizes.train_auc[1] == pytest.approx(np.mean(own))
    if analysis == "simplify":
        assert "strong" in result.features


def cost(y_true, y_pred):
    return np.abs(y_true - y_pred).mean()


def test_a_function_named_like_another_column_does_not_take_its_place(tmp_path):
    ablative.simplify(Ridge(), X, AMOUNTS, metric=cost, cv=KFold(2)).save(tmp_path)
    first = ablative.load(tmp_path).path.iloc[0]
    assert first.cost == 3
    assert 0 < first.cost_score < 1


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (Ridge(), AMOUNTS, {"metric": "auc"}, "does not suit this target"),
        (LOGISTIC, TWO, {"metric": "roc-auc"}, "roc_auc"),
        (LOGISTIC, TWO, {"metric": ["f1", "f1"]}, "more than once"),
        (LOGISTIC, TWO, {"metric": "f1(maybe)"}, "names no class"),
        (LOGISTIC, TWO, {"metric": "auc", "cv": "loo"}, "both classes in one test set"),
        (LOGISTIC, TWO, {"metric": lambda model, X, y: 0}, "truth and the predictions"),
        (LinearSVC(), TWO, {"metric": "neg_brier_score"}, "predict_proba|pos_label"),
        (LinearSVC(), TWO, {"metric": "neg_log_loss"}, "needs predict_proba"),
        (LinearSVC(), TWO, {"metric": ["auc", brier]}, "needs predict_proba"),
        (LOGISTIC, TWO, {"metric": sk.hinge_loss}, "needs decision_function"),
        (LOGISTIC, TWO == "yes", {"metric": "positive_likelihood_ratio"}, "must score best"),
        (Ridge(), AMOUNTS, {"metric": ["rms", sk.make_scorer(cost)]}, "greater_is_better"),
        (Ridge(), AMOUNTS, {"metric": lambda a, b: np.mean(b - a)}, "two different, finite"),
        (Ridge(), AMOUNTS, {"metric": "pinball_loss"}, r"as in pinball_loss\(0.9\)"),
        (Ridge(), AMOUNTS, {"metric": "pinball_loss(90)"}, "between 0 and 1"),
        (Ridge(), AMOUNTS - 1, {"metric": "gamma_deviance"}, "needs a target above 0"),
        (LinearRegression(), AMOUNTS, {"metric": "poisson_deviance"}, "predictions above 0"),
        (Ridge(), AMOUNTS, {"metric": lambda a, b: 1.0}, "two different, finite numbers"),
        (Ridge(), AMOUNTS, {"metric": lambda a, b: a.nothing}, "failed with AttributeError"),
        (Ridge(), AMOUNTS, {"metric": cost, "sample_weight": WEIGHTS}, "'sample_weight'"),
    ],
)
def test_a_metric_that_cannot_work_is_refused_with_its_cause(model, y, options, message):
    with pytest.raises(ablative.InputError, match=message):
        ablative.ablate(model, X, y, **options)


@pytest.mark.slow
def test_a_config_names_a_file_whose_function_runs_in_verify_only_under_refit(tmp_path):
    source = "open(__file__ + '.ran', 'w').close()\ndef gap(a, b):\n    return abs(a - b).mean()\n"
    (tmp_path / "metrics.py").write_text(source)
    X.assign(y=AMOUNTS).to_csv(tmp_path / "t.csv", index=False)
    keys = "data: t.csv\ntarget: y\nsplit: {folds: 2, repeats: 1}\nmetric: "
    results, ran = tmp_path / "results", tmp_path / "metrics.py.ran"

    def run(metric):
        (tmp_path / "config.yaml").write_text(keys + metric)
        command("run", cwd=tmp_path)
        stores = [Store(file.parent) for file in results.glob(".ablative/**/*.fits")]
        return pd.read_csv(results / "contributions.csv"), stores[0].fit_count

    (built_in, fits), (own, fits_after) = run("mae"), run("[metrics.py:gap, r2]")
    assert fits_after == fits
    assert own.gap.tolist() == pytest.approx(built_in.mae.tolist())
    ran.unlink()
    found = verify_folder(results)
    assert not found.problems
    assert not ran.exists()
    assert any("only under --refit" in remark for remark in found.remarks)
    assert (
        "Then ran your 'gap'" in command("verify", "results", "--refit", "1", cwd=tmp_path).stdout
    )
    (tmp_path / "metrics.py").write_text(source.replace("return", "return 2 *"))
    assert run("[metrics.py:gap, r2]")[0].gap.tolist() == pytest.approx((2 * own.gap).tolist())
