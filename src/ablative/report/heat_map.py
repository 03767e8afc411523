"""The heat map of each part's delta within each segment."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ablative.records.report import Report
from ablative.report import axes
from ablative.report.wording import delta_name, shortened, spoken

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SEGMENTS, MOST_PARTS, LONGEST_NAME = 30, 20, 22
DARKEST = 30  # tolerances
ROOM_RIGHT = 0.8  # inches
ROOM_FOR_NAMES = ("", "", "")  # empty rows, over which the parts' names hang
Key = tuple[str, str]  # a variant's kind and part


def heat_map(
    report: Report, segments: list[str], deltas: Mapping[tuple[str, Key], float]
) -> "Figure":
    """Where there are too many to draw, the harmed ones come first, then the largest deltas."""
    from matplotlib import colormaps, colors

    parts = [row for row in report.variants if row.trained]
    shape = len(segments), len(parts)
    values = np.reshape([deltas.get((s, p.key), np.nan) for s in segments for p in parts], shape)
    harmed = np.reshape([s in (p.harms or []) for s in segments for p in parts], shape)
    urgency = np.where(harmed, np.inf, np.nan_to_num(values))
    rows, columns = (
        np.sort(np.argsort(-urgency.max(axis=axis, initial=0), kind="stable")[:most])
        for axis, most in ((1, MOST_SEGMENTS), (0, MOST_PARTS))
    )
    figure, plot = axes.labelled_rows([*(segments[n] for n in rows), *ROOM_FOR_NAMES], ROOM_RIGHT)
    if not values.size:
        axes.title(figure, "There are no segments or no variants to draw.")
        return figure
    mesh = plot.pcolormesh(
        np.arange(len(columns) + 1) - 0.5,
        np.arange(len(rows) + 1) - 0.5,
        values[np.ix_(rows, columns)] / report.tolerance,
        cmap=colormaps["PuOr_r"].with_extremes(bad="#bbbbbb"),
        norm=colors.SymLogNorm(1, linscale=0.3, vmin=-DARKEST, vmax=DARKEST),
        edgecolors="white",
        linewidth=0.5,
    )
    down, across = np.nonzero(harmed[np.ix_(rows, columns)])
    plot.plot(across, down, "X", color="black", markeredgecolor="white", markersize=9)
    names = [shortened(spoken(*parts[n].key), LONGEST_NAME) for n in columns]
    plot.spines["bottom"].set_position(("data", len(rows) - 0.5))  # this resets the ticks
    plot.set_xticks(range(len(columns)), names, rotation=90, fontsize="small", parse_math=False)
    plot.set_xlim(-0.5, len(columns) - 0.5)
    plot.spines[["left", "bottom"]].set_visible(False)
    plot.grid(visible=False)
    filled = len(rows) / (len(rows) + len(ROOM_FOR_NAMES))
    key = plot.inset_axes((1.04, 1 - filled, 0.04, filled))
    figure.colorbar(mesh, key, ticks=[-10, 0, 10], format="%g", label="tolerances").minorticks_off()

    text = f"The {delta_name(report)} without each part. ✖: shown to be harmed. Grey: no score."
    if (len(rows), len(columns)) != shape:
        text += f" {len(rows)} of {shape[0]:,} segments and {len(columns)} of {shape[1]:,} parts."
    axes.title(figure, text)
    return figure
