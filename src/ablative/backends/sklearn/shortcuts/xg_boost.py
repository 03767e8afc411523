"""The boosting shortcut for XGBoost, through its public interface."""

import json
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from ablative.backends.sklearn.parts.fitting import fit
from ablative.backends.sklearn.parts.paths import package_of
from ablative.backends.sklearn.shortcuts.boosting import BoostingNode, has_only
from ablative.common.arrays import Array, Estimator, Table

# Settings that leave each tree a function of the scores so far, and treat all columns alike.
FREE_SETTINGS = frozenset(
    {
        *("base_score", "callbacks", "early_stopping_rounds", "enable_categorical", "eval_metric"),
        *("gamma", "grow_policy", "importance_type", "learning_rate", "max_bin", "max_depth"),
        *("max_cat_threshold", "max_cat_to_onehot", "max_delta_step", "max_leaves", "missing"),
        *("min_child_weight", "n_estimators", "n_jobs", "random_state", "reg_alpha", "reg_lambda"),
        *("scale_pos_weight", "validate_parameters", "verbosity", "tweedie_variance_power"),
        *("alpha", "eta", "huber_slope", "lambda", "min_split_loss", "nthread", "num_class"),
        "seed",
    }
)
FIXED_SETTINGS: dict[str, list[Any]] = {
    "booster": ["gbtree"],
    "colsample_bylevel": [1],
    "colsample_bynode": [1],
    "colsample_bytree": [1],
    "device": ["cpu"],
    "num_parallel_tree": [1],
    "objective": [
        *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:logistic"),
        *("reg:gamma", "reg:tweedie", "count:poisson", "binary:logistic", "multi:softprob"),
    ],
    "subsample": [1],
    "tree_method": ["auto", "hist"],
}
# XGBoost raises a column's weight of 0 to 1e-6. Beside this one, that is still never drawn.
KEPT_WEIGHT = 1e20
EVALUATED = "validation_0"  # what its estimators call their first evaluation rows
TRAIN, TEST = 0, 1  # positions among the matrices. Any evaluation rows come last.


class XGBoostNode(BoostingNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        names = {"XGBRegressor", "XGBClassifier"}
        if package_of(estimator) != "xgboost" or type(estimator).__name__ not in names:
            return False
        from xgboost.callback import EarlyStopping

        given = {name: v for name, v in estimator.get_params().items() if v is not None}
        return (
            has_only(given, FREE_SETTINGS, FIXED_SETTINGS)
            and not callable(estimator.eval_metric)
            and [type(stopper) for stopper in _callbacks(estimator)] in ([], [EarlyStopping])
        )

    def _fit(self) -> Estimator:
        model, data = clone(self.estimator), self.data
        for stopper in model.callbacks or []:
            stopper.save_best = False  # the rounds after the best one decided when to stop
        return fit(model, data.train(), data.y, data.weights, evaluation=data.evaluation)

    def columns_by_round(self) -> list[set[int]]:
        learner = json.loads(self.fitted.get_booster().save_raw("json"))["learner"]
        model = learner["gradient_booster"]["model"]
        return [
            {
                column
                for tree in model["trees"][first:stop]
                for column, child in zip(tree["split_indices"], tree["left_children"], strict=True)
                if child >= 0
            }
            for first, stop in pairwise(model["iteration_indptr"])
        ]

    @cached_property
    def _params(self) -> dict[str, Any]:
        params = {k: v for k, v in self.fitted.get_xgb_params().items() if v is not None}
        if params["objective"] == "multi:softprob":
            params["num_class"] = self.fitted.n_classes_
        return params

    @cached_property
    def _matrices(self) -> list[Any]:
        """Binned once, and given each variant's starting scores in turn."""
        import xgboost

        model, data = self.fitted, self.data
        form = {"missing": model.missing, "enable_categorical": model.enable_categorical}
        form["nthread"] = model.n_jobs

        def binned(X: Table, y: Array, weights: Array | None, like: Any = None) -> Any:
            return xgboost.QuantileDMatrix(
                X, y, weight=weights, ref=like, max_bin=model.max_bin, **form
            )

        train = binned(data.train(), self.coded_y, data.weights)
        matrices = [train, xgboost.DMatrix(data.test(), **form)]
        if _callbacks(self.estimator) and (rows := data.evaluation):
            matrices.append(binned(rows.X, rows.labels_like(data.y), rows.weights, train))
        for matrix in matrices:
            matrix.feature_names = None  # or every round would compare them with the booster's
        return matrices

    def _start_from(self, margins: list[Array]) -> None:
        for matrix, own in zip(self._matrices, margins, strict=True):
            matrix.set_base_margin(own)

    @cached_property
    def _checkpoints(self) -> dict[int, list[Array]]:
        """H0's raw scores for each matrix, before each round that a variant may need."""
        checkpoints = {0: [np.empty(0)] * len(self._matrices)}  # empty: XGBoost picks the start
        for done, round_ in pairwise(sorted({0, *self.first_rounds.values()})):
            self._start_from(checkpoints[done])
            rounds = self.fitted.get_booster()[done:round_]
            checkpoints[round_] = [
                rounds.predict(m, output_margin=True, validate_features=False)
                for m in self._matrices
            ]
        return checkpoints

    def resume(self, start: int, gone: frozenset[int]) -> Array:
        import xgboost

        self._start_from(self._checkpoints[start])
        train, test = self._matrices[TRAIN], self._matrices[TEST]
        # Each tree samples as many columns as are kept, and only those have a chance.
        is_gone = np.isin(np.arange(self.width), list(gone))
        train.set_info(feature_weights=np.where(is_gone, 0, KEPT_WEIGHT))
        share = (self.width - len(gone) + 0.5) / self.width  # the count is rounded down
        booster = xgboost.Booster(self._params | {"colsample_bytree": share}, self._matrices)
        rounds = self._train(booster, start)
        if rounds > start:
            output = booster.predict(test, iteration_range=(0, rounds - start))
        else:  # its best round is one that it shares with H0
            test.set_base_margin(np.empty(0))
            output = self.fitted.get_booster()[:rounds].predict(test, validate_features=False)
        if self.classes is not None and output.ndim == 1:
            return np.column_stack([1 - output, output])
        return np.asarray(output)

    def _train(self, booster: Any, start: int) -> int:
        """Add the rounds from `start` on, and say how many of all the rounds count."""
        rounds: int = self.estimator.get_num_boosting_rounds()
        stopper = next(iter(_callbacks(self.estimator)), None)
        for round_ in range(rounds):
            if round_ >= start:
                booster.update(self._matrices[TRAIN], round_ - start)
            if stopper:
                scores = self._own_scores(round_) if round_ < start else self._scores(booster)
                if stopper.after_iteration(booster, round_, {EVALUATED: scores}):
                    break
        return booster.best_iteration + 1 if stopper else rounds

    def _own_scores(self, round_: int) -> dict[str, list[float]]:
        history = self.fitted.evals_result_[EVALUATED]
        return {metric: [scores[round_]] for metric, scores in history.items()}

    def _scores(self, booster: Any) -> dict[str, list[float]]:
        _, *results = booster.eval(self._matrices[-1]).split()  # such as [0] eval-rmse:0.5
        metrics = self.fitted.evals_result_[EVALUATED]
        pairs = zip(metrics, results, strict=True)
        return {metric: [float(result.rpartition(":")[2])] for metric, result in pairs}


def _callbacks(estimator: Estimator) -> list[Any]:
    """New copies of those that its `fit` would use."""
    from xgboost.callback import EarlyStopping

    rounds = estimator.early_stopping_rounds
    return [
        *deepcopy(estimator.callbacks or []),
        *([EarlyStopping(rounds=rounds)] if rounds else []),
    ]
