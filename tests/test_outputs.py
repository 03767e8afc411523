"""A classifier is scored by its own class order and its own `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ablative.backends.sklearn import trainer
from ablative.config.schema import Options
from ablative.engine.engine import Engine, ShortcutMismatch
from ablative.engine.store import Store
from ablative.engine.variant import H0, Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import linear_table

X, SCORE = linear_table(200)
Y = np.where(SCORE > 0.5, "yes", "no")
WITHOUT_FIRST = Variant(frozenset({0}))
EAGER = FixedThresholdClassifier(LogisticRegression(), threshold=0.15)


class Backwards(LogisticRegression):
    """It lists its classes in reverse, and says "yes" readily."""

    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_[::-1]
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)[:, ::-1]

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 0] < 0.2).astype(int)]


def engine_for(model, folder, y=Y):
    study = study_from_objects(model, X, y, KFold(2), None, None, Options())
    return Engine(study, Store(folder)), study.design.splits[0]


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        EAGER,
        make_pipeline(StandardScaler(), Backwards()),
        make_pipeline(StandardScaler(copy=False), EAGER),
        TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=4),
        GridSearchCV(Pipeline([("model", GaussianNB())]), {"model": [EAGER]}, cv=2),
        StackingClassifier(
            [("a", GaussianNB()), ("b", LogisticRegression(solver="newton-cholesky", tol=1e-12))],
            EAGER,
            cv=2,
        ),
    ],
    ids=["fixed", "own", "in_place", "tuned", "search", "stack"],
)
def test_stored_labels_and_probabilities_are_the_models_own(model, plain, tmp_path):
    engine, split = engine_for(model, tmp_path)
    for variant, table in ((H0, X), (WITHOUT_FIRST, X.iloc[:, 1:])):
        by_hand = clone(model).fit(table.iloc[split.train], Y[split.train])
        engine.fit(split, variant, plain=plain)
        stored = Engine(engine.study, Store(tmp_path)).fit(split, variant, plain=plain)
        test, yes = table.iloc[split.test], list(by_hand.classes_).index("yes")
        assert stored.predictions[:, 1] == pytest.approx(by_hand.predict_proba(test.copy())[:, yes])
        assert (np.array(["no", "yes"])[stored.labels[:, 0]] == by_hand.predict(test)).all()


def test_the_training_rows_are_stored_with_their_labels(tmp_path):
    engine, split = engine_for(make_pipeline(StandardScaler(), EAGER), tmp_path)
    engine.fit(split, H0)
    train = X.iloc[split.train]
    by_hand = (
        clone(engine.study.backend.estimator).fit(train, Y[split.train]).predict(train) == "yes"
    )
    stored = Engine(engine.study, Store(tmp_path)).fit(split, H0)
    assert stored.training.labels[:, 0].tolist() == by_hand.tolist()


def test_the_likeliest_class_is_not_stored_nor_asked_for(tmp_path, monkeypatch):
    even = FixedThresholdClassifier(LogisticRegression(), threshold=0.5)
    engine, split = engine_for(even, tmp_path / "even")
    assert engine.fit(split, H0).labels is None
    monkeypatch.setattr(LogisticRegression, "predict", lambda *_: 1 / 0)
    engine, split = engine_for(make_pipeline(StandardScaler(), LogisticRegression()), tmp_path)
    assert engine.fit(split, WITHOUT_FIRST).labels is None


def test_the_spot_check_compares_labels(tmp_path, monkeypatch):
    by_shortcut = trainer.Trainer._by_shortcut

    def forgetful(self, variant):
        return replace(by_shortcut(self, variant), labels=None)

    monkeypatch.setattr(trainer.Trainer, "_by_shortcut", forgetful)
    engine, split = engine_for(make_pipeline(StandardScaler(), EAGER), tmp_path)
    with pytest.raises(ShortcutMismatch):
        engine.fit(split, WITHOUT_FIRST)


@pytest.mark.parametrize("classes", [("yes", "no"), (1, 0), None])
def test_catboost_probabilities_follow_its_class_order(classes, tmp_path):
    catboost = pytest.importorskip("catboost")
    y = np.where(SCORE > 0.5, *classes) if classes else SCORE > 0.5
    model = catboost.CatBoostClassifier(
        10, class_names=classes, verbose=0, thread_count=1, allow_writing_files=False
    )
    engine, split = engine_for(model, tmp_path, y)
    fit = engine.fit(split, H0)
    assert np.corrcoef(fit.predictions[:, 1], SCORE[split.test])[0, 1] > 0.5
    assert not fit.warnings


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("targets", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        MultiOutputClassifier(EAGER),
        MLPClassifier(3, max_iter=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_multilabel_output_may_be_one_array_or_a_list(model, targets, tmp_path):
    y = pd.DataFrame(X.to_numpy()[:, :targets] + SCORE.to_numpy()[:, None] > 0).astype(int)
    engine, split = engine_for(model, tmp_path, y)
    by_hand = clone(model).fit(X.iloc[split.train], y.iloc[split.train].to_numpy())
    present = by_hand.predict_proba(X.iloc[split.test])
    if isinstance(present, list):
        present = np.column_stack([block[:, 1] for block in present])
    fit = engine.fit(split, H0)
    labels = fit.predictions[:, 1::2] > 0.5 if fit.labels is None else fit.labels
    assert fit.predictions[:, 1::2] == pytest.approx(present)
    assert fit.predictions[:, ::2] == pytest.approx(1 - present)
    assert (labels == by_hand.predict(X.iloc[split.test])).all()
