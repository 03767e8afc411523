"""The boosting shortcut for HistGradientBoosting.

It relies on private parts of scikit-learn, so it applies only to the release series that it is
tested on.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from ablative.backends.sklearn.shortcuts.boosting import BoostingNode
from ablative.backends.sklearn.shortcuts.versions import unless_tested_sklearn
from ablative.common.arrays import Array, Estimator, Table, take_rows


@dataclass(frozen=True)
class _Rows:
    binned: Array
    y: Array
    weights: Array | None


class HistogramBoostingNode(BoostingNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) in {HistGradientBoostingRegressor, HistGradientBoostingClassifier}
            and estimator.loss in {"squared_error", "log_loss", "poisson", "gamma"}
            and estimator.max_features == 1
            and estimator.monotonic_cst is None
            and estimator.interaction_cst is None
            and isinstance(estimator.scoring, str)
            and estimator.scoring == "loss"
            and estimator.validation_fraction is not None
        )

    @staticmethod
    def reason_off() -> str:
        return unless_tested_sklearn("HistGradientBoosting")

    @cached_property
    def _order(self) -> Array:
        """The input column behind each of the model's own, which has categories first."""
        categorical = self.fitted.is_categorical_
        return (
            np.arange(self.width)
            if categorical is None
            else np.argsort(~categorical, kind="stable")
        )

    def columns_by_round(self) -> list[set[int]]:
        by_round = []
        for trees in self.fitted._predictors:
            nodes = np.concatenate([tree.nodes for tree in trees])
            by_round.append(set(self._order[nodes["feature_idx"][nodes["is_leaf"] == 0]].tolist()))
        return by_round

    def _binned(self, X: Table) -> Array:
        numbers = np.asarray(self.fitted._preprocess_X(X, reset=False), dtype=float)
        return np.ascontiguousarray(self.fitted._bin_mapper.transform(numbers))

    @cached_property
    def _test(self) -> Array:
        return self._binned(self.data.test())

    @cached_property
    def _rows(self) -> tuple[_Rows, _Rows]:
        """H0's training rows and, if it stops early, its validation rows."""
        model, data = self.fitted, self.data
        binned = self._binned(data.train())
        y = self.coded_y.astype(float)
        weights = model._finalize_sample_weight(data.weights, y)
        train, held = np.arange(len(y)), np.arange(0)
        if model.do_early_stopping_:
            train, held = train_test_split(
                train,
                test_size=model.validation_fraction,
                stratify=y if hasattr(model, "classes_") else None,
                random_state=model._random_seed,
            )
        return (
            _Rows(np.asfortranarray(binned[train]), y[train], take_rows(weights, train)),
            _Rows(binned[held], y[held], take_rows(weights, held)),
        )

    @cached_property
    def _checkpoints(self) -> dict[int, list[Array]]:
        """H0's raw training, validation and test scores before each round that is resumed."""
        model, (rows, held), wanted = self.fitted, self._rows, set(self.first_rounds.values())
        tables = [np.ascontiguousarray(rows.binned), held.binned, self._test]
        raw = [
            np.asfortranarray(np.repeat(model._baseline_prediction, len(t), axis=0)) for t in tables
        ]
        checkpoints = {}
        for round_, trees in enumerate(model._predictors[: max(wanted) + 1]):
            if round_ in wanted:
                checkpoints[round_] = [scores.copy(order="F") for scores in raw]
            for k, tree in enumerate(trees):
                for scores, binned in zip(raw, tables, strict=True):
                    scores[:, k] += tree.predict_binned(
                        binned, model._bin_mapper.missing_values_bin_idx_, 1
                    )
        return checkpoints

    def resume(self, start: int, gone: frozenset[int]) -> Any:
        from sklearn.ensemble._hist_gradient_boosting._gradient_boosting import (
            _update_raw_predictions,
        )
        from sklearn.ensemble._hist_gradient_boosting.grower import TreeGrower

        model, (rows, held) = self.fitted, self._rows
        loss, bins = model._loss, model._bin_mapper
        kept = np.flatnonzero(~np.isin(self._order, list(gone)))
        train = np.asfortranarray(rows.binned[:, kept])
        settings = {
            "n_bins": bins.n_bins,
            "n_bins_non_missing": bins.n_bins_non_missing_[kept],
            "has_missing_values": (
                (train == bins.missing_values_bin_idx_).any(axis=0).astype(np.uint8)
            ),
            "is_categorical": bins.is_categorical_[kept],
            "max_leaf_nodes": model.max_leaf_nodes,
            "max_depth": model.max_depth,
            "min_samples_leaf": model.min_samples_leaf,
            "l2_regularization": model.l2_regularization,
            "shrinkage": model.learning_rate,
            "n_threads": 1,
        }
        thresholds = [bins.bin_thresholds_[column] for column in kept]
        raw, raw_held, raw_test = (scores.copy(order="F") for scores in self._checkpoints[start])
        history = list(model.validation_score_[: start + 1])
        gradient, hessian = loss.init_gradient_and_hessian(len(raw), dtype=np.float32, order="F")
        for _ in range(start, model.max_iter):
            if loss.constant_hessian:
                loss.gradient(rows.y, raw, rows.weights, gradient_out=gradient)
            else:
                loss.gradient_hessian(
                    rows.y, raw, rows.weights, gradient_out=gradient, hessian_out=hessian
                )
            for k in range(raw.shape[1]):
                slopes = (g if g.ndim == 1 else g[:, k] for g in (gradient, hessian))
                grower = TreeGrower(train, *slopes, **settings)
                grower.grow()
                tree = grower.make_predictor(thresholds)
                tree.nodes["feature_idx"] = kept[tree.nodes["feature_idx"]]  # back to H0's columns
                _update_raw_predictions(raw[:, k], grower, 1)
                for scores, binned in ((raw_held, held.binned), (raw_test, self._test)):
                    scores[:, k] += tree.predict_binned(binned, bins.missing_values_bin_idx_, 1)
            if model.do_early_stopping_:
                history.append(-loss(held.y, raw_held, held.weights))
                if model._should_stop(history):
                    break
        return (
            loss.predict_proba(raw_test)
            if hasattr(model, "classes_")
            else loss.link.inverse(raw_test.ravel())
        )
