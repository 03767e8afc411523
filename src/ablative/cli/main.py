"""The `ablative` command. Each command imports what it needs only when it runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ablative import __version__
from ablative.common.errors import AblativeError, RunError, cause
from ablative.runtime.layout import workflow_root

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
DEFAULT_CONFIG = Path("config.yaml")
ConfigFile = Annotated[Path, typer.Argument(help="The study's config.")]
Cores = Annotated[int | None, typer.Option(min=1, help="Cores to use. All by default.")]
Profile = Annotated[
    str | None, typer.Option(help="'slurm', or any Snakemake profile's name or folder.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find out which features, stages and members a model needs."""


@app.command()
def init(
    table: Annotated[Path, typer.Argument(help="A CSV, Parquet or spreadsheet file.")],
    target: Annotated[
        list[str], typer.Option(help="The column to predict. Repeat it for several.")
    ],
    config: Annotated[Path, typer.Option(help="Where to write the config.")] = DEFAULT_CONFIG,
    no_header: Annotated[
        bool,
        typer.Option("--no-header", help="Call the columns column_1, column_2 and so on."),
    ] = False,
) -> None:
    """Write a commented config for a table."""
    from ablative.cli.init import write_config

    write_config(table, target, config, header=not no_header)


@app.command()
def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Validate a study, list its variants, and estimate its time and memory."""
    from ablative.cli.check import check_study

    check_study(config)


@app.command()
def run(
    context: typer.Context,
    config: ConfigFile = DEFAULT_CONFIG,
    cores: Cores = None,
    profile: Profile = None,
    force: Annotated[bool, typer.Option("--force", help="Fit everything again.")] = False,
) -> None:
    """Run a study. With a profile, or flags after --, Snakemake runs it."""
    from ablative.cli.run import run_study

    run_study(config, cores, profile, context.obj or [], force=force)


@app.command()
def clean(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Delete a study's stored fits. Its results stay, and stay current."""
    from ablative.cli.clean import clean_store

    clean_store(config)


@app.command()
def workflow() -> None:
    """Print the Snakefile's path, for `snakemake --snakefile` or a `module`."""
    print(workflow_root() / "Snakefile")


@app.command()
def verify(
    results: Annotated[Path, typer.Argument(help="A results folder.")],
    refit: Annotated[int, typer.Option(min=0, help="Also retrain this many variants.")] = 0,
    expect: Annotated[
        str | None,
        typer.Option(metavar="DIGEST", help="The manifest's digest, as its run printed it."),
    ] = None,
) -> None:
    """Check a results folder's files, and recompute its scores."""
    from ablative.cli.verify import verify_results

    verify_results(results, refit, expect)


@app.command()
def gate(config: ConfigFile = DEFAULT_CONFIG, cores: Cores = None, profile: Profile = None) -> None:
    """Hold the results against the config's `require` rules."""
    from ablative.cli.gate import hold_to_rules

    hold_to_rules(config, cores, profile)


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(help="The earlier results folder.")],
    new: Annotated[Path, typer.Argument(help="The later one.")],
    output: Annotated[Path | None, typer.Option(help="Also write this HTML page.")] = None,
    fail_on_change: Annotated[
        bool, typer.Option("--fail-on-change", help="Exit with 1 if a part changed.")
    ] = False,
) -> None:
    """Say what changed between two audits, and which verdicts only flipped by chance."""
    from ablative.cli.compare import compare_folders

    compare_folders(old, new, output, fail_on_change=fail_on_change)


def main() -> None:
    from ablative.report.terminal import say

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    end = arguments.index("--") if "--" in arguments and arguments[0] == "run" else len(arguments)
    try:
        app(arguments[:end], prog_name="ablative", obj=arguments[end + 1 :])
    except (AblativeError, OSError, MemoryError) as error:
        known = error if isinstance(error, AblativeError) else RunError(cause(error))
        say(f"ablative: {known}", stderr=True)
        sys.exit(known.exit_status)
