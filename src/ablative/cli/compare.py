"""`ablative compare`."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ablative.api.comparing import find_changes
from ablative.api.result import load
from ablative.common.errors import InputError, RunError
from ablative.report import changes as wording
from ablative.report.blocks import Section
from ablative.report.terminal import say
from ablative.report.wording import printable
from ablative.runtime import layout

MOST_ROWS, PIPE_WIDTH = 200, 180


def compare_folders(old: Path, new: Path, output: Path | None, *, fail_on_change: bool) -> None:
    if output:
        _check_output(output)
    changes = find_changes(load(old), load(new))
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(wording.page(changes, str(old), str(new)).encode())
    for section in wording.sections(changes).values():
        _print(section)
    for label, text in wording.answers(changes):
        say(f"{label}: {text}")
    for warning in wording.warnings(changes):
        say(f"! {warning}")
    if output:
        say(f"Wrote {output}.")
    if fail_on_change and any(row.changed for row in changes.parts):
        raise RunError(wording.conclusion(changes))
    say(wording.conclusion(changes))


def _check_output(output: Path) -> None:
    if output.suffix.lower() not in {".html", ".htm"} or output.is_dir():
        raise InputError(f"--output: name a page, such as changes.html, not '{output}'.")
    if output.name == layout.REPORT and output.with_name(layout.MANIFEST).exists():
        raise InputError(f"--output: {output} is an audit's own report. Choose another name.")


def _print(section: Section) -> None:
    if not (section.table and section.table.rows):
        say(f"{section.title}: {' '.join(section.paragraphs)}")
        return
    rows, table = section.table.rows, Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading, cell in zip(section.table.headings, rows[0], strict=True):
        table.add_column(heading, justify="left" if cell.sort is None else "right", overflow="fold")
    for row in rows[:MOST_ROWS]:
        table.add_row(*(Text(printable(cell.text)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else PIPE_WIDTH
    say(f"{section.title}:")
    console.print(table)
    if len(rows) > MOST_ROWS:
        say(f"The page that --output writes has {len(rows) - MOST_ROWS:,} more.")
