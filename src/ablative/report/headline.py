"""The report's first screen, for a reader who knows nothing of the method."""

import math
from dataclasses import dataclass, replace

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.experiment import Experiment
from ablative.records.report import AUTO_OF_ERROR, AUTO_OF_LEAD, Finding, Report
from ablative.records.scores import STAGE_KINDS, Contribution, Kind, Verdict, most_needed_first
from ablative.report.advice import advice
from ablative.report.blocks import Answer
from ablative.report.metric_section import disagreement
from ablative.report.record_sections import gate_answer
from ablative.report.wording import (
    changes_by,
    counted,
    metric_name,
    reason,
    spoken,
    to_settle,
    with_interval,
)

MOST_COVERS = MOST_REASONS = MOST_TARGETS = 3
GIVEN = {"labels": "predicted classes, not probabilities", "ranks": "probabilities or margins"}
VOID = "These results are void. Deal with the warning at the top before you act on any of them."


@dataclass(frozen=True)
class FirstScreen:
    label: str  # the `across` values that it is about
    quality: str
    advice: list[Answer]
    evidence: list[Answer]
    findings: list[Finding]

    def lines(self) -> list[str]:
        """As plain text. The recommendation comes last, where a terminal leaves the eye."""
        lines = [f"With {self.label}:"] if self.label else []
        lines += [self.quality, *(f"! {found.code}: {found.message}" for found in self.findings)]
        lines += [f"{answer.label}: {answer.text}" for answer in (*self.evidence, *self.advice)]
        return [*lines, VOID] if any(found.voids for found in self.findings) else lines


def title(report: Report) -> str:
    if report.experiment:
        return f"What matters in {report.estimator}"
    return f"What it takes to predict {listing(report.targets)}"


def first_screen(report: Report) -> FirstScreen:
    stages = {row.part for row in report.of_kind(*STAGE_KINDS)} - set(report.features)
    findings = []
    for found in report.findings:
        for name in stages.intersection(found.parts):
            message = found.message.replace(f"'{name}'", f"'{spoken(Kind.STAGE, name)}'")
            found = replace(found, message=message)
        findings.append(found)
    return FirstScreen(report.label, quality(report), advice(report), evidence(report), findings)


def quality(report: Report) -> str:
    """How good the full model is, and how much of that may be lost."""
    if report.experiment:
        return _quality_of_experiment(report, report.experiment)
    h0, deciding, metric = report.baseline, report.metrics[0], metric_name(report.metric)
    constant = "one value" if report.metric.startswith("pinball") else "the average"
    sentences = [
        f"The full model has a test {metric} of {number(h0.error)}.",
        f"Always predicting {constant} gives {number(h0.mean_only_error)}.",
    ]
    if report.voiding:
        return " ".join(sentences)
    better = "higher" if deciding.higher_is_better else "lower"
    sentences = [
        *_in_familiar_terms(report),
        f"Its parts are judged by {metric}, where {better} is better.",
        *sentences,
        _tolerance(report),
    ]
    if deciding.given:
        sentences.append(f"The metric is given the model's {GIVEN[deciding.given]}.")
    if deciding.positive is not None:
        sentences.append(f"The positive class is '{deciding.positive}'.")
    if shift := report.recalibration:
        sentences.append(
            f"The full model gives the class '{shift.label}' a mean probability of"
            f" {shift.mean_probability:.1%} where its rate is {shift.rate:.1%}, so every model is"
            " recalibrated before scoring: its log-odds are shifted to restore the class rates."
        )
    return " ".join(sentences)


def _quality_of_experiment(report: Report, experiment: Experiment) -> str:
    better = "higher" if report.metrics[0].higher_is_better else "lower"
    covered = (
        "the noise from seeds only, and not that of the test sample. To cover both, return a score"
        " for each test example"
    )
    if experiment.examples:
        covered = f"the noise from seeds, and that of the {experiment.examples:,} test examples"
    return (
        f"Over {counted(len(experiment.seeds), 'seed')}, the full model has a mean"
        f" {metric_name(report.metric)} of {number(report.baseline.error)}. Here {better} is"
        f" better. {_tolerance(report)} The intervals cover {covered}."
    )


def _tolerance(report: Report) -> str:
    return (
        f"A loss under {number(report.tolerance)} is taken not to matter: this tolerance is"
        f" {_tolerance_basis(report)}."
    )


def _in_familiar_terms(report: Report) -> list[str]:
    claims = []
    for target, scores in list(report.baseline.scores.items())[:MOST_TARGETS]:
        of = f" for '{target}'" if len(report.targets) > 1 else ""
        if "accuracy" in scores:
            area = f" and an AUC of {number(scores['auc'])}" if "auc" in scores else ""
            claims.append(f"has an accuracy of {number(100 * scores['accuracy'])}%{area}{of}")
        elif scores.get("r2", 0) > 0:
            claims.append(f"has an R² of {number(scores['r2'])}{of}")
    scale = ""
    if any("auc" in scores for scores in report.baseline.scores.values()):
        scale = " (an AUC of 0.5 is guessing, and 1 is perfect)"
    elif report.task == "regression":
        scale = " (0 is no better than the average, and 1 is perfect)"
    start = f"The full model uses {counted(len(report.features), 'column')}"
    if not claims:
        return [f"{start}."]
    return [f"{start}. On rows that it has not seen, it {', and '.join(claims)}{scale}."]


def _tolerance_basis(report: Report) -> str:
    setting, perfect = report.tolerance_setting, report.metrics[0].perfect
    error, mean = map(report.distance, (report.baseline.error, report.baseline.mean_only_error))
    whole = f"the full model's {'score' if report.experiment else 'error'}"
    if abs(perfect) > 1e-9:
        whole = f"the full model's distance from a perfect {perfect:g}"
    if setting == "auto":
        bases = {
            f"{AUTO_OF_ERROR:.0%} of {whole}": AUTO_OF_ERROR * error,
            f"{AUTO_OF_LEAD:.0%} of the full model's lead over that": AUTO_OF_LEAD * (mean - error),
        }
    elif isinstance(setting, str):
        bases = {f"{setting} of {whole}": float(setting.removesuffix("%")) / 100 * error}
    else:
        bases = {"the one that was asked for": setting}
    fitting = (text for text, value in bases.items() if math.isclose(abs(value), report.tolerance))
    return next(fitting, "the least that is more than rounding")


def evidence(report: Report) -> list[Answer]:
    """What stands below the recommendation."""
    if report.voiding:
        return gate_answer(report)
    found, parts = gate_answer(report), [r for r in report.variants if r.kind != Kind.SOURCE]
    if singles := [row for row in parts if row.kind not in {Kind.GROUP, Kind.JOINT}]:
        found.append(Answer("Needed", Verdict.NEEDED, _needed(report, singles)))
    if covers := _covers(report):
        found.append(Answer("Do not drop together", Verdict.HARMFUL, covers))
    if undecided := [row for row in parts if row.verdict == Verdict.INCONCLUSIVE]:
        found.append(Answer("Undecided", Verdict.INCONCLUSIVE, _undecided(report, undecided)))
    found += disagreement(report)
    return found + [answer for own in report.analyses.values() for answer in own.answers(report)]


def _names(rows: list[Contribution]) -> str:
    return listing(spoken(row.kind, row.part) for row in rows)


def _needed(report: Report, parts: list[Contribution]) -> str:
    text = (
        "No single part is shown to be needed. That says nothing against the model as a whole:"
        " where one part is dropped, the others may make up for it."
    )
    if untested := len(report.features) - len(report.of_kind(Kind.FEATURE)):
        text = (
            "None of the parts that were tested alone is shown to be needed. That leaves out"
            f" {counted(untested, 'column')}."
        )
    if needed := [row for row in parts if row.verdict == Verdict.NEEDED]:
        worse = "The score falls" if report.metrics[0].higher_is_better else "The error rises"
        text = f"{worse} without {_names(sorted(needed, key=most_needed_first))}."
        if cheap := [row for row in needed if row.key in report.recommendation.keys]:
            text += f" Even so, the set without {_names(cheap)} stays within the tolerance."
    by_reason: dict[str, list[Contribution]] = {}
    for row in parts:
        if not row.trained:
            by_reason.setdefault(reason(row), []).append(row)
    for why, rows in list(by_reason.items())[:MOST_REASONS]:
        text += f" The model cannot run without {_names(rows)}: {why}."
    return text


def _covers(report: Report) -> str:
    covers = {frozenset({row.part, *row.covered_by}) for row in report.variants if row.covered_by}
    groups = {frozenset(g.columns): g for g in report.of_kind(Kind.GROUP)}
    sentences = [
        f"{listing(group.columns)} cover for each other: without all of them {changes_by(report)}"
        f" {with_interval(group)}."
        for columns, group in groups.items()
        if columns in covers
    ]
    if (more := len(sentences) - MOST_COVERS) > 0:
        sentences[MOST_COVERS:] = [f"The table of groups has {more} more."]
    return " ".join(sentences)


def _undecided(report: Report, undecided: list[Contribution]) -> str:
    sets = [row for row in undecided if row.kind in {Kind.GROUP, Kind.JOINT}]
    singles = [row for row in undecided if row.kind not in {Kind.GROUP, Kind.JOINT}]
    sentences = [f"The data cannot say whether {_names(singles)} can go alone."] if singles else []
    if cleared := [row for row in singles if row.key in report.recommendation.keys]:
        sentences.append(f"{_names(cleared)} can go as part of the recommended set.")
    if by_repeats := [row for row in singles if row.repeats_to_settle and not row.rows_to_settle]:
        most = max(by_repeats, key=lambda row: row.repeats_to_settle or 0)
        sentences.append(
            f"With the same rows, {to_settle(most)} might settle {_names(by_repeats)}."
        )
    if by_seeds := [row for row in singles if row.seeds_to_settle]:
        most = max(by_seeds, key=lambda row: row.seeds_to_settle or 0)
        sentences.append(
            f"{to_settle(most)} might settle {_names(by_seeds)}. The finished seeds are reused."
        )
    if by_data := [row for row in singles if row.rows_to_settle]:
        middle = sorted(by_data, key=lambda row: row.rows_to_settle or 0)[(len(by_data) - 1) // 2]
        which = "half of the others" if by_repeats else "half of them"
        which = _names(by_data) if len(by_data) == 1 else which
        sentences.append(f"{to_settle(middle).capitalize()} might settle {which}.")
    if sets:
        which = "the set" if len(sets) == 1 else "any of the sets"
        sentences.append(f"The data cannot say whether {which} {_names(sets)} can go as a whole.")
    return " ".join(sentences)
