"""The page in a real browser: on a phone, on a desktop and in print."""

import json
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import Ridge

import ablative
from tests.support import linear_table
from tests.test_forgery import run

pytestmark = pytest.mark.slow
NAME = "顧客の平均月間利用額_Средний_ежемесячный_платёж_{:03}_μετρήσεις"
# Everything that is drawn beyond the screen or its own box, or that hides some of its content.
CLIPPED = """() => [...document.querySelectorAll("body *")].filter((e) => {
    const box = e.getBoundingClientRect(), isBlock = getComputedStyle(e).display !== "inline";
    const overflows = e.scrollWidth > e.clientWidth + 1 && isBlock && !e.matches("select");
    const clips = getComputedStyle(e).overflowY !== "visible";
    const scrolls = clips && e.scrollHeight > e.clientHeight + 1;
    return box.width > 0 && (box.left < 0 || box.right > innerWidth + 0.5 || overflows || scrolls);
}).slice(0, 5).map((e) => e.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screens")
    X, y = linear_table(3000, useful=5, noise=495)
    X.columns = [NAME.format(n) for n in range(500)]
    wide = ablative.ablate(Ridge(), X, y, cv=2, repeats=1, tolerance="5%", n_jobs=1)
    X, y = linear_table(600)
    targets = pd.DataFrame(
        {"price in euros": 1e5 * y, "重さ": 1e-5 * (X.u0 + X.n0.shift(1, fill_value=0))}
    )
    several = ablative.sources(Ridge(), X, targets, (X.index % 3).map(NAME.format), cv=2, n_jobs=1)
    ablate = {"sources": "site", "sizes": [0.5], "ladder": True}
    return {
        "long names": wide.save(folder / "wide"),
        "several targets": several.save(folder / "several"),
        "failed gate": run(
            folder, require={"not_needed": ["u0", "n0"]}, ablate=ablate, segments=["site"]
        )
        / "report.html",
    }


@pytest.fixture
def browser(needs):
    needs(chromium := shutil.which("chromium"), "needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, path, width=1280):
    context = browser.new_context(
        viewport={"width": width, "height": 700}, permissions=["clipboard-read"]
    )
    page = context.new_page()
    page.goto(path.as_uri())
    return page


def test_nothing_is_clipped(pages, browser):
    for name, path in pages.items():
        for width in (390, 800, 1280):
            page = opened(browser, path, width)
            page.evaluate(
                "document.querySelectorAll('.more:not([hidden]), summary').forEach(e => e.click())"
            )
            assert page.evaluate(CLIPPED) == [], (name, width)
    page = opened(browser, pages["failed gate"], 390)
    assert "Failed" in page.locator(".evidence").inner_text()
    assert "failed" in page.locator("#gate td").all_inner_texts()


def test_copying_gives_every_name_of_the_set(pages, browser):
    page = opened(browser, pages["long names"])
    page.get_by_role("button", name="Copy: Columns to drop").click()
    names = [
        one["part"] for one in ablative.load(pages["long names"].parent).recommendation["drop"]
    ]
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == names
    assert len(names) > 400
    assert all(name in page.locator(".advice").inner_text() for name in names[::40])


def test_counts_filters_sorting_and_print(pages, browser):
    page = opened(browser, pages["long names"])
    rows, count = page.locator("#features tbody tr:visible"), page.locator("#features .count")
    assert (rows.count(), count.inner_text()) == (50, "500 rows; the first 50 are shown")
    page.emulate_media(media="print")
    assert (rows.count(), count.inner_text()) == (500, "500 rows")
    page.emulate_media(media="screen")
    page.locator("#features .more").click()
    rows.nth(300).scroll_into_view_if_needed()
    page.locator("#features").get_by_role("button", name="Sort by Delta").press("Enter")
    assert 0 <= rows.first.bounding_box()["y"] < 100
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    page.get_by_label("Show in all tables").select_option("needed")
    page.emulate_media(media="print")
    assert (rows.count(), count.inner_text()) == (5, "5 of 500 rows, filtered by needed")
    assert page.locator("#groups tbody tr:visible").count() == 0
    assert "0 of 1 row" in page.locator("#groups .count").inner_text()
