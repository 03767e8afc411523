"""Passing a stage's input on, but not columns that it kept from the model, such as a leak."""

from functools import partial
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from ablative.arrays import Table
from ablative.parts.adapters import PassOn
from ablative.parts.flow import Flow, NothingLeft, NotUnderstood
from ablative.parts.tree import is_estimator


def bypass(stage: Any, flow: Flow) -> Any:
    """What takes the stage's place."""
    if not _may_exclude(stage):
        return "passthrough"
    if flow.table is None:  # the columns are known only once the earlier stages are fitted
        if flow.changed:
            raise NotUnderstood
        return PassOn(partial(columns_read, stage))
    used = columns_read(stage, flow.table)
    if flow.gone.issuperset(used):
        raise NothingLeft
    if len(used) == flow.table.shape[1]:
        return "passthrough"
    return PassOn(flow.renumbered(used))


def columns_read(stage: Any, table: Table) -> list[int]:
    everything, stage = range(table.shape[1]), _first_step(stage)
    if isinstance(stage, FeatureUnion):
        return sorted({n for _, step in stage.transformer_list for n in columns_read(step, table)})
    if not isinstance(stage, ColumnTransformer):
        return [] if stage == "drop" else list(everything)
    flow = Flow(table)
    branches = [
        (step, flow.resolve(selector(table) if callable(selector) else selector))
        for _, step, selector in stage.transformers
    ]
    claimed = {n for _, positions in branches for n in positions}
    branches.append((stage.remainder, [n for n in everything if n not in claimed]))
    return sorted(
        {
            positions[n]
            for step, positions in branches
            for n in columns_read(step, flow.branch(positions).table)
        }
    )


def _first_step(stage: Any) -> Any:
    while isinstance(stage, Pipeline):
        stage = next((step for _, step in stage.steps if is_estimator(step)), "passthrough")
    return stage


def _may_exclude(stage: Any) -> bool:
    stage = _first_step(stage)
    if isinstance(stage, FeatureUnion):
        return all(_may_exclude(step) for _, step in stage.transformer_list)
    if isinstance(stage, ColumnTransformer):
        steps = [stage.remainder, *(step for _, step, _ in stage.transformers)]
        return any(map(_may_exclude, steps))
    return bool(stage == "drop")
