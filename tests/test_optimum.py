"""Shortcuts for iterative linear solvers and for searches, against refits built by hand."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import ensemble as ens
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import ablative
from ablative.backends.sklearn.shortcuts import glm, newton, searches
from ablative.backends.sklearn.shortcuts.factorisations import fits_per_factorisation
from ablative.backends.sklearn.shortcuts.search_scores import OF_ERRORS, scoring_of
from ablative.config.load import validated
from ablative.config.schema import Options
from ablative.engine.store import Store
from ablative.engine.variant import H0, Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import codes

SEEDS = st.integers(0, 10_000)
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
QUIET = {"l1_ratios": (0,), "use_legacy_attributes": False}


def table(seed=0, rows=200, columns=4, classes=0, levels=0):
    """With a strong first column, and a target that is positive."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    signal = 1.5 * X.x0 + 0.4 * X.x1 + random.normal(size=rows)
    if levels:
        for name in ("kind", "place"):
            X[name] = pd.Series(random.integers(levels, size=rows)).map("level {}".format)
        signal += X.kind < "level 3"
    if classes:
        return X, np.take(list("cadb"), pd.qcut(signal, classes, labels=False))
    return X, np.exp(signal / 3).to_numpy()


def encoded(model):
    return make_pipeline(
        make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        ),
        model,
    )


def trainer_for(model, X, y, weights=None, groups=None):
    cv = ms.GroupShuffleSplit if groups is not None else ms.ShuffleSplit
    cv = cv(1, test_size=0.25, random_state=0)
    study = study_from_objects(model, X, y, cv, groups, weights, validated(Options, {}))
    return study.backend.trainer(study.design.splits[0])


def by_hand(model, X, y, split, gone, weights=None, **params):
    """A scikit-learn refit without some columns, and its output for the test rows."""
    X = (
        X[:, np.delete(np.arange(X.shape[1]), gone)]
        if sparse.issparse(X)
        else X.drop(columns=X.columns[gone])
    )
    train, test = (X[r] if sparse.issparse(X) else X.iloc[r] for r in (split.train, split.test))
    if weights is not None:
        name = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
        params[f"{name}sample_weight"] = weights[split.train]
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(model).fit(train, y[split.train], **params)
    if not is_classifier(model):
        return fitted.predict(test).reshape(len(split.test), -1)
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(test)
    return (fitted.predict(test)[:, None] == fitted.classes_).astype(float)


def names_after_checking(model, reference, X, y, weights=None, within=1e-6, drops=None):
    """Hold H0 and some drops to refits of `reference`. Gives the shortcuts that all drops took."""
    trainer, last, names = trainer_for(model, X, y, weights), X.shape[1] - 1, []
    with threadpool_limits(1):
        for gone in [[], *(drops or [[0], [1], [last], [1, last], list(range(1, last + 1))])]:
            fit = trainer.train(Variant(frozenset(gone)), plain=False)
            assert not (fit.failure or fit.doubted or fit.shortcut_error), fit
            expected = by_hand(reference, X, y, trainer.split, gone, weights)
            np.testing.assert_allclose(fit.predictions, expected, atol=within, rtol=within)
            if fit.training:
                on_itself = replace(trainer.split, test=trainer.split.train)
                expected = by_hand(reference, X, y, on_itself, gone, weights)
                np.testing.assert_allclose(fit.training.values, expected, atol=within, rtol=within)
            names += [set(fit.shortcuts)] * bool(gone)
    return set.intersection(*names)


def some_weights(seed, y, weighted):
    return np.random.default_rng(seed).integers(0, 4, len(y)) / 2 if weighted else None


@settings(max_examples=16)
@given(
    SEEDS,
    st.sampled_from([2, 3, 4]),
    st.sampled_from([(200, 4), (32, 40)]),
    st.sampled_from([None, "balanced", {"a": 3, "c": 0.5}]),
    st.sampled_from([0.05, 1]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_logistic_regression_reaches_the_optimum(seed, classes, shape, class_weight, C, flags):
    weighted, fit_intercept, is_sparse = flags
    X, y = table(seed, *shape, classes)
    X = sparse.csr_array(X.to_numpy()) if is_sparse else X
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if weighted else None
    model = lm.LogisticRegression(C=C, class_weight=class_weight, fit_intercept=fit_intercept)
    exact = clone(model).set_params(**EXACT)
    assert names_after_checking(model, exact, X, y, weights) == {"newton"}


REGRESSORS = [
    lm.PoissonRegressor(),
    lm.PoissonRegressor(alpha=0.01, fit_intercept=False),
    lm.GammaRegressor(alpha=0.1),
    lm.TweedieRegressor(power=1.5, alpha=0.05),
    lm.TweedieRegressor(power=0, alpha=0.3),
]


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(REGRESSORS), st.sampled_from([(200, 4), (32, 40)]), st.booleans())
def test_other_glms_reach_the_optimum(seed, model, shape, weighted):
    X, y = table(seed, *shape)
    exact, weights = clone(model).set_params(**EXACT), some_weights(seed, y, weighted)
    assert names_after_checking(model, exact, X, y, weights) == {"newton"}


@pytest.mark.parametrize("classes", [2, 3])
def test_no_penalty(classes):
    model = lm.LogisticRegression(C=np.inf)
    exact = clone(model).set_params(**EXACT)
    assert names_after_checking(model, exact, *table(classes=classes)) == {"newton"}


@pytest.mark.parametrize("shape", [(400, 60), (60, 100)])
@pytest.mark.parametrize("classes", [0, 3])
def test_a_table_too_empty_to_be_made_dense(shape, classes):
    X = sparse.random_array(shape, density=0.04, rng=0, format="csr")
    _, y = table(0, shape[0], classes=classes)
    weights, drops = np.linspace(0.5, 2, len(y)), [[0], [3, 7]]
    model = lm.LogisticRegression() if classes else lm.PoissonRegressor(alpha=0.01)
    exact = clone(model).set_params(**EXACT)
    assert names_after_checking(model, exact, X, y, weights, drops=drops) == {"newton"}
    ridge = lm.RidgeClassifier() if classes else lm.Ridge()
    exact = clone(ridge).set_params(tol=1e-12)
    used = names_after_checking(ridge, exact, X, y, weights, drops=drops)
    assert used == {"sparse-least-squares"}


@pytest.mark.parametrize(
    ("model", "tight", "name"),
    [
        (lm.Ridge(), {"tol": 1e-12}, "sparse-least-squares"),
        (lm.LinearRegression(), {"tol": 1e-12}, "sparse-least-squares"),
        (lm.RidgeCV([0.1, 30]), {}, "least-squares"),
        (lm.PoissonRegressor(alpha=0.01), EXACT, "newton"),
    ],
)
def test_one_hot_columns_go_with_their_feature(model, tight, name):
    X, y = table(columns=2, levels=8)  # sparse, but not without either category
    exact = encoded(clone(model).set_params(**tight))
    drops = [[0], [1]] if type(model) is lm.RidgeCV else [[0], [2], [1, 3]]
    assert name in names_after_checking(encoded(model), exact, X, y, drops=drops)


@pytest.mark.parametrize(
    "model",
    [
        lm.LogisticRegression(max_iter=2),
        lm.LogisticRegression(tol=0.1),  # which it meets, far from the optimum
        lm.LogisticRegression(solver="liblinear"),
        lm.LogisticRegression(solver="saga", l1_ratio=0.5, random_state=0),
        make_pipeline(PCA(), lm.LogisticRegression()),
        ens.VotingClassifier(
            [("a", lm.LogisticRegression()), ("b", lm.LogisticRegression(max_iter=2))],
            voting="soft",
        ),
        lm.TweedieRegressor(power=3),
    ],
)
def test_a_fit_that_is_not_the_optimum_stays_the_users(model):
    X, y = table(classes=2 if is_classifier(model) else 0)
    assert "newton" not in names_after_checking(model, model, X, y, within=1e-9, drops=[[1]])


def test_separable_classes_have_no_optimum():
    X, _ = table()
    model, y = lm.LogisticRegression(C=np.inf), (X.x0 > 0).to_numpy()
    assert names_after_checking(model, model, X, y, within=1e-9, drops=[[1]]) == set()


def test_sparse_ridge_that_stops_far_from_its_optimum_stays_the_users():
    X, y = table(columns=12)
    X = sparse.csr_array(X.to_numpy() * np.logspace(0, 7, 12))
    assert names_after_checking(lm.Ridge(), lm.Ridge(), X, y, drops=[[1]]) == set()


@pytest.mark.parametrize(("scale", "converges"), [(1, True), (1e4, False)])
def test_a_refit_follows_h0_to_the_optimum_only_if_it_converges(scale, converges):
    X, y = table(classes=2)
    X = X * np.geomspace(1, scale, 4) + scale
    own = lm.LogisticRegression(max_iter=25)
    trainer = trainer_for(make_pipeline(StandardScaler(), own), X, y)
    unscaled = Variant(stages=frozenset({"standardscaler"}))
    stops, optimum = (
        by_hand(model, X, y, trainer.split, []) for model in (own, clone(own).set_params(**EXACT))
    )
    assert np.abs(stops - optimum).max() > 1e-6
    quick, plain = (trainer.train(unscaled, plain=plain) for plain in (False, True))
    np.testing.assert_allclose(quick.predictions, optimum if converges else stops, atol=1e-8)
    np.testing.assert_allclose(plain.predictions, stops, atol=1e-8)
    assert (quick.at_optimum, plain.at_optimum) == (converges, False)


def test_digits_do_not_depend_on_what_else_was_asked():
    X, y = table(columns=12, classes=3)
    one, other = (trainer_for(lm.LogisticRegression(), X, y) for _ in range(2))
    in_order = [one.train(Variant(frozenset({n})), plain=False) for n in range(12)]
    alone = other.train(Variant(frozenset({7})), plain=False)
    assert alone.predictions.tobytes() == in_order[7].predictions.tobytes()


def test_a_constant_column_changes_no_prediction_by_solver_noise():
    X, y = table(classes=2)
    trainer = trainer_for(lm.LogisticRegression(), X.assign(flat=3.0), y)
    full, without = (trainer.train(v, plain=False) for v in (H0, Variant(frozenset({4}))))
    np.testing.assert_allclose(without.predictions, full.predictions, atol=1e-8)


def test_steps_that_stop_too_soon_lose_their_certificate_and_are_discarded(monkeypatch):
    X, y = table(classes=2)
    monkeypatch.setattr(newton, "SETTLED", 10)
    assert (
        trainer_for(lm.LogisticRegression(), X, y)
        .train(Variant(frozenset({0})), plain=False)
        .doubted
    )
    assert "shortcut-mismatch" in codes(ablative.ablate(lm.LogisticRegression(), X, y, cv=2))


@pytest.mark.slow
def test_a_whole_study_agrees_with_exact_refits():
    X, y = table(classes=3, levels=8)
    options = {"cv": 2, "n_jobs": 1}
    quick = ablative.ablate(encoded(lm.LogisticRegression()), X, y, **options)
    exact = ablative.ablate(
        encoded(lm.LogisticRegression(**EXACT)), X, y, shortcuts=False, **options
    )
    assert "shortcut-mismatch" not in codes(quick)
    assert "newton" in quick.resources.set_index("part").method["kind"]
    ours, theirs = (result.contributions.set_index("part").delta for result in (quick, exact))
    pd.testing.assert_series_equal(ours.sort_index(), theirs.sort_index(), atol=1e-6)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


ALPHAS = [0.1, 10, 30, 300]
SHUFFLED = ms.KFold(2, shuffle=True, random_state=1)
REGRESSION_SEARCHES = [
    ms.GridSearchCV(scaled(lm.Ridge()), {"model__alpha": ALPHAS}, cv=2),
    scaled(
        ms.GridSearchCV(lm.Ridge(), {"alpha": ALPHAS}, cv=SHUFFLED, scoring="explained_variance")
    ),
    ms.GridSearchCV(
        scaled(lm.Ridge()),
        [
            {"scale": [StandardScaler(), "passthrough"], "model__alpha": [5, 50]},
            {"model": [lm.LinearRegression()]},
        ],
        scoring=["r2", "neg_mean_absolute_error"],
        refit="neg_mean_absolute_error",
        cv=2,
    ),
    ms.RandomizedSearchCV(
        lm.Ridge(), {"alpha": stats.loguniform(1, 300)}, n_iter=4, cv=2, random_state=3
    ),
    ms.GridSearchCV(lm.Ridge(), {"alpha": [1e-12, 1e-11, 1e4]}, cv=2),
]


@pytest.mark.parametrize("search", REGRESSION_SEARCHES)
def test_each_variant_is_tuned_anew(search):
    X, y = table(rows=80)
    weights = (
        None
        if isinstance(search.get_params().get("estimator"), Pipeline)
        else np.linspace(1, 3, 80)
    )
    used = names_after_checking(search, search, X, y, weights, drops=[[0], [1], [1, 3]])
    assert used >= {"search", "least-squares"}


def test_the_choice_really_changes_with_the_variant():
    X, y = table(rows=80)
    search = REGRESSION_SEARCHES[0]
    full, without = (clone(search).fit(X[c], y).best_params_ for c in (X.columns, X.columns[1:]))
    assert full != without


@settings(max_examples=6)
@given(
    SEEDS,
    st.sampled_from(
        [None, "roc_auc", "neg_log_loss", make_scorer(fbeta_score, beta=2, pos_label="a")]
    ),
    st.booleans(),
)
def test_searches_over_classifiers_break_ties_as_scikit_learn_does(seed, scoring, weighted):
    X, y = table(seed, rows=80, classes=2)  # so few rows that counts often tie
    own, exact = (
        ms.GridSearchCV(lm.LogisticRegression(**more), {"C": [1, 0.03, 0.3]}, scoring=scoring, cv=2)
        for more in ({}, EXACT)
    )
    weights = np.linspace(1, 2, 80) if weighted else None
    assert names_after_checking(own, exact, X, y, weights, drops=[[0], [2]]) == {"search", "newton"}


def test_other_shortcuts_work_inside_a_search():
    X, y = table(rows=120)
    boosting = ens.HistGradientBoostingRegressor(max_iter=3)
    search = ms.GridSearchCV(boosting, {"max_depth": [1, 3]}, cv=2)
    assert names_after_checking(search, search, X, y, drops=[[0]]) >= {"search", "boosting"}
    search = ms.GridSearchCV(lm.Lasso(), {"alpha": [0.2, 0.1, 50, 60]}, cv=2)
    used = names_after_checking(search, search, X, y, within=1e-3, drops=[[2], [3]])
    assert used >= {"search", "zero-coefficient"}
    own, exact = (
        ms.GridSearchCV(lm.PoissonRegressor(**more), {"alpha": [0.01, 1]}, cv=2)
        for more in ({}, EXACT)
    )
    assert names_after_checking(own, exact, X, y, drops=[[0]]) == {"search", "newton"}


def test_a_candidate_that_works_in_place_spoils_no_other():
    search = scaled(ms.GridSearchCV(lm.Ridge(), {"alpha": ALPHAS, "copy_X": [False]}, cv=2))
    search.set_params(scale__with_mean=False)
    X, y = table(rows=80)
    assert "search" in names_after_checking(search, search, X + 5, y, drops=[[0], [1]])


@pytest.mark.parametrize("scoring", OF_ERRORS)
def test_scores_of_errors_are_scikit_learns(scoring):
    X, y = table(rows=30)
    fitted, weights = lm.Ridge().fit(X, y), np.arange(30.0)
    ours = scoring_of(scoring, []).scores([("predict", fitted.predict(X))], y, weights, None)
    assert ours == pytest.approx([get_scorer(scoring)(fitted, X, y, sample_weight=weights)])


def test_a_search_keeps_groups_apart():
    X, y = table(rows=80)
    groups = np.arange(80) % 8
    search = ms.GridSearchCV(lm.Ridge(), {"alpha": np.logspace(0, 3, 12)}, cv=ms.GroupKFold(2))
    trainer = trainer_for(search, X, y, groups=groups)
    fit = trainer.train(Variant(frozenset({1})), plain=False)
    expected = by_hand(search, X, y, trainer.split, [1], groups=groups[trainer.split.train])
    assert "search" in fit.shortcuts
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"scoring": lambda model, X, y: -abs(model.coef_).sum()},
        {"refit": lambda results: 1},
        {"param_grid": {"alpha": [-1, 10]}},
    ],
)
def test_searches_that_need_more_than_predictions_are_refitted(settings):
    search = ms.GridSearchCV(lm.Ridge(), {"alpha": ALPHAS}, cv=2).set_params(**settings)
    assert "search" not in names_after_checking(search, search, *table(), drops=[[1]])


@pytest.mark.parametrize(
    ("classes", "settings"),
    [(2, {"scoring": "accuracy", "class_weight": "balanced"}), (3, {"scoring": "neg_log_loss"})],
)
def test_logistic_regression_cv(classes, settings):
    X, y = table(classes=classes)
    own = lm.LogisticRegressionCV(Cs=4, cv=2, **QUIET, **settings)
    exact, weights = clone(own).set_params(**EXACT), np.linspace(1, 2, len(y))
    used = names_after_checking(own, exact, X, y, weights, drops=[[0], [1]])
    assert used == {"search", "newton"}


@pytest.mark.parametrize(
    ("inner", "tight", "classes", "settings"),
    [
        (lm.LogisticRegression(), EXACT, 2, {"method": "sigmoid"}),
        (lm.LogisticRegression(), EXACT, 3, {"method": "temperature", "ensemble": False}),
        (lm.RidgeClassifier(), {}, 3, {"method": "isotonic"}),
        (scaled(GaussianNB()), {}, 2, {"method": "isotonic", "ensemble": False}),
    ],
)
def test_calibration(inner, tight, classes, settings):
    X, y = table(classes=classes)
    own, exact = (
        CalibratedClassifierCV(model, cv=2, **settings)
        for model in (inner, clone(inner).set_params(**tight))
    )
    weights = None if isinstance(inner, Pipeline) else np.linspace(1, 2, len(y))
    assert "calibration" in names_after_checking(own, exact, X, y, weights, 1e-5, [[0], [1, 2]])


def test_calibration_of_single_precision_outputs_takes_weights():
    X, y = table(classes=2)
    model = CalibratedClassifierCV(XGBClassifier(n_estimators=3, max_depth=2), cv=2)
    labels, weights = (y == "a").astype(int), np.linspace(1, 2, len(y))
    assert "calibration" in names_after_checking(model, model, X, labels, weights, drops=[[0]])


def test_an_accurate_model_is_not_made_better_than_its_solver_leaves_it():
    X, _ = table()
    y = (0.02 * X.x0 + X.x1 + X.x2 + 0.002 * X.x3).to_numpy()
    X = sparse.csr_array(X.to_numpy()[:, :3] * [1, 3e3, 1e5])
    own, exact = lm.Ridge(), lm.Ridge(tol=1e-14)
    gaps = [np.std(model.fit(X, y).predict(X) - y) for model in (own, exact)]
    assert 5 * gaps[1] < gaps[0] < 0.03 * y.std()
    assert names_after_checking(own, own, X, y, drops=[[0]]) == set()


def test_a_search_in_a_stack_keeps_its_folds_apart_from_the_stacks(tmp_path, monkeypatch):
    monkeypatch.setattr("ablative.engine.store.WORTH_KEEPING", -1)
    X, y = table(rows=120)
    search = ms.GridSearchCV(scaled(KNeighborsRegressor()), {"model__n_neighbors": [3, 20]})
    stack = ens.StackingRegressor([("a", search.set_params(cv=SHUFFLED))], lm.Ridge(), cv=2)
    plain = trainer_for(stack, X, y)
    expected = by_hand(stack, X, y, plain.split, [])
    for _ in range(2):  # with an empty store, and with what that left in it
        fit = plain.backend.trainer(plain.split, Store(tmp_path)).train(H0, plain=False)
        assert fit.shortcuts
        np.testing.assert_allclose(fit.predictions, expected, atol=1e-9)


def test_short_memory_changes_no_digit(monkeypatch):
    X, y = table(columns=10, classes=2)
    search = ms.GridSearchCV(lm.LogisticRegression(), {"C": [0.01, 1]}, cv=2)
    variants = [Variant(frozenset({n})) for n in (0, 9, 1)]
    monkeypatch.setattr(glm, "LARGEST_BATCH", 8)
    roomy, short = (trainer_for(search, X, y) for _ in range(2))
    expected = [roomy.train(variant, plain=False).predictions for variant in variants]
    short.train(H0, plain=False)
    monkeypatch.setattr(glm, "KEPT_CELLS", 0)
    monkeypatch.setattr(searches, "resident_bytes", lambda: np.inf)
    for variant, predictions in zip(variants, expected, strict=True):
        assert np.array_equal(short.train(variant, plain=False).predictions, predictions)
    assert all(fold == searches.ALL_ROWS for _, fold in short._node._nodes)


def test_a_hessian_too_large_to_hold_is_never_affordable():
    assert fits_per_factorisation(sparse.eye_array(20_000, format="csr")) == np.inf


@pytest.mark.parametrize(
    "model",
    [
        lm.LogisticRegression(),
        ms.GridSearchCV(lm.RidgeClassifier(), {"alpha": ALPHAS}, cv=2),
        CalibratedClassifierCV(lm.RidgeClassifier(), cv=2),
    ],
)
def test_private_names_are_not_used_with_another_scikit_learn(model, monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "1.90.0")
    X, y = table(classes=2)
    assert names_after_checking(model, model, X, y, drops=[[0]]) == set()
    assert "is off" in trainer_for(model, X, y).backend.shortcuts_off[0]


def test_candidates_on_one_fold_share_one_copy_of_its_rows():
    grid = {"C": [0.1, 1], "fit_intercept": [True, False]}
    trainer = trainer_for(ms.GridSearchCV(lm.LogisticRegression(), grid, cv=2), *table(classes=2))
    trainer.train(H0, plain=False)
    copies = {id(trainer._node._node(number, 0)._h0().objective.X) for number in range(4)}
    assert len(copies) == len(grid["fit_intercept"])


def test_a_search_on_too_large_a_table_stays_the_users(monkeypatch):
    monkeypatch.setattr(searches, "SHARED_WORK_BYTES", 10_000)
    search = ms.GridSearchCV(lm.LogisticRegression(), {"C": [0.1, 1]}, cv=2)
    used = names_after_checking(search, search, *table(classes=2), within=1e-9, drops=[[0]])
    assert used == {"search"}


def test_no_solver_noise_picks_among_classes_that_are_equally_likely():
    X = pd.DataFrame(np.random.default_rng(2).integers(2, size=(100, 2))).add_prefix("x")
    y = np.arange(100) % 2  # on one fold, x1 tells nothing at all
    own, exact = (
        ms.GridSearchCV(lm.LogisticRegression(**more), {"C": [0.01, 10]}) for more in ({}, EXACT)
    )
    assert names_after_checking(own, exact, X, y, drops=[[0]]) == {"search", "newton"}
