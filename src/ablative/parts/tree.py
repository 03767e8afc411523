"""Finding the way around a nested estimator. Paths are scikit-learn's parameter paths."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn import ensemble
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import FeatureUnion, Pipeline

from ablative.arrays import Estimator
from ablative.parts.adapters import Fill, Select

TARGET_TRANSFORM = "target_transform"
VOTES = (ensemble.VotingRegressor, ensemble.VotingClassifier)
STACKS = (ensemble.StackingRegressor, ensemble.StackingClassifier)
ENSEMBLES = VOTES + STACKS
KNOWN_PACKAGES = frozenset({"sklearn", "ablative", "lightgbm", "xgboost"})


@dataclass(frozen=True)
class Stage:
    kind: str  # stage or member
    name: str
    path: str
    label: str  # what it is, for people
    is_branch: bool = False  # of a ColumnTransformer, so its columns pass through without it


def join(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(f"{ancestor}__")


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def package_of(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def grids(estimator: Estimator) -> list[dict[str, Any]]:
    """A search's parameter grids; none for anything else."""
    grid = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", []))
    return [grid] if isinstance(grid, dict) else list(grid)


def is_search(estimator: Estimator) -> bool:
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def candidates(search: Estimator) -> Iterator[tuple[str, Estimator]]:
    """The estimators that a search may put in place, each with its path from the search."""
    for grid in grids(search):
        for key, values in grid.items():
            listed = values if isinstance(values, list | tuple) else []
            yield from ((join("estimator", key), value) for value in listed if is_estimator(value))


def children(estimator: Estimator) -> list[tuple[str, Any]]:
    """What the estimator passes features to, by name. Includes "drop" and "passthrough"."""
    if isinstance(estimator, Pipeline):
        return list(estimator.steps)
    if isinstance(estimator, ColumnTransformer):
        return [
            *(branch[:2] for branch in estimator.transformers),
            ("remainder", estimator.remainder),
        ]
    if isinstance(estimator, FeatureUnion):
        return list(estimator.transformer_list)
    if not hasattr(estimator, "get_params"):
        return []
    members = estimator.estimators if isinstance(estimator, ENSEMBLES) else []
    params = estimator.get_params(deep=False)
    if isinstance(estimator, TransformedTargetRegressor):
        del params["transformer"]
    return [*members, *((name, value) for name, value in params.items() if is_estimator(value))]


def walk(estimator: Estimator, path: str = "") -> Iterator[tuple[str, Estimator]]:
    """Every estimator that could be trained, this one first."""
    if not is_estimator(estimator):
        return
    yield path, estimator
    on_target = (
        [("transformer", estimator.transformer)]
        if isinstance(estimator, TransformedTargetRegressor)
        else []
    )
    for name, child in [*children(estimator), *candidates(estimator), *on_target]:
        yield from walk(child, join(path, name))


def packages_in(models: list[Estimator]) -> set[str]:
    return {package_of(part) for model in models for _, part in walk(model)}


def final_estimator(estimator: Estimator, path: str = "") -> tuple[str, Estimator]:
    """The estimator at the end of any pipelines, target transforms and searches."""
    if isinstance(estimator, Pipeline):
        name, child = estimator.steps[-1]
    elif isinstance(estimator, TransformedTargetRegressor):
        name, child = "regressor", estimator.regressor
    elif is_search(estimator):
        name, child = "estimator", estimator.estimator
    else:
        return path, estimator
    return final_estimator(child, join(path, name))


def list_stages(estimator: Estimator) -> list[Stage]:
    """Every stage and member, outermost first."""
    stages = list(_stages(estimator, "", {}))
    transforms = [stage for stage in stages if stage.path.endswith(TARGET_TRANSFORM)]
    members = [stage.path for stage in stages if stage.kind == "member"]
    if transforms and (
        len(transforms) == 1 or not any(is_within(transforms[0].path, m) for m in members)
    ):
        main = transforms[0]
        stages[stages.index(main)] = Stage(main.kind, TARGET_TRANSFORM, main.path, main.label)
    return stages


def _stages(estimator: Estimator, path: str, searched: dict[str, Estimator]) -> Iterator[Stage]:
    searched = searched | {join(path, key): value for key, value in candidates(estimator)}
    if isinstance(estimator, TransformedTargetRegressor) and (
        how := estimator.func or estimator.transformer
    ):
        name = join(path, TARGET_TRANSFORM)
        yield Stage("stage", name, name, getattr(how, "__name__", type(how).__name__))
    named = children(estimator)
    kind, removable = "stage", []
    if isinstance(estimator, Pipeline):
        last = named[-1][1]
        removable = named[:-1] if hasattr(last, "predict") or not path else named
    elif isinstance(estimator, ColumnTransformer | FeatureUnion):
        removable = named
    elif isinstance(estimator, ENSEMBLES):
        kind, removable = "member", estimator.estimators
    removable_names = {name for name, _ in removable}
    for name, child in named:
        child_path = join(path, name)
        shown = child if is_estimator(child) else searched.get(child_path)
        if name in removable_names and shown is not None and not isinstance(shown, Fill | Select):
            is_branch = isinstance(estimator, ColumnTransformer)
            yield Stage(kind, child_path, child_path, type(shown).__name__, is_branch)
        if is_estimator(child):
            yield from _stages(child, child_path, searched)
