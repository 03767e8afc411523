"""The one way between records and the plain data of JSON and CSV files."""

from dataclasses import fields, is_dataclass
from enum import StrEnum
from functools import cache, partial
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from ablative.records.scores import Contribution

R = TypeVar("R")
Json = Any  # what json.loads returns
# The names of other fields in the records that hold a metric's value.
TAKEN_HEADINGS = frozenset(
    {
        *("bound", "confirmed", "features", "fraction", "high", "increment", "low", "method"),
        *("mistakes", "random", "reading", "removed", "rms", "rows", "size", "step", "steps"),
        *(field.name for field in fields(Contribution) if field.name != "error"),
    }
)


def names_code(metric: str) -> bool:
    """Whether it is like `metrics.py:profit`."""
    place, _, name = metric.rpartition(":")
    return bool(place) and name.isidentifier()


def metric_heading(metric: str) -> str:
    """The name of a metric's column."""
    return own_heading(metric.rpartition(":")[2]) if names_code(metric) else metric


def own_heading(name: str) -> str:
    """For a function of the user's."""
    return f"{name}_score" if name in TAKEN_HEADINGS else name


def heading(name: str, metric: str) -> str:
    """In files, a field called `error` takes the metric's name."""
    return name.replace("error", metric)


def plain(value: object, metric: str = "error") -> Json:
    """Fields that are NaN, or None as by default, are left out."""
    if isinstance(value, StrEnum):
        return value.value
    if isinstance(value, list):
        return [plain(item, metric) for item in value]
    if not is_dataclass(value):
        return value
    data = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if item == item and not (item is None and field.default is None):
            data[heading(field.name, metric)] = plain(item, metric)
    return data


def restored(kind: type[R], data: Json, metric: str = "error") -> R:
    """The record that `plain` was given. Raises ValueError if the data does not fit it."""
    record: R = _reader(kind, metric).validate_python([data])[0]  # type: ignore[arg-type]
    return record


@cache
def _reader(kind: type, metric: str) -> TypeAdapter[Any]:
    config = ConfigDict(alias_generator=partial(heading, metric=metric))
    return TypeAdapter(list[kind], config=config)  # type: ignore[valid-type]
