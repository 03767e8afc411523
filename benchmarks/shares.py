"""Shares against the ways of getting them without Ablative: python -m benchmarks.shares

Each tool runs in a fresh process, on the same folds and with two workers. Times leave out imports.
"""

import importlib
import json
import sys
import time

import numpy as np
from joblib import Parallel, delayed
from scipy.special import comb
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import WORKERS, measure

MODEL, CV = make_pipeline(StandardScaler(), Ridge()), KFold(5, shuffle=True, random_state=0)
NARROW, WIDE = (10_000, 12), (5_000, 100)
EXACT_TARGET, SAMPLED_TARGET, CLOSE_ENOUGH = 30, 20, 1e-6
KERNEL_BUDGET, TRUTH_BUDGET, BUDGETS = 4_096, 200_000, (1_024, 2_048, 4_096, 8_192, 16_384)
SEEDS = range(5)


def table(rows, width):
    """Neighbouring columns are correlated, and the effects fade along the table."""
    random = np.random.default_rng(0)
    correlations = 0.6 ** np.abs(np.subtract.outer(range(width), range(width)))
    X = random.multivariate_normal(np.zeros(width), correlations, rows, method="cholesky")
    signal = X @ (random.normal(size=width) * np.linspace(1, 0, width))
    return X, signal + signal.std() / 2 * random.normal(size=rows)


def rms_with(kept, X, y, splits):
    squares, X = 0.0, X[:, kept]
    for train, test in splits:
        said = y[train].mean()
        if kept.any():
            said = clone(MODEL).fit(X[train], y[train]).predict(X[test])
        squares += np.square(said - y[test]).sum()
    return np.sqrt(squares / len(y))


def refitted(subsets, X, y):
    splits = list(CV.split(X))
    return np.array(Parallel(WORKERS)(delayed(rms_with)(kept, X, y, splits) for kept in subsets))


def loop(X, y):
    width = X.shape[1]
    numbers = np.arange(2**width)
    subsets = (numbers[:, None] >> np.arange(width) & 1).astype(bool)
    losses, values = refitted(subsets, X, y), []
    for column in range(width):
        lacking = numbers[~subsets[:, column]]
        gains = losses[lacking] - losses[lacking + 2**column]
        values.append(np.sum(gains / comb(width - 1, subsets[lacking].sum(axis=1))) / width)
    return values


def kernel(X, y):
    import shapiq

    width = X.shape[1]
    mean_rms = rms_with(np.zeros(width, dtype=bool), X, y, CV.split(X))
    estimator = shapiq.KernelSHAP(width, pairing_trick=True, random_state=0)
    found = estimator.approximate(KERNEL_BUDGET, lambda subsets: mean_rms - refitted(subsets, X, y))
    return [found[(column,)] for column in range(width)]


def api(X, y, budget=None, seed=0):
    import ablative

    options = {"budget": budget, "random_state": seed, "n_jobs": WORKERS, "progress": False}
    found = ablative.shares(MODEL, X, y, cv=CV, **options).shares.set_index("part").contribution
    return [found[f"x{column}"] for column in range(X.shape[1])]


def timed(tool, shape, *arguments):
    """Its seconds and its values, or None if it fails."""
    done = measure("-m", "benchmarks.shares", tool.__name__, *shape, *arguments)
    return done and json.loads(done["output"])


def distance(values, truth):
    return float(np.sqrt(np.mean(np.square(np.subtract(values, truth)))))


def size(shape):
    return f"{shape[0]:,} × {shape[1]}"


def exact_row():
    (ours, values), (theirs, truth) = timed(api, NARROW), timed(loop, NARROW)
    difference = np.abs(np.subtract(values, truth)).max()
    print(
        f"| Exact, {size(NARROW)} | loop {theirs:.1f} s | {ours:.2f} s |"
        f" {theirs / ours:.0f}× | {EXACT_TARGET}× | largest difference {difference:.0e} |"
    )
    return theirs / ours >= EXACT_TARGET and difference < CLOSE_ENOUGH


def sampled_row():
    """Ablative gets the least budget whose error, over several seeds, is within the peer's."""
    if not (peer := timed(kernel, WIDE)):
        print(f"| Sampled, {size(WIDE)} | shapiq fails, or is not installed | | | | |")
        return False
    X, y = table(*WIDE)
    truth = api(X, y, TRUTH_BUDGET, seed=len(SEEDS))
    their_error = distance(peer[1], truth)
    for budget in BUDGETS:
        if (error := distance([api(X, y, budget, seed) for seed in SEEDS], truth)) <= their_error:
            break
    ours, theirs = timed(api, WIDE, budget)[0], peer[0]
    print(
        f"| Sampled, {size(WIDE)} | shapiq {theirs:.1f} s | {ours:.2f} s | {theirs / ours:.0f}× |"
        f" {SAMPLED_TARGET}× | error {error:.1e} from {budget:,} subsets, against"
        f" {their_error:.1e} from {KERNEL_BUDGET:,} |"
    )
    return theirs / ours >= SAMPLED_TARGET and error <= their_error


def run_alone(name, rows, width, *arguments):
    tool, package = {
        "api": (api, "ablative.api"),
        "loop": (loop, "joblib"),
        "kernel": (kernel, "shapiq"),
    }[name]
    importlib.import_module(package)
    X, y = table(int(rows), int(width))
    start = time.perf_counter()
    values = tool(X, y, *map(int, arguments))
    print(json.dumps([time.perf_counter() - start, list(map(float, values))]))


if __name__ == "__main__":
    if sys.argv[1:]:
        run_alone(*sys.argv[1:])
    else:
        print("| Shares | Peer | API | Ratio | Target | Accuracy |\n|---|---|---|---|---|---|")
        sys.exit(not all([exact_row(), sampled_row()]))
