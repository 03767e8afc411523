"""What a reader should know about H0 before trusting the ranking."""

import math
from dataclasses import replace

import numpy as np

from ablative.analyses.contributions import Contributions
from ablative.analyses.scoreboard import Scoreboard
from ablative.common.errors import FitError, listing
from ablative.common.figures import number
from ablative.data.splits import Split
from ablative.engine.engine import Engine
from ablative.engine.variant import H0, Variant
from ablative.records.report import Baseline, Finding, finding
from ablative.records.scores import Kind, Verdict
from ablative.stats.interval import FEW_TEST_ROWS, Scorer
from ablative.stats.metrics.row_losses import ERROR_RATE, RMS

WIDE_TOLERANCE = 0.25  # of H0's lead over the mean
EXACT = 1000  # times rounding: a smaller error is none to speak of
OVERFIT_RATIO, OVERFIT_GAP = 1.5, 0.25  # the gap is in squared error, over the mean model's
LEAKING = 0.1  # of the mean model's error


def model_findings(table: Contributions, baseline: Baseline, known: list[Finding]) -> list[Finding]:
    """`known` are the findings about the table."""
    board, scorer = table.board, table.board.scorer
    error, train = scorer.baseline_error, scorer.metric.distance(baseline.train_error)
    codes = {found.code for found in known}
    found = [own for own in score_findings(board.scorer, baseline) if own.code not in codes]
    gap = error**2 - train**2
    if error > OVERFIT_RATIO * train and gap > OVERFIT_GAP * scorer.mean_error**2:
        message = (
            f"The full model's {_noun(scorer)} is {number(baseline.train_error)} on its training"
            f" rows and {number(baseline.error)} on test rows."
        )
        fix = "Regularise it or add rows; until then, noise can look harmful."
        found.append(finding("overfit", [], message, fix))
    return [*found, *_coded_categories(table), *_dominant_rows(board), *_fit_warnings(board)]


def score_findings(scorer: Scorer, baseline: Baseline) -> list[Finding]:
    """Those that follow from the predictions alone."""
    found = []
    if _is_exact(scorer):
        message = "The full model makes no error to speak of, so the features determine the target."
        fix = "Unless the data is noise-free, ignore the leaking columns."
        found.append(finding("target-leak", [], message, fix))
    if baseline.mean_only_delta_low > 0:
        return found + _wide_tolerance(scorer)
    side = "above" if scorer.metric.higher_is_better else "below"
    message = (
        f"The full model's {_noun(scorer)}, {number(baseline.error)}, is not clearly {side} that"
        f" of predicting the mean, {number(baseline.mean_only_error)}."
    )
    fix = "Improve the model before asking what it needs."
    return [*found, finding("no-better-than-mean", [], message, fix)]


def _noun(scorer: Scorer) -> str:
    return "score" if scorer.metric.higher_is_better else "error"


def _wide_tolerance(scorer: Scorer) -> list[Finding]:
    if (share := scorer.tolerance / scorer.lead) <= WIDE_TOLERANCE:
        return []
    message = (
        f"The tolerance, {number(scorer.tolerance)}, is {share:.0%} of the full model's whole lead"
        " over predicting the mean, so parts that carry the model can be called removable."
    )
    return [finding("wide-tolerance", [], message, "Use 'tolerance: auto', or a smaller one.")]


def _coded_categories(table: Contributions) -> list[Finding]:
    names = [table.study.names[position] for position in sorted(table.usages.coded)]
    needed = {row.key for row in table.rows.values() if row.verdict == Verdict.NEEDED}
    names = [name for name in names if (Kind.FEATURE, name) not in needed]
    message = (
        f"This linear model takes {listing(names)} as amounts, but would predict better with the"
        " values as categories. So no such feature is cleared."
    )
    fix = "List them under data.categorical."
    return [finding("coded-category", names, message, fix)] if names else []


def unless_unread(board: Scoreboard, found: Finding, baseline: Baseline) -> Finding:
    """A leak in the table voids nothing if every model that was scored leaves those columns out."""
    # Another leak may stand in for this one, and then H0 is far better than the mean.
    if found.code != "target-leak" or baseline.rms < LEAKING * baseline.mean_only_rms:
        return found
    leaks = frozenset(map(board.study.names.index, found.parts))
    # Removing or changing a stage can let in what it kept out.
    edited = [(s, v) for series in board.series for s, v in series.runs if v.stages or v.alters]
    if any(_reads(board.engine, *run, leaks) for run in board.everywhere(H0) + edited):
        return found
    message = f"{listing(found.parts)} would give the target away, but no prediction uses that."
    fix = "The ranking stands. To be safe, list them under 'ignore'."
    return replace(finding("target-leak", found.parts, message, fix), voids=False)


def _reads(engine: Engine, split: Split, variant: Variant, columns: frozenset[int]) -> bool:
    try:
        without = engine.fit(split, replace(variant, columns=variant.columns | columns)).predictions
    except FitError:
        return True
    as_scored = engine.fit(split, variant).predictions
    return without is None or bool(engine.study.truth.moved(without - as_scored).any())


def _is_exact(scorer: Scorer) -> bool:
    if eps := scorer.metric.eps(scorer.truth):
        return scorer.baseline_error <= EXACT * eps
    # Recall, precision or a median can be perfect beside any number of mistakes.
    if scorer.metric.reads == "labels" and not ERROR_RATE.error(scorer.cases, scorer.baseline):
        return True
    if scorer.metric.reads == "ranks" and scorer.baseline_error <= scorer.eps < scorer.mean_error:
        return True
    return RMS.error(scorer.cases, scorer.baseline) <= EXACT * scorer.truth.rounding


def _dominant_rows(board: Scoreboard) -> list[Finding]:
    scorer = board.scorer
    if scorer.scored_rows < FEW_TEST_ROWS or board.study.truth.classes or _is_exact(scorer):
        return []
    losses = scorer.row_means(scorer.baseline_losses)
    worst = np.argsort(-losses, kind="stable")
    for count, limit in (
        (1, 0.2),
        (3, 0.25 + 10 / len(losses)),
        (math.ceil(len(losses) / 200), 0.4),
    ):
        if (share := losses[worst[:count]].sum() / losses.sum()) > limit:
            rows = board.study.row_numbers[np.unique(scorer.rows)[worst[:count]]]
            shown = ", ".join(map(str, [*rows[:5], "…"] if count > 5 else rows))
            message = (
                f"{share:.0%} of the full model's loss comes from {count} of {len(losses):,} rows"
                f" (counting from 0: {shown})."
            )
            fix = "Check them, clip the features, or use 'metric: mae'."
            return [finding("few-rows-dominate", [], message, fix)]
    return []


def _fit_warnings(board: Scoreboard) -> list[Finding]:
    found = []
    if thawed := [path or "the model" for path in board.study.backend.thawed]:
        message = (
            f"{listing(thawed)} was frozen, and has been retrained on each split's training rows."
        )
        fix = "The numbers describe the retrained model."
        found.append(finding("fit-warning", thawed, message, fix))
    for message, parts in board.warnings.items():
        who = "The full model" if parts == ["H0"] else f"The model without {listing(parts, 3)}"
        if not parts:
            who = "One of the further models"
        fix = "The log has its full text."
        found.append(
            finding(
                "fit-warning", [] if parts == ["H0"] else parts, f'{who} warned: "{message}"', fix
            )
        )
    return found
