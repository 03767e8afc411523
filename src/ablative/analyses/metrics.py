"""Every part by every metric that the study lists."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ablative.common.errors import InputError
from ablative.records.report import BASELINE, MetricInfo, Report
from ablative.records.scores import ByMetric, Contribution, Kind, Scored, Verdict, by_metric
from ablative.results.predictions import Predictions
from ablative.stats.interval import Scorer, Scoring
from ablative.stats.losses import Predicted
from ablative.stats.metrics.base import Metric
from ablative.stats.seeds import Reported, SeedScorer
from ablative.stats.verdict import score


def checked_scorer(scoring: Scoring, baseline: Predicted) -> Scorer:
    """Raises InputError if H0 has no score from which a tolerance can be taken."""
    if isinstance(scoring.metric, Reported):
        return SeedScorer(scoring, baseline)
    if objection := scoring.metric.objection(baseline):
        raise InputError(f"metric: H0 cannot be scored, since {objection}.")
    scorer = Scorer(scoring, baseline)
    metric, error = scorer.metric, scorer.baseline_error
    if math.isnan(error):
        raise InputError(f"metric: H0 has no {metric.name} on these test rows.")
    if error < 0 and not math.isclose(metric.shown(error), metric.perfect, abs_tol=scorer.eps):
        raise InputError(
            f"metric: {metric.name} is {metric.shown(error):g} for H0 and {metric.perfect:g} for"
            f" the truth itself, yet {'higher' if metric.higher_is_better else 'lower'} is taken to"
            " be better. The truth must score best. For a scorer, check greater_is_better."
        )
    return scorer


def unscorable(metric: Metric, predicted: Predicted, kind: str, part: str) -> Scored | None:
    """A stage without which the metric has no value is required. A feature cannot be."""
    if not (objection := metric.objection(predicted)):
        return None
    if kind in {Kind.FEATURE, Kind.GROUP}:
        raise InputError(f"metric: '{part}' cannot be scored, since {objection}.")
    return Scored(verdict=Verdict.REQUIRED, note=objection)


def info_of(scorer: Scorer) -> MetricInfo:
    metric = scorer.metric
    return MetricInfo(
        name=metric.name,
        value=metric.shown(scorer.baseline_error),
        perfect=metric.perfect,
        higher_is_better=metric.higher_is_better,
        tolerance=scorer.tolerance,
        positive=metric.positive,
        given=metric.reads if scorer.truth.classes and not metric.key else None,
    )


def with_metric_rows(report: Report, stored: Predictions, further: Sequence[Metric]) -> Report:
    """With each variant by the deciding metric and by the `further` ones. Any others stay."""
    infos = {info.name: info for info in report.metrics}
    rows = {name: [row for row in report.by_metric if row.metric == name] for name in infos}
    rows[report.metric] = [by_metric(report.metric, row) for row in report.variants]
    for metric in further:
        infos[metric.name], rows[metric.name] = _by_other_metric(stored, metric, report.variants)
    by_metrics = [row for own in rows.values() for row in own]
    return replace(report, metrics=list(infos.values()), by_metric=by_metrics)


def _by_other_metric(
    stored: Predictions, metric: Metric, rows: Sequence[Contribution]
) -> tuple[MetricInfo, list[ByMetric]]:
    scorer = checked_scorer(stored.scoring.by(metric), stored.of(*BASELINE))
    scored: dict[tuple[str, str], Scored] = {}
    wanted = {row.key: row for row in rows}
    for series in stored.settings.series:  # in the order of the file
        if (key := (series.kind, series.part)) in wanted:
            predicted = stored.of(*key)
            required = unscorable(metric, predicted, *key)
            scored[key] = required or score(scorer, predicted, series.usage)
    return info_of(scorer), [by_metric(metric.name, row, scored.get(row.key, row)) for row in rows]
