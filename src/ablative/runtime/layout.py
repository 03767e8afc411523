"""Where things are: in a results folder, in a run's working folder, and in the package."""

from collections.abc import Iterable
from pathlib import Path

from ablative.runtime.registry import ANALYSES

FORMAT = 2

MANIFEST = "manifest.json"
SUMMARY = "summary.json"
CONTRIBUTIONS = "contributions.csv"
METRICS = "metrics.csv"
RESOURCES = "resources.csv"
SHORTCUTS = "shortcuts.json"
SPLITS = "splits.parquet"
PREDICTIONS = "predictions/predictions.parquet"
TRUTH = "predictions/truth.parquet"
SCORING = "predictions/scoring.json"
REPORT = "report.html"
REPORT_MARKDOWN = "report.md"
LATEX = "table.tex"
RERUN = "rerun.yaml"
PLOT_FORMATS = ("svg", "png", "pdf")
PLOTS = ("features", "groups", "stages", "cost", *(name for own in ANALYSES for name in own.plots))


def plot_file(name: str, suffix: str) -> str:
    return f"plots/{name}.{suffix}"


def plot_files(names: Iterable[str] = PLOTS) -> list[str]:
    return [plot_file(name, suffix) for name in names for suffix in PLOT_FORMATS]


TABLES = SUMMARY, CONTRIBUTIONS, METRICS, RESOURCES, SHORTCUTS, SPLITS, PREDICTIONS, TRUTH, SCORING
ALWAYS = REPORT, REPORT_MARKDOWN, LATEX, MANIFEST, *TABLES
OUTPUTS = *ALWAYS, RERUN, *(name for own in ANALYSES for name in own.files), *plot_files()

WORK = ".ablative"  # inside the results folder: the store, logs and the run in progress
EVIDENCE = "evidence.pickle"  # in a folder of fits, which is never trusted without it

PACKAGE = Path(__file__).parents[1]


def workflow_root() -> Path:
    """The folder that holds the Snakefile: the checkout's, or else the wheel's copy."""
    packaged = PACKAGE / "_workflow"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]
