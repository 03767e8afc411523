"""Models from YAML, and the messages for a config that is wrong."""

import json

import joblib
import jsonschema
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit

from ablative.common.errors import InputError
from ablative.config import reference
from ablative.config.load import load_config
from ablative.config.model import PRESETS
from ablative.models import Clip, Condition, Derive
from tests.support import (
    ROOT,
    analyse_config,
    linear_table,
    loop_rms,
    mixed_table,
    variants,
    write_study,
)

QUICK = {"split": {"folds": 2, "repeats": 1}, "ablate": {"features": ["a"], "stages": False}}


def messy_table():
    X, y = mixed_table(300)
    words = np.random.default_rng(0).choice(
        ["old", "new", "large", "small", "damp", "bright", "quiet"], (300, 5)
    )
    X.loc[::9, "colour"], X.loc[0, "colour"] = None, "seen once"
    return X.assign(
        y=y,
        day=pd.date_range("2020-01-01", periods=300).where(np.arange(300) % 50 > 0),
        remark=[" ".join(row) for row in words],
        shop=[f"shop{n % 120}" for n in range(300)],
    )


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_learns_from_a_messy_table(tmp_path, preset, classify):
    table = messy_table()
    if classify and preset == "poisson":
        with pytest.raises(InputError, match="not for classification"):
            analyse_config(write_study(tmp_path, table, model=preset, task="classification"))
        return
    if classify:
        table["y"] = np.where(table.y > table.y.median(), "dear", "cheap")
    report = analyse_config(write_study(tmp_path, table, model=preset, **QUICK))
    assert variants(report)["a"]["delta"] > 0
    assert report["task"] == ("classification" if classify else "regression")
    assert {"prepare__encode", "prepare__words", "prepare__dates__date_parts"} <= {
        s["name"] for s in report["stages"]
    }


@pytest.mark.parametrize("targets", [["y", "b"], ["high", "colour"]])
def test_several_targets_with_a_preset(tmp_path, targets):
    X, y = mixed_table()
    report = analyse_config(
        write_study(tmp_path, X.assign(y=y, high=X.a > 0.5), target=targets, **QUICK)
    )
    assert list(report["baseline"]["scores"]) == targets


@pytest.mark.parametrize("preset", ["ridge", "boosting"])
@pytest.mark.parametrize("rare", [1.5, "seen once"])
def test_a_column_that_is_blank_in_every_training_row(tmp_path, preset, rare):
    X, y = linear_table(100)
    table = X.assign(y=y, a=pd.Series([rare]))
    rows = variants(analyse_config(write_study(tmp_path, table, model=preset, **QUICK)))
    assert abs(rows["a"]["relative"]) < 0.02


def test_a_nearly_unique_column_does_not_blow_up_a_linear_model(tmp_path):
    X, y = linear_table(600)
    table = X.assign(y=y, a=[f"id{n % 595}" for n in range(600)])
    baseline = analyse_config(write_study(tmp_path, table, model="ridge", **QUICK))["baseline"]
    assert baseline["train_rms"] < baseline["rms"] < 1.15


def test_a_model_with_every_kind_of_stage(tmp_path):
    X, y = mixed_table()
    model = {
        "stages": [
            {"name": "trim", "clip": {"columns": ["b"], "low": 2, "high": 4}},
            {"name": "ratio", "derive": "a / b"},
            {"name": "for_colour", "condition": {"column": "a", "given": "colour"}},
            {"name": "pca", "class": "sklearn.decomposition.PCA", "params": {"n_components": 4}},
        ],
        "estimator": {"stack": {"ridge": "ridge", "near": "neighbors"}},
        "target_transform": "log",
    }
    swaps = {
        "codes": {
            "stage": "prepare__encode",
            "with": {"class": "sklearn.preprocessing.OrdinalEncoder"},
        },
        "simple": {"stage": "estimator", "with": "linear"},
    }
    config = write_study(
        tmp_path, X.assign(y=y), model=model, split=QUICK["split"], ablate={"replace": swaps}
    )
    rows = variants(analyse_config(config))
    assert rows["a"]["stages"] == ["ratio", "for_colour"]
    assert rows["b"]["stages"] == ["trim", "ratio"]
    assert rows["prepare__encode"]["verdict"] == "required"
    assert all(
        rows[name]["delta"]
        for name in ("codes", "simple", "pca", "model__near", "target_transform")
    )


@pytest.mark.parametrize("opaque", [False, True])
def test_dropping_a_column_drops_what_is_derived_from_it(tmp_path, opaque):
    X, y = linear_table()
    table = X.assign(y=y + X.u0 * X.u1, fold=np.arange(400) % 2)
    stages = [{"name": "product", "derive": "u0 * u1"}]
    stages += [{"name": "own", "class": "tests.zoo.DoublesFirstColumnInPlace"}] * opaque
    rows = variants(
        analyse_config(
            write_study(
                tmp_path,
                table,
                model={"stages": stages, "estimator": "linear"},
                split={"column": "fold"},
            )
        )
    )
    for part, left in (("u0", X.drop(columns="u0")), ("product", X)):
        assert rows[part]["masked"] == opaque
        assert rows[part]["error"] == pytest.approx(
            loop_rms(LinearRegression(), left, table.y, PredefinedSplit(table.fold).split())
        )


def test_own_stages_learn_from_training_rows_only():
    train = pd.DataFrame(
        {"area": [1.0, 3, 10, 30], "room count": [1, 0, 2, 3], "town": list("aabb")}
    )
    test = pd.DataFrame({"area": [100.0, 5], "room count": [0, 2], "town": ["a", "unseen"]})
    assert Clip(["area"], quantiles=(0, 1)).fit(train).transform(test).area.tolist() == [30, 5]
    derived = Derive("each", "-area / `room count` + 2 ** 2").fit(train).transform(test)
    assert derived.each.tolist() == pytest.approx([np.nan, 1.5], nan_ok=True)
    assert Condition("rel", "area", "town").fit(train).transform(test).rel.tolist() == [98, -6]
    steps = pd.DataFrame({"x": np.arange(100.0), "given": np.arange(100.0)})
    assert Condition("rel", "x", "given").fit_transform(steps).rel.tolist() == list(
        np.arange(100) % 10 - 4.5
    )


@pytest.mark.parametrize("source", ["own.py:build", "models_of_mine:MODEL", "fitted.joblib"])
def test_the_users_own_model(tmp_path, source):
    X, y = linear_table()
    (tmp_path / "own.py").write_text(
        "from sklearn.linear_model import Ridge\ndef build(): return Ridge(90)"
    )
    (tmp_path / "models_of_mine.py").write_text(
        "from sklearn.linear_model import Ridge\nMODEL = Ridge(90)"
    )
    joblib.dump(Ridge(90).fit(X, -y), tmp_path / "fitted.joblib")
    fold = np.arange(400) % 2
    report = analyse_config(
        write_study(tmp_path, X.assign(y=y, fold=fold), model=source, split={"column": "fold"})
    )
    assert report["baseline"]["rms"] == pytest.approx(
        loop_rms(Ridge(90), X, y, PredefinedSplit(fold).split())
    )


def stage(**keys):
    return {"model": {"stages": [{"name": "s", **keys}], "estimator": "ridge"}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tolerence": 1}, "unknown key 'tolerence'. Did you mean 'tolerance'"),
        ({"split": {"fold": 3}}, "split: unknown key 'fold'. Did you mean 'folds'"),
        ({"split": {"folds": 1}}, "split.folds: .*2"),
        ({"split": {"folds": 900}}, "900 folds need 900 rows"),
        ({"split": 5}, "split: .*folds: 10"),
        ({"split": {"column": "colour", "test": "pink"}}, "split.test: .*'pink'"),
        ({"split": {"time": "colour"}}, "neither a date nor a number"),
        ({"split": {"group": "c"}}, "split.group: 'c' is blank"),
        ({"target": None}, "'target' is missing"),
        ({"target": "colour", "task": "regression"}, "regression needs numbers"),
        ({"data": "nowhere.csv"}, "no file .*nowhere.csv"),
        ({"model": "rigde"}, "Did you mean 'ridge'"),
        ({"model": "absent.py:build"}, "no file .*absent.py"),
        ({"model": {"class": "sklearn.linear_model.Rige"}}, "cannot make"),
        (
            {"model": {"class": "sklearn.linear_model.Ridge", "params": {"alpa": 1}}},
            "Did you mean 'alpha'",
        ),
        ({"model": {"preset": "ridge", "params": {"alpha": -1}}}, "'alpha' parameter"),
        ({"model": {"vote": {"a": "ridge"}, "weights": [1, 2]}}, "one number for each"),
        ({"target": "a", "model": {"target_transform": "log"}}, "log cannot take"),
        (stage(derive="a + nothing"), "no feature 'nothing'"),
        (stage(derive="y * 2"), "no feature 'y'"),
        (stage(derive="__import__('os').getcwd()"), "cannot hold"),
        (stage(clip={"columns": ["colour"], "low": 0}), "needs numbers"),
        ({"task": "classification"}, "measurements, not classes"),
        ({"tolerance": "-1%"}, "no tolerance"),
        ({"metric": "log_loss"}, "does not suit"),
        ({"weights": "a"}, "weights: every row"),
        ({"features": ["a", "y"]}, "both features and target"),
        ({"ignore": ["color"]}, "Did you mean 'colour'"),
        ({"ablate": {"groups": {"g": ["z"]}}}, "ablate.groups.g: there is no part 'z'"),
        ({"costs": {"z": 1}}, "costs: there is no part 'z'"),
        (
            {"costs": {"a": 1}, **stage(name="a", clip={"columns": "a", "low": 0})},
            "'feature:a' or 'stage:a'",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    X, y = mixed_table()
    with pytest.raises(InputError, match=message):
        analyse_config(write_study(tmp_path, X.assign(y=y), **keys))
    assert not (tmp_path / "store").exists()


def test_yaml_is_read_as_people_mean_it(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text(
        "data: t.csv\ntarget: no\nignore: [on, 2020, 2024-01-31]\ntolerance: 1e-3\nsimplify: yes\n",
        "utf-16",
    )
    config = load_config(path)
    assert (config.target, config.ignore) == (["no"], ["on", "2020", "2024-01-31"])
    assert (config.tolerance, config.simplify, config.data.path) == (
        0.001,
        True,
        tmp_path / "t.csv",
    )
    path.write_text("data: t.csv\ntarget: a\ntarget: b\n")
    with pytest.raises(InputError, match="line 3: this key is given twice"):
        load_config(path)


def test_generated_files_are_current():
    schema = (ROOT / "workflow/schemas/config.schema.json").read_text()
    assert json.loads(schema) == json.loads(reference.schema()), "run make generated"
    assert (ROOT / "docs/config.md").read_text().strip() == reference.page(), "run make generated"
    example = YAML(typ="safe").load(ROOT / "config.yaml")
    jsonschema.validate(example, json.loads(schema))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"split": {"fold": 3}}, json.loads(schema))


def test_reordered_categories_are_another_table(tmp_path):
    _, y = linear_table()
    grades = pd.qcut(y, 3, labels=["low", "mid", "high"])
    (tmp_path / "model.py").write_text(
        "from sklearn import linear_model, pipeline, preprocessing\n"
        "codes = preprocessing.FunctionTransformer(lambda X: X.grade.cat.codes.to_frame())\n"
        "model = pipeline.make_pipeline(codes, linear_model.Ridge())"
    )

    def rms(order):
        table = pd.DataFrame({"grade": grades.cat.reorder_categories(order), "y": y})
        table.to_parquet(tmp_path / "t.parquet")
        config = write_study(tmp_path, data="t.parquet", model="model.py:model")
        return analyse_config(config)["baseline"]["rms"]

    assert rms(["high", "low", "mid"]) > 1.5 * rms(["low", "mid", "high"])
