"""Splits are repeated under other seeds only where the seed makes a difference."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ablative.data.splits import Design, Split
from ablative.engine.engine import Engine, Work
from ablative.engine.names import altering_parts
from ablative.engine.variant import H0, Variant

HOLDOUT_SEEDS = 5
CLAIM_OF_REPEATS = re.compile(r", (with \d+ seeds|repeated \d+ times)")


def decide_seeds(engine: Engine) -> Design:
    """The design with a holdout repeated if a model is random, and without repeats alike."""
    study = engine.study
    altered = [part.variant for part in altering_parts(study)]
    if study.seeds_undecided:
        design = study.design.repeated(HOLDOUT_SEEDS)
        first = design.splits[0]
        may_vary = study.backend.is_seeded or engine.fit(first, H0, plain=True).drew_at_random
        models = [H0, *altered] if may_vary else altered
        if any(_differ(engine, model, [design.splits[:2]]) for model in models):
            return design
    elif repeats := _repeats(study.design):
        models = [H0, *altered]
        # Two fits are enough to show that most random models are random.
        trials = ([repeats[0][:2]], repeats)
        if not any(_differ(engine, model, splits) for splits in trials for model in models):
            return _once(study.design, repeats)
    return study.design


def _repeats(design: Design) -> list[list[Split]]:
    """The splits that have the same rows, if the design is one set of splits several times over."""
    by_test: dict[bytes, list[Split]] = {}
    for split in design.splits:
        by_test.setdefault(split.test.tobytes(), []).append(split)
    repeats = list(by_test.values())
    times = len(repeats[0])
    is_repeated = times > 1 and all(
        len(same) == times and len({split.train.tobytes() for split in same}) == 1
        for same in repeats
    )
    return repeats if is_repeated else []


def _differ(engine: Engine, variant: Variant, repeats: Sequence[Sequence[Split]]) -> bool:
    plain = not variant.alters  # the others take no shortcut anyway, and their fits are used again
    engine.compute(Work(split, [variant], plain=plain) for same in repeats for split in same)
    for same in repeats:
        first, *others = (engine.fit(split, variant, plain=plain).predictions for split in same)
        for other in others:
            if first is None or other is None:
                if first is not other:
                    return True
            elif engine.study.truth.moved(other - first).any():
                return True
    return False


def _once(design: Design, repeats: list[list[Split]]) -> Design:
    description, claims = CLAIM_OF_REPEATS.subn("", design.description)
    if not claims:
        description += f", of which {len(repeats)} distinct"
    splits = [same[0] for same in repeats]
    return replace(design, splits=splits, description=description, is_holdout=len(splits) == 1)
