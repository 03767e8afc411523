"""H0's own errors."""

import math

from ablative.analyses.scoreboard import Scoreboard
from ablative.engine.variant import H0
from ablative.records.report import Baseline, Recalibration
from ablative.stats.familiar import familiar_scores
from ablative.stats.interval import Scorer
from ablative.stats.metrics.row_losses import RMS
from ablative.stats.seeds import SeedScorer


def baseline_of(board: Scoreboard) -> Baseline:
    if not (training := board.on_training_rows(board.everywhere(H0))):
        return scored_baseline(board.scorer, math.nan, math.nan)
    cases, predicted, metric = training[0].cases, training[1], board.scorer.metric
    value = metric.shown(metric.error(cases, predicted))
    return scored_baseline(board.scorer, RMS.error(cases, predicted), value)


def scored_baseline(scorer: Scorer, train_rms: float, train_error: float) -> Baseline:
    low, high = scorer.error_interval(scorer.own_baseline)
    if isinstance(scorer, SeedScorer):
        low, high = (end if math.isfinite(end) else math.nan for end in (low, high))
        error, sd = scorer.metric.shown(scorer.baseline_error), scorer.baseline_sd
        return Baseline(error=error, sd=sd, low=low, high=high, scores={})
    return Baseline(
        rms=RMS.error(scorer.cases, scorer.baseline),
        mean_only_rms=RMS.error(scorer.cases, scorer.scoring.mean_model()),
        train_rms=train_rms,
        error=scorer.metric.shown(scorer.baseline_error),
        mean_only_error=scorer.metric.shown(scorer.mean_error),
        train_error=train_error,
        sd=scorer.baseline_sd,
        low=low,
        high=high,
        mean_only_delta_low=scorer.compare(scorer.mean_model).low,
        scores=familiar_scores(scorer, scorer.baseline),
    )


def recalibration_of(scorer: Scorer) -> Recalibration | None:
    if not (scorer.rules.recalibrate and scorer.truth.classes):
        return None
    means = scorer.weights @ scorer.own_baseline.values / len(scorer.rows)
    rates, labels = scorer.scoring.class_rates, [c for own in scorer.truth.classes for c in own]
    worst = int((means - rates).argmax())
    return Recalibration(labels[worst], float(means[worst]), float(rates[worst]))
