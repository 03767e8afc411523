"""How often `compare` shows a change where there is none, and finds one where there is."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from threadpoolctl import threadpool_limits

import ablative

TRIALS = 30
MOST_FALSE, LEAST_POWER = 0.05, 0.8
ROWS, GROUP_SIZE = 2_000, 10  # in each audit
SLOPES = np.array([1.0, 0.7, 0.3, 0.1, 0.0, 0.0, 0.0, 0.0])
CHANGED = "x1"
HALVES = slice(ROWS, None)


@dataclass(frozen=True)
class Case:
    name: str
    model: Callable = Ridge
    new_rows: slice = field(default_factory=lambda: HALVES)  # the old audit has the first ROWS
    classes: bool = False
    grouped: bool = False
    features: int = len(SLOPES)
    share: float = 1.0  # of the trials, for a slow one
    options: dict = field(default_factory=lambda: {"cv": 5, "repeats": 1})


def small_forest():
    return RandomForestRegressor(5, min_samples_leaf=20, max_samples=0.3)


def restless():
    """Its seed moves all of a fit's predictions at once."""
    return SGDRegressor(learning_rate="constant", eta0=0.03, max_iter=2, tol=None)


HOLDOUT = ShuffleSplit(1, test_size=0.5, random_state=0)
BY_AUC = {"cv": 5, "repeats": 1, "metric": "auc"}
CASES = [
    Case("halves", options={}),
    Case("halves, classes", LogisticRegression, classes=True, share=0.5),
    Case("halves, by AUC", LogisticRegression, classes=True, share=0.5, options=BY_AUC),
    Case("halves, grouped", grouped=True),
    Case("halves, in time order", options={"cv": TimeSeriesSplit()}),
    Case("halves, holdout", options={"cv": HOLDOUT}),
    Case("halves, forest", small_forest, features=4, share=0.3),
    Case("halves, restless SGD", restless, share=0.5),
    Case("same folds, other seed, restless SGD", restless, slice(ROWS), share=0.5,
         options={"cv": KFold(5)}),
    Case("same holdout, other seed, restless SGD", restless, slice(ROWS), share=0.5,
         options={"cv": HOLDOUT, "repeats": 5}),
    Case("same rows, other folds", new_rows=slice(ROWS)),
    Case("same holdout, other seed, forest", small_forest, slice(ROWS), features=4, share=0.5,
         options={"cv": HOLDOUT}),
    Case("a quarter more rows", new_rows=slice(ROWS * 5 // 4)),
]  # fmt: skip


def trial(case, seed):
    """Whether a change is shown with none made, and whether a feature's going stale is found."""
    random = np.random.default_rng([3, seed])
    groups = np.arange(2 * ROWS) // (GROUP_SIZE if case.grouped else 1)
    X = pd.DataFrame(random.normal(size=(2 * ROWS, case.features))).add_prefix("x")
    noise = random.normal(size=2 * ROWS)
    if case.grouped:  # half of every variance is between groups
        X = (X + random.normal(size=X.shape)[groups]) / np.sqrt(2)
        noise = (noise + random.normal(size=2 * ROWS)[groups]) / np.sqrt(2)
    y = X.to_numpy() @ SLOPES[: case.features] + noise
    y = y > 0 if case.classes else y
    stale = X.assign(**{CHANGED: random.permutation(X[CHANGED])})

    def audit(table, rows, study_seed):
        return ablative.ablate(
            case.model(),
            table[rows],
            y[rows],
            groups=groups[rows] if case.grouped else None,
            redundancy=False,
            n_jobs=1,
            progress=False,
            random_state=study_seed,
            **case.options,
        )

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        old = audit(X, slice(ROWS), 2 * seed)
        same, changed = (
            ablative.compare(old, audit(table, case.new_rows, 2 * seed + 1)) for table in (X, stale)
        )
    return same.changed.any(), changed.set_index("part").changed[CHANGED]


def run(trials: int, cores: int) -> bool:
    print("| Two audits | Trials | Any false change | Finds the change |\n|---|---|---|---|")
    holds = True
    for case in CASES:
        count = max(1, round(trials * case.share))
        outcomes = Parallel(cores)(delayed(trial)(case, seed) for seed in range(count))
        false, found = np.sum(outcomes, axis=0)
        print(f"| {case.name} | {count} | {false / count:.0%} | {found / count:.0%} |", flush=True)
        # A miss must be beyond simulation error.
        holds &= false <= stats.binom.ppf(0.99, count, MOST_FALSE)
        holds &= found >= stats.binom.ppf(0.01, count, LEAST_POWER)
    return bool(holds)
