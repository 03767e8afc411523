"""How often an experiment's interval holds the true delta, and its advice gives a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.special import ndtr

from ablative.records.scores import Verdict
from ablative.stats.interval import Rules, Scoring
from ablative.stats.losses import Predicted, Truth
from ablative.stats.seeds import SeedScorer, reported_metrics

TRIALS = 2_000
SEEDS = 3, 5, 10
COVERAGE, SETTLED = 0.95, 0.7  # the stated rates
ALLOWANCE = 3  # standard errors of the simulation
TOLERANCE, EXAMPLES = 0.01, 300


@dataclass(frozen=True)
class Case:
    name: str
    draw: Callable  # H0's scores and the variant's, as seeds by examples, and the true delta
    is_promised: bool = True


def normal_numbers(random, seeds, delta=0.01):
    shared = random.normal(0.8, 0.03, (seeds, 1))
    h0, variant = shared + random.normal(0, 0.01, (2, seeds, 1))
    return h0, variant - delta, delta


def only_the_variant_varies(random, seeds):
    return np.full((seeds, 1), 0.8), random.normal(0.79, 0.01, (seeds, 1)), 0.01


def accuracy_as_a_number(random, seeds):
    """Of a fixed test set of 50, on which only 4 examples are in doubt. Ties are common."""
    h0, variant = (46 + random.binomial(4, chance, (seeds, 1)) for chance in (0.8, 0.7))
    return h0 / 50, variant / 50, 4 * 0.1 / 50


def some_seeds_diverge(random, seeds):
    h0, variant, delta = normal_numbers(random, seeds)
    return h0, variant - 0.3 * (random.random((seeds, 1)) < 0.1), delta + 0.03


def right_or_wrong(by_seed, by_run, by_example, drop=0.1, examples=EXAMPLES, skill=1.5):
    """An example is right if a sum of normal effects, of these SDs, is above zero."""

    def draw(random, seeds):
        ease = random.normal(skill, 1, examples)
        own = random.normal(0, by_seed, (2, seeds, 1)) + random.normal(
            0, by_example, (2, 1, examples)
        )
        h0, variant = ease + own + random.normal(0, by_run, (2, seeds, examples))
        spread = math.hypot(1, by_seed, by_run, by_example)
        return h0 > 0, variant > drop, ndtr(skill / spread) - ndtr((skill - drop) / spread)

    return draw


def heavy_tailed_losses(random, seeds):
    hardness = random.normal(-1, 1, EXAMPLES) + random.normal(0, 0.3, (2, 1, EXAMPLES))
    noise = random.normal(0, 0.05, (2, seeds, 1)) + random.normal(0, 0.3, (2, seeds, EXAMPLES))
    h0, variant = np.exp(hardness + noise)
    return -h0, -1.2 * variant, 0.2 * math.exp(-1 + (1 + 2 * 0.3**2 + 0.05**2) / 2)


CASES = [
    Case("Numbers: normal noise", normal_numbers),
    Case("Numbers: only the variant uses its seed", only_the_variant_varies),
    Case("Numbers: an accuracy with many ties", accuracy_as_a_number),
    Case("Numbers: one seed in ten diverges", some_seeds_diverge, is_promised=False),
    Case("Right or wrong: noise mostly from seeds", right_or_wrong(0.3, 0.3, 0.05)),
    Case("Right or wrong: noise mostly from examples", right_or_wrong(0.01, 0.1, 0.5)),
    Case("Right or wrong: both", right_or_wrong(0.07, 0.3, 0.3)),
    Case("Right or wrong: 40 examples", right_or_wrong(0.07, 0.3, 0.3, examples=40)),
    Case("Right or wrong: the seed is ignored", right_or_wrong(0, 0, 0.3)),
    Case("Right or wrong: about 2 examples change", right_or_wrong(0, 0, 0, drop=0.05)),
    Case("Heavy-tailed losses", heavy_tailed_losses),
]


def scored(h0, variant):
    row, (metric,) = np.zeros(1, dtype=int), reported_metrics(["score"], [True])
    truth = Truth(np.zeros((1, 1)), ["score"], None)
    scoring = Scoring(Rules(tolerance=TOLERANCE), metric, truth, [], [row] * len(h0))
    own, other = (Predicted(np.reshape(one, (-1, 1)).astype(float), None) for one in (h0, variant))
    return SeedScorer(scoring, own).scored(other)


def coverage(case, seeds, trials):
    random = np.random.default_rng([seeds, *case.name.encode()])
    draws = (case.draw(random, seeds) for _ in range(trials))
    rows = ((scored(h0, variant), delta) for h0, variant, delta in draws)
    return np.mean([row.delta_low <= delta <= row.delta_high for row, delta in rows])


def settled(seeds, trials):
    """The share of open verdicts that the advised seeds settle, and how many there were."""
    random, outcomes = np.random.default_rng(seeds), []
    for _ in range(trials):
        delta = random.uniform(-TOLERANCE, 3 * TOLERANCE)
        h0, variant, _ = normal_numbers(random, seeds, delta)
        if advised := scored(h0, variant).seeds_to_settle:
            more = normal_numbers(random, advised - seeds, delta)
            again = scored(np.vstack([h0, more[0]]), np.vstack([variant, more[1]]))
            outcomes.append(again.verdict != Verdict.INCONCLUSIVE)
    return np.mean(outcomes), len(outcomes)


def holds(rate, stated, trials):
    return rate >= stated - ALLOWANCE * math.sqrt(stated * (1 - stated) / trials)


def run(trials: int, cores: int) -> bool:
    tasks = (delayed(coverage)(case, seeds, trials) for case in CASES for seeds in SEEDS)
    rates = np.reshape(Parallel(cores)(tasks), (len(CASES), len(SEEDS)))
    print(f"| Coverage in {trials:,} trials | " + " | ".join(f"{n} seeds" for n in SEEDS) + " |")
    print("|---" * (len(SEEDS) + 1) + "|")
    passed = True
    for case, own in zip(CASES, rates, strict=True):
        print(f"| {case.name} | " + " | ".join(f"{rate:.1%}" for rate in own) + " |")
        passed &= not case.is_promised or holds(own.min(), COVERAGE, trials)
    advice = [settled(seeds, trials) for seeds in SEEDS]
    print("| Open verdicts that the advised seeds settle | ", end="")
    print(" | ".join(f"{rate:.0%}" for rate, _ in advice) + " |")
    return bool(passed and all(holds(rate, SETTLED, count) for rate, count in advice))
