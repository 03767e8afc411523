"""A search tunes each variant anew, through a node for each candidate on each of its folds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight

from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.containers.search import Search, grids
from ablative.backends.sklearn.shortcuts.inner_folds import (
    Fold,
    folds_of,
    has_every_class,
    splits_without_features,
)
from ablative.backends.sklearn.shortcuts.lasso import UNUSED_BY_LASSO
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Used
from ablative.backends.sklearn.shortcuts.optimum import has_iterative_part, is_convex_glm
from ablative.backends.sklearn.shortcuts.pipelines import PipelineNode, may_change_its_input
from ablative.backends.sklearn.shortcuts.search_scores import Scoring, scoring_of
from ablative.backends.sklearn.shortcuts.versions import unless_tested_sklearn
from ablative.common.arrays import Array, Estimator, Table, copy_of, table_bytes, take_rows
from ablative.engine.resources import SHARED_WORK_BYTES, resident_bytes
from ablative.engine.variant import H0, Variant
from ablative.stats.losses import NOISE

SEARCH = "search"
# Scores that are this close, relatively, leave the choice to rounding or to where a lasso stopped.
TIE, LASSO_TIE = 1e-9, 1e-3
COPIES_PER_FOLD = 2  # of its rows: as a pipeline leaves them, and as a solver takes them
ALL_ROWS = -1  # in the place of a fold's number
SMALLEST_C, LARGEST_C = -4, 4  # LogisticRegressionCV's range, in powers of ten
# LogisticRegressionCV changes the arguments of other metrics.
PATH_SCORINGS = ("accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score", "roc_auc")


@dataclass(frozen=True)
class Candidate:
    estimator: Estimator
    preprocessing: Hashable  # the same for pipelines that differ only in their last step's settings


class _TuningNode(Node):
    @staticmethod
    def reason_off() -> str:
        return unless_tested_sklearn("searches")

    def _list_candidates(self) -> list[Candidate]:
        raise NotImplementedError

    def _scoring_setting(self) -> Any:
        raise NotImplementedError

    def _totals(self, scores: Array) -> Array:
        """From folds by candidates, in scikit-learn's own order of sums, which decides ties."""
        raise NotImplementedError

    def apply(self, X: Table) -> Any:
        if self._h0_choice is None:
            return super().apply(X)
        return self._node(self._h0_choice, ALL_ROWS).apply(X)

    @cached_property
    def baseline(self) -> Any:
        if self._h0_choice is None:
            return super().baseline
        return self._node(self._h0_choice, ALL_ROWS).baseline

    def shortcut(self, variant: Variant, used: Used) -> Any:
        if variant.stages or self._h0_choice is None:  # a stage takes some of the grid with it
            raise Declined
        used.add(SEARCH)
        return self._node(self._choose(variant, used), ALL_ROWS).predict(variant, used)

    @cached_property
    def _h0_choice(self) -> int | None:
        """None if only the real search can tell."""
        needs_optimum = self.data.optimum.is_allowed and has_iterative_part(self.estimator)
        # Taking a node to the optimum anew for each variant is much slower than a refit.
        if needs_optimum and not (self.data.passes_most_drops() and self._can_keep_every_fold()):
            raise Declined
        try:
            return self._choose(H0, Used())
        except Declined:
            if needs_optimum:
                raise
            return None

    def _can_keep_every_fold(self) -> bool:
        """By size, since the digits must not depend on the state of the process."""
        copies = COPIES_PER_FOLD * len(self._folds)
        return copies * table_bytes(self.data.train()) <= SHARED_WORK_BYTES

    def _choose(self, variant: Variant, used: Used) -> int:
        """The first of the best candidates."""
        everyone = range(len(self._candidates))
        scores = self._scores(everyone, variant, used)
        totals = self._totals(scores)
        best, tie = int(totals.argmax()), LASSO_TIE if UNUSED_BY_LASSO in used.names else TIE
        close = np.flatnonzero(totals >= totals[best] - tie * abs(totals[best])).tolist()
        if self._counts_labels or (scores[:, close] == scores[:, [best]]).all():
            return best
        if self._predict_alike(close, variant, used):
            return best
        return int(close[self._totals(self._scores(close, variant, None)).argmax()])

    def _scores(self, numbers: Sequence[int], variant: Variant, used: Used | None) -> Array:
        """Folds by candidates. Without `used`, by refits."""
        scores, data = [], self.data
        try:
            for fold, (_, rows) in enumerate(self._folds):
                outputs = []
                for number in numbers:
                    node = self._node(number, fold)
                    if variant:
                        self._drop_if_unaffordable(number, fold)
                    output = node.refit(variant) if used is None else node.predict(variant, used)
                    outputs.append((node.data.method, output))
                y, weights = data.y[rows], take_rows(data.weights, rows)
                scores.append(self._scoring.scores(outputs, y, weights, self.classes))
        except (ValueError, TypeError) as error:  # a real search goes on without that candidate
            raise Declined from error
        if not np.isfinite(scores).all():
            raise Declined
        return np.array(scores)

    def _predict_alike(self, numbers: list[int], variant: Variant, used: Used) -> bool:
        """Whether the choice among these makes no difference, as among tiny penalties."""
        if self.classes is not None and self.data.method != "predict_proba":
            return False
        outputs = [self._node(number, ALL_ROWS).predict(variant, used) for number in numbers]
        spread = np.std(self.data.y, axis=0) if self.classes is None else np.std(outputs[0])
        return bool((np.ptp(outputs, axis=0) <= NOISE * spread / 2).all())

    @cached_property
    def _counts_labels(self) -> bool:
        """Whether scores are made of counts, and so are a refit's to the last digit."""
        methods = {self._scoring.method_of(own.estimator) for own in self._candidates}
        return self.classes is not None and methods == {"predict"}

    def _node(self, number: int, fold: int) -> Node:
        if (number, fold) in self._nodes:
            return self._nodes[number, fold]
        candidate, data = self._candidates[number], self.data
        if fold != ALL_ROWS:
            if (method := self._scoring.method_of(candidate.estimator)) is None:
                raise Declined
            data = replace(self._fold_data[fold], method=method)
        elif may_change_its_input(candidate.estimator):  # the grid may have said so
            data = replace(
                data,
                train=lambda: copy_of(self.data.train()),
                test=lambda: copy_of(self.data.test()),
            )
        cache = data.cache.under(f"candidate {number}")
        node = self.child(candidate.estimator, replace(data, cache=cache))
        if resident_bytes() > self._ceiling:  # it is made again at need, with the same result
            return node
        if isinstance(node, PipelineNode):
            node.share_steps_of(self._pipelines.setdefault((candidate.preprocessing, fold), node))
        self._nodes[number, fold] = node
        return node

    def _drop_if_unaffordable(self, number: int, fold: int) -> None:
        """A node grows with its first variant, as when a booster bins its rows."""
        if (number, fold) in self._grown:
            return
        if resident_bytes() > self._ceiling:
            self._nodes.pop((number, fold), None)
        else:
            self._grown.add((number, fold))

    @cached_property
    def _grown(self) -> set[tuple[int, int]]:
        return set()

    @cached_property
    def _nodes(self) -> dict[tuple[int, int], Node]:
        return {}

    @cached_property
    def _pipelines(self) -> dict[tuple[Hashable, int], PipelineNode]:
        return {}

    @cached_property
    def _ceiling(self) -> int:
        return resident_bytes() + SHARED_WORK_BYTES

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return self._list_candidates()

    @cached_property
    def _folds(self) -> list[Fold]:
        folds = folds_of(self.estimator, self.data)
        parts = [rows for fold in folds for rows in fold]
        if self.classes is not None and not has_every_class(self.data.y, parts):
            raise Declined
        return folds

    @cached_property
    def _fold_data(self) -> list[FitData]:
        return [self.data.within(number, *fold) for number, fold in enumerate(self._folds)]

    @cached_property
    def _scoring(self) -> Scoring:
        estimators = [candidate.estimator for candidate in self._candidates]
        scoring = scoring_of(self._scoring_setting(), estimators)
        if scoring is None or (self.data.weights is not None and not scoring.takes_weights):
            raise Declined
        return scoring


class SearchNode(_TuningNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) in {GridSearchCV, RandomizedSearchCV}
            and isinstance(estimator.refit, bool | str)
            and splits_without_features(estimator)
            and not any(Search(estimator).readings())
            and (type(estimator) is GridSearchCV or _always_draws_the_same(estimator))
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        return data.y.ndim == 1 or not is_classifier(estimator)

    @staticmethod
    def wrapped(estimator: Estimator) -> list[Estimator]:
        return [estimator.estimator]

    def _list_candidates(self) -> list[Candidate]:
        search = self.estimator
        if type(search) is GridSearchCV:
            tried = ParameterGrid(search.param_grid)
        else:
            tried = ParameterSampler(
                search.param_distributions, search.n_iter, random_state=search.random_state
            )
        alive = list(tried)  # so that no two values come to have one id
        return [self._candidate(settings) for settings in alive]

    def _candidate(self, settings: dict[str, Any]) -> Candidate:
        estimator = clone(self.estimator.estimator).set_params(**clone(settings, safe=False))
        if type(estimator) is not Pipeline:
            return Candidate(estimator, None)
        last = f"{estimator.steps[-1][0]}__"
        earlier = [
            (key, value if isinstance(value, str | int | float | None) else id(value), type(value))
            for key, value in sorted(settings.items())
            if not key.startswith(last)
        ]
        return Candidate(estimator, (*earlier, may_change_its_input(estimator.steps[-1][1])))

    def _scoring_setting(self) -> Any:
        scoring, refit = self.estimator.scoring, self.estimator.refit
        if isinstance(scoring, list | tuple | set | dict):  # of several, `refit` names one
            return scoring[refit] if isinstance(scoring, dict) else refit
        return scoring

    def _totals(self, scores: Array) -> Array:
        return np.asarray(np.ascontiguousarray(scores.T).mean(axis=1))


def _always_draws_the_same(search: Estimator) -> bool:
    """A branch goes with its last column, and without its settings a refit draws other values."""
    final, _ = tree.final_estimator(search.estimator)
    keys = (key for grid in grids(search) for key in grid)
    return all(key.startswith(final) or key.count("__") <= 1 for key in keys)


class LogisticPathNode(_TuningNode):
    """LogisticRegressionCV, as a search over plain logistic regressions."""

    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) is LogisticRegressionCV
            and is_convex_glm(estimator)
            and estimator.refit
            and estimator.scoring in (None, "warn", *PATH_SCORINGS)
            and splits_without_features(estimator)
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        # Its solver starts each fit from the last, so only their optima can be made again.
        return data.optimum.is_allowed and data.y.ndim == 1

    def _list_candidates(self) -> list[Candidate]:
        path, y = self.estimator, self.data.y
        strengths, by_class = path.Cs, path.class_weight
        if np.ndim(strengths) == 0:
            strengths = np.logspace(SMALLEST_C, LARGEST_C, strengths)
        if by_class == "balanced":  # once, on all of its rows
            found = compute_class_weight(
                by_class, classes=self.classes, y=y, sample_weight=self.data.weights
            )
            by_class = dict(zip(np.unique(y), found, strict=True))
        names = ("fit_intercept", "solver", "tol", "max_iter", "random_state", "dual")
        settings = {name: getattr(path, name) for name in names}
        return [
            Candidate(LogisticRegression(C=C, class_weight=by_class, **settings), None)
            for C in strengths
        ]

    def _scoring_setting(self) -> str:
        return self.estimator.scoring if self.estimator.scoring in PATH_SCORINGS else "accuracy"

    def _totals(self, scores: Array) -> Array:
        return np.asarray(scores.sum(axis=0))
