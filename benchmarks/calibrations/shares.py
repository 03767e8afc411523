"""How often the intervals of shares and pairs hold the truth.

For least squares on Gaussian columns, each subset's expected squared error has a closed form, and
so has every true share and interaction.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, ShuffleSplit

import ablative

TRIALS = 150
ROWS, FOLDS = 500, 5
COVERAGE, SIGNIFICANCE = 0.93, 0.001  # a part fails if that coverage would hardly give its count
# Twins of which one matters, a strong column, a weak one, and noise.
EFFECTS = (1.0, 0.0, 0.7, 0.15, 0.0)
PAIRS = ((0, 1), (0, 2), (2, 4))


@dataclass(frozen=True)
class Setting:
    name: str
    metric: str = "rms"
    alike: int = 0  # further columns, which all tell of one cause and so cover for each other
    budget: int | None = None
    copies: int = 1  # of each row, as a group
    holdout: bool = False

    @property
    def width(self):
        return len(EFFECTS) + self.alike

    @property
    def effects(self):
        return np.append(EFFECTS, np.full(self.alike, 0.25))

    @property
    def covariance(self):
        covariance = np.eye(self.width)
        covariance[0, 1] = covariance[1, 0] = 0.995
        covariance[len(EFFECTS) :, len(EFFECTS) :] = 0.9 + 0.1 * np.eye(self.alike)
        return covariance


SETTINGS = (
    Setting("exact"),
    Setting("exact, `mse`", metric="mse"),
    Setting("exact, 100 groups", copies=5),
    Setting("exact, holdout", holdout=True),
    Setting("13 features, the least budget", alike=8, budget=124),
    Setting("13 features, 512 subsets", alike=8, budget=512),
)


@cache
def true_loss(setting, kept):
    covariance, effects, kept = setting.covariance, setting.effects, sorted(kept)
    cross = (covariance @ effects)[kept]
    explained = cross @ np.linalg.solve(covariance[np.ix_(kept, kept)], cross)
    rows = ROWS / setting.copies * (1 - 1 / FOLDS)
    inflation = (1 + 1 / rows) * (rows - 2) / (rows - len(kept) - 2)
    squared = (1 + effects @ covariance @ effects - explained) * inflation
    return math.sqrt(squared) if setting.metric == "rms" else squared


def true_share(setting, column):
    others, total = set(range(setting.width)) - {column}, 0.0
    for size in range(setting.width):
        for kept in map(frozenset, combinations(others, size)):
            gain = true_loss(setting, kept) - true_loss(setting, kept | {column})
            total += gain / math.comb(len(others), size) / setting.width
    return total


def true_interaction(setting, first, second):
    every = frozenset(range(setting.width))
    both, one, other, neither = (
        true_loss(setting, every - gone) for gone in ({first, second}, {first}, {second}, set())
    )
    return both - one - other + neither


def intervals(setting, seed):
    """Of each column's share, and then of each pair."""
    random, count = np.random.default_rng(seed), ROWS // setting.copies
    X = random.multivariate_normal(np.zeros(setting.width), setting.covariance, count)
    y = X @ setting.effects + random.normal(size=count)
    rows = np.arange(ROWS) // setting.copies
    options = {"cv": KFold(FOLDS), "metric": setting.metric, "budget": setting.budget}
    if setting.holdout:
        options["cv"] = ShuffleSplit(1, test_size=1 / FOLDS, random_state=0)
    if setting.copies > 1:
        options |= {"cv": FOLDS, "repeats": 1, "groups": rows}
    options |= {"pairs": PAIRS, "random_state": seed, "n_jobs": 1, "progress": False}
    result = ablative.shares(LinearRegression(), X[rows], y[rows], **options)
    shares = result.shares.set_index("part").loc[[f"x{n}" for n in range(setting.width)]]
    pairs = result.pairs[["interaction_low", "interaction_high"]]
    return np.vstack([shares[["contribution_low", "contribution_high"]], pairs])


def run(trials, cores):
    print(
        "| Shares | Data sets | Worst share | Mean of shares | Worst pair |\n|---|---|---|---|---|"
    )
    holds = True
    for setting in SETTINGS:
        truth = [true_share(setting, column) for column in range(setting.width)]
        truth += [true_interaction(setting, *pair) for pair in PAIRS]
        found = np.array(Parallel(cores)(delayed(intervals)(setting, n) for n in range(trials)))
        covered = ((found[..., 0] <= truth) & (truth <= found[..., 1])).sum(axis=0)
        shares, pairs = np.split(100 * covered / trials, [setting.width])
        print(
            f"| {setting.name} | {trials} | {shares.min():.1f} | {shares.mean():.1f} |"
            f" {pairs.min():.1f} |"
        )
        holds &= bool(binom.cdf(covered.min(), trials, COVERAGE) > SIGNIFICANCE)
    return holds
