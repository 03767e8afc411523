"""H0 with a variant's settings and substitutes, before anything is removed from it."""

from collections.abc import Iterable, Iterator
from typing import Any

from sklearn.base import clone

from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.containers.search import Grid, grids
from ablative.backends.sklearn.parts.parameters import parameters_of
from ablative.backends.sklearn.parts.paths import is_within, join
from ablative.backends.sklearn.parts.reduce import branch_columns
from ablative.backends.sklearn.parts.settings import private_copy, seeded
from ablative.common.arrays import Estimator, Table
from ablative.config.schema import Options
from ablative.engine.variant import Setting, Variant


def altered(
    h0: Estimator, variant: Variant, options: Options, split_number: int
) -> tuple[Estimator, dict[str, Estimator]]:
    """The model to `reduce`, and the substitutes to put into it. `h0` has no seeds filled in."""
    swaps = {swap.path: swap.estimator for swap in variant.substitutes}
    model, settings = h0, variant.settings
    if "" in swaps:  # another whole model, which may prepare its columns in other ways
        model = swaps.pop("")
        settings = frozenset(own for own in settings if own.path in parameters_of(model))
    model = with_settings(model, settings, options.threads) if settings else model
    substitutes = {p: seeded(new, options.seed, split_number, p) for p, new in swaps.items()}
    return seeded(model, options.seed, split_number), substitutes


def with_settings(model: Estimator, settings: Iterable[Setting], threads: int) -> Estimator:
    """A copy with these values. A search no longer tries others for them."""
    values = {setting.path: clone(setting.value, safe=False) for setting in settings}
    copy = clone(model)
    for path, grid, key in list(searched(copy)):
        if any(is_within(path, fixed) for fixed in values):
            grid.pop(key, None)
    for path in sorted(values):  # an estimator comes before its own parameters
        copy.set_params(**{path: values[path]})
    return private_copy(copy, threads)[0]


def searched(model: Estimator) -> Iterator[tuple[str, Grid, str]]:
    """The path of each parameter that a search sets, with its grid and its key there."""
    for place, part in tree.walk(model):
        for grid in grids(part):
            yield from ((join(place, f"estimator__{key}"), grid, key) for key in grid)


def brought_in(variant: Variant) -> list[Any]:
    """The estimators and other values that the variant has and H0 has not."""
    return [own.value if isinstance(own, Setting) else own.estimator for own in variant.alterations]


def estimators_in(h0: Estimator, variant: Variant, options: Options) -> list[Estimator]:
    """Those of which the variant may train a part."""
    if not variant.alters:
        return [h0]
    model, substitutes = altered(h0, variant, options, 0)
    return [model, *substitutes.values()]


def changed_inputs(h0: Estimator, rows: Table, variant: Variant) -> Variant:
    """The columns and stages that it does without, replaces or sets something of."""
    columns, paths = set(variant.columns), set(variant.stages)
    for own in variant.alterations:
        if own.drops:
            columns.update(branch_columns(h0, rows, own.path))
        else:
            paths.add(own.path.rpartition("__")[0] if isinstance(own, Setting) else own.path)
    return Variant(frozenset(columns), frozenset(paths))
