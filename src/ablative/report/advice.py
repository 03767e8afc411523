"""The recommendation in words: what to drop, what that costs and saves, and what to do next."""

import json

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.recommendation import Recommendation
from ablative.records.report import BASELINE, Report
from ablative.records.scores import KEEP, SINGLE_KINDS, Kind, Verdict
from ablative.report.blocks import Answer
from ablative.report.wording import changes_by, counted, file_size, spoken, with_interval

# By kind: the label of its list, and what one of them is called.
LISTS = {
    Kind.FEATURE: ("Columns to drop", "column"),
    Kind.STAGE: ("Stages to drop", "stage"),
    Kind.MEMBER: ("Members to drop", "ensemble member"),
    Kind.SETTING: ("Settings to give up", "setting"),
    Kind.REPLACEMENT: ("Replacements to make", "replaced stage"),
}
NOTICEABLY_SMALLER = 0.9
MOST_FOLLOWERS, MOST_KEPT = 5, 8


def advice(report: Report) -> list[Answer]:
    """Empty where the results are void, or the study did not ask what can go."""
    found = report.recommendation
    if report.voiding or not (found.drop or "simplify" in report.analyses or _has_parts(report)):
        return []
    if not found.drop:
        return [Answer("Recommendation", Verdict.NEEDED, _keep_everything(report))]
    answers = [Answer("Recommendation", Verdict.REMOVABLE, _what_and_how_sure(report))]
    for kind, (label, _) in LISTS.items():
        if names := found.names(kind):
            text = listing((spoken(kind, name) for name in names), len(names))
            as_code = json.dumps(names, ensure_ascii=not "".join(names).isprintable())
            answers.append(Answer(label, None, text, as_code))
    texts = {"Take care": _cautions(report), "It saves": _savings(report), "Next": _next(report)}
    return answers + [Answer(label, None, text) for label, text in texts.items() if text]


def _has_parts(report: Report) -> bool:
    return bool(report.of_kind(*SINGLE_KINDS, Kind.GROUP))


def _keep_everything(report: Report) -> str:
    if report.recommendation.confirmed:
        return "Keep the model as it is. The search found no simpler one within the tolerance."
    if any(row.can_go for row in report.of_kind(*SINGLE_KINDS)):
        return (
            "Keep the model as it is. What could go alone is listed under 'simplify.keep', or"
            " makes the model warn when it is dropped."
        )
    return (
        "Keep the model as it is. None of the parts that were tested is shown to be safe to drop."
    )


def _what_and_how_sure(report: Report) -> str:
    found = report.recommendation
    *first, last = (
        counted(len(names), noun)
        for kind, (_, noun) in LISTS.items()
        if (names := found.names(kind))
    )
    what, them = " and ".join(filter(None, [", ".join(first), last])), _them(found)
    effect = f"Without {them} {changes_by(report)} {with_interval(found)}"
    effect += f", where the tolerance is {number(report.tolerance)}."
    if found.delta_high >= report.tolerance:  # only where no prediction moved
        effect = f"Without {them} no {'score' if report.experiment else 'test prediction'} changes."
    basis = "runs" if report.experiment else "rows"
    sure = f"This is not confirmed, because the same {basis} both chose and scored the set."
    if found.confirmed:
        unseen = "seeds" if report.experiment else "rows"
        sure = f"This is confirmed: the search's choice was scored on {unseen} that it never saw."
    return f"Drop {what}. {effect} {sure}"


def _them(found: Recommendation) -> str:
    return "it" if len(found.drop) == 1 else "them"


def _cautions(report: Report) -> str:
    found, sentences = report.recommendation, []
    for stage, parts in list(found.goes_with.items())[:MOST_FOLLOWERS]:
        names = [name if name in report.features else spoken(Kind.STAGE, name) for name in parts]
        cause = listing(names) if parts else "these columns"
        cause = f"any of {cause}" if len(parts) > 1 else cause
        sentences.append(f"Dropping {cause} deletes the stage '{spoken(Kind.STAGE, stage)}'.")
    if (more := len(found.goes_with) - MOST_FOLLOWERS) > 0:
        sentences.append(f"So it is with {more} more of the stages.")
    asked = set(found.names(Kind.STAGE)) - found.goes_with.keys()
    if branches := [s.name for s in report.stages if s.is_branch and s.name in asked]:
        # Deleting a branch, the obvious reading, would delete its columns too.
        names = [spoken(Kind.STAGE, name) for name in branches]
        sentences.append(
            f"Set {listing(names)} to 'passthrough': the model still gets those columns."
        )
    idle = [row for row in report.of_kind(Kind.STAGE) if row.verdict == Verdict.NO_EFFECT]
    if names := [spoken(row.kind, row.part) for row in idle if row.part in asked]:
        sentences.append(
            f"{listing(names)} did nothing on these rows, but may on others, such as rows with"
            " blanks."
        )
    if kept := [spoken(row.kind, row.part) for row in report.variants if KEEP in row.note]:
        named = listing(kept) if len(kept) <= MOST_KEPT else f"the parts that are noted '{KEEP}'"
        sentences.append(f"The figures hold provided that you keep {named}, which could go alone.")
    return " ".join(sentences)


def _savings(report: Report) -> str:
    found, sentences = report.recommendation, []
    if dropped := len(found.names(Kind.FEATURE)):
        total = len(report.features)
        sentences.append(f"The columns to gather fall from {total:,} to {total - dropped:,}.")
    if found.cost is not None and found.cost_before and found.cost < found.cost_before:
        sentences.append(f"Your costs fall from {found.cost_before:g} to {found.cost:g}.")
    sizes = {key: row.model_bytes or 0 for key, row in report.resources_of.items()}
    before, after = sizes[BASELINE], 0
    if found.confirmed:
        after = sizes.get(("simplified", "simplified"), 0)  # format 1 did not measure it
    elif found.row:
        after = sizes[found.row.kind, found.row.part]
    if 0 < after < NOTICEABLY_SMALLER * before:
        sentences.append(f"The saved model shrinks from {file_size(before)} to {file_size(after)}.")
    return " ".join(sentences)


def _next(report: Report) -> str:
    them = _them(report.recommendation)
    if report.experiment:
        if report.recommendation.confirmed:
            return ""
        if "simplify" in report.analyses:
            return "'simplify' could not confirm a set. Run it again with more seeds."
        return "To be sure, turn on 'simplify', which chooses and confirms on different seeds."
    if report.recommendation.confirmed:
        return f"Retrain without {them}, or use simplified/model.joblib, which is that model."
    on_new_rows = f"list {them} under 'require.not_needed' and run 'ablative gate' on new rows"
    if "simplify" in report.analyses:
        return f"'simplify' could not confirm a set on these rows. To be sure, {on_new_rows}."
    return f"To be sure before you delete anything, turn on 'simplify', or {on_new_rows}."
