"""Reading delimited text: CSV, TSV and whitespace-aligned, plain or gzipped."""

import csv
import gzip
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
from clevercsv import Detector

from ablative.config.schema import DataSpec
from ablative.data.bulk import parse_cells
from ablative.data.grid import HEAD_ROWS, Grid, find_header, is_text, make_grid
from ablative.data.names import folded
from ablative.data.numbers import plain_decimals, plain_integers
from ablative.errors import InputError

SEPARATORS = [",", ";", "\t", "|", " "]
SEPARATOR_NAMES = {"whitespace": " ", r"\s+": " ", "tab": "\t", r"\t": "\t"}
UTF8 = {"ascii", "utf-8", "utf-8-sig"}
PLAIN_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat"}  # pandas unpacks others by their name
CHUNK = 1 << 17
DIALECT_LINES, DIALECT_CHARACTERS = 60, 20_000


def read_delimited(path: Path, spec: DataSpec, targets: Sequence[str]) -> Grid:
    era = chardet.EncodingEra.MODERN_WEB
    encoding = spec.encoding or chardet.detect(_telling_bytes(path), encoding_era=era)["encoding"]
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
        self._is_plain_utf8 = encoding.lower() in UTF8 and path.suffix.lower() in PLAIN_SUFFIXES
        self._pads_cells = f"{self.sep} " in "".join(islice(self._lines(), HEAD_ROWS))

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(_open(self.path), self.encoding)  # type: ignore[arg-type]

    def _lines(self) -> Iterator[str]:
        with self._text() as text:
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
        width, cells = len(header), None
        how: dict[str, Any] = {"format": "text", "encoding": self.encoding, "sep": self.sep}
        # pandas would take a first row's surplus cells for row labels.
        if self.sep != " " and sample and len(head[start][1]) <= width:
            decimal, numeric = self._plain_numbers(header, sample)
            cells = parse_cells(partial(self._body, skipped), width, numeric, decimal)
            how |= {"decimal": decimal} if decimal else {}
        if cells is None:
            rows = dict(self._whole_rows(width, start))
            cells = pd.DataFrame(list(rows.values()), list(rows), range(width), dtype="str")
        else:
            cells.index += skipped + 1
            if self._may_be_padded(cells, skipped):
                deque(self._whole_rows(width, start), maxlen=0)
        self._refuse_open_quote(cells)
        return make_grid(self.path, cells, header, {**how, "header_row": skipped})

    def _plain_numbers(
        self, header: list[str], sample: list[list[str]]
    ) -> tuple[str | None, dict[int, type]]:
        """The decimal mark, if the sample has plain decimals, and its columns of plain numbers."""
        columns = list(zip_longest(*sample, fillvalue=""))[: len(header)]
        decimal, floats = plain_decimals(columns, self.spec, self.sep)
        floats = set() if decimal == self.sep else floats
        numeric = dict.fromkeys(floats, float) | dict.fromkeys(plain_integers(columns), int)
        labels = {folded(name) for name in self.spec.categorical}
        kept: dict[int, type] = {
            n: kind for n, kind in numeric.items() if folded(header[n]) not in labels
        }
        return decimal if floats else None, kept

    @contextmanager
    def _body(self, skipped: int) -> Iterator[dict[str, Any]]:
        """pandas' arguments for the rows below the header."""
        with self._text() as text:
            above = "".join(islice(text, skipped))
            options: dict[str, Any] = {
                "sep": self.sep,
                "quotechar": self.quote,
                "escapechar": self.escape,
                "skipinitialspace": self._pads_cells,
            }
            # Only a path is parsed on several cores, but pandas miscounts lines that end in CR.
            if self._is_plain_utf8 and text.newlines in {"\n", "\r\n"} and above.count("\n") < 2:
                yield options | {"filepath_or_buffer": self.path, "skiprows": skipped}
            else:
                yield options | {"filepath_or_buffer": text}

    def _may_be_padded(self, cells: pd.DataFrame, skipped: int) -> bool:
        """pandas fills a short row with blanks. Counting separators can rule that out."""
        if not cells[cells.iloc[:, -1].isna()].notna().any(axis=None):
            return False
        if not self._is_plain_utf8:
            return True
        with self.path.open("rb") as file:
            chunks = iter(lambda: file.read(CHUNK), b"")
            found = sum(
                int(np.count_nonzero(np.frombuffer(c, "u1") == ord(self.sep))) for c in chunks
            )
        found -= "".join(islice(self._lines(), skipped)).count(self.sep)
        texts = (column for _, column in cells.items() if is_text(column))
        found -= sum(column.str.count(re.escape(self.sep)).sum() for column in texts)
        return bool(found != len(cells) * (cells.shape[1] - 1))

    def _whole_rows(self, width: int, start: int) -> Iterator[tuple[int, list[str]]]:
        for line, row in islice(self._rows(), start, None):
            if not any(cell.strip() for cell in row):
                continue
            if len(row) < width or any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.path}, row {line}: {len(row)} cells where the header has {width} "
                    f"('{self.sep.join(row):.60}'). Mend or delete that row, or set data.sep."
                )
            yield line, row[:width]

    def _refuse_open_quote(self, cells: pd.DataFrame) -> None:
        last = cells.iat[-1, -1] if len(cells) else None
        if isinstance(last, str) and last.count("\n") > 1 and last.endswith("\n"):
            raise InputError(
                f"{self.path}, row {cells.index[-1]}: a quotation mark is never closed, so the "
                "rows below it would be lost. Mend that row."
            )
