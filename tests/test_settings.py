"""Settings and replacements as parts, against pipelines built by hand."""

import shutil

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import ablative
from ablative.analyses.plan import make_plan
from ablative.backends.sklearn.parts.parameters import described
from ablative.common.errors import FitError, InputError
from ablative.config.schema import Options
from ablative.engine.seeds import decide_seeds
from ablative.studies.from_objects import study_from_objects
from tests.support import (
    analyse_config,
    by_part,
    command,
    engine_for,
    linear_table,
    loop_rms,
    mixed_table,
    snakemake,
    variants,
    write_study,
)

X, Y = linear_table(rows=120, noise=1)
X = X * [1, 30, 1]
SPLITS = list(KFold(2).split(X))
QUICK = {"cv": SPLITS, "n_jobs": 1, "progress": False}
ONLY = {"features": False, "stages": False, "redundancy": False}
FOLDS = {"split": {"column": "fold"}}


def scaled(final=None, scale=None):
    return Pipeline([("scale", scale or StandardScaler()), ("model", final or Ridge(20))])


def by_hand(model, columns=("u0", "u1", "n0")):
    return pytest.approx(loop_rms(model, X[list(columns)], Y, SPLITS))


def study_of(model, settings, replace=None, **keys):
    options = Options.model_validate(keys)
    return study_from_objects(
        model, X, Y, SPLITS, None, None, options, replace=replace, settings=settings
    )


def config_with(folder, model, **ablate):
    table = X.assign(y=Y, fold=np.arange(len(X)) // 60)
    return write_study(folder, table, model=model, ablate=ONLY | ablate, **FOLDS)


def test_a_setting_equals_the_model_built_with_it_and_takes_no_shortcut():
    settings = {
        "strong": {"model__alpha": 300, "with_mean": False},
        "untuned": {"alpha": "default"},
        "other": {"scale": MinMaxScaler(), "scale__feature_range": (0, 3)},
        "same": {"fit_intercept": "default"},
    }
    result = ablative.ablate(scaled(), X, Y, settings=settings, **QUICK)
    rows = by_part(result)
    assert rows.rms["strong"] == by_hand(scaled(Ridge(300), StandardScaler(with_mean=False)))
    assert rows.rms["untuned"] == by_hand(scaled(Ridge()))
    assert rows.rms["other"] == by_hand(scaled(scale=MinMaxScaler((0, 3))))
    assert (rows.kind["same"], rows.verdict["same"]) == ("setting", "no-effect")
    assert set(result.resources.query("kind == 'setting'").method) == {"refit"}
    changes = variants(result.summary)["strong"]["changes"]
    assert changes == ["model__alpha: 20 → 300", "scale__with_mean: True → False"]


def test_groups_ladders_and_the_joint_removal_hold_any_parts():
    picking = ColumnTransformer([("both", MinMaxScaler(), ["n0", "u1"])], remainder="passthrough")
    parts = {
        "settings": {"less": {"alpha": 5}, "least": {"alpha": 0.1}, "raw": {"with_std": False}},
        "replace": {"some": ("scale", picking), "near": ("model", KNeighborsRegressor())},
    }
    groups = {"mixed": ["n0", "less", "some"], "moot": ["raw", "scale"], "both": ["some", "near"]}
    order = ["less", "n0", "least", "scale", "near"]
    result = ablative.ladder(scaled(), X, Y, order=order, feature_groups=groups, **parts, **QUICK)
    rows, useful = by_part(result), ("u0", "u1")
    one = ColumnTransformer([("both", MinMaxScaler(), ["u1"])], remainder="passthrough")
    assert rows.rms["mixed"] == by_hand(scaled(Ridge(5), one), useful)
    assert not variants(result.summary)["mixed"]["masked"]
    assert rows.rms["moot"] == by_hand(Ridge(20))
    assert rows.rms["both"] == by_hand(scaled(KNeighborsRegressor(), picking))
    later = [scaled(Ridge(5)), scaled(Ridge(0.1)), Ridge(0.1), KNeighborsRegressor()]
    assert result.ladder.rms.tolist()[2:] == [by_hand(model, useful) for model in later]

    rivals = {"settings": {"a": {"alpha": 19}, "b": {"alpha": 21}}, "tolerance": "20%"}
    joint = ablative.ablate(scaled(), X, Y, features=["n0"], stages=False, **rivals, **QUICK)
    assert by_part(joint).rms["all dispensable parts"] == by_hand(scaled(Ridge(19)), useful)


def test_simplify_delivers_the_settings_that_it_chose_and_keeps_the_others():
    settings = {"untuned": {"alpha": "default"}, "rival": {"alpha": 2}, "raw": {"with_std": False}}
    costs = {"untuned": 5, "raw": 3, "n0": 1}
    simple = ablative.simplify(
        scaled(), X, Y, settings=settings, costs=costs, keep=["raw"], tolerance="20%", **QUICK
    )
    assert simple.removed == ["n0", "untuned"]
    assert (simple.cost_before, simple.cost) == (9, 3)
    useful = X[["u0", "u1"]]
    assert simple.model.predict(X) == pytest.approx(scaled(Ridge()).fit(useful, Y).predict(useful))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (Ridge(alpha=1, random_state=3, copy_X=False), []),
        (RandomForestRegressor(max_features=1, n_jobs=2, verbose=1), ["max_features"]),
        (HistGradientBoostingRegressor(max_depth=3, categorical_features=[0]), ["max_depth"]),
        (XGBRegressor(max_depth=2, enable_categorical=True, verbosity=0), ["max_depth"]),
        (LGBMRegressor(num_leaves=4, max_bin=15, seed=1), ["num_leaves", "max_bin"]),
        (GridSearchCV(Ridge(), {"alpha": [3, 9]}), ["estimator__alpha"]),
        (
            make_pipeline(
                FunctionTransformer(np.abs), OneHotEncoder(handle_unknown="ignore"), Lasso(2)
            ),
            ["lasso__alpha"],
        ),
    ],
)
def test_true_names_the_hyperparameters_that_differ_from_their_defaults(model, expected):
    assert list(study_of(model, True).settings) == expected


def test_defaults_undo_a_search_and_a_boosters_further_settings():
    search = GridSearchCV(scaled(), {"model__alpha": [100, 200]}, cv=2)
    rows = by_part(ablative.ablate(search, X, Y, settings=True, **ONLY, **QUICK))
    assert rows.rms["estimator__model__alpha"] == by_hand(scaled(Ridge()))
    plain = LGBMRegressor(n_estimators=5, verbose=-1)
    coarse, settings = clone(plain).set_params(max_bin=3), {"fine": {"max_bin": "default"}}
    rows = by_part(ablative.ablate(coarse, X, Y, settings=settings, **ONLY, **QUICK))
    assert rows.rms["fine"] == by_hand(plain)


@pytest.mark.parametrize(
    ("settings", "keys", "message"),
    [
        ({"a": {"model__alpah": 1}}, {}, "settings.a: .* no parameter .* mean 'model__alpha'"),
        ({"a": {"alpah": 1}}, {}, "Did you mean 'alpha'"),
        ({"a": {"alpha": -1}}, {}, "settings.a: The 'alpha' parameter of Ridge must be"),
        ({"a": {"model": Ridge(-1)}}, {}, "The 'alpha' parameter"),
        ({"a": {"model": LogisticRegression()}}, {}, "a classifier and a regressor"),
        ({"a": {"alpha": 1, "model__alpha": 2}}, {}, "given twice"),
        ({"a": {"steps": "default"}}, {}, "has no default"),
        ({"alpha": 3}, {}, "settings.alpha must give parameters"),
        (["alpha"], {}, "settings must be True or a dict"),
        ({"u0": {"alpha": 1}}, {"costs": {"u0": 1}}, "'feature:u0' or 'setting:u0'"),
        (
            {"a": {"alpha": 1}, "b": {"alpha": 2}},
            {"require": {"not_needed": ["a", "b"]}},
            "'a' and 'b' do different things to 'model__alpha'",
        ),
    ],
)
def test_mistakes_are_refused_before_any_fit(settings, keys, message):
    with pytest.raises(InputError, match=message):
        make_plan(study_of(scaled(), settings, **keys))


def test_a_value_that_fails_stops_the_run_but_a_default_that_fails_is_required():
    with pytest.raises(FitError, match="n_neighbors: 5 → 500"):
        ablative.ablate(KNeighborsRegressor(), X, Y, settings={"a": {"n_neighbors": 500}}, **QUICK)
    table, y = mixed_table(120)
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), Ridge())
    result = ablative.ablate(model, table[["colour"]], y, settings=True, **ONLY, **QUICK)
    assert by_part(result).verdict.to_dict() == {"simpleimputer__strategy": "required"}


def test_a_replacement_lists_the_tuned_values_that_it_resets():
    tuned = scaled(DecisionTreeRegressor(max_depth=3, min_samples_leaf=4))
    swaps = {"same": ("model", DecisionTreeRegressor(max_depth=3)), "other": ("model", Ridge(2))}
    same, other = study_of(tuned, None, swaps).substitutes.values()
    assert same.changes == ("model__min_samples_leaf: 4 → 1",)
    assert other.changes == (
        "model: DecisionTreeRegressor → Ridge",
        "model__max_depth: 3 → not set",
        "model__min_samples_leaf: 4 → not set",
        "model__alpha: not set → 2",
    )


def test_a_description_holds_no_address_and_no_cell():
    steps = FunctionTransformer(lambda X: X), OneHotEncoder(categories=[["secret"]]), Ridge(2)
    assert described(Pipeline(list(zip("abc", steps, strict=True)))) == {
        "": "Pipeline",
        "a": "FunctionTransformer",
        "a__func": "<lambda>",
        "b": "OneHotEncoder",
        "b__categories": "(given)",
        "c": "Ridge",
        "c__alpha": "2",
    }


def test_a_preset_goes_back_to_its_own_defaults_by_the_paths_that_users_know(tmp_path):
    def errors(name, params, **ablate):
        path = config_with(tmp_path / name, {"preset": "lasso", "params": params}, **ablate)
        report = analyse_config(path)
        return report["baseline"]["error"], {n: v["error"] for n, v in variants(report).items()}

    untuned, _ = errors("plain", {})
    assert errors("tuned", {"alpha": 0.3}, settings=True)[1] == {
        "model__alpha": pytest.approx(untuned)
    }
    model = {"class": "sklearn.linear_model.Ridge", "params": {"alpha": 9}}
    members = {"vote": {"a": model, "b": "lasso"}}
    assert list(engine_for(config_with(tmp_path, members, settings=True)).study.settings) == [
        "model__a__alpha"
    ]
    with pytest.raises(InputError, match="fits 'model__a__alpha' and 'model__b__alpha'"):
        engine_for(config_with(tmp_path, members, settings={"x": {"alpha": 1}}))


def test_the_stages_of_a_preset_stay_parts_when_its_estimator_is_replaced(tmp_path):
    pca = {"name": "pca", "class": "sklearn.decomposition.PCA", "params": {"n_components": 1}}
    minmax = {"class": "sklearn.preprocessing.MinMaxScaler", "params": {"feature_range": [0, 2]}}
    path = config_with(
        tmp_path,
        {"stages": [pca], "estimator": "ridge"},
        replace={"near": {"stage": "estimator", "with": "neighbors"}},
        settings={"range": {"scale": minmax}, "strong": {"alpha": 99}},
        ladder=["strong", "near", "range", "n0", "pca"],
    )
    last = analyse_config(path)["ladder"]["steps"][-1]
    assert last["error"] == by_hand(scaled(KNeighborsRegressor(), MinMaxScaler()), ("u0", "u1"))


def test_a_holdout_is_repeated_if_only_a_setting_is_random(tmp_path):
    model = {"class": "sklearn.linear_model.Ridge"}
    for solver, splits in (("svd", 1), ("sag", 5)):
        ablate = {"settings": {"a": {"solver": solver, "tol": 0.1}}}
        keys = {"model": model, "ablate": ablate, "split": {"test_fraction": 0.3}}
        path = write_study(tmp_path / solver, X.assign(y=Y), **keys)
        assert len(decide_seeds(engine_for(path)).splits) == splits


def test_a_cache_tells_values_apart_that_differ_only_in_what_they_close_over(tmp_path):
    def clipped(limit):
        return lambda table: np.clip(table, -limit, limit)

    model, keys = scaled(scale=FunctionTransformer()), {"cache": tmp_path, **ONLY, **QUICK}
    for limits in ({"a": 1, "b": 9}, {"a": 3}):
        settings = {name: {"func": clipped(limit)} for name, limit in limits.items()}
        rows = by_part(ablative.ablate(model, X, Y, settings=settings, **keys))
        for name, limit in limits.items():
            assert rows.rms[name] == by_hand(scaled(scale=FunctionTransformer(clipped(limit))))


@pytest.mark.slow
def test_settings_are_run_verified_and_loaded_by_every_driver(tmp_path):
    def run(alpha):
        model = {"preset": "ridge", "params": {"alpha": 20}}
        path = config_with(tmp_path, model, settings={"other": {"alpha": alpha}}, ladder=True)
        command("run", path, "--cores", 1, cwd=tmp_path)
        return ablative.load(tmp_path / "results")

    for alpha in (1, 300):
        result = run(alpha)
        assert by_part(result).rms["other"] == by_hand(scaled(Ridge(alpha)))
        assert variants(result.summary)["other"]["changes"] == [f"model__alpha: 20 → {alpha}"]
    command("verify", tmp_path / "results", "--refit", 1, cwd=tmp_path)
    table = (tmp_path / "results" / "contributions.csv").read_bytes()
    (tmp_path / "other").mkdir()
    for name in ("config.yaml", "table.csv"):
        shutil.copy(tmp_path / name, tmp_path / "other")
    snakemake("--cores", 1, "--configfile", tmp_path / "other" / "config.yaml")
    assert (tmp_path / "other" / "results" / "contributions.csv").read_bytes() == table
