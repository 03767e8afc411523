"""How fair a test the scored rows give a part, going by its inputs."""

from functools import cached_property

from ablative.analyses.coded import coded_categories
from ablative.analyses.rarity import PLENTY, Rarity
from ablative.analyses.scoreboard import Scoreboard, Series
from ablative.engine.variant import H0, Variant
from ablative.records.scores import Scored, Verdict
from ablative.stats.interval import FEW_TEST_ROWS
from ablative.stats.verdict import LITTLE_USED, Usage

MOST_ROWS = 0.5  # of its input, which a stage in common use changes
SPARE = 1.3  # new rows may hold a rare value less often


class Usages:
    def __init__(self, board: Scoreboard) -> None:
        self.board, self.study = board, board.study
        self.coded = frozenset(coded_categories(self.study, board.scorer))
        self._rarity = Rarity(self.study.frame, board.scorer.rows)
        # A set must not clear a feature that its own test could not, nor fail for an unused one.
        self._little_used, self._unused = set[int](), set[int]()

    def note(self, variant: Variant, row: Scored) -> None:
        """Remember how a feature fared alone."""
        if len(variant.columns) == 1 and not (variant.stages or variant.alters):
            if row.verdict == Verdict.NO_EFFECT:
                self._unused |= variant.columns
            elif row.note.startswith(LITTLE_USED):
                self._little_used |= variant.columns

    def series(self, kind: str, part: str, variant: Variant) -> Series:
        inputs = self.study.backend.inputs_changed(variant)
        columns, paths = inputs.columns, inputs.stages
        if len(columns) + len(paths) > 1:
            columns -= self._unused - self.coded
        varying = min(map(self._rarity.varying_rows, columns), default=PLENTY)
        scarcity = max(map(self._rarity.scarcity, columns), default=1.0)
        alone = len(columns) == 1 and self.board.scorer.scored_rows >= FEW_TEST_ROWS
        usage = Usage(
            common=varying == PLENTY
            and all(self._changed_shares.get(path, 0) >= MOST_ROWS for path in paths),
            growth_to_common=SPARE * PLENTY / max(varying, 1) if varying < PLENTY else None,
            rare=scarcity > 1 or not self._little_used.isdisjoint(columns),
            scarcity=scarcity if alone else 1.0,
            coded=not self.coded.isdisjoint(columns),
            fits_may_agree=not self.board.scorer.rules.can_repeat,  # leave-one-out
        )
        return Series(kind, part, self.board.everywhere(variant), usage)

    @cached_property
    def _changed_shares(self) -> dict[str, float]:
        return self.board.engine.fit(self.board.splits[0], H0, plain=True).changed_shares
