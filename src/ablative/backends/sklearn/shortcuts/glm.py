"""Logistic, Poisson, gamma and Tweedie regression: every drop of columns from H0's optimum."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.utils.class_weight import compute_class_weight

from ablative.backends.sklearn.outputs import ANSWER, Answer
from ablative.backends.sklearn.shortcuts.factorisations import (
    dense_if_filled,
    fits_per_factorisation,
)
from ablative.backends.sklearn.shortcuts.glm_objective import Objective, times
from ablative.backends.sklearn.shortcuts.least_squares import MARGIN_DIGITS
from ablative.backends.sklearn.shortcuts.newton import SETTLED, Optima
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Used
from ablative.backends.sklearn.shortcuts.optimum import (
    GLMS,
    as_numbers,
    is_convex_glm,
    is_near,
    ran_out,
)
from ablative.backends.sklearn.shortcuts.versions import unless_tested_sklearn
from ablative.common.arrays import Array, Estimator, Table
from ablative.engine.variant import Variant

NEWTON = "newton"
DEAREST_HESSIAN = 2  # in plain fits; each strong feature needs a few
BATCH_CELLS = 1 << 18
SMALLEST_BATCH, LARGEST_BATCH = 8, 128
# Of the solutions that wait to be asked for. A search has many inner nodes.
KEPT_CELLS, KEPT_INNER_CELLS = 1 << 25, 1 << 21


@dataclass(frozen=True)
class Solution:
    raw: Array  # outputs by test rows
    is_stationary: bool


@dataclass(frozen=True)
class Layout:
    """Turns rows into the objective's columns."""

    mean: Array | None  # taken off dense columns, so that they are far from the intercept's
    has_intercept: bool

    def design(self, X: Any) -> Any:
        if self.mean is not None:
            X = (X.toarray() if sparse.issparse(X) else X) - self.mean
        if not self.has_intercept:
            return X
        ones = np.ones((X.shape[0], 1))
        return (
            sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
        )

    def coefficients(self, fitted: Estimator) -> Array:
        slopes = np.atleast_2d(fitted.coef_).astype(float)
        if not self.has_intercept:
            return np.asarray(slopes)
        shift = 0 if self.mean is None else slopes @ self.mean
        return np.column_stack([slopes, np.atleast_1d(fitted.intercept_) + shift])


@dataclass(frozen=True)
class Design:
    """The training and test rows, in the objective's columns."""

    layout: Layout
    train: Any
    test: Any


@dataclass(frozen=True)
class Solved:
    """H0 at its optimum."""

    design: Design
    objective: Objective
    optima: Optima


class GlmNode(Node):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        kind = type(estimator)
        return kind in GLMS and kind is not LogisticRegressionCV and is_convex_glm(estimator)

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        return data.optimum.is_allowed and data.y.ndim == 1

    @staticmethod
    def reason_off() -> str:
        return unless_tested_sklearn("generalised linear models")

    def apply(self, X: Table) -> Any:
        solved = self._h0()
        rows = solved.design.layout.design(as_numbers(X))
        return self._as_output(times(solved.optima.coef, rows.T))

    @cached_property
    def baseline(self) -> Any:
        return self._as_output(times(self._h0().optima.coef, self._test.T))

    def shortcut(self, variant: Variant, used: Used) -> Any:
        if (solution := self._solution(variant.columns)) is None:
            raise Declined
        used.add(NEWTON)
        used.note_certificate(NEWTON, solution.is_stationary)
        return self._as_output(solution.raw)

    def _solution(self, gone: frozenset[int]) -> Solution | None:
        if gone not in self._batch_of:
            return self._solve([gone])[gone]
        if gone not in self._solutions:
            cells = len(self._solutions) * self._h0().objective.outputs * self._test.shape[0]
            if cells > (KEPT_INNER_CELLS if self.data.is_inner else KEPT_CELLS):
                self._solutions.clear()  # a batch that is solved again gives the same digits
            self._solutions.update(self._solve(self._batch_of[gone]))
        return self._solutions[gone]

    @cached_property
    def _solutions(self) -> dict[frozenset[int], Solution | None]:
        return {}

    @cached_property
    def _batch_of(self) -> dict[frozenset[int], list[frozenset[int]]]:
        """The features' own drops, which are solved together.

        Rounding depends on the batch, so batches must not depend on what a process is asked for.
        """
        objective = self._h0().objective
        size = BATCH_CELLS // (objective.outputs * max(objective.X.shape))
        size = min(max(size, SMALLEST_BATCH), LARGEST_BATCH)
        drops = [gone for gone in dict.fromkeys(self.data.drops()) if gone]
        drops = [gone for gone in drops if len(gone) < self.width]
        batches = [drops[start : start + size] for start in range(0, len(drops), size)]
        return {gone: batch for batch in batches for gone in batch}

    def _solve(self, batch: list[frozenset[int]]) -> dict[frozenset[int], Solution | None]:
        optima = self._h0().optima
        solutions: dict[frozenset[int], Solution | None] = dict.fromkeys(batch)
        found = zip(batch, optima.without([sorted(gone) for gone in batch]), strict=True)
        if solved := {gone: coef for gone, coef in found if coef is not None}:
            coef = np.stack(list(solved.values()))
            stationary = optima.are_stationary([sorted(gone) for gone in solved], coef).tolist()
            raws = times(coef, self._test.T)
            for gone, raw, is_stationary in zip(solved, raws, stationary, strict=True):
                solutions[gone] = Solution(raw, is_stationary)
        return solutions

    def _as_output(self, raw: Array) -> Any:
        loss, method = self._h0().objective.loss, self.data.method
        if self.classes is None:
            return loss.link.inverse(raw[0])
        # Rounded, so that rows which differ only in a dropped column tie, as in a refit.
        margins = (raw.T if loss.is_multiclass else raw[0]).round(MARGIN_DIGITS)
        # Where balanced classes cannot be told apart, the last step's error must not pick one.
        margins[np.abs(margins) <= SETTLED] = 0
        if method == "decision_function":
            return margins
        if method == "predict_proba":
            return loss.predict_proba(margins)
        best = margins.argmax(axis=1) if loss.is_multiclass else (margins > 0).astype(int)
        if method == ANSWER:
            return Answer(loss.predict_proba(margins), self.classes, self.classes[best])
        return self.classes[best]

    @property
    def _test(self) -> Any:
        return self._h0().design.test

    def _h0(self) -> Solved:
        if self._solved is None:
            raise Declined
        return self._solved

    @cached_property
    def _solved(self) -> Solved | None:
        if not self.data.passes_most_drops():
            return None
        train, has_intercept = self.data.train(), self.estimator.fit_intercept
        X, own = as_numbers(train), self.fitted
        outputs = len(np.atleast_2d(own.coef_))
        dearness = fits_per_factorisation(X, outputs, np.max(own.n_iter_))
        if ran_out(own) or dearness > DEAREST_HESSIAN:
            return None
        design = self.data.made_once((Design, has_intercept), lambda: self._design(X))
        objective = self._objective(design.train)
        with suppress(Declined):
            optima = Optima(objective, design.layout.coefficients(own))
            raw = optima.raw.T
            scores = objective.loss.link.inverse(raw) if self.classes is None else raw
            if is_near(own, train, self.data.y, scores):
                self.data.optimum.take(NEWTON)
                return Solved(design, objective, optima)
        return None

    def _design(self, X: Any) -> Design:
        X, has_intercept = dense_if_filled(X), self.estimator.fit_intercept
        is_centred = has_intercept and not sparse.issparse(X)
        layout = Layout(X.mean(axis=0) if is_centred else None, has_intercept)
        return Design(layout, layout.design(X), layout.design(as_numbers(self.data.test())))

    def _objective(self, X: Any) -> Objective:
        from sklearn._loss import loss as losses  # not before the version is known

        model, y, given = self.estimator, self.data.y, self.data.weights
        weights = np.ones(len(y)) if given is None else np.ascontiguousarray(given, dtype=float)
        unit = 1.0
        if type(model) is LogisticRegression:
            classes = np.unique(y)
            loss = losses.HalfBinomialLoss()
            if len(classes) > 2:
                loss = losses.HalfMultinomialLoss(n_classes=len(classes))
            if model.class_weight is not None:
                by_class = compute_class_weight(
                    model.class_weight, classes=classes, y=y, sample_weight=weights
                )
                weights = weights * by_class[self.coded_y]
            penalty = 0.0 if getattr(model, "penalty", "l2") is None else 1 / model.C
        else:
            loss, penalty = model._get_loss(), model.alpha * weights.sum()
            if isinstance(loss, losses.HalfTweedieLossIdentity):
                unit = float(np.std(y))
        target = np.ascontiguousarray(self.coded_y, dtype=float)
        return Objective(loss, X, target, weights, penalty, model.fit_intercept, unit)
