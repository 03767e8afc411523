"""The manifest: what went in, what came out, and with which software."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from ablative import __version__
from ablative.config.schema import Options, Running
from ablative.records.origin import InputFile, Origin, Reading
from ablative.records.serialising import plain
from ablative.runtime import layout
from ablative.runtime.provenance import digest, file_digest, software_digest, versions, write_json

SOURCE_SUFFIXES = {".py", ".jinja"}


def origin_of(
    options: Options,
    inputs: Mapping[str, str | None],
    home: Path | None = None,
    reading: Reading | None = None,
) -> Origin:
    """`inputs` holds each input file's digest by its path, and `home` is the config's folder."""
    results = options.output if isinstance(options, Running) else None
    return Origin(
        format=layout.FORMAT,
        version=__version__,
        date=today(),
        inputs=[InputFile(p, os.path.relpath(p, results), sha) for p, sha in inputs.items()],
        config=options.model_dump(mode="json"),
        versions=versions(),
        software_digest=software_digest(),
        wording_digest=wording_digest(),
        home=str(home) if home else None,
        reading=reading,
        seeds={"study": options.seed, "rule": "each seed is its base plus the split's number"},
    )


def today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"


@cache
def wording_digest() -> str:
    folders = (layout.PACKAGE / name for name in ("analyses", "common", "records", "report"))
    files = sorted(
        f for folder in folders for f in folder.rglob("*") if f.suffix in SOURCE_SUFFIXES
    )
    return digest([file_digest(file) for file in files])


def write_manifest(folder: Path, origin: Origin) -> None:
    outputs = {name: sha for name in layout.OUTPUTS if (sha := file_digest(folder / name))}
    outputs.pop(layout.MANIFEST, None)
    write_json(folder / layout.MANIFEST, plain(replace(origin, outputs=outputs)))
