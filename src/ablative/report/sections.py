"""Which sections a report has, in order."""

from dataclasses import replace

from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.report import plots
from ablative.report.blocks import Cell, Section, Table
from ablative.report.method_sections import baseline_section, method_section
from ablative.report.metric_section import metric_section
from ablative.report.part_sections import cost_section, part_sections
from ablative.report.record_sections import gate_section, record_section


def sections_of(report: Report, origin: Origin) -> dict[str, Section]:
    """By name. A section shows the plot that has its name."""
    by_name: dict[str, list[tuple[Report, Section]]] = {}
    for study in report.studies:
        for name, section in _findings_of(study).items():
            by_name.setdefault(name, []).append((study, section))
    sections = {
        name: _side_by_side(own) if report.across else own[0][1] for name, own in by_name.items()
    }
    return sections | {"method": method_section(report), "record": record_section(report, origin)}


def _findings_of(report: Report) -> dict[str, Section]:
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
    return sections | {"baseline": baseline_section(report)}


def _side_by_side(sections: list[tuple[Report, Section]]) -> Section:
    """One section for all `across` values, with a column that tells them apart."""
    first_study, first = sections[0]
    paragraphs, headings, rows = first.paragraphs[:1], [], []
    for study, section in sections:
        paragraphs += [f"With {study.label}: {text}" for text in section.paragraphs[1:]]
        if table := section.table:
            headings = [table.headings[0], *first_study.across, *table.headings[1:]]
            values = [Cell(str(value)) for value in study.across.values()]
            for name, *cells in table.rows:
                said_once = name if study is first_study else replace(name, removal="")
                rows.append([said_once, *values, *cells])
    return Section(first.title, paragraphs, Table(headings, rows))
