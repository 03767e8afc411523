"""The Python interface: the workflow's engine, in this process."""

import dataclasses
import html
import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from ablative import layout
from ablative.analyses.analysis import Analysis, analyse
from ablative.analyses.plan import make_plan
from ablative.arrays import Estimator, Table, is_frame
from ablative.config.load import validated
from ablative.config.schema import Options
from ablative.engine.assemble import make_substitute, source_labels, study_from_objects
from ablative.engine.engine import Engine
from ablative.engine.store import Store
from ablative.errors import InputError as InputError
from ablative.errors import RunError as RunError
from ablative.errors import suggestion
from ablative.results import manifest, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R = TypeVar("R", bound="Result")


class Result:
    """The outcome of a study. Tables have the columns of the files that `save` writes."""

    def __init__(self, analysis: Analysis, scratch: "tempfile.TemporaryDirectory[str]") -> None:
        self._analysis, self._report = analysis, analysis.report
        self._scratch = scratch  # holds the predictions for as long as this object lives
        self.baseline_rms: float = self._report["baseline"]["rms"]
        self.findings: list[dict[str, Any]] = self._report["findings"]

    def _table(self, name: str) -> pd.DataFrame:
        keys, rows = tables.COLUMNS[name], tables.table_rows(self._report).get(name, [])
        blank = {"covered_by": "", "note": "", "reading": ""}
        cells = [
            [tables.cell(row.get(key, blank.get(key, float("nan")))) for key in keys]
            for row in rows
        ]
        return pd.DataFrame(
            cells, columns=[tables.heading(key, self._report["metric"]) for key in keys]
        )

    @cached_property
    def contributions(self) -> pd.DataFrame:
        return self._table(layout.CONTRIBUTIONS)

    @cached_property
    def resources(self) -> pd.DataFrame:
        return self._table(layout.RESOURCES)

    @cached_property
    def ladder(self) -> pd.DataFrame:
        return self._table(layout.LADDER)

    @cached_property
    def sources(self) -> pd.DataFrame:
        return self._table(layout.SOURCES)

    @cached_property
    def sizes(self) -> pd.DataFrame:
        return self._table(layout.SIZES)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return tables.documents(self._report)[layout.SUMMARY]

    @cached_property
    def compression(self) -> dict[str, Any]:
        return tables.documents(self._report).get(layout.COMPRESSION, {})

    def plot(self, name: str | None = None) -> "Figure":
        """One of the report's plots; by default that of the analysis you asked for."""
        from matplotlib import pyplot

        from ablative.report import plots

        names = list(plots.available(self._report))
        name = name or next(
            (n for n in ("simplify", "ladder", "sizes") if n in names), [*names, "features"][0]
        )
        if name not in names:
            raise InputError(f"plot: there is no plot '{name}'. {suggestion(name, names)}")
        drawn = plots.figure(self._report, name)
        # Handed to pyplot, so that plt.show() and notebooks display it.
        return pyplot.figure(FigureClass=lambda **_: drawn)  # type: ignore[arg-type]

    def save(self, folder: str | os.PathLike[str] = "results") -> Path:
        """Write a results folder, as the workflow does. Returns the report's path."""
        from ablative.folder import ResultsFolder
        from ablative.report.pages import write_pages
        from ablative.results.export import export

        results = ResultsFolder(Path(folder).absolute())
        with results.lock(), tempfile.TemporaryDirectory(dir=results.work) as staged:
            results.refuse_foreign_files()
            export(self._analysis, Path(staged), None)
            write_pages(self._report, self._origin(), Path(staged))
            manifest.write_manifest(Path(staged), self._origin(), self._report)
            results.publish(Path(staged))
        return results.path / layout.REPORT

    def _origin(self) -> dict[str, Any]:
        return manifest.provenance(self._analysis.board.study.options.model_dump(mode="json"), {})

    def _repr_html_(self) -> str:
        from ablative.report import pages

        page = pages.html(self._report, self._origin(), pages.draw_pictures(self._report))
        frame = '<iframe title="Ablation report" sandbox="allow-scripts" width="100%" height="700"'
        return f'{frame} style="border:0" srcdoc="{html.escape(page)}"></iframe>'

    def __repr__(self) -> str:
        from ablative.report import headline

        findings = (f"{finding['code']}: {finding['message']}" for finding in self.findings)
        answers = (f"{label}: {text}" for label, _, text in headline.answers(self._report))
        return "\n".join([headline.quality(self._report), *findings, *answers])


class Simplified(Result):
    """A `Result`, with the simplified model and its confirmed delta."""

    def __init__(self, analysis: Analysis, scratch: "tempfile.TemporaryDirectory[str]") -> None:
        super().__init__(analysis, scratch)
        summary = self._report["simplified"]
        self.model: Estimator = analysis.simplified_model
        self.features: list[str] = summary["features"]
        self.removed: list[str] = summary["removed"]
        self.verdict: str = summary["verdict"]
        self.delta, self.delta_low, self.delta_high = (summary[key] for key in tables.DELTA)
        self.cost, self.cost_before = summary["cost"], summary["cost_before"]
        self.path = self._table(layout.SIMPLIFIED_PATH)


def ablate(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    feature_groups: Mapping[str, Iterable[Any]] | None = None,
    features: bool | Iterable[Any] = True,
    stages: bool | Iterable[str] = True,
    redundancy: bool = True,
    tolerance: str | float = "1%",
    shortcuts: bool = True,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    **options: Any,
) -> Result:
    """Retrain `model` without each of its parts, and say what each contributes.

    Parameters
    ----------
    model : estimator
        Any scikit-learn estimator. It is cloned, and never changed.
    X : DataFrame or array
        The features. An array's columns are called x0, x1 and so on.
    y : array, Series or DataFrame
        The target, or several.
    cv : int, "loo", splitter or list of index pairs
        A number of shuffled folds, or splits to use exactly.
    groups : array, optional
        A label for each row. Each group stays on one side of every split.
    sample_weight : array, optional
        Used in fitting and in scoring.
    feature_groups : dict, optional
        Named lists of features to drop together.
    features, stages : bool or list
        Which features, and which stages and members, to drop.
    redundancy : bool
        Also drop associated features together, and all that look dispensable together.
    tolerance : str or float
        The loss that does not matter: a share of H0's error, or a number in its units.
    shortcuts : bool
        False makes every variant a plain refit.
    n_jobs : int
        Processes; -1 is one for each core.
    random_state : int
        Seeds the splits, and every `random_state` that the model leaves unset.
    **options
        `metric`, `familywise`, `costs` and `threads` as in a config, and `replace`, which maps a
        name to a stage and its substitute.
    """
    asked = {"features": _names(features, X), "stages": _names(stages, X), "redundancy": redundancy}
    options |= {"groups": groups, "sample_weight": sample_weight, "feature_groups": feature_groups}
    options |= {
        "tolerance": tolerance,
        "shortcuts": shortcuts,
        "n_jobs": n_jobs,
        "random_state": random_state,
    }
    return _run(Result, model, X, y, cv, {"ablate": asked}, **options)


def simplify(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = 5,
    tolerance: str | float = "1%",
    costs: Mapping[Any, float] | None = None,
    keep: Iterable[Any] = (),
    **options: Any,
) -> Simplified:
    """Find the cheapest model within the tolerance, and confirm it on rows the search never saw.

    `costs` prices features, groups and stages; without it each part costs 1. `keep` protects
    parts. This and the functions below take the options of `ablate`, such as `groups`.
    """
    options |= {"tolerance": tolerance, "costs": costs}
    return _run(Simplified, model, X, y, cv, {"simplify": {"keep": _names(keep, X)}}, **options)


def ladder(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = 5,
    *,
    order: Iterable[Any] | None = None,
    **options: Any,
) -> Result:
    """Remove parts cumulatively, in `order` or least useful first. See `Result.ladder`."""
    asked = (
        {"ladder": True, "features": True, "stages": True}
        if order is None
        else {"ladder": _names(order, X)}
    )
    return _run(Result, model, X, y, cv, {"ablate": asked}, **options)


def sources(model: Estimator, X: Table, y: Any, source: Any, cv: Any = 5, **options: Any) -> Result:
    """Retrain without each source's rows. See `Result.sources`.

    `source` has a label for each row, or names a column of X, which is then no feature.
    """
    if isinstance(source, str):
        if not is_frame(X) or source not in X:
            raise InputError(f"source: X has no column '{source}'. Pass a label for each row.")
        X, source = X.drop(columns=source), X[source]
    return _run(Result, model, X, y, cv, {"sources": source}, **options)


def sizes(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = 5,
    *,
    fractions: Iterable[float] | None = None,
    **options: Any,
) -> Result:
    """Train on nested fractions of the training rows. See `Result.sizes`."""
    return _run(
        Result,
        model,
        X,
        y,
        cv,
        {"ablate": {"sizes": fractions is None or list(fractions)}},
        **options,
    )


def compress(model: Estimator, X: Table, y: Any, cv: Any = 5, **options: Any) -> Result:
    """Find a few training rows that rebuild the model. See `Result.compression`."""
    return _run(Result, model, X, y, cv, {"compress": True}, **options)


def _name(part: Any, X: Table) -> str:
    return f"x{part}" if isinstance(part, Integral) and not is_frame(X) else str(part)


def _names(parts: bool | Iterable[Any], X: Table) -> bool | list[str]:
    if isinstance(parts, bool):
        return parts
    return [_name(part, X) for part in ([parts] if isinstance(parts, str) else parts)]


def _run(
    kind: type[R],
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any,
    asked: dict[str, Any],
    /,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    feature_groups: Mapping[str, Iterable[Any]] | None = None,
    replace: Mapping[str, tuple[str, Estimator]] | None = None,
    costs: Mapping[Any, float] | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    **settings: Any,
) -> R:
    shared = ("tolerance", "metric", "familywise", "shortcuts", "threads")
    for key in settings.keys() - set(shared):
        valid = [*shared, *(_run.__kwdefaults__ or {})]
        raise InputError(f"There is no option '{key}'. {suggestion(key, valid)}")
    source = asked.pop("sources", None)
    parts = {"features": False, "stages": False, "redundancy": False, **asked.get("ablate", {})}
    parts["groups"] = {name: _names(members, X) for name, members in (feature_groups or {}).items()}
    prices = {_name(part, X): cost for part, cost in dict({} if costs is None else costs).items()}
    options = validated(
        Options, {**settings, **asked, "ablate": parts, "costs": prices, "seed": random_state}
    )
    study = study_from_objects(model, X, y, cv, groups, sample_weight, options)
    substitutes = {
        name: make_substitute(study, name, stage, clone(new), description=name)
        for name, (stage, new) in (replace or {}).items()
    }
    study = dataclasses.replace(
        study, substitutes=substitutes, sources=source_labels(source, len(study.y))
    )
    scratch = tempfile.TemporaryDirectory(prefix="ablative-")
    cores = (
        n_jobs
        if n_jobs and n_jobs > 0
        else 1
        if not n_jobs
        else max(1, joblib.cpu_count() + 1 + n_jobs)
    )
    with threadpool_limits(options.threads):
        return kind(
            analyse(Engine(study, Store(Path(scratch.name)), cores), make_plan(study)), scratch
        )
