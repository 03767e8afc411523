"""A parameter's value, which has to come through the JSON copy that a run works from."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

# JSON has no infinity or NaN, and only text for keys, but `class_weight: {0: 1, 1: 5}` is usual.
NUMBER, PAIRS = "$number", "$pairs"


def _for_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {NUMBER: str(value)}
    if isinstance(value, list):
        return list(map(_for_json, value))
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: _for_json(item) for key, item in value.items()}
    return {PAIRS: [[key, _for_json(item)] for key, item in value.items()]}


def _from_json(value: Any) -> Any:
    if type(value) is list:
        return list(map(_from_json, value))
    if type(value) is not dict:  # a subclass is the user's own object, and keeps its type
        return value
    if value.keys() == {NUMBER}:
        return float(value[NUMBER])
    pairs = value[PAIRS] if value.keys() == {PAIRS} else value.items()
    return {key: _from_json(item) for key, item in pairs}


Value = Annotated[Any, BeforeValidator(_from_json), PlainSerializer(_for_json, when_used="json")]
