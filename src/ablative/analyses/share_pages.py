"""Shares as the reader sees them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ablative.analyses.share_records import Played, Share
from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import Verdict
from ablative.report import axes
from ablative.report.blocks import Answer, Cell, Section, Table
from ablative.report.wording import counted, delta_name, metric_name, spoken, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED, MOST_STEPS = 3, 15
BAR_HEIGHT = 0.38  # of a row
COVERED, WORTH_A_SENTENCE = 0.25, 0.05  # a delta over its contribution; a share


def section(report: Report, game: Played, steps: Sequence[Share]) -> Section:
    rows, deltas = _rows_of(game, steps), game.deltas
    cells = [
        [
            Cell(_name(row)),
            Cell(_percentage(game, row), row.share),
            Cell(with_interval(row, "contribution"), row.contribution),
            Cell(number(deltas[row.kind, row.part], signed=True), deltas[row.kind, row.part]),
        ]
        for row in rows
    ]
    before, after = (number(_shown(report, game.losses[end])) for end in (0, -1))
    asks = (
        "What does each part bring, against what is lost without it? What it brings is its mean"
        " gain over all the orders in which the parts could be added."
    )
    total = (
        f"These gains add up to the whole way from {_start(game)}"
        f" ({metric_name(report.metric)} {before}) to the full model ({after})."
    )
    paragraphs = [asks, total, *_remarks(game, rows), _method(game)]
    table = Table(["Part", "Share", "What it brings", "Lost without it"], cells)
    kinds = " and ".join(dict.fromkeys(f"{player.kind}s" for player in game.players))
    return Section("Shares" if game.of_features else f"Shares of the {kinds}", paragraphs, table)


def build_up_section(game: Played) -> Section:
    text = (
        f"From {_start(game)} to the full model, each part moves the score by what it brings. The"
        " figures on the way are running totals, and not the scores of models."
    )
    return Section("How the shares add up", [text])


def answers(game: Played, steps: Sequence[Share]) -> list[Answer]:
    clear = [row for row in _rows_of(game, steps)[:MOST_NAMED] if row.contribution_low > 0]
    if not (clear and game.has_clear_total):
        return []
    text = ", ".join(f"'{_name(row)}' {_percentage(game, row)}" for row in clear)
    return [Answer("Largest shares", Verdict.NEEDED, text)]


def beside_deltas(report: Report, game: Played, steps: Sequence[Share]) -> "Figure":
    rows, deltas = _rows_of(game, steps)[: axes.MOST_ROWS], game.deltas
    figure, plot = axes.labelled_rows(list(map(_name, rows)), right=0.6)
    places, lost = np.arange(len(rows)), [deltas[row.kind, row.part] for row in rows]
    brought, above = [row.contribution for row in rows], places - BAR_HEIGHT / 2
    plot.barh(above, brought, BAR_HEIGHT, color=axes.BLUE, label="what it brings")
    plot.errorbar(brought, above, xerr=axes.bars(rows, "contribution"), fmt="none", c=axes.ink())
    plot.barh(above + BAR_HEIGHT, lost, BAR_HEIGHT, color=axes.ORANGE, label="lost without it")
    for place, row in enumerate(rows):
        share, beside = _percentage(game, row), plot.get_yaxis_transform()
        plot.text(1.02, place, share, transform=beside, va="center")
    plot.axvline(0, color=axes.ink(), linewidth=0.9)
    plot.set_xlabel(delta_name(report))
    plot.set_ylim(top=-1.6)  # a row for the legend
    plot.legend(loc="upper right", ncols=2, borderaxespad=0)
    shown = f" {len(rows)} of {len(deltas):,} are shown." if len(deltas) > len(rows) else ""
    axes.title(figure, f"What each part brings, against what is lost without it.{shown}")
    return figure


def build_up(report: Report, game: Played, steps: Sequence[Share]) -> "Figure":
    rows = _rows_of(game, steps)
    names, gains = [f"+ {_name(row)}" for row in rows], [row.contribution for row in rows]
    if len(rows) > MOST_STEPS + 1:
        names[MOST_STEPS:] = [f"+ {len(rows) - MOST_STEPS:,} others"]
        gains[MOST_STEPS:] = [sum(gains[MOST_STEPS:])]
    scores = [_shown(report, loss) for loss in game.losses[0] - np.cumsum([0, *gains])]
    figure, plot = axes.labelled_rows([_start(game), *names, "the full model"], right=0.9)
    colours = [axes.BLUE if gain >= 0 else axes.ORANGE for gain in gains]
    plot.barh(range(1, len(scores)), np.diff(scores), 0.7, left=scores[:-1], color=colours)
    plot.vlines(scores, range(len(scores)), range(1, len(scores) + 1), axes.ink(), linewidth=0.6)
    plot.plot([scores[0], scores[-1]], [0, len(scores)], "o", color=axes.ink())
    for place, score in enumerate([*scores, scores[-1]]):
        beside = plot.get_yaxis_transform()
        plot.text(1.02, place, number(score), transform=beside, va="center")
    plot.use_sticky_edges = False
    plot.set_xlabel(f"test {metric_name(report.metric)}")
    axes.title(figure, "Each part moves the score by what it brings.")
    return figure


def _rows_of(game: Played, steps: Sequence[Share]) -> list[Share]:
    players = {(player.kind, player.part) for player in game.players}
    return [row for row in steps if (row.kind, row.part) in players]


def _name(row: Share) -> str:
    return spoken(row.kind, row.part)


def _start(game: Played) -> str:
    return "predicting the mean" if game.of_features else "the model with none of them"


def _shown(report: Report, loss: float) -> float:
    metric = report.metrics[0]
    return metric.perfect - loss if metric.higher_is_better else metric.perfect + loss


def _percentage(game: Played, row: Share) -> str:
    if math.isnan(row.share) or not game.has_clear_total:
        return ""
    return f"{row.share:z.0%}".replace("-", "−")


def _remarks(game: Played, rows: Sequence[Share]) -> list[str]:
    if not game.has_clear_total or math.isnan(rows[0].share):
        return ["Together they bring no clear gain, so there are no percentages."]
    deltas = game.deltas
    for row in sorted(rows, key=lambda row: deltas[row.kind, row.part] - row.contribution):
        lost = deltas[row.kind, row.part]
        is_clear = row.share > WORTH_A_SENTENCE and row.contribution_low > 0
        if is_clear and lost < COVERED * row.contribution:
            loss = f"only {number(lost)}" if lost > 0 else "nothing"
            return [
                f"'{_name(row)}' brings {number(row.contribution)}, yet {loss} is lost without"
                " it, because other parts cover for it."
            ]
    return []


def _method(game: Played) -> str:
    subsets = counted(len(game.losses), "subset")
    text = f"These are exact Shapley values, from retraining on all {subsets}."
    if game.orders:
        text = (
            f"These Shapley values are estimated from retraining on {subsets}. The intervals allow"
            " for that, and a larger budget narrows them."
        )
    if game.untrained:
        text += (
            f" For {game.untrained:,} of the subsets no model could be trained or scored, so"
            " predicting the mean stands in."
        )
    return text
