"""How often intervals and verdicts are right, through the real engine, where the truth is known.

Prints Markdown, and fails if a rate misses its limit by more than simulation error.
"""

import argparse
import importlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from scipy import stats
from threadpoolctl import threadpool_limits

import ablative
from ablative.records.scores import DISPENSABLE
from benchmarks.known_truths import SETTINGS

LEAST_COVERAGE, MOST_FALSE = 0.93, 0.035
TRUTH_RUNS, QUICK_RUNS, SLOW_SHARE = 100, 30, 0.5
QUICKER = 5
TOPICS = {file.stem for file in Path(__file__).parent.glob("calibrations/[a-z]*.py")}
NEXT_TO_NOTHING = 0.1  # of the tolerance; a useless part that costs more is not falsely `needed`
HEADINGS = "Model | Target | Case | Data sets | Tolerance | Coverage | False `needed`"
HEADINGS += " | False `removable` | Finds useful | Clears useless"


def study(setting, seed, tolerance):
    X, y, weights = setting.draw(setting.rows, np.random.default_rng([2, seed]))
    parts = list(setting.parts.values())
    result = ablative.ablate(
        setting.model(),
        X,
        y,
        sample_weight=weights,
        features=[part for part in parts if part.startswith("x")],
        stages=[part for part in parts if not part.startswith("x")],
        redundancy=False,
        metric=setting.metric,
        tolerance=f"{100 * tolerance}%",
        n_jobs=1,
        random_state=seed,
        **setting.splitting(seed),
    )
    return result.contributions.set_index("part").loc[parts].assign(role=list(setting.parts))


def measure(setting, runs):
    """The tolerance, and how many of the runs showed each event."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        # In time order, each of the folds' five training sizes needs its share of the runs.
        seeds = range(TRUTH_RUNS * (3 if setting.case == "time" else 1))
        losses = np.mean([setting.mean_losses(seed) for seed in seeds], axis=0)
        errors = np.sqrt(losses) if setting.metric == "rms" else losses
        truth = dict(zip(setting.parts, errors[1:] - errors[0], strict=True))
        # The tolerance is the edge part's true cost, the hardest place for `removable`.
        tolerance = truth["edge"] / errors[0]
        rows = pd.concat(study(setting, seed, tolerance) for seed in range(runs))
    true = rows.role.map(truth)
    covered = ((rows.delta_low <= true) & (true <= rows.delta_high)).groupby(rows.role).sum()
    verdicts = {role: part.verdict for role, part in rows.groupby("role")}
    is_useless = truth["useless"] < NEXT_TO_NOTHING * truth["edge"]
    return tolerance, {
        "coverage": covered.min(),
        "false needed": (verdicts["useless"] == "needed").sum() if is_useless else None,
        "false removable": verdicts["edge"].isin(DISPENSABLE).sum(),
        "finds useful": (verdicts["useful"] == "needed").sum(),
        "clears useless": verdicts["useless"].isin(DISPENSABLE).sum(),
    }


def beyond_chance(counts, runs, settings):
    """The rates that miss their limit by more than simulation error, over all settings together."""
    misses = {"coverage": (runs - counts["coverage"], 1 - LEAST_COVERAGE)}
    misses |= {name: (counts[name], MOST_FALSE) for name in ("false needed", "false removable")}
    return [
        name
        for name, (count, limit) in misses.items()
        if count and stats.binom.sf(count - 1, runs, limit) < 0.05 / settings
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help=f"only these of {sorted(TOPICS)}, or rows with these words"
    )
    parser.add_argument("--quick", action="store_true", help="linear models only, and fewer runs")
    parser.add_argument("--runs", type=int, default=200, help="data sets; half for a slow model")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    failed = [] if options.words and set(options.words) <= TOPICS else verdicts(options)
    for name in sorted(TOPICS & set(options.words or TOPICS)):
        topic = importlib.import_module(f"benchmarks.calibrations.{name}")
        trials = topic.TRIALS // QUICKER if options.quick else topic.TRIALS
        print(f"\n{name}:\n", flush=True)
        if not topic.run(trials, effective_n_jobs(options.jobs)):
            failed.append(name)
    if failed:
        raise SystemExit("\n".join(["Beyond simulation error:", *failed]))


def verdicts(options):
    """Print the table of settings, and return the rates that miss."""
    words = options.words or (["ridge |", "Poisson"] if options.quick else [""])
    settings = [s for s in SETTINGS if any(word in s.label for word in words)]
    most = QUICK_RUNS if options.quick else options.runs
    run_counts = [round(most * SLOW_SHARE) if s.is_slow else most for s in settings]
    print(f"| {HEADINGS} |\n{'|---' * len(HEADINGS.split('|'))}|")
    outcomes = Parallel(options.jobs, return_as="generator")(
        delayed(measure)(setting, runs) for setting, runs in zip(settings, run_counts, strict=True)
    )
    failed = []
    for setting, runs, (tolerance, counts) in zip(settings, run_counts, outcomes, strict=True):
        rates = ("n/a" if n is None else f"{100 * n / runs:.1f}" for n in counts.values())
        print(f"| {setting.label} | {runs} | {tolerance:.1%} | {' | '.join(rates)} |", flush=True)
        failed += [
            f"{setting.label}: {name}"
            for name in beyond_chance(counts, runs, len(settings))
            if not (name == "coverage" and setting.misses_coverage)
        ]
    return failed


if __name__ == "__main__":
    main()
