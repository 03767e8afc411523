"""From the config's files to typed columns in their roles."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ablative.common.arrays import Array
from ablative.common.errors import InputError, listing
from ablative.config.schema import Config
from ablative.data.kinds import column_kind, is_text
from ablative.data.plain import without_categories
from ablative.data.roles import Roles, assign_roles
from ablative.data.table import Dataset
from ablative.io.appending import with_test_rows
from ablative.io.columns import ColumnTyper
from ablative.io.files import read_grid
from ablative.io.grid import Grid, header_looks_like_data, refuse_repeated
from ablative.io.numbers import is_marker
from ablative.records.origin import Reading

QUANTITIES = {"weights", "split.time"}


class _TypedOnDemand(Mapping[str, pd.Series]):
    """Columns that most studies never look at."""

    def __init__(self, typer: ColumnTyper, kept: Array) -> None:
        self._typer, self._kept = typer, kept

    def __getitem__(self, name: str) -> pd.Series:
        column = self._typer.grid.cells[name][self._kept]
        with suppress(InputError):  # a mistake in a column that the model never sees stops nothing
            column = self._typer.typed(column)
        return column.set_axis(np.flatnonzero(self._kept))

    def __iter__(self) -> Iterator[str]:
        yield from self._typer.grid.cells.columns

    def __len__(self) -> int:
        return len(self._typer.grid.cells.columns)


def read_table(config: Config) -> Dataset:
    """The config's table, and its test table if it has one, with each column typed.

    Parameters
    ----------
    config
        Its `data` section names the files, and keys such as `target` give the columns' roles.

    Returns
    -------
    Dataset
        The rows that have a target, and a record of how they were read.
    """
    try:
        return _read(config)
    except MemoryError:
        raise InputError(
            f"{config.data.path} does not fit in the memory that this machine or job allows. Use "
            "fewer rows or columns, or more memory."
        ) from None


def _read(config: Config) -> Dataset:
    grid = read_grid(config.data.path, config.data, config.target)
    roles = _roles(grid, config)
    if config.data.test_path:
        grid = with_test_rows(
            grid, read_grid(config.data.test_path, config.data, config.target), config
        )
    labels = set(grid.names.find_all(config.data.categorical, "data.categorical"))
    typer = ColumnTyper(grid, config.data, labels)
    amounts = config.task != "classification"
    y = pd.concat(
        [_target_column(typer.typed(grid.cells[name], quantity=amounts)) for name in roles.targets],
        axis=1,
    )
    kept = y.notna().all(axis=1).to_numpy()
    if not kept.any():
        raise InputError(f"target: {listing(roles.targets)} has no values in {grid.path}.")
    cells = grid.cells if kept.all() else grid.cells[kept]
    numbers = np.flatnonzero(kept)
    role_columns = {}
    for key, name in roles.by_key.items():
        column = typer.typed(cells[name], quantity=key in QUANTITIES)
        column = without_categories(column) if key in QUANTITIES else column
        if column.hasnans:
            path, row = grid.place(column.isna().idxmax())
            raise InputError(
                f"{key}: '{name}' is blank in {path}, row {row}. Fill in or delete that row."
            )
        role_columns[key] = column.set_axis(numbers)
    X = pd.DataFrame(
        {name: typer.typed(cells[name]) for name in roles.features}, copy=False
    ).set_axis(numbers)
    reading = Reading(
        **grid.how,
        rows=len(kept),
        rows_without_target=int((~kept).sum()),
        columns={name: column_kind(column) for name, column in X.items()},
        left_out=grid.left_out,
        notations=typer.notations,
    )
    held_out = np.asarray(cells.index < 0) if config.data.test_path else None
    used = {*roles.targets, *roles.by_key.values(), *roles.features}
    rest = replace(grid, cells=grid.cells.drop(columns=list(used)))  # lets go of the others' text
    unused = _TypedOnDemand(ColumnTyper(rest, config.data, labels), kept)
    return Dataset(X, y[kept].set_axis(numbers), role_columns, held_out, reading, unused)


def _target_column(column: pd.Series) -> pd.Series:
    # `None` and `-` can be classes, but a row labelled NA has no label.
    if is_text(column):
        return column.mask(is_marker(column) & ~column.str.lower().isin(["none", "-"]))
    return column


def _roles(grid: Grid, config: Config) -> Roles:
    absent = [name for name in config.target if not grid.names.matches(name)]
    if absent and config.data.header is True and header_looks_like_data(grid):
        raise InputError(
            f"target: there is no column '{absent[0]}', and {grid.path} seems to have no header: "
            f"its first row holds {listing(grid.titles, 4)}. If so, set 'header: false' under "
            "'data', or use 'ablative init --no-header', and the columns are called column_1, "
            "column_2 and so on."
        )
    roles = assign_roles(config, list(grid.cells.columns), grid.left_out)
    if config.features is None:
        refuse_repeated(grid, {*grid.left_out} - {*roles.ignored})
    if not roles.features:
        raise InputError(
            f"No column of {grid.path} is left as a feature. Check features and ignore."
        )
    return roles
