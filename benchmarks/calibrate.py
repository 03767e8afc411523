"""How often intervals and verdicts are right, through the real engine, where the truth is known.

Each data set has three features under test: one that is useless, one whose removal costs about the
tolerance, and one that is clearly useful. The truth about each is the change in error, on fresh
rows, of models trained on as many rows as the study's own. Prints Markdown.
"""

import argparse
import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from threadpoolctl import threadpool_limits

import ablative
from ablative.stats import DISPENSABLE

ROWS, FRESH_ROWS, GROUP_SIZE = 500, 4_000, 20
TESTED = {"null": 1, "edge": 2, "useful": 3}  # column 0 is always there
LEAST_COVERAGE, MOST_FALSE = 0.93, 0.035
BOOSTING = {"n_estimators": 20, "learning_rate": 0.25, "max_depth": 2, "min_samples_leaf": 10}
FOREST = {"n_estimators": 10, "min_samples_leaf": 5}
MODELS = {
    "ridge": (linear_model.Ridge(), linear_model.LogisticRegression()),
    "forest": (ensemble.RandomForestRegressor(**FOREST), ensemble.RandomForestClassifier(**FOREST)),
    "boosting": (
        ensemble.GradientBoostingRegressor(**BOOSTING),
        ensemble.GradientBoostingClassifier(**BOOSTING),
    ),
}


@dataclass(frozen=True)
class Setting:
    model: str
    classify: bool
    rows: str  # independent, grouped, time, or one of the two hard cases

    @property
    def estimator(self):
        model = clone(MODELS[self.model][self.classify])
        # Only a tree that is grown in full can learn from a handful of rows.
        return model.set_params(min_samples_leaf=1) if self.rows == "rare flag" else model

    def noise(self, count, random):
        """Of variance 1, with half of it shared within a group or carried over in time."""
        own = random.normal(size=count)
        if self.rows == "grouped":
            return (own + np.repeat(random.normal(size=count), GROUP_SIZE)[:count]) / 2**0.5
        if self.rows == "time":
            return (
                pd.Series(own).ewm(alpha=0.3, adjust=False).mean().to_numpy() * (1.7 / 0.3) ** 0.5
            )
        return own

    def draw(self, count, random):
        X = np.column_stack([self.noise(count, random) for _ in range(4)])
        noise, edge = self.noise(count, random), 0.7 if self.classify else 0.3
        if self.rows == "rare flag":
            X[:, 2], edge = random.random(count) < 0.01, 3.0
        if self.rows == "uneven noise":
            noise, edge = noise * X[:, 2] ** 2 / 3**0.5, 0.2
        signal = X[:, 0] + edge * X[:, 2] + (1.2 if self.classify else 0.7) * X[:, 3]
        if self.classify:
            return X, (stats.norm.cdf(noise) < special.expit(signal)).astype(int)
        return X, signal + noise


SETTINGS = [
    *itertools.starmap(
        Setting, itertools.product(MODELS, (False, True), ("independent", "grouped", "time"))
    ),
    Setting("forest", False, "rare flag"),
    Setting("ridge", False, "uneven noise"),
]


def true_errors(setting, seed):
    """The mean squared error on fresh rows of H0, and without each tested feature."""
    random = np.random.default_rng([1, seed])
    size = ROWS * (1 + seed % 5) // 6 if setting.rows == "time" else ROWS * 4 // 5
    (X, y), (fresh_X, fresh_y), errors = (
        setting.draw(size, random),
        setting.draw(FRESH_ROWS, random),
        [],
    )
    for gone in ([], *TESTED.values()):
        model = setting.estimator
        model.set_params(random_state=seed).fit(np.delete(X, gone, axis=1), y)
        fresh = np.delete(fresh_X, gone, axis=1)
        errors.append(
            np.mean(
                (
                    (model.predict_proba(fresh)[:, 1] if setting.classify else model.predict(fresh))
                    - fresh_y
                )
                ** 2
            )
        )
    return errors


def study(setting, seed, tolerance):
    X, y = setting.draw(ROWS, np.random.default_rng([2, seed]))
    result = ablative.ablate(
        setting.estimator,
        X,
        y,
        cv=TimeSeriesSplit(5) if setting.rows == "time" else 5,
        groups=np.arange(ROWS) // GROUP_SIZE if setting.rows == "grouped" else None,
        features=list(TESTED.values()),
        redundancy=False,
        tolerance=f"{100 * tolerance}%",
        n_jobs=1,
        random_state=seed,
    )
    rows = result.contributions.set_index("part").loc[[f"x{n}" for n in TESTED.values()]]
    return rows.assign(
        role=list(TESTED),
        low=rows.delta_low / result.baseline_rms,
        high=rows.delta_high / result.baseline_rms,
    )


def measure(setting, runs, truth_runs):
    """Each rate, as a count of events and a count of chances."""
    with threadpool_limits(1):
        errors = np.mean([true_errors(setting, seed) for seed in range(truth_runs)], axis=0)
        truth = dict(zip(TESTED, np.sqrt(errors[1:] / errors[0]) - 1, strict=True))
        # The tolerance is the edge feature's true cost, the hardest place for `removable`.
        rows = pd.concat(study(setting, seed, truth["edge"]) for seed in range(runs))
    true, verdicts = (
        rows.role.map(truth),
        {role: part.verdict for role, part in rows.groupby("role")},
    )
    covered = ((rows.low <= true) & (true <= rows.high)).groupby(rows.role).sum()
    return truth["edge"], {
        "coverage": covered.min(),
        "false needed": (verdicts["null"] == "needed").sum(),
        "false removable": verdicts["edge"].isin(DISPENSABLE).sum(),
        "finds useful": (verdicts["useful"] == "needed").sum(),
        "clears null": verdicts["null"].isin(DISPENSABLE).sum(),
    }


def beyond_chance(counts, runs, settings):
    """The rates that miss their limit by more than simulation error, over all settings together."""
    misses = {"coverage": (runs - counts["coverage"], 1 - LEAST_COVERAGE)}
    misses |= {name: (counts[name], MOST_FALSE) for name in ("false needed", "false removable")}
    return [
        name
        for name, (count, limit) in misses.items()
        if stats.binom.sf(count - 1, runs, limit) < 0.05 / settings
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="linear models only, and fewer runs")
    parser.add_argument("--runs", type=int, default=100, help="data sets for each setting")
    parser.add_argument("--rows", nargs="*", help="only settings with these kinds of rows")
    options = parser.parse_args()
    settings = [
        s
        for s in SETTINGS
        if (s.model == "ridge" or not options.quick) and s.rows in (options.rows or [s.rows])
    ]
    runs, failed = 40 if options.quick else options.runs, []
    print(
        "| Model | Task | Rows | Tolerance | Coverage | False `needed` | False `removable` | Finds"
        " useful | Clears useless |"
    )
    print("|---" * 9 + "|")
    outcomes = Parallel(-1, return_as="generator")(
        delayed(measure)(s, runs, max(100, runs)) for s in settings
    )
    for setting, (tolerance, counts) in zip(settings, outcomes, strict=True):
        task = "classification" if setting.classify else "regression"
        rates = " | ".join(f"{100 * count / runs:.1f}" for count in counts.values())
        print(
            f"| {setting.model} | {task} | {setting.rows} | {tolerance:.1%} | {rates} |", flush=True
        )
        failed += [f"{setting}: {name}" for name in beyond_chance(counts, runs, len(settings))]
    if failed:
        raise SystemExit("\n".join(["Beyond simulation error:", *failed]))


if __name__ == "__main__":
    main()
