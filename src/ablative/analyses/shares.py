"""Dividing the model's success among its parts, so that it adds up."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from ablative.analyses import share_pages
from ablative.analyses.contributions import Contributions
from ablative.analyses.games import Game, feature_players, games_of, listed_stages, stage_players
from ablative.analyses.payoffs import Ledger, blocks_of
from ablative.analyses.plan import Plan, works_for
from ablative.analyses.protocol import Analysis
from ablative.analyses.scoreboard import predict, scorer_for
from ablative.analyses.share_records import Played, Player, Share
from ablative.analyses.workload import Pace, Workload
from ablative.common.errors import InputError
from ablative.engine.engine import Engine
from ablative.engine.study import Study
from ablative.records.report import Report
from ablative.records.scores import Kind
from ablative.report.blocks import Answer, Section
from ablative.report.wording import counted
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.contrasts import ContrastScorer
from ablative.stats.seed_contrasts import contrasts_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMED_SUBSETS = 32


@dataclass(frozen=True, kw_only=True)
class Shares(Analysis):
    COLUMNS = ("kind", "part", *with_limits("contribution"), "share")

    games: list[Played]
    steps: list[Share]  # of each game in turn

    @classmethod
    def check(cls, study: Study) -> None:
        feature_players(study)
        listed_stages(study)

    @classmethod
    def forecast(cls, study: Study, plan: Plan) -> list[str]:
        lines = []
        for game in games_of(study, stage_players(study, plan)):
            count, splits = len(game.subsets), len(study.design.splits)
            most = "" if game.of_features else "up to "  # some may turn out to be required
            kinds = " and ".join(dict.fromkeys(f"{part.kind}s" for part in game.players))
            lines.append(
                f"Shares of the {kinds}:"
                f" {'sampled' if game.orders else 'exact'}, from {most}{count:,} subsets in"
                f" {counted(count * splits, 'fit')}."
            )
        return lines

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        study, fits, seconds, blocks = engine.study, 0, 0.0, 0
        for game in games_of(study, stage_players(study, plan)):
            own = len(game.subsets) * len(study.design.splits)
            each = _seconds_each(engine, game, pace) if game.of_features else pace.refit
            fits, seconds = fits + own, seconds + own * each
            blocks = max(blocks, len(blocks_of(study, game)))
        return Workload(fits, seconds, most_batches=blocks)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        scorer = contrasts_for(scorer_for(engine, engine.study.design))
        for game in _games(engine, plan):
            ledger = Ledger(engine, scorer, game)
            ledger.fill(engine, ledger.blocks[batch::count])

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        engine, scorer = table.board.engine, contrasts_for(table.board.scorer)
        deltas = {key: row.delta for key, row in table.rows.items() if row.trained}
        games = [_played(engine, scorer, g).anchored(scorer, deltas) for g in _games(engine, plan)]
        if not games:
            raise InputError("ablate.shares: there are no features, stages or settings to share.")
        return cls(games=games, steps=[row for game in games for row in game.shares(scorer)])

    def recomputed(self, stored: Predictions) -> Self:
        scorer, keys = stored.scorer, {(str(p.kind), p.part) for g in self.games for p in g.players}
        known = [key for key in stored.positions if key in keys]
        deltas = {key: scorer.compare(stored.of(*key)).delta for key in known}
        games = [game.anchored(scorer, deltas) for game in self.games]
        return replace(self, games=games, steps=[r for game in games for r in game.shares(scorer)])

    def section(self, report: Report) -> Section:
        return share_pages.section(report, self.games[0], self.steps)

    def more_sections(self, report: Report) -> dict[str, Section]:
        sections = {"build_up": share_pages.build_up_section(self.games[0])}
        for game in self.games[1:]:
            sections["stage_shares"] = share_pages.section(report, game, self.steps)
        return sections

    def plot(self, report: Report) -> "Figure":
        return share_pages.beside_deltas(report, self.games[0], self.steps)

    def more_plots(self, report: Report) -> dict[str, Callable[[], "Figure"]]:
        return {"build_up": partial(share_pages.build_up, report, self.games[0], self.steps)}

    def answers(self, report: Report) -> list[Answer]:
        return share_pages.answers(self.games[0], self.steps)


def _games(engine: Engine, plan: Plan) -> list[Game]:
    """A stage that the model cannot run without is no player, and is in every subset."""
    study = engine.study
    stages = stage_players(study, plan)
    engine.compute(works_for(study, [part.variant for part in stages]))
    return games_of(study, [p for p in stages if predict(engine, study.design.splits, p.variant)])


def _played(engine: Engine, scorer: ContrastScorer, game: Game) -> Played:
    payoffs, players = Ledger(engine, scorer, game).total(engine), []
    for part, influence in zip(game.players, payoffs.influence, strict=True):
        half_width, unseen_effect, luck_of_training = scorer.margins(influence)
        player = Player(
            kind=Kind(part.kind),
            part=part.name,
            half_width=half_width if math.isfinite(half_width) else None,
            unseen_effect=unseen_effect,
            luck_of_training=luck_of_training,
        )
        players.append(player)
    total = payoffs.losses[0] - payoffs.losses[-1]
    margins = scorer.margins(payoffs.influence.sum(axis=0))
    return Played(
        of_features=game.of_features,
        players=players,
        orders=game.orders,
        twins=game.twins,
        losses=payoffs.losses.tolist(),
        untrained=payoffs.untrained,
        has_clear_total=bool(total > margins.half_width + margins.luck_of_training),
    )


def _seconds_each(engine: Engine, game: Game, pace: Pace) -> float:
    """For one subset of the features on one split."""
    if len(game.players) == 1:
        return pace.refit
    middle, last = len(game.subsets) // 2, len(game.subsets) - 1
    gone = game.columns_gone(game.subsets.members(slice(middle, min(middle + TIMED_SUBSETS, last))))
    start = time.perf_counter()
    if engine.train_many(engine.study.design.splits[0], gone):
        return min(pace.drop, (time.perf_counter() - start) / len(gone))
    return pace.drop
