"""`ablative.compare`."""

import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ablative.api.files import FreshFiles
from ablative.api.labels import relabelled
from ablative.api.result import Result, load
from ablative.common.errors import InputError
from ablative.records.changes import Changes, Status
from ablative.results.comparing import Audit, changes_between, refuse_unlike
from ablative.results.loading import read_origin, reading
from ablative.results.predictions import Predictions
from ablative.results.runs import Runs, read_runs
from ablative.runtime import layout
from ablative.runtime.registry import PROXY_PREDICTIONS

Given = Result | str | os.PathLike[str]
NUMBERS = ("old_delta", "new_delta", "change", "change_low", "change_high")
PREDICTION_FILES = {layout.SCORING, layout.PREDICTIONS, layout.SPLITS, layout.TRUTH}
READ_FILES = {layout.MANIFEST, PROXY_PREDICTIONS, *PREDICTION_FILES}
LISTED = {"came": Status.CAME, "went": Status.WENT, "flipped_by_chance": Status.FLIPPED}


def compare(old: Given, new: Given) -> pd.DataFrame:
    """Find the parts whose deltas differ between two audits by more than chance.

    Parameters
    ----------
    old, new : Result or path
        Results, or their folders, of the same target and metric.

    Returns
    -------
    DataFrame
        `kind`, `part`, `old_delta`, `new_delta`, `change`, `change_low`, `change_high` and
        `changed`. The intervals hold for all parts at once. A part that only one audit has lacks
        the other's numbers. Its `attrs` lists the parts that `came`, `went` or were
        `flipped_by_chance`, and the `differences` in data, config and versions.

    Examples
    --------
    >>> import ablative
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> old, new = (ablative.ablate(Ridge(0.1), X[n::2], y[n::2]) for n in (0, 1))
    >>> bool(ablative.compare(old, new).changed.any())
    False
    """
    old, new = _result(old, "old"), _result(new, "new")
    return _frame(find_changes(old, new), {**old._labels, **new._labels})


def find_changes(old: Result, new: Result) -> Changes:
    refuse_unlike(old._report, new._report)
    with _audit(old) as before, _audit(new) as after:
        return changes_between(before, after)


def _result(given: Given, name: str) -> Result:
    if isinstance(given, str | os.PathLike):
        return load(given)
    if not isinstance(given, Result):
        raise InputError(f"{name} must be a result or its folder, not a {type(given).__name__}.")
    return given


@contextmanager
def _audit(result: Result) -> Iterator[Audit]:
    files, report = result._files, result._report
    if isinstance(files, FreshFiles):
        first = files.outcome.predictions
        yield Audit(
            report, files.origin, [first, *(first.others if isinstance(first, Runs) else [])]
        )
        return
    with TemporaryDirectory(prefix="ablative-") as scratch:
        folder = Path(scratch)
        for name in READ_FILES.intersection(files.names):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(files.read(name))  # checked against the manifest
        with reading(Path(layout.PREDICTIONS)):
            stored = (
                read_runs(folder)
                if report.experiment
                else [Predictions.load(folder, report.format)]
            )
        yield Audit(report, read_origin(folder), stored)


def _frame(changes: Changes, labels: Mapping[str, Hashable]) -> pd.DataFrame:
    named = [{"kind": str(row.kind), "part": row.part} for row in changes.parts]
    frame = pd.DataFrame(relabelled(named, labels), columns=["kind", "part"])
    for name in NUMBERS:
        frame[name] = pd.Series([getattr(row, name) for row in changes.parts], dtype=float)
    frame["changed"] = pd.Series([row.changed for row in changes.parts], dtype=bool)
    for name, status in LISTED.items():
        pairs = zip(frame["part"], changes.parts, strict=True)
        frame.attrs[name] = [part for part, row in pairs if row.status == status]
    frame.attrs["paired"] = changes.is_paired
    frame.attrs["differences"] = [asdict(each) for each in changes.differences]
    return frame
