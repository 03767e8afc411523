"""report.html, report.md and the plots beside them."""

import base64
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ablative.common.pool import map_tasks
from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.report import headline, latex, plots
from ablative.report.record_sections import byline
from ablative.report.sections import sections_of
from ablative.report.templating import template
from ablative.report.wording import VERDICTS, printable
from ablative.runtime import layout

Pictures = dict[str, dict[str, bytes]]
# Underscores within a word are plain text already.
MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_+|_+(?!\w)|^[#+-]")


def draw_pictures(report: Report, formats: Iterable[str], cores: int = 1) -> Pictures:
    names, draw = list(plots.available(report)), partial(plots.picture, formats=formats)
    return dict(zip(names, map_tasks(draw, report, names, cores, may_fork=True), strict=True))


def html(report: Report, origin: Origin, pictures: Pictures) -> str:
    embedded = {
        name: base64.b64encode(formats["svg"]).decode() for name, formats in pictures.items()
    }
    return _render(
        "report.html.jinja", report, origin, embedded, autoescape=True, finalize=_html_text
    )


def texts(report: Report, origin: Origin, pictures: Pictures) -> dict[str, str]:
    """Both pages and the table for a paper, by file name."""
    files = {name: layout.plot_file(name, "png") for name in pictures}
    markdown = _render("report.md.jinja", report, origin, files, finalize=_markdown_text)
    page = html(report, origin, pictures)
    return {
        layout.REPORT_MARKDOWN: markdown,
        layout.REPORT: page,
        layout.LATEX: latex.table(report),
    }


def write_pages(report: Report, origin: Origin, folder: Path, cores: int = 1) -> None:
    pictures = draw_pictures(report, layout.PLOT_FORMATS, cores)
    for name, formats in pictures.items():
        for suffix, content in formats.items():
            path = folder / layout.plot_file(name, suffix)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
    for name, text in texts(report, origin, pictures).items():
        (folder / name).write_bytes(text.encode())


def _html_text(value: Any) -> Any:
    return type(value)(printable(value)) if type(value) in {str, Markup} else value


def _markdown_text(value: Any) -> str:
    return MARKDOWN_SIGNS.sub(lambda signs: "\\" + "\\".join(signs[0]), printable(str(value)))


def _render(
    name: str, report: Report, origin: Origin, pictures: dict[str, str], **options: Any
) -> str:
    return template(name, **options).render(
        title=headline.title(report),
        byline=byline(origin),
        screens=[headline.first_screen(study) for study in report.studies],
        void=headline.VOID if report.voiding else "",
        sections=sections_of(report, origin),
        pictures=pictures,
        verdicts=VERDICTS,
    )
