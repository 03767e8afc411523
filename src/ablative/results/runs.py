"""The scores of an experiment's runs: all that is needed to score it again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ablative.records.serialising import plain, restored
from ablative.results.predictions import Predictions, Settings, numbered_columns, write_blocks
from ablative.runtime import layout
from ablative.runtime.provenance import read_json, write_json
from ablative.stats.interval import Scoring
from ablative.stats.losses import Predicted, Truth
from ablative.stats.metrics.base import Metric
from ablative.stats.seeds import SeedScorer, reported_metrics


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """An experiment's scoring.json."""

    seeds: list[int]
    higher_is_better: list[bool]  # of each metric
    studies: list[Settings]  # for each combination of the `across` values


@dataclass(frozen=True, kw_only=True)
class Runs(Predictions):
    seeds: list[int]
    metrics: list[Metric]
    others: list["Runs"] = field(default_factory=list)  # for the other `across` values

    @classmethod
    def holding(cls, own: Predictions, seeds: list[int], metrics: list[Metric]) -> Self:
        rows = own.row_numbers
        return cls(
            own.settings,
            own.scoring,
            rows,
            None,
            own.read,
            SeedScorer,
            seeds=seeds,
            metrics=metrics,
        )

    def metric_called(self, name: str, own: Mapping[str, Any]) -> Metric:
        return {metric.name: metric for metric in self.metrics}[name]

    def write(self, folder: Path) -> None:
        scheme = Scheme(
            seeds=self.seeds,
            higher_is_better=[metric.higher_is_better for metric in self.metrics],
            studies=[own.settings for own in (self, *self.others)],
        )
        write_json(folder / layout.SCORING, plain(scheme))
        write_blocks(folder / layout.PREDICTIONS, self._blocks())

    def _blocks(self) -> Iterator[dict[str, Any]]:
        for number, own in enumerate([self, *self.others]):
            for position, series in enumerate(own.settings.series):
                scores = own.read(position).values
                examples = len(scores) // len(self.seeds)
                yield {
                    "study": np.full(len(scores), number),
                    "kind": [series.kind] * len(scores),
                    "part": [series.part] * len(scores),
                    "seed": np.repeat(self.seeds, examples),
                    "example": np.tile(np.arange(examples), len(self.seeds)),
                    **numbered_columns("score", scores),
                }


def read_runs(folder: Path) -> list[Runs]:
    """Those of each combination of the `across` values."""
    scheme = restored(Scheme, read_json(folder / layout.SCORING))
    table, found = pd.read_parquet(folder / layout.PREDICTIONS), []
    blocks = dict(list(table.groupby(["study", "kind", "part"])))
    for number, settings in enumerate(scheme.studies):
        metrics = reported_metrics(settings.targets, scheme.higher_is_better)
        row, truth = np.zeros(1, int), Truth(np.zeros((1, len(metrics))), settings.targets, None)
        scoring = Scoring(settings, metrics[0], truth, [], [row] * len(scheme.seeds))
        own = [blocks[number, series.kind, series.part] for series in settings.series]
        stored = Predictions(settings, scoring, row, None, partial(_read, own, scheme.seeds))
        found.append(Runs.holding(stored, scheme.seeds, metrics))
    return found


def _read(blocks: list[pd.DataFrame], seeds: list[int], position: int) -> Predicted:
    block, scores = blocks[position], blocks[position].filter(like="score")
    due = np.repeat(seeds, len(blocks[0]) // len(seeds))
    gaps = scores.isna().to_numpy(), blocks[0].filter(like="score").isna().to_numpy()
    if not (np.array_equal(block["seed"], due) and np.array_equal(*gaps)):
        raise ValueError(f"'{block['part'].iloc[0]}' lacks some of its seeds or examples")
    return Predicted(scores.to_numpy(), None)
