"""The simplified model works where Ablative, and what only Ablative needs, cannot be imported."""

import ast
import copy
import pickle
import sys
from importlib import import_module
from pkgutil import walk_packages

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import ablative
from ablative.config.load import load_config, validated
from ablative.config.model import PRESETS
from ablative.config.schema import Options
from ablative.engine.variant import Variant
from ablative.models.excerpts import excerpts
from ablative.models.packing import pickled_with_names
from ablative.studies.from_objects import study_from_objects
from ablative.studies.loading import load_study
from ablative.verification.folder import verify_folder
from tests import zoo
from tests.support import analyse_config, command, linear_table, variants, write_study
from tests.test_contract import SPLITS, TEST, table

pytestmark = pytest.mark.filterwarnings("ignore")
ELSEWHERE = """
import pickle, sys

class NotInstalled:
    def find_spec(self, name, path, target=None):
        if name in ("ablative", "tests", "pyarrow", "pydantic", "matplotlib", "polars", "ruamel"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NotInstalled())
import joblib, pandas as pd

said = {}
for name, (file, rows, method) in pickle.load(open("cases.pickle", "rb")).items():
    rows = pd.read_csv(rows) if isinstance(rows, str) else rows
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    model = joblib.load(file)
    if name.startswith("saved again"):
        model = pickle.loads(pickle.dumps(model))
    said[name] = getattr(model, method)(rows), model.predict(rows)
pickle.dump(said, open("said.pickle", "wb"))
"""


def said_elsewhere(folder, cases):
    """For each model, its rows and its method: that method's output, and `predict`'s."""
    saved = {}
    for n, (name, (model, rows, method)) in enumerate(cases.items()):
        file = folder / f"{n}.joblib"
        if n % 2:
            joblib.dump(model, file)
        else:
            file.write_bytes(pickle.dumps(model))
        rows = rows.to_dict("list") if isinstance(rows, pd.DataFrame) else rows
        saved[name] = str(file), rows, method
    (folder / "cases.pickle").write_bytes(pickle.dumps(saved))
    command("-c", ELSEWHERE, cwd=folder, program=[sys.executable])
    return pickle.loads((folder / "said.pickle").read_bytes())


def delivered_and_scored(study, variant):
    """The model, its method, and what the study scores for that variant on its holdout."""
    fit = study.backend.trainer(study.design.splits[0]).train(variant, plain=True)
    if fit.failure:
        return None
    model = study.backend.deliver(variant, fit)
    return model, "predict_proba" if hasattr(model, "predict_proba") else "predict", fit.predictions


def assert_as_scored(said, scored, classes, name):
    output, labels = said
    if classes:
        assert set(labels) <= set(classes[0]), name
        output = output if output.ndim == 2 else output[:, None] == np.array(classes[0])
    np.testing.assert_allclose(output.reshape(scored.shape), scored, 1e-9, 1e-12, err_msg=name)


def as_people_write(rows=160):
    """A table that pandas reads otherwise than a study does, in nearly every column."""
    random = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    words = [f"word{n}" for n in range(12)]
    written = {
        "a": random.normal(size=rows).round(3),
        " b ": random.choice([1.5, 2.5, 4.0, -200], rows),
        "charges": random.choice(["29.85", "1889.5", "108.15", " "], rows),
        "price": random.choice(["$1,200.50", "$80", "(3)", "?"], rows),
        "postcode": random.choice(["01234", "00501", "90210"], rows),
        "class": random.choice([10, 20, 30, None], rows),
        "fence": random.choice(["NA", "wire", " wood"], rows),
        "member": random.choice(["TRUE", "FALSE", None], rows),
        "day": days.strftime("%d/%m/%Y"),
        "lap": random.choice(["1:23.4", "1:05", "2:10"], rows),
        "remark": [" ".join(random.choice(words, 5)) for _ in range(rows)],
        "noise": random.normal(size=rows),
    }
    y = 9 + written["a"] + (written["postcode"] == "01234") + 0.3 * random.normal(size=rows)
    return pd.DataFrame(written).assign(y=y)


STAGES = [
    {"name": "trim", "clip": {"columns": ["a"], "quantiles": [0.1, 0.9]}},
    {"name": "ratio", "derive": "a / b"},
    {"name": "relative", "condition": {"column": "a", "given": "postcode"}},
]
QUICK = {"forest": {"n_estimators": 5}, "boosting": {"max_iter": 5}, "mlp": {"max_iter": 20}}
QUICK |= {name: {"n_estimators": 5} for name in ("xgboost", "lightgbm")}


def study_of_preset(folder, preset, classify):
    written = as_people_write()
    if classify:
        written["y"] = np.where(written.y > written.y.median(), "Yes", "No")
    keys = {
        "data": {"path": "table.csv", "missing": [-200], "categorical": ["class"]},
        "model": {
            "stages": STAGES,
            "estimator": {"preset": preset, "params": QUICK.get(preset, {})},
        },
        "split": {"test_fraction": 0.25},
    }
    return load_study(load_config(write_study(folder, written, **keys)), folder)[0]


def preset_cases(folder, presets):
    """Each is given the kept columns of its test rows, as `pandas.read_csv` reads them."""
    for preset, classify in presets:
        study = study_of_preset(home := folder / f"{preset}-{classify}", preset, classify)
        model, method, scored = delivered_and_scored(
            study, Variant(frozenset({study.names.index("noise")}))
        )
        cells = pd.read_csv(home / "table.csv", dtype=str, keep_default_na=False)
        new = cells.drop(columns=["noise", "y"]).iloc[study.design.splits[0].test, ::-1]
        new.to_csv(home / "new.csv", index=False)
        yield home.name, (model, str(home / "new.csv"), method), scored, study.truth.classes


def zoo_cases(names):
    """Without each one's first column, and without each of its stages."""
    for name in names:
        build, columns, _, classify, _ = zoo.ZOO[name]
        X, y = table(columns, classify)
        options = validated(Options, {})
        study = study_from_objects(build(columns, set()), X, y, SPLITS, None, None, options)
        without_stages = [Variant(stages=frozenset({stage.path})) for stage in study.stages]
        for n, variant in enumerate([Variant(frozenset({0})), *without_stages]):
            if found := delivered_and_scored(study, variant):
                model, method, scored = found
                rows = X.iloc[TEST, len(variant.columns) :]
                label = f"{'' if n else 'saved again: '}{name} {n}"
                yield label, (model, rows, method), scored, study.truth.classes


def assert_all_as_scored(folder, cases):
    said = said_elsewhere(folder, {name: case for name, case, _, _ in cases})
    for name, _, scored, classes in cases:
        assert_as_scored(said[name], scored, classes, name)


def test_models_predict_what_was_scored_without_ablative(tmp_path):
    presets = [("ridge", False), ("boosting", True)]
    names = ["own_stages", "positional_after_imputer", "with_a_column_kept_out"]
    cases = [*preset_cases(tmp_path, presets), *zoo_cases(names)]

    X, y = linear_table(240)
    member = make_pipeline(StandardScaler(), Ridge())
    vote = VotingRegressor([("first", member), ("second", Ridge(9))])
    weights, options = np.linspace(1, 2, 240), validated(Options, {})
    study = study_from_objects(vote, X.to_numpy(), y, SPLITS, None, weights, options)
    model, method, scored = delivered_and_scored(study, Variant(frozenset({3})))
    cases.append(("weighted array", (model, X.to_numpy()[TEST, :3], method), scored, None))

    pick = ColumnTransformer([("own", "passthrough", ["u0", "u1"])])
    with sklearn.config_context(transform_output="pandas"):
        by_name = make_pipeline(StandardScaler(), pick, Ridge())
        study = study_from_objects(by_name, X, y, SPLITS, None, None, options)
    model, method, scored = delivered_and_scored(study, Variant(frozenset({3})))
    cases.append(("pandas output", (model, X.iloc[TEST, :3], method), scored, None))

    assert_all_as_scored(tmp_path, cases)
    for _, (model, _, _), _, _ in cases:
        assert b"cloudpickle" not in pickled_with_names(vars(model))[0]


@pytest.mark.slow
def test_every_preset_and_the_zoo_predict_what_was_scored_without_ablative(tmp_path):
    presets = [(name, classify) for name in PRESETS for classify in (False, True)]
    presets.remove(("poisson", True))
    names = zoo.ZOO.keys() - {"own_transformer", "own_estimator"}  # classes of the tests' own
    assert_all_as_scored(tmp_path, [*preset_cases(tmp_path, presets), *zoo_cases(sorted(names))])


def test_no_estimator_of_ours_needs_more_than_scikit_learn_and_pandas():
    wanted = [("ablative.backends.sklearn.parts.bypass", "columns_read")]
    for package in map(import_module, ("ablative.backends.sklearn", "ablative.models")):
        for found in walk_packages(package.__path__, f"{package.__name__}."):
            members = vars(import_module(found.name)).items()
            classes = {name: value for name, value in members if isinstance(value, type)}
            wanted += [(found.name, n) for n, c in classes.items() if issubclass(c, BaseEstimator)]
    libraries = set()
    for source in excerpts(wanted).values():
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                libraries.add(getattr(node, "module", node.names[0].name).partition(".")[0])
    allowed = {"ablative", "joblib", "numpy", "pandas", "scipy", "sklearn"}
    assert {"numpy", "sklearn"} <= libraries - sys.stdlib_module_names <= allowed


def test_each_row_alone_is_read_as_it_is_in_the_table(tmp_path):
    study = study_of_preset(tmp_path, "ridge", False)
    model = delivered_and_scored(study, Variant())[0]
    together = model.predict(study.X)
    pd.testing.assert_frame_equal(model[0].transform(study.X), study.X)
    for row in range(12):
        alone = pd.read_csv(tmp_path / "table.csv", skiprows=range(1, row + 1), nrows=1)
        assert model.predict(alone) == pytest.approx(together[row])
    with pytest.raises(ValueError, match="'price' holds 'free', which is not a number"):
        model.predict(alone.assign(price="free"))
    with pytest.raises(ValueError, match="there is no column 'day'"):
        model.predict(alone.drop(columns="day"))


def test_a_word_that_pandas_takes_for_a_blank_beside_real_blanks(tmp_path):
    X, y = linear_table(90)
    fence = np.resize(["None", "None", "wire", "None", "wood", ""], 90)
    path = write_study(tmp_path, X.assign(fence=fence, y=y), split={"test_fraction": 0.3})
    study = load_study(load_config(path), tmp_path)[0]
    read = delivered_and_scored(study, Variant())[0][0].transform
    exact = pd.read_csv(tmp_path / "table.csv", keep_default_na=False)
    pd.testing.assert_series_equal(read(exact).fence, study.X.fence)
    with pytest.warns(UserWarning, match="keep_default_na=False"):
        guessed = read(pd.read_csv(tmp_path / "table.csv"))
    assert (guessed.fence == fence).mean() == pytest.approx(5 / 6)


def test_a_parquet_tables_types_are_restored_without_changing_a_value(tmp_path):
    X, y = linear_table(90)
    X["small"], X["flag"] = np.resize([1, 2, 100], 90).astype("int8"), X.u0 > 0
    X["grade"] = pd.Categorical(np.resize([3, 1, 2], 90), [3, 2, 1])
    X["kind"] = pd.Categorical(np.resize([" a", "b"], 90))
    X["day"] = pd.date_range("2020-01-01", periods=90, tz="Asia/Tokyo")[X.u1.argsort()]
    X["wait"] = pd.to_timedelta(np.resize([5, 90], 90), "s")
    X.assign(y=y).to_parquet(tmp_path / "table.parquet")
    path = write_study(tmp_path, data="table.parquet", split={"test_fraction": 0.3})
    study = load_study(load_config(path), tmp_path)[0]
    read = delivered_and_scored(study, Variant())[0][0].transform
    X.assign(wait=study.X.wait).to_csv(tmp_path / "new.csv", index=False)
    for given in (X, study.X, pd.read_csv(tmp_path / "new.csv")):
        pd.testing.assert_frame_equal(read(given), study.X, check_index_type=False)
    assert read(X.assign(small=300)).small.eq(300).all()


def test_xgboost_gives_the_tables_own_labels(tmp_path):
    X, y = linear_table(240, useful=1, noise=1, scatter=0.1)
    labels = np.where(y > 0, "Yes", "No")
    booster = XGBClassifier(n_estimators=3)
    simple = ablative.simplify(booster, X, labels, cv=SPLITS, tolerance="30%", n_jobs=1)
    by_hand = clone(booster).fit(X[simple.features][:170], labels[:170] == "Yes")
    expected = np.where(by_hand.predict(X[simple.features]), "Yes", "No")
    simple.save(tmp_path)
    refitted = clone(simple.model).fit(X[:170], labels[:170])
    for model in (simple.model, ablative.load(tmp_path).model, copy.deepcopy(refitted)):
        assert model.predict(X).tolist() == expected.tolist()
        assert model.classes_.tolist() == ["No", "Yes"]
        assert model.score(X, labels) == np.mean(expected == labels)
    again = ablative.ablate(simple.model, X[simple.features], labels, cv=SPLITS, n_jobs=1)
    assert again.baseline_rms == pytest.approx(simple.baseline_rms + simple.delta)


def test_a_recalibrated_study_delivers_the_stored_probabilities(tmp_path):
    X, y = linear_table(240)
    weighted = LogisticRegression(class_weight="balanced")
    simple = ablative.simplify(weighted, X, y > 2, cv=SPLITS, tolerance="20%", n_jobs=1)
    assert simple.summary["recalibration"] and simple.removed
    simple.save(tmp_path)
    stored = pd.read_parquet(tmp_path / "predictions/predictions.parquet")
    assert verify_folder(tmp_path).problems == []
    stored = stored[stored.kind == "simplified"]
    model, rows = joblib.load(tmp_path / "simplified/model.joblib"), X.iloc[stored.row]
    assert model.predict_proba(rows)[:, 1] == pytest.approx(stored.prediction_1.to_numpy())
    assert model.predict(rows).tolist() == stored.label.astype(bool).tolist()


@pytest.mark.parametrize("model", ["ridge", "own.joblib"])
def test_the_delivered_model_is_audited_as_it_was_trained(tmp_path, model):
    joblib.dump(HistGradientBoostingRegressor(max_iter=5), tmp_path / "own.joblib")
    written = as_people_write()[["a", "charges", "postcode", "y"]]
    keys = {"split": {"test_fraction": 0.25, "repeats": 1}, "ablate": {"redundancy": False}}
    path = write_study(tmp_path, written, model=model, **keys)
    study = load_study(load_config(path), tmp_path)[0]
    joblib.dump(delivered_and_scored(study, Variant())[0], tmp_path / "model.joblib")
    first = variants(analyse_config(path))
    again = variants(analyse_config(write_study(tmp_path, model="model.joblib", **keys)))
    for name in ("a", "charges", "postcode"):
        assert again[name]["delta"] == pytest.approx(first[name]["delta"], abs=1e-7)
        assert not again[name]["masked"]
