"""The figures of the contributions, and the list of all that a report has."""

import io
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ablative.records.report import Report
from ablative.records.scores import Contribution, Verdict, most_needed_first
from ablative.report import axes
from ablative.report.part_sections import KINDS, is_dropped, rows_of
from ablative.report.wording import shortened, spoken
from ablative.runtime.registry import ANALYSES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL = 0.65  # of its share of the height; the rest is for its labels
MOST_HARMFUL, MOST_DROPPED, MOST_LABELS = 5, 10, 40
# So that each run gives the same bytes.
METADATA = {
    "svg": {"Date": None, "Creator": None},
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None},
}


def available(report: Report) -> dict[str, Callable[[], "Figure"]]:
    """The plots that this report has, by name."""
    if report.others:
        names = (name for study in report.studies for name in available(study))
        return {name: partial(figure, report, name) for name in names}
    plots: dict[str, Callable[[], Figure]] = {}
    for name in KINDS:
        if any(row.trained for row in rows_of(report, name)):
            plots[name] = partial(deltas, report, rows_of(report, name))
    if sum(row.trained and row.cost is not None for row in report.variants) > 1:
        plots["cost"] = partial(_cost, report)
    for entry in ANALYSES:
        if entry.has_plot and (analysis := report.analyses.get(entry.name)):
            plots[entry.name] = partial(analysis.plot, report)
            plots |= analysis.more_plots(report)
    return plots


def on_request(report: Report) -> dict[str, Callable[[], "Figure"]]:
    """Also that of the times to fit, which are too noisy for the report."""
    timed = {"cost": partial(_cost, report)} if len(_priced(report)[1]) > 1 else {}
    return available(report) | timed


def figure(report: Report, name: str, into: "Axes | None" = None) -> "Figure":
    """Drawn `into` the caller's axes, it takes the caller's style."""
    if report.across:
        return _panels(report, name, into)
    return _figure(report, name, into)


def _figure(report: Report, name: str, into: "Axes | None") -> "Figure":
    with axes.style() if into is None else axes.drawing_into(into):
        drawn = on_request(report)[name]()
        if codes := ", ".join(found.code for found in report.voiding):
            axes.title(drawn, f"Void ({codes}): do not act on this plot.", is_warning=True)
        return drawn


def _panels(report: Report, name: str, into: "Axes | None") -> "Figure":
    """One below the other for an experiment's `across` values, each with its own tolerance."""
    from matplotlib.figure import Figure

    studies = [study for study in report.studies if name in available(study)]
    with axes.style() if into is None else nullcontext():
        if into is None:
            heights = [_figure(study, name, None).get_figheight() for study in studies]
            drawn = Figure(figsize=(axes.WIDTH, sum(heights)), layout="constrained")
            panels = list(drawn.subplots(len(studies), squeeze=False, height_ratios=heights)[:, 0])
        else:
            into.set_axis_off()
            share = 1 / len(studies)
            places = ((0, 1 - (n + PANEL) * share, 1, PANEL * share) for n in range(len(studies)))
            panels = [into.inset_axes(place) for place in places]
        for study, panel in zip(studies, panels, strict=True):
            drawn = _figure(study, name, panel)
            panel.set_title(shortened(study.label, 50), parse_math=False, usetex=False)
    return drawn


def picture(report: Report, name: str, formats: Iterable[str]) -> dict[str, bytes]:
    """The plot's bytes, by format."""
    drawn, files = figure(report, name), {}
    with axes.style():
        for suffix in formats:
            drawn.savefig(buffer := io.BytesIO(), format=suffix, dpi=160, metadata=METADATA[suffix])
            files[suffix] = buffer.getvalue()
    return files


def plotted(report: Report, rows: list[Contribution]) -> list[Contribution]:
    """The most needed, a few of the most harmful, and some of the recommended set."""
    rows = sorted((row for row in rows if row.trained), key=most_needed_first)
    harmful = [row for row in rows[-MOST_HARMFUL:] if row.verdict == Verdict.HARMFUL]
    # Format 1's plots knew of no recommendation.
    dropped = [row for row in rows if report.format > 1 and is_dropped(report, row)]
    first = dict.fromkeys(row.key for row in (*harmful, *dropped[-MOST_DROPPED:], *rows))
    chosen = set(list(first)[: axes.MOST_ROWS])
    return [row for row in rows if row.key in chosen]


def deltas(
    report: Report,
    rows: list[Contribution],
    marks: Mapping[str, Mapping[str, float]] | None = None,
    legend: str = "",
) -> "Figure":
    """`marks` has, for each marker, a further value by part, which `legend` explains."""
    count, rows = sum(row.trained for row in rows), plotted(report, rows)
    shown = f" {len(rows)} of {count:,} are shown." if count > len(rows) else ""
    drawn, plot = axes.labelled_rows([spoken(row.kind, row.part) for row in rows], right=0.95)
    axes.delta_axis(plot, "x", report, rows)
    axes.draw_by_verdict(plot, rows, list(range(len(rows))))
    beside = partial(plot.text, 1.03, transform=plot.get_yaxis_transform(), va="center")
    for place, row in enumerate(rows):
        tag = "drop" if is_dropped(report, row) else "covered" if row.covered_by else ""
        beside(place - 0.2 if tag else place, row.verdict)
        if tag:
            beside(place + 0.24, tag, size="small", weight="bold" if tag == "drop" else "normal")
        if tag == "drop":
            plot.axhspan(place - 0.45, place + 0.45, color=axes.DROP, alpha=0.25, lw=0, zorder=0)
    for marker, values in (marks or {}).items():
        below = [place + 0.3 for place in range(len(rows))]
        plot.plot([values[row.part] for row in rows], below, marker, color=axes.ink())
    axes.title(
        drawn, f"Each delta, with its interval. The green band is the tolerance.{shown}{legend}"
    )
    return drawn


def _priced(report: Report) -> tuple[str, list[tuple[Contribution, float]]]:
    """What the cost axis measures, and the variants that have such a figure."""
    scored = [row for row in report.variants if row.trained]
    if priced := [(row, row.cost) for row in scored if row.cost is not None]:
        return "cost saved", priced
    timed = ((row, report.resources_of[row.key].fit_seconds) for row in scored)
    return "seconds to fit without it", [(row, cost) for row, cost in timed if cost is not None]


def _cost(report: Report) -> "Figure":
    (drawn, plot), (label, priced) = axes.new_axes(3.4), _priced(report)
    rows, costs = [row for row, _ in priced], [cost for _, cost in priced]
    axes.delta_axis(plot, "y", report, rows)
    axes.draw_by_verdict(plot, rows, costs, vertical=True)
    plot.set_xlabel(label)
    plot.set_xlim(0, 1.35 * max(costs) or 1)  # room for the labels
    plot.autoscale_view()
    taken: list[tuple[float, float, float]] = []  # each label's left, right and height, in inches
    for row, cost in sorted(priced, key=lambda pair: -abs(pair[0].delta))[:MOST_LABELS]:
        name = shortened(spoken(row.kind, row.part), 20)
        name += " (drop)" if is_dropped(report, row) else ""
        x, y = plot.transData.transform((cost, row.delta)) / drawn.dpi
        end = x + axes.CHARACTER_WIDTH * len(name)
        if all(end < a or b < x or abs(y - at) > axes.LINE_HEIGHT for a, b, at in taken):
            plot.annotate(name, (cost, row.delta), (6, 2), textcoords="offset points", size="small")
            taken.append((x, end, y))
    plot.legend(fontsize="small")
    axes.title(
        drawn, "What dropping each part loses, against its cost. The green band is the tolerance."
    )
    return drawn
