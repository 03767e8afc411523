"""report.html, report.md and the plots beside them."""

import base64
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ablative.common.errors import listing
from ablative.common.pool import map_tasks
from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.report import headline, latex, plots
from ablative.report.advice import advice
from ablative.report.blocks import Section
from ablative.report.method_sections import baseline_section, method_section
from ablative.report.metric_section import metric_section
from ablative.report.part_sections import cost_section, part_sections
from ablative.report.record_sections import byline, gate_section, record_section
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


def sections_of(report: Report, origin: Origin) -> dict[str, Section]:
    sections = {"gate": gate_section(report)} if report.gate else {}
    sections |= part_sections(report)
    if len(report.metrics) > 1:
        sections["metrics"] = metric_section(report)
    if "cost" in plots.available(report):
        sections["cost"] = cost_section(report)
    for name, analysis in report.analyses.items():
        for key, own in ({name: analysis.section(report)} | analysis.more_sections(report)).items():
            # A section's first paragraph only asks. The others conclude, which void results cannot.
            sections[key] = replace(own, paragraphs=own.paragraphs[:1]) if report.voiding else own
    sections |= {"baseline": baseline_section(report), "method": method_section(report)}
    return sections | {"record": record_section(report, origin)}


def _render(
    template: str, report: Report, origin: Origin, pictures: dict[str, str], **options: Any
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    return environment.get_template(template).render(
        title=f"What it takes to predict {listing(report.targets)}",
        quality=headline.quality(report),
        byline=byline(origin),
        findings=report.findings,
        void=headline.VOID if report.voiding else "",
        advice=advice(report),
        evidence=headline.evidence(report),
        sections=sections_of(report, origin),
        pictures=pictures,
        verdicts=VERDICTS,
    )
