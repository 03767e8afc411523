"""From an interval to a verdict."""

from dataclasses import dataclass, replace

from ablative.records.scores import Scored, Verdict
from ablative.stats.advice import Forecast, advise, rounded_up
from ablative.stats.interval import FEW_TEST_ROWS, Comparison, Scorer
from ablative.stats.losses import Predicted
from ablative.stats.seeds import SeedScorer

EXERCISED_ROWS = 20
LISTED_FOLDS = 50
LITTLE_USED, TOO_FEW_ROWS = "little used", "too few test rows"


@dataclass(frozen=True)
class Usage:
    """What is known about a part's use, apart from the predictions."""

    common: bool = False  # features that vary on plenty of rows, and stages that alter most rows
    growth_to_common: float | None = None  # the factor by which the table falls short of that
    rare: bool = False  # a feature that varies on too few rows for a test to see
    scarcity: float = 1.0  # of such a feature: the rows that a test needs, over those it has
    coded: bool = False  # a category that a linear preset takes for an amount
    fits_may_agree: bool = False  # leave-one-out, or a search that can choose H0 itself
    differs_from_h0: bool = False  # a search's delivered model, whatever the folds' searches chose
    is_h0: bool = False  # the full model itself, whose delta is not in doubt


def score(scorer: Scorer, predicted: Predicted, usage: Usage) -> Scored:
    """All that the tables say of one set of predictions."""
    if isinstance(scorer, SeedScorer):
        return scorer.scored(predicted, is_h0=usage.is_h0)
    comparison = scorer.compare(predicted, usage.scarcity)
    verdict, note = judge(comparison, scorer, usage)
    scored = Scored(
        verdict=verdict,
        note=note,
        error=comparison.value,
        delta=comparison.delta,
        delta_low=0.0 if usage.is_h0 else comparison.low,
        delta_high=0.0 if usage.is_h0 else comparison.high,
        relative=comparison.relative,
        sd=comparison.sd,
        fold_deltas=comparison.fold_deltas if scorer.fits <= LISTED_FOLDS else [],
    )
    if verdict != Verdict.INCONCLUSIVE or usage.coded or not comparison.moved_fits:
        return scored
    least_growth = 1.0
    if comparison.high < scorer.tolerance or usage.rare:  # the part has yet to be exercised
        moved = max(comparison.effective_moved_rows, 1.0)
        least_growth = usage.growth_to_common or max(2.0, 2 * EXERCISED_ROWS / moved)
    advice = advise(Forecast(comparison, scorer, scorer.refit_variance(predicted)), least_growth)
    groups, grows = scorer.rules.groups, advice.growth > 1
    return replace(
        scored,
        limited_by="repeats" if advice.seeds_limit else "groups" if groups else "rows",
        rows_to_settle=rounded_up(advice.growth * len(scorer.truth.values)) if grows else None,
        groups_to_settle=rounded_up(advice.growth * groups) if grows and groups else None,
        repeats_to_settle=advice.repeats,
    )


def judge(comparison: Comparison, scorer: Scorer, usage: Usage) -> tuple[Verdict, str]:
    """The verdict, and its note."""
    is_needed = comparison.low > 0 and comparison.high >= scorer.tolerance
    if usage.coded and not is_needed:
        return Verdict.INCONCLUSIVE, "it matters as a category"
    if not comparison.moved_fits:
        if usage.differs_from_h0:
            return Verdict.INCONCLUSIVE, "each fold's search kept H0, so nothing simpler was tested"
        return Verdict.NO_EFFECT, ""
    if comparison.high < scorer.tolerance:
        if not _is_exercised(comparison, scorer, usage):
            few = scorer.scored_rows < FEW_TEST_ROWS
            return Verdict.INCONCLUSIVE, TOO_FEW_ROWS if few else LITTLE_USED
        return Verdict.HARMFUL if comparison.high < 0 else Verdict.REMOVABLE, ""
    if is_needed:
        return Verdict.NEEDED, "beyond tolerance" if comparison.low > scorer.tolerance else ""
    return Verdict.INCONCLUSIVE, ""


def _is_exercised(comparison: Comparison, scorer: Scorer, usage: Usage) -> bool:
    """Whether the test rows gave the part a fair chance to show that it matters."""
    if usage.rare:
        return False
    every_fit = usage.fits_may_agree or comparison.moved_fits == scorer.fits
    return usage.common or (every_fit and comparison.effective_moved_rows >= EXERCISED_ROWS)
