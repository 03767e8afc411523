"""From an interval to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ablative.arrays import Array
from ablative.stats.interval import FEW_TEST_ROWS, Comparison, Scorer

EXERCISED_ROWS = 20
LISTED_FOLDS = 50


@dataclass(frozen=True)
class Usage:
    """What is known about a part's use, apart from the predictions."""

    changes_most_rows: bool = False  # a stage that alters at least half of its input rows
    rare: bool = False  # a feature that varies on too few rows for a test to see
    scarcity: float = 1.0  # of such a feature: the rows that a test needs, over those it has
    fits_may_agree: bool = False  # leave-one-out, or a search that can choose H0 itself
    differs_from_h0: bool = False  # a search's delivered model, whatever the folds' searches chose


def judge(
    comparison: Comparison, scorer: Scorer, tolerance: float, usage: Usage
) -> tuple[str, str]:
    """The verdict, and its note."""
    if not comparison.moved_fits:
        if usage.differs_from_h0:
            return "inconclusive", "each fold's search kept H0, so nothing simpler was tested"
        return "no-effect", ""
    if comparison.high < tolerance:
        every_fit = usage.fits_may_agree or comparison.moved_fits == scorer.fits
        widely = comparison.effective_moved_rows >= EXERCISED_ROWS and not usage.rare
        if not (usage.changes_most_rows or (every_fit and widely)):
            few = scorer.scored_rows < FEW_TEST_ROWS
            return "inconclusive", "too few test rows" if few else "little used"
        return "harmful" if comparison.high < 0 else "removable", ""
    if comparison.low > 0:
        return "needed", "beyond tolerance" if comparison.low > tolerance else ""
    return "inconclusive", ""


def score_row(
    scorer: Scorer, tolerance: float, predictions: Sequence[Array], usage: Usage
) -> dict[str, Any]:
    """All that the tables say of one set of predictions."""
    comparison = scorer.compare(predictions, usage.scarcity)
    verdict, note = judge(comparison, scorer, tolerance, usage)
    row = {
        "error": comparison.error,
        "delta": comparison.delta,
        "delta_low": comparison.low,
        "delta_high": comparison.high,
        "relative": comparison.relative,
        "verdict": verdict,
        "note": note,
        "fold_deltas": comparison.fold_deltas if scorer.fits <= LISTED_FOLDS else [],
    }
    if verdict == "inconclusive":
        row["rows_to_settle"] = rows_to_settle(comparison, tolerance, len(scorer.truth.values))
    return row


def rows_to_settle(comparison: Comparison, tolerance: float, rows: int) -> int | None:
    """Roughly how many rows would give a verdict, if delta stayed where it is."""
    if comparison.high < tolerance:  # the interval is not what is lacking
        growth = max(2.0, EXERCISED_ROWS / max(comparison.effective_moved_rows, 1.0))
    else:
        ways = [
            (comparison.high - comparison.delta, tolerance - comparison.delta),
            (comparison.delta - comparison.low, comparison.delta),
        ]
        growth = min(((width / room) ** 2 for width, room in ways if room > 0), default=math.inf)
    if not math.isfinite(growth):
        return None
    unit = 10 ** max(0, int(math.log10(rows * growth)) - 1)
    return int(math.ceil(rows * growth / unit) * unit)
