"""The tables and models that are timed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = 5
PEERS = ("lofo", "hidimstat", "loop")


@dataclass(frozen=True)
class Workload:
    title: str
    table: Callable[[], tuple[pd.DataFrame, pd.Series]]
    model: Callable[[], object]
    peers: tuple[str, ...] = PEERS
    job: str = "features"  # or members, or simplify


def folds(rows):
    """Each row's test fold."""
    return np.random.default_rng(0).permutation(rows) % FOLDS


def linear(rows, columns, useful=10, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = X[:, :useful] @ np.linspace(1, 2, useful) + 2 * random.normal(size=rows)
    return pd.DataFrame(X, copy=False).add_prefix("x"), pd.Series(y)


def friedman(rows, columns, seed=0):
    X, y = datasets.make_friedman1(rows, columns, noise=1.0, random_state=seed)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y)


def real(file, target, drop=(), **options):
    table = pd.read_csv(Path(os.environ.get("ABLATIVE_REAL_DATA", "")) / file, **options).drop(
        columns=list(drop)
    )
    return table.drop(columns=target), table[target].astype(float)


def housing():
    X, y = real("housing.csv", "median_house_value")
    X = X.assign(ocean_proximity=pd.factorize(X.ocean_proximity)[0])
    return X.fillna(X.median()), y  # hidimstat takes neither text nor blanks


def scaled_ridge():
    return make_pipeline(StandardScaler(), Ridge())


def mixed_ridge():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    prep = ColumnTransformer(
        [
            ("num", numbers, make_column_selector(dtype_include="number")),
            ("cat", encoder, make_column_selector(dtype_exclude="number")),
        ]
    )
    return make_pipeline(prep, Ridge())


def boosting():
    return ensemble.HistGradientBoostingRegressor(random_state=0)


def light_gbm():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(random_state=0, n_jobs=1, verbose=-1)


def forest():
    return ensemble.RandomForestRegressor(random_state=0)


def members(trees):
    return [
        (f"m{n}", ensemble.RandomForestRegressor(trees, max_features=3 + n, random_state=10 * n))
        for n in range(5)
    ]


WORKLOADS = {
    "ridge": Workload(
        "Scaler + Ridge, 50,000 × 200", lambda: linear(50_000, 200), scaled_ridge, ("lofo", "loop")
    ),
    "ames": Workload(
        "Ames: impute, scale, one-hot, Ridge",
        lambda: real(
            "AmesHousing.csv", "SalePrice", ["Order", "PID"], keep_default_na=False, na_values=[""]
        ),
        mixed_ridge,
    ),
    "boosting": Workload(
        "HistGradientBoosting, Friedman 1, 50,000 × 40", lambda: friedman(50_000, 40), boosting
    ),
    "lightgbm": Workload(
        "LightGBM, Friedman 1, 80,000 × 30",
        lambda: friedman(80_000, 30),
        light_gbm,
        ("lofo", "loop"),
    ),
    "housing": Workload("HistGradientBoosting, California housing", housing, boosting),
    "forest": Workload(
        "Random forest, red wine", lambda: real("winequality-red.csv", "quality", sep=";"), forest
    ),
    "vote": Workload(
        "Members of a vote of 5 forests, 3,000 × 10",
        lambda: friedman(3_000, 10),
        lambda: ensemble.VotingRegressor(members(30)),
        ("loop",),
        "members",
    ),
    "stack": Workload(
        "Members of a stack of 5 forests, 2,000 × 10",
        lambda: friedman(2_000, 10),
        lambda: ensemble.StackingRegressor(members(10)),
        ("loop",),
        "members",
    ),
    "simplify": Workload(
        "simplify, Ridge, 5,000 × 50",
        lambda seed=0: linear(5_000, 50, seed=seed),
        Ridge,
        ("selector",),
        "simplify",
    ),
    "simplify-boosting": Workload(
        "simplify, 30 rounds of boosting, 3,000 × 30",
        lambda seed=0: friedman(3_000, 30, seed),
        lambda: ensemble.HistGradientBoostingRegressor(
            max_iter=30, learning_rate=0.3, max_leaf_nodes=8, random_state=0
        ),
        ("selector",),
        "simplify",
    ),
    "tiny": Workload("Scaler + Ridge, 200 × 5", lambda: linear(200, 5, 2), scaled_ridge, ()),
    "tall": Workload(
        "Scaler + Ridge, 1,000,000 × 100 (800 MB)", lambda: linear(1_000_000, 100), scaled_ridge, ()
    ),
    "wide": Workload("Scaler + Ridge, 63 × 2,308", lambda: linear(63, 2_308), scaled_ridge, ()),
    "wider": Workload(
        "Scaler + Ridge, 200 × 10,000", lambda: linear(200, 10_000), scaled_ridge, ()
    ),
}
