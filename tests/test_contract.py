"""Every variant of every estimator in the zoo equals a pipeline built by hand."""

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

import ablative
from ablative.backends.sklearn.parts.reduce import reduce
from ablative.config.load import validated
from ablative.config.schema import Options
from ablative.engine.variant import H0, Variant
from ablative.studies.from_objects import study_from_objects
from tests import zoo
from tests.support import (
    analyse_config,
    by_part,
    codes,
    linear_table,
    loop_rms,
    mixed_table,
    variants,
    write_study,
)

TRAIN, TEST = np.arange(170), np.arange(170, 240)
SPLITS = [(TRAIN, TEST)]


def table(columns, classify):
    X, y = mixed_table()
    X["d"] = X.colour.map({"red": 1, "green": 0, "blue": 2})
    X["remark"] = "a " + X.colour + " stone"
    return X[columns], np.where(y > y.median(), "high", "low") if classify else y.to_numpy()


def error_by_hand(model, X, y, classify):
    if not classify:
        return loop_rms(model, X, y, SPLITS)
    model.fit(X.iloc[TRAIN], y[TRAIN])
    test = X.iloc[TEST]
    low = (
        model.predict_proba(test)[:, 1]
        if hasattr(model, "predict_proba")
        else model.predict(test) == "low"
    )
    return np.sqrt(np.mean((low - (y[TEST] == "low").astype(float)) ** 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.parametrize("name", zoo.ZOO)
def test_variants_equal_pipelines_built_by_hand(name, shortcuts):
    build, columns, masked, classify, required = zoo.ZOO[name]
    X, y = table(columns, classify)
    model, X_before = build(columns, set()), X.copy()
    pickled = cloudpickle.dumps(model)
    result = ablative.ablate(
        model, X, y, cv=SPLITS, redundancy=False, shortcuts=shortcuts, n_jobs=1
    )
    assert cloudpickle.dumps(model) == pickled
    pd.testing.assert_frame_equal(X, X_before)
    assert "shortcut-mismatch" not in codes(result)
    assert result.baseline_rms == pytest.approx(
        error_by_hand(build(columns, set()), X, y, classify)
    )
    rows = by_part(result)
    assert set(rows.index[rows.verdict == "required"]) == required
    assert set(rows.index[rows.note.str.contains("masked")]) == masked
    for part, row in rows[rows.verdict != "required"].iterrows():
        if row.kind != "feature":
            expected = error_by_hand(build(columns, {part}), X, y, classify)
        elif part in masked:
            constant = X.assign(**{part: X[part].iloc[TRAIN].median()})
            expected = error_by_hand(build(columns, set()), constant, y, classify)
        else:
            left = [column for column in columns if column != part]
            expected = error_by_hand(build(left, set()), X[left], y, classify)
        if "__pick" not in part:  # without its picker, a specialist is not what the builder makes
            assert row.rms == pytest.approx(expected, rel=1e-7), part


@pytest.mark.parametrize("name", zoo.ZOO)
def test_scrambling_a_removed_column_changes_no_prediction(name):
    build, columns, _, classify, _ = zoo.ZOO[name]
    X, y = table(columns, classify)
    for column in columns:
        scrambled = X.copy()
        for rows in (TRAIN, TEST):
            scrambled.loc[rows, column] = X[column].iloc[rows[::-1]].to_numpy()
        options = {
            "cv": SPLITS,
            "features": [column],
            "stages": False,
            "redundancy": False,
            "n_jobs": 1,
        }
        first, second = (
            by_part(ablative.ablate(build(columns, set()), t, y, **options)).rms[column]
            for t in (X, scrambled)
        )
        assert first == pytest.approx(second, rel=1e-7), column


@pytest.mark.parametrize("name", zoo.ZOO)
def test_removing_every_feature_gives_the_mean_model(name):
    build, columns, _, classify, _ = zoo.ZOO[name]
    X, y = table(columns, classify)
    result = ablative.ablate(
        build(columns, set()),
        X,
        y,
        cv=SPLITS,
        feature_groups={"all": columns},
        features=False,
        stages=False,
        n_jobs=1,
    )
    truth = (y == "low").astype(float) if classify else y
    assert by_part(result).rms["all"] == pytest.approx(
        np.sqrt(np.mean((truth[TEST] - truth[TRAIN].mean()) ** 2))
    )


def with_constant_column(build, X):
    X = X.assign(flat=1.0)[["flat", *X]]
    return build(list(X), set()), X, Variant(frozenset([0]))


def with_constant_branch(build, X):
    flat = FunctionTransformer(lambda X: X[[]].assign(flat=0.0))
    branches = [("flat", flat), ("rest", FunctionTransformer())]
    union = FeatureUnion(branches, verbose_feature_names_out=False).set_output(transform="pandas")
    model = Pipeline([("added", union), ("zoo", build(["flat", *X], set()))])
    return model, X, Variant(stages=frozenset(["added__flat"]))


def with_constant_member(build, X):
    members = [(name, DummyRegressor(strategy="constant", constant=1)) for name in ("flat", "nil")]
    columns = ["flat", "nil", *X]
    named = FunctionTransformer(pd.DataFrame, kw_args={"columns": columns})
    final = build(columns, set())
    if list(X) != zoo.NUMBERS or build.__name__ in zoo.NEED_NAMES:
        final = make_pipeline(named, FunctionTransformer(pd.DataFrame.infer_objects), final)
    model = StackingRegressor(members, final, cv=2, passthrough=True)
    return model, X, Variant(stages=frozenset(["flat"]))


def with_identity_stage(build, X):
    """It changes no value, but turns the columns round into the order that the model expects."""
    turn = ColumnTransformer([("all", "passthrough", list(X))], verbose_feature_names_out=False)
    steps = [("added", turn.set_output(transform="pandas")), ("zoo", build(list(X), set()))]
    return Pipeline(steps), X.iloc[:, ::-1], Variant(stages=frozenset(["added"]))


ADDITIONS = [with_constant_column, with_constant_branch, with_constant_member, with_identity_stage]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", zoo.ZOO)
def test_adding_a_part_that_does_nothing_and_removing_it_changes_nothing(name):
    build, columns, _, classify, _ = zoo.ZOO[name]
    X, y = table(columns, classify)
    for add in [with_identity_stage] if name in zoo.REJECT_CONSTANTS else ADDITIONS:
        if classify and add is with_constant_member:
            continue
        model, given, variant = add(build, X)
        study = study_from_objects(model, given, y, SPLITS, None, None, validated(Options, {}))
        trainer = study.backend.trainer(study.design.splits[0])
        before, after = (trainer.train(v, plain=False) for v in (H0, variant))
        assert not (before.failure or after.failure), add
        moved = np.sqrt(np.mean((after.predictions - before.predictions) ** 2))
        allowed = 0.5 if name in zoo.COUNT_THEIR_COLUMNS else 1e-3
        assert moved <= allowed * before.predictions.std(), add


@given(
    st.sets(st.integers(0, 3), max_size=3),
    st.sampled_from(["by_names", "by_positions", "by_masks", "by_slices"]),
)
def test_any_set_of_columns_can_go(gone, name):
    X, y = table(zoo.MIXED, False)
    left = [column for position, column in enumerate(zoo.MIXED) if position not in gone]
    build = zoo.ZOO[name][0]
    reduced = reduce(build(zoo.MIXED, set()), X, frozenset(gone)).estimator
    assert loop_rms(reduced, X[left], y, SPLITS) == pytest.approx(
        loop_rms(build(left, set()), X[left], y, SPLITS)
    )


def test_a_replacement_gives_a_required_stage_a_number():
    X, y = table(zoo.MIXED, False)
    model = zoo.by_names(zoo.MIXED, set())
    swaps = {"codes": ("prep__cat", OrdinalEncoder()), "plain": ("estimator", LinearRegression())}
    rows = by_part(ablative.ablate(model, X, y, cv=SPLITS, replace=swaps))
    assert rows.verdict["prep__cat"] == "required"
    assert np.isnan(rows.delta["prep__cat"])
    assert "could not convert" in rows.note["prep__cat"]
    for name, change in (
        ("codes", {"prep__cat": OrdinalEncoder()}),
        ("plain", {"model": LinearRegression()}),
    ):
        assert rows.rms[name] == pytest.approx(
            loop_rms(clone(model).set_params(**change), X, y, SPLITS)
        )


def test_a_frozen_step_is_retrained_on_the_training_rows():
    X, y = table(zoo.NUMBERS, False)
    frozen = make_pipeline(FrozenEstimator(StandardScaler().fit(X * 50)), Ridge())
    result = ablative.ablate(frozen, X, y, cv=SPLITS)
    assert result.baseline_rms == pytest.approx(
        loop_rms(make_pipeline(StandardScaler(), Ridge()), X, y, SPLITS)
    )
    assert "fit-warning" in codes(result)


def test_an_array_stays_an_array():
    X, y = table(zoo.NUMBERS, False)
    rows = by_part(
        ablative.ablate(
            zoo.with_remainder_estimator(zoo.NUMBERS, set()), X.to_numpy(), y, cv=SPLITS
        )
    )
    assert rows.rms["x0"] == pytest.approx(
        loop_rms(zoo.with_remainder_estimator(["b", "d"], set()), X[["b", "d"]], y, SPLITS)
    )


def test_a_branch_is_passed_over_unless_it_is_replaced_by_drop(tmp_path):
    X, y = linear_table()

    def model(*branches):
        return make_pipeline(
            ColumnTransformer([("first", "passthrough", ["u0"]), *branches]), Ridge()
        )

    full, cv = model(("second", StandardScaler(), ["u1"])), KFold(3)
    result = ablative.ablate(full, X, y, cv=cv, replace={"gone": ("second", "drop")})
    rms, splits = by_part(result).rms, list(cv.split(X))
    passed = loop_rms(model(("second", "passthrough", ["u1"])), X, y, splits)
    assert rms["columntransformer__second"] == pytest.approx(passed, abs=1e-9)
    assert rms["gone"] == pytest.approx(loop_rms(model(), X, y, splits), abs=1e-9)
    assert "Set 'columntransformer › second' to 'passthrough'" in repr(result)

    joblib.dump(full, tmp_path / "model.joblib")
    keys = {"ablate": {"replace": {"gone": {"stage": "second", "with": "drop"}}}}
    rows = variants(
        analyse_config(write_study(tmp_path, X.assign(y=y), model="model.joblib", **keys))
    )
    assert rows["gone"]["delta"] == pytest.approx(rows["u1"]["delta"], abs=1e-9)
