"""Reading a results folder of any format back into records. None of the user's code runs."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields, replace
from functools import partial
from pathlib import Path
from typing import get_args, get_type_hints

from ablative.common.errors import InputError, cause
from ablative.records.experiment import AcrossValue
from ablative.records.origin import Origin
from ablative.records.recommendation import NOTHING, RECOMMENDED, Recommendation, largest_set
from ablative.records.report import Report, Shortcuts, Summary
from ablative.records.scores import ByMetric, Contribution, Kind, Resources, Scored, by_metric
from ablative.records.serialising import Json, restored
from ablative.runtime import layout
from ablative.runtime.provenance import read_json
from ablative.runtime.registry import ANALYSES

LARGEST_CELL = 1 << 30


class Damaged(InputError):
    """A file of a results folder is missing, or does not hold what it should."""


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged(f"{path} cannot be read as a result: {cause(error)}") from None


def read_origin(folder: Path) -> Origin:
    if not any((folder / name).is_file() for name in (layout.MANIFEST, layout.CONTRIBUTIONS)):
        raise InputError(
            f"{folder} holds no {layout.MANIFEST}. Name the results folder of a finished run."
        )
    with reading(folder / layout.MANIFEST) as path:
        manifest = read_json(path)
        if manifest["format"] > layout.FORMAT:
            raise InputError(
                f"{folder} has format {manifest['format']}, from a later Ablative. Upgrade to"
                " open it."
            )
        return restored(Origin, manifest | {"reading": manifest.get("reading") or None})


def read_report(folder: Path) -> Report:
    with reading(folder / layout.SUMMARY) as path:
        document = read_json(path)
        if document["format"] == 1:
            document = _what_format_1_lacks(folder, document) | document
        first, *others = (_report(folder, own) for own in [document, *document.get("others", [])])
    return replace(first, others=others)


def _report(folder: Path, document: Json) -> Report:
    with reading(folder / layout.SUMMARY):
        summary = restored(Summary, document, document["metric"])
        details = {(row["kind"], row["part"]): row for row in document["variants"]}
    rows_of = partial(_rows, across=summary.across)
    with reading(folder / layout.CONTRIBUTIONS) as path:
        rows = (details[row["kind"], row["part"]] | row for row in rows_of(path, Contribution))
        variants = [restored(Contribution, row, summary.metric) for row in rows]
    by_metrics = [by_metric(summary.metric, row) for row in variants]
    shortcuts = Shortcuts()
    if summary.format > 1:
        with reading(folder / layout.SHORTCUTS) as path:
            shortcuts = restored(Shortcuts, read_json(path))
        with reading(folder / layout.METRICS) as path:
            by_metrics = [restored(ByMetric, row) for row in rows_of(path, ByMetric)]
    with reading(folder / layout.RESOURCES) as path:
        resources = [restored(Resources, row) for row in rows_of(path, Resources)]
    analyses = {}
    for entry in ANALYSES:
        if (folder / entry.files[0]).exists():
            with reading(folder / entry.files[0]):
                kind, data = entry.load(), document.get(entry.name, {})
                if entry.document and not data:
                    data = read_json(folder / entry.document)
                if entry.table:
                    (step,) = get_args(get_type_hints(kind)["steps"])
                    data = data | {"steps": rows_of(folder / entry.table, step)}
                analyses[entry.name] = restored(kind, data, summary.metric)
    report = Report(
        **vars(summary),
        variants=variants,
        by_metric=by_metrics,
        resources=resources,
        shortcuts=shortcuts,
        analyses=analyses,
    )
    return report if summary.format > 1 else replace(report, recommendation=_implied_by(report))


def _implied_by(report: Report) -> Recommendation:
    """Format 1 had no recommendation, but its rows give one by the same rule."""
    kinds = {row.part: row.kind for row in report.of_kind(Kind.MEMBER)}
    simple, row = vars(report.analyses.get("simplify", NOTHING)), largest_set(report.variants)
    if report.voiding or not (row or simple["confirmed"]):
        return NOTHING
    if row and not simple["confirmed"]:
        return Recommendation.of(row, kinds, confirmed=False)
    columns = [name for name in report.features if name not in simple["features"]]
    figures = {field.name: simple[field.name] for field in fields(Scored)}
    stages = simple["removed"][len(columns) :]
    row = Contribution(**figures, kind=Kind.JOINT, part=RECOMMENDED, columns=columns, stages=stages)
    return replace(Recommendation.of(row, kinds, confirmed=True), row=None)


def _rows(path: Path, kind: type, across: dict[str, AcrossValue]) -> list[Json]:
    """A CSV file's rows as `plain` gave them, but with numbers as text."""
    lists = {field.name for field in fields(kind) if "list[" in str(field.type)}
    # A name may be empty. Any other empty cell stands for the field's default.
    names = {f.name for f in fields(kind) if f.type is str and f.default is MISSING}
    csv.field_size_limit(LARGEST_CELL)
    with path.open(encoding="utf-8", newline="") as file:
        rows = [
            {
                key: json.loads(text) if key in lists else text.removeprefix("'")
                for key, text in row.items()
                if text or key in names
            }
            for row in csv.DictReader(file)
        ]
    return [row for row in rows if all(row.get(k, "") == str(v) for k, v in across.items())]


def _what_format_1_lacks(folder: Path, document: Json) -> Json:
    config = read_origin(folder).config
    settings = {key: config[key] for key in ("familywise", "seed")}
    unknown: Json = {"estimator": "", "stages": [], "recalibration": None}
    name = document["metric"]
    metric = {"name": name, "value": document["baseline"][name], "tolerance": document["tolerance"]}
    return settings | unknown | {"tolerance_setting": config["tolerance"], "metrics": [metric]}
