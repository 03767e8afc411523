"""Substitutes and complements."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

import ablative
from ablative.common.errors import InputError
from tests.support import analyse_config, linear_table, loop_rms, write_study
from tests.test_real_tables import FOLDER, needs_tables

CV = KFold(3, shuffle=True, random_state=0)


def pairs(model, X, y, given, **options):
    options = {"cv": CV, "n_jobs": 1, "redundancy": False} | options
    return ablative.ablate(model, X, y, pairs=given, **options).pairs.set_index(["first", "second"])


def table():
    """`level` is a reading with a bias, and `bias` is of use only to correct it."""
    random = np.random.default_rng(0)
    size, signal, bias, noise, scatter = random.normal(size=(5, 500))
    X = pd.DataFrame({"size": size, "copy": size, "level": signal + 3 * bias, "bias": bias})
    return X.assign(noise=noise), pd.Series(size + signal + 0.5 * scatter)


def test_listed_pairs_are_read_and_equal_a_loop():
    (X, y), given = table(), [("size", "copy"), ("level", "bias"), ("size", "noise")]
    found = pairs(Ridge(), X, y, given, features=["size"])
    assert list(found) == ["interaction", "interaction_low", "interaction_high", "reading"]
    assert found.reading.tolist() == ["substitutes", "complements", "unclear"]
    for a, b in given:
        both, one, other, full = (
            loop_rms(Ridge(), X.drop(columns=gone), y, list(CV.split(X)))
            for gone in ([a, b], [a], [b], [])
        )
        assert found.interaction.to_dict()[a, b] == pytest.approx(both - one - other + full)


def test_true_takes_the_leading_parts_and_the_associated_ones():
    X, y = linear_table(useful=5, noise=2)
    found = pairs(Ridge(), X.assign(twin=X.n0), y, True)
    named = {frozenset(pair) for pair in found.index}
    leading = {frozenset({f"u{a}", f"u{b}"}) for a in range(5) for b in range(a)}
    assert named == leading | {frozenset({"n0", "twin"})}


def test_stages_of_which_the_model_needs_one_are_substitutes():
    X, y = linear_table()
    model = Pipeline([("one", SimpleImputer()), ("two", SimpleImputer()), ("ridge", Ridge())])
    X.columns = range(4)
    found = pairs(model, X.mask(X > 2), y, [("one", "two"), (0, "one")])
    assert found.reading.to_dict() == {("one", "two"): "substitutes", (0, "one"): "unclear"}
    assert found.interaction.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([("size", "size")], "overlap"),
        ([("size", "sise")], "no part 'sise'"),
        (["size", "copy"], "ablate.pairs"),
        ("size", "list such as"),
    ],
)
def test_bad_pairs_are_named(given, message):
    with pytest.raises(InputError, match=message):
        pairs(Ridge(), *table(), given)


@pytest.mark.slow
@needs_tables
def test_credit_limit_and_rating_are_near_equal_substitutes(tmp_path):
    data = str(FOLDER / "Credit.csv")
    keys = {"target": "Balance", "model": "ridge", "ablate": {"shares": True, "pairs": True}}
    report = analyse_config(
        write_study(tmp_path, data=data, split={"folds": 5, "repeats": 1}, **keys)
    )
    shares = {row["part"]: row.get("share") for row in report["shares"]["steps"]}
    assert shares["Limit"] == pytest.approx(shares["Rating"], abs=0.01) and shares["Limit"] > 0.25
    readings = {(row["first"], row["second"]): row["reading"] for row in report["pairs"]["steps"]}
    assert readings["Limit", "Rating"] == "substitutes"
