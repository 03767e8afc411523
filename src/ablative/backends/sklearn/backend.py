"""A scikit-learn model, as the engine and the analyses see it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cached_property

import sklearn

from ablative.backends.sklearn.delivering import delivered
from ablative.backends.sklearn.failures import advice
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.backends.sklearn.outputs import method_for
from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.arguments import Argument
from ablative.backends.sklearn.parts.boosters import let_catboost_be_cloned
from ablative.backends.sklearn.parts.changes import changed_inputs, estimators_in
from ablative.backends.sklearn.parts.containers.search import grids
from ablative.backends.sklearn.parts.fitting import transformers_need_more
from ablative.backends.sklearn.parts.masks import Removal
from ablative.backends.sklearn.parts.parameters import described
from ablative.backends.sklearn.parts.paths import is_within
from ablative.backends.sklearn.parts.reduce import reduce
from ablative.backends.sklearn.parts.settings import is_seeded
from ablative.backends.sklearn.parts.stopping import stops_early
from ablative.backends.sklearn.shortcuts import has_shortcut, reasons_off
from ablative.backends.sklearn.shortcuts.forests import ForestNode
from ablative.backends.sklearn.shortcuts.glm import GlmNode
from ablative.backends.sklearn.shortcuts.least_squares import LeastSquaresNode
from ablative.backends.sklearn.shortcuts.promises import TERMS
from ablative.backends.sklearn.surroundings import Configuration, surroundings
from ablative.backends.sklearn.trainer import Trainer
from ablative.common.arrays import Estimator, Table, is_polars, take_rows
from ablative.config.model import DROP
from ablative.data.splits import Split
from ablative.engine.names import altering_parts
from ablative.engine.promises import Terms, loosest
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.models.stages import AppendingStage

SAMPLE_ROWS = 1_000


class SklearnBackend:
    """`engine.backend.Backend` describes its members. `config` is the user's for scikit-learn."""

    def __init__(
        self,
        estimator: Estimator,
        thawed: list[str],
        config: Configuration,
        arguments: list[Argument],
        study: Study,
    ) -> None:
        self.estimator, self.thawed, self.config, self.study = estimator, thawed, config, study
        self.arguments = arguments
        self._fit_params = {argument.key: argument.value for argument in arguments}
        self.stops_early = stops_early(estimator, self._fit_params)
        _, final = tree.final_estimator(estimator)
        self.name: str = type(final).__name__
        self.derives_columns = any(isinstance(e, AppendingStage) for _, e in tree.walk(estimator))
        weights, groups = study.truth.weights is not None, study.design.structure.groups is not None
        with self.surroundings():
            is_owed_more = transformers_need_more(estimator, weights=weights, groups=groups)
        # A shortcut gives each estimator rows to learn from and to stop by, and nothing else.
        is_owed_more = is_owed_more or bool(arguments)
        parts = [part for _, part in tree.walk(estimator)]
        regrows = any(map(ForestNode.handles, parts))
        # Regrown forests are checked against refits under other seeds, which a grid would undo.
        is_uncheckable = regrows and any(
            key.endswith("random_state") for part in parts for grid in grids(part) for key in grid
        )
        self.has_shortcuts = has_shortcut(estimator) and not (is_owed_more or is_uncheckable)
        self.shortcuts_off = reasons_off(estimator)
        self.has_cheap_drops = LeastSquaresNode.handles(final) and not (
            arguments or study.is_sparse
        )
        self.is_linear = self.has_cheap_drops or GlmNode.handles(final)
        method = method_for(estimator, study.truth)
        self.gives_only_labels = bool(study.truth.classes) and method == "predict"
        self.is_seeded = is_seeded(estimator)
        variants = [H0, *(part.variant for part in altering_parts(study))]
        self._models = [m for own in variants for m in estimators_in(estimator, own, study.options)]
        self.packages = tree.packages_in(self._models)
        is_known = self.packages <= tree.KNOWN_PACKAGES and not is_polars(study.table)
        shared = [argument.value for argument in arguments if not argument.is_per_row]
        shared += [setting.value for own in variants for setting in own.settings]
        self.runs_users_code = not is_known or Fingerprint(shared).has_users_code

    def trainer(self, split: Split, store: Store | None = None) -> Trainer:
        return Trainer(self, split, store)

    def surroundings(self) -> AbstractContextManager[None]:
        return surroundings(self.config)

    def prepare_process(self) -> None:
        sklearn.set_config(**self.config)
        let_catboost_be_cloned()

    def settings(self) -> object:
        study, structure = self.study, self.study.design.structure
        may_stop = any(stops_early(model, self._fit_params) for model in self._models)
        times = (
            (structure.times, structure.gap) if may_stop and structure.times is not None else None
        )
        form = type(study.table).__name__, str(getattr(study.native, "schema", ""))
        found = Fingerprint([self._fit_params, times, form, is_polars(study.table)])
        return [found.digest, found.outer_values()]

    def terms(self, shortcuts: Iterable[str]) -> Terms:
        return loosest(TERMS[name] for name in shortcuts if name in TERMS)

    def advice(self, variant: Variant, failure: str) -> str:
        return advice(self.study, variant, failure)

    @cached_property
    def _sample(self) -> Table:
        return take_rows(self.study.table, self.study.trainable_rows[:SAMPLE_ROWS])

    def stages_gone(self, variant: Variant) -> list[str]:
        if not (variant and self.study.stages):
            return []
        drops = {swap.path: DROP for swap in variant.substitutes if swap.drops}
        left = reduce(self.estimator, self._sample, variant.columns, variant.stages, drops)
        removed = left.removed
        return [
            stage.name
            for stage in self.study.stages
            if removed is None or any(is_within(stage.path, path) for path in removed)
        ]

    def inputs_changed(self, variant: Variant) -> Variant:
        return changed_inputs(self.estimator, self._sample, variant) if variant.alters else variant

    def parameters(self) -> dict[str, str]:
        return described(self.estimator)

    def deliver(self, variant: Variant, like: Fit) -> Estimator:
        rows = self.study.trainable_rows
        model = self.trainer(Split(rows, rows[:0], 0)).fitted(variant, Removal(like.removal))
        return delivered(model, self.study, variant, self.config["transform_output"])
