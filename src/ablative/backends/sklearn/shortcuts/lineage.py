"""Which output columns of a fitted transformer come from which input column, and from it alone."""

from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ablative.backends.sklearn.parts.containers.branches import ColumnBranches
from ablative.backends.sklearn.parts.paths import is_estimator
from ablative.backends.sklearn.parts.per_column import per_column_params
from ablative.backends.sklearn.shortcuts.node import Declined, Drops, FitData
from ablative.common.arrays import Array, Estimator, Table
from ablative.models.encoders import Categories, DateParts, Words, ZeroIfEmpty
from ablative.models.stages import Clip, Condition, Derive

ONE_TO_ONE = (
    *(pre.StandardScaler, pre.MinMaxScaler, pre.MaxAbsScaler, pre.RobustScaler),
    *(pre.PowerTransformer, pre.Binarizer, pre.OrdinalEncoder),
)
# For each input column, the outputs that go with it; None where others would change too.
Outputs = list[list[int] | None]


class Lineage:
    def __init__(
        self, fitted: Estimator, data: FitData, output: Table, minds_sparsity: bool
    ) -> None:
        self._fitted, self._data, self._output = fitted, data, output
        self._minds_sparsity = minds_sparsity  # of whatever reads the output

    @cached_property
    def drops(self) -> Drops:
        return [None if gone is None else self.follow(gone) for gone in self._data.drops()]

    def follow(self, gone: frozenset[int]) -> frozenset[int] | None:
        """The output columns that go with these inputs, or None if that is not the whole effect."""
        if not gone:
            return gone
        outputs = _through(self._outputs, list(gone))
        if (
            outputs is None
            or len(set(outputs)) == self._output.shape[1]
            or self._flips_sparsity(outputs)
        ):
            return None
        return frozenset(outputs)

    def follow_each(self, gone: Array) -> Array:
        """`follow` for a row of flags for each drop. It declines if any cannot be followed."""
        after = np.zeros((len(gone), self._output.shape[1]), dtype=bool)
        for column in np.flatnonzero(gone.any(axis=0)).tolist():
            if (outputs := _through(self._outputs, [column])) is None:
                raise Declined
            after[:, outputs] |= gone[:, [column]]
        if after.all(axis=1).any():
            raise Declined
        if self._sparsity and any(self._flips_sparsity(np.flatnonzero(a).tolist()) for a in after):
            raise Declined
        return after

    @cached_property
    def _outputs(self) -> Outputs:
        table = self._data.test()
        if len(np.shape(table)) != 2:
            return []
        return _outputs(self._fitted, table.shape[1], table if self._data.layout_known else None)

    @cached_property
    def _sparsity(self) -> tuple[Array, Array] | None:
        """With sparse branches side by side: which columns are sparse, and their fill."""
        may_flip = isinstance(self._fitted, ColumnTransformer) and self._fitted.sparse_threshold
        if not (may_flip and self._minds_sparsity):
            return None
        is_sparse = np.zeros(self._output.shape[1], dtype=bool)
        for name, step, row in ColumnBranches(self._fitted).fitted_children(self._data.test()[:1]):
            if is_estimator(step) and getattr(step, "sparse_output", True):
                is_sparse[self._fitted.output_indices_[name]] = sparse.issparse(step.transform(row))
        if not is_sparse.any():
            return None
        filled = np.asarray((self._output != 0).mean(axis=0)).ravel()
        return is_sparse, np.where(is_sparse, filled, 1.0)

    def _flips_sparsity(self, outputs: list[int]) -> bool:
        # Estimators choose other solvers for sparse input.
        if self._sparsity is None:
            return False
        is_sparse, filled = (np.delete(values, outputs) for values in self._sparsity)
        stays_sparse = is_sparse.any() and filled.mean() < self._fitted.sparse_threshold
        return bool(stays_sparse != sparse.issparse(self._output))


def _through(outputs: Outputs, inputs: list[int] | None) -> list[int] | None:
    if inputs is None:
        return None
    found: list[int] = []
    for position in inputs:
        if position >= len(outputs) or (own := outputs[position]) is None:
            return None
        found += own
    return found


def _blocks(widths: Any) -> Outputs:
    widths = list(map(int, widths))
    return [
        list(range(end - width, end)) for width, end in zip(widths, accumulate(widths), strict=True)
    ]


def _outputs(fitted: Any, width: int, table: Table | None) -> Outputs:
    """`table` is the input where its layout is known. An empty answer means unknown."""
    kind = type(fitted)
    if not is_estimator(fitted):
        return _blocks([1] * width)
    if kind is Pipeline:
        outputs = _blocks([1] * width)
        for position, (_, step) in enumerate(fitted.steps):
            if is_estimator(step):
                step_outputs = _outputs(
                    step, getattr(step, "n_features_in_", 0), None if position else table
                )
                outputs = [_through(step_outputs, own) for own in outputs]
        return outputs
    if kind is ColumnTransformer and table is not None:
        return _column_transformer(fitted, table)
    if kind in {Derive, Condition} and table is not None:
        inputs = fitted.inputs(table.columns)
        return [[n, width] if name in inputs else [n] for n, name in enumerate(table.columns)]
    if kind is Clip and table is not None:
        return _blocks([1] * width)
    return _leaf_outputs(fitted, width)


def _leaf_outputs(fitted: Estimator, width: int) -> Outputs:
    kind = type(fitted)
    if not hasattr(fitted, "get_params") or per_column_params(fitted):
        return []
    elementwise = kind is pre.FunctionTransformer and isinstance(fitted.func, np.ufunc | None)
    if kind in ONE_TO_ONE or (elementwise and not callable(fitted.feature_names_out)):
        return _blocks([1] * width)
    if kind in {pre.SplineTransformer, pre.TargetEncoder}:
        return _blocks([len(fitted.get_feature_names_out()) // width] * width)
    if kind in {Categories, DateParts, Words, ZeroIfEmpty}:
        return _blocks(map(len, fitted.outputs_))
    if kind is pre.OneHotEncoder:
        rare = getattr(fitted, "infrequent_categories_", [None] * width)
        dropped = [None] * width if fitted.drop_idx_ is None else fitted.drop_idx_
        return _blocks(
            len(categories) - (0 if pooled is None else len(pooled) - 1) - (first is not None)
            for categories, pooled, first in zip(fitted.categories_, rare, dropped, strict=True)
        )
    if kind is SimpleImputer and not callable(fitted.strategy):
        kept = [fitted.keep_empty_features or value == value for value in fitted.statistics_]
        outputs = _blocks(kept)
        for n, position in enumerate(fitted.indicator_.features_ if fitted.add_indicator else []):
            outputs[position] = [*(outputs[position] or []), sum(kept) + n]
        return outputs
    return []


def _column_transformer(fitted: Estimator, table: Table) -> Outputs:
    outputs: Outputs = [[] for _ in range(table.shape[1])]
    for name, step, positions, columns in ColumnBranches(fitted).fitted_branches(table):
        span = fitted.output_indices_[name]
        if step == "drop":
            continue
        if len(positions) == 1:  # the whole branch goes, whatever it does
            branch = _blocks([span.stop - span.start])
        else:
            branch = _outputs(step, len(positions), columns)
        for n, position in enumerate(positions):
            own, before = _through(branch, [n]), outputs[position]
            outputs[position] = (
                None if own is None or before is None else before + [span.start + k for k in own]
            )
    return outputs
