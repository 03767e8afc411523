"""The boosting shortcut for LightGBM, through its public interface."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from ablative.backends.sklearn.parts.frames import as_pandas
from ablative.backends.sklearn.parts.paths import package_of
from ablative.backends.sklearn.shortcuts.boosting import BoostingNode, has_only
from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array, Estimator

# Settings that leave each tree a function of the scores so far, and treat all columns alike.
FREE_SETTINGS = frozenset(
    {
        *("learning_rate", "max_depth", "min_child_samples", "min_child_weight", "min_split_gain"),
        *("n_estimators", "n_jobs", "num_leaves", "random_state", "reg_alpha", "reg_lambda"),
        *("importance_type", "subsample_for_bin", "max_bin", "verbose", "verbosity"),
        *("deterministic", "force_col_wise", "force_row_wise"),
    }
)
BUNDLING_ROWS, SAMPLE_ROWS = 10_000, 2_000
MOSTLY_ONE_VALUE = 0.45  # a share of the rows, from which a column may be bundled
FIXED_SETTINGS: dict[str, list[Any]] = {
    "boosting_type": ["gbdt"],
    "class_weight": [None],
    "colsample_bytree": [1],
    "objective": [None, "regression", "l2", "binary", "multiclass"],
    "subsample": [1],
    "subsample_freq": [0],
}


class LightGBMNode(BoostingNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            package_of(estimator) == "lightgbm"
            and type(estimator).__name__ in {"LGBMRegressor", "LGBMClassifier"}
            and has_only(estimator.get_params(), FREE_SETTINGS, FIXED_SETTINGS)
        )

    def columns_by_round(self) -> list[set[int]]:
        booster = self.fitted.booster_
        lines = booster.model_to_string().splitlines()
        trees = [
            line.partition("=")[2].split() for line in lines if line.startswith("split_feature=")
        ]
        each = booster.num_model_per_iteration()
        return [
            {int(c) for tree in trees[n : n + each] for c in tree}
            for n in range(0, len(trees), each)
        ]

    @cached_property
    def _params(self) -> dict[str, Any]:
        params = {k: v for k, v in self.fitted.booster_.params.items() if k != "num_iterations"}
        # Or each variant would build and time both layouts, which grow the same trees.
        return params | {"force_col_wise": not params.get("force_row_wise")}

    @cached_property
    def _dataset(self) -> Any:
        import lightgbm

        data, train = self.data, self.data.train()
        if _may_bundle(train):
            return None
        return lightgbm.Dataset(
            train, self.coded_y, weight=data.weights, params=self._params
        ).construct()

    @cached_property
    def _checkpoints(self) -> dict[int, list[Array]]:
        """H0's raw training and test scores before each round that a variant may need."""
        booster, tables = self.fitted.booster_, (self.data.train(), self.data.test())
        checkpoints: dict[int, list[Array]] = {}
        done = 0
        for round_ in sorted(set(self.first_rounds.values()) - {0}):
            gains = [
                booster.predict(t, done, round_ - done, raw_score=True, num_threads=1)
                for t in tables
            ]
            before = checkpoints.get(done, [np.zeros(1), np.zeros(1)])
            checkpoints[round_], done = [a + b for a, b in zip(before, gains, strict=True)], round_
        return checkpoints

    def resume(self, start: int, gone: frozenset[int]) -> Array:
        import lightgbm

        if self._dataset is None:
            raise Declined
        train_scores, raw = self._checkpoints[start] if start else (None, np.zeros(1))
        self._dataset.set_field("init_score", train_scores)
        allowed = [column for column in range(self.width) if column not in gone]
        booster = lightgbm.Booster(
            {**self._params, "interaction_constraints": [allowed]}, self._dataset
        )
        for _ in range(start, self.estimator.n_estimators):
            booster.update()
        raw = raw + booster.predict(self.data.test(), raw_score=True, num_threads=1)
        if self.data.method == "predict":
            return np.asarray(raw)
        if raw.ndim == 2:
            return np.asarray(special.softmax(raw, axis=1))
        return np.column_stack([special.expit(-raw), special.expit(raw)])


def _may_bundle(train: Any) -> bool:
    """LightGBM merges sparse columns that clash in 1 row of 10,000, so they affect each other."""
    if train.shape[0] < BUNDLING_ROWS:
        return False
    if sparse.issparse(train):
        return True
    sample = pd.DataFrame(as_pandas(train[:: len(train) // SAMPLE_ROWS]))
    columns = (column for _, column in sample.items())
    commonest = (column.value_counts(normalize=True, dropna=False).max() for column in columns)
    return sum(share > MOSTLY_ONE_VALUE for share in commonest) > 1
