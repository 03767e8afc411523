"""What a newcomer gets wrong is named, with its fix."""

import re

import joblib
import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import ablative
from tests.support import analyse_config, linear_table, write_study

X, Y = linear_table(100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": Ridge}, "such as Ridge()"),
        ({"model": X, "X": Y, "y": Ridge()}, "a DataFrame is not a scikit-learn estimator"),
        ({"model": LogisticRegression(), "y": (Y * 1000).round()}, "measurements, not classes"),
        ({"y": "u0"}, "pass X.pop('u0')"),
        ({"y": None}, "y must hold a value for each row"),
        ({"sample_weight": "n0"}, "pass X.pop('n0')"),
        ({"groups": {"noise": ["n0", "n1"]}}, "use feature_groups"),
        ({"feature_groups": [["n0", "n1"]]}, "feature_groups must be a dict"),
        ({"costs": [1, 2]}, "costs must be a dict"),
        ({"cv": 0.2}, "ShuffleSplit"),
        ({"cv": GroupKFold(3)}, "pass groups"),
        ({"random_state": np.random.RandomState(0)}, "random_state must be a whole number"),
        ({"replace": {"plain": Ridge()}}, "needs a stage and an estimator"),
        ({"replace": {"plain": ("standardscaler", "drop")}}, "only a branch"),
    ],
)
def test_arguments(arguments, message):
    given = {"model": make_pipeline(StandardScaler(), Ridge()), "X": X, "y": Y}
    with pytest.raises(ablative.InputError, match=re.escape(message)):
        ablative.ablate(**given | arguments)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"groups": {"a": ["u0"]}}, "belongs under 'ablate'"),
        ({"folds": 3}, "belongs under 'split'"),
        ({"ignore": "n0, n1"}, "Write a list as [n0, n1]"),
        ({"model": "RandomForestRegressor"}, "{class: "),
        ({"model": "model.py"}, "model.py:NAME. The choices are 'pipe'."),
        ({"model": "model.ipynb"}, "Call ablative.ablate"),
    ],
)
def test_config_keys(tmp_path, keys, message):
    (tmp_path / "model.py").write_text("from sklearn.svm import SVR\npipe = SVR()")
    (tmp_path / "model.ipynb").write_text("{}")
    with pytest.raises(ablative.InputError, match=re.escape(message)):
        analyse_config(write_study(tmp_path, X.assign(y=Y), **keys))


def test_a_saved_model_that_lacks_its_function(tmp_path, monkeypatch):
    def doubled(table):
        return 2 * table

    doubled.__module__, doubled.__qualname__ = "__main__", "doubled"
    with monkeypatch.context() as script:
        script.setattr("__main__.doubled", doubled, raising=False)
        joblib.dump(make_pipeline(FunctionTransformer(doubled), Ridge()), tmp_path / "model.pkl")
    with pytest.raises(ablative.InputError, match="cloudpickle"):
        analyse_config(write_study(tmp_path, X.assign(y=Y), model="model.pkl"))


def test_a_model_that_names_an_ignored_column():
    model = make_pipeline(ColumnTransformer([("scale", StandardScaler(), ["gone"])]), Ridge())
    with pytest.raises(ablative.RunError, match="not a feature"):
        ablative.ablate(model, X, Y)


def test_saving_to_a_file_name(tmp_path):
    with pytest.raises(ablative.InputError, match="name a folder"):
        ablative.ablate(Ridge(), X, Y, cv=None).save(tmp_path / "report.html")
