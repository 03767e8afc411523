"""Shortcuts. Each is a `Node` for one kind of estimator, and nodes nest as estimators do."""

from ablative.backends.sklearn.parts.tree import walk
from ablative.backends.sklearn.shortcuts.ensembles import StackNode, VoteNode
from ablative.backends.sklearn.shortcuts.forests import ForestNode
from ablative.backends.sklearn.shortcuts.histogram_boosting import HistogramBoostingNode
from ablative.backends.sklearn.shortcuts.lasso import SOLVER_SLACK, UNUSED_BY_LASSO, LassoNode
from ablative.backends.sklearn.shortcuts.least_squares import LeastSquaresNode
from ablative.backends.sklearn.shortcuts.light_gbm import LightGBMNode
from ablative.backends.sklearn.shortcuts.node import FitData, Node
from ablative.backends.sklearn.shortcuts.pipelines import PipelineNode, TargetTransformNode
from ablative.backends.sklearn.shortcuts.xg_boost import XGBoostNode
from ablative.common.arrays import Estimator

NODES: list[type[Node]] = [
    PipelineNode,
    TargetTransformNode,
    VoteNode,
    StackNode,
    LeastSquaresNode,
    LassoNode,
    HistogramBoostingNode,
    LightGBMNode,
    XGBoostNode,
    ForestNode,
]
# How far an iterative solver's refit may be from the shortcut, in SDs of the target.
SLACK = {UNUSED_BY_LASSO: SOLVER_SLACK}


def _kinds_for(estimator: Estimator) -> list[type[Node]]:
    return [kind for kind in NODES if kind.handles(estimator) and not kind.reason_off()]


def has_shortcut(estimator: Estimator) -> bool:
    return bool(_kinds_for(estimator))


def reasons_off(estimator: Estimator) -> list[str]:
    parts = [part for _, part in walk(estimator)]
    return [why for kind in NODES if (why := kind.reason_off()) and any(map(kind.handles, parts))]


def node_for(estimator: Estimator, data: FitData) -> Node:
    kind = next((kind for kind in _kinds_for(estimator) if kind.suits(estimator, data)), Node)
    return kind(estimator, data, node_for)
