"""Over random studies, what the page's sentences, tables and plots say must agree.

The page is read as a reader would read it: by its words and its rounded figures.
"""

import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import ablative
from ablative.report import plots
from tests.support import linear_table

FIGURE = r"[+−]?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?"
LISTS = ("Columns to drop", "Stages to drop")


def random_study(seed):
    random = np.random.default_rng(seed)
    pick = lambda *choices: choices[random.integers(len(choices))]  # noqa: E731
    X, y = linear_table(
        pick(90, 400, 1500), useful=2, noise=pick(2, 5), seed=seed, scatter=pick(0.1, 1, 3)
    )
    y = y + X.filter(like="n") @ random.uniform(0, pick(0, 0.15), X.shape[1] - 2)
    X = X.assign(twin=X.u0 + pick(0, 0.2) * random.normal(size=len(X))) if seed % 2 else X
    classes = seed % 3 == 0
    inner = Pipeline([("scale", StandardScaler())])
    model = Pipeline([("prep", inner), ("model", LogisticRegression() if classes else Ridge())])
    options = {
        "cv": 3,
        "repeats": 1,
        "n_jobs": 1,
        "metric": pick("rms", "auc") if classes else pick("rms", "mse", "r2"),
        "tolerance": pick("auto", "1%", "5%"),
        "costs": pick(None, {"u0": 24, "u1": 2}, {"n0": 1, "n1": 2}),
    }
    y = y > 0 if classes else y * pick(1e-3, 1, 29_000)
    analysis = [ablative.ablate, ablative.ablate, ablative.ladder, ablative.simplify][seed % 4]
    return analysis(model, X, y, **options)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def figures(text):
    return [float(f.replace("−", "-").replace(",", "")) for f in re.findall(FIGURE, text)]


def rows_of(section):
    head, *body = re.findall(r"(?s)<tr>(.*?)</tr>", re.sub(r"(?s)<p>.*?</p>", "", section)) or [""]
    headings = [text_of(cell) for cell in re.findall(r"(?s)<th.*?</th>", head)]
    for row in body:
        cells = re.findall(r"(?s)<td.*?</td>", row.replace("<mark>drop</mark>", ""))
        yield dict(zip(headings, map(text_of, cells), strict=True)) | {"drop": "<mark>" in row}


def by_the_method(low, high, tolerance):
    """The verdicts that the page's rule allows. Rounding can make two figures look the same."""
    allowed = {
        "needed": low > 0 and high >= tolerance,
        "removable": 0 <= high <= tolerance,
        "harmful": high < 0,
        "inconclusive": low <= 0 and high >= tolerance,
    }
    return {verdict for verdict, holds in allowed.items() if holds}


@pytest.mark.parametrize("seed", range(16))
def test_sentences_tables_and_plots_agree(seed):
    result = random_study(seed)
    page = result._files.page()
    first, sections = page.partition("</header>")[0].partition("<header>")[2], {}
    for name, markup in re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', page):
        sections[name] = markup
    if any(finding["voids"] for finding in result.findings):
        assert "Recommendation" not in first
        return
    answers = {
        text_of(k).lstrip("●▼◆✖ "): text_of(v)
        for k, v in re.findall(r"(?s)<dt>(.*?)</dt>(.*?)</dd>", first)
    }
    said = text_of(first)
    assert "H0" not in said
    assert "__" not in said
    assert not re.search(r"from (\S+( kB)?) to \1[. ]", said)

    error, mean, tolerance = (
        figures(re.search(rf"{before} ({FIGURE})", said)[1])[0]
        for before in (r"has a test \S+ of", "gives", "A loss under")
    )
    share, basis = re.search(r"this tolerance is (\d+)% of the full model's (\w+)", said).groups()
    whole = {"error": error, "distance": 1 - error, "lead": abs(mean - error)}[basis]
    rounding = 0.006 * (abs(error) + abs(mean) * (basis == "lead"))
    assert tolerance == pytest.approx(
        int(share) / 100 * whole, rel=0.006, abs=int(share) / 100 * rounding
    )
    assert figures(re.search(rf"Its test \S+ is ({FIGURE})", text_of(sections["baseline"]))[1]) == [
        error
    ]

    tables = {
        name: list(rows_of(sections.get(name, ""))) for name in ("features", "groups", "stages")
    }
    rows = [row for own in tables.values() for row in own]
    for own in tables.values():
        deltas = [figures(row["Delta"])[0] for row in own if row["Delta"]]
        assert deltas == sorted(deltas, reverse=True)
    for row in rows:
        row["Verdict"] = row["Verdict"].split()[-1]
        if row["Verdict"] in {"required", "no-effect"} or re.search(
            "little used|too few", row["Note"]
        ):
            continue
        low, high = figures(row["Interval"])
        assert low <= figures(row["Delta"])[0] <= high
        assert row["Verdict"] in by_the_method(low, high, tolerance), row
    assert ("Undecided" in answers) == any(row["Verdict"] == "inconclusive" for row in rows)
    is_needed = any(r["Verdict"] == "needed" for r in tables["features"] + tables["stages"])
    assert ("No single part" in said) == (bool(tables["features"]) and not is_needed)

    recommended = [one["part"] for one in result.recommendation["drop"]]
    for shown in (
        answers,
        dict(line.split(": ", 1) for line in repr(result).splitlines() if ": " in line),
    ):
        named = re.findall("'(.*?)'", " ".join(shown.get(label, "") for label in LISTS))
        assert [name.replace(" › ", "__") for name in named] == recommended
    for name in ("features", "stages"):
        marked = {row["Part"] for row in tables[name] if row["drop"]}
        assert marked == {row["Part"] for row in tables[name]} & set(recommended)
    if "stages" in sections:
        diagram = sections["stages"].partition("<figure>")[0]
        assert ("<b>scale</b> <mark>" in diagram) == ("prep__scale" in recommended)
    if recommended:
        own = next(row for row in rows if row["Part"] == result.recommendation["row"]["part"])
        assert own["drop"]
        assert own["Verdict"] in {"removable", "harmful", "no-effect"}
        if own["Verdict"] != "no-effect":
            assert f"{own['Delta']} ({own['Interval']})" in answers["Recommendation"]
        assert ("is confirmed" in answers["Recommendation"]) == result.recommendation["confirmed"]

    for name, own in tables.items():
        if drawn := re.search(r'base64,(.*?)"', sections.get(name, "")):
            words = [
                t.strip() for t in ElementTree.fromstring(base64.b64decode(drawn[1])).itertext()
            ]
            scored = [row for row in own if row["Delta"]]
            expected = [w for row in scored for w in [row["Verdict"], *["drop"] * row["drop"]]]
            assert [word for word in words if word in {*expected, "drop"}] == expected
    for name in plots.available(result._report):
        (axes, *_) = plots.figure(result._report, name).axes
        for axis, limits in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
            ticks = [t for t in axis.get_majorticklocs() if min(limits) <= t <= max(limits)]
            assert len(ticks) >= 3 or not axis.get_label_text(), name


def test_the_full_model_has_no_interval_against_itself():
    X, y = linear_table()
    ladder = ablative.ladder(Ridge(), X, y, cv=3, order=["n0"], n_jobs=1).ladder.iloc[0]
    sizes = ablative.sizes(Ridge(), X, y, cv=3, fractions=[0.5], n_jobs=1).sizes.iloc[-1]
    path = ablative.simplify(Ridge(), X, y, cv=2, repeats=1, n_jobs=1).path.iloc[0]
    assert {(row.delta_low, row.delta_high) for row in (ladder, sizes, path)} == {(0, 0)}


def test_large_fold_deltas_are_shown():
    X, y = linear_table(60)
    result = ablative.ablate(Ridge(), X, 5000 * y, cv=3, repeats=1, n_jobs=1)
    shown = re.search(r"Delta in each fold: (.*?)\.</p>", result._files.page())[1]
    assert figures(shown) == pytest.approx(result.summary["variants"][0]["fold_deltas"], rel=0.005)


def test_the_simplify_plot_shows_the_figure_of_its_table():
    result = ablative.simplify(Ridge(), *linear_table(1500), cv=2, repeats=1, n_jobs=1)
    section = re.search(r'(?s)<section id="simplify">.*?</section>', result._files.page())[0]
    delta = next(row for row in rows_of(section) if row["Measure"] == "Delta")["Simplified"]
    legend = plots.figure(result._report, "simplify").axes[0].get_legend()
    assert f"on unseen rows: {delta}" in [text.get_text() for text in legend.get_texts()]


def test_rows_are_said_to_rebuild_the_model_only_if_that_is_confirmed():
    X, y = linear_table(120, noise=0)
    result = ablative.compress(Ridge(), X, y, cv=2, repeats=1, tolerance="4%", n_jobs=1)
    assert result.compression["verdict"] == "inconclusive"
    assert result.compression["size"] < 120
    assert "that is not confirmed" in result._files.page()


def test_sources_name_their_column_and_ladders_say_that_they_are_cumulative():
    X, y = linear_table()
    quick = {"cv": 2, "repeats": 1, "n_jobs": 1}
    page = ablative.sources(Ridge(), X.assign(site=X.index % 2), y, "site", **quick)._files.page()
    assert "one value of 'site'" in text_of(page)
    ladder = ablative.ladder(Ridge(), X, y, order=["n0", "n1"], **quick)
    labels = plots.figure(ladder._report, "ladder").axes[0].get_yticklabels()
    assert "+" in labels[2].get_text()
