"""What Ablative sets on its own copy of a model: seeds, threads, and retraining."""

from numbers import Integral

from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from ablative.arrays import Estimator
from ablative.errors import InputError, cause
from ablative.models.presets import default_final_estimator
from ablative.parts import tree
from ablative.provenance import digest

LARGEST_SEED = 2**31 - 10**6  # leaves room to add any split's number


def private_copy(model: Estimator, threads: int) -> tuple[Estimator, list[str]]:
    """An unfitted copy in which everything retrains, and the paths that had been frozen."""
    thawed = [""] if isinstance(model, FrozenEstimator) else []
    model = model.estimator if thawed else model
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
        if isinstance(part, tree.STACKS) and part.final_estimator is None:
            part.final_estimator = default_final_estimator(is_classifier(part))
    if not hasattr(copy, "predict"):
        raise InputError(
            f"model: {type(copy).__name__} cannot predict. End it with a regressor or a classifier."
        )
    limit_threads(copy, threads)
    return copy, thawed


def limit_threads(estimator: Estimator, threads: int) -> None:
    for _, part in tree.walk(estimator):
        package = tree.package_of(part)
        takes_every_core = package in {"lightgbm", "xgboost"}
        if takes_every_core or (hasattr(part, "get_params") and getattr(part, "n_jobs", None)):
            part.n_jobs = threads
        if package == "lightgbm" and not {"verbose", "verbosity"} & part.get_params().keys():
            part.set_params(verbose=-1)


def _seed_holders(estimator: Estimator, root: str) -> list[tuple[str, object]]:
    holders = []
    for path, part in tree.walk(estimator, root):
        params = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        if not isinstance(params.get("random_state", ""), str):
            holders.append((path, part))
        for name, value in params.items():
            if (
                hasattr(value, "split")
                and hasattr(value, "random_state")
                and getattr(value, "shuffle", True)
            ):
                holders.append((tree.join(path, name), value))
    return holders


def is_seeded(estimator: Estimator) -> bool:
    return bool(_seed_holders(estimator, ""))


def seeded(estimator: Estimator, study_seed: int, split_number: int, root: str = "") -> Estimator:
    """A clone whose every `random_state` is its base plus the split's number."""
    copy = clone(estimator, safe=False)
    for path, holder in _seed_holders(copy, root):
        base = getattr(holder, "random_state", None)
        if not isinstance(base, Integral):
            base = int(digest(study_seed, tree.join(path, "random_state")), 16) % LARGEST_SEED
        holder.random_state = (int(base) + split_number) % 2**32  # type: ignore[attr-defined]
    return copy
