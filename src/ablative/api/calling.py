"""What the Python functions share: their options, and running the study."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import Any, ParamSpec, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from ablative.analyses.analysis import analyse
from ablative.api.files import FreshFiles
from ablative.api.labels import listed_names, names_of, own_labels
from ablative.api.progress import shown_progress
from ablative.api.result import Result, result_of
from ablative.api.segments import with_given_segments
from ablative.common.errors import InputError, suggestion
from ablative.config.load import validated
from ablative.config.schema import Options
from ablative.engine.engine import Progress
from ablative.engine.study import Study
from ablative.results.export import Outcome
from ablative.studies.from_objects import study_from_objects
from ablative.studies.opening import open_study
from ablative.studies.own_metrics import named_metrics
from ablative.studies.trust import confirm, trusted_store, watched

P = ParamSpec("P")
R = TypeVar("R")
AS_IN_A_CONFIG = ("tolerance", "recalibrate", "familywise", "shortcuts", "threads")
SHARED_DOCS = {
    "data": """
model : estimator
    Any scikit-learn estimator. It is cloned, and never changed.
X : DataFrame, array, sparse matrix or texts
    The features, which reach the model in that form, pandas or Polars. An array's columns
    are called x0, x1 and so on.
y : array, Series or DataFrame
    The target, or several.""",
    "options": """
cv : int, "loo", splitter or list of index pairs, optional
    A number of shuffled folds, or splits to use exactly. Without it and `groups`, 5 shuffled
    folds, unless a column names subjects or times and shuffling flatters the model: that raises
    InputError.
groups : array, optional
    A label for each row. Each group stays on one side of every split.
sample_weight : array, optional
    Used in fitting and in scoring.
feature_groups : dict, optional
    Named lists of parts, of any kind, to remove together.
tolerance : str or float
    The loss that does not matter: "auto", a share of H0's distance from a perfect score, or a
    number in the metric's units.
shortcuts : bool
    False makes every variant a plain refit.
n_jobs : int
    Processes; -1 is one for each core.
random_state : int
    Seeds the splits, and every seed that the model leaves unset.
repeats : int, optional
    How often to repeat `cv`. Folds are shuffled anew, and given splits get other seeds.
metric : str, scorer, function, list or dict
    What deltas and verdicts are about: a name such as "auc" or "pinball_loss(0.9)", a scikit-learn
    scorer, or a function of the truth and the predictions. Of several, the first decides.
recalibrate : bool or "auto"
    Score a classifier after the shift of its log-odds that restores the class rates.
familywise : bool
    Widen the intervals so that all of them hold at once.
costs : dict, optional
    The price of any parts. Without it, each part costs 1.
replace : dict, optional
    By name, a stage and the estimator that takes its place.
settings : bool or dict
    By name, changes to the model's parameters, such as {"tuning": {"max_depth": "default"}}. True
    takes each hyperparameter that differs from its default back to it.
segments : names, Series or DataFrame, optional
    Columns of X, or labels for the rows, within whose values every variant is scored.
protected : names, Series or DataFrame, optional
    Likewise, the columns whose proxies to look for. Each is also a segment.
threads : int
    Threads for one fit.
fit_params : dict, optional
    Other arguments of the model's `fit`. Those with a value for each row are cut to the training
    rows. A booster that is set to stop early needs no `eval_set`.
progress : bool
    Show the fits that are done and the time remaining, once a run passes two seconds.
cache : path, optional
    A folder that keeps finished fits for later calls.""",
    "setup": """
>>> import ablative
>>> from sklearn.datasets import load_diabetes
>>> from sklearn.linear_model import Ridge
>>> model, (X, y) = Ridge(0.1), load_diabetes(return_X_y=True, as_frame=True)""",
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Fill in the shared parts of its docstring, and name the option that a mistyped one meant."""
    for name, text in SHARED_DOCS.items():
        filled = indent(text, "    ").strip()
        function.__doc__ = (function.__doc__ or "").replace(f"{{{name}}}", filled)
    valid = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: P.args, **options: P.kwargs) -> R:
        for key in options.keys() - valid:
            raise InputError(f"There is no option '{key}'. {suggestion(key, valid)}")
        return function(*args, **options)

    return checked


def run(given: Mapping[str, Any], ablate: dict[str, Any], **analyses: Any) -> Result:
    """`given` holds a function's arguments. The rest are the config's keys for what it does."""
    X, seed = given["X"], given["random_state"]
    if not isinstance(seed, Integral | None):
        raise InputError(f"random_state must be a whole number, not {seed!r:.80}.")
    sets = _mapping(given, "feature_groups", "{'size': ['rooms', 'area']}")
    costs = _mapping(given, "costs", "{'area': 4}")
    ablate = {"features": False, "stages": False, "redundancy": False} | ablate
    keys = {key: given[key] for key in AS_IN_A_CONFIG} | analyses | {"seed": seed}
    keys["ablate"] = ablate | {"groups": {name: names_of(own, X) for name, own in sets.items()}}
    keys["costs"] = dict(zip(listed_names(costs, X), costs.values(), strict=True))
    keys["metric"], own_metrics = named_metrics(given["metric"])
    options = validated(Options, keys)
    model, y, cv, groups = (given[key] for key in ("model", "y", "cv", "groups"))
    optional = given["repeats"], given["replace"], given.get("source")
    fit_params = _mapping(given, "fit_params", "{'eval_metric': 'auc'}")
    weights, cache = given["sample_weight"], cache_folder(given["cache"])
    with scratch_folder() as scratch, shown_progress(given["progress"]) as progress:
        study = study_from_objects(
            model, X, y, cv, groups, weights, options, *optional, fit_params, given["settings"]
        )
        study = replace(study, own_metrics=own_metrics)
        study = with_given_segments(study, given.get("segments"), given.get("protected"))
        cores = joblib.effective_n_jobs(given["n_jobs"] or 1)
        with threadpool_limits(options.threads):
            outcome = _analysed(study, Path(scratch.name), cache, cores, progress)
    files = FreshFiles(outcome, study.options, scratch)
    return result_of(outcome.report, files, own_labels(study.X))


@contextmanager
def scratch_folder() -> "Iterator[TemporaryDirectory[str]]":
    """It goes at once on a failure. Otherwise the result keeps it."""
    scratch = TemporaryDirectory(prefix="ablative-")
    try:
        yield scratch
    except BaseException:
        scratch.cleanup()
        raise


def _analysed(
    study: Study, scratch: Path, cache: Path | None, cores: int, progress: Progress | None
) -> Outcome:
    """Its predictions end up in `scratch`, whatever becomes of the cache."""
    if cache is None:
        return analyse(*open_study(study, scratch, cores, progress))
    store = trusted_store(study, cache)
    engine, plan = open_study(watched(study, store), store, cores, progress)
    outcome = analyse(engine, plan)
    confirm(study, store)
    engine.store.move_to_copy(scratch)
    return outcome


def cache_folder(given: Any) -> Path | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or Path(given).is_file():
        raise InputError(f"cache must name a folder, such as 'fits', not {given!r:.80}.")
    return Path(given).expanduser()


def _mapping(given: Mapping[str, Any], argument: str, example: str) -> dict[Any, Any]:
    if given[argument] is not None and not hasattr(given[argument], "items"):
        raise InputError(f"{argument} must be a dict, such as {example}.")
    return {} if given[argument] is None else dict(given[argument].items())
