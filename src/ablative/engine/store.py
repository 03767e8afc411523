"""Finished fits, by the digest of all that they depend on.

Each process appends to a file of its own, so writers need no locks and a run makes few files. A
record counts only if its checksum holds, so a torn or damaged one is simply computed again.
"""

import hashlib
import json
import os
import pickle
import shutil
import struct
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import numpy as np

from ablative.common.arrays import Array
from ablative.engine.variant import Fit
from ablative.stats.losses import Predicted

KINDS = FIT, SHARED_WORK, BLOCK = b"FIT1", b"PRT1", b"BLK1"  # of record
HEADER = struct.Struct("<4s16sIQI")  # kind, key, bytes of notes, bytes of values, checksum
COUNT_BYTES = 4  # at the end of a block's key
OPEN_FILES = 32
WORTH_KEEPING = 0.03  # seconds
Value = TypeVar("Value")
Record = tuple[dict[str, Any], memoryview]
UNSET = vars(Fit(None))
ARRAYS = ("predictions", "labels", "margins")
NOT_IN_NOTES = (*ARRAYS, "training", "raw_failure", "raw_warnings")


def record_key(description: bytes) -> bytes:
    return hashlib.sha256(description).digest()[:16]


def block_key(description: bytes, fits: int) -> bytes:
    """It says how many fits the block stands for, so that progress is known from the keys."""
    return record_key(description)[:-COUNT_BYTES] + fits.to_bytes(COUNT_BYTES)


def _arrays(forms: list[Any], values: memoryview) -> list[Any]:
    """Each form is a type and a shape, or None where there was no array."""
    arrays: list[Array | None] = []
    for form in forms:
        if form is None:
            arrays.append(None)
            continue
        dtype, rows, columns = form
        array = np.frombuffer(values, dtype, rows * columns).reshape(rows, columns)
        arrays.append(array)
        values = values[array.nbytes :]
    return arrays


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.fit_count = folder, 0
        self._places: dict[bytes, list[tuple[str, int, int]]] = {}
        self._scanned: dict[str, int] = {}
        self._readers: dict[str, IO[bytes]] = {}
        self._writer: tuple[int, str, IO[bytes]] | None = None
        self.refresh()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder,)

    def __contains__(self, key: bytes) -> bool:
        return bool(self._places.get(key))

    def __del__(self) -> None:
        self._close_readers()
        if self._writer:
            with suppress(OSError):
                self._writer[2].close()

    def refresh(self) -> None:
        """Take note of what other processes have written."""
        for path in sorted(self.folder.glob("*.fits")):
            offset, size = self._scanned.get(path.name, 0), path.stat().st_size
            if offset + HEADER.size > size:
                continue
            with path.open("rb") as file:
                while offset + HEADER.size <= size:
                    file.seek(offset)
                    kind, key, notes, values, _ = HEADER.unpack(file.read(HEADER.size))
                    length = HEADER.size + notes + values
                    if kind not in KINDS or offset + length > size:
                        break
                    self._note(kind, key, path.name, offset, length)
                    offset += length

    def move_to_copy(self, folder: Path) -> None:
        """From now on use a copy of the fits, which outlives whatever happens to the others."""
        for name in self._scanned:
            shutil.copyfile(self.folder / name, folder / name)
        self._close_readers()
        if self._writer:
            self._writer[2].close()
        self.folder, self._writer = folder, None

    def put(self, key: bytes, fit: Fit) -> None:
        notes = {k: v for k, v in vars(fit).items() if k not in NOT_IN_NOTES and v != UNSET[k]}
        arrays = [getattr(fit, name) for name in ARRAYS]
        arrays += vars(fit.training).values() if fit.training else []
        notes["arrays"] = [None if a is None else (a.dtype.str, *a.shape) for a in arrays]
        self._append(FIT, key, notes, b"".join(a.tobytes() for a in arrays if a is not None))

    def get(self, key: bytes) -> Fit | None:
        if not (record := self._record(key)):
            return None
        notes, values = record
        predictions, labels, margins, *training = _arrays(notes.pop("arrays"), values)
        on_training = Predicted(*training) if training else None
        return Fit(predictions, labels=labels, margins=margins, training=on_training, **notes)

    def put_block(self, key: bytes, outcome: object) -> None:
        """What is left of many fits whose predictions are not kept."""
        self._append(BLOCK, key, {}, pickle.dumps(outcome))

    def block(self, key: bytes) -> object | None:
        record = self._record(key)
        return record and pickle.loads(record[1])

    def remembered(self, key: bytes, compute: Callable[[], Value]) -> Value:
        """Part of a fit that later jobs need too. It is kept only if it was slow to make."""
        if record := self._record(key):
            return cast(Value, pickle.loads(record[1]))
        start = time.perf_counter()
        value = compute()
        if time.perf_counter() - start > WORTH_KEEPING:
            self._append(SHARED_WORK, key, {}, pickle.dumps(value))
        return value

    def _append(self, kind: bytes, key: bytes, notes: dict[str, Any], values: bytes) -> None:
        text = json.dumps(notes).encode()
        body = text + b" " * (-(HEADER.size + len(text)) % 8) + values  # aligned, for speed
        checksum = zlib.crc32(body, zlib.crc32(key))
        record = HEADER.pack(kind, key, len(body) - len(values), len(values), checksum) + body
        if self._writer is None or self._writer[0] != os.getpid():
            self.folder.mkdir(parents=True, exist_ok=True)
            name = f"{uuid.uuid4().hex}.fits"
            self._writer = os.getpid(), name, (self.folder / name).open("ab")
        _, name, file = self._writer
        file.write(record)
        file.flush()
        self._note(kind, key, name, file.tell() - len(record), len(record))

    def _record(self, key: bytes) -> Record | None:
        places = self._places.get(key, [])
        while places:
            with suppress(FileNotFoundError, struct.error):
                if record := self._read(key, *places[0]):
                    return record
            del places[0]
        return None

    def _note(self, kind: bytes, key: bytes, name: str, offset: int, length: int) -> None:
        if kind == FIT and key not in self:
            self.fit_count += 1
        elif kind == BLOCK and key not in self:
            self.fit_count += int.from_bytes(key[-COUNT_BYTES:])
        self._places.setdefault(key, []).append((name, offset, length))
        self._scanned[name] = offset + length

    def _read(self, key: bytes, name: str, offset: int, length: int) -> Record | None:
        if name not in self._readers:
            if len(self._readers) >= OPEN_FILES:
                self._close_readers()
            self._readers[name] = (self.folder / name).open("rb", buffering=0)
        record = os.pread(self._readers[name].fileno(), length, offset)
        _, _, notes_length, _, checksum = HEADER.unpack_from(record)
        body = memoryview(record)[HEADER.size :]
        if zlib.crc32(body, zlib.crc32(key)) != checksum:
            return None
        return json.loads(str(body[:notes_length], "ascii")), body[notes_length:]

    def _close_readers(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()


class Scratch(Store):
    """A store as one process sees it, whose new fits stay in memory until they are cleared."""

    def __init__(self, store: Store) -> None:
        self._store, self._fits, self.folder = store, dict[bytes, Fit](), store.folder

    def __contains__(self, key: bytes) -> bool:
        return key in self._fits or key in self._store

    def __del__(self) -> None:
        """It has no files of its own to close."""

    def clear(self) -> None:
        self._fits.clear()

    def put(self, key: bytes, fit: Fit) -> None:
        self._fits[key] = fit

    def get(self, key: bytes) -> Fit | None:
        return self._fits.get(key) or self._store.get(key)

    def remembered(self, key: bytes, compute: Callable[[], Value]) -> Value:
        return self._store.remembered(key, compute)
