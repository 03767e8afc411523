"""What Ablative sets on its own copy of a model: seeds, threads, and retraining."""

import re
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from ablative.backends.sklearn.delivering import as_trained
from ablative.backends.sklearn.parts import boosters, tree
from ablative.backends.sklearn.parts.containers.ensemble import STACKS
from ablative.backends.sklearn.parts.paths import join
from ablative.backends.sklearn.presets import default_final_estimator
from ablative.common.arrays import Estimator
from ablative.common.errors import InputError, cause
from ablative.runtime.provenance import digest

SEEDS = 2**32
LARGEST_SEED = 2**31 - 10**6  # leaves room to add any split's number
SEED_NAME = re.compile(r"(?!n_|num_)(\w+_)?(seed|random_state)")  # `n_seed` would be a count
THREADS_NAME = re.compile(r"(n|num|max)_?(jobs|threads?|workers|cores|cpus)|threads|thread_count")


def private_copy(model: Estimator, threads: int) -> tuple[Estimator, list[str]]:
    """An unfitted copy in which everything retrains, and the paths that had been frozen."""
    thawed = [""] if isinstance(model, FrozenEstimator) else []
    model = as_trained(model.estimator if thawed else model)
    boosters.let_catboost_be_cloned()
    try:
        copy = clone(model)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"model: it cannot be cloned ({cause(error)}). Inherit from BaseEstimator, and keep "
            "each argument of __init__ unchanged under its own name."
        ) from None
    while frozen := [(p, e) for p, e in tree.walk(copy) if isinstance(e, FrozenEstimator)]:
        path, wrapper = frozen[0]
        if copy.get_params().get(path) is not wrapper:
            raise InputError(f"model: the FrozenEstimator at '{path}' does not retrain. Unwrap it.")
        copy.set_params(**{path: clone(wrapper.estimator)})
        thawed.append(path)
    for _, part in tree.walk(copy):
        if isinstance(part, STACKS) and part.final_estimator is None:
            part.final_estimator = default_final_estimator(is_classifier(part))
    if not hasattr(copy, "predict"):
        raise InputError(
            f"model: {type(copy).__name__} cannot predict. End it with a regressor or a classifier."
        )
    limit_threads(copy, threads)
    return copy, thawed


def limit_threads(estimator: Estimator, threads: int) -> None:
    for _, part in tree.walk(estimator):
        names = [
            name
            for name, value in _params(part).items()
            if THREADS_NAME.fullmatch(name) and _is_whole(value) and value
        ]
        # A booster takes every core unless it is told otherwise.
        names += [
            *boosters.names_for(part, "num_threads")[:1],
            *boosters.given(part, "num_threads"),
        ]
        for name in names:
            _set(part, name, threads)
        boosters.keep_quiet(part)


def is_seeded(estimator: Estimator) -> bool:
    return bool(_seeds(estimator, ""))


def seeded(estimator: Estimator, study_seed: int, split_number: int, root: str = "") -> Estimator:
    """A clone whose every seed is its base plus the split's number."""
    copy = clone(estimator, safe=False)
    for path, holder, name, given in _seeds(copy, root):
        base = int(given) if _is_whole(given) else base_seed(study_seed, join(path, name))
        _set(holder, name, (base + split_number) % SEEDS)
    return copy


def base_seed(study_seed: int, place: str) -> int:
    """For a seed that the user left open. Each place has its own."""
    return int(digest(study_seed, place), 16) % LARGEST_SEED


def _seeds(estimator: Estimator, root: str) -> list[tuple[str, Any, str, Any]]:
    """Each seed's holder with its path, then the seed's name and value."""
    seeds = []
    for path, part in tree.walk(estimator, root):
        params = _params(part)
        seeds += [(path, part, name, params.get(name)) for name in _seed_names(part, params)]
        for name, value in params.items():
            is_splitter = hasattr(value, "split") and getattr(value, "shuffle", True)
            for seed in _seed_names(value, getattr(value, "__dict__", {})) if is_splitter else []:
                seeds.append((join(path, name), value, seed, getattr(value, seed)))
    return seeds


def _seed_names(holder: Any, params: dict[str, Any]) -> list[str]:
    generators = np.random.RandomState | np.random.Generator
    names = [
        name
        for name, value in params.items()
        if SEED_NAME.fullmatch(name)
        # By convention only `random_state` takes a number in the place of a generator.
        and (
            _is_whole(value)
            or value is None
            or (name == "random_state" and isinstance(value, generators))
        )
    ]
    if aliases := boosters.names_for(holder, "seed"):  # a second name would overrule the user's
        main = list(boosters.given(holder, "seed")) or aliases[:1]
        return [*main, *(name for name in names if name not in aliases)]
    return names


def _params(part: Estimator) -> dict[str, Any]:
    return dict(part.get_params(deep=False)) if hasattr(part, "get_params") else {}


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _set(holder: Any, name: str, value: int) -> None:
    if boosters.library_of(holder):  # which keep some settings outside their attributes
        holder.set_params(**{name: value})
    else:
        setattr(holder, name, value)
