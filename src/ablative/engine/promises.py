"""What a shortcut promises about its predictions, and how to hold it to that."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ablative.data.splits import Split
from ablative.engine.variant import Fit
from ablative.stats.losses import NOISE, Truth

# A sound shortcut fails one trial less than half of the time, however few the rows or the trees.
SEED_TRIALS = 20
SEED_MARGIN = 1.5  # times the squared distance between two refits
FitOn = Callable[[Split], Fit]  # one variant, by one method


class Promise(StrEnum):
    """From the strongest to the weakest."""

    DIGITS = "same-digits"
    OPTIMUM = "optimum"
    DISTRIBUTION = "same-distribution"


@dataclass(frozen=True)
class Terms:
    promise: Promise = Promise.DIGITS
    slack: float = NOISE  # how far from the refit a prediction may be, in SDs of the target
    to_optimum: bool = False  # whether that refit's solvers get a tight tolerance

    @property
    def looseness(self) -> tuple[int, float]:
        return list(Promise).index(self.promise), self.slack

    def refit_splits(self, split: Split) -> list[Split]:
        """The refits that a check needs, unless it finds cause for more."""
        split = replace(split, to_optimum=True) if self.to_optimum else split
        return [split, _reseeded(split, 1)] if self.promise == Promise.DISTRIBUTION else [split]

    def are_kept(self, truth: Truth, split: Split, quick: FitOn, refit: FitOn) -> bool:
        if self.promise != Promise.DISTRIBUTION:
            return agree(truth, quick(split), refit(self.refit_splits(split)[0]), self.slack)
        trials = (_reseeded(split, 2 * trial) for trial in range(SEED_TRIALS))
        return any(
            self._is_within_seed_noise(truth, quick(own), *map(refit, self.refit_splits(own)))
            for own in trials
        )

    def _is_within_seed_noise(self, truth: Truth, quick: Fit, same_seed: Fit, other: Fit) -> bool:
        """Whether it is about as close to a refit under another seed as its own refit is."""
        if quick.predictions is None or same_seed.predictions is None or other.predictions is None:
            return False
        distance = truth.squared(quick.predictions - other.predictions).mean()
        noise = truth.squared(same_seed.predictions - other.predictions).mean()
        return bool(distance <= SEED_MARGIN * noise) or agree(truth, quick, same_seed, self.slack)


def loosest(several: Iterable[Terms]) -> Terms:
    """What is left of the promises of shortcuts that are taken together."""
    several = [Terms(), *several]
    weakest = max(several, key=lambda terms: terms.looseness)
    return Terms(
        weakest.promise,
        max(terms.slack for terms in several),
        any(terms.to_optimum for terms in several),
    )


def agree(truth: Truth, quick: Fit, real: Fit, slack: float = NOISE) -> bool:
    if quick.predictions is None or real.predictions is None:
        return False
    if not (np.abs(real.predictions - quick.predictions) <= slack * truth.column_spreads).all():
        return False
    if real.margins is not None and quick.margins is not None:
        scale = slack * np.maximum(1, np.abs(real.margins))
        if not (np.abs(real.margins - quick.margins) <= scale).all():
            return False
    if quick.labels is None and real.labels is None:
        return True
    ours = np.asarray(truth.predicted(quick.predictions, quick.labels).labels)
    theirs = np.asarray(truth.predicted(real.predictions, real.labels).labels)
    # A row that is within the slack of a threshold may fall on either side.
    on_the_edge = math.ceil(slack * len(ours)) if slack > NOISE else 0
    return bool(np.count_nonzero(ours != theirs) <= on_the_edge)


def _reseeded(split: Split, step: int) -> Split:
    return replace(split, number=split.number + step)
