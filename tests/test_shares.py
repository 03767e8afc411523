"""Shares, against their definition worked out by a plain loop."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import ablative
from ablative.analyses import payoffs
from ablative.analyses.analysis import analyse
from ablative.analyses.shares import Shares
from ablative.backends.sklearn.shortcuts.many_drops import ManyDrops
from ablative.common.errors import InputError
from ablative.config.load import load_config
from ablative.results.tables import documents, sheets
from ablative.stats import shapley
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study
from ablative.verification.folder import verify_folder
from tests.support import (
    analyse_config,
    codes,
    command,
    linear_table,
    mixed_table,
    snakemake,
    variants,
    write_study,
)

CV = KFold(3, shuffle=True, random_state=0)
COLUMNS = ["kind", "part", "contribution", "contribution_low", "contribution_high", "share"]


def shares(model, X, y, **options):
    return ablative.shares(model, X, y, **{"cv": CV, "n_jobs": 1, "stages": False} | options)


def values(result):
    return result.shares.set_index("part").contribution.to_dict()


def by_every_order(players, loss):
    known, totals = {}, dict.fromkeys(players, 0.0)
    orders = list(permutations(players))
    for order in orders:
        path = [tuple(p for p in players if p in order[:n]) for n in range(len(order) + 1)]
        known |= {subset: loss(list(subset)) for subset in path if subset not in known}
        for player, before, after in zip(order, path, path[1:], strict=False):
            totals[player] += (known[before] - known[after]) / len(orders)
    return pytest.approx(totals, abs=1e-9)


def held_out(model, X, y, weights=None, method="predict"):
    """Predictions for every row. With no model or no columns, the training mean."""
    predicted = np.zeros(y.shape)
    for train, test in CV.split(y):
        own = None if weights is None else weights[train]
        if model is None or not X.shape[1]:
            predicted[test] = np.average(y.iloc[train], axis=0, weights=own)
            continue
        arguments = {} if own is None else {"sample_weight": own}
        fitted = clone(model).fit(X.iloc[train], y.iloc[train], **arguments)
        said = getattr(fitted, method)(X.iloc[test])
        predicted[test] = said if method == "predict" else said[:, 1]
    return predicted


def rms(model, X, y):
    return metrics.root_mean_squared_error(y, held_out(model, X, y))


def correlated_table(rows=150, width=4, seed=0):
    random = np.random.default_rng(seed)
    cells = random.normal(size=(rows, width)) + random.normal(size=(rows, 1))
    X = pd.DataFrame(cells, columns=[f"c{n}" for n in range(width)])
    return X, (X @ np.linspace(1, 0, width) + random.normal(size=rows)).rename("y")


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(fit_intercept=False),
        TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge(9)), func=np.arcsinh,
                                   inverse_func=np.sinh),
        KNeighborsRegressor(),
    ],
)  # fmt: skip
def test_values_are_those_of_a_loop_over_every_order(model):
    X, y = correlated_table()
    result = shares(model, X, y)
    assert list(result.shares) == COLUMNS
    assert values(result) == by_every_order(list(X), lambda kept: rms(model, X[kept], y))
    assert result.shares.share.sum() == pytest.approx(1)


def test_weights_and_another_metric():
    (X, y), weights = correlated_table(width=3), np.arange(150) % 4 + 0.5

    def loss(kept):
        predicted = held_out(Ridge(), X[kept], y, weights)
        return metrics.mean_absolute_error(y, predicted, sample_weight=weights)

    result = shares(Ridge(), X, y, sample_weight=weights, metric="mae")
    assert values(result) == by_every_order(list(X), loss)


def test_a_score_of_ranks_starts_from_chance():
    X, y = correlated_table(width=3)
    y = (y > 0).astype(int)

    def loss(kept):
        said = held_out(GaussianNB(), X[kept], y, method="predict_proba")
        return -np.mean([metrics.roc_auc_score(y[test], said[test]) for _, test in CV.split(y)])

    assert values(shares(GaussianNB(), X, y, metric="auc")) == by_every_order(list(X), loss)


def test_groups_play_as_one_and_a_category_goes_whole():
    X, y = mixed_table()

    def model_for(kept):
        branches = [
            ("numbers", SimpleImputer(), [name for name in kept if name != "colour"]),
            ("text", OneHotEncoder(sparse_output=False), [n for n in kept if n == "colour"]),
        ]
        return make_pipeline(ColumnTransformer(branches), Ridge())

    def loss(players):
        kept = [c for player in players for c in {"bc": ["b", "c"]}.get(player, [player])]
        return rms(model_for(kept), X[kept], y)

    result = shares(model_for(list(X)), X, y, feature_groups={"bc": ["b", "c"]})
    assert values(result) == by_every_order(["a", "colour", "bc"], loss)
    assert result.shares.set_index("part").kind["bc"] == "group"


def test_many_at_once_give_the_intervals_of_refits(monkeypatch):
    X, y = correlated_table(rows=450)
    targets, calls, real = pd.DataFrame({"y": y, "z": 9 * X.c3 + y}), [], ManyDrops.predict
    monkeypatch.setattr(ManyDrops, "predict", lambda *given: calls.append(1) or real(*given))
    options = {"cv": 3, "repeats": 2, "sample_weight": np.arange(450) % 3 + 1.0}
    quick = shares(Ridge(), X, targets, **options)
    assert len(calls) == 6
    slow = shares(Ridge(), X, targets, shortcuts=False, **options)
    assert len(calls) == 6
    pd.testing.assert_frame_equal(quick.shares, slow.shares, rtol=1e-8)


def test_a_wrong_shortcut_is_caught(monkeypatch):
    (X, y), real = correlated_table(width=3), ManyDrops.predict
    monkeypatch.setattr(ManyDrops, "predict", lambda *given: real(*given) + 0.01)
    result = shares(Ridge(), X, y)
    assert "shortcut-mismatch" in codes(result)
    assert values(result) == by_every_order(list(X), lambda kept: rms(Ridge(), X[kept], y))


def test_a_subset_without_a_model_counts_as_the_mean_and_is_reported():
    X, y = correlated_table(width=3)

    class NeedsTwoFeatures(Ridge):
        def fit(self, given, target):
            # A blank or a shuffled column in the place of a feature does not fool it.
            if (np.cov(np.asarray(given).T, target)[-1, :-1] > 1).sum() < 2:
                raise ValueError("too few")
            return super().fit(given, target)

    result = shares(NeedsTwoFeatures(), X, y)
    expected = by_every_order(list(X), lambda k: rms(Ridge() if len(k) > 1 else None, X[k], y))
    assert values(result) == expected
    assert "For 3 of the subsets no model" in result._repr_html_()


def test_stages_start_from_the_model_without_the_optional_ones():
    X, y = correlated_table(width=2)
    X, y = X.assign(c1=30 * X.c1.mask(X.index % 9 == 0)), y + X.c0**2
    optional = {"scale": StandardScaler(), "squares": PolynomialFeatures(include_bias=False)}

    def model_with(kept):
        steps = [(name, optional[name]) for name in kept]
        return Pipeline([("fill", SimpleImputer()), *steps, ("ridge", Ridge(50))])

    table = shares(model_with(optional), X, y, stages=True).shares.set_index("part")
    stages = table[table.kind == "stage"]
    expected = by_every_order(list(optional), lambda kept: rms(model_with(kept), X, y))
    assert stages.contribution.to_dict() == expected
    assert table.groupby("kind").share.sum().tolist() == pytest.approx([1, 1])


def test_settings_share_with_the_stages_unless_they_clash():
    X, y = correlated_table(width=2)
    X["c1"] /= 10
    settings = {"penalty": {"ridge__alpha": 90}, "the same again": {"ridge__alpha": 5}}

    def model_with(kept):
        ridge = ("ridge", Ridge(1 if "penalty" in kept else 90))
        return Pipeline([("scale", StandardScaler()), ridge] if "scale" in kept else [ridge])

    players = ["scale", "penalty"]
    table = shares(model_with(players), X, y, stages=True, settings=settings).shares
    found = table[table.kind != "feature"].set_index("part").contribution.to_dict()
    assert found == by_every_order(players, lambda kept: rms(model_with(kept), X, y))


def test_only_the_listed_stages_share(tmp_path):
    X, y = correlated_table(width=2)
    keys = {"model": "ridge", "split": {"folds": 2, "repeats": 1}}
    config = write_study(tmp_path, X.assign(y=y), ablate={"shares": {"stages": "scale"}}, **keys)
    report = analyse_config(config)
    (stage,) = (row for row in report["shares"]["steps"] if row["kind"] == "stage")
    assert stage["contribution"] == pytest.approx(variants(report)[stage["part"]]["delta"])
    with pytest.raises(InputError, match="'c0' is a feature"):
        analyse_config(write_study(tmp_path, ablate={"shares": {"stages": "c0"}}, **keys))


def test_an_experiments_settings_share_and_pair():
    def train(seed, dropout, decay, warm_up):
        noise = np.random.default_rng([seed, dropout, decay, warm_up]).normal(0, 0.002)
        return 0.5 + 0.2 * (dropout or decay) + 0.05 * warm_up + noise

    params = {"dropout": True, "decay": True, "warm_up": True}
    options = {"params": params, "settings": {name: {name: False} for name in params}}
    result = ablative.experiment(train, higher_is_better=True, shares=True, pairs=True, **options)

    def loss(kept):
        return -np.mean([train(seed, *(name in kept for name in params)) for seed in range(5)])

    assert values(result) == by_every_order(list(params), loss)
    widths = result.shares.contribution_high - result.shares.contribution_low
    assert widths.between(0.001, 0.01).all()
    assert sorted(result.pairs.reading) == ["substitutes", "unclear", "unclear"]


def test_members_start_from_the_mean():
    X, y = correlated_table(width=2)
    members = {"line": Ridge(), "near": KNeighborsRegressor()}

    def loss(kept):
        return rms(VotingRegressor([(n, members[n]) for n in kept]) if kept else None, X, y)

    found = values(shares(VotingRegressor(list(members.items())), X, y, stages=True))
    assert {name: found[name] for name in members} == by_every_order(list(members), loss)


def test_sampled_shares_add_up_treat_twins_alike_and_cover_the_exact_ones():
    X, y = correlated_table(rows=600, width=8)
    X = X.assign(twin=X.c0, noise=np.random.default_rng(1).normal(size=600))
    result = shares(Ridge(), X, y, budget=400)
    sampled, exact = (r.shares.set_index("part") for r in (result, shares(Ridge(), X, y)))
    baseline = result.summary["baseline"]
    assert sampled.contribution.sum() == pytest.approx(baseline["mean_only_rms"] - baseline["rms"])
    for table in (sampled, exact):
        assert table.share["twin"] == pytest.approx(table.share["c0"], abs=1e-9)
        assert abs(table.share["noise"]) < 0.01
    assert exact.contribution.between(
        *(sampled[f"contribution_{end}"][exact.index] for end in ("low", "high"))
    ).all()
    widths = [(t.contribution_high - t.contribution_low).sum() for t in (sampled, exact)]
    assert widths[0] > widths[1]


@pytest.mark.parametrize("budget", [120, 300, 1_000])
def test_sampling_keeps_to_its_budget_and_is_exact_for_a_game_of_pairs(budget):
    random = np.random.default_rng(budget)
    twins = shapley.affordable_twins(11, [[2, 3, 4], [0, 9]], budget)
    subsets = shapley.SampledSubsets(shapley.drawn_orders(11, twins, budget, random), twins)
    members, gains = subsets.members(slice(None)), random.normal(size=(11, 11))
    losses = -np.einsum("si,ij,sj->s", members, gains, members)
    assert len(subsets) <= budget
    assert (~members[subsets.all_but] == np.eye(11)).all()
    assert subsets.values(losses) == pytest.approx((gains + gains.T).sum(axis=0) / 2)
    assert subsets.weights(slice(None)) @ losses == pytest.approx(subsets.values(losses))


def test_another_metric_of_the_same_name_is_not_read_from_the_cache(tmp_path):
    (X, y), found = correlated_table(width=3), []
    for factor in (1, 2):

        def cost(truth, said, factor=factor):
            return factor * np.abs(truth - said).mean()

        found.append(shares(Ridge(), X, y, metric=cost, cache=tmp_path).shares.contribution)
    assert found[1].tolist() == pytest.approx((2 * found[0]).tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": "groups"}, "no group of features"),
        ({"feature_groups": {"a": ["c0", "c1"], "b": ["c1"]}}, "both hold 'c1'"),
        ({"budget": 10}, "need at least 16 subsets"),
        ({"players": "all"}, "players"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        shares(Ridge(), *correlated_table(), **options)


def opened(folder, store):
    study, _ = load_study(load_config(folder / "config.yaml"), folder)
    return open_study(study, folder / store)


def test_batches_give_the_same_bytes_and_are_not_trained_again(tmp_path, monkeypatch):
    X, y = correlated_table(width=12)
    ablate = {"shares": {"budget": 900}, "features": False, "stages": False}
    write_study(
        tmp_path, X.assign(y=y), model="ridge", split={"folds": 2, "repeats": 1}, ablate=ablate
    )
    whole = analyse(*opened(tmp_path, "whole")).report
    for batch in (2, 0, 1):
        Shares.fit_batch(*opened(tmp_path, "pieces"), batch, 3)
    monkeypatch.delattr(payoffs._BlockTrainer, "payoffs")
    pieces = analyse(*opened(tmp_path, "pieces")).report
    assert sheets(pieces)["shares.csv"] == sheets(whole)["shares.csv"]
    assert documents(pieces)["shares.json"] == documents(whole)["shares.json"]
    count = len(whole.analyses["shares"].games[0].losses)
    engine, plan = opened(tmp_path, "pieces")
    assert Shares.forecast(engine.study, plan) == [
        f"Shares of the features: sampled, from {count} subsets in {2 * count:,} fits."
    ]


def test_saved_shares_load_and_verify_without_their_predictions(tmp_path):
    X, y = linear_table(rows=120, noise=1)
    result = shares(Ridge(), X, y, pairs=True)
    result.save(tmp_path)
    loaded = ablative.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.shares, result.shares)
    pd.testing.assert_frame_equal(loaded.pairs, result.pairs)
    assert not verify_folder(tmp_path).problems
    assert (tmp_path / "plots/shares.svg").exists() and (tmp_path / "plots/build_up.svg").exists()
    kinds = pd.read_parquet(tmp_path / "predictions/predictions.parquet").kind
    assert set(kinds) == {"baseline", "feature", "pair"}
    document = json.loads((tmp_path / "shares.json").read_text())
    document["games"][0]["losses"][-2] += 0.1
    document["games"][0]["losses"][1] += 0.1
    (tmp_path / "shares.json").write_text(json.dumps(document))
    problems = "\n".join(verify_folder(tmp_path).problems)
    assert "shares.json: losses" in problems and "shares.csv: contribution of" in problems


@pytest.mark.slow
def test_the_command_and_snakemake_write_the_same_bytes(tmp_path):
    X, y = correlated_table(width=4)
    keys = {"model": "neighbors", "split": {"folds": 2, "repeats": 1}}
    keys["ablate"] = {"shares": True, "pairs": True, "features": ["c0", "c1"], "stages": False}
    direct = write_study(tmp_path / "direct", X.assign(y=y), **keys)
    fanned = write_study(tmp_path / "fanned", X.assign(y=y), cluster={"batches": 2}, **keys)
    command("run", direct, "--cores", 2, cwd=tmp_path)
    snakemake("--cores", 2, "--configfile", fanned)
    for name in ("shares.csv", "shares.json", "pairs.csv"):
        one, other = (config.parent / "results" / name for config in (direct, fanned))
        assert one.read_bytes() == other.read_bytes()
