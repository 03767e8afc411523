"""What the games gave, and the shares that follow from that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ablative.records.scores import Kind
from ablative.stats.interval import Scorer
from ablative.stats.shapley import Subsets, subsets_for


@dataclass(frozen=True, kw_only=True)
class Share:
    kind: Kind
    part: str
    contribution: float
    contribution_low: float
    contribution_high: float
    share: float = math.nan  # of its game's total, if that is a gain


@dataclass(frozen=True, kw_only=True)
class Player:
    """With the terms of its interval that come from the test rows and the refitting."""

    kind: Kind
    part: str
    half_width: float | None  # None if nothing is known of the noise
    unseen_effect: float
    luck_of_training: float


@dataclass(frozen=True, kw_only=True)
class Played:
    """One game, with all that is needed to work out its shares again."""

    of_features: bool
    players: list[Player]
    orders: list[list[int]]  # none if every subset was trained
    twins: list[list[int]]
    untrained: int  # how many subsets count as the mean model, for lack of their own
    has_clear_total: bool  # the interval of the total is above zero
    losses: list[float]  # each subset's distance from a perfect score

    @cached_property
    def _subsets(self) -> Subsets:
        if not self.orders and len(self.losses) != 2 ** len(self.players):
            raise ValueError("the shares lack some subsets")
        return subsets_for(len(self.players), self.orders, self.twins)

    @property
    def total(self) -> float:
        return self.losses[0] - self.losses[-1]

    @property
    def deltas(self) -> dict[tuple[str, str], float]:
        """What is lost without each player alone."""
        pairs = zip(self.players, self._subsets.all_but, strict=True)
        return {(p.kind, p.part): self.losses[number] - self.losses[-1] for p, number in pairs}

    def anchored(self, scorer: Scorer, deltas: Mapping[tuple[str, str], float]) -> Self:
        """With the losses of those subsets whose predictions the results hold taken from them."""
        losses = [*self.losses[:-1], scorer.baseline_error]
        for player, number in zip(self.players, self._subsets.all_but, strict=True):
            if (key := (player.kind, player.part)) in deltas:
                losses[number] = scorer.baseline_error + deltas[key]
        if self.of_features:
            losses[0] = scorer.mean_error
        return replace(self, losses=losses)

    def shares(self, scorer: Scorer) -> list[Share]:
        """From the largest down."""
        losses, rows = np.array(self.losses), []
        values = self._subsets.values(losses).tolist()
        by_sampling = self._subsets.sampling_margins(losses, scorer.rules.tail)
        for player, value, sampling in zip(self.players, values, by_sampling, strict=True):
            half_width = math.hypot(player.half_width or math.inf, sampling)
            row = Share(
                kind=player.kind,
                part=player.part,
                contribution=value,
                contribution_low=value - half_width - player.luck_of_training,
                contribution_high=value + half_width + player.unseen_effect,
                share=value / self.total if self.total > scorer.eps else math.nan,
            )
            rows.append(row)
        # Rounding must not decide which of two twins comes first.
        return sorted(rows, key=lambda row: -round(row.contribution / scorer.eps))
