"""The look that all figures share. Users' names are drawn as text, never as mathematics."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, chop_cells

from ablative.records.report import Report
from ablative.records.scores import Scored
from ablative.report.wording import VERDICTS, delta_name, limits, printable

if TYPE_CHECKING:  # matplotlib is slow to import, and most calls draw nothing
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ROWS = 30
WIDEST_LINEAR_AXIS = 25  # tolerances
# In inches. This width is legible on a phone, and is that of a paper's text.
WIDTH, ROW_HEIGHT, LINE_HEIGHT, CHARACTER_WIDTH = 5.5, 0.31, 0.16, 0.075
BELOW, ABOVE = 0.62, 0.1
LABEL_COLUMNS, TITLE_COLUMNS = 26, 76
BAND, DROP, BLUE, ORANGE = "#009e7326", "#f0e442", "#0072b2", "#d55e00"
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
)
AS_TEXT: Any = {"text.parse_math": False, "text.usetex": False}
_callers_axes: "ContextVar[Axes | None]" = ContextVar("axes", default=None)


@cache
def _fonts() -> list[str]:
    from matplotlib import font_manager

    installed = set(font_manager.fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed), "sans-serif"]


@contextmanager
def style() -> Iterator[None]:
    import matplotlib.style

    settings: Any = {
        **{"font.family": _fonts(), "font.size": 9, "pdf.fonttype": 42},
        **AS_TEXT,
        **{"svg.fonttype": "none", "svg.hashsalt": "ablative", "legend.frameon": False},
        **{"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True},
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


@contextmanager
def drawing_into(axes: "Axes") -> Iterator[None]:
    """Within this block, `new_axes` gives these."""
    import matplotlib

    token = _callers_axes.set(axes)
    try:
        with matplotlib.rc_context(AS_TEXT):
            yield
    finally:
        _callers_axes.reset(token)


def ink() -> str:
    """The colour of text, which stands out in any style."""
    import matplotlib

    return str(matplotlib.rcParams["text.color"])


def new_axes(height: float, left: float = 0.85, right: float = 0.25) -> "tuple[Figure, Axes]":
    from matplotlib.figure import Figure

    if given := _callers_axes.get():
        return given.get_figure(root=True), given  # type: ignore[return-value]
    # Fixed margins: a layout engine draws everything twice.
    drawn = Figure(figsize=(WIDTH, height))
    axes = drawn.add_axes(
        (left / WIDTH, BELOW / height, 1 - (left + right) / WIDTH, 1 - (BELOW + ABOVE) / height)
    )
    axes.grid(color="#e8e8e8", linewidth=0.6)
    return drawn, axes


def label_lines(name: str) -> list[str]:
    """At most two. A longer name loses its middle, since names often differ only at their ends."""
    name = printable(name)
    if cell_len(name) <= LABEL_COLUMNS:
        return [name]
    if len(by_words := textwrap.wrap(name, LABEL_COLUMNS)) == 2 and name.isascii():
        return by_words
    first, *rest = chop_cells(name, LABEL_COLUMNS)
    if len(rest) == 1:
        return [first, *rest]
    return [first, "…" + chop_cells(name[::-1], LABEL_COLUMNS - 1)[0][::-1]]


def labelled_rows(names: list[str], right: float) -> "tuple[Figure, Axes]":
    labels = [label_lines(name) for name in names]
    widths = (cell_len(line) + sum(map(str.isupper, line)) / 4 for own in labels for line in own)
    left = 0.2 + CHARACTER_WIDTH * max(widths, default=0)
    drawn, axes = new_axes(BELOW + ABOVE + ROW_HEIGHT * max(len(labels), 2), left, right)
    texts = ["\n".join(lines) for lines in labels]
    axes.set_yticks(range(len(labels)), texts, parse_math=False, usetex=False, linespacing=1)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    return drawn, axes


def title(figure: "Figure", text: str, *, is_warning: bool = False) -> None:
    """Above all that is there already. The caller's axes get only warnings."""
    if given := _callers_axes.get():
        if is_warning:
            given.set_title(text, color=ORANGE)
        return
    lines, before = textwrap.wrap(text, TITLE_COLUMNS), figure.get_figheight()
    figure.set_figheight(after := before + ABOVE / 2 + LINE_HEIGHT * len(lines))
    for axes in figure.axes:
        x, y, width, height = axes.get_position(original=True).bounds
        axes.set_position((x, y * before / after, width, height * before / after))
    look: Any = {"color": ORANGE, "weight": "bold"} if is_warning else {"color": "#555555"}
    figure.text(
        0.05, before, "\n".join(lines), transform=figure.dpi_scale_trans, va="bottom", **look
    )


def bars(rows: Sequence[object], key: str) -> list[list[float]]:
    """How far each row's interval reaches below and above its value."""
    reach = [[abs(getattr(row, key) - limits(row, key)[end]) for row in rows] for end in (0, 1)]
    return [[far if math.isfinite(far) else math.nan for far in side] for side in reach]


def delta_axis(axes: "Axes", which: str, report: Report, rows: Sequence[object]) -> None:
    """The zero line and the tolerance band, on a scale where both stay visible."""
    from matplotlib import ticker

    tolerance, axis = report.tolerance, getattr(axes, f"{which}axis")
    values = (value for row in rows for value in (vars(row)["delta"], *limits(row)))
    ends = [0.0, tolerance, *filter(math.isfinite, values)]
    lowest, highest, label = min(ends), max(ends), delta_name(report)
    if highest - lowest > WIDEST_LINEAR_AXIS * tolerance:
        linear = 10 ** math.ceil(math.log10(max(tolerance, (highest - lowest) / 1e4)))
        getattr(axes, f"set_{which}scale")("symlog", linthresh=linear)
        axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick_label(value)))
        axis.set_major_locator(
            ticker.FixedLocator(_spaced_ticks(axes, which, linear, lowest, highest))
        )
        axis.set_minor_locator(ticker.NullLocator())
        label += f"\n(logarithmic beyond ±{_tick_label(linear)})"
    else:  # small deltas have long labels
        axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    span, line = (axes.axvspan, axes.axvline) if which == "x" else (axes.axhspan, axes.axhline)
    span(0, tolerance, color=BAND, linewidth=0, zorder=0)
    line(0, color=ink(), linewidth=0.9)
    axis.set_label_text(label)


def _tick_label(value: float) -> str:
    return f"{value:,g}".replace("-", "−")


def _spaced_ticks(axes: "Axes", which: str, linear: float, low: float, high: float) -> list[float]:
    """The roundest values whose labels have room on a logarithmic axis."""
    scale = getattr(axes, f"{which}axis").get_transform().transform
    box = axes.get_window_extent()
    inches = (box.width if which == "x" else box.height) / axes.figure.dpi
    if _callers_axes.get():  # a layout engine has yet to take the labels' room from it
        inches /= 2
    per_unit = inches / float(scale([high])[0] - scale([low])[0])

    def collide(first: float, second: float) -> bool:
        characters = len(_tick_label(first) + _tick_label(second)) / 2 if which == "x" else 1.5
        distance = per_unit * abs(float(scale([first])[0] - scale([second])[0]))
        return distance < CHARACTER_WIDTH * (characters + 1.5)

    ticks = [0.0]
    for step, power, sign in product((1, 3, 5, 2), range(5, -2, -1), (1, -1)):
        tick = float(f"{sign * step * linear * 10.0**power:g}")
        if low <= tick <= high and not any(collide(tick, other) for other in ticks):
            ticks.append(tick)
    return sorted(ticks)


def draw_by_verdict(
    axes: "Axes", rows: Sequence[Scored], places: Sequence[float], vertical: bool = False
) -> None:
    # An unbounded interval reaches a little beyond all the others, and ends in arrows.
    finite = [abs(v) for row in rows for v in (row.delta, *limits(row)) if math.isfinite(v)]
    edge = 1.2 * max(finite, default=0.0) or 1.0

    def draw(places: Sequence[float], values: Sequence[float], form: str, **look: Any) -> None:
        axes.plot(*((places, values) if vertical else (values, places)), form, **look)

    for verdict, (colour, _, marker) in VERDICTS.items():
        pairs = zip(rows, places, strict=True)
        chosen = [(at, row.delta, *limits(row)) for row, at in pairs if row.verdict == verdict]
        if not chosen:
            continue
        at, delta, low, high = zip(*chosen, strict=True)
        ends = [max(end, -edge) for end in low], [min(end, edge) for end in high]
        (axes.vlines if vertical else axes.hlines)(at, *ends, color=colour, linewidth=1.6)
        draw(at, delta, marker, color=colour, label=verdict.value)
        if unbounded := [place for place, end in zip(at, high, strict=True) if math.isinf(end)]:
            for end, arrow in zip((-edge, edge), "v^" if vertical else "<>", strict=True):
                draw(unbounded, [end] * len(unbounded), arrow, color=colour)
