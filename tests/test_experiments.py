"""Experiments in Python: their intervals, failures, stored runs and files."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ablative
from ablative.results.loading import read_report
from ablative.results.tables import write_tables
from ablative.verification.folder import verify_folder
from tests.support import by_part, codes

PARAMS = {"augment": True, "dropout": 0.2, "unused": 1}
SETTINGS = {"augmentation": {"augment": False}, "dropout": {"dropout": 0}, "idle": {"unused": 0}}


def train(seed, augment=False, dropout=0, unused=1, size=1):
    """Seeds move every variant alike by far more than augmentation does."""
    own = np.random.default_rng([seed, augment, int(10 * dropout)]).normal(0, 0.002)
    return np.random.default_rng(seed).normal(0.5, 0.1) + 0.03 * size * augment + own


def run(function=train, **options):
    usual = {"params": PARAMS, "settings": SETTINGS, "higher_is_better": True, "progress": False}
    return ablative.experiment(function, **usual | {"redundancy": False} | options)


def counted(function):
    calls = []

    @functools.wraps(function)
    def counting(seed, **params):
        calls.append((seed, params))
        return function(seed, **params)

    return counting, calls


@pytest.mark.parametrize("higher", [True, False])
def test_numbers_get_the_paired_t_interval(higher):
    seeds = [3, 1, 4, 15, 9]
    result = run(seeds=seeds, higher_is_better=higher, metric="gain")
    h0, variant = ([train(s, **PARAMS | {"augment": on}) for s in seeds] for on in (True, False))
    due = stats.ttest_rel(*((h0, variant) if higher else (variant, h0))).confidence_interval()
    rows = by_part(result)
    row = rows.loc["augmentation"]
    assert (row.delta_low, row.delta_high, row.gain) == pytest.approx((*due, np.mean(variant)))
    assert (row.verdict, rows.verdict["idle"]) == ("needed" if higher else "harmful", "no-effect")
    assert result.summary["experiment"]["scores"] == pytest.approx(h0)
    assert result.summary["baseline"]["sd"] == pytest.approx(np.std(h0, ddof=1))
    assert "seeds only" in repr(result)


def test_scores_for_each_example_cover_the_test_sample_too():
    changes = np.random.default_rng(0).normal(0.02, 0.3, 400)

    def by_example(seed, augment, **_):
        scores = augment * changes + np.random.default_rng([seed, augment]).normal(0, 0.01, 400)
        return {"each": scores, "mean": scores.mean(), "note": "not a score"}

    result = run(by_example, metric=["each", "mean"], higher_is_better=[True, True])
    rows = result.metrics.query("part == 'augmentation'").set_index("metric")
    due = stats.ttest_1samp(changes, 0).confidence_interval()
    assert rows.delta["each"] == pytest.approx(rows.delta["mean"])
    assert tuple(rows.loc["each", ["delta_low", "delta_high"]]) == pytest.approx(due, abs=0.002)
    assert rows.delta_high["mean"] - rows.delta_low["mean"] < 0.004


@pytest.mark.parametrize("examples", [1, 50])
def test_code_that_ignores_its_seed_gets_no_interval_of_zero_width(examples):
    result = run(lambda seed, augment, **_: np.full(examples, 0.7 + 0.1 * augment).squeeze())
    rows = result.contributions
    assert (rows.delta_high - rows.delta_low > 0.005).all() and codes(result) == {"seed-ignored"}
    assert examples > 1 or set(rows.verdict) == {"inconclusive"}


def test_unbounded_intervals_and_any_metric_name_come_back_from_the_files(tmp_path):
    result = run(lambda seed, **_: 0.5, metric="delta_low", simplify=True, shares=True)
    write_tables(result._report, tmp_path)
    found = read_report(tmp_path).analyses["simplify"]
    assert (found.error, found.delta_low, found.confirmed) == (0.5, -np.inf, False)


def test_a_list_of_metrics_is_not_taken_for_examples():
    with pytest.raises(ablative.RunError, match="return a dict of them by name"):
        run(lambda seed, **_: [0.3, 0.9])


def test_accuracies_that_tie_by_chance_keep_their_rounding():
    row = by_part(run(lambda seed, augment, **_: (40 + seed + augment) / 50, seeds=3))
    assert row.delta_low["augmentation"] < 0 < 1 / 50 < row.delta_high["augmentation"]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (exit, "SystemExit"),
        (lambda: np.nan, "its result is NaN"),
        (lambda: [1, np.inf], "infinite for some examples"),
        (lambda: None, "must be a number"),
        (lambda: np.ones((2, 2)), "a flat list"),
        (lambda: (0.3, 0.9), "a tuple"),
        (lambda: pd.Series({"score": 0.9, "loss": 0.3}), "to_dict"),
        (lambda: {"scores": 1}, "Did you mean 'scores'"),
        (lambda: [0.5, 0.5], "2 scores for 'score', and H0's first seed gave 1"),
    ],
)
def test_a_bad_run_names_its_variant_and_seed(trouble, message):
    def troubled(seed, **params):
        return trouble() if seed == 3 and not params["dropout"] else train(seed, **params)

    with pytest.raises(ablative.RunError, match=f"'dropout'.* failed with seed 3: .*{message}"):
        run(troubled)


def test_the_advised_seeds_settle_it_and_only_they_are_run(tmp_path):
    def noisy(seed, augment, **_):
        return np.random.default_rng([seed, augment, 1]).normal(0.5 + 0.02 * augment, 0.015)

    (function, calls), only = counted(noisy), {"augmentation": SETTINGS["augmentation"]}
    first = run(function, settings=only, seeds=3, cache=tmp_path)
    seeds = first.summary["variants"][0]["seeds_to_settle"]
    assert f"{seeds - 3} more seeds" in repr(first)
    again = run(
        function, settings=only, seeds=seeds, cache=tmp_path, metric="other", tolerance="2%"
    )
    assert [*first.contributions.verdict, *again.contributions.verdict] == [
        "inconclusive",
        "needed",
    ]
    assert sorted(seed for seed, _ in calls) == sorted([*range(seeds)] * 2)


def test_a_cache_follows_what_the_function_reads(tmp_path):
    gain, file = [0.1], tmp_path / "gain.txt"

    def reading(seed, augment, path, **_):
        return train(seed) + augment * (gain[0] + float(path.read_text()))

    def delta(text):
        file.write_text(text)
        result = run(reading, params=PARAMS | {"path": file}, cache=tmp_path / "runs", seeds=2)
        return by_part(result).delta["augmentation"]

    assert [delta("0"), delta("1")] == pytest.approx([0.1, 1.1])
    gain[0] = 0.2
    assert delta("1") == pytest.approx(1.2)


def test_an_input_that_is_edited_during_the_first_run_stops_the_study(tmp_path):
    (file := tmp_path / "gain.txt").write_text("1")

    def reading(seed, path, **_):
        gain = float(path.read_text())
        if gain == 1:
            path.write_text("2")
        return gain

    with pytest.raises(ablative.RunError, match=r"gain\.txt changed during the run"):
        run(reading, params=PARAMS | {"path": file}, cache=tmp_path / "runs")


@pytest.mark.parametrize(("later_loss", "confirmed"), [(0, True), (0.1, False)])
def test_simplify_chooses_on_other_seeds_than_those_that_confirm(later_loss, confirmed):
    def lucky(seed, **params):
        return train(seed, **params) - later_loss * (seed < 5 and not params["dropout"])

    function, calls = counted(lucky)
    result = run(function, simplify=True, tolerance=0.02)
    assert {seed for seed, _ in calls} == set(range(10))
    assert result.recommendation["confirmed"] == confirmed
    dropped = {own["part"] for own in result.recommendation["drop"]}
    assert dropped == ({"dropout", "idle"} if confirmed else {"idle"})


def test_simplify_allows_for_choosing_and_confirming_on_the_same_examples():
    gains = 0.015 + 0.1 * stats.zscore(np.random.default_rng(0).normal(size=100))

    def by_example(seed, augment, dropout, unused):
        return np.full(100, seed / 100 + augment + unused) + (0 if dropout else gains)

    result = run(by_example, simplify=True, tolerance=0.01)
    assert by_part(result).verdict["dropout"] == "removable"
    assert result.recommendation["drop"] == []


def test_runs_share_neither_parameters_nor_global_generators():
    def greedy(seed, layers, **_):
        return layers.pop() + np.random.random()

    state = np.random.get_state()[1].copy()
    result = run(greedy, params=PARAMS | {"layers": [1, 2]})
    due = [2 + np.random.RandomState(seed).random() for seed in range(5)]
    assert result.summary["experiment"]["scores"] == due
    assert (np.random.get_state()[1] == state).all()


def test_true_takes_each_parameter_back_to_its_default():
    assert by_part(run(settings=True)).delta.to_dict() == {
        {"augmentation": "augment"}.get(part, part): delta
        for part, delta in by_part(run()).delta.drop("idle").items()
    }


def test_across_gives_each_value_a_whole_study(tmp_path):
    extras = {"ladder": True, "groups": {"both": ["augmentation", "dropout"]}, "redundancy": True}
    result = run(across={"size": [0, 2.5]}, **extras)
    for size in (0, 2.5):
        alone = run(params=PARAMS | {"size": size}, **extras)
        for table in ("contributions", "ladder"):
            own = getattr(result, table).query("size == @size").drop(columns="size")
            pd.testing.assert_frame_equal(own.reset_index(drop=True), getattr(alone, table))
    result = run(
        across={"size": [0, 2.5]}, simplify=True, familywise=True, tolerance=0.02, **extras
    )
    assert result.recommendation["confirmed"] and result.recommendation["drop"]
    result.save(tmp_path)
    assert ablative.load(tmp_path).contributions.equals(result.contributions)
    assert verify_folder(tmp_path).problems == []
    file = tmp_path / "predictions/predictions.parquet"
    scores = pd.read_parquet(file)
    scores.loc[(scores.study == 1) & (scores.part == "dropout"), "score"] += 0.1
    scores.to_parquet(file)
    assert any("delta of 'dropout'" in problem for problem in verify_folder(tmp_path).problems)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"higher_is_better": None}, "higher_is_better' is missing"),
        ({"metric": ["a", "b"]}, "for each metric"),
        ({"seeds": 1}, "seeds"),
        ({"keep": ["dropout"]}, "Add simplify=True"),
        ({"seeds": [1, 1]}, "none twice"),
        ({"params": {"seed": 1}}, "gives each run its seed"),
        ({"settings": {}}, "name what to ablate"),
        ({"settings": {"a": {"dropuot": 0}}}, "Did you mean 'dropout'"),
        ({"across": {"dropout": [0, 1]}}, "set by 'seeds' or 'across'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ablative.InputError, match=message):
        run(**options)
