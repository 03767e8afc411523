"""Folders of files inside one zip file, whose bytes depend on nothing but theirs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo


@contextmanager
def packing(path: Path) -> Iterator[Path]:
    """What is written into the given folder ends up in the zip file."""
    with TemporaryDirectory(prefix="ablative-") as folder, ZipFile(path, "w") as archive:
        yield Path(folder)
        for file in sorted(file for file in Path(folder).rglob("*") if file.is_file()):
            undated = ZipInfo(file.relative_to(folder).as_posix())
            with file.open("rb") as source, archive.open(undated, "w", force_zip64=True) as copy:
                shutil.copyfileobj(source, copy)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="ablative-") as folder:
        try:
            with ZipFile(path) as archive:
                archive.extractall(folder)
        except BadZipFile as error:
            raise ValueError(f"{path.name} is damaged") from error
        yield Path(folder)
