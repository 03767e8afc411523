"""The figures."""

import io
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from ablative.report.axes import (
    BAND,
    BLUE,
    INK,
    ORANGE,
    delta_axis,
    draw_by_verdict,
    labelled_rows,
    new_axes,
    style,
    title,
)
from ablative.report.part_sections import KINDS, rows_of
from ablative.report.wording import Row, metric_name, shortened

MOST_ROWS, MOST_HARMFUL = 30, 5


def available(report: Row) -> dict[str, Callable[[], Figure]]:
    """The plots that this report has, by name."""
    plots: dict[str, Callable[[], Figure]] = {}
    for name in (*KINDS, "sources"):
        rows = report["sources"] if name == "sources" else rows_of(report, name)
        if scored := [row for row in rows if "delta" in row]:
            plots[name] = partial(_deltas, report, scored)
    if len(priced := _priced(report)[1]) > 1:
        plots["cost"] = partial(_cost, report, priced)
    for name, key, draw in (
        ("simplify", "simplified", _path),
        ("ladder", "ladder", _ladder),
        ("sizes", "sizes", _sizes),
    ):
        if report[key]:
            plots[name] = partial(draw, report)
    return plots


def figure(report: Row, name: str) -> Figure:
    with style():
        return available(report)[name]()


def picture(report: Row, name: str) -> dict[str, bytes]:
    """The plot's bytes, by format."""
    drawn, formats = figure(report, name), {}
    with style():
        for suffix, metadata in (
            ("svg", {"Date": None, "Creator": None}),
            ("png", {"Software": None}),
        ):
            drawn.savefig(buffer := io.BytesIO(), format=suffix, dpi=130, metadata=metadata)
            formats[suffix] = buffer.getvalue()
    return formats


def _deltas(report: Row, rows: list[Row]) -> Figure:
    rows, shown = sorted(rows, key=lambda row: -row["delta"]), ""
    if len(rows) > MOST_ROWS:
        harmful = [row for row in rows[-MOST_HARMFUL:] if row["verdict"] == "harmful"]
        shown = f" {MOST_ROWS} of {len(rows):,} are shown."
        rows = rows[: MOST_ROWS - len(harmful)] + harmful
    drawn, axes = labelled_rows([row["part"] for row in rows], right=1.55)
    delta_axis(axes, "x", report, rows)
    draw_by_verdict(axes, rows, list(range(len(rows))))
    for place, row in enumerate(rows):
        text = row["verdict"] + ", covered" * bool(row.get("covered_by"))
        axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", color=INK)
    if beside := [
        (place, row)
        for place, row in enumerate(rows)
        if row.get("others_delta") and row.get("random_delta")
    ]:
        for key, marker in (("others_delta", "x"), ("random_delta", "+")):
            axes.plot(
                [row[key] for _, row in beside],
                [place + 0.3 for place, _ in beside],
                marker,
                color=INK,
            )
        shown += " ×: other sources' rows. +: random rows."
    title(axes, f"Delta and its interval. The band is the tolerance.{shown}")
    return drawn


def _priced(report: Row) -> tuple[str, list[Row]]:
    """What the cost axis measures, and the variants that have such a figure."""
    scored = [row for row in report["variants"] if "delta" in row]
    if priced := [row for row in scored if "cost" in row]:
        return "cost saved", priced
    seconds = {(row["kind"], row["part"]): row["fit_seconds"] for row in report["resources"]}
    timed = [row | {"cost": seconds.get((row["kind"], row["part"]))} for row in scored]
    return "seconds to fit without it", [row for row in timed if row["cost"] is not None]


def _cost(report: Row, rows: list[Row]) -> Figure:
    drawn, axes = new_axes(3.8, right=1.4)
    delta_axis(axes, "y", report, rows)
    draw_by_verdict(axes, rows, [row["cost"] for row in rows], vertical=True)
    axes.set_xlabel(_priced(report)[0])
    axes.set_xlim(0, 1.35 * max(row["cost"] for row in rows) or 1)  # room for the labels
    axes.autoscale_view()
    labelled: list[Any] = []
    for row in sorted(rows, key=lambda row: -abs(row["delta"]))[:40]:
        x, y = axes.transData.transform((row["cost"], row["delta"]))
        if all(abs(x - a) > 130 or abs(y - b) > 13 for a, b in labelled):
            axes.annotate(
                shortened(row["part"], 24),
                (row["cost"], row["delta"]),
                (6, 2),
                textcoords="offset points",
                fontsize=8,
            )
            labelled.append((x, y))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    title(axes, "What removing each part loses, against its cost.")
    return drawn


def _bars(rows: list[Row], key: str) -> list[list[float]]:
    return [[r[key] - r[f"{key}_low"] for r in rows], [r[f"{key}_high"] - r[key] for r in rows]]


def _path(report: Row) -> Figure:
    steps = report["simplified"]["path"]
    drawn, axes = new_axes(3.4)
    delta_axis(axes, "y", report, steps)
    axes.errorbar(
        [s["cost"] for s in steps],
        [s["delta"] for s in steps],
        _bars(steps, "delta"),
        fmt="o-",
        color=BLUE,
    )
    for label, step in (
        {"H0": steps[0], "chosen": steps[-1]}.items() if len(steps) > 1 else [("H0", steps[0])]
    ):
        axes.annotate(label, (step["cost"], step["delta"]), (6, 6), textcoords="offset points")
    axes.set_xlabel(f"cost ({report['simplified']['cost_unit']})")
    axes.set_xlim(0, 1.1 * steps[0]["cost"] or 1)
    title(axes, "The search's path, as scored within its training rows. The band is the tolerance.")
    return drawn


def _ladder(report: Row) -> Figure:
    steps = [step for step in report["ladder"]["steps"] if "delta" in step]
    every = math.ceil(len(steps) / MOST_ROWS)
    steps = [*steps[:-1:every], steps[-1]]
    labels = [f"{s['step']}: without {s['removed']}" if s["step"] else "H0" for s in steps]
    drawn, axes = labelled_rows(labels, right=0.3)
    axes.errorbar(
        [s["error"] for s in steps],
        range(len(steps)),
        xerr=_bars(steps, "error"),
        fmt="o-",
        color=BLUE,
    )
    axes.axvline(report["baseline"][f"mean_only_{report['metric']}"], color=INK, linestyle="--")
    axes.set_xlabel(f"test {metric_name(report['metric'])}")
    title(
        axes,
        f"Parts removed cumulatively (order {report['ladder']['order']}). Dashed: predicting the"
        " mean.",
    )
    return drawn


def _sizes(report: Row) -> Figure:
    steps = [step for step in report["sizes"]["steps"] if "delta" in step]
    drawn, axes = new_axes(3.6)
    rows, full = [step["rows"] for step in steps], report["baseline"][report["metric"]]
    for key, line, colour, label in (
        ("error", "o-", BLUE, "test"),
        ("train_error", "s--", ORANGE, "training"),
    ):
        axes.errorbar(
            rows,
            [step[key] for step in steps],
            _bars(steps, key),
            fmt=line,
            color=colour,
            label=label,
        )
    axes.axhspan(full, full + report["tolerance"], color=BAND, zorder=0)
    axes.set(xscale="log", xlabel="training rows", ylabel=metric_name(report["metric"]))
    axes.set_xticks(rows, [f"{count:,}" for count in rows])
    axes.minorticks_off()
    axes.legend()
    title(axes, "The learning curve. The band is the tolerance above H0.")
    return drawn
