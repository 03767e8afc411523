"""From a file's bytes to its lines and their dialect."""

import gzip
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import chardet
from clevercsv import Detector

from ablative.config.schema import DataSpec
from ablative.errors import InputError

SEPARATORS = [",", ";", "\t", "|", " "]
SEPARATOR_NAMES = {"whitespace": " ", r"\s+": " ", "tab": "\t", r"\t": "\t"}
CHUNK = 1 << 17
DIALECT_CHARACTERS = 20_000
NO_WORDS = 0.01  # chardet's confidence where it has only signs such as £ to go by


def open_bytes(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def detect_encoding(path: Path) -> str:
    sample = _telling_bytes(path)
    guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)
    if (encoding := guess["encoding"]) is None:
        raise InputError(f"{path} does not look like text. Check its format, or set data.encoding.")
    readings = {sample.decode(name, "replace") for name in (encoding, "cp1252")}
    if guess["confidence"] < NO_WORDS and len(readings) > 1:
        raise InputError(
            f"{path} is not UTF-8, and has too few accented words to show its encoding. Set "
            "data.encoding: Excel writes cp1252 in western Europe and the Americas."
        )
    return encoding


def _telling_bytes(path: Path) -> bytes:
    """The words of the first stretch that is not plain ASCII. Numbers say nothing of encodings."""
    with open_bytes(path) as file:
        chunks = iter(lambda: file.read(CHUNK) + file.readline(CHUNK), b"")
        first = next(chunks, b"")
        chunk = next((c for c in chunks if not c.isascii()), first) if first.isascii() else first
    return re.sub(rb'[0-9.,;|\t"-]{2,}', b" ", chunk)


def detect_dialect(path: Path, spec: DataSpec, lines: Iterable[str]) -> tuple[str, dict[str, Any]]:
    """The separator, and any unusual `quotechar` and `escapechar`."""
    sample = ""
    for line in lines:
        sample += line if len(sample) < DIALECT_CHARACTERS or sample.count("\n") < 3 else ""
    if not sample.strip():
        raise InputError(f"{path} is empty. Check data.path and data.skip_rows.")
    if "\0" in sample:
        raise InputError(f"{path} holds NUL characters. Check it, or set data.encoding.")
    if spec.sep:
        if len(sep := SEPARATOR_NAMES.get(spec.sep, spec.sep)) != 1:
            raise InputError(f"data.sep: '{spec.sep}' must be one character, or 'whitespace'.")
        return sep, {}
    unpadded = re.sub(" +([,;|]) +", r"\1", sample)
    dialect = Detector().detect(unpadded, delimiters=SEPARATORS)
    if dialect is None or not (sep := dialect.delimiter):
        raise InputError(f"Cannot tell what separates the columns of {path}. Set data.sep.")
    quoting = {"escapechar": dialect.escapechar} if dialect.escapechar else {}
    # One cell in apostrophes is a title, and no way of quoting.
    if (quote := dialect.quotechar) not in {"", '"'} and sample.count(quote) > 2:
        quoting["quotechar"] = quote
    return sep, quoting
