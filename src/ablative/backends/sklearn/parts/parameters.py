"""Reading a nested estimator's parameters: their defaults, and how to put them in words."""

import inspect
import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor

from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.backends.sklearn.parts import boosters
from ablative.backends.sklearn.parts.containers.base import container_for
from ablative.backends.sklearn.parts.paths import TARGET_TRANSFORM, is_estimator, join
from ablative.backends.sklearn.parts.settings import SEED_NAME, THREADS_NAME
from ablative.common.arrays import Estimator

NO_DEFAULT = inspect.Parameter.empty
# How a fit is run, and what it prints or keeps.
MECHANICS = re.compile(
    rf"{THREADS_NAME.pattern}|verbos\w*|silent|logging_level|metric_period|copy\w*|memory|device"
    r"|task_type|pre_dispatch|warm_start|cache_size|return_train_score|error_score|check_inverse"
    r"|validate\w*|allow_writing_files|save_snapshot|train_dir|importance_type"
)
# What the columns and classes are, and the form in which they are handed on.
ABOUT_THE_DATA = re.compile(
    r"(categorical|cat|text|embedding)_(features?|columns?)|enable_categorical|categories"
    r"|feature_(types|names\w*)|columns|cols|variables|remainder|vocabulary|missing(_values)?"
    r"|handle_(unknown|missing)|unknown_value|encoded_missing_value|keep_empty_features"
    r"|classes\w*|class_names|(n|num)_class(es)?|pos_label|target_type|probability"
    r"|dtype|(accept_)?sparse\w*|return_df"
)
COUNT_OR_SHARE = re.compile(r"(min|max|n)_\w+")  # to these, 1 means one and 1.0 means all
ADDRESS = re.compile(r" at 0x[0-9a-f]+")
NOT_SET = "not set"
BRIEFLY = reprlib.Repr()
BRIEFLY.maxstring = BRIEFLY.maxother = 200
BRIEFLY.maxdict = BRIEFLY.maxlist = BRIEFLY.maxtuple = 10


@dataclass(frozen=True)
class Parameter:
    owner: Estimator
    name: str
    value: Any

    @property
    def default(self) -> Any:
        """A booster takes settings that it does not list, and None leaves those to it."""
        unlisted = None if boosters.library_of(self.owner) else NO_DEFAULT
        return _signature(self.owner.__class__).get(self.name, unlisted)

    @property
    def is_hyperparameter(self) -> bool:
        patterns = (SEED_NAME, MECHANICS, ABOUT_THE_DATA)
        return not any(pattern.fullmatch(self.name) for pattern in patterns)

    def equals(self, other: Any) -> bool:
        values = [_plain(self.value), _plain(other)]
        if not COUNT_OR_SHARE.fullmatch(self.name):
            values = [float(value) if isinstance(value, Real) else value for value in values]
        return Fingerprint(values[0]).digest == Fingerprint(values[1]).digest

    def shown(self, value: Any) -> str:
        """One of its values, in the same words in every process."""
        value = _plain(value)
        if ABOUT_THE_DATA.fullmatch(self.name) and not isinstance(value, str | Real | None):
            return "(given)"  # it may list cells of the table
        if callable(value) and hasattr(value, "__name__"):
            return str(value.__name__)
        return " ".join(ADDRESS.sub("", BRIEFLY.repr(value)).split())


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


@cache
def _signature(kind: type) -> dict[str, Any]:
    """Each argument's default, including those that it passes on to its base classes."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__:
        if inspect.isfunction(init := vars(base).get("__init__")):
            _, *arguments = inspect.signature(init).parameters.values()
            named = {own.name: own.default for own in arguments if own.kind != own.VAR_KEYWORD}
            defaults = named | defaults
            if len(named) == len(arguments):
                break
    return defaults


def parameters_of(estimator: Estimator, *, unset: bool = False) -> dict[str, Parameter]:
    """By the path that `set_params` takes. `unset` adds those that a booster was not given."""
    values = estimator.get_params()
    owners = {"": estimator} | {path: v for path, v in values.items() if _has_parameters(v)}
    for place, owner in owners.items() if unset else []:
        if boosters.library_of(owner):
            for name in (*_signature(owner.__class__), *boosters.further_names(owner)):
                values.setdefault(join(place, name), None)
    found = {}
    for path, value in values.items():
        place = path.rpartition("__")[0]
        while place not in owners:
            place = place.rpartition("__")[0]
        found[path] = Parameter(owners[place], path.removeprefix(join(place, "")), value)
    return found


def _has_parameters(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def holds_estimators(value: Any) -> bool:
    """As a pipeline's steps do."""
    is_list = isinstance(value, list | tuple)
    return any(map(holds_estimators, value)) if is_list else is_estimator(value)


def described(estimator: Estimator) -> dict[str, str]:
    """By path, each estimator's class and each parameter that is not at its default."""
    return {path: _text(own) for path, own in _flattened(estimator, "") if _is_notable(own)}


def differences(old: Any, new: Any, path: str) -> list[str]:
    """Every class and parameter in which two estimators at that path differ."""
    before, after = dict(_flattened(old, path)), dict(_flattened(new, path))
    lines = []
    for place in before | after:
        one, other = before.get(place), after.get(place)
        if one and other:
            differs = not one.equals(other.value)
        else:
            differs = any(own and _is_notable(own) for own in (one, other))
        if differs:
            texts = [_text(own) if own else NOT_SET for own in (one, other)]
            lines.append(f"{place or 'the model'}: {' → '.join(texts)}")
    return lines


def _is_notable(own: Parameter) -> bool:
    return not own.equals(own.default)


def _text(own: Parameter) -> str:
    return own.shown(own.value)


def _flattened(estimator: Any, path: str) -> Iterator[tuple[str, Parameter]]:
    """Its class, and all that decides what it learns. An estimator inside counts the same way."""
    if isinstance(estimator, TransformedTargetRegressor):  # so that it shifts no path
        if how := container_for(estimator).target_transform():
            yield from _flattened(how, join(path, TARGET_TRANSFORM))
        yield from _flattened(estimator.regressor, path)
        return
    yield path, Parameter(None, "", type(estimator) if is_estimator(estimator) else estimator)
    if not is_estimator(estimator):
        return
    children = container_for(estimator).children()
    values = estimator.get_params(deep=False) if _has_parameters(estimator) else {}
    for name, value in values.items():
        if not (holds_estimators(value) or MECHANICS.fullmatch(name) or name in dict(children)):
            yield join(path, name), Parameter(estimator, name, value)
    for name, child in children:
        if name != "remainder" or child != "drop":
            yield from _flattened(child, join(path, name))
    for name, _, picked in (
        estimator.transformers if isinstance(estimator, ColumnTransformer) else []
    ):
        yield join(path, f"{name}__reads"), Parameter(None, "", picked)
