"""The paired comparison of an experiment's scores. docs/experiments.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from ablative.common.arrays import Array
from ablative.records.experiment import MOST_SEEDS
from ablative.records.report import AUTO_OF_ERROR
from ablative.records.scores import Scored, Verdict
from ablative.stats.advice import CHANCE
from ablative.stats.interval import Comparison, Scorer, Scoring, Spread, t_quantile
from ablative.stats.losses import NOISE, Predicted
from ablative.stats.metrics.base import Metric

CEILINGS = 1.0, 100.0  # of a share, and of a percentage
UNSEEN_EXAMPLES = 2  # as large as the largest change that was seen, which the sample may lack
ROUNDING_VARIANCE = 1 / 6  # of the difference of two scores, in squared steps
FINEST_DIVISION, OFF_STEP = 20, 1e-3  # of the least gap between scores; and the slack, in steps
SAME_ON_EVERY_SEED = "the same score on every seed"


@dataclass(frozen=True, kw_only=True)
class Reported(Metric):
    """A score that the user's code works out. Rows that it has no score for hold NaN."""

    column: int


def reported_metrics(names: Sequence[str], higher_is_better: Sequence[bool]) -> list[Metric]:
    pairs = enumerate(zip(names, higher_is_better, strict=True))
    return [Reported(name=name, higher_is_better=higher, column=n) for n, (name, higher) in pairs]


@dataclass(frozen=True)
class Noise:
    """The variance of a mean over seeds and examples."""

    seeds: int
    of_one_seed: float  # infinite where nothing is known of it
    examples: int = 1
    of_examples: float = 0.0  # what no number of seeds would average away

    def half_widths(self, seeds: Array | int, tail: float) -> Array:
        """Each part has its own t quantile, since a few seeds say little of their spread."""
        by_seeds = stdtrit(seeds - 1, 1 - tail) * np.sqrt(self.of_one_seed / seeds)
        by_examples = t_quantile(max(self.examples - 1, 1), tail) * math.sqrt(self.of_examples)
        return np.asarray(np.hypot(by_seeds, by_examples))

    def half_width(self, tail: float) -> float:
        return float(self.half_widths(self.seeds, tail))


class SeedScorer(Scorer):
    """In place of predictions it holds scores: a row for each example of each seed."""

    def __init__(self, scoring: Scoring, baseline: Predicted, choices: int = 1) -> None:
        """With several `choices`, the examples' part of an interval holds for so many at once."""
        assert isinstance(scoring.metric, Reported)
        tail = scoring.rules.tail
        self._widening = float(ndtri(tail / choices) / ndtri(tail)) ** 2
        self.scoring, self.truth, self.rules = scoring, scoring.truth, scoring.rules
        self.rows, self.fits = scoring.rows, len(scoring.tests)
        self.baseline = self.own_baseline = baseline
        self._column = scoring.metric.column
        self._scores = self._by_seed(baseline)
        self.scored_rows = self._scores.shape[1]
        self.metric = replace(scoring.metric, perfect=self._perfect(scoring.metric))
        self.baseline_error = self.metric.distance(float(self._scores.mean()))

    @property
    def examples(self) -> int | None:
        return self.scored_rows if self.scored_rows > 1 else None

    @property
    def baseline_by_seed(self) -> list[float]:
        return list(self._scores.mean(axis=1).tolist())

    @property
    def baseline_sd(self) -> float:
        return self._sd(self._scores)

    @property
    def ignores_seed(self) -> bool:
        return not self._varies(self._scores)

    @cached_property
    def eps(self) -> float:
        return NOISE * (float(np.abs(self._scores).mean()) or NOISE)

    @cached_property
    def tolerance(self) -> float:
        setting = self.rules.tolerance
        if isinstance(setting, str):
            share = AUTO_OF_ERROR if setting == "auto" else float(setting.removesuffix("%")) / 100
            setting = share * abs(self.baseline_error)
        return max(setting, self.eps)

    def error_interval(self, predicted: Predicted) -> tuple[float, float]:
        scores = self._by_seed(predicted)
        half_width = self._noise(scores, [scores], _range(scores)).half_width(self.rules.tail)
        return float(scores.mean()) - half_width, float(scores.mean()) + half_width

    def compare(self, predicted: Predicted, scarcity: float = 1.0) -> Comparison:
        return self._compared(predicted)[0]

    def scored(self, predicted: Predicted, *, is_h0: bool = False) -> Scored:
        """All that the tables say of one variant's scores."""
        found, noise = self._compared(predicted)
        verdict, note = self._judge(found)
        row = Scored(
            verdict=verdict,
            note=note,
            error=found.value,
            delta=found.delta,
            delta_low=found.low,
            delta_high=found.high,
            relative=found.relative,
            sd=found.sd,
            fold_deltas=found.fold_deltas,
        )
        if is_h0:
            return replace(row, verdict=Verdict.NO_EFFECT, note="", delta_low=0.0, delta_high=0.0)
        if verdict != Verdict.INCONCLUSIVE or math.isinf(found.high):
            return row
        seeds = self._seeds_to_settle(found.delta, noise)
        by_examples = seeds is None and noise.of_examples > noise.of_one_seed / MOST_SEEDS
        limit = "examples" if by_examples else "seeds"
        return replace(row, limited_by=limit, seeds_to_settle=seeds)

    def _judge(self, found: Comparison) -> tuple[Verdict, str]:
        if math.isinf(found.high):
            return Verdict.INCONCLUSIVE, SAME_ON_EVERY_SEED
        if not found.moved_fits:
            return Verdict.NO_EFFECT, ""
        if found.high < self.tolerance:
            return Verdict.HARMFUL if found.high < 0 else Verdict.REMOVABLE, ""
        if found.low > 0:
            return Verdict.NEEDED, "beyond tolerance" if found.low > self.tolerance else ""
        return Verdict.INCONCLUSIVE, ""

    def _compared(self, predicted: Predicted) -> tuple[Comparison, Noise]:
        scores = self._by_seed(predicted)
        losses = self._scores - scores if self.metric.higher_is_better else scores - self._scores
        moved = np.abs(losses) > self.eps
        largest = self._largest(losses) if moved.any() else _range(scores)
        noise, tail = self._noise(losses, [self._scores, scores], largest), self.rules.tail
        delta, half_width = float(losses.mean()), noise.half_width(tail)
        spread = Spread(
            by_rows=0.0,
            by_fits=half_width,
            row_variance=noise.of_examples,
            fit_variance=noise.of_one_seed / self.fits,
            effective_rows=self.scored_rows,
            quantile=t_quantile(self.fits - 1, tail),
        )
        comparison = Comparison(
            value=float(scores.mean()),
            delta=delta,
            low=delta - half_width,
            high=delta + half_width,
            relative=delta / max(abs(self.baseline_error), self.eps),
            sd=self._sd(scores),
            fold_deltas=losses.mean(axis=1).tolist(),
            moved_fits=int(moved.any(axis=1).sum()),
            effective_moved_rows=float(moved.any(axis=0).sum()),
            spread=spread,
            unseen_effect=0.0,
        )
        return comparison, noise

    def _noise(self, values: Array, models: list[Array], largest: float) -> Noise:
        """Of the mean of `values`, which are these models' scores or their differences.

        `largest` is how much one example may count for.
        """
        seeds, examples = values.shape
        of_one_seed = float(values.mean(axis=1).var(ddof=1))
        if examples == 1:
            if not any(map(self._varies, models)):
                return Noise(seeds, math.inf)
            # Scores that come in steps, as an accuracy does, can tie by chance.
            step = max(_step(np.concatenate(models), self.eps), self.eps)
            return Noise(seeds, max(of_one_seed, ROUNDING_VARIANCE * step**2))
        # Seeds and examples are crossed. Their interaction is in both variances and counts once.
        by_example = values.mean(axis=0)
        residuals = values - by_example - values.mean(axis=1, keepdims=True) + values.mean()
        interaction = float((residuals**2).sum()) / ((seeds - 1) * (examples - 1))
        of_one_example = max(float(by_example.var(ddof=1)) - interaction / seeds, 0.0)
        unseen = UNSEEN_EXAMPLES * (largest / examples) ** 2
        of_examples = self._widening * (of_one_example / examples + unseen)
        return Noise(seeds, of_one_seed, examples, of_examples)

    def _seeds_to_settle(self, delta: float, noise: Noise) -> int | None:
        """The fewest in all that are likely to give a verdict, though delta moves on the way."""
        seeds = np.arange(self.fits + 1, MOST_SEEDS + 1)
        half_widths = noise.half_widths(seeds, self.rules.tail)
        moves = np.maximum(np.sqrt(noise.of_one_seed * (1 / self.fits - 1 / seeds)), self.eps)
        # The verdict stays open while delta is between these two.
        ends = self.tolerance - half_widths, half_widths
        below, above = (ndtr((end - delta) / moves) for end in ends)
        enough = seeds[above - below <= 1 - CHANCE]
        return int(enough[0]) if len(enough) else None

    def _by_seed(self, predicted: Predicted) -> Array:
        """Seeds by examples. A number is one example."""
        column = predicted.values[:, self._column]
        return np.asarray(column[~np.isnan(column)].reshape(self.fits, -1))

    def _largest(self, changes: Array) -> float:
        """The most that an example departs from the usual change, or else that change itself."""
        departure = float(np.abs(changes - np.median(changes)).max())
        return departure if departure > self.eps else float(np.abs(changes).max())

    def _sd(self, scores: Array) -> float:
        return float(scores.mean(axis=1).std(ddof=1)) if self._varies(scores) else 0.0

    def _varies(self, scores: Array) -> bool:
        return bool(np.ptp(scores, axis=0).max() > self.eps)

    def _perfect(self, metric: Metric) -> float:
        """What a share of tolerance is measured from: a ceiling if that is nearer than 0."""
        if metric.higher_is_better and self._scores.min() >= 0:
            ceiling = next((top for top in CEILINGS if self._scores.max() <= top), math.inf)
            if self._scores.mean() > ceiling / 2:
                return ceiling
        return 0.0


def _range(scores: Array) -> float:
    """Where every example has one score, as when all are right, that score's size stands in."""
    return float(np.ptp(scores) or np.abs(scores).max() or 1.0)


def _step(scores: Array, rounding: float) -> float:
    """The step between the values that the scores can take, or 0 if they show none."""
    gaps = np.diff(np.unique(scores))
    if not len(gaps := gaps[gaps > rounding]):
        return 0.0
    steps = gaps.min() / np.arange(1, FINEST_DIVISION + 1)
    counts = gaps / steps[:, None]
    fitting = steps[(np.abs(counts - counts.round()) < OFF_STEP).all(axis=1)]
    return float(fitting.max(initial=0.0))
