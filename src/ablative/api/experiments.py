"""Ablating the switches of any training code."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from ablative.analyses.analysis import analyse
from ablative.api.calling import cache_folder, public, scratch_folder
from ablative.api.files import FreshFiles
from ablative.api.progress import shown_progress
from ablative.api.result import Result, result_of
from ablative.backends.experiment.code import FunctionHere
from ablative.backends.experiment.study import ExperimentStudy
from ablative.common.errors import InputError
from ablative.config.load import validated
from ablative.config.schema import ExperimentOptions
from ablative.engine.engine import Progress
from ablative.results.export import Outcome
from ablative.studies.experiment_trust import forget_what_runs_changed, guarded_store, keyed
from ablative.studies.from_experiment import as_cell, code_of, study_from_experiment
from ablative.studies.opening import open_study

OBJECT = "python:function"  # stands in the options for a function that was given as an object


@public
def experiment(
    train: Callable[..., object] | str | Sequence[str],
    *,
    settings: Mapping[str, Mapping[str, Any]] | bool,
    params: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 5,
    metric: str | Sequence[str] = "score",
    higher_is_better: bool | Sequence[bool] | None = None,
    across: Mapping[str, Sequence[Any]] | None = None,
    watch: Sequence[str | os.PathLike[str]] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    ladder: bool | Sequence[str] = False,
    shares: bool = False,
    pairs: bool | Sequence[Sequence[str]] = False,
    redundancy: bool = True,
    simplify: bool = False,
    keep: Sequence[str] = (),
    costs: Mapping[str, float] | None = None,
    tolerance: str | float = "auto",
    familywise: bool = False,
    random_state: int = 0,
    threads: int = 1,
    n_jobs: int = 1,
    progress: bool = True,
    cache: str | os.PathLike[str] | None = None,
) -> Result:
    """Find out which switches of your own training code matter.

    Parameters
    ----------
    train : function, str or list of str
        Called as `train(seed=..., **params)`. It returns a number, an array with a score for each
        test example, or a dict of either by name. "train.py:train" and a command, as in a config,
        run in a process of their own.
    settings : dict or True
        By name, the changes to make to `params`. True takes each back to the function's default.
    params : dict, optional
        The full model's parameters. Each run gets a copy.
    seeds : int or list of int
        How many seeds, or which. Every variant runs with each.
    metric : str or list of str
        The result's name, or its key in a dict. Of several, the first decides.
    higher_is_better : bool or list of bool
        Required: True for an accuracy, False for a loss.
    across : dict, optional
        Parameters for each of whose values, in every combination, the whole study is run.
    watch : list of paths
        Files and folders whose change makes the runs in `cache` stale.
    groups : dict, optional
        Named lists of settings to apply together.
    ladder : bool or list of str
        Also apply settings cumulatively, in this order. True: least useful first.
    shares : bool
        Also run subsets of the settings, to divide their joint gain among them.
    pairs : bool or list of pairs
        Ask whether these settings are substitutes or complements. True: the leading ones.
    redundancy : bool
        Also apply all settings that look dispensable together.
    simplify : bool
        Search on other seeds for the cheapest set of settings within the tolerance, and confirm it
        on the study's. `recommendation` has the answer.
    keep : list of str
        Settings that this search may not apply.
    costs : dict, optional
        By setting, the price of what the full model has there. Otherwise each is 1.
    tolerance : str or float
        The loss that does not matter: "auto", a share such as "2%", or a number in the metric's
        units.
    familywise : bool
        Widen the intervals so that all of them hold at once.
    random_state : int
        The first seed, where `seeds` is a count.
    threads : int
        Threads for one run.
    n_jobs : int
        Processes; -1 is one for each core.
    progress : bool
        Show the runs that are done and the time remaining, once the study passes two seconds.
    cache : path, optional
        A folder that keeps finished runs, so that a later call with more seeds or settings runs
        only the new ones.

    Returns
    -------
    Result

    Examples
    --------
    >>> import ablative
    >>> import numpy as np
    >>> def train(seed, augment):
    ...     noise = np.random.default_rng([seed, augment]).normal(0, 0.01)
    ...     return (0.9 if augment else 0.8) + noise
    >>> result = ablative.experiment(
    ...     train,
    ...     params={"augment": True},
    ...     settings={"augmentation": {"augment": False}},
    ...     metric="accuracy",
    ...     higher_is_better=True,
    ... )
    >>> result.contributions.verdict.tolist()
    ['needed']
    """
    if not (callable(train) or isinstance(train, str | list | tuple)):
        raise InputError(f"train must be a function or a command, not {train!r:.80}.")
    if keep and not simplify:
        raise InputError("keep is for the search. Add simplify=True, or remove it.")
    form = "command" if isinstance(train, list | tuple) else "function"
    spec: dict[str, Any] = {form: OBJECT if callable(train) else train}
    spec |= {"params": params, "seeds": seeds, "across": across, "watch": watch}
    spec |= {"metric": metric, "higher_is_better": higher_is_better}
    ablate: dict[str, Any] = {"settings": settings, "groups": groups, "redundancy": redundancy}
    ablate |= {"ladder": ladder, "shares": shares, "pairs": pairs}
    keys: dict[str, Any] = {"tolerance": tolerance, "familywise": familywise, "threads": threads}
    keys |= {"simplify": simplify and {"keep": keep}, "costs": costs}
    options = validated(
        ExperimentOptions, keys | {"experiment": spec, "ablate": ablate, "seed": random_state}
    )
    study = study_from_experiment(
        options, FunctionHere(train) if callable(train) else code_of(options, Path.cwd())
    )
    cores = joblib.effective_n_jobs(n_jobs or 1)
    with (
        scratch_folder() as scratch,
        shown_progress(progress) as meter,
        threadpool_limits(options.threads),
    ):
        outcome = _analysed(study, Path(scratch.name), cache_folder(cache), cores, meter)
    files = FreshFiles(outcome, _as_recorded(options), scratch)
    return result_of(outcome.report, files, {})


def _analysed(
    study: ExperimentStudy, scratch: Path, cache: Path | None, cores: int, meter: Progress | None
) -> Outcome:
    """Its scores end up in `scratch`, whatever becomes of the cache."""
    if cache is None:
        return analyse(*open_study(study, scratch, cores, meter))
    study, files = keyed(study, cache.absolute())
    study, store = guarded_store(study, cache, files)
    engine, plan = open_study(study, store, cores, meter)
    try:
        outcome = analyse(engine, plan)
    finally:
        forget_what_runs_changed(study, store)
    engine.store.move_to_copy(scratch)
    return outcome


def _as_recorded(options: ExperimentOptions) -> ExperimentOptions:
    """For the manifest, with words in place of the values that JSON cannot hold."""
    spec, settings = options.experiment, options.ablate.settings
    across = {key: list(map(as_cell, values)) for key, values in spec.across.items()}
    spec = spec.model_copy(update={"params": _cells(spec.params), "across": across})
    if isinstance(settings, dict):
        settings = {name: _cells(changes) for name, changes in settings.items()}
    ablate = options.ablate.model_copy(update={"settings": settings})
    return options.model_copy(update={"experiment": spec, "ablate": ablate})


def _cells(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: as_cell(value) for name, value in values.items()}
