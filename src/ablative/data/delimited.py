"""Reading delimited text: CSV, TSV and whitespace-aligned, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
from clevercsv import Detector
from pyarrow import csv as arrow_csv

from ablative.config.schema import DataSpec
from ablative.data.grid import HEAD_ROWS, Grid, find_header, make_grid
from ablative.data.names import folded
from ablative.data.numbers import MARKERS, plain_decimals, plain_integers
from ablative.errors import InputError

SEPARATORS = [",", ";", "\t", "|", " "]
SEPARATOR_NAMES = {"whitespace": " ", r"\s+": " ", "tab": "\t", r"\t": "\t"}
NATIVE = {"ascii", "utf-8-sig"}  # Arrow reads these as UTF-8, without transcoding
CHUNK = 1 << 16
DIALECT_LINES, DIALECT_CHARACTERS = 60, 20_000


def read_delimited(path: Path, spec: DataSpec, targets: Sequence[str]) -> Grid:
    encoding = (
        spec.encoding
        or chardet.detect(_telling_bytes(path), encoding_era=chardet.EncodingEra.MODERN_WEB)[
            "encoding"
        ]
    )
    if encoding is None:
        raise InputError(f"{path} does not look like text. Check its format, or set data.encoding.")
    try:
        return _DelimitedFile(path, spec, encoding).read(targets)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {encoding} ({error}). Set data.encoding."
        ) from None


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if _is_zipped(path) else path.open("rb")


def _telling_bytes(path: Path) -> bytes:
    """The words of the first stretch that is not plain ASCII. Numbers say nothing of encodings."""
    with _open(path) as file:
        chunks = iter(lambda: file.read(CHUNK) + file.readline(CHUNK), b"")
        first = next(chunks, b"")
        chunk = next((c for c in chunks if not c.isascii()), first) if first.isascii() else first
    return re.sub(rb'[0-9.,;|\t"-]{2,}', b" ", chunk)


class _DelimitedFile:
    def __init__(self, path: Path, spec: DataSpec, encoding: str) -> None:
        self.path, self.spec, self.encoding = path, spec, encoding
        self.sep, self.quote, self.escape = self._dialect()

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(_open(self.path), self.encoding) as text:  # type: ignore[type-var]
            yield text.readline().removeprefix("\ufeff")
            yield from text

    def _dialect(self) -> tuple[str, str, str | None]:
        sample = ""
        for line in islice(self._lines(), self.spec.skip_rows, self.spec.skip_rows + DIALECT_LINES):
            sample += line if len(sample) < DIALECT_CHARACTERS or sample.count("\n") < 3 else ""
        if not sample.strip():
            raise InputError(f"{self.path} is empty. Check data.path and data.skip_rows.")
        if "\0" in sample:
            raise InputError(f"{self.path} holds NUL characters. Check it, or set data.encoding.")
        if given := self.spec.sep:
            if len(sep := SEPARATOR_NAMES.get(given, given)) != 1:
                raise InputError(f"data.sep: '{given}' must be one character, or 'whitespace'.")
            return sep, '"', None
        dialect = Detector().detect(sample, delimiters=SEPARATORS)
        if dialect is None or not dialect.delimiter:
            raise InputError(
                f"Cannot tell what separates the columns of {self.path}. Set data.sep."
            )
        return dialect.delimiter, dialect.quotechar or '"', dialect.escapechar or None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it ends."""
        lines: Iterable[str] = self._lines()
        if self.sep == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        csv.field_size_limit(1 << 30)
        reader = csv.reader(
            lines,
            delimiter=self.sep,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        for row in reader:
            yield reader.line_num, row

    def read(self, targets: Sequence[str]) -> Grid:
        head = list(islice(self._rows(), self.spec.skip_rows + HEAD_ROWS))
        header, start = find_header([row for _, row in head], self.spec, targets)
        skipped = head[start - 1][0] if start else 0
        sample = [row for _, row in head[start:] if any(row)]
        if sample and all(len(row) == len(header) + 1 for row in sample):
            # Either a separator ends each row, or R has left its row names without a heading.
            header = ["", *header] if any(row[-1].strip() for row in sample) else [*header, ""]
        how: dict[str, Any] = {"format": "text", "encoding": self.encoding, "sep": self.sep}
        columns = list(zip_longest(*sample, fillvalue=""))
        decimal, floats = plain_decimals(columns, self.spec, self.sep)
        labels = {folded(name) for name in self.spec.categorical}
        types = {n: pa.float64() for n in floats} | {n: pa.int64() for n in plain_integers(columns)}
        types = {
            n: t for n, t in types.items() if n < len(header) and folded(header[n]) not in labels
        }
        cells = self._read_regular(len(header), skipped, decimal, types, sample)
        if cells is None:
            cells = self._read_row_by_row(len(header), start)
        elif floats:
            how["decimal"] = decimal
        self._refuse_open_quote(cells)
        return make_grid(self.path, cells, header, {**how, "header_row": skipped})

    def _read_regular(
        self,
        width: int,
        skipped: int,
        decimal: str,
        numeric: dict[int, Any],
        sample: list[list[str]],
    ) -> pd.DataFrame | None:
        """By Arrow, which is fast and rounds exactly; None if the file is too untidy for it."""
        if self.sep == " " or any(cell.startswith(" ") for row in sample for cell in row):
            return None
        types = {str(n): numeric.get(n, pa.large_string()) for n in range(width)}
        try:
            with pa.input_stream(self.path, "gzip" if _is_zipped(self.path) else None) as file:
                table = arrow_csv.read_csv(
                    file,
                    arrow_csv.ReadOptions(
                        skip_rows=skipped,
                        column_names=list(types),
                        encoding="utf8" if self.encoding.lower() in NATIVE else self.encoding,
                        block_size=1 << 21,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.sep,
                        quote_char=self.quote,
                        escape_char=self.escape or False,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=types, null_values=["", " ", *MARKERS], decimal_point=decimal
                    ),
                )
        except pa.ArrowInvalid:
            return self._read_regular(width, skipped, ".", {}, sample) if numeric else None
        # Integers stay integers beside empty rows, which are yet to be left out.
        nullable = {pa.int64(): pd.Int64Dtype()}.get
        cells = table.to_pandas(split_blocks=True, self_destruct=True, types_mapper=nullable)
        cells.index += skipped + 1
        return cells

    def _read_row_by_row(self, width: int, start: int) -> pd.DataFrame:
        rows = {}
        for line, row in islice(self._rows(), start, None):
            if not any(cell.strip() for cell in row):
                continue
            if len(row) < width or any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.path}, row {line}: {len(row)} cells where the header has {width} "
                    f"('{self.sep.join(row):.60}'). Mend or delete that row, or set data.sep."
                )
            rows[line] = row[:width]
        return pd.DataFrame(list(rows.values()), list(rows), range(width), dtype="str")

    def _refuse_open_quote(self, cells: pd.DataFrame) -> None:
        last = cells.iat[-1, -1] if len(cells) else None
        if isinstance(last, str) and last.count("\n") > 1 and last.endswith("\n"):
            raise InputError(
                f"{self.path}, row {cells.index[-1]}: a quotation mark is never closed, so the "
                "rows below it would be lost. Mend that row."
            )
