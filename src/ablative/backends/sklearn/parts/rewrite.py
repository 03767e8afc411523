"""Editing a cloned estimator so that it lacks some columns and stages."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone

from ablative.backends.sklearn.parts.adapters import Select
from ablative.backends.sklearn.parts.bypass import bypass, columns_read, is_picking_container
from ablative.backends.sklearn.parts.containers.base import container_for
from ablative.backends.sklearn.parts.containers.wrapper import Wrapper
from ablative.backends.sklearn.parts.flow import Flow, NothingLeft, NotUnderstood
from ablative.backends.sklearn.parts.masks import Removal, mask_for
from ablative.backends.sklearn.parts.paths import is_estimator, is_within
from ablative.backends.sklearn.parts.per_column import Reading
from ablative.backends.sklearn.parts.stand_ins import (
    Blank,
    BlankMember,
    Padded,
    Replaced,
    Unchanged,
    fit_copy,
)
from ablative.backends.sklearn.parts.tracing import output_names
from ablative.common.arrays import Estimator, Table, is_named
from ablative.models.stages import AppendingStage, Clip, FrameStage

Edited = tuple[Any, Flow]


@dataclass(frozen=True)
class Reader:
    """Something that may depend on where its columns are."""

    reading: Reading
    path: str
    estimator: Estimator

    @property
    def label(self) -> str:
        name = type(self.estimator).__name__
        return f"{name} at '{self.path}'" if self.path else name


def _is_sampler(stage: Any) -> bool:
    """It changes only the rows."""
    return hasattr(stage, "fit_resample") and not hasattr(stage, "transform")


class Rewriter:
    """Follows the columns through an estimator, editing it in place on the way.

    A first pass finds `readers`: for each part whose removal may move columns, what would mind.
    A second pass, which is given them, puts stand-ins there that keep the layout.

    With `masked`, those columns are constant rather than gone, and whatever Ablative's own stages
    derive from them becomes constant too. `target` tells which columns a selector gives in H0.
    """

    def __init__(
        self,
        stages: Collection[str],
        substitutes: Mapping[str, Estimator] | None = None,
        masked: Iterable[Any] | None = None,
        readers: Mapping[str, list[Reader]] | None = None,
        removal: Removal = Removal.DROP,
        target: Any = None,
    ) -> None:
        self.stages, self.substitutes = stages, substitutes or {}
        self.masked = None if masked is None else set(masked)
        self.readers: dict[str, list[Reader]] = {}
        self.removed: list[str] = []  # paths that are gone, by request or for want of input
        self.left_out_input: Table = None  # of the last branch that was left out, if known
        self.searched: list[tuple[str, Estimator]] = []  # what searches try, by path
        self.searched_settings: list[tuple[str, Reading]] = []
        self._kept_for, self._removal = readers or {}, removal
        self._noise = removal in {Removal.TRAINING_NOISE, Removal.NOISE}
        self._target = target
        self.stand_ins: set[str] = set()

    def edit(self, estimator: Any, path: str, flow: Flow) -> Edited:
        """What takes the estimator's place, and what flows out of it."""
        if flow.is_empty:
            raise NothingLeft
        if self.substitutes.get(path) == "drop":
            return self.leave_out(estimator, path, flow)
        if path in self.substitutes:
            return self._replace(estimator, path, flow)
        if isinstance(estimator, FrameStage | Select) and is_named(flow.table):
            return self._own_stage(estimator, path, flow)
        if path in self.stages:
            return self._bypass(estimator, path, flow)
        rivals = [candidate for place, candidate in self.searched if place == path]
        moved_by = {moved for rival in rivals for moved in self._rival(rival, path, flow).moved_by}
        outflow = flow
        if is_estimator(estimator):
            outflow = self._edit_inside(estimator, path, flow)
            if self.masked:
                estimator, outflow = self._keep_width(estimator, path, flow, outflow)
        return estimator, outflow.unknown(*moved_by) if rivals else outflow

    def leave_out(self, branch: Any, path: str, flow: Flow) -> Edited:
        self.left_out_input = flow.table
        if self._leaves_a_gap(path, flow):
            return Blank(branch, self._noise), flow.unknown()
        return "drop", Flow(None).unknown(path)

    def without_member(self, member: Estimator, path: str, flow: Flow) -> Any:
        return BlankMember(member, self._noise) if self._leaves_a_gap(path, flow) else "drop"

    def _leaves_a_gap(self, path: str, flow: Flow) -> bool:
        """Note that the part goes, and say whether blanks must take the place of its output."""
        self.removed.append(path)
        if path in self._kept_for:
            if flow.changed:
                raise NotUnderstood
            self.stand_ins.add(path)
        return path in self._kept_for

    def note_reader(self, flow: Flow, path: str, estimator: Estimator, reading: Reading) -> None:
        if reading > Reading.BY_NAME:
            for moved in flow.moved_by:
                self.readers.setdefault(moved, []).append(Reader(reading, path, estimator))

    def new_path(self, path: str) -> str | None:
        """Where a search finds a parameter now. It still sets the width of a stand-in."""
        for place in self.stand_ins:
            if is_within(path, place):
                return f"{place}__stage{path.removeprefix(place)}"
        return None if any(is_within(path, gone) for gone in self.removed) else path

    def _edit_inside(self, estimator: Estimator, path: str, flow: Flow) -> Flow:
        container = container_for(estimator)
        if flow.changed or flow.moved_by:
            searched = [reading for place, reading in self.searched_settings if place == path]
            reading = max([container.reading(), *searched])
            self.note_reader(flow, path, estimator, reading)
            if flow.changed and not container.is_understood():
                raise NotUnderstood
        return container.edit(self, path, flow)

    def _rival(self, candidate: Estimator, path: str, flow: Flow) -> Flow:
        """A search's candidate loses the same stages, but may be tried at several places."""
        removed = len(self.removed)
        outflow = self._edit_inside(candidate, path, flow.unknown())
        self.removed[removed:] = [gone for gone in self.removed[removed:] if gone in self.stages]
        return outflow

    def _bypass(self, stage: Any, path: str, flow: Flow) -> Edited:
        self.removed.append(path)
        if _is_sampler(stage):
            return "passthrough", flow.unknown()
        if (reader := self._strictest_reader(path)) is None:
            if is_picking_container(stage):  # which goes on picking
                self._edit_inside(clone(stage), path, Flow(None, moved_by=flow.moved_by))
            return bypass(stage, flow), flow.unknown(path)
        self.stand_ins.add(path)
        is_own_code, readers = reader.reading is Reading.UNKNOWN, self._kept_for[path]
        # Code further down the same pipeline can be tried on the step's input. Elsewhere it gets
        # other branches' columns too.
        parent = path.rpartition("__")[0]
        can_be_tried = is_own_code and all(not parent or is_within(r.path, parent) for r in readers)
        suspects = [r.estimator for r in readers] if can_be_tried else []
        stand_in = Unchanged(stage, columns_read, reader.label, is_own_code, suspects, self._noise)
        return stand_in, flow.unknown()

    def _strictest_reader(self, path: str) -> Reader | None:
        return max(self._kept_for.get(path, []), key=lambda reader: reader.reading, default=None)

    def _replace(self, stage: Any, path: str, flow: Flow) -> Edited:
        self.removed.append(path)
        substitute, reader = self.substitutes[path], self._strictest_reader(path)
        if flow.changed or flow.moved_by:  # it was written for H0's columns, as the stage was
            substitute = clone(substitute)
            self._edit_inside(substitute, path, flow)
        if reader is None or hasattr(stage, "fit_resample") or hasattr(substitute, "fit_resample"):
            return substitute, flow.unknown(path)
        if flow.changed:
            raise NotUnderstood
        self.stand_ins.add(path)
        setting = reader.label if reader.reading is Reading.BY_POSITION else ""
        return Replaced(stage, substitute, setting), flow.unknown()

    def _keep_width(self, stage: Estimator, path: str, inflow: Flow, outflow: Flow) -> Edited:
        """An encoder, for one, makes fewer columns from a constant than from the real thing."""
        if _is_sampler(stage):
            return stage, replace(outflow, compute=inflow.rows)
        if not hasattr(stage, "transform") or outflow.table is not None:
            return stage, outflow
        computed = inflow.then(lambda X: fit_copy(stage, X, self._target)[1]).compute
        outflow = replace(outflow, compute=computed)
        container = container_for(stage)
        if (
            not isinstance(container, Wrapper)
            or isinstance(stage, OneToOneFeatureMixin)
            or (is_named(inflow.table) and set(inflow.table.columns).isdisjoint(self.masked or ()))
        ):
            return stage, outflow
        if path in self._kept_for:
            with suppress(Exception):  # its input in H0 may be unknown
                if names := output_names(*fit_copy(stage, inflow.rows(), self._target)):
                    self.stand_ins.add(path)
                    return Padded(stage, names, self._noise), outflow
        return stage, replace(outflow, moved_by=outflow.moved_by | {path})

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
                    return mask_for({table.shape[1]: flow.table[stage.name]}, self._removal), flow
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
