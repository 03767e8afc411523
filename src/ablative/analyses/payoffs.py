"""Training and scoring a game's subsets, a block at a time.

Only a block's losses and its part in each player's influence are stored, never its predictions.
The blocks depend on the game alone, so neither cores nor batches can change a number.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ablative.analyses.games import Game
from ablative.analyses.scoreboard import predict
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.common.arrays import Array
from ablative.common.errors import RunError
from ablative.data.splits import Split
from ablative.engine.engine import Engine, ShortcutMismatch, Work
from ablative.engine.store import Scratch, block_key, record_key
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit
from ablative.stats.contrasts import ContrastScorer, Pooled

MOST_BLOCKS = 64
SMALLEST_BLOCK, SMALLEST_CHEAP_BLOCK = 4, 256  # subsets
WORTH_A_WORKER = 3  # blocks; the two at the ends cost next to nothing
BLOCKS_FOR_A_CHECK = 5  # of those that are trained at once, against a refit
CELLS_AT_A_TIME, FEWEST_AT_A_TIME = 1 << 22, 4  # of predictions; subsets


@dataclass(frozen=True)
class Payoffs:
    """Of one block, or of a whole game."""

    losses: Array  # of each subset
    influence: Array  # pooled, with a row for each player
    untrained: int  # how many of the subsets stand at the mean model for lack of their own


class Declined(Exception):
    """The subsets have to be trained one by one."""


def blocks_of(study: Study, game: Game) -> list[slice]:
    """The empty and the full subset are a block each, since no shortcut is for them."""
    count, is_cheap = len(game.subsets), game.of_features and study.backend.has_cheap_drops
    size = max(SMALLEST_CHEAP_BLOCK if is_cheap else SMALLEST_BLOCK, math.ceil(count / MOST_BLOCKS))
    return [slice(*ends) for ends in pairwise([0, *range(1, count - 1, size), count - 1, count])]


class Ledger:
    """A game's blocks in the store."""

    def __init__(self, engine: Engine, scorer: ContrastScorer, game: Game) -> None:
        self._scorer, self._game, self.blocks = scorer, game, blocks_of(engine.study, game)
        # For the progress meter, which counts an experiment's runs one by one.
        self._splits = 0 if engine.study.is_experiment else len(engine.study.design.splits)
        self._digest = _digest(engine, scorer, game)

    def fill(self, engine: Engine, blocks: Sequence[slice]) -> None:
        """Train those that the store lacks."""
        missing = [block for block in blocks if engine.store.block(self._key(block)) is None]
        engine.expect(sum(map(self._fits, missing)))
        count = min(engine.workers, math.ceil(len(missing) / WORTH_A_WORKER))
        turns = [missing[n::count] for n in range(count)]
        engine.map(partial(Ledger._train, self), turns)

    def total(self, engine: Engine) -> Payoffs:
        self.fill(engine, self.blocks)
        losses, influence, untrained = [], np.zeros(()), 0
        for block in self.blocks:
            if isinstance(found := engine.store.block(self._key(block)), ShortcutMismatch):
                raise found
            if not isinstance(found, Payoffs):
                raise RunError(f"Fits have been lost from {engine.store.folder}. Run again.")
            losses.append(found.losses)
            influence, untrained = influence + found.influence, untrained + found.untrained
        return Payoffs(np.concatenate(losses), influence, untrained)

    def _train(self, engine: Engine, blocks: Sequence[slice]) -> None:
        trainer = _BlockTrainer(engine, self._scorer, self._game)
        for block in blocks:
            try:
                engine.store.put_block(self._key(block), trainer.payoffs(block))
            except ShortcutMismatch as mismatch:
                # Kept, since the job that reads the blocks checks none of them again.
                engine.store.put_block(self._key(block), mismatch)
                raise
            engine.expect(0)

    def _fits(self, block: slice) -> int:
        return int(block.stop - block.start) * self._splits

    def _key(self, block: slice) -> bytes:
        return block_key(self._digest + repr(block).encode(), self._fits(block))


def _digest(engine: Engine, scorer: ContrastScorer, game: Game) -> bytes:
    """Unlike a fit, a block depends on the metric too: on its code, and on what it says."""
    study = engine.study
    fits = [engine.key(split, H0, plain=False) for split in study.design.splits]
    players = [part.variant.key for part in game.players], game.orders, game.twins
    metric = scorer.metric.name, scorer.rules.recalibrate, Fingerprint(study.own_metrics).digest
    known = scorer.pooled_h0, *([] if study.is_experiment else [scorer.pooled_mean_model])
    scores = [array.tobytes() for pooled in known for array in pooled]
    return record_key(repr((fits, players, metric, scores)).encode())


class _BlockTrainer:
    """Keeps the work that subsets share on each split, from one block to the next."""

    def __init__(self, engine: Engine, scorer: ContrastScorer, game: Game) -> None:
        splits = engine.study.design.splits
        self._splits, self._engine = splits, engine.for_search(len(splits))
        self._scratch = Scratch(engine.store)
        # An experiment's runs are dear and small, so they are kept. Its failures stop the study.
        if not engine.study.is_experiment:
            self._splits = [replace(split, is_trial=True) for split in splits]  # which may fail
            self._engine = self._engine.with_store(self._scratch)
        self._scorer, self._game = scorer, game
        self._random = np.random.default_rng(engine.study.options.seed)
        self._untrained, self._blocks_to_a_check = 0, 0

    def payoffs(self, block: slice) -> Payoffs:
        subsets, losses, influence = self._game.subsets, [], np.zeros(())
        self._untrained, step = 0, CELLS_AT_A_TIME // self._scorer.baseline.values.size
        starts = range(block.start, block.stop, max(FEWEST_AT_A_TIME, step))
        self._blocks_to_a_check -= 1
        for start, stop in pairwise([*starts, block.stop]):
            members = subsets.members(slice(start, stop))
            try:
                pooled = self._at_once(members)
            except Declined:
                pooled = self._one_by_one(members)
            self._scratch.clear()
            losses.append(pooled.errors)
            influence = influence + subsets.weights(slice(start, stop)) @ pooled.influence
        return Payoffs(np.concatenate(losses), influence, self._untrained)

    def _at_once(self, members: Array) -> Pooled:
        if not self._game.of_features or members.all() or not members.any():
            raise Declined
        scorer, by_split = self._scorer, self._predictions(members)
        if scorer.metric.key == "rms":
            pooled = scorer.pooled_rms(by_split)
            if not np.isfinite(pooled.errors).all():
                raise Declined
            return pooled
        each = np.concatenate(list(by_split)).transpose(2, 0, 1).copy()
        return self._joined([scorer.pooled(scorer.truth.predicted(values)) for values in each])

    def _predictions(self, members: Array) -> Iterator[Array]:
        gone = self._game.columns_gone(members)
        checked, chosen = (self._random.integers(len(own)) for own in (self._splits, members))
        for number, split in enumerate(self._splits):
            many = self._engine.train_many(split, gone)
            if many is None or many.predictions is None:
                raise Declined
            if self._blocks_to_a_check <= 0 and number == checked:
                one = replace(many, predictions=many.predictions[:, :, chosen])
                self._hold_against_refit(split, members[chosen], one)
                self._blocks_to_a_check = BLOCKS_FOR_A_CHECK
            yield many.predictions

    def _hold_against_refit(self, split: Split, members: Array, fit: Fit) -> None:
        """The engine does that with any fit that is in doubt."""
        variant = self._game.variant(members)
        self._scratch.put(self._engine.key(split, variant, plain=False), replace(fit, doubted=True))
        self._engine.fit(split, variant)
        self._scratch.clear()

    def _one_by_one(self, members: Array) -> Pooled:
        if self._game.of_features and not members.any():
            return self._scorer.pooled_mean_model
        variants = [self._game.variant(row) for row in members]
        self._engine.settle([Work(split, variants) for split in self._splits])
        each = (predict(self._engine, self._splits, variant) for variant in variants)
        return self._joined([self._scorer.pooled(own) if own else None for own in each])

    def _joined(self, each: list[Pooled | None]) -> Pooled:
        """Where there is no model, or no score for it, one is left with the mean model."""
        self._untrained += sum(own is None for own in each)
        errors, influence = zip(*(o or self._scorer.pooled_mean_model for o in each), strict=True)
        return Pooled(np.concatenate(errors), np.vstack(influence))
