"""How long a model takes once it is warm: a first fit also pays for imports and caches."""

from collections.abc import Iterable
from dataclasses import replace

from ablative.engine.engine import Engine
from ablative.engine.variant import H0, Fit, Variant

# A model that takes longer than this many seconds is not fitted again just to be timed.
QUICK = 0.03
QUICK_FOR_OWN_CODE = 2.0  # which may import a whole library in its first fit
TIMING_FITS = 2  # in one process, so that the second is warm


def timed_fit(engine: Engine, variant: Variant = H0) -> Fit:
    """The plain refit on the first split, with the least times of the variant's refits."""
    study = engine.study
    splits = study.design.splits
    first = engine.fit(splits[0], variant, plain=True)
    fits = [first, *engine.finished(splits[1:], variant)]
    limit = QUICK_FOR_OWN_CODE if study.backend.runs_users_code else QUICK
    one_was_warm = sum(fit.fit_seconds is not None for fit in fits) > engine.workers
    if not (one_was_warm or study.is_experiment) and min(fit.seconds for fit in fits) < limit:
        trial = splits[0].trained_on(splits[0].train)
        again = (replace(trial, number=len(splits) + n) for n in range(TIMING_FITS))
        fits += [engine.fit(split, variant, plain=True) for split in again]
    return replace(
        first,
        fit_seconds=least(fit.fit_seconds for fit in fits),
        predict_seconds=least(fit.predict_seconds for fit in fits),
    )


def least(seconds: Iterable[float | None]) -> float | None:
    """Whatever disturbs a timing makes it longer, so the least is the truest."""
    return min((value for value in seconds if value is not None), default=None)
