"""Training variants on one split, by plain refit or by shortcut."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from ablative.backends.sklearn.failures import attempt
from ablative.backends.sklearn.outputs import (
    ANSWER,
    Aligner,
    answer_of,
    method_for,
    output_of,
    scores_of,
)
from ablative.backends.sklearn.parts.arguments import arguments_for, predictors_weights
from ablative.backends.sklearn.parts.boosters import takes_only_class_codes
from ablative.backends.sklearn.parts.changes import altered, estimators_in
from ablative.backends.sklearn.parts.fitting import fit, working_in_place
from ablative.backends.sklearn.parts.flow import NothingLeft, NotUnderstood
from ablative.backends.sklearn.parts.hidden_failures import HiddenFailure
from ablative.backends.sklearn.parts.masks import Removal
from ablative.backends.sklearn.parts.reduce import Reduction, reduce, removals_to_try
from ablative.backends.sklearn.parts.settings import SEEDS, base_seed, seeded
from ablative.backends.sklearn.parts.stopping import Evaluation, stops_early
from ablative.backends.sklearn.parts.tree import packages_in
from ablative.backends.sklearn.parts.usage import changed_shares
from ablative.backends.sklearn.shortcuts import root_for
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, SplitCache, Used
from ablative.backends.sklearn.shortcuts.optimum import (
    continue_to_optimum,
    has_iterative_part,
    reached_optimum,
)
from ablative.backends.sklearn.surroundings import GlobalGenerators
from ablative.common.arrays import Array, Estimator, Table, even_sample, take_rows, without_columns
from ablative.data.evaluation import set_aside
from ablative.data.splits import Split
from ablative.engine.resources import LARGE_TABLE
from ablative.engine.store import Store
from ablative.engine.variant import H0, STEPWISE, Fit, Variant
from ablative.stats.losses import Predicted

if TYPE_CHECKING:
    from ablative.backends.sklearn.backend import SklearnBackend

USAGE_ROWS = 1000
SPLITS_SCORED_ON_TRAINING_ROWS = 50
PREDICTION_BYTES = 1 << 26
NOTHING_TO_LEARN = "worse than random"  # AdaBoost and its kin raise this, and have no model
NO_SHORTCUT = Fit(None, failure="no shortcut applies")
REFUSALS = (Declined, NothingLeft, NotUnderstood, HiddenFailure)  # these leave it to a refit


class Trainer:
    def __init__(self, backend: "SklearnBackend", split: Split, store: Store | None) -> None:
        study = backend.study
        self.backend, self.study, self.split = backend, study, split
        seed = study.options.seed
        self._generators = GlobalGenerators(base_seed(seed, "global generators") + split.number)
        self._draws_at_random, self._h0_is_at_optimum = False, False
        self._cache = SplitCache(store, (split.digest,), self._decline_if_random)
        with backend.surroundings():
            self.estimator = seeded(backend.estimator, seed, split.number)
        self.y = study.y[split.train]
        self._seen: list[Array] = []  # each target's classes in the training rows
        if study.truth.classes:
            self._seen = [np.unique(labels) for labels in self.y.reshape(len(self.y), -1).T]
        self._aligners = {coded: Aligner(study.truth, self._seen, coded) for coded in (False, True)}

    def train(self, variant: Variant, *, plain: bool) -> Fit:
        start = time.perf_counter()
        with self.backend.surroundings():
            outcome = (
                self._refitted(variant, frees=True, own=True) if plain else self._quickest(variant)
            )
        if outcome.shortcuts:  # it is timed already, since copying a fit is slow beside a shortcut
            return outcome
        gave_up = variant and NOTHING_TO_LEARN in outcome.raw_failure
        if gave_up or (outcome.failure and any(len(classes) == 1 for classes in self._seen)):
            outcome = Fit(self.study.truth.mean_prediction(self.split.train, len(self.split.test)))
        return replace(outcome, seconds=time.perf_counter() - start)

    def train_many(self, gone: Array) -> Fit:
        def by_shortcut() -> Fit:
            used = Used()
            return Fit(self._node.without_each(gone, used), shortcuts=sorted(used.names))

        if self.study.truth.classes or self._draws_at_random:
            return NO_SHORTCUT
        with self.backend.surroundings():
            self._generators.restart()
            outcome = attempt(by_shortcut)
            self._draws_at_random |= self._generators.were_used()
        return NO_SHORTCUT if self._draws_at_random else outcome

    def _quickest(self, variant: Variant) -> Fit:
        # An altered model shares nothing with H0, but must follow it to the optimum.
        needs_no_h0 = variant.alters and not has_iterative_part(self.estimator)
        if needs_no_h0 or self._draws_at_random or not self.backend.has_shortcuts:
            return self._refitted(variant, frees=not variant.alters)
        self._generators.restart()
        quick = attempt(lambda: self._by_shortcut(variant))
        self._draws_at_random |= self._generators.were_used()
        if not (quick.failure or self._draws_at_random):
            return quick
        real = self._refitted(variant, frees=self._draws_at_random)
        # Where a real drop fails in a refit too, the error was the model's own.
        is_models_own = real.failure or real.masked or real.removal != Removal.DROP
        if not quick.raw_failure or is_models_own:
            return real
        said = [*real.raw_warnings, f"a shortcut failed with {quick.raw_failure}"]
        return replace(real, shortcut_error=quick.failure.partition(":")[0], raw_warnings=said)

    def _decline_if_random(self) -> None:
        """Steps fitted apart draw other numbers from a global generator than a refit's do."""
        self._draws_at_random |= self._generators.were_used()
        if self._draws_at_random:
            raise Declined
        self._generators.restart()

    def _refitted(self, variant: Variant, *, frees: bool, own: bool = False) -> Fit:
        """By the first way of removing its parts that works.

        Where H0 is at the optimum it follows, unless the solver's `own` result is wanted.
        """
        follows = self._h0_is_at_optimum and not (own or self._draws_at_random)
        if frees or self.study.table_bytes > LARGE_TABLE:
            self.forget()  # a refit shares nothing, and needs the memory
        for removal in removals_to_try(variant.columns, variant.stages):
            self._generators.restart()
            outcome = attempt(partial(self._refit, variant, removal, follows))
            if not outcome.failure:
                break
        return replace(outcome, drew_at_random=self._generators.were_used())

    def fitted(self, variant: Variant, removal: Removal) -> Estimator:
        with self.backend.surroundings():
            self._generators.restart()
            return self._fit(variant, removal)[0].estimator

    def _fit(
        self, variant: Variant, removal: Removal, follows: bool = False
    ) -> tuple[Reduction, float]:
        """The variant, fitted on the training rows, and the seconds that the fit took."""
        train = self._training_rows()
        estimator, substitutes = self.estimator, None
        if variant.alters:
            h0, options = self.backend.estimator, self.study.options
            estimator, substitutes = altered(h0, variant, options, self.split.number)
        reduction = reduce(
            estimator,
            train,
            variant.columns,
            variant.stages,
            substitutes,
            removal=removal,
            target=self._labels(variant),
        )
        model, rows, evaluation = reduction.estimator, self.split.train, None
        if self._stops_early(variant, reduction):
            rows, evaluation = self._set_aside(variant)
            train = take_rows(self.study.table, rows)
        train = without_columns(train, variant.columns)
        y, weights = self._labels(variant, rows), self.study.truth.weights_of(rows)
        groups = take_rows(self.study.design.structure.groups, rows)
        arguments = arguments_for(model, self.backend.arguments, rows)
        if follows or self.split.to_optimum:
            continue_to_optimum(model, always=self.split.to_optimum)
        self._generators.restart()  # working out the removal may have fitted steps too
        start = time.perf_counter()
        with working_in_place(model, self.study.table_bytes > LARGE_TABLE):
            fit(model, train, y, weights, groups, arguments, evaluation)
        seconds = time.perf_counter() - start
        reduction.check_fitted(lambda: self._fitted_h0)
        return reduction, seconds

    def _stops_early(self, variant: Variant, reduction: Reduction) -> bool:
        """If H0 sets rows aside, so does whatever is left of it, to be compared fairly."""
        if not variant.alters:
            return self.backend.stops_early and reduction.removed is not None
        model = reduction.estimator
        return stops_early(model, arguments_for(model, self.backend.arguments, self.split.train))

    def _set_aside(self, variant: Variant) -> tuple[Array, Evaluation]:
        """The training rows to learn from, and the others, to stop by."""
        seed = (self.study.options.seed + self.split.number) % SEEDS
        learnt, rows = set_aside(self.study.design.structure, self.split.train, seed)
        X = without_columns(take_rows(self.study.table, rows), variant.columns)
        weights = self.study.truth.weights_of(rows)
        if weights is None:
            weights = take_rows(predictors_weights(self.backend.arguments), rows)
        classes = np.unique(self._labels(variant)) if len(self._seen) == 1 else None
        return learnt, Evaluation(X, self._labels(variant, rows), weights, classes)

    @cached_property
    def _fitted_h0(self) -> Estimator:
        """Wanted only to see which of a search's candidates fail anyway."""
        return self._fit(H0, Removal.DROP)[0].estimator

    def forget(self) -> None:
        """Free the work that shortcuts share."""
        vars(self).pop("_node", None)

    def _codes_classes(self, variant: Variant) -> bool:
        if len(self._seen) != 1 or not takes_only_class_codes(self.backend.packages):
            return False
        models = estimators_in(self.backend.estimator, variant, self.study.options)
        return takes_only_class_codes(packages_in(models))

    def _labels(self, variant: Variant, rows: Array | None = None) -> Array:
        """Of all the training rows, or of some."""
        y = self.y if rows is None else self.study.y[rows]
        return np.searchsorted(self._seen[0], y) if self._codes_classes(variant) else y

    def _training_rows(self) -> Table:
        return take_rows(self.study.table, self.split.train)

    def _test_rows(self) -> Table:
        return take_rows(self.study.table, self.split.test)

    @cached_property
    def _node(self) -> Node:
        method = method_for(self.estimator, self.study.truth)
        study, rows, evaluation = self.study, self.split.train, None
        if self.backend.stops_early:
            rows, evaluation = self._set_aside(H0)
        data = FitData(
            partial(take_rows, study.table, rows),
            self._test_rows,
            self._labels(H0, rows),
            study.truth.weights_of(rows),
            take_rows(study.design.structure.groups, rows),
            method,
            cache=self._cache,
            evaluation=evaluation,
        )
        node = root_for(self.estimator, data)
        self._h0_is_at_optimum = bool(node.data.optimum.names)
        return node

    def _by_shortcut(self, variant: Variant) -> Fit:
        start, node = time.perf_counter(), self._node
        if variant.alters or type(node) is Node:
            return NO_SHORTCUT
        used = Used(set() if variant else {STEPWISE})
        try:
            output = node.by_shortcut(variant, used) if variant else node.predict(H0, used)
        except REFUSALS:
            return NO_SHORTCUT
        said = self._aligner(variant).align(output, node.data.method)
        return Fit(
            said.values,
            labels=said.labels,
            margins=said.margins,
            shortcuts=sorted(used.names),
            certified=sorted(used.certified - used.doubted),
            doubted=bool(used.doubted),
            training=self._on_training_rows(variant, node.apply, node.data.method, node),
            seconds=time.perf_counter() - start,
        )

    def _refit(self, variant: Variant, removal: Removal, follows: bool) -> Fit:
        reduction, fit_seconds = self._fit(variant, removal, follows)
        model, test = reduction.estimator, without_columns(self._test_rows(), variant.columns)
        method = method_for(model, self.study.truth)
        start = time.perf_counter()
        output = model.predict(test) if method == "predict" else scores_of(model, test)
        predict_seconds = time.perf_counter() - start
        if method == ANSWER:
            output = answer_of(model, output, without_columns(self._test_rows(), variant.columns))
        said = self._aligner(variant).align(output, method)
        is_first = self.split.number == 0 and not self.split.is_trial
        return Fit(
            said.values,
            labels=said.labels,
            margins=said.margins,
            masked=reduction.masked,
            removal=removal,
            at_optimum=follows and reached_optimum(model),
            fit_seconds=None if follows else fit_seconds,  # which would not be the user's
            predict_seconds=predict_seconds,
            model_bytes=_pickled_size(model) if is_first and not follows else None,
            training=self._on_training_rows(variant, partial(output_of, model, method), method),
            changed_shares=self._changed_shares(model) if is_first and not variant else {},
        )

    def _changed_shares(self, model: Estimator) -> dict[str, float]:
        rows = self.split.train[even_sample(len(self.split.train), USAGE_ROWS)]
        return changed_shares(model, take_rows(self.study.table, rows)) if self.study.stages else {}

    def _on_training_rows(
        self,
        variant: Variant,
        predict: Callable[[Table], Any],
        method: str,
        node: Node | None = None,
    ) -> Predicted | None:
        is_wanted = self.split.scores_training_rows and not variant
        if not is_wanted or self.split.number >= SPLITS_SCORED_ON_TRAINING_ROWS:
            return None
        truth, rows = self.study.truth, self.split.train
        size = self.study.table_bytes * len(rows) // len(self.study.y)
        chunks = np.array_split(rows, 1 + size // PREDICTION_BYTES)
        known = node.on_training_rows() if node and len(chunks) == 1 else None
        if known is None:
            outputs = [predict(take_rows(self.study.table, chunk)) for chunk in chunks]
        else:
            outputs = [known]
        parts = [self._aligner(H0).align(output, method) for output in outputs]
        return Predicted.joined([truth.predicted(**vars(part)) for part in parts])

    def _aligner(self, variant: Variant) -> Aligner:
        return self._aligners[self._codes_classes(variant)]


class _ByteCounter:
    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def _pickled_size(model: Estimator) -> int | None:
    counter = _ByteCounter()
    try:
        cloudpickle.dump(model, counter, protocol=4)
    except Exception:  # a model that cannot be saved can still be scored
        return None
    return counter.size
