"""The report, read as text and in a real browser."""

import csv
import html
import json
import re
import shutil
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ablative
from ablative.analyses.analysis import analyse
from ablative.config.load import load_config
from ablative.records.scores import Scored
from ablative.report import pages, terminal, wording
from ablative.report.wording import interval
from ablative.results.manifest import origin_of
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study
from tests import zoo
from tests.support import linear_table, write_study

NAMES = [
    "<script>alert(1)</script>",
    "a|b",
    "$x_1$",
    "=SUM(A1)",
    "'quoted",
    "面積 *[b]* _c_ __d__",
    "[red]x\x1b[2J",
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X, y = linear_table(useful=3, noise=4)
    X.columns = NAMES
    result = ablative.ablate(
        make_pipeline(StandardScaler(), Ridge()),
        X,
        y.rename("</title><b>y"),
        costs=dict.fromkeys(NAMES, 1),
    )
    return result, result.save(tmp_path_factory.mktemp("results")).parent


def test_names_stay_text_in_every_file(saved, capsys):
    result, folder = saved
    with (folder / "contributions.csv").open(encoding="utf-8") as file:
        assert {"'=SUM(A1)", "''quoted", "a|b"} <= {row["part"] for row in csv.DictReader(file)}
    assert json.loads((folder / "summary.json").read_text())["features"] == NAMES
    assert set(NAMES) <= set(result.contributions.part)
    tokens = MarkdownIt("commonmark").enable("table").parse((folder / "report.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert set(NAMES[:-1]) <= {"".join(piece.content for piece in pieces) for pieces in inline}
    assert not {"html_inline", "em_open", "link_open"} & {
        piece.type for pieces in inline for piece in pieces
    }
    assert set(NAMES[:-1]) <= set(
        ElementTree.parse(folder / "plots/features.svg").getroot().itertext()
    )
    terminal.print_ranking(result._report)
    assert r"[red]x\x1b[2J" in capsys.readouterr().out


def test_the_page_in_a_browser(saved, needs):
    needs(chromium := shutil.which("chromium"), "needs chromium on the PATH")
    address, trouble, requests = (saved[1] / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 375, "height": 700})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: trouble.append(problem))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        parts = page.locator("#features tbody tr:visible summary")
        ranked = parts.all_text_contents()
        assert sorted(ranked) == sorted([*NAMES[:-1], r"[red]x\x1b[2J"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.locator("#features").get_by_role("button", name="Delta").click()
        assert parts.all_text_contents() == ranked[::-1]
        page.locator("#features input").fill("sum(")
        assert parts.all_text_contents() == ["=SUM(A1)"]
        parts.click()
        assert "Delta in each fold" in page.locator("#features details[open]").inner_text()
        assert "standardscaler" in page.locator(".diagram").inner_text()
        plain = browser.new_page(java_script_enabled=False)
        plain.goto(address)
        assert plain.locator("#features tbody summary").all_text_contents() == ranked
    assert (trouble, requests) == ([], [address])


def test_a_wide_report_plots_the_top_and_lists_all(tmp_path):
    result = ablative.ablate(
        Ridge(), *linear_table(60, noise=300), cv=[(np.arange(40), np.arange(40, 60))]
    )
    assert len(result.plot().axes[0].get_yticklabels()) == 30
    assert result.save(tmp_path).read_text().count("<summary>") == len(result.contributions)
    assert result._repr_html_().startswith("<iframe")


def test_a_wide_plot_has_room_for_the_recommended_set():
    X, y = linear_table(2000, useful=35, noise=3)
    result = ablative.ablate(Ridge(), X, y, cv=2, repeats=1, n_jobs=1)
    labels = {label.get_text() for label in result.plot().axes[0].get_yticklabels()}
    assert {one["part"] for one in result.recommendation["drop"]} == {"n0", "n1", "n2"} < labels


def test_the_report_holds_no_cells_of_the_data(tmp_path):
    X = pd.DataFrame({"a": np.arange(60.0), "colour": ["a secret", "another secret"] * 30})
    result = ablative.ablate(zoo.by_names(list(X), set()), X, X.a % 7)
    assert "required" in set(result.contributions.verdict)
    assert "secret" not in result.save(tmp_path).read_text()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234.567, "1,230"),
        (-0.012345, "−0.0123"),
        (-488.2, "−488"),
        (9.9996, "10.0"),
        (0.99996, "0.99996"),
        (3e-12, "3e-12"),
        (0.72199, "0.722"),
    ],
)
def test_numbers_have_three_digits(value, text):
    assert wording.number(value) == text


def test_an_end_of_an_interval_keeps_its_side_of_zero():
    assert interval(Scored(verdict="needed", delta_low=3.6, delta_high=203.0)) == "+3.60 to +203"
    assert interval(Scored(verdict="needed", delta_low=-0.04, delta_high=48)) == "−0.0400 to +48.0"


def test_the_record_of_an_audit(tmp_path):
    X, y = linear_table()
    keys = {"purpose": "A <b>yearly</b> review", "reviewer": "Validation", "split": {"folds": 2}}
    keys |= {"model": {"preset": "ridge", "params": {"C": 0.25}}, "require": {"needed": ["n0"]}}
    table = X.assign(y=np.where(y > 1, "left", "stayed"))
    config = load_config(write_study(tmp_path, table, ablate={"stages": False}, **keys))
    study, _ = load_study(config, tmp_path)
    report = analyse(*open_study(study, tmp_path / "store")).report
    page = pages.html(report, origin_of(config, {}, tmp_path), {})
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert "Purpose: A <b>yearly</b> review Reviewer: Validation" in text
    assert f"Date: {datetime.now(UTC).date()}" in text
    assert f"left: {(y > 1).sum()}; stayed: {(y <= 1).sum()}" in text
    assert "model__C 0.25" in text
    assert "'n0' must be needed failed" in text
