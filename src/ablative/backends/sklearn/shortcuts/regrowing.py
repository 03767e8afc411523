"""Growing parts of a forest's trees again, with scikit-learn's own private builder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from random import Random
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from ablative.backends.sklearn.shortcuts.node import Declined
from ablative.common.arrays import Array, Estimator

UNLIMITED_DEPTH = np.iinfo(np.int32).max
SEED_BITS = 31
RANKED_ROWS = 8  # in a smaller node any column is about as likely to win, so a fresh draw is fair
TIE = 1e-9  # of an impurity: equal splits are put in a random order


@dataclass(frozen=True)
class Rows:
    """In the types that the builder takes."""

    train: Array
    test: Array
    y: Array  # rows by targets, with each class as its position


class Subtree(NamedTuple):
    start: int  # of its training rows
    stop: int
    test_start: int
    test_stop: int
    depth: int
    impurity: float  # what the old split at its root left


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
        self.output: Array = tree.value[test_leaves].reshape(len(self.test), -1)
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
        self._impurities = _impurity_after(tree, nodes[is_reached])

    @property
    def whole(self) -> Subtree:
        return Subtree(0, len(self.train), 0, len(self.test), 0, -math.inf)

    def subtrees_on(self, is_gone: Array) -> list[Subtree]:
        """The highest nodes that split on one of these columns and that a test row reaches."""
        chosen = np.flatnonzero(is_gone[self._columns])
        starts, stops = self._subtrees[chosen, :2].T
        is_highest = np.ones(len(chosen), dtype=bool)
        is_highest[1:] = starts[1:] >= np.maximum.accumulate(stops[:-1])
        highest = chosen[is_highest]
        return list(map(Subtree, *self._subtrees[highest].T.tolist(), self._impurities[highest]))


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


class _Seed:
    """In the place of a generator, so that a subtree can repeat the draws of a trial split."""

    value = 0

    def randint(self, *_: int) -> int:
        return self.value


class Regrower:
    """Grows subtrees on some of the columns, with limits that count from the real root."""

    def __init__(
        self, like: Estimator, rows: Rows, candidates: int, is_greedy: bool, random: Random
    ) -> None:
        """`like` is one of the forest's fitted trees. Each split tries `candidates` columns."""
        from sklearn.tree import _classes as private  # not before the version is known

        self._like, self._rows, self._private = like, rows, private
        self._candidates, self._is_greedy = candidates, is_greedy
        self._random, self._seed = random, _Seed()
        (count, width), targets, classes = rows.train.shape, like.n_outputs_, like.tree_.n_classes
        if is_classifier(like):
            self._criterion = private.CRITERIA_CLF[like.criterion](targets, classes)
        else:
            self._criterion = private.CRITERIA_REG[like.criterion](targets, count)
        self._scratch = private.Tree(width, classes, targets)
        is_missing = np.isnan(rows.train).any(axis=0)
        self._has_missing = is_missing if is_missing.any() else None
        self._least_leaf = _row_count(like.min_samples_leaf, count)
        self._least_split = max(_row_count(like.min_samples_split, count), 2 * self._least_leaf)

    def output(self, tree: GrownTree, subtrees: list[Subtree]) -> Array:
        """The tree's output for its test rows, in their order there, with these subtrees new."""
        like, rows, output = self._like, self._rows, tree.output.copy()
        least_weight = like.min_weight_fraction_leaf * tree.weight
        splitter = self._private.DENSE_SPLITTERS[like.splitter](
            self._criterion, self._candidates, self._least_leaf, least_weight, self._seed, None
        )
        limits = splitter, self._least_split, self._least_leaf, least_weight
        for subtree in subtrees:
            own = slice(subtree.start, subtree.stop)
            data = rows.train.take(tree.train[own], axis=0), tree.y[own], tree.weights[own]
            least_gain = like.min_impurity_decrease
            if least_gain:  # the builder takes a gain as a share of the weight that it is given
                least_gain *= tree.weight / tree.weights[own].sum()
            grow = partial(self._grow, limits, data, least_gain)
            self._seed.value = self._random.getrandbits(SEED_BITS)
            if not self._is_greedy and subtree.stop - subtree.start >= RANKED_ROWS:
                self._find_runner_up(grow, subtree.impurity)
            grown = grow((like.max_depth or UNLIMITED_DEPTH) - subtree.depth)
            tested = slice(subtree.test_start, subtree.test_stop)
            test = rows.test.take(tree.test[tested], axis=0)
            output[tested] = grown.predict(test).reshape(len(test), -1)
        return output

    def _grow(
        self, limits: tuple[Any, ...], data: tuple[Array, ...], least_gain: float, levels: int
    ) -> Any:
        self._scratch.node_count = 0  # making a new tree takes longer than growing a small one
        builder = self._private.DepthFirstTreeBuilder(*limits, levels, least_gain)
        builder.build(self._scratch, *data, self._has_missing)
        return self._scratch

    def _find_runner_up(self, grow: Callable[[int], Any], impurity: float) -> None:
        """Change the seed until its first split is one that a refit might make.

        A refit draws one column in the place of the old winner, and the other candidates are
        known to be worse. That beats the old split about once in `candidates` times, but a fresh
        draw of them all does so half of the time. So most such draws are turned down.
        """
        impurity *= 1 + self._random.uniform(-TIE, TIE)
        chance_to_stay = 1 / (2 * self._candidates - 1)  # whatever the split
        while self._random.random() > chance_to_stay:
            stump = grow(1)
            if stump.node_count == 1 or _impurity_after(stump, 0) >= impurity:
                return
            self._seed.value = self._random.getrandbits(SEED_BITS)


def _impurity_after(tree: Any, nodes: Array | int) -> Any:
    """What the splits of these nodes leave."""
    weighted = tree.impurity * tree.weighted_n_node_samples
    return weighted[tree.children_left[nodes]] + weighted[tree.children_right[nodes]]


def _row_count(setting: float, rows: int) -> int:
    return int(setting) if isinstance(setting, Integral) else math.ceil(setting * rows)
