"""Shared preprocessing: the stages before a removed part are fitted once for each split."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.paths import (
    TARGET_TRANSFORM,
    is_estimator,
    is_within,
    package_of,
)
from ablative.backends.sklearn.parts.stand_ins import fit_step
from ablative.backends.sklearn.shortcuts.lineage import ONE_TO_ONE, Lineage
from ablative.backends.sklearn.shortcuts.node import (
    Declined,
    FitData,
    Node,
    SplitCache,
    Used,
    inside,
)
from ablative.backends.sklearn.shortcuts.optimum import GLMS, ITERATIVE_IF_SPARSE
from ablative.common.arrays import Array, Estimator, Table, copy_of, width_of
from ablative.engine.variant import Variant
from ablative.models.stages import AppendingStage, Clip, FrameStage

SHARED = "shared-preprocessing"
# These give their training rows the same output in a fit as afterwards. A target encoder does not.
FIT_THEN_TRANSFORM = (*ONE_TO_ONE, Pipeline, ColumnTransformer, SimpleImputer, OneHotEncoder)
PASS_IT_ON = (Pipeline, GridSearchCV, RandomizedSearchCV, CalibratedClassifierCV)


def may_change_its_input(estimator: Estimator) -> bool:
    """Such an estimator would spoil a table that variants share."""
    return any(
        package_of(part) not in tree.KNOWN_PACKAGES
        or not (getattr(part, "copy", True) and getattr(part, "copy_X", True))
        or not isinstance(getattr(part, "func", None), np.ufunc | None)
        for _, part in tree.walk(estimator)
    )


def _shared(table: Table, reader: Estimator) -> Any:
    if may_change_its_input(reader):
        return partial(copy_of, table)
    return lambda: table


def _has_one_optimum(reader: Estimator, table: Table) -> bool:
    """Whether it ends up the same if a drop makes this table dense, or makes it sparse."""
    linear = {*GLMS, *ITERATIVE_IF_SPARSE} if sparse.issparse(table) else set(GLMS)
    return all(type(part) in {*linear, *PASS_IT_ON} for _, part in tree.walk(reader))


@dataclass
class _Step:
    name: str
    fitted: Estimator
    data: FitData  # its input
    lineage: Lineage


class PipelineNode(Node):
    _twin: "PipelineNode | None" = None

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return type(estimator) is Pipeline and estimator.transform_input is None

    def share_steps_of(self, other: "PipelineNode") -> None:
        """It must have the same rows and pipeline, but for the settings of the last step."""
        self._twin = None if other is self else other

    @cached_property
    def width(self) -> int:
        return self._twin.width if self._twin else width_of(self.data.test())

    @cached_property
    def _chain(self) -> tuple[list[_Step], Node]:
        steps, data = (self._twin or self)._prepared
        data = replace(data, method=self.data.method, cache=self.data.cache)
        return steps, self.child(self.estimator.steps[-1][1], data)

    @cached_property
    def _prepared(self) -> tuple[list[_Step], FitData]:
        """The fitted transformers, and what the last step is given."""
        steps, data = [], self.data
        for position, (name, step) in enumerate(self.estimator.steps[:-1]):
            if not is_estimator(step):
                continue
            fitted, train = fit_step(clone(step), data.train(), data.y)
            test, rest = fitted.transform(data.test()), self.estimator[position + 1 :]
            minds_sparsity = not (data.optimum.is_allowed and _has_one_optimum(rest, train))
            lineage = Lineage(fitted, data, train, minds_sparsity)
            steps.append(_Step(name, fitted, data, lineage))
            known = data.layout_known and isinstance(step, FrameStage)
            data = replace(
                data,
                train=_shared(train, rest),
                test=_shared(test, rest),
                layout_known=known,
                followed_drops=partial(getattr, lineage, "drops"),
                evaluation=data.evaluation and data.evaluation.after(fitted),
            )
        return steps, data

    def apply(self, X: Table) -> Any:
        steps, final = self._chain
        for step in steps:
            X = step.fitted.transform(X)
        return final.apply(X)

    def on_training_rows(self) -> Any:
        steps, final = self._chain
        parts = (part for step in steps for _, part in tree.walk(step.fitted))
        if self.data.evaluation or not all(type(part) in FIT_THEN_TRANSFORM for part in parts):
            return None
        return final.apply(final.data.train())

    @cached_property
    def baseline(self) -> Any:
        return self._chain[1].baseline

    def shortcut(self, variant: Variant, used: Used) -> Any:
        steps, final = self._chain
        gone = variant.columns
        for step in steps:
            after = self._columns_gone_after(step, variant, gone)
            if after is None:
                if step is steps[0]:
                    raise Declined
                used.add(SHARED)
                return self._refit_from(step, Variant(gone, variant.stages), used)
            gone = after
        last = inside(self.estimator.steps[-1][0], variant, gone)
        if not steps:
            return final.by_shortcut(last, used)
        used.add(SHARED)
        return final.predict(last, used)

    def without_each(self, gone: Array, used: Used) -> Array:
        steps, final = self._chain
        for step in steps:
            used.add(SHARED)
            gone = step.lineage.follow_each(gone)
        return final.without_each(gone, used)

    @staticmethod
    def _columns_gone_after(
        step: _Step, variant: Variant, gone: frozenset[int]
    ) -> frozenset[int] | None:
        """None if the step's output differs from H0's by more than missing columns."""
        if not any(is_within(path, step.name) for path in variant.stages):
            return step.lineage.follow(gone)
        if step.data.layout_known and isinstance(step.fitted, AppendingStage):
            return gone | {step.fitted.n_features_in_}
        if step.data.layout_known and isinstance(step.fitted, Clip):
            clipped = np.flatnonzero(np.isin(step.fitted.feature_names_in_, step.fitted.columns))
            return gone if gone.issuperset(clipped) else None
        return None

    def _refit_from(self, step: _Step, variant: Variant, used: Used) -> Any:
        rest = self.estimator[list(self.estimator.named_steps).index(step.name) :]
        data = replace(step.data, method=self.data.method, cache=SplitCache())
        return Node(rest, data, self.child).predict(variant, used)


class TargetTransformNode(Node):
    """Lets the shortcuts of the regressor inside apply."""

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return type(estimator) is TransformedTargetRegressor and estimator.regressor is not None

    @cached_property
    def _transformer(self) -> Estimator:
        shell = clone(self.estimator).set_params(regressor=DummyRegressor())
        return shell.fit(np.empty((len(self.data.y), 1)), self.data.y).transformer_

    @cached_property
    def _inner(self) -> Node:
        y = self.data.y
        transformed = np.asarray(self._transformer.transform(y.reshape(len(y), -1)))
        rows = self.data.evaluation and self.data.evaluation.with_target_by(self._transformer)
        data = replace(self.data, y=transformed.reshape(y.shape), evaluation=rows)
        return self.child(self.estimator.regressor, data)

    def _restored(self, output: Array) -> Array:
        restored = self._transformer.inverse_transform(output.reshape(len(output), -1).copy())
        return np.asarray(restored).reshape(output.shape)

    def apply(self, X: Table) -> Array:
        return self._restored(self._inner.apply(X))

    @cached_property
    def baseline(self) -> Array:
        return self._restored(self._inner.baseline)

    def shortcut(self, variant: Variant, used: Used) -> Array:
        if TARGET_TRANSFORM in variant.stages:
            raise Declined
        return self._restored(
            self._inner.by_shortcut(inside("regressor", variant, variant.columns), used)
        )

    def without_each(self, gone: Array, used: Used) -> Array:
        by_drop = self._inner.without_each(gone, used).transpose(0, 2, 1)
        restored = self._restored(by_drop.reshape(-1, by_drop.shape[2]))
        return restored.reshape(by_drop.shape).transpose(0, 2, 1)
