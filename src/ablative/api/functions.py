"""One function for each analysis."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, cast

from scipy import sparse

from ablative.api.calling import public, run
from ablative.api.labels import is_column, names_of, pairs_of
from ablative.api.result import Result, Simplified
from ablative.common.arrays import Estimator, Table, is_polars
from ablative.common.errors import InputError
from ablative.studies.own_metrics import GivenMetric

FEW_COLUMNS = 100
NamedSets = Mapping[str, Iterable[Any] | slice] | None
FitParams = Mapping[str, Any] | None
Folder = str | os.PathLike[str] | None
Costs = Mapping[Any, float] | None
Settings = bool | Mapping[str, Mapping[str, Any]]
Replacements = Mapping[str, tuple[str, Estimator]] | None


@public
def ablate(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    feature_groups: NamedSets = None,
    features: bool | Iterable[Any] | None = None,
    stages: bool | Iterable[str] = True,
    redundancy: bool = True,
    tolerance: str | float = "auto",
    shortcuts: bool = True,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    *,
    repeats: int | None = None,
    metric: GivenMetric = "rms",
    recalibrate: bool | str = "auto",
    familywise: bool = False,
    pairs: bool | Iterable[Iterable[Any]] = False,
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
    """Retrain `model` without each of its parts, and say what each contributes.

    Parameters
    ----------
    {data}
    features, stages : bool or list
        Which features, and which stages and members, to drop. By default all, but of a sparse
        matrix that has over 100 columns, only its `feature_groups` if there are any.
    redundancy : bool
        Also drop associated features together, and all that look dispensable together.
    pairs : bool or list of pairs
        Ask whether these parts are substitutes or complements. True: the leading parts, and the
        associated ones.
    {options}

    Returns
    -------
    Result
        See its `contributions`.

    Examples
    --------
    {setup}
    >>> result = ablative.ablate(model, X, y)
    >>> result.contributions.set_index("part").verdict["bmi"]
    'needed'
    """
    if features is None:
        features = not (feature_groups and sparse.issparse(X) and X.shape[-1] > FEW_COLUMNS)
    features, stages = names_of(features, X), names_of(stages, X)
    asked = {"features": features, "stages": stages, "redundancy": redundancy}
    return run(locals(), asked | {"pairs": pairs_of(pairs, X)})


@public
def simplify(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    tolerance: str | float = "auto",
    costs: Costs = None,
    keep: Iterable[Any] = (),
    *,
    groups: Any = None,
    sample_weight: Any = None,
    feature_groups: NamedSets = None,
    shortcuts: bool = True,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    repeats: int | None = None,
    metric: GivenMetric = "rms",
    recalibrate: bool | str = "auto",
    familywise: bool = False,
    replace: Replacements = None,
    settings: Settings = False,
    segments: Any = None,
    protected: Any = None,
    threads: int = 1,
    fit_params: FitParams = None,
    progress: bool = True,
    cache: Folder = None,
) -> Simplified:
    """Find the cheapest model within the tolerance, and confirm it on rows the search never saw.

    Parameters
    ----------
    {data}
    keep : list
        Parts that the search may not remove.
    {options}

    Returns
    -------
    Simplified
        A `Result` with the `model`, its `features` and its confirmed `delta`.

    Examples
    --------
    {setup}
    >>> simple = ablative.simplify(model, X, y, tolerance="5%", keep=["age"])
    >>> simple.model.predict(X[simple.features]).shape
    (442,)
    """
    return cast(Simplified, run(locals(), {}, simplify={"keep": names_of(keep, X)}))


@public
def ladder(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    *,
    order: Iterable[Any] | None = None,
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
    """Remove parts cumulatively.

    Parameters
    ----------
    {data}
    order : list, optional
        The parts to remove. By default all of them, the least useful first.
    {options}

    Returns
    -------
    Result
        See its `ladder`.

    Examples
    --------
    {setup}
    >>> ablative.ladder(model, X, y, order=["age", "sex"]).ladder.removed.tolist()
    ['', 'age', 'sex']
    """
    if order is None:
        return run(locals(), {"ladder": True, "features": True, "stages": True})
    return run(locals(), {"ladder": names_of(order, X)})


@public
def sources(
    model: Estimator,
    X: Table,
    y: Any,
    source: Any,
    cv: Any = None,
    *,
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
    """Retrain without each source's rows.

    Parameters
    ----------
    {data}
    source : array or column label
        Where each row came from. A column of X is then no feature.
    {options}

    Returns
    -------
    Result
        See its `sources`.

    Examples
    --------
    {setup}
    >>> ablative.sources(model, X, y, source=X.index % 2).sources.rows.tolist()
    [221, 221]
    """
    name = source if is_column(source, X) else getattr(source, "name", None)
    if is_column(source, X):
        X, source = X.drop(source) if is_polars(X) else X.drop(columns=source), X[source]
    elif source is None or isinstance(source, str):
        raise InputError(f"source: X has no column '{source}'. Pass a label for each row.")
    return run(locals(), {"sources": str(name or "source")})


@public
def sizes(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    *,
    fractions: Iterable[float] | None = None,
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
    """Train on nested fractions of the training rows.

    Parameters
    ----------
    {data}
    fractions : list of float, optional
        By default up to seven, each twice the last.
    {options}

    Returns
    -------
    Result
        See its `sizes`.

    Examples
    --------
    {setup}
    >>> ablative.sizes(model, X, y, fractions=[0.1, 0.5]).sizes.rows.tolist()
    [35, 177, 354]
    """
    return run(locals(), {"sizes": True if fractions is None else list(fractions)})


@public
def compress(
    model: Estimator,
    X: Table,
    y: Any,
    cv: Any = None,
    *,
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
    """Find a few training rows that rebuild the model.

    Parameters
    ----------
    {data}
    {options}

    Returns
    -------
    Result
        See its `compression`.

    Examples
    --------
    {setup}
    >>> ablative.compress(model, X, y, cv=2, repeats=1, tolerance="10%").compression["size"] < 200
    True
    """
    return run(locals(), {}, compress=True)
