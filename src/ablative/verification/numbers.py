"""A report's numbers and verdicts, worked out again from the stored predictions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ablative.analyses.baseline import recalibration_of, scored_baseline
from ablative.analyses.experiments import as_experiment
from ablative.analyses.findings import score_findings
from ablative.analyses.gate import held
from ablative.analyses.harms import harm_findings
from ablative.analyses.metrics import info_of, with_metric_rows
from ablative.analyses.plan import NOT_NEEDED
from ablative.analyses.segments import Segments
from ablative.records.report import VOIDING, Finding, GateRule, Report
from ablative.records.scores import Contribution, Kind, ranked
from ablative.records.serialising import Json
from ablative.results.predictions import Predictions
from ablative.results.tables import documents, sheets
from ablative.runtime import layout
from ablative.stats.familiar import familiar_scores

# Format 1 worked these out in ways that are gone, or did not store what they need.
NOT_IN_FORMAT_1 = frozenset({"limited_by", "rows_to_settle", "repeats_to_settle", "sd"})
DIGITS = 1e-9


def recomputed(report: Report, stored: Predictions, own: Mapping[str, Any]) -> Report:
    """`own` has those of the user's metrics that may run. Numbers by the others are kept."""
    skipped = set(stored.settings.own_metrics) - own.keys()
    if report.metric not in skipped:
        report = _by_deciding_metric(report, stored)
    rows = {row.key: row for row in report.variants}
    further = [info.name for info in report.metrics[1:] if info.name not in skipped]
    report = with_metric_rows(report, stored, [stored.metric_called(n, own) for n in further])
    if report.experiment:
        report = as_experiment(report, stored.scorer, report.experiment.seeds, report.across)
    return replace(report, gate=[_held_again(rule, rows) for rule in report.gate])


def _by_deciding_metric(report: Report, stored: Predictions) -> Report:
    published = {row.key: row for row in report.variants}
    scorer, h0 = stored.scorer, report.baseline
    for kind, part in stored.positions.keys() - published.keys():
        if kind in set(Kind):
            raise ValueError(f"{layout.CONTRIBUTIONS} lacks the {kind} '{part}'")
    # In the order of the file, which is read a piece at a time.
    in_order = sorted(report.variants, key=lambda row: stored.positions.get(row.key, 0))
    again = [_rescored(row, stored) for row in in_order]
    if isinstance(segments := report.analyses.get("segments"), Segments):
        again = segments.rechecked(again, stored)
    rows = {row.key: row for row in ranked(again)}
    baseline = scored_baseline(scorer, h0.train_rms, h0.train_error)
    findings = report.findings
    if report.format > 1 and not report.experiment:  # format 1 raised them by other rules
        due = score_findings(scorer, baseline) + harm_findings([row for row in again if row.harms])
        findings = _with_score_findings(findings, due)
    return replace(
        report,
        tolerance=scorer.tolerance,
        recalibration=recalibration_of(scorer),
        baseline=baseline,
        findings=findings,
        metrics=[info_of(scorer), *report.metrics[1:]],
        variants=[rows[key] for key in published],
        analyses={name: own.recomputed(stored) for name, own in report.analyses.items()},
    )


def _rescored(row: Contribution, stored: Predictions) -> Contribution:
    if not row.trained and row.kind in {Kind.FEATURE, Kind.GROUP}:
        raise ValueError(f"'{row.part}' is called required, which no {row.kind} can be")
    again, scorer = stored.rescored(row, *row.key), stored.scorer
    if row.scores is None:
        return again
    predicted = scorer.as_scored(stored.of(*row.key))
    return replace(again, scores=familiar_scores(scorer, predicted))


def _with_score_findings(published: list[Finding], due: list[Finding]) -> list[Finding]:
    """A finding that is due must be there, and void the ranking if its kind does."""
    codes = {found.code for found in published if found.voids or found.code not in VOIDING}
    return published + [found for found in due if found.code not in codes]


def _held_again(rule: GateRule, rows: dict[tuple[str, str], Contribution]) -> GateRule:
    if len(rule.parts) > 1:
        row = rows[Kind.JOINT, NOT_NEEDED]
    else:
        kinds = [rule.kind] if rule.kind else list(Kind)  # format 1 did not record it
        named = [rows[key] for kind in kinds if (key := (kind, rule.parts[0])) in rows]
        row = next((row for row in named if row.verdict == rule.verdict), named[0])
    again = held(rule.rule, rule.parts, row, rows.values())
    return again if rule.kind else replace(again, kind=None, why=rule.why)


def differences(report: Report, again: Report, stored: Predictions) -> Iterator[str]:
    """Each value in the files that the recomputed report contradicts."""
    skipped = NOT_IN_FORMAT_1 if report.format == 1 else frozenset()
    rounding = 1e-6 * stored.scorer.eps

    def compare(file: str, key: str, where: str, said: Json, right: Json) -> Iterator[str]:
        if isinstance(said, dict) and isinstance(right, dict):
            name = said.get("part", said.get("step", said.get("fraction")))
            where = where if name is None else f" of '{name}'"
            for inner in (k for k in said | right if k not in skipped):
                yield from compare(file, inner, where, said.get(inner), right.get(inner))
        elif isinstance(said, list) and isinstance(right, list) and len(said) == len(right):
            for pair in zip(said, right, strict=True):
                yield from compare(file, key, where, *pair)
        elif key == "findings":
            yield f"{file}: the finding '{right[-1]['code']}' is missing."
        elif not _agree(said, right, rounding):
            yield f"{file}: {key}{where} is {said!s:.200}, but the predictions give {right!s:.200}."

    published, right = _files(report), _files(again)
    for file in published:
        yield from compare(file, "the content", "", published[file], right[file])


def _files(report: Report) -> dict[str, Json]:
    return documents(report) | {name: sheet.rows for name, sheet in sheets(report).items()}


def _agree(said: Json, right: Json, rounding: float) -> bool:
    if isinstance(said, float) and isinstance(right, float):
        return math.isclose(said, right, rel_tol=DIGITS, abs_tol=rounding)
    return bool(said == right)
