"""Intervals for weighted sums of an experiment's variants, which have seeds in place of splits."""

from functools import cached_property

import numpy as np

from ablative.common.arrays import Array
from ablative.stats.contrasts import ContrastScorer, Margins, Pooled
from ablative.stats.interval import Scorer
from ablative.stats.losses import Predicted
from ablative.stats.seeds import SeedScorer


class SeedContrastScorer(SeedScorer, ContrastScorer):
    """A variant's influence is its loss on each example of each seed."""

    def pooled(self, predicted: Predicted) -> Pooled:
        scores = self._by_seed(predicted)
        losses = -scores if self.metric.higher_is_better else scores
        return Pooled(np.array([self.metric.distance(float(scores.mean()))]), losses.reshape(1, -1))

    @cached_property
    def pooled_h0(self) -> Pooled:
        return self.pooled(self.baseline)

    def margins(self, influence: Array) -> Margins:
        sums = influence.reshape(self.fits, -1)
        varying = sums if self.ignores_seed else self._scores
        noise = self._noise(sums, [varying], float(np.abs(sums).max()))
        return Margins(max(noise.half_width(self.rules.tail), self.eps), 0.0, 0.0)


def contrasts_for(scorer: Scorer) -> ContrastScorer:
    kind = SeedContrastScorer if isinstance(scorer, SeedScorer) else ContrastScorer
    return kind(scorer.scoring, scorer.own_baseline)
