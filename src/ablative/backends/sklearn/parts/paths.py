"""Places in a nested estimator. Paths are scikit-learn's parameter paths."""

from typing import Any

from ablative.engine.variant import is_within as is_within

TARGET_TRANSFORM = "target_transform"


def join(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def package_of(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]
