"""A search over parameters, which must not bring a removed part back or hide that it is missed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ablative.backends.sklearn.parts.containers.base import Container, FittedChild, Named
from ablative.backends.sklearn.parts.flow import Flow, NotUnderstood
from ablative.backends.sklearn.parts.paths import is_estimator, join
from ablative.backends.sklearn.parts.per_column import Reading, reading_of_param
from ablative.common.arrays import Estimator, Table

if TYPE_CHECKING:
    from ablative.backends.sklearn.parts.rewrite import Rewriter

GRID_NAMES = ("param_grid", "param_distributions")
Grid = dict[str, Any]  # a parameter's path, and its values or their distribution
Settings = dict[str, str]  # of one candidate, as text


def is_search(estimator: Estimator) -> bool:
    return any(hasattr(estimator, name) for name in GRID_NAMES)


def grids(estimator: Estimator) -> list[Grid]:
    """A search's parameter grids; none for anything else."""
    grid = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", []))
    return [grid] if isinstance(grid, dict) else list(grid)


class Search(Container):
    @classmethod
    def handles(cls, estimator: Estimator) -> bool:
        return is_search(estimator)

    def candidates(self) -> Iterator[Named]:
        for key, value in self._tried():
            if is_estimator(value):
                yield join("estimator", key), value

    def final(self) -> Named:
        return "estimator", self.estimator.estimator

    def edit(self, rewriter: "Rewriter", path: str, flow: Flow) -> Flow:
        search, inner = self.estimator, join(path, "estimator")
        for key, reading in self.readings():
            if flow.changed:
                raise NotUnderstood
            rewriter.searched_settings.append((join(inner, key).rpartition("__")[0], reading))
        rewriter.searched += [(join(path, key), value) for key, value in self.candidates()]
        search.estimator, outflow = rewriter.edit(search.estimator, inner, flow)
        pruned = [
            {
                new.removeprefix(f"{inner}__"): values
                for key, values in grid.items()
                if (new := rewriter.new_path(join(inner, key)))
            }
            for grid in grids(search)
        ]
        name = next(name for name in GRID_NAMES if hasattr(search, name))
        setattr(search, name, pruned[0] if isinstance(getattr(search, name), dict) else pruned)
        return flow.unknown(*outflow.moved_by)

    def fitted_children(self, X: Table) -> list[FittedChild]:
        best = getattr(self.estimator, "best_estimator_", None)
        return [] if best is None else [("estimator", best, X)]

    def _tried(self) -> Iterator[Named]:
        """Each value in the grids. A distribution is taken to give numbers."""
        for grid in grids(self.estimator):
            for key, values in grid.items():
                listed = values if isinstance(values, list | tuple | np.ndarray) else [0]
                yield from ((key, value) for value in listed)

    def readings(self) -> Iterator[tuple[str, Reading]]:
        """The keys under which the grids try something that may pick columns."""
        inner = self.estimator.estimator
        owners = [("", inner), *inner.get_params().items()]
        for key, value in self._tried():
            if is_estimator(value):
                owners += [
                    (key, value),
                    *((join(key, k), v) for k, v in value.get_params().items()),
                ]
        owners = [(place, owner) for place, owner in owners if is_estimator(owner)]
        for key, value in self._tried():
            owner_path, _, name = key.rpartition("__")
            for owner in (owner for place, owner in owners if place == owner_path):
                if (reading := reading_of_param(owner, name, value)) is not Reading.ALL_ALIKE:
                    yield key, reading


def outcomes(search: Estimator) -> list[tuple[Settings, bool]]:
    """Each candidate of a fitted search, and whether it got a score on every split."""
    results = getattr(search, "cv_results_", None)
    if not isinstance(results, dict) or "params" not in results:
        return []
    keys = [key for key in results if key.startswith("split") and "_test_" in key]
    scores = np.array([results[key] for key in keys], dtype=float)
    failed = np.isnan(scores)
    if not isinstance(error_score := getattr(search, "error_score", "raise"), str):
        # A real score can equal `error_score`, but only a failed fit takes no time to score.
        mean, spread = (np.asarray(results[f"{n}_score_time"]) for n in ("mean", "std"))
        failed |= (scores == error_score) & (mean <= spread * np.sqrt(len(scores)))
    return [
        ({key: _as_text(value) for key, value in params.items()}, not failed[:, n].any())
        for n, params in enumerate(results["params"])
    ]


def _as_text(value: Any) -> str:
    return type(value).__name__ if is_estimator(value) else repr(value)
