"""Comparing two audits."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import ablative
from ablative.cli.main import app
from ablative.common.errors import InputError, RunError
from tests.support import ROOT, command, linear_table

FORMAT_1 = ROOT / "tests" / "formats" / "1"
COLUMNS = ["kind", "part", "old_delta", "new_delta", "change", "change_low", "change_high"]
X, Y = linear_table(1200)
FOLDS = KFold(4)


def audit(X=X, y=Y, model=None, **options):
    options = {"cv": FOLDS, "redundancy": False, "n_jobs": 1} | options
    return ablative.ablate(model or Ridge(), X, y, **options)


def compared(old, new):
    return ablative.compare(old, new).set_index("part")


def width(frame, part="u0"):
    return frame.change_high[part] - frame.change_low[part]


@pytest.fixture(scope="module")
def whole():
    return audit()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """In the new audit `u1` has gone stale, and a feature with an awkward name took n1's place."""
    home = tmp_path_factory.mktemp("audits")
    audit().save(home / "old")
    changed = X.assign(u1=X.u1[::-1].to_numpy()).rename(columns={"n1": "<script>\x1b[2J"})
    audit(changed, tolerance="2%").save(home / "new")
    return home


def test_an_audit_and_itself_show_no_change(folders):
    for given in (folders / "old", FORMAT_1 / "results", audit(metric="mae", cv=3, repeats=2)):
        frame = ablative.compare(given, given)
        assert list(frame.columns) == [*COLUMNS, "changed"] and len(frame) >= 4
        assert (frame[COLUMNS[4:]] == 0).all(axis=None) and not frame.changed.any()
        assert frame.attrs["differences"] == []


def test_results_and_folders_give_the_same(whole, folders):
    new = ablative.load(folders / "new")
    expected = ablative.compare(str(folders / "old"), folders / "new")
    pd.testing.assert_frame_equal(ablative.compare(whole, new), expected)


def influences(X, y, part):
    """Of each row on the delta by RMS, from a plain loop."""
    found = []
    for table in (X, X.drop(columns=part)):
        folds = FOLDS.split(table)
        said = [Ridge().fit(table.iloc[a], y.iloc[a]).predict(table.iloc[b]) for a, b in folds]
        losses = (np.concatenate(said) - y.to_numpy()) ** 2
        found.append((math.sqrt(losses.mean()), (losses - losses.mean()) / 2))
    (h0, at_h0), (rms, at_variant) = found
    return rms - h0, at_variant / rms - at_h0 / h0, h0


@pytest.mark.parametrize("is_paired", [True, False])
def test_the_interval_is_the_one_that_the_manual_gives(is_paired):
    old = X[:600], Y[:600]
    new = (X[:600].assign(u1=X.u1 + X.n0 * X.n1), Y[:600]) if is_paired else (X[600:], Y[600:])
    row = compared(audit(*old), audit(*new)).loc["u1"]
    (before, a, old_rms), (after, b, new_rms) = influences(*old, "u1"), influences(*new, "u1")
    terms = [b - a] if is_paired else [a, b]
    q = stats.t.ppf(1 - 0.025 / 4, 599)
    by_rows = 2 * sum(psi.var(ddof=1) / 600 for psi in terms)
    fits = np.array([psi.reshape(4, -1).mean(axis=1).var(ddof=1) / 4 for psi in terms])
    degrees = round(3 * fits.sum() ** 2 / (fits @ fits))
    t = stats.t.ppf(1 - 0.025 / 4, degrees)
    half = math.sqrt(q**2 * by_rows + t**2 * max(0, fits.sum() - by_rows))
    if is_paired:
        half = max(q * math.sqrt(by_rows), t * math.sqrt(fits.sum()))
    unseen = q**2 / 2 / 450
    assert row.change == pytest.approx(after - before)
    assert row.change_low == pytest.approx(after - before - half - old_rms * unseen)
    assert row.change_high == pytest.approx(after - before + half + new_rms * unseen)


def test_rows_are_paired_as_far_as_they_are_the_same():
    many = {"cv": 10}
    old = audit(X[:600], Y[:600], **many)
    order = np.random.default_rng(0).permutation(600)
    reshuffled = compared(old, audit(X[:600], Y[:600], random_state=1, **many))
    reordered = compared(old, audit(X.iloc[order], Y.iloc[order], **many))
    moved_on = compared(old, audit(X[150:750], Y[150:750], **many))
    others = compared(old, audit(X[600:], Y[600:], **many))
    frames = reshuffled, reordered, moved_on, others
    assert [frame.attrs["paired"] for frame in frames] == [True, True, True, False]
    assert 2 * max(width(reshuffled), width(reordered)) < width(moved_on) < 0.8 * width(others)
    assert not any(frame.changed.any() for frame in frames)


def test_other_rows_of_a_rare_class_are_not_taken_for_the_same():
    rare = Y.quantile(0.98) < Y
    halves = (audit(X[n::2], rare[n::2], LogisticRegression(), cv=3, repeats=1) for n in (0, 1))
    assert not ablative.compare(*halves).attrs["paired"]


def test_rows_of_a_group_count_as_one():
    copies = np.repeat(np.arange(200), 5)
    halves = [(X[n::2][:200], Y[n::2][:200]) for n in (0, 1)]
    plain = compared(*(audit(*half) for half in halves))
    folds = list(FOLDS.split(copies))
    grouped = (audit(x.iloc[copies], y.iloc[copies], groups=copies, cv=folds) for x, y in halves)
    assert width(compared(*grouped)) == pytest.approx(width(plain), rel=0.1)


def test_a_flipped_verdict_is_put_down_to_chance():
    weak, y = linear_table(1200, useful=1, noise=12)
    y += weak.iloc[:, 1:] @ np.linspace(0, 0.4, 12)
    halves = [audit(weak[n::2], y[n::2]) for n in (0, 1)]
    old, new = (half.contributions.set_index("part").verdict for half in halves)
    frame = ablative.compare(*halves)
    flipped = [part for part in frame.part if old[part] != new[part]]
    assert flipped and frame.attrs["flipped_by_chance"] == flipped and not frame.changed.any()


def test_changes_and_parts_that_came_or_went(folders):
    frame = compared(folders / "old", folders / "new")
    assert set(frame.index[frame.changed]) >= {"u1", "n1", "<script>\x1b[2J"}
    assert not frame.changed["n0"] and frame.change_high["u1"] < 0
    assert (frame.attrs["came"], frame.attrs["went"]) == (["<script>\x1b[2J"], ["n1"])
    assert frame.loc["n1", COLUMNS[3:]].isna().all()
    listed = {(d["topic"], d["what"]): (d["old"], d["new"]) for d in frame.attrs["differences"]}
    assert listed["config", "tolerance"] == ("auto", "2%")
    assert listed["data", "features that the other lacks"][0] == "'n1'"


def test_asking_about_other_parts_is_no_change(whole):
    frame = compared(whole, audit(features=["u0"], feature_groups={"noise": ["n0", "n1"]}))
    assert set(frame.index) == {*X, "noise"} and not frame.changed.any()
    regrouped = (audit(feature_groups={"set": [name, "n0"]}) for name in ("u0", "n1"))
    row = compared(*regrouped).loc["set"]
    assert math.isnan(row.change) and not row.changed


def test_a_stage_that_came_or_became_required_is_a_change():
    imputing = make_pipeline(SimpleImputer(), Ridge())
    old = audit(model=imputing)
    assert not compared(old, audit(model=imputing, stages=False)).changed.any()
    assert compared(old, audit(X.mask(X > 3), model=imputing)).changed["simpleimputer"]
    scale = ColumnTransformer([("scale", StandardScaler(), ["u0"])], remainder="passthrough")
    frame = ablative.compare(old, audit(model=make_pipeline(scale, Ridge(2))))
    assert frame.attrs["went"] == ["simpleimputer"] and "columntransformer" in frame.attrs["came"]


def test_format_1_is_paired_with_a_new_audit_of_its_table():
    table = pd.read_csv(FORMAT_1 / "table.csv")
    frame = ablative.compare(
        FORMAT_1 / "results", audit(table[["u0", "n0"]], table.y, stages=False)
    )
    assert frame.attrs["paired"] and not frame.changed[frame.kind == "feature"].any()
    assert {"topic": "versions", "what": "result format", "old": "1", "new": "2"} in frame.attrs[
        "differences"
    ]


def test_a_folder_with_a_metric_of_ones_own_is_compared_by_its_intervals(tmp_path):
    def mean_error(truth, predicted):
        return np.abs(truth - predicted).mean()

    old, new = (audit(table, metric=mean_error) for table in (X, X.assign(u1=X.n0 * X.n1)))
    assert compared(old, new).attrs["paired"]
    old.save(tmp_path)
    frame = compared(tmp_path, new)
    assert frame.changed["u1"] and not frame.changed["n0"] and not frame.attrs["paired"]
    assert width(frame) > width(compared(old, new))
    assert not compared(tmp_path, tmp_path).changed.any()


def experiment(gain=0.1, **options):
    def train(seed, augment, size):
        noise = np.random.default_rng([seed, augment]).normal(0, 0.01)
        wobble = np.random.default_rng([seed, augment, round(100 * gain)]).normal(0, 0.001)
        return 0.7 + noise + wobble + (gain * size if augment else 0)

    keys = {"settings": {"plain": {"augment": False}}, "params": {"augment": True, "size": 1}}
    return ablative.experiment(train, **keys | {"higher_is_better": True} | options)


def test_experiments_are_paired_by_seed(whole):
    old, new = experiment(), experiment(0.11)
    frame = compared(old, new)
    by_seed = [result.summary["variants"][0]["fold_deltas"] for result in (new, old)]
    expected = stats.ttest_rel(*by_seed).confidence_interval()
    assert tuple(frame.loc["plain", ["change_low", "change_high"]]) == pytest.approx(expected)
    assert frame.changed["plain"] and frame.attrs["paired"]
    other_seeds = compared(old, experiment(0.11, seeds=[7, 8, 9, 10]))
    assert width(other_seeds, "plain") > 3 * width(frame, "plain")
    assert not other_seeds.attrs["paired"]
    with pytest.raises(InputError, match="different targets"):
        ablative.compare(old, whole)
    with pytest.raises(InputError, match="lower is better"):
        ablative.compare(old, experiment(higher_is_better=False))


def test_experiments_are_compared_for_each_value_across(tmp_path):
    experiment(across={"size": [0, 1]}).save(tmp_path)
    frame = compared(tmp_path, experiment(0.2, across={"size": [2, 1, 0]}))
    assert frame.changed.to_dict() == {f"plain (size={n})": n == 1 for n in range(3)}
    assert not ablative.compare(tmp_path, tmp_path).changed.any()


def test_labels_that_are_not_text_stay():
    numbered = audit(X.set_axis(range(4), axis=1))
    assert sorted(ablative.compare(numbered, numbered).part) == [0, 1, 2, 3]


def test_unlike_audits_and_other_things_are_refused(whole, folders, tmp_path):
    with pytest.raises(InputError, match=r"different metrics.*rms.*mae"):
        ablative.compare(whole, audit(metric="mae"))
    with pytest.raises(InputError, match=r"different targets.*'y'.*'price'"):
        ablative.compare(whole, audit(y=Y.rename("price")))
    with pytest.raises(InputError, match=r"regression.*classification"):
        ablative.compare(whole, audit(y=Y > 0, model=LogisticRegression()))
    with pytest.raises(InputError, match="new must be a result or its folder"):
        ablative.compare(whole, whole.contributions)
    with pytest.raises(InputError, match="holds no manifest"):
        ablative.compare(tmp_path, whole)
    damaged = shutil.copytree(folders / "old", tmp_path / "damaged")
    (damaged / "splits.parquet").write_bytes(b"")
    with pytest.raises(InputError, match=r"splits\.parquet is not the file"):
        ablative.compare(damaged, whole)


def test_the_command_prints_writes_a_page_and_fails_on_a_change(folders, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, ["compare", *arguments])

    monkeypatch.chdir(folders)
    done = run("old", "new", "--output", "pages/changes.html")
    page = (folders / "pages/changes.html").read_text()
    assert done.exit_code == 0 and "Went: 'n1'." in done.output and "tolerance" in done.output
    assert "&lt;script&gt;" in page and "<script" not in page and "\x1b" not in page + done.output
    assert isinstance(run("old", "new", "--fail-on-change").exception, RunError)
    assert run("old", "old", "--fail-on-change").exit_code == 0
    for output in ("old/report.html", "old/contributions.csv"):
        assert isinstance(run("old", "new", "--output", output).exception, InputError)


@pytest.mark.slow
def test_a_change_exits_with_1(folders):
    done = command("compare", "old", "new", "--fail-on-change", cwd=folders, status=1)
    assert "parts changed" in done.stderr
