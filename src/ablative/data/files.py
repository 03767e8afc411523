"""Reading a file of any supported format into a grid."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from ablative.config.schema import DataSpec
from ablative.data.delimited import read_delimited
from ablative.data.grid import HEAD_ROWS, Grid, cell_text, find_header, holds_targets, make_grid
from ablative.data.limits import check_memory, check_shape
from ablative.data.names import NameIndex
from ablative.errors import InputError, cause, listing

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_grid(path: Path, spec: DataSpec, targets: Sequence[str]) -> Grid:
    if not path.is_file():
        raise InputError(f"data: there is no file {path}. Paths are relative to the config file.")
    check_memory(path.stat().st_size, f"Reading {path}")
    suffix = path.suffix.lower()
    try:
        if suffix in WORKBOOKS:
            return _read_workbook(path, spec, targets)
        if suffix in {".parquet", ".pq"}:
            return _read_parquet(path)
        return read_delimited(path, spec, targets)
    except (OSError, EOFError, zlib.error, CalamineError, pa.ArrowInvalid) as error:
        raise InputError(
            f"Cannot read {path} ({cause(error)}). Check that it is whole, and that its name "
            "ends as its format should."
        ) from None


def _read_parquet(path: Path) -> Grid:
    shape = pq.read_metadata(path)
    check_shape(shape.num_rows, shape.num_columns)
    check_memory(8 * shape.num_rows * shape.num_columns, f"Reading {path}")
    table = pq.read_table(path, pre_buffer=False)
    pa.default_memory_pool().release_unused()
    cells = table.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    cells = cells.reset_index(drop=None in cells.index.names)
    cells.index += 1
    for name, dtype in cells.dtypes.items():
        if pd.api.types.is_object_dtype(dtype):
            cells[name] = cells[name].astype("str")
    return make_grid(path, cells, [str(name) for name in cells], {"format": "parquet"})


def _read_workbook(path: Path, spec: DataSpec, targets: Sequence[str]) -> Grid:
    with CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
        if spec.sheet is not None:
            by_position = isinstance(spec.sheet, int) and 0 <= spec.sheet < len(names)
            wanted = names[int(spec.sheet)] if by_position else str(spec.sheet)
            names = [NameIndex(names, "sheet").find(wanted, "data.sheet")]
        sheets = {
            n: workbook.get_sheet_by_name(n, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for n in names
        }
    holding = [
        name
        for name, rows in sheets.items()
        if any(holds_targets(row, targets) for row in rows[:HEAD_ROWS])
    ]
    if len(holding) > 1:
        raise InputError(
            f"{path}: the sheets {listing(holding)} all hold the target. Set data.sheet."
        )
    name = holding[0] if holding else max(sheets, key=lambda name: len(sheets[name]))
    header, start = find_header(sheets[name][: spec.skip_rows + HEAD_ROWS], spec, targets)
    columns = [_sheet_column(cells) for cells in zip(*sheets[name][start:], strict=True)]
    if len(columns) != len(header):
        raise InputError(f"{path}: the rows of '{name}' do not fit the header. Check data.header.")
    cells = pd.concat(columns, axis=1)
    cells.index += start + 1
    return make_grid(
        path, cells, header, {"format": "workbook", "sheet": name, "header_row": start}
    )


def _sheet_column(cells: Sequence[Any]) -> pd.Series:
    if all(cell == "" or type(cell) in {float, int} for cell in cells):
        numbers = pd.Series([None if cell == "" else cell for cell in cells], dtype=float)
        if (numbers.dropna() % 1 != 0).any():
            return numbers
    return pd.Series([cell_text(cell) for cell in cells], dtype="str")
