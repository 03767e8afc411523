"""Each promise is held to its own standard, in a run and by `verify --refit`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ablative.backends.sklearn.shortcuts.forests import ForestNode
from ablative.data.splits import Split
from ablative.engine.checking import ShortcutChecker
from ablative.engine.promises import Promise, Terms, loosest
from ablative.engine.variant import Fit
from ablative.stats.losses import Truth
from tests.test_forgery import problems, run

SPLIT = Split(np.arange(2), np.arange(2, 4), 0)
TRUTH = Truth(np.array([[-1.0], [1], [-1], [1]]), ["y"], None)
BY_SEED_NOISE = Terms(Promise.DISTRIBUTION)
FOREST = {"preset": "forest", "params": {"n_estimators": 10, "min_samples_leaf": 3}}
DROPS = {"stages": False, "redundancy": False}


def test_shortcuts_together_promise_the_least():
    solved = Terms(Promise.OPTIMUM, 1e-3, to_optimum=True)
    assert loosest([]) == Terms()
    assert loosest([solved, BY_SEED_NOISE]) == replace(solved, promise=Promise.DISTRIBUTION)


def test_an_optimum_is_held_against_a_tight_refit():
    def refit(split):
        return Fit(np.full((2, 1), 1.0 if split.to_optimum else 1.01))

    terms = Terms(Promise.OPTIMUM, 1e-3, to_optimum=True)
    assert terms.are_kept(TRUTH, SPLIT, lambda _: Fit(np.full((2, 1), 1.0005)), refit)
    assert not terms.are_kept(TRUTH, SPLIT, lambda _: refit(SPLIT), refit)


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "poisson"])
def test_chance_raises_no_alarm_even_on_one_test_row(draw):
    random = np.random.default_rng(0)

    def fit(_):
        return Fit(getattr(random, draw)(size=(1, 1)))

    assert all(BY_SEED_NOISE.are_kept(TRUTH, SPLIT, fit, fit) for _ in range(1000))


def test_an_error_of_twice_the_seed_noise_raises_one():
    random = np.random.default_rng(0)

    def around(mean):
        return lambda _: Fit(random.normal(mean, size=(200, 1)))

    assert not any(BY_SEED_NOISE.are_kept(TRUTH, SPLIT, around(2), around(0)) for _ in range(20))


@pytest.mark.slow
def test_verify_finds_a_forests_predictions_changed_by_less_than_seed_noise(tmp_path):
    results = run(tmp_path, model=FOREST, ablate=DROPS)
    assert "same-distribution" in set(pd.read_csv(results / "resources.csv").promise)
    path = results / "predictions/predictions.parquet"
    table = pd.read_parquet(path)
    table.loc[table.part == "u0", "prediction"] += 0.005
    table.to_parquet(path, index=False)
    said = problems(results, refits=2)
    assert "retraining 'u0'" in said and said.count("retraining") == 1


@pytest.mark.slow
def test_verify_finds_a_faulty_forest_that_the_run_let_through(tmp_path, monkeypatch):
    right = ForestNode.shortcut
    monkeypatch.setattr(ForestNode, "shortcut", lambda *arguments: right(*arguments) + 2)
    with monkeypatch.context() as patch:
        patch.setattr(ShortcutChecker, "check", lambda *_: None)
        results = run(tmp_path, model=FOREST, ablate=DROPS)
    assert "retraining 'u0'" in problems(results, refits=1)
