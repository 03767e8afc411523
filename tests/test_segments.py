"""Scores within segments, and the parts that are kept because some rows need them."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

import ablative
from ablative.common.errors import InputError
from ablative.data.segments import segmentation
from ablative.results.loading import read_report
from ablative.results.predictions import Predictions
from ablative.verification.folder import verify_folder
from ablative.verification.numbers import differences, recomputed
from tests.support import (
    analyse_config,
    codes,
    command,
    linear_table,
    snakemake,
    variants,
    write_study,
)

QUICK = {"n_jobs": 1, "progress": False, "repeats": 1}
FOLDS = KFold(3, shuffle=True, random_state=0)


def harms(result):
    return {row["part"]: row["harms"] for row in result.summary["variants"] if "harms" in row}


def with_a_needy_region(rows=3_000, seed=0):
    """`local` tells a lot about the 4% of rows in the north, and is noise elsewhere."""
    X, y = linear_table(rows, useful=1, noise=1, seed=seed)
    random = np.random.default_rng(seed + 1)
    region = pd.Series(random.choice(["north", "south", "west"], rows, p=[0.04, 0.48, 0.48]))
    X["local"] = random.normal(size=rows) * np.where(region == "north", 1, 0.01)
    return X, y + 1.2 * X.local, region.rename("region")


def test_scores_are_those_of_a_plain_loop_with_weights():
    X, y, region = with_a_needy_region(1_000)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    result = ablative.ablate(Ridge(), X, y, FOLDS, None, weights, segments=region, **QUICK)
    full, without = (
        cross_val_predict(Ridge(), own, y, cv=FOLDS, params={"sample_weight": weights})
        for own in (X, X.drop(columns="local"))
    )
    cells = result.segments.query("part == 'local'").set_index("value")
    assert set(cells.index) == {"north", "south", "west"}
    for value, cell in cells.iterrows():
        at = region == value
        before, after = (
            root_mean_squared_error(y[at], said[at], sample_weight=weights[at])
            for said in (full, without)
        )
        assert (cell.rows, cell.delta) == (at.sum(), pytest.approx(after - before, abs=1e-9))
        assert cell.delta_low < cell.delta < cell.delta_high


def test_a_harmed_part_is_kept_by_the_advice_the_gate_and_simplify(tmp_path):
    X, y, region = with_a_needy_region()
    keys = {"model": "ridge", "tolerance": "8%", "ignore": "region", "segments": ["Region"]}
    keys |= {"split": {"folds": 3, "repeats": 1}, "require": {"not_needed": ["local"]}}
    report = analyse_config(
        write_study(tmp_path, X.assign(y=y, region=region), simplify=True, **keys)
    )
    local = variants(report)["local"]
    assert local["verdict"] == "removable"
    assert local["harms"][0] == "region: north"
    assert "segment-harmed" in codes(report)
    assert not report["gate"][0]["passed"]
    assert "north" in report["gate"][0]["why"]
    assert report["simplified"]["features"] == ["u0", "local"]
    assert "local" not in json.dumps(report["recommendation"]["drop"])


def test_twins_that_cover_for_each_other_in_a_segment_do_not_both_go():
    X, y, region = with_a_needy_region()
    X["twin"] = X.local
    options = {"tolerance": "8%", "segments": region, **QUICK}
    result = ablative.ablate(Ridge(), X, y, 3, **options)
    assert not harms(result).keys() & {"local", "twin"}
    dropped = json.dumps(result.summary["recommendation"]["drop"])
    assert ('"local"' in dropped) != ('"twin"' in dropped)
    kept = ablative.simplify(Ridge(), X, y, 3, **options).features
    assert len({"local", "twin"} & set(kept)) == 1


@pytest.mark.parametrize("rare", [1.0, -1.0, "graded"])
def test_a_feature_that_halves_the_error_on_62_of_20000_rows_is_kept(rare):
    X, y = linear_table(20_000, useful=1, noise=1)
    X["rare"] = 0.0
    X.loc[:61, "rare"] = np.linspace(0.9, 1.1, 62) if rare == "graded" else rare
    result = ablative.ablate(Ridge(), X, y + 3**0.5 * X.rare, 3, **QUICK)
    assert list(harms(result)) == ["rare"]
    assert "segment-harmed" in codes(result)


def test_young_drivers_claims():
    random = np.random.default_rng(0)
    age, power = random.integers(18, 80, 60_000), random.normal(size=60_000)
    X = pd.DataFrame({"power": power, "youth": np.maximum(22 - age, 0) / 4})
    claims = random.poisson(0.15 * np.exp(0.5 * power + 1.1 * X.youth))
    model, metric = PoissonRegressor(alpha=0), "poisson_deviance"
    result = ablative.ablate(model, X, claims, 2, metric=metric, tolerance="4%", **QUICK)
    assert list(harms(result)) == ["youth"]


def test_auc_has_no_score_on_one_class_but_harm_there_is_still_seen():
    X, y = linear_table(3_000, useful=1, noise=0)
    X["flag"] = (np.arange(len(y)) < 60).astype(int)
    y = (y > 0.5) | (X.flag == 1)
    options = {"metric": "auc", "tolerance": "30%", "segments": "flag", **QUICK}
    result = ablative.ablate(LogisticRegression(), X, y, FOLDS, **options)
    cells = result.segments.query("part == 'u0'").set_index("value")
    assert np.isnan(cells.delta["1"])
    assert cells.verdict["1"] == "inconclusive"
    assert "flag: 1" in harms(result)["flag"]
    said = cross_val_predict(LogisticRegression(), X, y, cv=FOLDS, method="predict_proba")[:, 1]
    tests = [test[test >= 60] for _, test in FOLDS.split(X)]
    by_hand = np.mean([roc_auc_score(y[test], said[test]) for test in tests])
    assert result.summary["segments"]["baselines"][0]["auc"] == pytest.approx(by_hand)


def test_a_segment_of_one_group_has_a_delta_and_no_interval():
    X, y = linear_table(200)
    site = pd.Series(np.arange(200) // 40, name="site")
    cells = ablative.ablate(Ridge(), X, y, 5, site, segments=site, **QUICK).segments
    assert cells.delta.notna().all()
    assert cells.delta_low.isna().all()
    assert set(cells.verdict) == {"inconclusive"}


@pytest.mark.parametrize(
    ("column", "sizes"),
    [
        (np.arange(100.0), {"up to 19": 20, "over 79": 20}),
        (np.arange(100) / 7 + 12345, {"up to 12347.8": 20}),
        ([0.0] * 70 + list(range(1, 31)), {"up to 0": 70}),
        (list(range(30)) + [99] * 70, {"over 60": 70}),
        ([np.nan] * 25 + list(range(75)), {"(missing)": 25, "up to 24": 25}),
        (["a"] * 70 + list("bcd") * 10, {"a": 70, "(other)": 30}),
        (["(other)"] * 70 + list("bcd") * 10, {"(other)": 70, "(other)*": 30}),
        ([1] * 50 + ["b"] * 50, {"1": 50, "b": 50}),
        (pd.date_range("2020-01-01", periods=100), {"up to 2020-01-20": 20}),
    ],
)
def test_how_a_column_is_divided(column, sizes):
    found = segmentation("c", pd.Series(column), np.arange(100))
    counts = {value: (found.codes == n).sum() for n, value in enumerate(found.values)}
    assert sizes.items() <= counts.items()
    assert min(counts.values()) >= 20


def test_mistakes_in_segments_are_named():
    X, y = linear_table(60)
    for given, cause in (
        ({"segments": ["u9"]}, "no column 'u9'"),
        ({"segments": pd.Series(["a", "b"])}, "2 rows"),
        ({"protected": pd.Series(["a"] * 55 + ["b"] * 5)}, "nothing to predict"),
    ):
        with pytest.raises(InputError, match=cause):
            ablative.ablate(Ridge(), X, y, 3, **given, **QUICK)


def with_a_proxy(rows=600):
    X, y = linear_table(rows, useful=1, noise=1)
    random = np.random.default_rng(1)
    sex = pd.Series(random.choice(["f", "m"], rows), name="sex")
    X["height"] = 2 * (sex == "m") + random.normal(size=rows)
    return X, y, sex


def test_a_proxy_is_found_and_the_column_itself_predicts_nothing():
    X, y, sex = with_a_proxy()
    X["sex"] = (sex == "m").astype(int)
    result = ablative.ablate(Ridge(), X, y, FOLDS, tolerance="5%", protected="sex", **QUICK)
    proxies = result.proxies.set_index("part")
    assert set(proxies.index) == {"height", "u0", "n0"}
    assert list(proxies.index[proxies.verdict == "needed"]) == ["height"]
    others = X.drop(columns="sex")
    full, without = (
        cross_val_predict(LogisticRegression(), own, sex, cv=FOLDS, method="predict_proba")[:, 1]
        for own in (others, others.drop(columns="height"))
    )
    by_hand = root_mean_squared_error(X.sex, without) - root_mean_squared_error(X.sex, full)
    assert proxies.delta["height"] == pytest.approx(by_hand, abs=1e-3)
    assert proxies.target_delta["u0"] == result.contributions.set_index("part").delta["u0"]
    (found,) = result.summary["proxies"]["attributes"]
    assert found["from_all"]["recoverable"]
    assert not found["from_kept"]["recoverable"]
    assert set(result.segments.segment) == {"sex"}


def test_a_protected_number_with_blanks_survives_in_a_needed_feature():
    X, y = linear_table(400, useful=1, noise=1)
    age = (40 + 10 * X.u0).mask(X.index < 30).rename("age")
    result = ablative.ablate(LinearRegression(), X, y, 3, tolerance="5%", protected=age, **QUICK)
    (found,) = result.summary["proxies"]["attributes"]
    assert found["from_kept"]["recoverable"]
    assert found["from_kept"]["value"] > 0.8


def test_cached_fits_follow_the_protected_column(tmp_path):
    X, y, sex = with_a_proxy(200)
    first, second = (
        ablative.ablate(Ridge(), X, y, 3, protected=own, cache=tmp_path, **QUICK).proxies
        for own in (sex, (X.n0 > 0).rename("sex"))
    )
    assert (first.part[0], second.part[0]) == ("height", "n0")


def test_the_folder_verifies_and_names_no_small_segment(tmp_path):
    X, y, region = with_a_needy_region(2_000)
    region[:19], region[19:30] = "Atlantis", "Lemuria"
    options = {"tolerance": "10%", "protected": region, **QUICK}
    result = ablative.ablate(Ridge(), X, y, 3, **options)
    folder = result.save(tmp_path / "results").parent
    assert verify_folder(folder).problems == []
    loaded = ablative.load(folder)
    pd.testing.assert_frame_equal(loaded.segments, result.segments)
    pd.testing.assert_frame_equal(loaded.proxies, result.proxies)
    assert dict(zip(result.segments.value, result.segments.rows, strict=True))["(other)"] == 30
    zipfile.ZipFile(folder / "predictions/proxies.zip").extractall(folder / "unpacked")
    for file in (file for file in folder.rglob("*") if file.is_file()):
        assert b"Atlantis" not in file.read_bytes()

    summary = json.loads((folder / "summary.json").read_text())
    for row in summary["variants"]:
        row.pop("harms", None)
    (folder / "summary.json").write_text(json.dumps(summary))
    report, stored = read_report(folder), Predictions.load(folder, summary["format"])
    problems = list(differences(report, recomputed(report, stored, {}), stored))
    assert any("harms of 'local'" in problem for problem in problems)


@pytest.mark.slow
def test_snakemake_fans_the_proxies_out_and_gives_the_same_bytes(tmp_path):
    X, y, sex = with_a_proxy(300)
    keys = {"model": "ridge", "ignore": "sex", "protected": "sex", "cluster": {"batches": 2}}
    direct, fanned = (
        write_study(tmp_path / name, X.assign(y=y, sex=sex), **keys)
        for name in ("direct", "fanned")
    )
    command("run", direct, cwd=tmp_path)
    assert "rule proxies" in snakemake("--cores", 1, "--configfile", fanned).stderr
    for file in ("segments.csv", "proxies.csv", "predictions/proxies.zip"):
        first, second = (config.parent / "results" / file for config in (direct, fanned))
        assert first.read_bytes() == second.read_bytes()
