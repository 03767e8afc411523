"""The sections about features, groups and stages."""

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import STAGE_KINDS, Contribution, Kind, Resources, most_needed_first
from ablative.report.blocks import (
    Box,
    Cell,
    Section,
    Table,
    combined_cell,
    delta_cells,
    verdict_cell,
)
from ablative.report.wording import MEASURES, advice, delta_name, duration, metric_name, reason

KINDS = {"features": {Kind.FEATURE}, "groups": {Kind.GROUP, Kind.JOINT}, "stages": STAGE_KINDS}
TITLES = {"features": "Features", "groups": "Groups", "stages": "Stages, members and settings"}
QUESTIONS = {
    "features": "What is lost when the model is retrained without one column?",
    "groups": "What is lost when several parts go together? These are your groups, columns that"
    " carry the same information, and sets of parts that could each go alone.",
    "stages": "What is lost when the model is retrained without one of its steps? A stage that is"
    " left out hands its input on unchanged.",
}
OF_AN_EXPERIMENT = {
    "groups": ("Groups", "What is lost when several settings are changed together?"),
    "stages": ("Settings", "What is lost when the code is run with one setting changed?"),
}
MOST_WITH_FOLDS = 500  # further down a table, the deltas by fold are only in summary.json
MOST_NAMES, MOST_PARTNERS = 10_000, 4


def rows_of(report: Report, name: str) -> list[Contribution]:
    return sorted(report.of_kind(*KINDS[name]), key=most_needed_first)


def remarks(report: Report, row: Contribution) -> str:
    if not row.trained:
        return reason(row)
    covered = f"covered by {listing(row.covered_by, MOST_PARTNERS)}" if row.covered_by else ""
    harms = f"harms {listing(row.harms, MOST_PARTNERS)}" if row.harms else ""
    return "; ".join(
        filter(None, [harms, covered, row.note, "" if report.voiding else advice(row)])
    )


def is_dropped(report: Report, row: Contribution) -> bool:
    return row.key in report.recommendation.keys or report.recommendation.is_row(row)


def part_sections(report: Report) -> dict[str, Section]:
    sections = {}
    for name, title in TITLES.items():
        if rows := rows_of(report, name):
            question = QUESTIONS[name]
            if report.experiment:
                title, question = OF_AN_EXPERIMENT[name]
            text = (
                f"{question} The delta is the {delta_name(report)}: above zero, the model is"
                " worse. The interval shows how sure that is."
            )
            if any(is_dropped(report, row) for row in rows):
                text += " 'Drop' marks the recommended set."
            diagram = _diagram(report) if name == "stages" and not report.experiment else []
            sections[name] = Section(title, [text], _table(report, rows), diagram)
    return sections


def cost_section(report: Report) -> Section:
    priced = [row for row in report.variants if row.trained and row.cost is not None]
    rows = [
        [
            Cell(row.part, drop=is_dropped(report, row)),
            Cell(f"{row.cost:g}", row.cost),
            combined_cell(row),
        ]
        for row in sorted(priced, key=lambda row: -(row.cost or 0))
    ]
    text = (
        "Is each part worth its price? A part that costs much and loses little when dropped, at the"
        " lower right, is poor value."
    )
    return Section("Loss against cost", [text], Table(["Part", "Cost", "Delta"], rows))


def _table(report: Report, rows: list[Contribution]) -> Table:
    table, show_kind = [], rows[0].kind != Kind.FEATURE
    for rank, row in enumerate(rows):
        removal, in_full = _removal(row), rank < MOST_WITH_FOLDS
        details = [removal, *(_scores(report, row) if in_full else [])]
        details.append(_costs(row, report.resources_of[row.key]))
        obvious = row.columns + row.stages == [row.part] and not (row.masked or row.changes)
        drop = is_dropped(report, row)
        table.append(
            [
                Cell(row.part, details=details, drop=drop, removal="" if obvious else removal),
                *([Cell(row.kind)] if show_kind else []),
                verdict_cell(row),
                *delta_cells(row),
                Cell(remarks(report, row)),
            ]
        )
    headings = ["Part", "Kind"] if show_kind else ["Part"]
    return Table([*headings, "Verdict", "Delta", "Interval", "Note"], table)


def _removal(row: Contribution) -> str:
    lines = []
    if row.columns:
        how = "Masked with the training median, mode or noise" if row.masked else "Columns removed"
        lines.append(f"{how}: {listing(row.columns, MOST_NAMES)}.")
    if row.stages:
        lines.append(f"Stages removed: {listing(row.stages, MOST_NAMES)}.")
    if row.masked and not row.columns:
        lines.append("What it added was masked, so that the other columns keep their places.")
    if row.replaced:
        lines.append("Replaced {} by {}.".format(*row.replaced))
    if row.changes:
        lines.append(f"Changed: {'; '.join(row.changes)}.")
    return " ".join(lines)


def _scores(report: Report, row: Contribution) -> list[str]:
    lines = [f"Test {metric_name(report.metric)}: {number(row.error)}."] if row.trained else []
    if deltas := [number(delta, signed=True) for delta in row.fold_deltas]:
        lines.append(
            f"Delta {'on each seed' if report.experiment else 'in each fold'}: {'; '.join(deltas)}."
        )
    for target, scores in (row.scores or {}).items():
        listed = ", ".join(f"{metric_name(name)} {number(value)}" for name, value in scores.items())
        lines.append(f"Scores for '{target}': {listed}.")
    return lines


def _costs(row: Contribution, resources: Resources) -> str:
    measured = {label: show(resources) for label, show in MEASURES.items()}
    measured["your cost"] = number(row.cost)
    costs = "".join(f"; {label} {text}" for label, text in measured.items() if text)
    return f"Computed by {resources.method} in {duration(resources.compute_seconds)}{costs}."


def _diagram(report: Report) -> list[Box]:
    verdicts = {row.part: row.verdict for row in report.of_kind(Kind.STAGE, Kind.MEMBER)}
    top: list[Box] = []
    dropped = report.recommendation.keys
    for stage in report.stages:
        *outer, name = stage.name.split("__")
        level = top
        for container in outer:
            if not any(box.name == container for box in level):
                level.append(Box(container))
            level = next(box.inside for box in level if box.name == container)
        verdict, drop = verdicts.get(stage.name, ""), (stage.kind, stage.name) in dropped
        level.append(Box(name, stage.label, verdict, stage.kind == Kind.MEMBER, drop))
    members = [box for box in top if box.is_member]
    if not members and any(stage.kind == Kind.MEMBER for stage in report.stages):
        return top
    estimator = Box("estimator", report.estimator, inside=members)
    return [*(box for box in top if not box.is_member), estimator]
