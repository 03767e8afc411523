"""What the Python functions return."""

import html
import os
import pickle
from collections.abc import Hashable, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from ablative.api.files import Files, FreshFiles, StoredFiles
from ablative.api.labels import relabelled
from ablative.common.arrays import Estimator
from ablative.common.errors import InputError, suggestion
from ablative.records.report import Report
from ablative.report import headline, latex, plots
from ablative.results import tables
from ablative.results.loading import read_origin, read_report
from ablative.runtime import layout
from ablative.runtime.folder import ResultsFolder
from ablative.runtime.registry import ANALYSES, SIMPLIFIED_MODEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TEXT_COLUMNS = frozenset({"covered_by", "note", "reading"})  # blank, rather than NaN, when empty


class Result:
    """The outcome of a study, as the Python functions and `load` return it. It can be pickled.

    Attributes
    ----------
    contributions, metrics, resources : DataFrame
        With the columns of the CSV files.
    ladder, sources, sizes, shares, pairs, segments, proxies : DataFrame
        Likewise. That of an analysis that did not run is empty.
    summary, compression : dict
        As in the JSON files.
    recommendation : dict
        `drop` lists the `kind` and `part` of all that can go together, and `confirmed` says whether
        rows that the search never saw bore that out.
    findings : list of dict
    baseline_rms : float
    """

    def __init__(self, report: Report, files: Files, labels: Mapping[str, Hashable]) -> None:
        self._report, self._files, self._labels = report, files, labels
        self.baseline_rms = report.baseline.rms

    def table(self, name: str) -> pd.DataFrame:
        """The table of one of the optional analyses.

        Parameters
        ----------
        name : str
            Such as "ladder".

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import ablative
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> result = ablative.sizes(Ridge(), *load_diabetes(return_X_y=True), fractions=[0.5])
        >>> result.table("sizes").fraction.tolist()
        [0.5, 1.0]
        """
        files = {entry.name: entry.table for entry in ANALYSES if entry.table}
        if name not in files:
            raise InputError(f"table: there is no table '{name}'. {suggestion(name, files)}")
        return self._frame(files[name])

    def _frame(self, file: str) -> pd.DataFrame:
        sheet = tables.sheet_of(self._report, file)
        blanks = {key: "" if key in TEXT_COLUMNS else float("nan") for key in sheet.headings}
        rows = [blanks | row for row in relabelled(sheet.rows, self._labels)]
        if not self._labels:  # a list is JSON, as in the files, unless JSON would change a label
            rows = [{key: tables.cell(value) for key, value in row.items()} for row in rows]
        return pd.DataFrame(rows, columns=sheet.headings)

    @cached_property
    def _documents(self) -> dict[str, Any]:
        return dict(relabelled(tables.documents(self._report), self._labels))

    @cached_property
    def contributions(self) -> pd.DataFrame:
        return self._frame(layout.CONTRIBUTIONS)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._frame(layout.METRICS)

    @cached_property
    def resources(self) -> pd.DataFrame:
        return self._frame(layout.RESOURCES)

    ladder = property(lambda self: self.table("ladder"))
    sources = property(lambda self: self.table("sources"))
    sizes = property(lambda self: self.table("sizes"))
    shares = property(lambda self: self.table("shares"))
    pairs = property(lambda self: self.table("pairs"))
    segments = property(lambda self: self.table("segments"))
    proxies = property(lambda self: self.table("proxies"))
    summary = property(lambda self: self._documents[layout.SUMMARY])
    recommendation = property(lambda self: self.summary["recommendation"])
    findings = property(lambda self: self.summary["findings"])
    compression = property(lambda self: self._documents.get("compression.json", {}))

    def plot(self, name: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw one of the report's plots.

        Parameters
        ----------
        name : str, optional
            "features", "groups", "stages", "cost" or an analysis's name. By default, the plot of
            the analysis that you asked for.
        ax : matplotlib.axes.Axes, optional
            Draw into these axes, in your own matplotlib style and without a title.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import ablative
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> figure = ablative.ablate(Ridge(), *load_diabetes(return_X_y=True)).plot("features")
        """
        from matplotlib import pyplot

        names = list(plots.on_request(self._report))
        name = name or next(n for n in [*self._report.analyses, *names, ""] if n in names or not n)
        if name not in names:
            raise InputError(f"plot: there is no plot '{name}'. {suggestion(name, names)}")
        drawn = plots.figure(self._report, name, ax)
        if ax is not None:
            return drawn
        # Handed to pyplot, so that plt.show() and notebooks display it.
        return pyplot.figure(FigureClass=lambda **_: drawn)  # type: ignore[arg-type]

    def to_latex(self) -> str:
        """The contributions as a table for a paper, as in table.tex.

        Returns
        -------
        str
            A `tabular` that needs the booktabs package.

        Examples
        --------
        >>> import ablative
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> "without x2" in ablative.ablate(Ridge(), *load_diabetes(return_X_y=True)).to_latex()
        True
        """
        return latex.table(self._report)

    def save(self, folder: str | os.PathLike[str] = "results") -> Path:
        """Write a results folder, as the workflow does.

        Parameters
        ----------
        folder : path

        Returns
        -------
        Path
            That of report.html.

        Examples
        --------
        >>> import ablative
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> ablative.ablate(Ridge(), *load_diabetes(return_X_y=True)).save("diabetes").name
        'report.html'
        """
        if Path(folder).suffix in {".html", ".csv", ".json", ".md", ".pdf"}:
            raise InputError(f"save writes a folder of files, so name a folder, not '{folder}'.")
        results = ResultsFolder(Path(folder).absolute())
        with results.lock(), TemporaryDirectory(dir=results.work) as staged:
            results.refuse_foreign_files()
            self._files.write(Path(staged))
            results.publish(Path(staged))
        return results.path / layout.REPORT

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._report, self._files, self._labels)

    def _repr_html_(self) -> str:
        frame = '<iframe title="Ablation report" sandbox="allow-scripts" width="100%" height="700"'
        return f'{frame} style="border:0" srcdoc="{html.escape(self._files.page())}"></iframe>'

    def __repr__(self) -> str:
        screens = map(headline.first_screen, self._report.studies)
        return "\n".join(line for screen in screens for line in screen.lines())


class Simplified(Result):
    """A `Result` with the simplified model.

    Attributes
    ----------
    model : estimator
        From a stored folder it is unpickled on first use, which can run code.
    features, removed : list
    verdict, delta, delta_low, delta_high, cost, cost_before
        As confirmed on rows that the search never saw.
    path : DataFrame
    """

    def __init__(self, report: Report, files: Files, labels: Mapping[str, Hashable]) -> None:
        super().__init__(report, files, labels)
        found = self._documents["simplified/summary.json"]
        self.features, self.removed = found["features"], found["removed"]
        self.verdict, self.delta = found["verdict"], found["delta"]
        self.delta_low, self.delta_high = found["delta_low"], found["delta_high"]
        self.cost, self.cost_before = found["cost"], found["cost_before"]
        self.path = self.table("simplify")

    @cached_property
    def model(self) -> Estimator:
        if isinstance(self._files, FreshFiles):
            return self._files.outcome.models[SIMPLIFIED_MODEL]
        return pickle.loads(self._files.read(SIMPLIFIED_MODEL))


def result_of(report: Report, files: Files, labels: Mapping[str, Hashable]) -> Result:
    has_model = "simplify" in report.analyses and not report.experiment
    return (Simplified if has_model else Result)(report, files, labels)


def load(folder: str | os.PathLike[str] = "results") -> Result:
    """Open a results folder of any format. None of your code runs.

    Parameters
    ----------
    folder : path
        As written by `ablative run`, the workflow or `Result.save`.

    Returns
    -------
    Result
        With the attributes of `simplify`'s, if that ran.

    Examples
    --------
    >>> import ablative
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> result = ablative.ablate(Ridge(), *load_diabetes(return_X_y=True))
    >>> _ = result.save("diabetes")
    >>> ablative.load("diabetes").contributions.equals(result.contributions)
    True
    """
    path = Path(folder).absolute()
    files = StoredFiles(path, read_origin(path).outputs)
    return result_of(read_report(path), files, {})
