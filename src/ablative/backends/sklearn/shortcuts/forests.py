"""A forest without some columns keeps its trees, but for the subtrees under a split on them.

That equals a refit in distribution, and not digit for digit. docs/performance.md has the reasons.
"""

import math
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from ablative.backends.sklearn.parts.fitting import fit
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Used
from ablative.backends.sklearn.shortcuts.regrowing import (
    GrownTree,
    Regrower,
    Rows,
    grown_trees,
)
from ablative.backends.sklearn.shortcuts.versions import unless_tested_sklearn
from ablative.common.arrays import Array, Estimator, Table
from ablative.engine.resources import LARGE_TABLE
from ablative.engine.variant import Variant
from ablative.stats.losses import NOISE

FOREST = "forest"
RANDOM_FORESTS = {ensemble.RandomForestRegressor, ensemble.RandomForestClassifier}
EXTRA_TREES = {ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier}
# Shares of the columns. Without more, the trees split so early on one that little is left to keep.
MOST_GONE = 1 / 4
MOST_GONE_IF_RANDOM = 1 / 16  # splits that are drawn at random are right only for a small share
LEAST_RENEWED = 0.05  # of the trees' predictions
LEAST_FILLED = 0.01  # of a sparse table's cells, for a dense copy to be about as quick


class ForestNode(Node):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        # Under the other settings, one subtree affects the rest of its tree.
        return (
            type(estimator) in RANDOM_FORESTS | EXTRA_TREES
            and isinstance(estimator.criterion, str)
            and estimator.max_leaf_nodes is None
            and estimator.ccp_alpha == 0
            and estimator.monotonic_cst is None
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        has_one_target = data.y.ndim == 1 or not is_classifier(estimator)
        return has_one_target and data.method in {"predict", "predict_proba"}

    @staticmethod
    def reason_off() -> str:
        return unless_tested_sklearn("forests")

    def shortcut(self, variant: Variant, used: Used) -> Any:
        gone = sorted(variant.columns)
        if variant.stages or len(gone) > self._most_gone:
            raise Declined
        is_gone = np.isin(np.arange(self.width), gone)
        # A stream of its own, so that it does not matter which variants came before.
        random = Random(repr([self.fitted.estimators_[0].random_state, *map(int, gone)]))
        candidates = self._candidates_among(self.width - len(gone))
        spare, usual = self._trees_for(is_gone, candidates, random)
        trees = [*spare, *usual]
        subtrees = [tree.subtrees_on(is_gone) for tree in trees]
        # A refit moves the predictions even for a column that no test row meets. Without some of
        # that noise, such a column would seem to be known to have no effect.
        reached = sum(one.test_stop - one.test_start for own in subtrees for one in own)
        renewed = len(spare) + reached / len(self._rows.test)
        for n in range(1, 1 + math.ceil(LEAST_RENEWED * len(trees) - renewed)):
            subtrees[-n] = [trees[-n].whole]
        rows = Rows(
            self._rows.train.compress(~is_gone, axis=1),
            self._rows.test.compress(~is_gone, axis=1),
            self._rows.y,
        )
        regrower = Regrower(self.fitted.estimators_[0], rows, candidates, self._is_greedy, random)
        mean = _mean(trees, list(map(regrower.output, trees, subtrees)))
        if np.abs(mean - self._own_mean).max() <= NOISE * rows.y.std(axis=0).max():
            raise Declined  # only a refit may say that nothing moves
        used.add(FOREST)
        if self.classes is not None and self.data.method == "predict":
            return self.classes[mean.argmax(axis=1)]
        return mean.ravel() if self.classes is None and mean.shape[1] == 1 else mean

    @cached_property
    def _samples_columns(self) -> bool:
        return self._candidates_among(self.width) < self.width

    @cached_property
    def _is_greedy(self) -> bool:
        """Whether each split is the best of all, and so still the best when others are gone."""
        return type(self.estimator) in RANDOM_FORESTS and not self._samples_columns

    @cached_property
    def _most_gone(self) -> float:
        if self._is_greedy:
            return max(1, MOST_GONE * self.width)
        return MOST_GONE_IF_RANDOM * self.width

    def _candidates_among(self, width: int) -> int:
        """How many columns each split tries."""
        setting = self.estimator.max_features
        if isinstance(setting, str):
            return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[setting](width)))
        if isinstance(setting, float | np.floating):
            return max(1, int(setting * width))
        return int(min(setting or width, width))

    def _trees_for(
        self, is_gone: Array, candidates: int, random: Random
    ) -> tuple[list[GrownTree], list[GrownTree]]:
        """The trees to start from: some that tried one column more, and the rest.

        A split where one of these columns was drawn, and lost, had one candidate fewer than a
        refit's would. The former trees make up for that.
        """
        count, gone = self.estimator.n_estimators, int(is_gone.sum())
        if not self._samples_columns:
            return [], self._trees(self._candidates_among(self.width), count)
        wasted_draws = candidates * gone / (self.width - gone)  # at each split, if they never win
        # Any other number of candidates would cost a whole forest, for a variant or two.
        if wasted_draws > 1 or candidates < self._candidates_among(self.width - 1):
            raise Declined
        usual = self._trees(candidates, count)
        won = np.sum([tree.weight_split_by for tree in usual], axis=0)
        drawn = candidates * won.mean()
        lost = max(0.0, 1 - won[is_gone].mean() / drawn) if drawn else 1.0
        # Rounded at random, to be right on average in a small forest too.
        replaced = int(count * wasted_draws * lost + random.random())
        spare = self._trees(candidates + 1, math.ceil(count * wasted_draws)) if replaced else []
        return spare[:replaced], usual[replaced:]

    @cached_property
    def _grown(self) -> dict[int, list[GrownTree]]:
        """By the number of columns that each split tried."""
        return {self._candidates_among(self.width): grown_trees(self.fitted, self._rows)}

    def _trees(self, candidates: int, count: int) -> list[GrownTree]:
        """At least `count` trees. The first ones are the same however many there are."""
        if len(self._grown.get(candidates, [])) < count:
            settings = {"max_features": candidates, "n_estimators": count, "oob_score": False}
            forest, data = clone(self.estimator).set_params(**settings), self.data
            fit(forest, data.train(), data.y, data.weights)
            self._grown[candidates] = grown_trees(forest, self._rows)
        return self._grown[candidates]

    @cached_property
    def _own_mean(self) -> Array:
        trees = self._grown[self._candidates_among(self.width)]
        return _mean(trees, [tree.output for tree in trees])

    @cached_property
    def _rows(self) -> Rows:
        y = np.ascontiguousarray(self.coded_y, dtype=float).reshape(len(self.data.y), -1)
        return Rows(_numbers(self.data.train()), _numbers(self.data.test()), y)


def _mean(trees: list[GrownTree], outputs: list[Array]) -> Array:
    total = np.zeros_like(outputs[0])
    for tree, output in zip(trees, outputs, strict=True):
        total[tree.test] += output
    return total / len(trees)


def _numbers(table: Table) -> Array:
    if sparse.issparse(table):
        cells = math.prod(table.shape)
        if table.nnz < LEAST_FILLED * cells or cells * np.float32().itemsize > LARGE_TABLE:
            raise Declined
        table = table.astype(np.float32).toarray()
    return np.asarray(check_array(table, dtype=np.float32, order="C", ensure_all_finite=False))
