"""The study of how well the features predict a protected column."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.build import build_estimator, build_model
from ablative.backends.sklearn.parts.tree import final_estimator
from ablative.common.arrays import Array
from ablative.common.errors import InputError
from ablative.config.model import ModelSpec
from ablative.config.schema import Options
from ablative.data.names import cell_text
from ablative.data.plain import plain_column
from ablative.data.segments import LEAST_ROWS, MISSING, NO_SEGMENT, Segmentation
from ablative.data.sparse import finite
from ablative.data.splits import Design, Structure, make_design
from ablative.engine.names import PartNames
from ablative.engine.study import Study
from ablative.engine.variant import Variant
from ablative.studies.assemble import assemble
from ablative.studies.study_key import content_key

# H0 itself is set up for its own target, so the preset of its kind stands in, by H0's module.
PRESETS_BY_MODULE = {
    "sklearn.linear_model": "ridge",
    "sklearn.ensemble._forest": "forest",
    "sklearn.neighbors": "neighbors",
    "sklearn.neural_network": "mlp",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
}
OTHER_PRESET, SPARSE_PRESET = "boosting", "ridge"
TOLERANCE = "1%"  # `auto` would be next to nothing for a column that cannot be predicted


def check_predictable(column: Segmentation, is_banded: bool, study: Study) -> None:
    """Otherwise a failure to predict the column would be taken to show that it is hidden."""
    name, has_value = column.name, _has_value(column)
    if len(set(column.values) - {MISSING}) < 2:
        raise InputError(
            f"protected: '{name}' does not divide the scored rows into two or more segments of"
            f" {LEAST_ROWS} rows, so there is nothing to predict. Name a column whose values more"
            " rows share."
        )
    if study.names == [name]:
        raise InputError(f"protected: '{name}' is the only feature, so it has no proxies.")
    if is_banded:
        return
    sides = [
        [np.unique(column.codes[rows[has_value[rows]]]) for rows in (split.train, split.test)]
        for split in study.design.splits
    ]
    fix = "List it under segments instead, or change the splits."
    if any(len(learnt) < 2 and len(tested) for learnt, tested in sides):
        raise InputError(
            f"protected: the training rows of a split hold only one value of '{name}', so it"
            f" cannot be predicted there. {fix}"
        )
    if not any(np.isin(tested, learnt).any() for learnt, tested in sides):
        raise InputError(
            f"protected: the splits keep each value of '{name}' on one side, so no model could"
            f" predict it for the test rows. {fix}"
        )


def _has_value(column: Segmentation) -> Array:
    blanks = [n for n, value in enumerate(column.values) if value == MISSING]
    return ~np.isin(column.codes, [NO_SEGMENT, *blanks])


def proxy_study(column: Segmentation, is_banded: bool, study: Study) -> Study:
    """Its target is each row's segment: a class, or the number of its band.

    It has the study's splits, less the rows that have no value.
    """
    rows = np.flatnonzero(_has_value(column))
    target = pd.DataFrame({column.name: column.codes[rows].astype(int)})
    positions = [n for n, name in enumerate(study.names) if name != column.name]
    names = [study.names[n] for n in positions]
    spec = ModelSpec.model_validate({"estimator": _preset(study)})
    if study.is_sparse:
        X = finite(study.X[rows][:, positions])
        model = make_pipeline(MaxAbsScaler(), build_estimator(spec.estimator, not is_banded))
    else:
        columns = {study.names[n]: _for_a_preset(study.column(n).iloc[rows]) for n in positions}
        X = pd.DataFrame(columns)
        model = build_model(spec, X, target, not is_banded)

    def design(_: Array, own: Structure, __: Array) -> Design:
        return _design_within(study, rows, own)

    options = _options(study, column.name)
    made = assemble(model, X, target, not is_banded, None, options, design, {}, set())
    made = replace(made, names=names, row_numbers=study.row_numbers[rows])
    return replace(made, key=content_key(made, spec.model_dump_json()))


def _preset(study: Study) -> str:
    if study.is_sparse:
        return SPARSE_PRESET
    assert isinstance(study.backend, SklearnBackend)
    module = type(final_estimator(study.backend.estimator)[1]).__module__
    alike = (name for start, name in PRESETS_BY_MODULE.items() if module.startswith(start))
    return next(alike, OTHER_PRESET)


def _for_a_preset(column: pd.Series) -> pd.Series:
    """As numbers, dates or text, which is how a file's columns come."""
    column = plain_column(column).reset_index(drop=True)
    if column.dtype.kind in "biuf":
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.StringDtype):
        return column
    return column.map(cell_text, na_action="ignore").astype("str")


def _options(study: Study, protected: str) -> Options:
    given, names = study.options, PartNames(study)
    groups = {
        name: [f"feature:{own}" for own in members]
        for name, group in names.groups.items()
        if group.variant == Variant(group.variant.columns)
        and protected not in (members := [study.names[n] for n in sorted(group.variant.columns)])
    }
    features = given.ablate.features
    if isinstance(features, list):
        listed = (names.feature(name, "ablate.features").name for name in features)
        features = [name for name in listed if name != protected]
    # A sparse matrix may have far too many columns to drop one by one, so its groups will do.
    features = features or not (study.is_sparse and groups)
    ablate = {"features": features, "groups": groups, "stages": False, "redundancy": True}
    return Options.model_validate(
        given.model_dump(include={"seed", "shortcuts", "threads", "familywise"})
        | {"tolerance": TOLERANCE, "recalibrate": False, "ablate": ablate}
    )


def _design_within(study: Study, rows: Array, own: Structure) -> Design:
    place, whole = np.full(len(study.y), -1), study.design
    place[rows] = np.arange(len(rows))
    sides = ((place[split.train], place[split.test]) for split in whole.splits)
    pairs = [(train[train >= 0], test[test >= 0]) for train, test in sides]
    pairs = [(train, test) for train, test in pairs if len(test)]
    groups, times = whole.structure.groups, whole.structure.times
    structure = replace(
        own,
        groups=None if groups is None else groups[rows],
        times=None if times is None else times[rows],
    )
    design = make_design(pairs, structure, whole.description, given=True)
    clusters = None if whole.clusters is None else whole.clusters[rows]
    return replace(design, clusters=clusters, is_holdout=whole.is_holdout)
