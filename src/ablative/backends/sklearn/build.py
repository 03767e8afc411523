"""From the config's `model` section to an estimator."""

import inspect
import pkgutil
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, multioutput
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ablative.backends.sklearn.parts import boosters
from ablative.backends.sklearn.presets import (
    PRESETS,
    default_final_estimator,
    on_unit_target,
    preparation,
)
from ablative.common.arrays import Estimator
from ablative.common.errors import InputError, cause, suggestion
from ablative.config.model import EstimatorSpec, ModelSpec, StageSpec
from ablative.data.names import NameIndex
from ablative.models.stages import Clip, Condition, Derive

# Forward, back, and the test of a target that it can take.
TARGET_TRANSFORMS: dict[str, tuple[Any, Any, Any]] = {
    "log": (np.log, np.exp, np.greater),
    "log1p": (np.log1p, np.expm1, lambda y, zero: y + 1 > zero),
    "sqrt": (np.sqrt, np.square, np.greater_equal),
}
# Any test fold may hold a category that its training rows lack.
UNSEEN_CATEGORY_DEFAULTS = {
    "OneHotEncoder": {"handle_unknown": "ignore", "sparse_output": False},
    "OrdinalEncoder": {
        "handle_unknown": "use_encoded_value",
        "unknown_value": -1,
        "encoded_missing_value": -1,
    },
}
UNSCALED_MODULES = ("sklearn.ensemble", "sklearn.tree", "lightgbm", "xgboost")


def build_model(
    spec: ModelSpec, X: pd.DataFrame, targets: pd.DataFrame, classify: bool
) -> Estimator:
    """Ablative's own stages, then `prepare`, then transformer classes, then the estimator."""
    steps: list[tuple[str, Estimator]] = []
    derived: list[str] = []
    for stage in spec.stages:
        if not stage.class_path:
            steps.append((stage.name, _frame_stage(stage, X, derived)))
            derived += [] if stage.clip else [stage.name]
    classes = [(s.name, instantiate(s.class_path, s.params)) for s in spec.stages if s.class_path]
    leaves, several = _leaves(spec.estimator), targets.shape[1] > 1
    target_type = (
        "continuous" if not classify else "binary" if targets.nunique().max() == 2 else "multiclass"
    )
    prepare = preparation(
        X,
        derived,
        raw=not classes
        and all(leaf.preset and PRESETS[leaf.preset].takes_raw_columns for leaf in leaves),
        scale=bool(classes) or any(map(_needs_scaling, leaves)),
        target_type=None if several else target_type,
        plain_names=any(leaf.preset and PRESETS[leaf.preset].needs_plain_names for leaf in leaves),
    )
    estimator = _with_target_transform(
        build_estimator(spec.estimator, classify, several), spec, targets
    )
    return Pipeline(
        [*steps, *([("prepare", prepare)] if prepare else []), *classes, ("model", estimator)]
    )


def build_estimator(
    spec: EstimatorSpec, classify: bool, several_targets: bool = False
) -> Estimator:
    members = [(name, build_estimator(member, classify)) for name, member in spec.members.items()]
    if spec.class_path:
        estimator = instantiate(spec.class_path, spec.params)
    elif spec.preset:
        preset = PRESETS[spec.preset]
        if not (make := preset.classifier if classify else preset.regressor):
            raise InputError(
                f"model: the preset '{spec.preset}' is for regression. Choose another."
            )
        estimator = _configured(make(), spec.params)
        if preset.needs_unit_target and not classify:
            estimator = on_unit_target(estimator)
    elif spec.vote and classify:
        voting = "soft" if all(hasattr(m, "predict_proba") for _, m in members) else "hard"
        estimator = ensemble.VotingClassifier(members, voting=voting, weights=spec.weights)
    elif spec.vote:
        estimator = ensemble.VotingRegressor(members, weights=spec.weights)
    else:
        stack = ensemble.StackingClassifier if classify else ensemble.StackingRegressor
        final = (
            build_estimator(spec.final, classify)
            if spec.final
            else default_final_estimator(classify)
        )
        estimator = stack(members, final)
    if members:
        _configured(estimator, spec.params)
    if several_targets and hasattr(estimator, "predict"):
        if classify:
            return multioutput.MultiOutputClassifier(estimator)
        if not get_tags(estimator).target_tags.multi_output:
            return multioutput.MultiOutputRegressor(estimator)
    return estimator


def stated_task(spec: EstimatorSpec) -> bool | None:
    """Whether the estimators are classifiers; None if all are presets that can be either."""
    named = [
        leaf for leaf in _leaves(spec) if not (leaf.preset and PRESETS[leaf.preset].classifier)
    ]
    return bool(is_classifier(build_estimator(named[0], False))) if named else None


def instantiate(path: str, params: dict[str, Any]) -> Estimator:
    try:
        kind = pkgutil.resolve_name(path)
        if not inspect.isclass(kind):
            raise InputError(
                f"class: '{path}' is not a class. For a function, write 'model: module:name'."
            )
        if "handle_unknown" not in params:
            params = UNSEEN_CATEGORY_DEFAULTS.get(kind.__name__, {}) | params
        accepted = inspect.signature(kind).parameters
        if not any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            _refuse_unknown(kind, params, list(accepted))
        defaults = {name: parameter.default for name, parameter in accepted.items()}
        return check_values(
            kind(**{name: build_value(v, defaults.get(name)) for name, v in params.items()})
        )
    except InputError:
        raise
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"class: cannot make '{path}' ({cause(error)}). Check its full path, such as "
            "sklearn.linear_model.Ridge, and that its package is installed."
        ) from None


def build_argument(value: Any) -> Any:
    """A value of `fit_params`, where `class` may also name a function that makes a callback."""
    if isinstance(value, list):
        return list(map(build_argument, value))
    if not (isinstance(value, dict) and "class" in value):
        return value
    try:
        return pkgutil.resolve_name(value["class"])(**value.get("params", {}))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"fit_params: cannot make '{value['class']}' ({cause(error)}). Check its full path and "
            "its params."
        ) from None


def _configured(estimator: Estimator, params: dict[str, Any]) -> Estimator:
    current = estimator.get_params()
    _refuse_unknown(type(estimator), params, [*current, *boosters.further_names(estimator)])
    values = {name: build_value(value, current.get(name)) for name, value in params.items()}
    return check_values(estimator.set_params(**values))


def _refuse_unknown(kind: type, params: dict[str, Any], accepted: list[str]) -> None:
    for name in params:
        if name not in accepted:
            raise InputError(
                f"params: {kind.__name__} has no '{name}'. {suggestion(name, accepted)}"
            )


def check_values(estimator: Estimator) -> Estimator:
    """Have scikit-learn check the parameters now, as it would when fitting."""
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(f"params: {error}") from None
    return estimator


def build_value(value: Any, default: Any) -> Any:
    if isinstance(value, dict) and "class" in value:
        return instantiate(value["class"], value.get("params", {}))
    return tuple(value) if isinstance(value, list) and isinstance(default, tuple) else value


def _leaves(spec: EstimatorSpec) -> list[EstimatorSpec]:
    return [leaf for member in spec.members.values() for leaf in _leaves(member)] or [spec]


def _needs_scaling(leaf: EstimatorSpec) -> bool:
    if leaf.preset:
        return PRESETS[leaf.preset].needs_scaling
    return not str(leaf.class_path).startswith(UNSCALED_MODULES)


def _frame_stage(spec: StageSpec, X: pd.DataFrame, derived: list[str]) -> Estimator:
    key, available = f"stage '{spec.name}'", [*X.columns, *derived]
    index = NameIndex(available, "feature")
    stage: Estimator
    if spec.clip:
        numeric = index.find_all(spec.clip.columns, key)
        stage = Clip(numeric, spec.clip.low, spec.clip.high, spec.clip.quantiles)
    elif spec.name in available:
        raise InputError(f"{key} would append a column whose name is taken. Rename the stage.")
    elif spec.condition:
        numeric = [index.find(spec.condition.column, key)]
        stage = Condition(spec.name, numeric[0], index.find(spec.condition.given_column, key))
    else:
        stage = Derive(spec.name, str(spec.derive))
        numeric = stage.inputs(available)
    for name in numeric:
        if name in X and X[name].dtype.kind not in "biuf":
            raise InputError(f"{key} needs numbers, and '{name}' holds none. Name another column.")
    return stage


def _with_target_transform(
    estimator: Estimator, spec: ModelSpec, targets: pd.DataFrame
) -> Estimator:
    if spec.target_transform is None:
        return estimator
    if is_classifier(estimator):
        raise InputError(
            "model.target_transform is for regression. Remove it, or set 'task: regression'."
        )
    if spec.target_transform == "standardize":
        return on_unit_target(estimator)
    forward, back, can_take = TARGET_TRANSFORMS[spec.target_transform]
    if not can_take(values := targets.to_numpy(float), 0).all():
        raise InputError(
            f"model.target_transform: {spec.target_transform} cannot take the target's smallest "
            f"value, {values.min():g}. Use log1p for zeros, or remove the transform."
        )
    return TransformedTargetRegressor(
        estimator, func=forward, inverse_func=back, check_inverse=False
    )


def import_classes(section: Any) -> None:
    """Import every class that a part of the config names. `instantiate` explains any failure."""
    if isinstance(section, dict) and isinstance(section.get("class"), str):
        with suppress(Exception):
            pkgutil.resolve_name(section["class"])
    if isinstance(section, dict | list):
        for inner in section.values() if isinstance(section, dict) else section:
            import_classes(inner)
