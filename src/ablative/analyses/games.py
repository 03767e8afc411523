"""Who shares in the model's success, and which subsets of them are trained."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from ablative.analyses.association import TWINS, associated_clusters
from ablative.analyses.plan import Plan
from ablative.analyses.subsets import Stream, random_for
from ablative.common.arrays import Array
from ablative.common.errors import InputError
from ablative.config.shares import SharesSpec
from ablative.engine.names import Part, PartNames
from ablative.engine.study import Study
from ablative.engine.variant import H0, Variant
from ablative.records.scores import Kind
from ablative.stats import shapley

BUDGET, BUDGET_FOR_LEAST_SQUARES, BUDGET_FOR_EACH_PLAYER = 512, 4_096, 18  # subsets
MOST_PLAYERS = 3_000
STAGE_PLAYERS = frozenset({Kind.STAGE, Kind.MEMBER, Kind.SETTING})


@dataclass(frozen=True)
class Game:
    players: list[Part]
    of_features: bool  # they hold all the features between them, and nothing else
    orders: list[list[int]]  # none if every subset is trained
    twins: list[list[int]]

    @cached_property
    def subsets(self) -> shapley.Subsets:
        return shapley.subsets_for(len(self.players), self.orders, self.twins)

    def variant(self, members: Array) -> Variant:
        """The model that has only the flagged players."""
        return H0.plus(*(part.variant for part in compress(self.players, ~members)))

    def columns_gone(self, members: Array) -> Array:
        """From rows of flags for the players that stay, rows of flags for the columns that go."""
        return np.asarray(~members[:, self._player_of_column])

    @cached_property
    def _player_of_column(self) -> list[int]:
        owners = {c: n for n, part in enumerate(self.players) for c in part.variant.columns}
        return [owners[column] for column in range(len(owners))]


def feature_players(study: Study) -> list[Part]:
    """Raises InputError unless each feature belongs to one player, and the budget suits them."""
    names = PartNames(study)
    groups = _groups(study, names) if _spec(study).players == "groups" else []
    grouped = H0.plus(*(group.variant for group in groups)).columns
    alone = [name for position, name in enumerate(study.names) if position not in grouped]
    if (count := len(groups) + len(alone)) > MOST_PLAYERS:
        raise InputError(
            f"ablate.shares: {count:,} players is past the limit of {MOST_PLAYERS:,}. Put the"
            " features into groups, and set players to 'groups'."
        )
    _budget(study, count, BUDGET)
    return [*groups, *(names.features[name] for name in alone)]


def listed_stages(study: Study) -> list[Part]:
    """Those that the user chose as players, if any."""
    given, key = _spec(study).stages, "ablate.shares.stages"
    parts = PartNames(study).parts(given, key) if isinstance(given, list) else []
    for part in parts:
        if part.kind not in STAGE_PLAYERS:
            raise InputError(
                f"{key}: '{part.name}' is a {part.kind}, not a stage, member or setting."
            )
    return parts


def stage_players(study: Study, plan: Plan) -> list[Part]:
    """Of two settings that no model can have together, the first."""
    players: list[Part] = []
    for part in plan.parts if _spec(study).stages is True else listed_stages(study):
        if part.kind in STAGE_PLAYERS and not any(part.variant.clash(p.variant) for p in players):
            players.append(part)
    return players


def games_of(study: Study, stages: list[Part]) -> list[Game]:
    """That of the features and that of these stages, unless it has no players."""
    sides = (feature_players(study), True), (stages, False)
    return [_game(study, players, of_features) for players, of_features in sides if players]


def _game(study: Study, players: list[Part], of_features: bool) -> Game:
    is_cheap = of_features and study.backend.has_cheap_drops
    budget = _budget(study, len(players), BUDGET_FOR_LEAST_SQUARES if is_cheap else BUDGET)
    if 2 ** len(players) <= budget:
        return Game(players, of_features, [], [])
    twins = _twins(study, players) if of_features else []
    twins = shapley.affordable_twins(len(players), twins, budget)
    orders = shapley.drawn_orders(len(players), twins, budget, random_for(study, Stream.SHARES))
    return Game(players, of_features, orders, twins)


def _spec(study: Study) -> SharesSpec:
    given = study.options.ablate.shares
    return given if isinstance(given, SharesSpec) else SharesSpec()


def _budget(study: Study, players: int, default: int) -> int:
    budget = _spec(study).budget or max(default, BUDGET_FOR_EACH_PLAYER * players)
    if budget < (least := shapley.least_budget(players)):
        raise InputError(
            f"ablate.shares.budget: {players:,} parts need at least {least:,} subsets, not"
            f" {budget:,}. Raise it, or have fewer players."
        )
    return budget


def _groups(study: Study, names: PartNames) -> list[Part]:
    """Those that hold only features."""
    groups = [g for g in names.groups.values() if g.variant == Variant(g.variant.columns)]
    if not groups:
        raise InputError(
            "ablate.shares.players is 'groups', but there is no group of features. Name some"
            " under ablate.groups (in Python, feature_groups)."
        )
    for one, other in combinations(groups, 2):
        if common := one.variant.columns & other.variant.columns:
            raise InputError(
                f"ablate.shares.players: the groups '{one.name}' and '{other.name}' both hold"
                f" '{study.names[min(common)]}', so their shares would not add up. Keep it in one."
            )
    return groups


def _twins(study: Study, players: list[Part]) -> list[list[int]]:
    """Sets of players that are nearly the same feature."""
    columns = (part.variant.columns for part in players)
    player_of = {min(own): n for n, own in enumerate(columns) if len(own) == 1}
    clusters = associated_clusters(study.frame, TWINS)
    twins = ([player_of[c] for c in cluster if c in player_of] for cluster in clusters)
    return [group for group in twins if len(group) > 1]
