"""The metrics side by side, where a study lists several."""

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import DISPENSABLE, ByMetric, Verdict
from ablative.report.blocks import Answer, Cell, Section, Table
from ablative.report.wording import metric_name, with_interval

MOST_ROWS = 200
QUESTION = "Would another metric give other verdicts? Each is shown with its delta and interval."


def _by_part(report: Report) -> list[list[ByMetric]]:
    found: dict[tuple[str, str], list[ByMetric]] = {}
    for row in report.by_metric:
        found.setdefault((row.kind, row.part), []).append(row)
    return list(found.values())


def _disagree(rows: list[ByMetric]) -> bool:
    """The verdicts that let a part go count as one."""
    return len({row.verdict in DISPENSABLE or row.verdict for row in rows}) > 1


def disagreement(report: Report) -> list[Answer]:
    """For the first screen: what could go by the deciding metric, though another needs it."""
    names = [
        first.part
        for first, *others in _by_part(report)
        if first.verdict in DISPENSABLE and any(row.verdict == Verdict.NEEDED for row in others)
    ]
    text = (
        f"{listing(names)} is not needed by {metric_name(report.metric)}, but is by another metric."
    )
    return [Answer("Metrics disagree", Verdict.INCONCLUSIVE, text)] if names else []


def metric_section(report: Report) -> Section:
    names = [metric_name(own.name) for own in report.metrics]
    scores = ", ".join(
        f"{name} {number(own.value)} (tolerance {number(own.tolerance)})"
        for name, own in zip(names, report.metrics, strict=True)
    )
    text = f"The full model has {scores}. The verdicts elsewhere are by {names[0]}."
    for name, own in zip(names, report.metrics, strict=True):
        if own.positive is not None:
            text += f" For {name}, the positive class is '{own.positive}'."
    if not (differing := [rows for rows in _by_part(report) if _disagree(rows)]):
        return Section("Metrics", [QUESTION, text, "They agree on every part."])
    table = [[Cell(rows[0].part), *map(_cell, rows)] for rows in differing[:MOST_ROWS]]
    which = "They disagree on these parts. metrics.csv has every part."
    return Section("Metrics", [QUESTION, text, which], Table(["Part", *names], table))


def _cell(row: ByMetric) -> Cell:
    return Cell(f"{row.verdict}: {with_interval(row)}".removesuffix(": "), row.delta)
