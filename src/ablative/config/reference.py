"""The config's JSON Schema and its reference page. `make generated` writes both."""

import json
import sys
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticUndefined

from ablative.config.experiment import ExperimentSpec
from ablative.config.model import EstimatorSpec, ModelSpec
from ablative.config.schema import AnyConfig, Config, ExperimentConfig
from ablative.config.section import Section

INTRODUCTION = """\
# Config reference

Only `data` and `target` are required, or else `experiment`. Paths are relative to the config file.
An unknown key is refused, with the nearest valid one. A column's name may differ from the table's
in letter case and spacing, as long as it fits only one column.

A config can run code, through `model.py`, class paths and joblib files. Trust it as you would a
script.

[Models](models.md) explains presets, stages and the names of parts, and [Tables](tables.md) how
files are read. `make generated` writes this page and `workflow/schemas/config.schema.json`."""


def schema() -> str:
    described = TypeAdapter(AnyConfig).json_schema()
    definitions = described["$defs"]
    for name in ("DataSpec", "EstimatorSpec", "ModelSpec"):  # each has shorter forms
        forms = [{"type": "string"}, definitions[name]]
        if name == ModelSpec.__name__:
            forms.append({"$ref": "#/$defs/EstimatorSpec"})
        definitions[name] = {"anyOf": forms}
    return json.dumps(described, indent=1)


def page() -> str:
    lines, seen = [INTRODUCTION], set[type]()
    pending: list[tuple[str, type[Section]]] = [("", Config)]
    while pending:
        path, section = pending.pop(0)
        if section in seen:
            continue
        seen.add(section)
        title = f"`{path}`" if path else "Top level"
        title += ", and any other estimator" if section is EstimatorSpec else ""
        lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        fields = section.model_fields | ({} if path else ExperimentConfig.model_fields)
        for name, field in fields.items():
            key, meaning = field.alias or name, " ".join((field.description or "").split())
            lines.append(f"| `{key}` | {_default(field)} | {meaning} |")
            inner = f"{path}.{key}".lstrip(".")
            if typing.get_origin(field.annotation) is dict:
                inner += ".NAME"
            pending += [(inner, kind) for kind in _sections(field.annotation)]
    return "\n".join(lines)


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)


def _default(field: Any) -> str:
    if field.is_required() and field.annotation is not ExperimentSpec:
        return "required"
    if field.default in (None, [], {}, PydanticUndefined):
        return ""
    return "`" + json.dumps(field.default, default=str).strip('"') + "`"


if __name__ == "__main__":
    print({"schema": schema, "page": page}[sys.argv[1]]())
