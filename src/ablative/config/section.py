"""What every section of the config has in common."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from ablative.common.errors import suggestion


def as_list(value: Any) -> Any:
    is_one = isinstance(value, str | Path | int | float) and not isinstance(value, bool)
    return [value] if is_one else value


Names = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=str | list[str])]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    shorthand: ClassVar[str | None] = None  # the key that a bare value stands for

    @classmethod
    def expand(cls, given: Any) -> Any:
        if cls.shorthand and isinstance(given, str):
            return {cls.shorthand: given}
        return given

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = cls.expand(given)
        if not isinstance(given, dict):
            return given
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in keys:
                raise ValueError(f"unknown key '{key}'. {cls._advice(key, keys)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def _advice(cls, key: str, keys: list[str]) -> str:
        for name, field in cls.model_fields.items():
            if key in getattr(field.annotation, "model_fields", ()):
                return f"It belongs under '{name}', as in '{name}: {{{key}: ...}}'."
        return suggestion(key, keys)

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]
