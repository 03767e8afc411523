"""Editing a cloned estimator so that it lacks some columns and stages."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn import calibration, model_selection, multiclass, multioutput
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import FeatureUnion, Pipeline

from ablative.arrays import Estimator, Table, is_frame
from ablative.models.stages import AppendingStage, Clip, FrameStage
from ablative.parts import tree
from ablative.parts.adapters import Fill, Select, blanked
from ablative.parts.bypass import bypass
from ablative.parts.flow import Flow, NothingLeft, NotUnderstood, Shifted
from ablative.parts.per_column import (
    PER_COLUMN,
    has_opaque_function,
    picks_by_position,
    rewrite_params,
)
from ablative.parts.tree import TARGET_TRANSFORM, is_estimator, is_within, join

# These hand their input to the estimator inside unchanged.
TRANSPARENT = (
    calibration.CalibratedClassifierCV,
    model_selection.FixedThresholdClassifier,
    model_selection.TunedThresholdClassifierCV,
    multiclass.OneVsRestClassifier,
    multioutput.MultiOutputClassifier,
    multioutput.MultiOutputRegressor,
)
STRUCTURE_KEYS = PER_COLUMN | {
    "steps",
    "transformers",
    "transformer_list",
    "estimators",
    "func",
    "columns",
}
Edited = tuple[Any, Flow]
LEFT_OUT = Flow(None, shifted=True)


def mean_model(like: Estimator) -> Estimator:
    return DummyClassifier() if is_classifier(like) else DummyRegressor()


def constant_for(column: pd.Series, position: int) -> tuple[int, Any, Any, Any]:
    """The training median or mode, in the form that `Fill` takes."""
    if not column.count():
        return position, column.name, None, column.dtype
    if column.dtype.kind not in "iufM":
        return position, column.name, column.mode().iloc[0], column.dtype
    median = column.median()
    fits_dtype = column.dtype.kind not in "iu" or median % 1 == 0
    return position, column.name, median, column.dtype if fits_dtype else float


class Rewriter:
    """Follows the columns through an estimator, editing it in place on the way.

    With `masked`, those columns are constant rather than gone, and whatever Ablative's own stages
    derive from them becomes constant too. With `blank`, an unwanted branch gives zeros.
    """

    def __init__(
        self,
        stages: Collection[str],
        substitutes: Mapping[str, Estimator] | None = None,
        masked: Iterable[Any] | None = None,
        *,
        blank: bool = False,
    ) -> None:
        self.stages, self.substitutes = stages, substitutes or {}
        self.masked = None if masked is None else set(masked)
        self._blank, self._blanked = blank, list[str]()
        self.removed: list[str] = []  # paths that are gone, by request or for want of input
        self.left_out_input: Table = None  # of the last branch that was left out, if known
        self._searched: list[tuple[str, Estimator]] = []

    def edit(self, estimator: Any, path: str, flow: Flow) -> Edited:
        """What takes the estimator's place, and what flows out of it."""
        if flow.is_empty:
            raise NothingLeft
        if self.substitutes.get(path) == "drop":
            return self._left_out(estimator, path, flow)
        if path in self.substitutes:
            self.removed.append(path)
            return self.substitutes[path], flow.unknown()
        if isinstance(estimator, FrameStage | Select) and is_frame(flow.table):
            return self._own_stage(estimator, path, flow)
        if path in self.stages:
            self.removed.append(path)
            return bypass(estimator, flow), flow.unknown()
        rivals = [candidate for place, candidate in self._searched if place == path]
        for rival in rivals:
            Rewriter(()).edit(clone(rival), "", flow.unknown())
        if not is_estimator(estimator):
            return estimator, flow.unknown() if rivals else flow
        if flow.changed and not self._is_understood(estimator):
            raise NotUnderstood
        if flow.shifted and picks_by_position(estimator):
            raise Shifted
        outflow = self._edit_inside(estimator, path, flow)
        return estimator, flow.unknown() if rivals else outflow

    def _left_out(self, branch: Any, path: str, flow: Flow) -> Edited:
        self.left_out_input = flow.table
        self.removed.append(path)
        if not self._blank:
            return "drop", LEFT_OUT
        self._blanked.append(path)
        return blanked(branch), flow.unknown()

    @staticmethod
    def _is_understood(estimator: Estimator) -> bool:
        if tree.package_of(estimator) not in tree.KNOWN_PACKAGES:
            return False
        if isinstance(estimator, FrameStage | Select | Fill):
            return False  # they name columns, and the names here are unknown
        return isinstance(estimator, TransformedTargetRegressor) or not has_opaque_function(
            estimator
        )

    def _edit_inside(self, estimator: Estimator, path: str, flow: Flow) -> Flow:
        if isinstance(estimator, Pipeline):
            steps = []
            for name, step in estimator.steps:
                step, flow = self.edit(step, join(path, name), flow)
                steps.append((name, step))
            estimator.steps = steps
            return flow
        if isinstance(estimator, ColumnTransformer):
            return self._column_transformer(estimator, path, flow)
        if isinstance(estimator, FeatureUnion):
            return self._union(estimator, path, flow)
        if isinstance(estimator, tree.ENSEMBLES):
            self._ensemble(estimator, path, flow)
        elif tree.is_search(estimator):
            self._search(estimator, path, flow)
        else:
            self._other(estimator, path, flow)
        return flow.unknown()

    def _other(self, estimator: Estimator, path: str, flow: Flow) -> None:
        if flow.changed:
            rewrite_params(estimator, flow)
        if join(path, TARGET_TRANSFORM) in self.stages:
            estimator.set_params(transformer=None, func=None, inverse_func=None)
            names = (TARGET_TRANSFORM, "transformer", "func", "inverse_func")
            self.removed += [join(path, name) for name in names]
        transparent = isinstance(estimator, (*TRANSPARENT, TransformedTargetRegressor))
        for name, child in tree.children(estimator):
            edited, _ = self.edit(child, join(path, name), flow if transparent else flow.unknown())
            setattr(estimator, name, edited)

    def _own_stage(self, stage: Estimator, path: str, flow: Flow) -> Edited:
        table, wanted = flow.table, path not in self.stages
        if isinstance(stage, Select):
            chosen = flow.resolve(stage.columns)
            return stage.set_params(columns=flow.selector(chosen)), flow.branch(chosen)
        if isinstance(stage, AppendingStage):
            lost = flow.gone_names | (self.masked or set())
            wanted = wanted and lost.isdisjoint(stage.inputs(table.columns))
            if self.masked is not None:
                flow = Flow(clone(stage).fit_transform(table))
                if not wanted:
                    self.masked.add(stage.name)
                    self.removed.append(path)
                    return Fill([constant_for(flow.table[stage.name], table.shape[1])]), flow
            else:
                gone = flow.gone if wanted else flow.gone | {table.shape[1]}
                flow = Flow(table.assign(**{stage.name: np.nan}), gone)
        elif isinstance(stage, Clip):
            stage.columns = [name for name in stage.columns if name not in flow.gone_names]
            wanted = wanted and bool(stage.columns)
        elif flow.changed:
            raise NotUnderstood
        if not wanted:
            self.removed.append(path)
        return stage if wanted else "passthrough", flow

    def _column_transformer(self, transformer: Estimator, path: str, flow: Flow) -> Flow:
        outflows: list[Flow | None] = []

        def branch(name: str, step: Any, inflow: Flow) -> Any:
            if isinstance(step, str) and step == "drop":
                return step
            step, outflow = self._branch(step, join(path, name), inflow)
            outflows.append(outflow)
            return step

        branches, claimed = [], set()
        for name, step, selector in transformer.transformers:
            if flow.table is None:
                if flow.changed and not isinstance(selector, make_column_selector):
                    raise NotUnderstood
                branches.append((name, branch(name, step, flow), selector))
                continue
            picked = selector(flow.table) if callable(selector) else selector
            positions = flow.resolve(picked)
            claimed.update(positions)
            step = branch(name, step, flow.branch(positions)) if positions else step
            if flow.changed:
                selector = flow.selector(positions)
                selector = selector[0] if selector and np.isscalar(picked) else selector
            branches.append((name, step, selector))
        transformer.transformers = branches
        if flow.table is None:
            transformer.remainder = branch("remainder", transformer.remainder, flow)
        elif rest := [p for p in range(flow.table.shape[1]) if p not in claimed]:
            transformer.remainder = branch("remainder", transformer.remainder, flow.branch(rest))
        return _merged(outflows)

    def _branch(
        self, step: Any, path: str, flow: Flow, *, unwanted: bool = False
    ) -> tuple[Any, Flow | None]:
        with suppress(NothingLeft):
            return (self._left_out if unwanted else self.edit)(step, path, flow)
        self.removed.append(path)
        return "drop", None

    def _union(self, union: Estimator, path: str, flow: Flow) -> Flow:
        branches, outflows = [], []
        for name, step in union.transformer_list:
            if step != "drop":
                place = join(path, name)
                step, outflow = self._branch(step, place, flow, unwanted=place in self.stages)
                outflows.append(outflow)
            branches.append((name, step))
        union.transformer_list = branches
        return _merged(outflows)

    def _ensemble(self, ensemble: Estimator, path: str, flow: Flow) -> None:
        members, fed = [], []
        for name, member in ensemble.estimators:
            place = join(path, name)
            if place in self.stages:
                self.removed.append(place)
                member = "drop"
            elif member != "drop":
                edited, outflow = self._branch(member, place, flow)
                member = mean_model(member) if outflow is None else edited
                fed.append(outflow is not None)
            members.append((name, member))
        ensemble.estimators = members
        passthrough = getattr(ensemble, "passthrough", False)
        if fed and not any(fed) and not passthrough:
            raise NothingLeft
        if getattr(ensemble, "final_estimator", None) is not None:
            ensemble.final_estimator, _ = self.edit(
                ensemble.final_estimator,
                join(path, "final_estimator"),
                flow.unknown() if passthrough else Flow(None),
            )

    def _search(self, search: Estimator, path: str, flow: Flow) -> None:
        inner, grids = join(path, "estimator"), tree.grids(search)
        if flow.changed and any(k.rpartition("__")[2] in STRUCTURE_KEYS for g in grids for k in g):
            raise NotUnderstood
        self._searched += [(join(path, key), value) for key, value in tree.candidates(search)]
        search.estimator, _ = self.edit(search.estimator, inner, flow)
        for place, candidate in tree.candidates(search):
            if not any(is_within(join(path, place), gone) for gone in self.removed):
                self._edit_inside(candidate, join(path, place), Flow(None))  # the same stages go
        pruned = [
            {new: values for key, values in grid.items() if (new := self._grid_key(inner, key))}
            for grid in grids
        ]
        key = "param_grid" if hasattr(search, "param_grid") else "param_distributions"
        setattr(search, key, pruned[0] if isinstance(getattr(search, key), dict) else pruned)

    def _grid_key(self, inner: str, key: str) -> str | None:
        """A grid must not bring a removed step back, but still sets a blanked branch's width."""
        place = join(inner, key)
        for path in self._blanked:
            if is_within(place, path):
                return f"{path}__branch{place.removeprefix(path)}".removeprefix(f"{inner}__")
        return None if any(is_within(place, path) for path in self.removed) else key


def _merged(outflows: list[Flow | None]) -> Flow:
    """The output of side-by-side branches, where None is a branch that lost all of its input."""
    if outflows and all(flow is None or flow is LEFT_OUT for flow in outflows):
        raise NothingLeft
    return Flow(
        None,
        disturbed=any(flow is None or flow.changed for flow in outflows),
        shifted=any(flow and flow.shifted for flow in outflows),
    )
