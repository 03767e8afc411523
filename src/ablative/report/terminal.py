"""The ranking as the command prints it."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ablative.records.report import Report
from ablative.report import headline
from ablative.report.part_sections import is_dropped, remarks
from ablative.report.wording import VERDICTS, estimate, interval, printable

MOST_OF_A_KIND = 40


def say(text: str, *, stderr: bool = False) -> None:
    """Print text that may hold users' names: no markup, no control characters, no wrapping."""
    Console(stderr=stderr, soft_wrap=True).print(Text("\n".join(map(printable, text.split("\n")))))


def print_ranking(report: Report) -> None:
    for study in report.studies:
        _print_table(study)
        for line in headline.first_screen(study).lines():
            say(printable(line))


def _print_table(report: Report) -> None:
    table = Table(title=_text(report.label) or None, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("kind", "part", "delta", "interval", "verdict", "advice", "note"):
        table.add_column(
            heading,
            justify="right" if heading in {"delta", "interval"} else "left",
            overflow="fold",
        )
    shown: dict[str, int] = {}
    for row in report.variants:
        shown[row.kind] = shown.get(row.kind, 0) + 1
        if shown[row.kind] <= MOST_OF_A_KIND:
            texts = (row.kind, row.part, estimate(row), interval(row))
            verdict = Text(row.verdict, VERDICTS[row.verdict][0] if row.trained else "")
            after = ("drop" if is_dropped(report, row) else "", remarks(report, row))
            table.add_row(*map(_text, texts), verdict, *map(_text, after))
    if shown:
        console = Console()
        console.width = console.width if console.is_terminal else 160
        console.print(table)
    if hidden := len(report.variants) - table.row_count:
        say(f"The report has {hidden:,} more.")


def _text(text: str) -> Text:
    return Text(printable(text))
