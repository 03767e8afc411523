"""The pages and plots must show the verdicts and figures of the tables."""

import html
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, zip_longest
from pathlib import Path

from markdown_it import MarkdownIt

from ablative.common.errors import listing
from ablative.common.figures import number
from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.records.scores import DISPENSABLE, SINGLE_KINDS, Contribution, Kind, Verdict
from ablative.report import pages, plots
from ablative.report.advice import LISTS
from ablative.report.part_sections import KINDS
from ablative.report.wording import printable, spoken
from ablative.runtime import layout

SVG_VERDICT = re.compile(rf">({'|'.join(Verdict)})(?:, covered)?</text>")
FIGURE = re.compile(r"[+−]?[\d,.]+(?:e[+-]\d+)?")
# What a row shows on demand, and its mark.
NOT_THE_NAME = re.compile(r"(?s)<p>.*?</p>|<mark>drop</mark>")
CLAIMS = {"Needed": {Verdict.NEEDED, Verdict.REQUIRED}, "Can go": DISPENSABLE}


def rewriting_faults(folder: Path, report: Report, origin: Origin) -> Iterator[str]:
    """For pages that this very code wrote: they must come out the same again, word for word."""
    names = plots.available(report)
    pictures = {n: {"svg": (folder / layout.plot_file(n, "svg")).read_bytes()} for n in names}
    for name, text in pages.texts(report, origin, pictures).items():
        lines = zip_longest((folder / name).read_bytes().split(b"\n"), text.encode().split(b"\n"))
        if line := next((n for n, (said, right) in enumerate(lines, 1) if said != right), 0):
            yield f"{name}, line {line}: this is not what the tables give."


def reading_faults(folder: Path, report: Report) -> Iterator[str]:
    """For pages of any release, whose wording may differ: read them as a reader would."""
    markdown = (folder / layout.REPORT_MARKDOWN).read_text(encoding="utf-8")
    for name, page in (
        (layout.REPORT, (folder / layout.REPORT).read_text(encoding="utf-8")),
        (layout.REPORT_MARKDOWN, MarkdownIt().enable("table").render(markdown)),
    ):
        screens = page.partition("<h2>")[0].split("<h3>")[-len(report.studies) :]
        faults = chain(*map(_first_screen_faults, screens, report.studies))
        yield from (f"{name}: {fault}." for fault in [*faults, *_table_faults(page, report)])


def plot_faults(folder: Path, report: Report) -> Iterator[str]:
    """Each plot of deltas names its rows' verdicts at its side."""
    for name in KINDS.keys() & plots.available(report):
        file = layout.plot_file(name, "svg")
        rows = [
            row for own in report.studies for row in plots.plotted(own, own.of_kind(*KINDS[name]))
        ]
        shown = SVG_VERDICT.findall((folder / file).read_text(encoding="utf-8"))
        if shown[-len(rows) :] != [row.verdict for row in rows]:
            yield f"{file}: its verdicts are not those of the tables."


def _first_screen_faults(page: str, report: Report) -> Iterator[str]:
    text = _text(page)
    if f" of {number(report.baseline.error)}. " not in text:
        yield "H0's error is not that of the tables"
    for finding in report.findings:
        if finding.code not in text:
            yield f"the finding '{finding.code}' is not shown"
    parts = report.of_kind(*SINGLE_KINDS)
    for label, verdicts in CLAIMS.items():
        claim = _claim(page, label)
        may_be_named = [_plain(row.part) for row in parts if row.verdict in verdicts]
        for name in (_plain(row.part) for row in parts if row.verdict not in verdicts):
            if f"'{name}'" in claim and not any(f"'{name}'" in f"'{n}'" for n in may_be_named):
                yield f"'{name}' does not belong under '{label}'"
    simplified = vars(report.analyses["simplify"]) if "simplify" in report.analyses else {}
    if re.search("(It|This) is confirmed", text) and not simplified.get("confirmed"):
        yield "the simpler model is not confirmed"
    for kind, (label, _) in LISTS.items() if report.format > 1 else []:
        names = [spoken(kind, name) for name in report.recommendation.names(kind)]
        if _claim(page, label) != _plain(listing(names, len(names))):
            yield f"'{label}' is not the recommended set"


def _claim(page: str, label: str) -> str:
    answer = re.search(rf"{label}(?:</dt>|\.</strong>)(.*?)</(?:dd|li)>", page, re.DOTALL)
    return _text(answer[1]) if answer else ""


def _table_faults(page: str, report: Report) -> Iterator[str]:
    shown: dict[str, list[dict[str, str]]] = {}
    for table in re.findall(r"<table>.*?</table>", page, re.DOTALL):
        rows = re.findall(r"<tr>(.*?)</tr>", NOT_THE_NAME.sub("", table), re.DOTALL)
        headings, *body = (
            [*map(_text, re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", row))] for row in rows
        )
        for cells in (
            body if "Verdict" in headings and {"Interval", "Reading"} & set(headings) else []
        ):
            shown.setdefault(cells[0], []).append(dict(zip(headings, cells, strict=True)))
    variants = [row for study in report.studies for row in study.variants]
    for row in variants:
        if not any(_shows(cells, row) for cells in shown.get(_plain(row.part), [])):
            yield f"the row of '{row.part}' is missing, or has other figures or another verdict"
    if sum(map(len, shown.values())) > len(variants):
        yield "its tables have rows that the contributions lack"


def _shows(cells: dict[str, str], row: Contribution) -> bool:
    keys = ["Delta, all rows"] if row.kind == Kind.SOURCE else ["Delta", "Interval"]
    figures = FIGURE.findall(" ".join(cells.get(key, "") for key in keys))
    values = [row.delta, row.delta_low, row.delta_high] if row.trained else []
    values = [value for value in values if math.isfinite(value)]
    return (
        cells["Verdict"].split()[-1:] == [row.verdict]
        and len(figures) == len(values)
        and all(map(_rounds, figures, values, [row.delta_high - row.delta_low] * len(values)))
    )


def _rounds(figure: str, value: float, width: float) -> bool:
    """Whether it is the value to its last digit or third, or to two of the interval's width."""
    shown = Decimal(figure.replace("−", "-").replace(",", ""))
    last_digit = 10.0 ** int(shown.as_tuple().exponent) if shown or "." in figure else 0.0
    return abs(float(shown) - value) <= 0.51 * max(last_digit, width / 10, abs(value) / 100)


def _text(markup: str) -> str:
    return _plain(html.unescape(re.sub(r"<[^>]*>", "", markup)))


def _plain(text: str) -> str:
    """The same however a release showed spaces and characters that cannot be printed."""
    return " ".join(re.sub(r"\\[xuU][0-9a-f]+|\ufffd", "", printable(text)).split())
