"""A study: the unfitted model, the rows and the splits."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from ablative.common.arrays import Array, Table, is_frame, table_bytes
from ablative.config.schema import Options
from ablative.data.segments import Segmentation
from ablative.data.sparse import SparseTable
from ablative.data.splits import Design, Split, inner_design
from ablative.engine.backend import Backend
from ablative.engine.variant import Fit, Stage, Substitute, Variant
from ablative.records.origin import Reading
from ablative.stats.losses import Truth
from ablative.stats.metrics.base import Metric
from ablative.stats.metrics.names import metrics_for


@dataclass(frozen=True)
class Study:
    make_backend: Callable[["Study"], Backend]  # holds the model
    X: Table  # a DataFrame, an array or a sparse matrix
    names: list[str]
    y: Array
    truth: Truth
    design: Design
    options: Options
    stages: list[Stage]
    row_numbers: Array  # of each row in the user's table
    substitutes: dict[str, Substitute] = field(default_factory=dict)
    settings: dict[str, Variant] = field(default_factory=dict)  # the parts of that kind, by name
    sources: pd.Series | None = None
    segments: list[Segmentation] = field(default_factory=list)
    # By column, what makes the study whose target it is. Each is a segment too.
    protected: dict[str, Callable[["Study"], "Study"]] = field(default_factory=dict)
    reading: Reading | None = None
    seeds_undecided: bool = False  # a holdout, to be repeated if H0 turns out to be random
    own_metrics: dict[str, Any] = field(default_factory=dict)  # functions and scorers, by name
    native: Table = None  # the Polars frame or the texts that X was made from
    devices: list[str] = field(default_factory=list)  # sets of GPUs, of which each fit takes one
    key: str = "study"  # names its folder in the store

    @property
    def table(self) -> Table:
        """The features as the model gets them."""
        return self.X if self.native is None else self.native

    @property
    def is_experiment(self) -> bool:
        """Whether it runs the user's own training code, and so has no table."""
        return False

    @property
    def combinations(self) -> int:
        """Of an experiment's `across` values."""
        return 1

    def as_scored(self, split: Split, variant: Variant, fit: Fit) -> Fit:
        """The part of a stored fit that this study scores."""
        return fit

    def search_design(self, rows: Array) -> Design:
        """Where a search among these rows tries models, out of sight of the study's own tests."""
        return inner_design(self.design, rows, self.options.seed)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.X))

    @property
    def is_text(self) -> bool:
        return len(self.table.shape) == 1

    @cached_property
    def frame(self) -> Table:
        """The features as the checks read them: a DataFrame, or a `SparseTable`."""
        if self.is_sparse:
            return SparseTable(self.X)
        return self.X if is_frame(self.X) else pd.DataFrame(self.X, copy=False).infer_objects()

    @cached_property
    def backend(self) -> Backend:
        return self.make_backend(self)

    @cached_property
    def metrics(self) -> list[Metric]:
        """The first decides."""
        return metrics_for(self.options.metrics, self.own_metrics, self.truth)

    def column(self, position: int) -> pd.Series:
        if self.is_sparse:
            return self.frame.column(position)
        return self.frame.iloc[:, position].rename(self.names[position])

    @cached_property
    def table_bytes(self) -> int:
        return table_bytes(self.X)

    @cached_property
    def trainable_rows(self) -> Array:
        """The rows that a delivered model may learn from: all but a holdout's test rows."""
        splits = self.design.splits
        if self.design.is_holdout:
            return splits[0].train
        used = np.zeros(len(self.y), dtype=bool)
        for split in splits:
            used[split.train] = used[split.test] = True
        rows, times = np.flatnonzero(used), self.design.structure.times
        return rows if times is None else rows[np.argsort(times[rows], kind="stable")]

    def save(self, folder: Path) -> None:
        joblib.dump(self.X, folder / "table.joblib")
        (folder / "study.pickle").write_bytes(cloudpickle.dumps(replace(self, X=None)))

    @staticmethod
    def load(folder: Path) -> "Study":
        """This also leaves the process as loading the user's model left the one that saved it."""
        study: Study = pickle.loads((folder / "study.pickle").read_bytes())
        # Mapped, so that the jobs on one machine share one copy of a large table.
        study = replace(study, X=joblib.load(folder / "table.joblib", mmap_mode="r"))
        study.backend.prepare_process()
        return study
