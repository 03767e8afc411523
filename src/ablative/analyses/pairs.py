"""Whether two parts stand in for each other, or need each other."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations, islice
from typing import Self

from ablative.analyses.association import TWINS, associated_clusters
from ablative.analyses.contributions import Contributions, score_parts
from ablative.analyses.games import STAGE_PLAYERS
from ablative.analyses.plan import Plan, works_for
from ablative.analyses.protocol import Analysis
from ablative.analyses.scoreboard import Series
from ablative.analyses.workload import Pace, Workload, share_of
from ablative.common.errors import InputError
from ablative.engine.engine import Engine, Work
from ablative.engine.names import Part, PartNames
from ablative.engine.study import Study
from ablative.engine.variant import is_within
from ablative.records.report import Report
from ablative.records.scores import Kind
from ablative.report.blocks import Cell, Section, Table
from ablative.report.wording import spoken, with_interval
from ablative.results.predictions import Predictions
from ablative.results.tables import with_limits
from ablative.stats.contrasts import ContrastScorer
from ablative.stats.interval import Scorer
from ablative.stats.seed_contrasts import contrasts_for

KEY, KIND = "ablate.pairs", "pair"
LEADING, MOST_ASSOCIATED = 5, 20  # parts; pairs
Two = tuple[Part, Part]
Named = tuple[str, str]  # a kind and a name


class Reading(StrEnum):
    SUBSTITUTES = "substitutes"
    COMPLEMENTS = "complements"
    UNCLEAR = "unclear"


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The numbers are NaN if one of the three models could not be trained."""

    first: str
    second: str
    interaction: float = math.nan  # the delta without both, less the two single deltas
    interaction_low: float = math.nan
    interaction_high: float = math.nan
    reading: Reading


@dataclass(frozen=True, kw_only=True)
class Pairs(Analysis):
    COLUMNS = ("first", "second", *with_limits("interaction"), "reading")

    kinds: list[list[str]]  # of each pair's parts
    steps: list[Pair]

    @classmethod
    def check(cls, study: Study) -> None:
        ablate = study.options.ablate
        if ablate.pairs is True and not (ablate.features or ablate.stages or study.settings):
            raise InputError(f"{KEY}: true takes the leading parts, so they must be dropped too.")
        _listed(study)

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        study, leading = engine.study, math.comb(min(LEADING, len(plan.parts)), 2)
        pairs = len(_listed(study)) or leading + len(_associated(study, plan))
        fits = pairs * len(study.design.splits)
        return Workload(fits, fits * pace.drop, most_batches=pairs)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        pairs = _listed(engine.study) or _chosen(score_parts(engine, plan), plan)
        engine.compute(share_of(_works(engine.study, pairs), batch, count))

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        board, pairs = table.board, _listed(table.study) or _chosen(table, plan)
        if pairs:
            board.engine.settle(_works(table.study, pairs))
        variants = {
            _series_of(*map(_named, two)): two[0].variant.plus(two[1].variant) for two in pairs
        }
        for part in (part for two in pairs for part in two if _named(part) not in table.rows):
            variants[_series_of(_named(part))] = part.variant
        for series, variant in variants.items():
            board.score(Series(*series, board.everywhere(variant)))
        unread = [Pair(first=a.name, second=b.name, reading=Reading.UNCLEAR) for a, b in pairs]
        kinds = [[str(part.kind) for part in two] for two in pairs]
        return cls(kinds=kinds, steps=unread)._scored(board.predictions(), board.scorer)

    def recomputed(self, stored: Predictions) -> Self:
        return self._scored(stored, stored.scorer)

    def _scored(self, stored: Predictions, h0: Scorer) -> Self:
        scorer = contrasts_for(h0)
        steps = [
            _measured(stored, scorer, (first, pair.first), (second, pair.second))
            for pair, (first, second) in zip(self.steps, self.kinds, strict=True)
        ]
        return replace(self, steps=steps)

    def section(self, report: Report) -> Section:
        if not self.steps:
            return Section("Pairs", ["The model has no two parts that could be paired."])
        rows = [
            [
                Cell(f"{spoken(first, pair.first)} and {spoken(second, pair.second)}"),
                Cell(pair.reading),
                Cell(with_interval(pair, "interaction"), pair.interaction),
            ]
            for pair, (first, second) in zip(self.steps, self.kinds, strict=True)
        ]
        paragraphs = [
            "What is lost without both parts, beyond the sum of what is lost without each? Above"
            " zero they are substitutes: each covers for the other. Below zero they are"
            " complements: each is worth more when the other is there."
        ]
        if report.metric == "rms" and any(p.reading == Reading.COMPLEMENTS for p in self.steps):
            paragraphs.append(
                "RMS is a square root, so even two unrelated strong parts are mild complements by"
                " it. By the metric mse they are not."
            )
        if any(math.isnan(pair.interaction) for pair in self.steps):
            paragraphs.append("A blank means that the model cannot run without one, or both.")
        return Section("Pairs", paragraphs, Table(["Pair", "Reading", "Interaction"], rows))


def _measured(stored: Predictions, scorer: ContrastScorer, first: Named, second: Named) -> Pair:
    singles = [own if own in stored.positions else _series_of(own) for own in (first, second)]
    one, other, both = (
        scorer.pooled(stored.of(*series)) if series in stored.positions else None
        for series in (*singles, _series_of(first, second))
    )
    pair = Pair(first=first[1], second=second[1], reading=Reading.UNCLEAR)
    if one is None or other is None:
        return pair
    if both is None:  # the model needs one of the two, and either will do
        return replace(pair, reading=Reading.SUBSTITUTES)
    interaction, influence = (
        (without_both - without_one) - (without_other - with_both)
        for without_both, without_one, without_other, with_both in zip(
            both, one, other, scorer.pooled_h0, strict=True
        )
    )
    value, margin = float(interaction[0]), sum(scorer.margins(influence[0]))
    reading = Reading.SUBSTITUTES if value > 0 else Reading.COMPLEMENTS
    return replace(
        pair,
        interaction=value,
        interaction_low=value - margin,
        interaction_high=value + margin,
        reading=reading if abs(value) > margin else Reading.UNCLEAR,
    )


def _named(part: Part) -> Named:
    return part.kind, part.name


def _series_of(*removed: Named) -> Named:
    """The name of the predictions of a model that has no row among the contributions."""
    return KIND, json.dumps([f"{kind}:{name}" for kind, name in removed], ensure_ascii=False)


def _works(study: Study, pairs: list[Two]) -> list[Work]:
    variants = (v for a, b in pairs for v in (a.variant, b.variant, a.variant.plus(b.variant)))
    return works_for(study, list(dict.fromkeys(variants)))


def _listed(study: Study) -> list[Two]:
    given, names, pairs = study.options.ablate.pairs, PartNames(study), []
    for first, second in given if isinstance(given, list) else []:
        pairs.append((names.part(first, KEY), names.part(second, KEY)))
        if _overlap(*pairs[-1]):
            raise InputError(f"{KEY}: '{first}' and '{second}' overlap. Pair two separate parts.")
    return _distinct(pairs)


def _chosen(table: Contributions, plan: Plan) -> list[Two]:
    """The associated features, and every two of the parts with the largest deltas."""
    kinds = {Kind.FEATURE, *STAGE_PLAYERS}
    parts = [part for part in plan.parts if part.kind in kinds and table.row(part).trained]
    leading = sorted(parts, key=lambda part: -table.row(part).delta)[:LEADING]
    separate = (two for two in combinations(leading, 2) if not _overlap(*two))
    return _distinct([*_associated(table.study, plan), *separate])


def _associated(study: Study, plan: Plan) -> list[Two]:
    """Twins first, since a large cluster has more pairs than are worth training."""
    features = {min(p.variant.columns): p for p in plan.parts if p.kind == Kind.FEATURE}

    def pairs_within(strictness: int) -> Iterator[Two]:
        for cluster in associated_clusters(study.frame, strictness) if features else []:
            yield from combinations([features[c] for c in cluster if c in features], 2)

    found = (
        two
        for strictness in (TWINS, 0)
        for two in islice(pairs_within(strictness), MOST_ASSOCIATED)
    )
    return _distinct(list(found))[:MOST_ASSOCIATED]


def _distinct(pairs: list[Two]) -> list[Two]:
    first_of: dict[frozenset[Part], Two] = {}
    for two in pairs:
        first_of.setdefault(frozenset(two), two)
    return list(first_of.values())


def _overlap(first: Part, second: Part) -> bool:
    """Whether removing one removes some of the other, or no model can lack both."""
    a, b = first.variant, second.variant
    if a.clash(b) or a.columns & b.columns or a.plus(b) in {a, b}:
        return True
    return any(is_within(x, y) or is_within(y, x) for x in a.stages for y in b.stages)
