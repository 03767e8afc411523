"""Splits, truth and predictions: all that is needed to score a study again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ablative.common.arrays import Array
from ablative.data.segments import Segmentation
from ablative.records.report import BASELINE
from ablative.records.scores import Scored
from ablative.records.serialising import plain, restored
from ablative.results.archive import packing, unpacked
from ablative.results.format_1 import Format1Scorer
from ablative.runtime import layout
from ablative.runtime.provenance import read_json, write_json
from ablative.runtime.registry import PROXY_PREDICTIONS
from ablative.stats.interval import Rules, Scorer, Scoring
from ablative.stats.losses import Predicted, Truth
from ablative.stats.metrics.base import Metric
from ablative.stats.metrics.names import metric_for
from ablative.stats.metrics.row_losses import RMS
from ablative.stats.verdict import Usage, score

ROW_GROUP = 1 << 19
S = TypeVar("S", bound=Scored)


@dataclass(frozen=True)
class SeriesInfo:
    kind: str
    part: str
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Settings(Rules):
    """scoring.json."""

    metric: str
    own_metrics: list[str] = field(default_factory=list)  # the user's code, which is not stored
    has_margins: bool = False
    targets: list[str]
    classes: list[list[Any]] | None
    sources: list[str] | None
    series: list[SeriesInfo]
    segments: dict[str, list[str]] = field(default_factory=dict)  # each column's values
    protected: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Predictions:
    settings: Settings
    scoring: Scoring
    row_numbers: Array
    source_codes: Array | None
    read: Callable[[int], Predicted]  # by the series' position, so that memory stays small
    scorer_class: type[Scorer] = Scorer
    segments: Sequence[Segmentation] = ()
    proxies: Mapping[str, "Predictions"] = field(default_factory=dict)  # of each protected column

    @cached_property
    def positions(self) -> dict[tuple[str, str], int]:
        return {(s.kind, s.part): n for n, s in enumerate(self.settings.series)}

    @cached_property
    def scorer(self) -> Scorer:
        return self.scorer_class(self.scoring, self.of(*BASELINE))

    def of(self, kind: str, part: str) -> Predicted:
        if (kind, part) not in self.positions:
            raise ValueError(f"there are no predictions for the {kind} '{part}'")
        return self.read(self.positions[kind, part])

    def metric_called(self, name: str, own: Mapping[str, Any]) -> Metric:
        return metric_for(name, own, self.scoring.truth)

    def rescored(self, row: S, kind: str, part: str) -> S:
        """The row, with the numbers and verdict that these predictions give."""
        if not row.trained and (kind, part) not in self.positions:
            return row
        predicted, series = self.of(kind, part), self.settings.series[self.positions[kind, part]]
        return row.rescored(score(self.scorer, predicted, series.usage))

    def write(self, folder: Path) -> None:
        scoring, truth = self.scoring, self.scoring.truth
        write_json(folder / layout.SCORING, plain(self.settings))
        extras = {"weight": truth.weights, "cluster": scoring.clusters, "source": self.source_codes}
        extras |= {f"segment_{n}": own.codes for n, own in enumerate(self.segments)}
        columns = {"row": self.row_numbers, **numbered_columns("truth", truth.values)}
        write_blocks(
            folder / layout.TRUTH, [columns | {k: v for k, v in extras.items() if v is not None}]
        )
        splits = (
            {
                "split": np.full(len(rows), n),
                "role": _repeated(role, len(rows)),
                "row": self.row_numbers[rows],
            }
            for n, sides in enumerate(zip(scoring.trains, scoring.tests, strict=True))
            for role, rows in zip(("train", "test"), sides, strict=True)
        )
        write_blocks(folder / layout.SPLITS, splits)
        write_blocks(folder / layout.PREDICTIONS, self._blocks())
        if self.proxies:
            with packing(folder / PROXY_PREDICTIONS) as inside:
                for n, own in enumerate(self.proxies.values()):
                    own.write(inside / str(n))

    def _blocks(self) -> Iterator[dict[str, Any]]:
        sizes = [len(test) for test in self.scoring.tests]
        rows = pa.array(self.row_numbers[self.scoring.rows])
        splits = pa.array(np.repeat(np.arange(len(sizes)), sizes))
        for position, series in enumerate(self.settings.series):
            predicted = self.read(position)
            block = {key: _repeated(getattr(series, key), len(rows)) for key in ("kind", "part")}
            block |= {
                "split": splits,
                "row": rows,
                **numbered_columns("prediction", predicted.values),
            }
            block |= (
                numbered_columns("margin", predicted.ranks) if self.settings.has_margins else {}
            )
            yield block | (
                {} if predicted.labels is None else numbered_columns("label", predicted.labels)
            )

    @classmethod
    def load(cls, folder: Path, version: int, own: Mapping[str, Any] | None = None) -> Self:
        """RMS stands in for a metric of the user's unless `own` has its code."""
        document = read_json(folder / layout.SCORING)
        for series in document["series"] if version == 1 else []:
            series["usage"]["common"] = series["usage"]["changes_most_rows"]
        settings, table = restored(Settings, document), pq.read_table(folder / layout.TRUTH)
        columns = {name: table[name].to_numpy() for name in table.column_names}
        truth = Truth(
            _array(table, "truth"), settings.targets, settings.classes, columns.get("weight")
        )
        splits = pq.read_table(folder / layout.SPLITS).to_pandas(strings_to_categorical=True)
        if not splits["row"].isin(columns["row"]).all():
            raise ValueError(f"{layout.SPLITS} has rows that {layout.TRUTH} lacks")
        splits["position"] = np.searchsorted(columns["row"], splits["row"])
        trains, tests = (
            [
                part.to_numpy()
                for _, part in splits[splits["role"] == role].groupby("split").position
            ]
            for role in ("train", "test")
        )
        own, name = own or {}, settings.metric
        metric = (
            RMS if name in set(settings.own_metrics) - own.keys() else metric_for(name, own, truth)
        )
        scoring = Scoring(settings, metric, truth, trains, tests, columns.get("cluster"))
        read = _reader(folder, settings, truth, columns["row"][scoring.rows])
        scorer = Format1Scorer if version == 1 else Scorer
        segments = [
            Segmentation(column, values, columns[f"segment_{n}"])
            for n, (column, values) in enumerate(settings.segments.items())
        ]
        proxies = {}
        if settings.protected:
            with unpacked(folder / PROXY_PREDICTIONS) as inside:  # its files stay open
                places = enumerate(settings.protected)
                proxies = {column: cls.load(inside / str(n), version) for n, column in places}
        rows, sources = columns["row"], columns.get("source")
        return cls(settings, scoring, rows, sources, read, scorer, segments, proxies)


def _reader(
    folder: Path, settings: Settings, truth: Truth, rows: Array
) -> Callable[[int], Predicted]:
    file = pq.ParquetFile(folder / layout.PREDICTIONS)
    starts = np.cumsum(
        [0, *(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
    )
    if starts[-1] != len(rows) * len(settings.series):
        raise ValueError(f"it does not hold each test row of {layout.SPLITS} once for each model")
    groups = lru_cache(maxsize=1)(file.read_row_groups)

    def read(position: int) -> Predicted:
        start, name = position * len(rows), settings.series[position].part
        first, last = np.searchsorted(starts, [start, start + len(rows) - 1], side="right") - 1
        table = groups(range(first, last + 1)).slice(start - starts[first], len(rows))
        if table["part"][0].as_py() != name or not np.array_equal(table["row"], rows):
            raise ValueError(f"the rows of '{name}' are not those of {layout.SPLITS}")
        has_labels = table.column_names[-1].startswith("label")
        labels = _array(table, "label") if has_labels else None
        margins = _array(table, "margin") if settings.has_margins else None
        return truth.predicted(_array(table, "prediction"), labels, margins)

    return read


def _repeated(text: str, count: int) -> Any:
    return pa.repeat(pa.scalar(str(text), pa.large_string()), count)


def numbered_columns(stem: str, values: Array) -> dict[str, Array]:
    if values.shape[1] == 1:
        return {stem: values[:, 0]}
    return {f"{stem}_{n}": column for n, column in enumerate(values.T)}


def _array(table: Any, stem: str) -> Array:
    return np.column_stack([table[n].to_numpy() for n in table.column_names if n.startswith(stem)])


def write_blocks(path: Path, blocks: Iterable[dict[str, Any]]) -> None:
    """Streamed, so that memory does not grow with variants times rows."""
    batches = map(pa.record_batch, blocks)
    held = [next(batches)]
    schema, count = held[0].schema, held[0].num_rows
    counters = {name: "DELTA_BINARY_PACKED" for name in schema.names if name in {"row", "split"}}
    texts = [name for name in schema.names if name in {"kind", "part", "role"}]
    with pq.ParquetWriter(
        path, schema, use_dictionary=texts, column_encoding=counters, write_statistics=False
    ) as writer:
        for batch in batches:
            if count >= ROW_GROUP:
                writer.write_table(pa.Table.from_batches(held))
                held, count = [], 0
            held.append(batch)
            count += batch.num_rows
        writer.write_table(pa.Table.from_batches(held))
