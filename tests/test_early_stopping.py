"""Boosters that stop early, and `fit_params`, against loops written by hand."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    KFold,
    TimeSeriesSplit,
    train_test_split,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from xgboost import XGBClassifier, XGBRegressor
from xgboost.callback import EarlyStopping

import ablative
from ablative.config.schema import Options
from ablative.data.evaluation import set_aside
from ablative.data.splits import Structure
from ablative.engine.variant import H0, Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import analyse_config, linear_table, mixed_table, variants, write_study

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
X, Y = linear_table(300, noise=1)
TRAIN, TEST = np.arange(240), np.arange(240, 300)
HOLDOUT = [(TRAIN, TEST)]
WEIGHTS = np.random.default_rng(1).uniform(0.1, 5, 300)
LABELS = pd.Series(np.where(Y > 0.5, "yes", "no"))
QUICK = {"n_estimators": 60, "learning_rate": 0.5, "max_depth": 3, "random_state": 0}
XGB, LGBM = QUICK | {"n_jobs": 1}, QUICK | {"n_jobs": 1, "verbose": -1}
CAT = QUICK | {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
STOP = {"early_stopping_rounds": 3}


def carved(rows=TRAIN, classes=None):
    strata = None if classes is None else np.asarray(classes)[rows]
    return map(np.sort, train_test_split(rows, test_size=0.1, random_state=0, stratify=strata))


def predicted(model, X, y, variant=H0, cv=HOLDOUT, groups=None, weights=None, **more):
    study = study_from_objects(model, X, y, cv, groups, weights, Options(), **more)
    fit = study.backend.trainer(study.design.splits[0]).train(variant, plain=False)
    assert not (fit.raw_failure or fit.masked or fit.raw_warnings)
    return fit.predictions.squeeze()


def stopped(booster, X, y, X_stop, y_stop, **more):
    more |= {"verbose": False} if "XGB" in type(booster).__name__ else {}
    return clone(booster).fit(X, y, eval_set=[(X_stop, y_stop)], **more)


@pytest.mark.parametrize(
    "booster",
    [
        XGBRegressor(**XGB, **STOP),
        XGBRegressor(**XGB, callbacks=[EarlyStopping(rounds=3, save_best=True)]),
        LGBMRegressor(**LGBM, n_iter_no_change=3),
        CatBoostRegressor(**CAT, **STOP),
    ],
)
def test_a_bare_booster_stops_on_training_rows_without_the_feature(booster):
    a, b = carved()
    kept = X.drop(columns="u1")
    by_hand = stopped(booster, kept.iloc[a], Y[a], kept.iloc[b], Y[b]).predict(kept.iloc[TEST])
    assert predicted(booster, X, Y, Variant(frozenset({1}))) == pytest.approx(by_hand)


def test_stages_and_the_target_transform_learn_nothing_from_the_evaluation_rows():
    X, y = mixed_table(300)
    encoder = TargetEncoder(cv=KFold(3))
    prepare = make_column_transformer((encoder, ["colour"]), remainder=StandardScaler())
    booster = XGBRegressor(**XGB, **STOP)
    model = make_pipeline(
        prepare, TransformedTargetRegressor(booster, func=np.log, inverse_func=np.exp)
    )
    (a, b), kept = carved(), X.drop(columns="b")
    learnt = prepare.fit_transform(kept.iloc[a], y[a])
    stop = prepare.transform(kept.iloc[b]), np.log(y[b])
    weighted = {"sample_weight": WEIGHTS[a], "sample_weight_eval_set": [WEIGHTS[b]]}
    fitted = stopped(booster, learnt, np.log(y[a]), *stop, **weighted)
    assert fitted.best_iteration < 50
    by_hand = np.exp(fitted.predict(prepare.transform(kept.iloc[TEST])))
    assert predicted(model, X, y, Variant(frozenset({2})), weights=WEIGHTS) == pytest.approx(
        by_hand
    )


def test_a_sampler_leaves_the_evaluation_rows_alone():
    booster, sampler = LGBMClassifier(**LGBM, **STOP), RandomUnderSampler(random_state=0)
    a, b = carved(classes=LABELS)
    fitted = stopped(booster, *sampler.fit_resample(X.iloc[a], LABELS[a]), X.iloc[b], LABELS[b])
    ours = predicted(make_sampling_pipeline(sampler, booster), X, LABELS)
    assert ours == pytest.approx(fitted.predict_proba(X.iloc[TEST]))


def test_a_weighted_vote_of_all_three_on_classes_of_text():
    members = [
        XGBClassifier(**XGB, **STOP),
        LGBMClassifier(**LGBM, **STOP),
        CatBoostClassifier(**CAT, **STOP),
    ]
    (a, b), y = carved(classes=LABELS), (LABELS == "yes").astype(int)
    rows, weights = (X.iloc[a], y[a], X.iloc[b], y[b]), {"sample_weight": WEIGHTS[a]}
    fitted = [
        stopped(members[0], *rows, **weights, sample_weight_eval_set=[WEIGHTS[b]]),
        stopped(members[1], *rows, **weights, eval_sample_weight=[WEIGHTS[b]]),
        clone(members[2]).fit(*rows[:2], **weights, eval_set=Pool(*rows[2:], weight=WEIGHTS[b])),
    ]
    vote = VotingClassifier(
        [(f"m{n}", make_pipeline(m)) for n, m in enumerate(members)], voting="soft"
    )
    by_hand = np.mean([model.predict_proba(X.iloc[TEST]) for model in fitted], axis=0)
    assert predicted(vote, X, LABELS, weights=WEIGHTS) == pytest.approx(by_hand)


def test_a_search_stops_every_candidate():
    search = GridSearchCV(LGBMRegressor(**LGBM), {"early_stopping_rounds": [1, 5]}, cv=2)
    a, b = carved()
    by_hand = stopped(search, X.iloc[a], Y[a], X.iloc[b], Y[b]).predict(X.iloc[TEST])
    assert predicted(search, X, Y) == pytest.approx(by_hand)


def test_calibration_and_a_stack():
    (a, b), y = carved(classes=LABELS), (LABELS == "yes").astype(int)
    model = CalibratedClassifierCV(LGBMClassifier(**LGBM, **STOP), cv=2, ensemble=False)
    fitted = stopped(model, X.iloc[a], y[a], X.iloc[b], y[b])
    assert predicted(model, X, LABELS) == pytest.approx(fitted.predict_proba(X.iloc[TEST]))

    (a, b), booster = carved(), XGBRegressor(**XGB, **STOP)

    def member(rows, tested):
        return stopped(booster, X.iloc[rows], Y[rows], X.iloc[b], Y[b]).predict(X.iloc[tested])

    held_out = np.concatenate([member(a[one], a[other]) for one, other in KFold(2).split(a)])
    by_hand = Ridge().fit(held_out[:, None], Y[a]).predict(member(a, TEST)[:, None])
    stack = StackingRegressor([("boost", booster)], Ridge(), cv=2)
    assert predicted(stack, X, Y) == pytest.approx(by_hand)


def test_the_evaluation_rows_are_whole_groups_or_the_latest():
    booster, groups = XGBRegressor(**XGB, **STOP), np.arange(300) // 6
    a, b = next(
        GroupShuffleSplit(1, test_size=0.1, random_state=0).split(TRAIN, None, groups[TRAIN])
    )
    by_hand = stopped(booster, X.iloc[a], Y[a], X.iloc[b], Y[b]).predict(X.iloc[TEST])
    assert predicted(booster, X, Y, groups=groups) == pytest.approx(by_hand)
    by_hand = stopped(booster, X[:80], Y[:80], X[85:95], Y[85:95]).predict(X[100:200])
    assert predicted(booster, X, Y, cv=TimeSeriesSplit(2, gap=5)) == pytest.approx(by_hand)


def test_the_model_meets_every_class():
    classes = np.r_[np.arange(99) % 2, 2]
    for structure in Structure(classes), Structure(classes, times=np.arange(100)):
        for seed in range(20):
            learnt, evaluated = set_aside(structure, np.arange(100), seed)
            assert 99 in learnt
            assert sorted([*learnt, *evaluated]) == list(range(100))


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (BaggingRegressor, "BaggingRegressor"),
        (lambda booster: BaggingRegressor(make_pipeline(booster)), "BaggingRegressor"),
        (RFE, "RFE"),
        (lambda booster: make_pipeline(SelectFromModel(booster), Ridge()), "SelectFromModel"),
        (lambda booster: StackingRegressor([("a", Ridge())], booster), "StackingRegressor"),
    ],
)
def test_a_booster_that_the_rows_cannot_reach_is_refused(wrap, name):
    with pytest.raises(ablative.InputError, match=f"XGBRegressor at .* stop early.* {name}"):
        ablative.ablate(wrap(XGBRegressor(**STOP)), X, Y, cv=HOLDOUT)


class StopsItself(XGBRegressor):
    def fit(self, X, y):
        return super().fit(X[20:], y[20:], eval_set=[(X[:20], y[:20])], verbose=False)


def test_a_model_that_sets_its_own_rows_aside_is_left_to_it():
    model = StopsItself(**XGB, **STOP)
    by_hand = clone(model).fit(X[:240], Y[:240]).predict(X[240:])
    assert predicted(model, X, Y) == pytest.approx(by_hand)


def test_the_delivered_model_stopped_early_and_is_of_the_users_classes():
    booster = LGBMRegressor(**LGBM)
    callbacks = [lightgbm.early_stopping(3, verbose=False)]
    simple = ablative.simplify(
        make_pipeline(booster), X, Y, cv=HOLDOUT, tolerance="20%", n_jobs=1,
        fit_params={"lgbmregressor__callbacks": callbacks},
    )  # fmt: skip
    (a, b), kept = carved(), X[simple.features]
    by_hand = stopped(booster, kept.iloc[a], Y[a], kept.iloc[b], Y[b], callbacks=callbacks)
    model = pickle.loads(pickle.dumps(simple.model))
    assert model.predict(X) == pytest.approx(by_hand.predict(kept))
    assert isinstance(model, Pipeline) and type(model[-1]) is LGBMRegressor


def test_a_replacement_that_does_not_stop_gets_every_row_and_none_of_the_arguments():
    result = ablative.ablate(
        LGBMRegressor(**LGBM), X, Y, cv=HOLDOUT, features=False, n_jobs=1,
        replace={"ridge": ("estimator", Ridge())},
        fit_params={"callbacks": [lightgbm.early_stopping(3)]},
    )  # fmt: skip
    errors = Ridge().fit(X[:240], Y[:240]).predict(X[240:]) - Y[240:]
    by_hand = np.sqrt(np.mean(errors**2))
    assert result.baseline_rms + result.contributions.delta[0] == pytest.approx(by_hand)


class Shifted(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y, shift, times):
        self.ridge_ = Ridge(self.alpha).fit(X, y - times * np.asarray(shift))
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


def test_arguments_are_cut_to_the_rows_and_follow_their_step():
    model = GridSearchCV(make_pipeline(StandardScaler(), Shifted()), {"shifted__alpha": [1, 99]})
    given = {"shifted__shift": list(WEIGHTS), "times": 2, "standardscaler__sample_weight": WEIGHTS}
    own = {"shifted__shift": WEIGHTS[TRAIN], "shifted__times": 2}
    constant = X.assign(u0=0.0)
    scaled = {"standardscaler__sample_weight": WEIGHTS[TRAIN]}
    by_hand = clone(model).fit(constant[:240], Y[:240], **own, **scaled).predict(constant[240:])
    study = study_from_objects(model, X, Y, HOLDOUT, None, None, Options(), fit_params=given)
    trainer = study.backend.trainer(study.design.splits[0])
    masked = trainer.train(Variant(frozenset({0})), plain=False)
    assert masked.predictions[:, 0] == pytest.approx(by_hand)
    model.set_params(estimator__standardscaler="passthrough").fit(X[:240], Y[:240], **own)
    unscaled = trainer.train(Variant(stages=frozenset({"estimator__standardscaler"})), plain=False)
    assert unscaled.predictions[:, 0] == pytest.approx(model.predict(X[240:]))


def test_arguments_by_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(Ridge().set_fit_request(sample_weight="trust"))
        ours = predicted(model, X, Y, Variant(frozenset({2})), fit_params={"trust": WEIGHTS})
    kept = X[["u0", "u1"]]
    assert ours == pytest.approx(
        Ridge().fit(kept[:240], Y[:240], WEIGHTS[:240]).predict(kept[240:])
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"eval_set": [(X, Y)]}, "may be test rows"),
        ({"lgbmregressor__eval_X": X}, "may be test rows"),
        ({"categorical_feature": [0]}, "about columns"),
        ({"init_score": WEIGHTS}, "offset"),
        ({"init_model": "model.txt"}, "may have seen"),
        ({"sample_weight": WEIGHTS[:240]}, "a value for each row"),
        ({"sample_weight": Y[::-1]}, "another order"),
        ({"colbacks": []}, "LGBMRegressor, whose fit takes no 'colbacks'"),
        (["callbacks"], "must be a dict"),
    ],
)
def test_arguments_that_cannot_be_right_are_refused(given, message):
    with pytest.raises(ablative.InputError, match=message):
        ablative.ablate(make_pipeline(LGBMRegressor()), X, Y, cv=HOLDOUT, fit_params=given)


def test_arguments_that_an_ensemble_would_not_pass_on_are_refused():
    stack = StackingRegressor([("a", LGBMRegressor())])
    with pytest.raises(ablative.InputError, match="StackingRegressor passes 'a__callbacks'"):
        ablative.ablate(stack, X, Y, cv=HOLDOUT, fit_params={"a__callbacks": []})


def test_a_config_takes_a_column_and_a_callback(tmp_path):
    table = X.assign(y=Y, trust=WEIGHTS, part=np.arange(300) >= 240)
    stop = {"class": "lightgbm.early_stopping", "params": {"stopping_rounds": 3}}
    keys = {"model": {"preset": "lightgbm", "params": LGBM}, "ablate": {"features": ["u1"]}}
    keys["split"] = {"column": "part", "test": True, "repeats": 1}
    given = {"sample_weight": {"column": "trust"}, "callbacks": [stop]}
    report = analyse_config(write_study(tmp_path, table, fit_params=given, **keys))
    assert report["features"] == list(X)

    def rms(X):
        a, b = carved()
        more = {"sample_weight": WEIGHTS[a], "eval_sample_weight": [WEIGHTS[b]]}
        fitted = stopped(LGBMRegressor(**LGBM, **STOP), X.iloc[a], Y[a], X.iloc[b], Y[b], **more)
        return np.sqrt(np.mean((fitted.predict(X[240:]) - Y[240:]) ** 2))

    assert variants(report)["u1"]["delta"] == pytest.approx(rms(X.drop(columns="u1")) - rms(X))
    stop["params"]["stopping_rounds"] = 1  # the stored fits are for another model
    del given["sample_weight"]
    again = analyse_config(write_study(tmp_path, fit_params=given, ignore="trust", **keys))
    assert again["baseline"]["rms"] != report["baseline"]["rms"]
