"""Shapley values, as weighted sums of the losses of subsets. docs/shares.md has the method.

Subsets are numbered by size, so the first is empty and the last holds every player.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import comb

from ablative.common.arrays import Array
from ablative.stats.interval import t_quantile

FEWEST_DRAWS, UNSEEN_DRAWS = 4, 2
MOST_TURNS = 6  # enough for twins of two and of three at once
AT_A_TIME = 4_096  # subsets
Twins = Sequence[Sequence[int]]


class Subsets:
    """The subsets to train, and what the loss of each counts for."""

    def __init__(self, players: int, packed: Array) -> None:
        self.players, self.packed = players, packed  # a bit for each player

    def __len__(self) -> int:
        return len(self.packed)

    def members(self, chosen: slice) -> Array:
        """A row of flags for each subset."""
        return np.unpackbits(self.packed[chosen], axis=1, count=self.players).astype(bool)

    @property
    def all_but(self) -> Array:
        """For each player, the number of the subset that lacks only that one."""
        return np.arange(len(self) - 1 - self.players, len(self) - 1)

    def weights(self, chosen: slice) -> Array:
        """Players by subsets."""
        raise NotImplementedError

    def values(self, losses: Array) -> Array:
        """How much each player lowers the loss. They add up to the first loss less the last."""
        raise NotImplementedError

    def sampling_margins(self, losses: Array, tail: float) -> Array:
        """The half-width of each value's interval that is due to the choice of subsets."""
        return np.zeros(self.players)


class EverySubset(Subsets):
    def __init__(self, players: int) -> None:
        numbers = np.arange(2**players, dtype=">u4")
        flags = np.unpackbits(numbers.view(np.uint8).reshape(-1, 4), axis=1)[:, -players:]
        super().__init__(players, _by_size(np.packbits(flags, axis=1))[0])

    def weights(self, chosen: slice) -> Array:
        members = self.members(chosen).T
        others = members.sum(axis=0) - members
        return np.asarray(np.where(members, -1, 1) / self.players / comb(self.players - 1, others))

    def values(self, losses: Array) -> Array:
        pieces = (slice(start, start + AT_A_TIME) for start in range(0, len(self), AT_A_TIME))
        return np.asarray(np.sum([self.weights(own) @ losses[own] for own in pieces], axis=0))


class SampledSubsets(Subsets):
    """Those that arise as the players join one by one, in some random orders.

    A draw is an order, its reverse, and both again with twins in each other's places.
    """

    def __init__(self, orders: Sequence[Sequence[int]], twins: Twins) -> None:
        self._draws, players = len(orders), len(orders[0])
        self._orders = np.array([one for order in orders for one in _related(order, twins)])
        sizes, alone = np.arange(players + 1)[:, None], np.eye(players, dtype=bool)
        joined = [np.packbits(np.argsort(order) < sizes, axis=1) for order in self._orders]
        packed, numbers = _by_size(
            np.vstack([np.packbits(alone, axis=1), np.packbits(~alone, axis=1), *joined])
        )
        self._alone = numbers[:players]
        self._paths = numbers[2 * players :].reshape(len(self._orders), players + 1)
        super().__init__(players, packed)

    @cached_property
    def _weights(self) -> sparse.csc_array:
        ones, shape = np.ones(self._orders.size), (self.players, len(self))
        before, after = (
            sparse.csc_array((ones, (self._orders.ravel(), subsets.ravel())), shape=shape)
            for subsets in (self._paths[:, :-1], self._paths[:, 1:])
        )
        return (before - after) / len(self._orders)

    def weights(self, chosen: slice) -> Array:
        return np.asarray(self._weights[:, chosen].toarray())

    def values(self, losses: Array) -> Array:
        return np.asarray(self._by_draw(losses).mean(axis=0))

    def sampling_margins(self, losses: Array, tail: float) -> Array:
        """A player that others cover for gains much only when it comes early, which a few draws
        may never show. So the spread counts further draws, in which it comes first and last."""
        as_first, as_last = losses[0] - losses[self._alone], losses[self.all_but] - losses[-1]
        gains = np.vstack([self._by_draw(losses), *[(as_first + as_last) / 2] * UNSEEN_DRAWS])
        squares = np.square(gains - self.values(losses)).sum(axis=0)
        return np.asarray(t_quantile(self._draws - 1, tail) * np.sqrt(squares) / self._draws)

    def _by_draw(self, losses: Array) -> Array:
        by_place = -np.diff(losses[self._paths], axis=1)
        by_player = np.take_along_axis(by_place, np.argsort(self._orders, axis=1), axis=1)
        return np.asarray(by_player.reshape(self._draws, -1, self.players).mean(axis=1))


def subsets_for(players: int, orders: Sequence[Sequence[int]], twins: Twins) -> Subsets:
    """All of them, if no orders were drawn."""
    return SampledSubsets(orders, twins) if orders else EverySubset(players)


def least_budget(players: int, turns: int = 1) -> int:
    """The fewest subsets that give an interval, where twins take this many turns."""
    sampled = 2 * players + FEWEST_DRAWS * _subsets_in_a_draw(players, turns) + 2
    return int(min(2**players, sampled))


def affordable_twins(players: int, twins: Twins, budget: int) -> list[list[int]]:
    """Those that can take each other's places within the budget, the smallest sets first."""
    taken: list[list[int]] = []
    for group in sorted(twins, key=len):
        turns = _turns([*taken, group])
        if turns <= MOST_TURNS and least_budget(players, turns) <= budget:
            taken.append(list(group))
    return taken


def drawn_orders(
    players: int, twins: Twins, budget: int, random: np.random.Generator
) -> list[list[int]]:
    draws = (budget - 2 * players - 2) // _subsets_in_a_draw(players, _turns(twins))
    return [random.permutation(players).tolist() for _ in range(draws)]


def _subsets_in_a_draw(players: int, turns: int) -> int:
    """At most, and without the empty and the full one."""
    return 2 * turns * (players - 1)


def _turns(twins: Twins) -> int:
    return math.lcm(*map(len, twins))


def _related(order: Sequence[int], twins: Twins) -> Iterator[Array]:
    turned, successor = np.array(order), np.arange(len(order))
    for group in twins:
        successor[list(group)] = np.roll(group, 1)
    for _ in range(_turns(twins)):
        yield from (turned, turned[::-1])
        turned = successor[turned]


def _by_size(packed: Array) -> tuple[Array, Array]:
    """The distinct subsets in order of size, and the number among them of each given one."""
    rows = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    sizes = np.bitwise_count(packed[firsts]).sum(axis=1)
    order = np.argsort(sizes, kind="stable")
    return packed[firsts[order]], np.argsort(order)[places]
