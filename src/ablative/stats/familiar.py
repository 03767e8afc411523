"""The familiar scores that are shown beside the study's own metric."""

import numpy as np

from ablative.common.arrays import Array
from ablative.records.scores import Scores
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted, Truth
from ablative.stats.metrics import formulas
from ablative.stats.metrics.base import Cases, Metric
from ablative.stats.metrics.row_losses import ERROR_RATE, LOG_LOSS, MAE, RMS
from ablative.stats.metrics.scores import defined_mean
from ablative.stats.seeds import SeedScorer


def familiar_scores(scorer: Scorer, scored: Predicted) -> Scores:
    """For each target, its scores in its own units, pooled over the scored rows."""
    if isinstance(scorer, SeedScorer):
        return {}
    truth, metric, scores = scorer.truth, scorer.metric, {}
    for target, (name, block) in enumerate(zip(truth.names, truth.blocks, strict=True)):
        classes = truth.classes and [truth.classes[target]]
        cases = scorer.cases
        if len(truth.names) > 1:
            cases = Cases(
                Truth(truth.values[:, block], [name], classes, truth.weights), cases.tests
            )
        if scored.labels is None:
            scores[name] = _number_scores(cases, Predicted(scored.values[:, block], None))
        else:
            said = Predicted(
                scored.values[:, block], scored.labels[:, [target]], scored.ranks[:, block]
            )
            scores[name] = _class_scores(cases, said, scored.labels[:, target], metric)
    return scores


def _number_scores(cases: Cases, said: Predicted) -> dict[str, float]:
    scores = {metric.name: metric.error(cases, said) for metric in (RMS, MAE)}
    explained = formulas.r2(cases.actual[:, 0], said.values[:, 0], cases.weights)[0]
    return scores if np.isnan(explained) else scores | {"r2": explained}


def _class_scores(cases: Cases, said: Predicted, chosen: Array, own: Metric) -> dict[str, float]:
    """For the metric's positive class, or else the later of two. More are macro-averaged."""
    actual, weights, count = cases.actual, cases.weights, cases.actual.shape[1]
    scores = {metric.name: metric.error(cases, said) for metric in (RMS, LOG_LOSS)}
    scores["accuracy"] = 1 - ERROR_RATE.error(cases, said)
    present, called = weights @ actual, np.bincount(chosen, weights, count)
    judged = [1] if count == 2 else np.flatnonzero(present + called).tolist()
    if own.positive is not None:
        judged = [[str(c) for c in (cases.truth.classes or [])[0]].index(own.positive)]
    for formula in (formulas.precision, formulas.recall, formulas.f1):
        found = [formula(actual[:, k], (chosen == k).astype(float), weights)[0] for k in judged]
        scores[formula.__name__] = float(np.mean(np.nan_to_num(found)))  # 0 where undefined
    if own.key == "auc":  # as the study has it, averaged over splits
        area = own.shown(own.error(cases, said))
    else:
        areas = [formulas.auc(actual[:, k], said.ranks[:, k], weights)[0] for k in judged]
        area = defined_mean(areas)
    return scores if np.isnan(area) else scores | {"auc": area}
