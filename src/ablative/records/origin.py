"""What went into a study, and with which software. The manifest holds it."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from ablative.common.errors import listing


@dataclass(frozen=True)
class Notations:
    """By column, what a few cells alone may not show of how they are written."""

    decimals: dict[str, str] = field(default_factory=dict)  # the mark
    dates: dict[str, str] = field(default_factory=dict)  # as `data.dates.read` takes it
    durations: dict[str, str] = field(default_factory=dict)  # what two parts of a clock are


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a table was read."""

    format: str
    encoding: str | None = None
    sep: str | None = None
    quotechar: str | None = None
    escapechar: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    rows: int
    rows_without_target: int
    columns: dict[str, str]  # each feature's kind
    left_out: dict[str, str]  # with the reason
    notations: Notations = field(default_factory=Notations)

    def sentences(self) -> list[str]:
        keys = ("encoding", "sep", "quotechar", "escapechar", "decimal", "sheet", "header_row")
        settings = [f"{k} {getattr(self, k)!r}" for k in keys if getattr(self, k) is not None]
        lines = [f"Read {self.rows:,} rows ({', '.join([self.format, *settings])})."]
        by_kind: dict[str, list[str]] = {}
        for name, kind in self.columns.items():
            by_kind.setdefault(kind, []).append(name)
        lines += [f"Features read as {kind}: {listing(names)}." for kind, names in by_kind.items()]
        lines += [f"Left out '{name}': {why}." for name, why in self.left_out.items()]
        if self.rows_without_target:
            lines.append(f"Left out {self.rows_without_target:,} rows that have no target.")
        return lines


@dataclass(frozen=True)
class InputFile:
    path: str
    relative_path: str  # from the results folder
    sha256: str | None


@dataclass(frozen=True, kw_only=True)
class Origin:
    generator: str = "ablative"
    format: int
    version: str
    date: str | None = None  # when the study ran, in UTC
    inputs: list[InputFile]
    config: dict[str, JsonValue]
    versions: dict[str, str]
    software_digest: str
    wording_digest: str | None = None  # of the code that wrote the pages
    home: str | None = None  # the config's folder
    reading: Reading | None = None
    seeds: dict[str, JsonValue] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)  # each file's digest, once it is written
