"""Shares that add up."""

from collections.abc import Iterable
from typing import Any

from ablative.api.calling import public, run
from ablative.api.functions import Costs, FitParams, Folder, NamedSets, Replacements, Settings
from ablative.api.labels import names_of, pairs_of
from ablative.api.result import Result
from ablative.common.arrays import Estimator, Table
from ablative.studies.own_metrics import GivenMetric


@public
def shares(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    *,
    players: str | None = None,
    budget: int | None = None,
    stages: bool | Iterable[str] = True,
    pairs: bool | Iterable[Iterable[Any]] = False,
    groups: Any = None,
    sample_weight: Any = None,
    feature_groups: NamedSets = None,
    tolerance: str | float = "auto",
    shortcuts: bool = True,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    repeats: int | None = None,
    metric: GivenMetric = "rms",
    recalibrate: bool | str = "auto",
    familywise: bool = False,
    costs: Costs = None,
    replace: Replacements = None,
    settings: Settings = False,
    segments: Any = None,
    protected: Any = None,
    threads: int = 1,
    fit_params: FitParams = None,
    progress: bool = True,
    cache: Folder = None,
) -> Result:
    """Divide the model's lead over the mean among its features, by retraining on subsets of them.

    Parameters
    ----------
    {data}
    players : "features" or "groups", optional
        With "groups", each of `feature_groups` plays as one, beside the features that are in none.
        That is the default if there are any.
    budget : int, optional
        The most subsets to train. Shares are exact if all subsets fit in it, and sampled if not.
        By default 4,096 for least squares and otherwise 512, but at least 18 for each player.
    stages : bool or list
        Which stages and members share among themselves, with any `settings`. Theirs are further
        rows, which add up apart.
    pairs : bool or list
        Ask whether these pairs of parts are substitutes or complements. True: the leading parts,
        and the associated ones.
    {options}

    Returns
    -------
    Result
        See its `shares`.

    Examples
    --------
    {setup}
    >>> ablative.shares(model, X, y).shares.part.tolist()[:2]
    ['bmi', 's5']
    """
    spec = {"players": players or ("groups" if feature_groups else "features"), "budget": budget}
    keys = {"shares": spec, "stages": names_of(stages, X), "pairs": pairs_of(pairs, X)}
    return run(locals(), keys | {"features": pairs is True})
