"""The recommendation must be what its row, and the simplified model, bear out."""

from collections.abc import Iterator

from ablative.records.recommendation import Recommendation
from ablative.records.report import Report
from ablative.records.scores import Kind
from ablative.runtime import layout

COMPARED = ("drop", "delta", "delta_low", "delta_high")


def recommendation_faults(report: Report) -> Iterator[str]:
    """Format 1 stored none, so there is none to doubt."""
    for study in report.studies if report.format > 1 else []:
        yield from (f"{layout.SUMMARY}: the recommendation {fault}." for fault in _faults(study))


def _faults(report: Report) -> Iterator[str]:
    said = report.recommendation
    if report.voiding:
        if said.drop or said.confirmed:
            yield "stands beside a finding that voids the results"
        return
    simple = vars(report.analyses["simplify"]) if "simplify" in report.analyses else {}
    kept = [name for name in report.features if name not in said.names(Kind.FEATURE)]
    if said.confirmed != simple.get("confirmed", False) or (
        said.confirmed and kept != simple["features"]
    ):
        yield "and the simplified model disagree on what is confirmed"
    if not said.drop:
        return
    row = next(filter(said.is_row, report.variants), None)
    if row is None or not row.can_go:
        yield "has no row that shows that it can go"
        return
    kinds = {stage.name: stage.kind for stage in report.stages}
    right = Recommendation.of(row, kinds, confirmed=said.confirmed)
    if any(getattr(said, key) != getattr(right, key) for key in COMPARED):
        yield f"is not what the row '{row.part}' says"
