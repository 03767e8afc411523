"""Segments, proxies, pairs, the gate, `simplify` and `compare`, where they meet."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import ablative
from ablative.analyses.gate import held
from ablative.common.errors import InputError
from ablative.data.segments import segmentation
from ablative.records.scores import Contribution, Kind, Verdict
from ablative.report import pages
from tests.support import linear_table
from tests.test_segments import with_a_needy_region, with_a_proxy

QUICK = {"cv": 3, "repeats": 1, "tolerance": "8%", "n_jobs": 1, "progress": False}
X, Y, SEX = with_a_proxy()


def line(result, label):
    return next((own for own in repr(result).splitlines() if own.startswith(label)), "")


def test_a_stored_audit_with_proxies_and_a_nameless_column_loads_and_compares(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(pages, "draw_pictures", lambda *_: {})
    table, options = X.rename(columns={"height": ""}), {"pairs": [("", "u0")], **QUICK}
    result = ablative.ablate(Ridge(), table, Y, segments=[""], protected=SEX, **options)
    loaded = ablative.load(result.save(tmp_path).parent)
    assert loaded.pairs.equals(result.pairs)
    changes = ablative.compare(result, pickle.loads(pickle.dumps(loaded)))
    assert changes.attrs["paired"]
    assert (changes.change_high == 0).all()


def test_a_real_loss_that_may_be_over_the_tolerance_is_not_ruled_out():
    X, y, region = with_a_needy_region()
    result = ablative.ablate(Ridge(), X, y, segments=region, **QUICK | {"tolerance": "40%"})
    north = result.segments.query("value == 'north' and part == 'local'")
    assert north.verdict.tolist() == ["needed"]
    assert "In 1 of them the data cannot rule that out" in line(result, "Segments")


def test_a_column_that_divides_nothing_gives_no_assurance():
    names = pd.Series([f"p{n}" for n in range(len(Y))], name="id")
    result = ablative.ablate(Ridge(), X, Y, segments=names, **QUICK)
    assert "no segment could be checked" in line(result, "Segments")


def test_a_band_is_not_named_by_one_rows_whole_number():
    salaries = pd.Series(np.arange(100) * 997 + 30_013)
    found = segmentation("salary", salaries, np.arange(100))
    edges = [int(value.split()[-1]) for value in found.values[:-1]]
    assert not salaries.isin(edges).any()
    assert [(salaries <= edge).sum() for edge in edges] == [20, 40, 60, 80]


def test_labels_for_the_rows_are_not_taken_for_names_of_columns():
    result = ablative.ablate(Ridge(), X, Y, segments=[SEX, X.u0], **QUICK)
    assert set(result.segments.segment) == {"sex", "u0"}
    with pytest.raises(InputError, match="has 500 rows"):
        ablative.ablate(Ridge(), X, Y, segments=list(SEX[:500]), **QUICK)


def test_whole_number_labels_come_back_and_groups_are_tried_as_proxies():
    table = X.assign(sex=(SEX == "m") * 1).set_axis(range(4), axis=1)
    options = {"feature_groups": {"body": [1, 2], "all": [2, 3]}, **QUICK}
    result = ablative.ablate(Ridge(), table, Y, protected=3, **options)
    assert set(result.segments.segment) == set(result.proxies.protected) == {3}
    body = result.proxies.set_index("part").loc["body"]
    assert (body.verdict, body.target_verdict) == ("needed", "removable")
    matrix = sparse.csr_array(table.to_numpy())
    result = ablative.ablate(Ridge(), matrix, Y, protected=[3], features=False, **options)
    assert result.proxies.part.tolist() == ["body"]


def test_a_protected_column_that_the_splits_keep_apart_is_not_called_hidden():
    site = pd.Series(np.arange(len(Y)) // 100, name="site")
    with pytest.raises(InputError, match="each value of 'site' on one side"):
        ablative.ablate(Ridge(), X.assign(code=site), Y, groups=site, protected=site, **QUICK)


def test_proxies_speak_of_a_recommendation_only_if_it_drops_columns():
    result = ablative.sizes(Ridge(), X, Y, fractions=[0.5], protected=SEX, **QUICK)
    assert "carried by 'height'" in line(result, "Proxies")
    assert "recommendation" not in line(result, "Proxies")


def test_the_gate_fails_a_set_that_holds_a_harmed_part():
    figures = {"delta": 0.0123456, "delta_low": -0.1, "delta_high": 0.2}
    a = Contribution(kind=Kind.FEATURE, part="a", verdict=Verdict.REMOVABLE, columns=["a"])
    both = replace(a, kind=Kind.JOINT, columns=["a", "b"], **figures)
    harmed = replace(a, harms=["region: north"])
    assert held("not_needed", ["a", "b"], both, [a, replace(harmed, columns=["c"])]).passed
    rule = held("not_needed", ["a", "b"], both, [harmed])
    assert not rule.passed
    assert rule.why.startswith("delta +0.0123 (−0.100 to +0.200); a part of it costs")


def test_an_unconfirmed_simplified_model_says_why():
    report = ablative.simplify(Ridge(), X, Y, **QUICK)._report
    simple = replace(report.analyses["simplify"], confirmed=False, note="a segment needs it")
    said = simple.section(report).paragraphs[1]
    assert "some of the rows are shown to lose more than the tolerance" in said


def test_settings_alone_can_be_paired():
    model, only = Ridge(3.0, fit_intercept=False), {"features": False, "stages": False}
    result = ablative.ablate(model, X, Y, settings=True, pairs=True, **only, **QUICK)
    assert {*result.pairs.loc[0, ["first", "second"]]} == {"alpha", "fit_intercept"}


class FussyRidge(Ridge):
    def fit(self, X, y):
        if (np.ptp(X, axis=0) > 0).sum() == 2:
            warnings.warn("so few", stacklevel=1)
        return super().fit(X, y)


def test_a_warning_names_no_ladder_step_or_pair_as_a_part():
    X, y = linear_table(200)
    for result in (
        ablative.ladder(FussyRidge(), X, y, order=["n0", "n1"], **QUICK),
        ablative.ablate(FussyRidge(), X, y, redundancy=False, pairs=[("n0", "n1")], **QUICK),
    ):
        (found,) = (own for own in result.findings if own["code"] == "fit-warning")
        assert found["parts"] == []
        assert found["message"].startswith("One of the further models warned")
