"""Measuring how many of its input rows each stage of a fitted model changes."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import FeatureUnion, Pipeline

from ablative.arrays import Array, Estimator, Table
from ablative.parts import tree
from ablative.parts.flow import Flow


def changed_shares(fitted: Estimator, X: Table) -> dict[str, float]:
    """By path. A stage that cannot be measured is absent, which only makes its verdict cautious."""
    shares: dict[str, float] = {}
    with suppress(AttributeError, ValueError, TypeError, KeyError, IndexError):
        _visit(fitted, "", X, shares)
    return shares


def _visit(fitted: Any, path: str, X: Table, shares: dict[str, float]) -> Table:
    """Measure this estimator and those inside it. Returns its output, if it is a transformer."""
    if not tree.is_estimator(fitted):
        return X
    passed = X
    if isinstance(fitted, Pipeline):
        for name, step in fitted.steps:
            passed = _visit(step, tree.join(path, name), passed, shares)
    for name, child, child_input in _fitted_children(fitted, X):
        _visit(child, tree.join(path, name), child_input, shares)
    if isinstance(fitted, TransformedTargetRegressor):
        shares[tree.join(path, tree.TARGET_TRANSFORM)] = 1.0
    if hasattr(fitted, "predict") and not (hasattr(fitted, "transform") and path):
        return None
    output = passed if isinstance(fitted, Pipeline) else fitted.transform(X)
    if not isinstance(fitted, tree.ENSEMBLES):
        shares[path] = _changed_share(X, output)
    return output


def _fitted_children(fitted: Estimator, X: Table) -> list[tuple[str, Any, Table]]:
    if isinstance(fitted, ColumnTransformer):
        flow, branches = Flow(X), []
        for name, step, selector in fitted.transformers_:
            if positions := flow.resolve(selector):
                columns = flow.branch(positions).table
                branches.append(
                    (name, step, columns.squeeze(axis=1) if np.isscalar(selector) else columns)
                )
        return branches
    if isinstance(fitted, FeatureUnion):
        return [(name, step, X) for name, step in fitted.transformer_list]
    if isinstance(fitted, tree.ENSEMBLES):
        return [(name, member, X) for name, member in fitted.named_estimators_.items()]
    if hasattr(fitted, "calibrated_classifiers_"):
        return [("estimator", fitted.calibrated_classifiers_[0].estimator, X)]
    inner = (("regressor", "regressor_"), ("estimator", "best_estimator_"))
    return [
        (name, getattr(fitted, attribute), X)
        for name, attribute in inner
        if hasattr(fitted, attribute)
    ]


def _changed_share(before: Table, after: Table) -> float:
    old, new = _cells(before), _cells(after)
    width = old.shape[1]
    if new.shape[1] < width:
        return 1.0
    appended = new[:, width:]
    differs = _differ(old, new[:, :width]).any(axis=1)
    if appended.size and not differs.all():
        usual = pd.DataFrame(appended).mode(dropna=False).to_numpy()[:1]
        differs |= _differ(appended, usual).any(axis=1)
    return float(differs.mean())


def _cells(table: Table) -> Array:
    cells = table[:, :2000].toarray() if sparse.issparse(table) else np.asarray(table)
    return np.asarray(cells.reshape(len(cells), -1))


def _differ(a: Array, b: Array) -> Array:
    return np.asarray((a != b) & ~(pd.isna(a) & pd.isna(b)))
