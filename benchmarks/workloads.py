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
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = 5
PEERS = ("lofo", "hidimstat", "loop")
EVERYDAY_PEERS = ("lofo", "loop")
# How far a part's change in squared error may be from the loop's, as a share of the variance.
SAME_DIGITS, SOLVER_NOISE, SEED_NOISE = 1e-6, 1e-3, 3e-2


@dataclass(frozen=True)
class Workload:
    title: str
    table: Callable[[], tuple[pd.DataFrame, pd.Series]]
    model: Callable[[], object]
    peers: tuple[str, ...] = PEERS
    job: str = "features"  # or members, or simplify
    agreement: float = SAME_DIGITS
    target: float | None = None  # the fastest peer's time over the API's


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


def read(file, **options):
    return pd.read_csv(Path(os.environ.get("ABLATIVE_REAL_DATA", "")) / file, **options)


def real(file, target, drop=(), **options):
    table = read(file, **options).drop(columns=list(drop))
    return table.drop(columns=target), table[target].astype(float)


def ames():
    options = {"keep_default_na": False, "na_values": [""]}
    return real("AmesHousing.csv", "SalePrice", ["Order", "PID"], **options)


def ames_as_numbers():
    """With codes for its categories, no blanks, and the logarithm of the price."""
    X, y = ames()
    X = X.assign(**{name: pd.factorize(X[name])[0] for name in X.select_dtypes(exclude="number")})
    return X.fillna(X.median()), np.log(y)


def telco():
    table = read("Telco-Customer-Churn.csv", na_values=[" "])
    return table.drop(columns=["customerID", "Churn"]), (table.Churn == "Yes").astype(int)


def parkinsons():
    return real("parkinsons_updrs.data", "total_UPDRS", ["subject#", "motor_UPDRS"])


def wine():
    return real("winequality-red.csv", "quality", sep=";")


def khan():
    return read("Khan_xtrain.csv"), read("Khan_ytrain.csv").x


def housing():
    X, y = real("housing.csv", "median_house_value")
    X = X.assign(ocean_proximity=pd.factorize(X.ocean_proximity)[0])
    return X.fillna(X.median()), y  # hidimstat takes neither text nor blanks


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def scaled_ridge():
    return scaled(Ridge())


def mixed(model, sparse_output=True):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse_output)
    prep = ColumnTransformer(
        [
            ("num", numbers, make_column_selector(dtype_include="number")),
            ("cat", encoder, make_column_selector(dtype_exclude="number")),
        ]
    )
    return make_pipeline(prep, model)


def boosting():
    return ensemble.HistGradientBoostingRegressor(random_state=0)


def light_gbm():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(random_state=0, n_jobs=1, verbose=-1)


def xg_boost():
    from xgboost import XGBRegressor

    return XGBRegressor(max_depth=3, learning_rate=0.05, random_state=0, n_jobs=1)


def forest(trees=100):
    return ensemble.RandomForestRegressor(trees, random_state=0)


def members(trees):
    return [
        (f"m{n}", ensemble.RandomForestRegressor(trees, max_features=3 + n, random_state=10 * n))
        for n in range(5)
    ]


def everyday(title, table, model, target, agreement=SAME_DIGITS):
    return Workload(title, table, model, EVERYDAY_PEERS, agreement=agreement, target=target)


EVERYDAY_TARGET = 4  # for the geometric mean
EVERYDAY = {
    "logistic": everyday(
        "Telco: impute, scale, one-hot, LogisticRegression",
        telco,
        lambda: mixed(LogisticRegression()),
        10,
        SOLVER_NOISE,
    ),
    "poisson": everyday(
        "Parkinsons: scaler + PoissonRegressor",
        parkinsons,
        lambda: scaled(PoissonRegressor()),
        10,
        SOLVER_NOISE,
    ),
    "one-hot": everyday(
        "Ames: impute, scale, default one-hot, Ridge",
        ames,
        lambda: mixed(Ridge()),
        15,
        SOLVER_NOISE,
    ),
    "lasso": everyday(
        "Ames as numbers: scaler + Lasso",
        ames_as_numbers,
        lambda: scaled(Lasso(0.01)),
        4,
        SOLVER_NOISE,
    ),
    "grid": everyday(
        "Parkinsons: GridSearchCV of 5 penalties over scaler + Ridge",
        parkinsons,
        lambda: GridSearchCV(scaled_ridge(), {"ridge__alpha": np.logspace(-1, 3, 5)}),
        10,
    ),
    "neighbors": everyday(
        "Parkinsons: scaler + KNeighborsRegressor",
        parkinsons,
        lambda: scaled(KNeighborsRegressor()),
        1.5,
    ),
    "xgboost": everyday(
        "Ames as numbers: XGBoost, depth 3, rate 0.05", ames_as_numbers, xg_boost, 2
    ),
    "forest": everyday("Red wine: random forest", wine, forest, 2, SEED_NOISE),
    "wide-forest": everyday(
        "Ames as numbers: random forest of 15 trees",
        ames_as_numbers,
        lambda: forest(15),
        5,
        SEED_NOISE,
    ),
    "histogram": everyday("Red wine: HistGradientBoosting", wine, boosting, 1),
}
KHAN_SECONDS = 60  # its target; the loop takes too long to be run beside it
WORKLOADS = EVERYDAY | {
    "khan": Workload(
        "Khan's four classes, 63 × 2,308: the preset `ridge`",
        khan,
        lambda: scaled(LogisticRegression(max_iter=1000)),
        (),
    ),
    "ridge": Workload(
        "Scaler + Ridge, 50,000 × 200", lambda: linear(50_000, 200), scaled_ridge, ("lofo", "loop")
    ),
    "ames": Workload(
        "Ames: impute, scale, dense one-hot, Ridge",
        ames,
        lambda: mixed(Ridge(), sparse_output=False),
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
