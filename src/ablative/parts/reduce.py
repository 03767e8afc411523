"""An estimator without some of its parts."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from ablative.arrays import Estimator, Table, is_frame
from ablative.parts.adapters import Fill, prepended
from ablative.parts.flow import Flow, NothingLeft, NotUnderstood
from ablative.parts.rewrite import Rewriter, constant_for, mean_model


@dataclass(frozen=True)
class Reduction:
    estimator: Estimator  # unfitted; it takes the table without the removed columns
    removed: list[str] | None  # the paths that went; None if only the mean model is left
    masked: bool = False


def reduce(
    estimator: Estimator,
    train: Table,
    columns: frozenset[int],
    stages: Collection[str] = (),
    substitutes: Mapping[str, Estimator] | None = None,
    *,
    mask: bool = False,
) -> Reduction:
    """Really drop the columns where the estimator is understood, and otherwise mask them."""
    try:
        if not mask or len(columns) == train.shape[1]:
            with suppress(NotUnderstood):
                rewriter = Rewriter(stages, substitutes)
                edited, _ = rewriter.edit(clone(estimator), "", Flow(train, columns))
                return Reduction(edited, rewriter.removed)
    except NothingLeft:
        return Reduction(mean_model(estimator), None)
    frame = train if is_frame(train) else pd.DataFrame(train)
    constants = [constant_for(frame.iloc[:, position], position) for position in sorted(columns)]
    rewriter = Rewriter(stages, substitutes, masked=[name for _, name, _, _ in constants])
    edited, _ = rewriter.edit(clone(estimator), "", Flow(train))
    masking = prepended("mask", Fill(constants), edited) if constants else edited
    return Reduction(masking, rewriter.removed, masked=True)


def branch_columns(estimator: Estimator, rows: pd.DataFrame, path: str) -> list[int]:
    """The table's columns that a ColumnTransformer's branch is known to read."""
    rewriter = Rewriter((), {path: "drop"}, masked=())
    rewriter.edit(clone(estimator), "", Flow(rows))
    read = rewriter.left_out_input
    return [] if read is None else np.flatnonzero(rows.columns.isin(read.columns)).tolist()
