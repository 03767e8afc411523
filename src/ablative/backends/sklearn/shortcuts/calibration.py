"""A calibrated classifier refits only its calibrators, on the outputs of the nodes inside."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV

from ablative.backends.sklearn.outputs import ANSWER, Answer
from ablative.backends.sklearn.shortcuts.inner_folds import (
    Echo,
    Fold,
    folds_of,
    has_every_class,
    splits_without_features,
)
from ablative.backends.sklearn.shortcuts.node import FitData, Node, Used, inside
from ablative.backends.sklearn.shortcuts.versions import unless_tested_sklearn
from ablative.common.arrays import Array, Estimator, Table, is_frame, is_polars, take_rows
from ablative.engine.variant import H0, Variant

CALIBRATION = "calibration"
Calibrator = Callable[[Array], Array]  # from a classifier's output to probabilities


class CalibrationNode(Node):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) is CalibratedClassifierCV
            and estimator.estimator is not None
            and splits_without_features(estimator)
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        if data.y.ndim != 1 or is_polars(data.test()):
            return False
        folds = folds_of(estimator, data)
        tested = np.sort(np.concatenate([test for _, test in folds]))
        is_partition = np.array_equal(tested, np.arange(len(data.y)))
        parts = [rows for fold in folds for rows in fold]
        return has_every_class(data.y, parts) and (is_partition or bool(estimator.ensemble))

    @staticmethod
    def wrapped(estimator: Estimator) -> list[Estimator]:
        return [estimator.estimator]

    @staticmethod
    def reason_off() -> str:
        return unless_tested_sklearn("calibration")

    def apply(self, X: Table) -> Any:
        calibrators = self._h0[0]
        return self._output(calibrators, [node.apply(X) for node in self._predictors])

    @cached_property
    def baseline(self) -> Any:
        return self._output(*self._h0)

    def shortcut(self, variant: Variant, used: Used) -> Any:
        used.add(CALIBRATION)
        return self._output(*self._calibrated(inside("estimator", variant, variant.columns), used))

    @cached_property
    def _h0(self) -> tuple[list[Calibrator], list[Array]]:
        return self._calibrated(H0, Used())

    def _calibrated(self, variant: Variant, used: Used) -> tuple[list[Calibrator], list[Array]]:
        """The calibrator of each predictor, and the predictor's output for the test rows."""
        tests = [test for _, test in self._folds]
        outputs = [node.predict(variant, used) for node in self._on_folds]
        if not self.estimator.ensemble:
            rows = np.concatenate(tests)
            calibrator = self._calibrator(np.concatenate(outputs)[np.argsort(rows)], np.sort(rows))
            return [calibrator], [self._predictors[0].predict(variant, used)]
        pairs = list(zip(outputs, tests, strict=True))
        calibrators = [self._calibrator(output[: len(rows)], rows) for output, rows in pairs]
        return calibrators, [output[len(rows) :] for output, rows in pairs]

    def _calibrator(self, output: Array, rows: Array) -> Calibrator:
        from sklearn.calibration import _fit_calibrator  # not before the version is known

        y, classes, method = self.data.y, np.unique(self.data.y), self.estimator.method
        if method == "temperature" and isinstance(y[0], str):
            y = self.coded_y
        if len(classes) == 2:
            output = output[:, 1:] if self._method == "predict_proba" else output.reshape(-1, 1)
        weights, echo = take_rows(self.data.weights, rows), Echo(self._method, classes)
        if weights is not None:
            weights = weights.astype(output.dtype)  # XGBoost's is single precision
        fitted = _fit_calibrator(echo, output, y[rows], classes, method, np, weights)
        return fitted.predict_proba  # type: ignore[no-any-return]

    def _output(self, calibrators: list[Calibrator], outputs: list[Array]) -> Any:
        pairs = zip(calibrators, outputs, strict=True)
        chances = np.mean([calibrator(output) for calibrator, output in pairs], axis=0)
        if self.data.method == "predict_proba":
            return chances
        labels = np.unique(self.data.y)[chances.argmax(axis=1)]
        return Answer(chances, self.classes, labels) if self.data.method == ANSWER else labels

    @cached_property
    def _method(self) -> str:
        has_margins = hasattr(self.estimator.estimator, "decision_function")
        return "decision_function" if has_margins else "predict_proba"

    @cached_property
    def _folds(self) -> list[Fold]:
        return folds_of(self.estimator, self.data)

    @cached_property
    def _on_folds(self) -> list[Node]:
        """In an ensemble, each predicts its fold's own test rows and then the split's."""
        nodes, outer = [], replace(self.data, method=self._method)
        for number, fold in enumerate(self._folds):
            data = outer.within(number, *fold)
            if self.estimator.ensemble:
                data = replace(data, test=partial(_stacked, data.test, outer.test))
            nodes.append(self.child(self.estimator.estimator, data))
        return nodes

    @cached_property
    def _predictors(self) -> list[Node]:
        if self.estimator.ensemble:
            return self._on_folds
        data = replace(self.data, method=self._method, cache=self.data.cache.under("estimator"))
        return [self.child(self.estimator.estimator, data)]


def _stacked(first: Callable[[], Table], second: Callable[[], Table]) -> Table:
    tables = [first(), second()]
    if sparse.issparse(tables[0]):
        return sparse.vstack(tables, format=tables[0].format)
    return pd.concat(tables, ignore_index=True) if is_frame(tables[0]) else np.concatenate(tables)
