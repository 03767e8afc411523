"""The Python functions' progress line, Ctrl-C and cache."""

import os
import signal
import sys
import threading
import time
import types

import lightgbm
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import ablative
from ablative.api import progress
from ablative.backends.sklearn.trainer import Trainer
from tests.support import linear_table

X, Y = linear_table(200, noise=1)
QUICK = {"cv": 2, "repeats": 1, "n_jobs": 1, "shortcuts": False}


@pytest.fixture
def fits(monkeypatch):
    made, train = [], Trainer.train

    def counted(self, variant, **options):
        made.append(variant)
        return train(self, variant, **options)

    monkeypatch.setattr(Trainer, "train", counted)
    return made


def test_the_time_remaining_follows_the_pace_of_the_fits():
    text = progress.describe(done=10, asked=40, elapsed=65, fitting=60)
    assert text == "Ablative: 10 of 40 fits, 01:05 elapsed, about 03:00 remaining"


@pytest.mark.parametrize("in_notebook", [False, True])
def test_progress_shows_only_in_a_long_run(monkeypatch, capsys, in_notebook):
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    ablative.ablate(Ridge(), X, Y, **QUICK)
    for name in ("QUIET_SECONDS", "REDRAW_SECONDS", "LOG_SECONDS"):
        monkeypatch.setattr(progress, name, 0.001)
    ablative.ablate(Ridge(), X, Y, progress=False, **QUICK)
    assert capsys.readouterr().err == ""
    note, draw, drawn = progress.Display.note, progress.Display.draw, threading.Semaphore(0)

    def note_and_wait(display, done, asked):
        """These fits are quicker than the thread that draws, so let it catch up."""
        note(display, done, asked)
        while drawn.acquire(blocking=False):
            pass
        for _ in range(3):  # the first may have begun before the note
            time.sleep(0.002)
            assert drawn.acquire(timeout=30)

    monkeypatch.setattr(progress.Display, "note", note_and_wait)
    monkeypatch.setattr(progress.Display, "draw", lambda own: (draw(own), drawn.release()))
    ablative.ablate(Ridge(), X, Y, **QUICK)
    shown = capsys.readouterr().err
    assert "remaining" in shown
    assert shown.endswith(" \r" if in_notebook else "\n")


def test_a_cache_spares_fits_and_earlier_results_keep_their_predictions(tmp_path, fits):
    cache = tmp_path / "cache"
    first = ablative.ablate(Ridge(), X, Y, cache=cache, **QUICK)
    fits.clear()
    again = ablative.ablate(Ridge(), X, Y, cache=str(cache), metric="mae", **QUICK)
    assert not fits
    assert again.baseline_rms == first.baseline_rms
    assert ablative.ablate(Ridge(99), X, Y, cache=cache, **QUICK).baseline_rms > first.baseline_rms
    for file in cache.rglob("*.fits"):
        file.unlink()
    fits.clear()
    first.save(tmp_path / "saved")
    assert not fits
    assert ablative.load(tmp_path / "saved").contributions.equals(first.contributions)


def test_a_cache_knows_fit_params_and_sparse_cells_apart(tmp_path):
    def stopping(rounds):
        return {"fit_params": {"callbacks": [lightgbm.early_stopping(rounds)]}}

    booster, matrix = lightgbm.LGBMRegressor(learning_rate=1, n_estimators=20), sparse.csr_array(X)
    calls = [
        *((booster, X, stopping(rounds)) for rounds in (1, 19)),
        *((Ridge(), X, {"fit_params": {"sample_weight": np.arange(200) % n}}) for n in (2, 3)),
        *((Ridge(), table, {}) for table in (matrix, matrix / 9)),
    ]
    for model, table, more in calls:
        cached, fresh = (
            ablative.ablate(model, table, Y, features=False, cache=cache, **more, **QUICK)
            for cache in (tmp_path, None)
        )
        assert cached.baseline_rms == fresh.baseline_rms


def test_a_fit_that_swallows_ctrl_c_is_stopped_and_not_kept(tmp_path, monkeypatch, fits):
    fit = DecisionTreeRegressor.fit

    def cut_short(self, X, y):
        try:
            if len(fits) == 4:
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(60)
        except KeyboardInterrupt:  # as scikit-learn's MLP does
            X, y = X[:2], y[:2]
        return fit(self, X, y)

    model = DecisionTreeRegressor(max_depth=3)
    fresh, needed = ablative.ablate(model, X, Y, **QUICK), len(fits)
    fits.clear()
    monkeypatch.setattr(DecisionTreeRegressor, "fit", cut_short)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ablative.ablate(model, X, Y, cache=tmp_path, **QUICK)
    finally:
        signal.signal(signal.SIGINT, before)
    resumed = ablative.ablate(model, X, Y, cache=tmp_path, **QUICK)
    assert len(fits) == needed + 1
    assert resumed.contributions.equals(fresh.contributions)
