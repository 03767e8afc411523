"""Faults are put into shortcuts, and a run must find them."""

import faulthandler
import os
import signal
import sys

import numpy as np
import pytest
import sklearn
from sklearn import linear_model as lm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ablative
from ablative.backends.sklearn.shortcuts.boosting import BoostingNode
from ablative.backends.sklearn.shortcuts.factorisations import Downdate
from ablative.backends.sklearn.shortcuts.lasso import LassoNode
from ablative.backends.sklearn.shortcuts.least_squares import LeastSquaresNode
from ablative.backends.sklearn.shortcuts.pipelines import PipelineNode
from ablative.common.errors import RunError
from ablative.common.pool import map_tasks
from ablative.config.schema import Options
from ablative.engine import checking
from ablative.engine.engine import Engine, ShortcutMismatch, Work
from ablative.engine.store import Store
from ablative.engine.variant import H0, Variant
from ablative.records.report import ShortcutCheck
from ablative.studies.from_objects import study_from_objects
from tests.support import linear_table

COLUMNS = range(6)
SCALED_RIDGE = make_pipeline(StandardScaler(), lm.Ridge())
BOOSTING = HistGradientBoostingRegressor(max_iter=4, max_bins=16)


@pytest.fixture(autouse=True)
def smallest_budget(monkeypatch):
    monkeypatch.setattr(checking, "SHARE_OF_TIME", 0)


def scored(model, folder, rows=120, cores=1, seed=0):
    """An engine that has given out every single drop, as an analysis would have it do."""
    X, y = linear_table(rows, noise=4)
    study = study_from_objects(model, X, y, KFold(2), None, None, Options(seed=seed))
    engine = Engine(study, Store(folder), cores)
    variants = [H0, *(Variant(frozenset({column})) for column in COLUMNS)]
    engine.settle([Work(split, variants) for split in study.design.splits])
    for split in study.design.splits:
        for variant in variants:
            engine.fit(split, variant)
    return engine


def spoil(monkeypatch, node, column, size):
    right = node.shortcut

    def wrong(self, variant, used):
        output = right(self, variant, used)
        noise = np.random.default_rng(1).normal(size=output.shape)
        return output + size * noise if variant.columns == {column} else output

    monkeypatch.setattr(node, "shortcut", wrong)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(
    ("model", "rows"), [(SCALED_RIDGE, 120), (lm.Ridge(), 10), (lm.RidgeCV(), 120)]
)
def test_a_small_fault_in_any_column_fails_its_certificate(
    model, rows, column, monkeypatch, tmp_path
):
    spoil(monkeypatch, LeastSquaresNode, column, 1e-3)
    with pytest.raises(ShortcutMismatch):
        scored(model, tmp_path, rows)


@pytest.mark.parametrize("column", COLUMNS)
def test_a_wrong_inverse_fails_the_normal_equations(column, monkeypatch, tmp_path):
    right = Downdate.__init__

    def wrong(self, problem, alpha):
        right(self, problem, alpha)
        self._inverse[column, column] *= 1.01  # H0's coefficients stay right

    monkeypatch.setattr(Downdate, "__init__", wrong)
    with pytest.raises(ShortcutMismatch):
        scored(lm.Ridge(), tmp_path)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(
    ("model", "node"), [(BOOSTING, BoostingNode), (SCALED_RIDGE, PipelineNode)]
)
def test_a_fault_that_makes_the_largest_delta_is_refitted(
    model, node, column, monkeypatch, tmp_path
):
    spoil(monkeypatch, node, column, 3)
    with pytest.raises(ShortcutMismatch):
        scored(model, tmp_path)


def test_a_lasso_that_is_not_at_its_optimum_is_not_certified(monkeypatch, tmp_path):
    assert scored(lm.Lasso(0.3), tmp_path / "right").shortcut_checks() == (
        ShortcutCheck("fewer-rows", 2, 1, 0),
        ShortcutCheck("zero-coefficient", 4, 1, 4),
    )
    right = LassoNode._fit

    def wrong(self):
        lasso = right(self)
        lasso.coef_[1] = 0
        return lasso

    monkeypatch.setattr(LassoNode, "_fit", wrong)
    study = study_from_objects(lm.Lasso(0.3), *linear_table(), 2, None, None, Options())
    trainer = study.backend.trainer(study.design.splits[0])
    assert trainer.train(Variant(frozenset({1})), plain=False).doubted


def test_the_checks_are_counted_and_follow_the_budget(monkeypatch, tmp_path):
    for cores in (2, 1):  # the second only reads the store
        assert scored(SCALED_RIDGE, tmp_path, cores=cores).shortcut_checks() == (
            ShortcutCheck("least-squares", variants=6, refitted=2, certified=6),
            ShortcutCheck("shared-preprocessing", variants=6, refitted=2, certified=0),
        )
    monkeypatch.setattr(checking, "SHARE_OF_TIME", 1e6)
    assert scored(SCALED_RIDGE, tmp_path).shortcut_checks()[0].refitted == 6


def test_a_shortcut_that_raises_is_reported_by_its_type_alone(monkeypatch, tmp_path):
    def broken(*_):
        raise KeyError("SECRET")

    expected = ("A shortcut raised KeyError, so 6 of the models had a plain refit.",)
    with monkeypatch.context() as patch:
        patch.setattr(LeastSquaresNode, "shortcut", broken)
        assert scored(lm.Ridge(), tmp_path, cores=2).shortcuts_off() == expected
    assert scored(lm.Ridge(), tmp_path).shortcuts_off() == expected
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_shortcut_that_is_off_for_a_version_is_reported(monkeypatch, tmp_path):
    assert scored(BOOSTING, tmp_path / "on").shortcuts_off() == ()
    monkeypatch.setattr(sklearn, "__version__", "1.90.0")
    engine = scored(BOOSTING, tmp_path / "off")
    assert "1.90.0" in engine.shortcuts_off()[0] and not engine.shortcut_checks()
    assert scored(lm.Ridge(), tmp_path / "ridge").shortcuts_off() == ()


@pytest.mark.parametrize("cores", [1, 2])
def test_a_models_exit_is_named(cores, tmp_path):
    model = make_pipeline(FunctionTransformer(lambda X: sys.exit(3)), lm.Ridge())
    with pytest.raises(RunError, match=r"called sys.exit\(3\)"):
        scored(model, tmp_path, cores=cores)


@pytest.mark.parametrize(
    ("how", "may_fork", "words"),
    [
        (signal.SIGSEGV, True, "SIGSEGV.*crashed"),
        (signal.SIGSEGV, False, "SIGSEGV.*crashed"),
        (signal.SIGTERM, True, "SIGTERM"),
        (signal.SIGKILL, True, "SIGKILL.*memory"),
        (None, True, "exit status 3"),
    ],
)
def test_a_workers_death_is_named(how, may_fork, words):
    def die(_, task):
        faulthandler.disable()
        if task:
            signal.raise_signal(how) if how else os._exit(3)

    with pytest.raises(RunError, match=words) as caught:
        map_tasks(die, None, [0, 1], 2, may_fork=may_fork)
    assert ("memory" in str(caught.value)) == (how == signal.SIGKILL)


def test_the_report_says_how_many_were_checked_and_what_did_not_run(monkeypatch, tmp_path):
    def page(name):
        result = ablative.ablate(lm.Ridge(), *linear_table(), cv=2, repeats=1, redundancy=False)
        result.save(tmp_path / name)
        return ablative.load(tmp_path / name).save(tmp_path / "copy").read_text()

    assert "least-squares served 4 models: 2 checked against a real refit, and 4 by" in page("a")
    monkeypatch.setattr(LeastSquaresNode, "shortcut", lambda *_: 1 / 0)
    assert "A shortcut raised ZeroDivisionError" in page("b")
