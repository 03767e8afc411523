"""A report as CSV and JSON files. `loading` is the way back."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from ablative.records.report import Report, Summary
from ablative.records.scores import ByMetric, Contribution, Resources
from ablative.records.serialising import Json, heading, plain
from ablative.runtime import layout
from ablative.runtime.provenance import write_json
from ablative.runtime.registry import ANALYSES

FORMULA_STARTS = ("=", "+", "-", "@", "'", "\t", "\r")


def with_limits(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}{end}" for name in names for end in ("", "_low", "_high"))


METRIC_COLUMNS = tuple(field.name for field in fields(ByMetric))
RESOURCE_COLUMNS = tuple(field.name for field in fields(Resources))
CONTRIBUTION_COLUMNS = ("kind", "part", "error", *with_limits("delta"), "relative", "share")
CONTRIBUTION_COLUMNS += ("verdict", "covered_by", "note")
# What summary.json says of each variant.
DETAILS = (
    "kind",
    "part",
    *(f.name for f in fields(Contribution) if f.name not in CONTRIBUTION_COLUMNS),
)


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    rows: list[Json]  # by heading, without the empty cells


def sheet(columns: Sequence[str], records: Sequence[object], metric: str = "error") -> Sheet:
    headings = [heading(name, metric) for name in columns]
    return Sheet(headings, [_only(headings, plain(record, metric)) for record in records])


def sheet_of(report: Report, file: str) -> Sheet:
    """One of the CSV files. An experiment's `across` values come first."""
    own = [(study.across, _own_sheet(study, file)) for study in report.studies]
    rows = [across | row for across, found in own for row in found.rows]
    return Sheet([*report.across, *own[0][1].headings], rows)


def sheets(report: Report) -> dict[str, Sheet]:
    """The CSV files that this report has."""
    files = [layout.CONTRIBUTIONS, layout.METRICS, layout.RESOURCES]
    files += [entry.table for entry in ANALYSES if entry.table and entry.name in report.analyses]
    return {file: sheet_of(report, file) for file in files}


def documents(report: Report) -> dict[str, Json]:
    """The JSON files that this report has. Only that of the shortcuts depends on timings."""
    found = _own_documents(report)
    if report.others:
        others = (_own_documents(other, is_first=False) for other in report.others)
        found[layout.SUMMARY]["others"] = [own[layout.SUMMARY] for own in others]
    return found


def _own_sheet(report: Report, file: str) -> Sheet:
    match file:
        case layout.CONTRIBUTIONS:
            return sheet(CONTRIBUTION_COLUMNS, report.variants, report.metric)
        case layout.METRICS:
            return sheet(METRIC_COLUMNS, report.by_metric)
        case layout.RESOURCES:
            return sheet(RESOURCE_COLUMNS, report.resources)
    entry = next(entry for entry in ANALYSES if entry.table == file)
    steps = vars(report.analyses[entry.name])["steps"] if entry.name in report.analyses else []
    return sheet(entry.load().COLUMNS, steps, report.metric)


def _own_documents(report: Report, *, is_first: bool = True) -> dict[str, Json]:
    """Only the first of an experiment's studies has files of its own beside the summary."""
    summary = {
        field.name: plain(getattr(report, field.name), report.metric) for field in fields(Summary)
    }
    found = {layout.SUMMARY: summary, layout.SHORTCUTS: plain(report.shortcuts)}
    for entry in ANALYSES:
        document = plain(report.analyses.get(entry.name), report.metric) or {}
        document.pop("steps", None)
        if document and entry.document and is_first:
            found[entry.document] = document
        elif document:
            summary[entry.name] = document
    summary["variants"] = [_only(DETAILS, row) for row in plain(report.variants)]
    return found


def cell(value: Json) -> Json:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def write_tables(report: Report, folder: Path) -> None:
    for name, document in documents(report).items():
        # JSON has no number for an unbounded interval, so that is the text "Infinity".
        write_json(folder / name, json.loads(json.dumps(document), parse_constant=str))
    for name, table in sheets(report).items():
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, table.headings)
            writer.writeheader()
            writer.writerows({k: _inert(cell(v)) for k, v in row.items()} for row in table.rows)


def _only(keys: Sequence[str], row: Json) -> Json:
    return {key: row[key] for key in keys if key in row}


def _inert(value: Json) -> Json:
    """So that a spreadsheet does not run it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
