"""The familiar scores that are shown beside the error."""

import numpy as np

from ablative.arrays import Array
from ablative.stats.losses import Truth, error


def familiar_scores(truth: Truth, rows: Array, predicted: Array) -> dict[str, dict[str, float]]:
    """For each target, its scores in its own units, pooled over the scored rows."""
    weights = truth.weights_of(rows)
    scores = _class_scores if truth.classes else _number_scores
    return {
        name: scores(
            truth.values[rows, block],
            predicted[:, block],
            np.ones(len(rows)) if weights is None else weights,
        )
        for name, block in zip(truth.names, truth.blocks, strict=True)
    }


def _number_scores(actual: Array, predicted: Array, weights: Array) -> dict[str, float]:
    residuals = (predicted - actual)[:, 0]
    rms = error("rms", residuals**2, weights)
    scores = {"rms": rms, "mae": error("mae", np.abs(residuals), weights)}
    centred = actual[:, 0] - np.average(actual[:, 0], weights=weights)
    if spread := error("rms", centred**2, weights):
        scores["r2"] = 1 - (rms / spread) ** 2
    return scores


def _class_scores(actual: Array, predicted: Array, weights: Array) -> dict[str, float]:
    """Of two classes the later in sorted order is the positive one; more are macro-averaged."""
    count = actual.shape[1]
    alone = Truth(actual, ["target"], [list(range(count))])
    scores = {m: error(m, alone.losses(m, predicted, actual), weights) for m in alone.metrics}
    scores["accuracy"] = 1 - scores.pop("error_rate")
    chosen = predicted.argmax(axis=1)
    present, called = weights @ actual, np.bincount(chosen, weights, count)
    hits = np.bincount(chosen, weights * actual[np.arange(len(chosen)), chosen], count)
    judged = [1] if count == 2 else np.flatnonzero(present + called).tolist()
    for name, base in (("precision", called), ("recall", present), ("f1", (called + present) / 2)):
        scores[name] = float(np.mean([hits[k] / base[k] if base[k] else 0.0 for k in judged]))
    if ranked := [k for k in judged if 0 < actual[:, k].sum() < len(actual)]:
        scores["auc"] = float(
            np.mean([_auc(actual[:, k], predicted[:, k], weights) for k in ranked])
        )
    return scores


def _auc(positive: Array, score: Array, weights: Array) -> float:
    # Computed here because it runs once per variant, where scikit-learn's checks dominate.
    level = np.unique(score, return_inverse=True)[1]
    pos, neg = np.bincount(level, weights * positive), np.bincount(level, weights * (1 - positive))
    return float(pos @ (np.cumsum(neg) - neg / 2) / (pos.sum() * neg.sum()))
