"""Probes: a few small fits that a model must reproduce before its stored fits are trusted.

They notice what no digest can, such as an environment variable, or a file that native code reads.
"""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from ablative.common.arrays import Array, even_sample
from ablative.common.errors import RunError
from ablative.data.splits import Split
from ablative.engine.engine import Engine
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.stats.losses import NOISE

FEWEST_ROWS, GROWTH, PREDICTED_ROWS = 256, 4, 2_000
QUICK_SECONDS = 0.1  # a fit that takes less can afford more rows
COLUMN_SETS, COLUMN_SETS_IF_SLOW, MOST_STAGES = 8, 2, 8
# For a model that is not deterministic.
ALIKE_TO_BE_SURE, MOST_TRIES, SCATTER_MARGIN = 3, 8, 1.5


@dataclass(frozen=True)
class Probe:
    split: Split
    variant: Variant  # without any substitute or setting, which each study brings along
    answer: Array | None  # None where the fit failed


def probes_of_h0(study: Study) -> list[Probe]:
    """H0, and variants in which each column and stage is missing once: a change may move only
    those."""
    probes, is_quick = _growing(study, H0)
    columns = range(len(study.names))
    sets = min(len(columns), COLUMN_SETS if is_quick else COLUMN_SETS_IF_SLOW)
    variants = [Variant(frozenset(columns[n::sets])) for n in range(sets)]
    for n in even_sample(len(study.stages), MOST_STAGES):
        variants.append(Variant(stages=frozenset({study.stages[n].path})))
    split = probes[0].split
    return [probes[-1], *(Probe(split, v, _answer(study, _fit(study, split, v))) for v in variants)]


def probes_of_change(study: Study, change: Variant) -> list[Probe]:
    return _growing(study, change)[0][-1:]


def stored_probe(study: Study, store: Path, change: Variant) -> Probe | None:
    """One of the study's real fits, if any is stored."""
    engine = Engine(study, Store(store))
    for split in study.design.splits:
        # A replacement or setting takes no shortcut. H0 may, but has a plain refit too.
        asked = engine if change else engine.without_shortcuts()
        for fit in asked.finished([split], change):
            return Probe(split, H0, _answer(study, fit))
    return None


def reproduces(study: Study, probe: Probe, change: Variant = H0) -> bool:
    """Exactly, or, if the model's own fits scatter, as closely as they agree with each other."""
    variant, answers = probe.variant.plus(change), []
    for _ in range(MOST_TRIES):
        answers.append(_answer(study, _fit(study, probe.split, variant)))
        gaps = [_distance(a, b) for a, b in combinations(answers, 2)]
        scatter = max(filter(np.isfinite, gaps), default=0.0)
        if min(_distance(probe.answer, a) for a in answers) <= NOISE + SCATTER_MARGIN * scatter:
            return True
        if len(answers) >= ALIKE_TO_BE_SURE and max(gaps) <= NOISE:
            break
    return False


def _growing(study: Study, change: Variant) -> tuple[list[Probe], bool]:
    """Probes on ever more rows, from the fewest on which the model learns, for as long as it is
    quick. Also, whether the first of them was."""
    train, rows = study.design.splits[0].train, study.trainable_rows
    test = rows[even_sample(len(rows), PREDICTED_ROWS)]
    order = np.random.default_rng(0).permutation(len(train))
    probes: list[Probe] = []
    size, is_quick = FEWEST_ROWS, False
    while True:
        split = Split(train[np.sort(order[:size])], test, 0, is_trial=True)
        fit, is_whole = (
            _fit(study, split, change),
            size >= len(train),
        )
        has_learnt = fit.predictions is not None and np.ptp(fit.predictions, axis=0).any()
        if has_learnt or is_whole:
            is_quick |= fit.seconds < QUICK_SECONDS
            probes.append(Probe(split, H0, _answer(study, fit)))
            if is_whole or fit.seconds >= QUICK_SECONDS:
                return probes, is_quick
        size *= GROWTH


def _fit(study: Study, split: Split, variant: Variant) -> Fit:
    try:
        return study.backend.trainer(split, None).train(variant, plain=True)
    except RunError:  # such as sys.exit on too few rows; if a real fit meets it too, that says so
        return Fit(None)


def _answer(study: Study, fit: Fit) -> Array | None:
    """The predictions in SDs of the target, and a classifier's own labels and ranks."""
    if fit.predictions is None:
        return None
    answer: Array = fit.predictions / study.truth.column_spreads
    said = study.truth.predicted(fit.predictions, fit.labels, fit.margins)
    return answer if said.labels is None else np.column_stack([answer, said.labels, said.ranks])


def _distance(one: Array | None, other: Array | None) -> float:
    if one is None or other is None:
        return 0.0 if one is other else np.inf
    return float(np.sqrt(np.mean((one - other) ** 2)))
