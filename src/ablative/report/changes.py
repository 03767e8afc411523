"""Two audits side by side, for the terminal and as a page."""

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.changes import Changes, PartChange, Status
from ablative.records.report import Report
from ablative.report.blocks import Cell, Section, Table, text_rows
from ablative.report.templating import template
from ablative.report.wording import counted, metric_name, printable
from ablative.stats.interval import FITS_FOR_A_SPREAD

NAMES_SHOWN = 20
FEW_FITS = (
    "An audit has too few fits to show what the seed does. If the model is random, a change may be"
    " the seed's doing: set 'repeats'."
)
LABELS = {
    Status.CHANGED: "Changed",
    Status.CAME: "Came",
    Status.WENT: "Went",
    Status.FLIPPED: "Flipped by chance",
    Status.OTHER_MEMBERS: "Not compared",
    Status.ONLY_NEW: "Tested only in the new",
    Status.ONLY_OLD: "Tested only in the old",
}


def page(changes: Changes, old_name: str, new_name: str) -> str:
    html = template("changes.html.jinja", autoescape=True, finalize=lambda v: printable(str(v)))
    task = f"predicting {listing(changes.new.targets)}"
    return html.render(
        title=f"What changed in {'the experiment' if changes.new.experiment else task}",
        byline=[("Old", old_name), ("New", new_name)],
        warnings=warnings(changes),
        conclusion=conclusion(changes),
        answers=answers(changes),
        sections=sections(changes),
        verdicts={},
    )


def conclusion(changes: Changes) -> str:
    if changed := sum(row.changed for row in changes.parts):
        return f"{changed:,} of {counted(len(changes.parts), 'part')} changed."
    if compared := len(changes.having(Status.SAME, Status.FLIPPED)):
        return f"No change is shown among the {counted(compared, 'part')} in both audits."
    return "The two audits tested no part in common."


def answers(changes: Changes) -> list[tuple[str, str]]:
    """A label and a line each."""
    remarks = {
        Status.FLIPPED: _why_flipped(changes.old, changes.new),
        Status.OTHER_MEMBERS: " Each audit has other parts under that name.",
    }
    lines = []
    for status, label in LABELS.items():
        if names := [row.part for row in changes.having(status)]:
            lines.append((label, f"{listing(names, NAMES_SHOWN)}.{remarks.get(status, '')}"))
    if not (changes.old.across or changes.new.across):
        old, new = (number(report.baseline.error) for report in (changes.old, changes.new))
        score = f"Its test {metric_name(changes.new.metric)} was {old}, and is {new}."
        lines.append(("The full model", score))
    return [*lines, ("Pairing", _pairing(changes))]


def warnings(changes: Changes) -> list[str]:
    void = [
        f"The {age} audit's results are void ({finding.code}), and so is this comparison."
        for age, report in (("old", changes.old), ("new", changes.new))
        for finding in report.voiding
    ]
    has_few_fits = changes.overlap and changes.overlap.fewest_fits < FITS_FOR_A_SPREAD
    if has_few_fits and changes.having(Status.CHANGED):
        return [*void, FEW_FITS]
    return void


def _why_flipped(old: Report, new: Report) -> str:
    text = " The verdict differs, but the delta moved no more than chance allows."
    rules = ((each.tolerance_setting, each.familywise, each.format) for each in (old, new))
    if len(set(rules)) > 1:
        text += " The audits also judge by different rules, which alone can flip a verdict."
    return text


def _pairing(changes: Changes) -> str:
    if changes.paired_by_seed:
        return "Both ran the same seeds, so the runs are paired."
    if (overlap := changes.overlap) is None:
        why = "the seeds or examples differ"
        why = why if changes.new.experiment else "a folder does not hold your own metric"
        return f"None, since {why}. The changes come from the two audits' own intervals."
    sizes = f"The old audit scored {overlap.old_rows:,} rows, and the new one {overlap.new_rows:,}."
    if not overlap.shared_rows:
        return f"{sizes} They do not appear to be the same rows, so they are not paired."
    if not overlap.is_paired:
        return f"{sizes} The rows that they share are grouped differently, so they are not paired."
    if overlap.shared_rows < max(overlap.old_rows, overlap.new_rows):
        return f"{sizes} The {overlap.shared_rows:,} that they share are paired."
    splits = "the same" if overlap.has_same_splits else "different"
    return (
        f"Both scored the same {overlap.shared_rows:,} rows, in {splits} splits. They are paired."
    )


def sections(changes: Changes) -> dict[str, Section]:
    order = list(Status)
    rows = sorted(changes.parts, key=lambda row: order.index(row.status))
    headings = [
        "Part",
        "Kind",
        "Old delta",
        "New delta",
        "Change",
        "Interval",
        "Verdict",
        "Reading",
    ]
    parts = Section(
        "Each part",
        [
            "A delta is how much worse the model is without the part, so a positive change means"
            " that the part matters more than it did. The intervals hold for all parts at once, 95"
            " times in 100. One that holds 0 does not prove that nothing changed."
        ],
        Table(headings, [_cells(row) for row in rows]),
    )
    listed = text_rows(*([d.what, d.topic, d.old, d.new] for d in changes.differences))
    nothing = [] if listed else ["Nothing that the two audits record."]
    inputs = Section(
        "What differs in data, config and versions",
        nothing,
        Table(["What", "In", "Old", "New"], listed),
    )
    return {"parts": parts, "differences": inputs}


def _cells(row: PartChange) -> list[Cell]:
    def signed(value: float) -> str:
        return number(value, signed=True)

    verdicts = dict.fromkeys(filter(None, (row.old_verdict, row.new_verdict)))
    ends = filter(None, map(signed, (row.change_low, row.change_high)))
    return [
        Cell(row.part),
        Cell(row.kind),
        *(Cell(signed(value), value) for value in (row.old_delta, row.new_delta, row.change)),
        Cell(" to ".join(ends), row.change_high),
        Cell(" → ".join(verdicts)),
        Cell("" if row.status == Status.SAME else row.status),
    ]
