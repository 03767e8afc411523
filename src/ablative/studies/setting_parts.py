"""From the settings that a user names to changes of an estimator, checked before any fit."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.build import build_model, build_value, check_values
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.backends.sklearn.parts import tree
from ablative.backends.sklearn.parts.changes import searched, with_settings
from ablative.backends.sklearn.parts.parameters import (
    NO_DEFAULT,
    Parameter,
    holds_estimators,
    parameters_of,
)
from ablative.backends.sklearn.parts.paths import is_within, join, package_of
from ablative.backends.sklearn.parts.stopping import check_can_stop
from ablative.backends.sklearn.parts.weights import check_takes_weights
from ablative.backends.sklearn.tasks import check_task
from ablative.common.arrays import Estimator
from ablative.common.errors import InputError, cause, listing, suggestion
from ablative.config.model import EstimatorSpec, ModelSpec
from ablative.config.schema import Config
from ablative.engine.study import Study
from ablative.engine.variant import DEFAULT, Setting, Variant
from ablative.runtime.provenance import digest

EXAMPLE = "{'untuned': {'max_depth': 'default', 'learning_rate': 0.1}}"
WRAPPED = {"regressor", "estimator"}  # where the wrappers that a config adds keep its estimator
# A stage that holds one of these is that function, so it can be removed but has no default.
FUNCTIONS = {"func", "inverse_func", "kw_args", "inv_kw_args"}


def settings_from_objects(study: Study, given: Any) -> dict[str, Variant]:
    if not isinstance(given, bool | None) and not hasattr(given, "items"):
        raise InputError(f"settings must be True or a dict, such as {EXAMPLE}.")
    return _Maker(study, "settings", lambda value, _: value).parts(given)


def settings_from_config(study: Study, config: Config, targets: pd.DataFrame) -> dict[str, Variant]:
    if not (given := config.ablate.settings):
        return {}
    if config.model.source:
        return _Maker(study, "ablate.settings", build_value).parts(given)
    untuned = config.model.model_copy(update={"estimator": _untuned(config.model.estimator)})
    model = build_model(untuned, study.X, targets, bool(study.truth.classes))
    classes = list(_places_of_classes(config.model))
    presets = {
        path: own
        for path, own in parameters_of(model).items()
        if not any(is_within(_unwrapped(path), place) for place in classes)
    }
    return _Maker(study, "ablate.settings", build_value, presets, is_built=True).parts(given)


def _untuned(spec: EstimatorSpec) -> EstimatorSpec:
    """With each preset, vote and stack as it is without `params`."""
    if spec.class_path:
        return spec
    members = {name: _untuned(member) for name, member in spec.members.items()}
    inner = dict.fromkeys(spec.given("vote", "stack"), members)
    final = spec.final and _untuned(spec.final)
    return spec.model_copy(update={"params": {}, "weights": None, "final": final, **inner})


def _places_of_classes(spec: ModelSpec) -> Iterator[str]:
    yield from (_unwrapped(stage.name) for stage in spec.stages if stage.class_path)
    waiting = [("model", spec.estimator)]
    while waiting:
        path, own = waiting.pop()
        if own.class_path:
            yield _unwrapped(path)
        waiting += [(join(path, name), member) for name, member in own.members.items()]
        waiting += [(join(path, "final_estimator"), own.final)] if own.final else []


def _unwrapped(path: str) -> str:
    return "__".join(name for name in path.split("__") if name not in WRAPPED)


@dataclass
class _Maker:
    study: Study
    key: str  # under which the user wrote the settings
    build: Callable[[Any, Any], Any]  # a value, from what was written and the default
    presets: Mapping[str, Parameter] = field(default_factory=dict)  # defaults of Ablative's own
    is_built: bool = False  # from a config, with wrappers that the user did not write

    @cached_property
    def h0(self) -> Estimator:
        assert isinstance(self.study.backend, SklearnBackend)
        return self.study.backend.estimator

    @cached_property
    def searched(self) -> set[str]:
        return {path for path, _, _ in searched(self.h0)}

    def parts(self, given: Any) -> dict[str, Variant]:
        if given is True:
            return dict(self._defaults())
        named = given.items() if given else []
        return {str(name): self._part(str(name), values) for name, values in named}

    def _defaults(self) -> Iterator[tuple[str, Variant]]:
        for path, own in parameters_of(self.h0).items():
            default = self._default(path, own)
            is_stage = holds_estimators(own.value) or own.name in FUNCTIONS
            is_ours = package_of(own.owner) == "ablative"
            if is_stage or is_ours or default is NO_DEFAULT or not own.is_hyperparameter:
                continue
            if not self._overruled(path) and (path in self.searched or not own.equals(default)):
                setting = Setting(path, DEFAULT, default, self._label(path, own, default))
                yield self._name(path), Variant(settings=frozenset({setting}))

    def _part(self, name: str, values: Any) -> Variant:
        key = f"{self.key}.{name}"
        if not (hasattr(values, "items") and len(values)):
            raise InputError(f"{key} must give parameters and their values, as in {EXAMPLE}.")
        model, settings = self.h0, dict[str, Setting]()
        try:
            # An estimator's parameters are looked up once it is in place.
            for written in sorted(values, key=lambda written: str(written).count("__")):
                setting = self._setting(model, name, str(written), values[written])
                if settings.setdefault(setting.path, setting) is not setting:
                    raise InputError(f"'{self._name(setting.path)}' is given twice. Keep one.")
                model = with_settings(self.h0, settings.values(), self.study.options.threads)
            self._check(model, list(settings))
        except (ValueError, TypeError, AttributeError) as error:
            said = error if isinstance(error, InputError) else f"it cannot be set ({cause(error)})."
            raise InputError(f"{key}: {str(said).removeprefix('params: ')}") from None
        return Variant(settings=frozenset(settings.values()))

    def _setting(self, model: Estimator, name: str, written: str, value: Any) -> Setting:
        parameters = parameters_of(model, unset=True)
        path = self._path(model, written, list(parameters))
        own = parameters[path]
        if place := self._overruled(path):
            raise InputError(
                f"the search tries its own estimators at '{place}', so '{written}' would be"
                f" ignored. Set '{place}' itself."
            )
        default = self._default(path, own)
        if isinstance(value, str) and value == DEFAULT:
            if default is NO_DEFAULT:
                raise InputError(f"'{written}' has no default. Give it a value.")
            return Setting(path, DEFAULT, default, self._label(path, own, default))
        value = self.build(value, default)
        found = Fingerprint(value)
        # Two functions can differ in nothing but what they close over, which the digest leaves out.
        description = digest(found.digest, name if found.has_users_code else "")
        return Setting(path, description, value, self._label(path, own, value))

    def _path(self, model: Estimator, written: str, paths: list[str]) -> str:
        """Steps on the way may be left out, where only one parameter fits."""
        if written in paths:
            return written
        found = [path for path in paths if _abbreviates(written, path)]
        if not found and written.startswith("estimator__"):
            final = join(tree.final_estimator(model)[0], written.removeprefix("estimator__"))
            found = [final] if final in paths else []
        if len(found) > 1:
            raise InputError(
                f"'{written}' fits {listing(map(self._name, found))}. Write one in full."
            )
        if not found:
            names = [self._name(path) for path in paths]
            names = names if "__" in written else [name.rpartition("__")[2] for name in names]
            raise InputError(
                f"the model has no parameter '{written}'. {suggestion(written, names)}"
            )
        return found[0]

    def _check(self, model: Estimator, paths: list[str]) -> None:
        parameters = parameters_of(model, unset=True)
        for own in (parameters[path] for path in paths):
            for part in (own.owner, *(inner for _, inner in tree.walk(own.value))):
                check_values(part)
        if is_classifier(model) != is_classifier(self.h0):
            raise InputError("it swaps a classifier and a regressor. Keep to the model's task.")
        check_task(model)
        check_can_stop(model)
        if self.study.truth.weights is not None:
            check_takes_weights(model)

    def _default(self, path: str, own: Parameter) -> Any:
        preset = self.presets.get(path)
        return preset.value if preset and type(preset.owner) is type(own.owner) else own.default

    def _overruled(self, path: str) -> str | None:
        """The place around the parameter at which a search tries whole estimators, if any."""
        return next((p for p in sorted(self.searched) if p != path and is_within(path, p)), None)

    def _name(self, path: str) -> str:
        *way, last = path.split("__")
        return "__".join([*(n for n in way if n != "regressor" or not self.is_built), last])

    def _label(self, path: str, own: Parameter, value: Any) -> str:
        before = "searched" if path in self.searched else own.shown(own.value)
        return f"{self._name(path)}: {before} → {own.shown(value)}"


def _abbreviates(written: str, path: str) -> bool:
    (*some, name), (*way, last) = written.split("__"), path.split("__")
    left = iter(way)
    return name == last and all(step in left for step in some)
