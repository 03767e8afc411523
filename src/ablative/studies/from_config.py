"""Making a study from a config and its table."""

from dataclasses import replace

import pandas as pd

from ablative.backends.sklearn.build import (
    build_argument,
    build_estimator,
    build_model,
    stated_task,
)
from ablative.backends.sklearn.presets import SCAFFOLDING
from ablative.common.arrays import Estimator
from ablative.common.errors import InputError
from ablative.config.schema import Config
from ablative.data.design import design_from_config
from ablative.data.kinds import is_text
from ablative.data.names import NameIndex
from ablative.data.table import Dataset
from ablative.data.target import looks_like_classes
from ablative.engine.study import Study
from ablative.engine.variant import Stage
from ablative.studies.assemble import assemble, make_substitute, source_labels, task_of
from ablative.studies.audit_columns import with_audit_columns
from ablative.studies.own_metrics import load_metrics
from ablative.studies.setting_parts import settings_from_config
from ablative.studies.study_key import content_key


def study_from_config(
    config: Config, dataset: Dataset, model: Estimator | None, code: dict[str, str | None]
) -> Study:
    """`model` is the user's own estimator, if any, and `code` its files' digests."""
    # The copy is one block, which scikit-learn can use without another copy for each fit.
    X, targets = dataset.features.copy(), dataset.targets
    stated = stated_task(config.model.estimator) if model is None else task_of(model)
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
    fit_params = {key: build_argument(value) for key, value in config.fit_params.items()}
    fit_params |= {key: dataset.roles[f"fit_params.{key}"].to_numpy() for key in config.fit_columns}
    study = assemble(
        estimator,
        X,
        targets,
        classify,
        dataset.roles.get("weights"),
        config,
        lambda _, structure, rows: design_from_config(
            config.split, dataset, structure, rows, config.seed
        ),
        fit_params,
        set(config.fit_columns),
    )
    if model is None:
        study = replace(study, stages=_preset_stages(study.stages))
    substitutes = {}
    for name, swap in config.ablate.replace.items():
        whole = model is None and swap.stage in {"estimator", "model"}
        if isinstance(swap.substitute, str):
            new = swap.substitute
        elif whole:  # another estimator may need other preparation
            spec = config.model.model_copy(update={"estimator": swap.substitute})
            new = build_model(spec, X, targets, classify)
        else:
            new = build_estimator(swap.substitute, classify, targets.shape[1] > 1)
        substitutes[name] = make_substitute(
            study, name, "" if whole else swap.stage, new, swap.model_dump_json()
        )
    study = replace(study, settings=settings_from_config(study, config, targets))
    segments, protected = (
        _named_columns(dataset, names, key)
        for key, names in (("segments", config.segments), ("protected", config.protected))
    )
    study = with_audit_columns(replace(study, substitutes=substitutes), segments, protected)
    return replace(
        study,
        row_numbers=X.index.to_numpy(),
        own_metrics=load_metrics(config.metrics),
        sources=source_labels(dataset.roles.get("ablate.sources"), len(X)),
        reading=dataset.reading,
        seeds_undecided=study.design.is_holdout and config.split.repeats is None,
        key=content_key(
            study,
            config.model.model_dump_json(exclude={"source"}),
            list(code.values()),
        ),
    )


def _named_columns(dataset: Dataset, names: list[str], key: str) -> dict[str, pd.Series]:
    """Whatever their roles are, which this does not change."""
    if not names:
        return {}
    roles = {str(column.name): column for column in dataset.roles.values()}
    tables = dataset.features, dataset.targets, roles, dataset.unused
    holders = {name: table for table in tables for name in table}
    return {name: holders[name][name] for name in NameIndex(holders).find_all(names, key)}


def _for_native_categories(model: Estimator, X: pd.DataFrame) -> pd.DataFrame:
    """A file cannot say `category`, which a bare boosting model needs of its text columns."""
    native = type(model).__name__.startswith(("HistGradientBoosting", "LGBM", "XGB"))
    return X.astype({n: "category" for n, c in X.items() if is_text(c)}) if native else X


def _preset_stages(stages: list[Stage]) -> list[Stage]:
    """Without the containers and wrappers that the user did not write."""
    return [
        replace(stage, name=stage.name.replace("__regressor__", "__"))
        for stage in stages
        if stage.path not in SCAFFOLDING
    ]
