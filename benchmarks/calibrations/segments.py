"""How often `segment-harmed` is raised falsely, and how often real harm is caught."""

import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from threadpoolctl import threadpool_limits

from ablative.analyses.contributions import score_parts
from ablative.analyses.harms import HarmCheck, mark_harmed
from ablative.config.schema import Options
from ablative.studies.audit_columns import with_audit_columns
from ablative.studies.from_objects import study_from_objects
from ablative.studies.opening import open_study

TRIALS = 60
MOST_FALSE_ALARMS, LEAST_POWER = 0.05, 0.8
ROWS_OF_A_GROUP, REGIONS = 20, 10


@dataclass(frozen=True)
class Case:
    """The feature `special` is 0 outside one segment, where it lowers the RMS by `ratio`."""

    name: str
    rows: int = 2_000
    share: float = 0.05  # of the rows, in that segment
    ratio: float = 1.0
    is_slope: bool = False  # else it shifts the whole segment
    noise: float = 1.0  # in that segment
    target: str = "numbers"
    model: Any = field(default_factory=Ridge)
    cv: Any = 5
    grouped: bool = False
    weighted: bool = False
    named: bool = True  # the segments are given
    metric: str = "rms"
    tolerance: str = "auto"
    is_harmed: bool = False


LOGISTIC = LogisticRegression()
BALANCED = LogisticRegression(class_weight="balanced")
FOREST = RandomForestRegressor(5, min_samples_leaf=10)
QUARTER: dict[str, Any] = {"rows": 5_000, "ratio": 1.25, "is_harmed": True}
CASES = [
    Case("ridge"),
    Case("ridge, no segments given", named=False),
    Case("the segment loses exactly the tolerance", ratio=1.05, tolerance="5%"),
    Case("heavy tails, weights", target="heavy", weighted=True),
    Case("claims, mostly 0", target="claims", share=0.015),
    Case("groups", grouped=True),
    Case("time", cv=TimeSeriesSplit(5)),
    Case("holdout", cv=ShuffleSplit(1, test_size=0.3, random_state=0)),
    Case("noisy SGD", rows=1_000, model=SGDRegressor(learning_rate="constant", eta0=0.02)),
    Case("small forest", rows=600, model=FOREST),
    Case("8% positives", rows=1_000, target="classes", model=LOGISTIC, share=0.03),
    Case("8% positives, `auc`", rows=1_000, target="classes", model=LOGISTIC, metric="auc"),
    Case("class weights, `f1`", rows=1_000, target="classes", model=BALANCED, metric="f1"),
    Case("a quarter more in 5% of rows", **QUARTER),
    Case("the same, tolerance 3%", **QUARTER, tolerance="3%"),
    Case("the same, by a slope", **QUARTER, tolerance="3%", is_slope=True),
    Case("the same, no segments given", **QUARTER, tolerance="3%", named=False),
    Case("a quarter more in a quiet 5%", **QUARTER, noise=0.3),
    Case("twice in 62 rows, none given", 20_000, 62 / 20_000, 2.0, named=False, is_harmed=True),
]


def trial(case: Case, seed: int) -> tuple[bool, bool]:
    """Whether an alarm is raised, and whether a feature that is needed is kept."""
    random, rows = np.random.default_rng(seed), case.rows
    inside = random.permutation(rows) < round(case.share * rows)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=["a", "b", "noise", "more noise"])
    X["skewed"], X["flag"] = random.lognormal(size=rows), random.binomial(1, 0.03, rows)
    X["skewed"] /= X["skewed"].std()
    X["special"] = np.where(inside, random.normal(size=rows) if case.is_slope else 1.0, 0.0)
    # Without the feature, the intercept takes up some of a shift.
    effect = math.sqrt(case.ratio**2 - 1) / (1 if case.is_slope else 1 - case.share)
    signal = (X.a + X.b + case.noise * effect * X.special).to_numpy()
    groups = np.arange(rows) // ROWS_OF_A_GROUP
    y = {
        "numbers": signal + random.normal(size=rows) * np.where(inside, case.noise, 1),
        "heavy": signal + random.standard_t(3, rows),
        "claims": random.poisson(0.1 + 0.05 * np.tanh(signal)) * random.exponential(size=rows),
        "classes": signal + random.logistic(size=rows) > 3.2,
    }[case.target]
    if case.grouped:
        y = y + random.normal(size=rows)[groups]
    weights = random.exponential(size=rows) if case.weighted else None
    options = Options.model_validate(
        {"seed": seed, "metric": case.metric, "tolerance": case.tolerance}
        | {"ablate": {"stages": False, "redundancy": False}}
    )
    study = study_from_objects(
        case.model, X, y, case.cv, groups if case.grouped else None, weights, options, 1
    )
    regions = pd.Series(random.integers(REGIONS, size=rows))
    segments = {"inside": pd.Series(inside), "region": regions, "a": X.a}
    study = with_audit_columns(study, segments if case.named else {}, {})
    with tempfile.TemporaryDirectory() as store, threadpool_limits(1):
        engine, plan = open_study(study, Path(store))
        table = score_parts(engine, plan)
        board, check = table.board, HarmCheck(table.board.scorer, engine.study, plan)
        if case.is_harmed:
            mark_harmed(table, check)
            special = table.rows["feature", "special"]
            return bool(special.harms), not special.can_go
        # Stricter than a study, which checks only the features that it finds dispensable.
        harms = [
            check.harmed(board.predicted(board.fits(board.everywhere(part.variant))), part.variant)
            for part in plan.parts
            if part.name not in {"a", "b"}
        ]
    return any(harms), False


def run(trials: int, cores: int) -> bool:
    print("| Case | Rows | Harmed | Raises it | Keeps the feature |\n|---|---|---|---|---|")
    holds = True
    for case in CASES:
        outcomes = Parallel(cores)(delayed(trial)(case, seed) for seed in range(trials))
        alarms, kept = np.mean(outcomes, axis=0)
        cells = f"yes | {alarms:.0%} | {kept:.0%}" if case.is_harmed else f"no | {alarms:.0%} |"
        print(f"| {case.name} | {case.rows:,} | {cells} |", flush=True)
        holds &= bool(kept >= LEAST_POWER if case.is_harmed else alarms <= MOST_FALSE_ALARMS)
    return holds
