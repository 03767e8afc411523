"""Growing parts of a forest's trees again, with scikit-learn's own private builder."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array, Estimator

UNLIMITED_DEPTH = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Rows:
    """In the types that the builder takes."""

    train: Array
    test: Array
    y: Array  # rows by targets, with each class as its position


class GrownTree:
    """A fitted tree, with its rows in the order of its leaves, so that a node's rows are a slice.

    That works because the builder numbers the nodes depth first.
    """

    def __init__(self, fitted: Estimator, weights: Array, rows: Rows) -> None:
        tree, drawn = fitted.tree_, np.flatnonzero(weights)
        self.train, train_leaves = _by_leaf(tree.apply(rows.train)[drawn], drawn)
        self.test, test_leaves = _by_leaf(tree.apply(rows.test), np.arange(len(rows.test)))
        self.y, self.weights = rows.y[self.train], weights[self.train]
        self.weight = float(tree.weighted_n_node_samples[0])
        if len(drawn) != tree.n_node_samples[0] or not math.isclose(weights.sum(), self.weight):
            raise Declined
        self.output = tree.value[test_leaves].reshape(len(self.test), -1)
        nodes = np.flatnonzero(tree.children_left >= 0)  # those that split
        columns, node_weights = tree.feature[nodes], tree.weighted_n_node_samples[nodes]
        self.weight_split_by = np.bincount(columns, node_weights, rows.train.shape[1])
        start = np.searchsorted(train_leaves, nodes)
        stop = start + tree.n_node_samples[nodes]
        test_start = np.searchsorted(test_leaves, nodes)
        test_stop = np.searchsorted(test_leaves, train_leaves[stop - 1], side="right")
        depth = tree.compute_node_depths()[nodes] - 1
        is_reached = test_start < test_stop
        self._columns = columns[is_reached]
        self._subtrees = np.column_stack([start, stop, test_start, test_stop, depth])[is_reached]

    @property
    def whole(self) -> Array:
        """The root, in the form of `subtrees_on`."""
        return np.array([[0, len(self.train), 0, len(self.test), 0]])

    def subtrees_on(self, is_gone: Array) -> Array:
        """The highest nodes that split on one of these columns and that a test row reaches.

        Each is the start and stop of its training rows, those of its test rows, and its depth.
        """
        subtrees = self._subtrees[is_gone[self._columns]]
        is_highest = np.ones(len(subtrees), dtype=bool)
        is_highest[1:] = subtrees[1:, 0] >= np.maximum.accumulate(subtrees[:-1, 1])
        return np.asarray(subtrees[is_highest])


def rows_reaching(subtrees: Array) -> int:
    return int((subtrees[:, 3] - subtrees[:, 2]).sum())


def grown_trees(forest: Estimator, rows: Rows) -> list[GrownTree]:
    pairs = zip(forest.estimators_, _weights_by_tree(forest, rows.y), strict=True)
    return [GrownTree(tree, weights, rows) for tree, weights in pairs]


def _weights_by_tree(forest: Estimator, y: Array) -> Iterator[Array]:
    for drawn in forest._get_estimators_indices():
        weights = np.bincount(drawn, minlength=len(y)).astype(float)
        # With a bootstrap, the rows' and classes' weights are the chances of being drawn.
        if not forest.bootstrap and forest._sample_weight is not None:
            weights *= forest._sample_weight
        if forest.bootstrap and forest.class_weight == "balanced_subsample":
            weights *= compute_sample_weight("balanced", y, indices=drawn)
        yield weights


def _by_leaf(leaves: Array, rows: Array) -> tuple[Array, Array]:
    order = np.argsort(leaves, kind="stable")
    return rows[order], leaves[order]


class Regrower:
    """Grows subtrees on some of the columns, with limits that count from the real root."""

    def __init__(
        self, like: Estimator, rows: Rows, candidates: int, random: np.random.RandomState
    ) -> None:
        """`like` is one of the forest's fitted trees. Each split tries `candidates` columns."""
        from sklearn.tree import _classes as private

        self._like, self._rows, self._candidates, self._random = like, rows, candidates, random
        self._private, (count, width) = private, rows.train.shape
        targets, classes = like.n_outputs_, like.tree_.n_classes
        if is_classifier(like):
            self._criterion = private.CRITERIA_CLF[like.criterion](targets, classes)
        else:
            self._criterion = private.CRITERIA_REG[like.criterion](targets, count)
        self._scratch = private.Tree(width, classes, targets)
        is_missing = np.isnan(rows.train).any(axis=0)
        self._has_missing = is_missing if is_missing.any() else None
        self._least_leaf = _row_count(like.min_samples_leaf, count)
        self._least_split = max(_row_count(like.min_samples_split, count), 2 * self._least_leaf)

    def output(self, tree: GrownTree, subtrees: Array) -> Array:
        """The tree's output for its test rows, in their order there, with these subtrees new."""
        like, rows, scratch, output = self._like, self._rows, self._scratch, tree.output.copy()
        least_weight = like.min_weight_fraction_leaf * tree.weight
        splitter = self._private.DENSE_SPLITTERS[like.splitter](
            self._criterion, self._candidates, self._least_leaf, least_weight, self._random, None
        )
        limits = splitter, self._least_split, self._least_leaf, least_weight
        for start, stop, test_start, test_stop, depth in subtrees.tolist():
            weights, least_gain = tree.weights[start:stop], like.min_impurity_decrease
            if least_gain:  # the builder takes a gain as a share of the weight that it is given
                least_gain *= tree.weight / weights.sum()
            levels = (like.max_depth or UNLIMITED_DEPTH) - depth
            builder = self._private.DepthFirstTreeBuilder(*limits, levels, least_gain)
            scratch.node_count = 0  # making a new tree takes longer than growing a small one
            train = rows.train.take(tree.train[start:stop], axis=0)
            builder.build(scratch, train, tree.y[start:stop], weights, self._has_missing)
            test = rows.test.take(tree.test[test_start:test_stop], axis=0)
            output[test_start:test_stop] = scratch.predict(test).reshape(len(test), -1)
        return output


def _row_count(setting: float, rows: int) -> int:
    return int(setting) if isinstance(setting, Integral) else math.ceil(setting * rows)
