"""The files behind a `Result`: yet to be written, or stored in a folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ablative.common.errors import InputError
from ablative.config.schema import Options
from ablative.records.origin import Origin
from ablative.report import pages
from ablative.results.export import Outcome, export
from ablative.results.manifest import origin_of, today, write_manifest
from ablative.runtime import layout


@dataclass(frozen=True)
class FreshFiles:
    outcome: Outcome
    options: Options
    scratch: "TemporaryDirectory[str]"  # holds the predictions for as long as this lives
    date: str = field(default_factory=today)

    @cached_property
    def origin(self) -> Origin:
        """Worked out on demand, since digesting the software takes as long as a small study."""
        return replace(origin_of(self.options, {}), date=self.date)

    def write(self, folder: Path) -> None:
        export(self.outcome, folder)
        pages.write_pages(self.outcome.report, self.origin, folder)
        write_manifest(folder, self.origin)

    def page(self) -> str:
        report = self.outcome.report
        return pages.html(report, self.origin, pages.draw_pictures(report, ["svg"]))

    def __reduce__(self) -> tuple[Any, ...]:
        with TemporaryDirectory() as scratch:
            self.write(folder := Path(scratch))
            names = [name for name in layout.OUTPUTS if (folder / name).is_file()]
            return HeldFiles, ({name: (folder / name).read_bytes() for name in names},)


class WrittenFiles:
    names: list[str]

    def read(self, name: str) -> bytes:
        raise NotImplementedError

    def write(self, folder: Path) -> None:
        for name in self.names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(self.read(name))

    def page(self) -> str:
        return self.read(layout.REPORT).decode()

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldFiles, ({name: self.read(name) for name in self.names},)


class HeldFiles(WrittenFiles):
    """In memory, after pickling."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self.names, self._contents = list(contents), contents

    def read(self, name: str) -> bytes:
        return self._contents[name]


class StoredFiles(WrittenFiles):
    """Read on demand, since predictions can be large. A later run may have replaced them."""

    def __init__(self, folder: Path, digests: Mapping[str, str]) -> None:
        self.names = [layout.MANIFEST, *(name for name in digests if name in layout.OUTPUTS)]
        self._folder, self._digests = folder, digests
        self._manifest = (folder / layout.MANIFEST).read_bytes()

    def read(self, name: str) -> bytes:
        if name == layout.MANIFEST:
            return self._manifest
        path = self._folder / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self._digests.get(name):
            raise InputError(f"{path} is not the file that this result's manifest lists.")
        return content


Files = FreshFiles | WrittenFiles
