"""Shortcuts. Each is a `Node` for one kind of estimator, and nodes nest as estimators do."""

from contextlib import suppress
from dataclasses import replace

from ablative.backends.sklearn.parts.tree import walk
from ablative.backends.sklearn.shortcuts.calibration import CalibrationNode
from ablative.backends.sklearn.shortcuts.ensembles import StackNode, VoteNode
from ablative.backends.sklearn.shortcuts.forests import ForestNode
from ablative.backends.sklearn.shortcuts.glm import GlmNode
from ablative.backends.sklearn.shortcuts.histogram_boosting import HistogramBoostingNode
from ablative.backends.sklearn.shortcuts.lasso import LassoNode
from ablative.backends.sklearn.shortcuts.least_squares import (
    LeastSquaresNode,
    SparseLeastSquaresNode,
)
from ablative.backends.sklearn.shortcuts.light_gbm import LightGBMNode
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Optimum, Used
from ablative.backends.sklearn.shortcuts.optimum import has_iterative_part
from ablative.backends.sklearn.shortcuts.pipelines import PipelineNode, TargetTransformNode
from ablative.backends.sklearn.shortcuts.searches import LogisticPathNode, SearchNode
from ablative.backends.sklearn.shortcuts.xg_boost import XGBoostNode
from ablative.common.arrays import Estimator
from ablative.engine.variant import H0

NODES: list[type[Node]] = [
    PipelineNode,
    TargetTransformNode,
    VoteNode,
    StackNode,
    SearchNode,
    LogisticPathNode,
    CalibrationNode,
    SparseLeastSquaresNode,
    LeastSquaresNode,
    GlmNode,
    LassoNode,
    HistogramBoostingNode,
    LightGBMNode,
    XGBoostNode,
    ForestNode,
]


def _kinds_for(estimator: Estimator) -> list[type[Node]]:
    kinds = [kind for kind in NODES if kind.handles(estimator) and not kind.reason_off()]
    return [kind for kind in kinds if all(map(has_shortcut, kind.wrapped(estimator)))]


def has_shortcut(estimator: Estimator) -> bool:
    return bool(_kinds_for(estimator))


def reasons_off(estimator: Estimator) -> list[str]:
    parts = [part for _, part in walk(estimator)]
    return [why for kind in NODES if (why := kind.reason_off()) and any(map(kind.handles, parts))]


def node_for(estimator: Estimator, data: FitData) -> Node:
    kind = next((kind for kind in _kinds_for(estimator) if kind.suits(estimator, data)), Node)
    if kind is Node and data.optimum.is_allowed and has_iterative_part(estimator):
        raise Declined  # that part would stay short of its optimum
    return kind(estimator, data, node_for)


def root_for(estimator: Estimator, data: FitData) -> Node:
    """The node of the whole model. Its iterative solvers all go on to the optimum, or none does."""
    if has_iterative_part(estimator):
        optimum = Optimum(is_allowed=True)
        with suppress(Declined):
            node = node_for(estimator, replace(data, optimum=optimum))
            node.predict(H0, Used())
            optimum.is_allowed = bool(optimum.names)
            return node
    return node_for(estimator, data)
