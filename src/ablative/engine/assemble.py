"""Making a study from a config, or from objects in memory."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ablative.arrays import Array, Estimator, Table, is_frame
from ablative.config.schema import Config, Options
from ablative.data.copies import copy_groups
from ablative.data.design import design_from_config, design_from_cv
from ablative.data.grid import cell_text, is_text
from ablative.data.limits import check_limit, check_memory
from ablative.data.splits import Design, Structure, codes
from ablative.data.table import Dataset
from ablative.data.target import checked_weights, encode_target, looks_like_classes
from ablative.engine.names import PartNames
from ablative.engine.study import Study
from ablative.engine.variant import Substitute
from ablative.errors import InputError, listing
from ablative.models.build import build_estimator, build_model, stated_task
from ablative.models.presets import SCAFFOLDING
from ablative.parts import tree
from ablative.parts.fitting import check_takes_weights
from ablative.parts.settings import limit_threads, private_copy
from ablative.provenance import digest, software_digest

TABLE_COPIES = 4  # the table, a fold, its transform and the estimator's own copy
Designer = Callable[[Array, Structure, Array], Design]


def study_from_config(
    config: Config, dataset: Dataset, model: Estimator | None, code: dict[str, Any]
) -> Study:
    """`model` is the user's own estimator, if any, and `code` its files' digests."""
    # The copy is one block, which scikit-learn can use without another copy for each fit.
    X, targets = dataset.features.copy(), dataset.targets
    stated = stated_task(config.model.estimator) if model is None else _task_of(model)
    classify = looks_like_classes(targets) if stated is None else stated
    if config.task != "auto":
        classify = config.task == "classification"
        if stated not in {None, classify}:
            raise InputError(
                f"task: the model is not for {config.task}. Change the model or the task."
            )
    if model is None:
        estimator = build_model(config.model, X, targets, classify)
    else:
        estimator, X = model, _for_native_categories(model, X)
    study = _assemble(
        estimator,
        X,
        targets,
        classify,
        dataset.roles.get("weights"),
        config,
        lambda _, structure, rows: design_from_config(
            config.split, dataset, structure, rows, config.seed
        ),
    )
    if model is None:
        study = replace(study, stages=_preset_stages(study.stages))
    substitutes = {}
    for name, swap in config.ablate.replace.items():
        whole = model is None and swap.stage in {"estimator", "model"}
        if whole:  # another estimator may need other preparation
            spec = config.model.model_copy(update={"estimator": swap.substitute})
            new = build_model(spec, X, targets, classify)
        else:
            new = build_estimator(swap.substitute, classify, targets.shape[1] > 1)
        substitutes[name] = make_substitute(
            study, name, "" if whole else swap.stage, new, swap.model_dump_json()
        )
    return replace(
        study,
        row_numbers=X.index.to_numpy(),
        substitutes=substitutes,
        sources=source_labels(dataset.roles.get("ablate.sources"), len(X)),
        reading=dataset.reading,
        seeds_undecided=study.design.is_holdout and config.split.repeats is None,
        key=_content_key(
            study, config.model.model_dump_json(exclude={"source"}), list(code.values())
        ),
    )


def study_from_objects(
    model: Estimator, X: Table, y: Any, cv: Any, groups: Any, weights: Any, options: Options
) -> Study:
    if sparse.issparse(X):
        raise InputError("X is a sparse matrix. Give a DataFrame or a dense array.")
    if not is_frame(X):
        X = X.to_pandas() if hasattr(X, "to_pandas") else np.asarray(X)
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(f"X must have rows and columns, but its shape is {X.shape}.")
    targets = pd.DataFrame(y if is_frame(y) else np.asarray(y))
    if not is_frame(y) or list(targets.columns) == [0]:
        targets.columns = (
            ["y"] if targets.shape[1] == 1 else [f"y{n}" for n in range(targets.shape[1])]
        )
    for name, given in (("y", y), ("groups", groups), ("sample_weight", weights)):
        _check_aligned(name, given, X)
    stated = _task_of(model)

    def design(labels: Array, structure: Structure, rows: Array) -> Design:
        if groups is not None:
            if pd.isna(np.asarray(groups)).any():
                raise InputError("groups has missing values. Give every row a group.")
            structure = replace(structure, groups=codes(np.asarray(groups).ravel()))
        return design_from_cv(cv, X, labels, structure, rows, options.seed)

    classify = looks_like_classes(targets) if stated is None else stated
    return _assemble(model, X, targets, classify, weights, options, design)


def make_substitute(
    study: Study, name: str, stage: str, new: Estimator, description: str
) -> Substitute:
    """`stage` is a part's name, `estimator` for the final one, or empty for the whole model."""
    path = final = tree.final_estimator(study.estimator)[0]
    if stage not in {"estimator", final}:
        path = stage and PartNames(study).stage(stage, f"ablate.replace.{name}.stage").path
    if path.endswith(tree.TARGET_TRANSFORM):
        raise InputError(
            f"ablate.replace.{name}: the target transform can be dropped, but not replaced."
        )
    if study.truth.weights is not None and hasattr(new, "predict"):
        check_takes_weights(new)
    limit_threads(new, study.options.threads)
    return Substitute(path, description, type(tree.final_estimator(new)[1]).__name__, new)


def source_labels(given: Any, rows: int) -> pd.Series | None:
    if given is None:
        return None
    labels = pd.Series(given).reset_index(drop=True)
    if len(labels) != rows or labels.hasnans or labels.nunique() < 2:
        raise InputError(
            "ablate.sources: every row needs a source, and there must be at least two."
        )
    check_limit("sources", labels.nunique(), "Name a coarser column.")
    ordered = labels.drop_duplicates().sort_values().map(cell_text).astype("str").unique()
    return labels.map(cell_text).astype(pd.CategoricalDtype(ordered))


def _assemble(
    model: Estimator,
    X: Table,
    targets: pd.DataFrame,
    classify: bool,
    given_weights: Any,
    options: Options,
    design: Designer,
) -> Study:
    check_limit("rows", len(X), "Use a sample.")
    check_limit("columns", X.shape[1], "Leave some out.")
    check_memory(TABLE_COPIES * 8 * X.shape[0] * X.shape[1], "This study")
    names = (
        [str(name) for name in X.columns] if is_frame(X) else [f"x{n}" for n in range(X.shape[1])]
    )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has more than one column called {listing(repeated)}. Rename one.")
    estimator, thawed = private_copy(model, options.threads)
    weights = checked_weights(given_weights, len(X))
    if weights is not None:
        check_takes_weights(estimator)
    y, truth = encode_target(targets, classify, weights)
    if options.metric not in truth.metrics:
        raise InputError(
            f"metric: {options.metric} does not suit this target. Choose {listing(truth.metrics)}."
        )
    columns = [
        column for table in (pd.DataFrame(X, copy=False), targets) for _, column in table.items()
    ]
    structure = Structure(
        classes=truth.values[:, truth.blocks[0]].argmax(axis=1) if classify else None,
        copies=copy_groups(columns),
    )
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    splits = design(y, structure, rows)
    stages = tree.list_stages(estimator)
    return Study(
        estimator, X, names, y, truth, splits, options, stages, np.arange(len(y)), thawed=thawed
    )


def _task_of(model: Estimator) -> bool | None:
    if not hasattr(model, "__sklearn_tags__") or isinstance(model, type):
        raise InputError(
            f"model: {model!r:.80} is not a scikit-learn estimator. Give an instance of a class "
            "that inherits from BaseEstimator."
        )
    return True if is_classifier(model) else False if is_regressor(model) else None


def _check_aligned(name: str, given: Any, X: Table) -> None:
    if given is None:
        return
    if len(given) != len(X):
        raise InputError(f"{name} has {len(given):,} rows and X has {len(X):,}. They must match.")
    labelled = is_frame(given) and is_frame(X) and not given.index.equals(X.index)
    if labelled and given.index.sort_values().equals(X.index.sort_values()):
        raise InputError(f"{name} has X's row labels in another order. Pass {name}.loc[X.index].")


def _for_native_categories(model: Estimator, X: pd.DataFrame) -> pd.DataFrame:
    """A file cannot say `category`, which a bare boosting model needs of its text columns."""
    native = type(model).__name__.startswith(("HistGradientBoosting", "LGBM", "XGB"))
    return X.astype({n: "category" for n, c in X.items() if is_text(c)}) if native else X


def _preset_stages(stages: list[tree.Stage]) -> list[tree.Stage]:
    """Without the containers and wrappers that the user did not write."""
    return [
        replace(stage, name=stage.name.replace("__regressor__", "__"))
        for stage in stages
        if stage.path not in SCAFFOLDING
    ]


def _content_key(study: Study, *origin: Any) -> str:
    sha = hashlib.sha256()
    for _, column in study.frame.items():
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        sha.update(
            np.ascontiguousarray(
                column if plain else pd.util.hash_pandas_object(column, index=False)
            ).data
        )
    for extra in (study.truth.values, study.truth.weights, study.design.structure.groups):
        sha.update(b"none" if extra is None else extra.tobytes())
    layout = [study.names, list(map(str, study.frame.dtypes)), study.truth.classes]
    settings = [study.options.seed, study.options.threads, _parameters(study.estimator)]
    return digest(sha.hexdigest(), layout, settings, origin, software_digest())[:24]


def _parameters(estimator: Estimator) -> list[Any]:
    """Catches a model that changes while its code does not, as by an environment variable."""

    def text(value: Any) -> str:
        if isinstance(value, BaseEstimator):
            return type(value).__qualname__
        if isinstance(value, list | tuple | np.ndarray):
            return str([text(item) for item in value])
        if isinstance(value, set | frozenset):
            return str(sorted(map(text, value)))
        if isinstance(value, dict):
            return str({key: text(item) for key, item in value.items()})
        return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))

    parts = [(path, part) for path, part in tree.walk(estimator) if hasattr(part, "get_params")]
    return [
        (path, type(part).__qualname__, text(part.get_params(deep=False))) for path, part in parts
    ]
