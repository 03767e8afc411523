"""An estimator without some of its parts."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
from sklearn.base import clone

from ablative.arrays import Estimator, Table, is_frame
from ablative.parts.adapters import Fill, prepended
from ablative.parts.flow import Flow, NothingLeft, NotUnderstood, Shifted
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

    def attempt(blank: bool) -> Reduction:
        if not mask or len(columns) == train.shape[1]:
            with suppress(NotUnderstood):
                rewriter = Rewriter(stages, substitutes, blank=blank)
                edited, _ = rewriter.edit(clone(estimator), "", Flow(train, columns))
                return Reduction(edited, rewriter.removed, masked=blank)
        frame = train if is_frame(train) else pd.DataFrame(train)
        constants = [constant_for(frame.iloc[:, n], n) for n in sorted(columns)]
        names = [name for _, name, _, _ in constants]
        rewriter = Rewriter(stages, substitutes, masked=names, blank=blank)
        edited, _ = rewriter.edit(clone(estimator), "", Flow(train))
        masking = prepended("mask", Fill(constants), edited) if constants else edited
        return Reduction(masking, rewriter.removed, masked=True)

    try:
        with suppress(Shifted):
            return attempt(blank=False)
        return attempt(blank=True)
    except NothingLeft:
        return Reduction(mean_model(estimator), None)


def branch_columns(estimator: Estimator, rows: Table, path: str) -> list[int]:
    """The table's columns that a ColumnTransformer's branch may read."""
    rewriter = Rewriter((), {path: "drop"}, masked=(), blank=True)
    rewriter.edit(clone(estimator), "", Flow(rows))
    if not is_frame(read := rewriter.left_out_input):
        return list(range(rows.shape[1]))
    return [n for n, label in enumerate(rows.columns) if label in read.columns]
