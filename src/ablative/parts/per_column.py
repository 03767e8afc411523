"""Parameters that say something about particular columns."""

import itertools
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from ablative.arrays import Estimator
from ablative.parts.flow import Flow, NotUnderstood
from ablative.parts.tree import is_estimator

ONE_VALUE_EACH = frozenset(
    {"categories", "drop", "n_bins", "monotonic_cst", "monotone_constraints", "feature_types"}
)
REWRITTEN = ONE_VALUE_EACH | {"categorical_features", "interaction_cst"}
# The boosting libraries also take these as text, and under several aliases.
BOOSTER_KEYS = frozenset(
    {
        *("interaction_constraints", "feature_weights", "feature_contri", "max_bin_by_feature"),
        *("categorical_feature", "cat_feature", "categorical_column", "cat_column", "mc"),
        *(
            "monotone_constraints",
            "monotone_constraint",
            "forcedsplits_filename",
            "forcedbins_filename",
        ),
    }
)
PER_COLUMN = REWRITTEN | BOOSTER_KEYS | {"knots", "metric_params"}
NOT_ABOUT_COLUMNS = frozenset(
    {"scoring", "refit", "objective", "eval_metric", "dtype", "weights", "cv"}
)


def per_column_params(estimator: Estimator) -> dict[str, Any]:
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name in PER_COLUMN
        and value is not None
        and (name in BOOSTER_KEYS or not np.isscalar(value))
    }


def picks_by_position(estimator: Estimator) -> bool:
    if isinstance(estimator, ColumnTransformer):
        settings = [selector for _, _, selector in estimator.transformers if not callable(selector)]
        keys = ([s.start, s.stop] if isinstance(s, slice) else np.ravel(s) for s in settings)
        return any(not isinstance(key, str | None) for key in itertools.chain(*keys))
    return hasattr(estimator, "get_params") and bool(per_column_params(estimator))


def has_opaque_function(estimator: Estimator) -> bool:
    """Whether a parameter is somebody's function, which may pick columns by position."""
    return any(
        callable(value)
        and name not in NOT_ABOUT_COLUMNS
        and not (is_estimator(value) or isinstance(value, np.ufunc))
        and not str(getattr(value, "__module__", "")).startswith(("sklearn.", "scipy."))
        for name, value in estimator.get_params(deep=False).items()
    )


def rewrite_params(estimator: Estimator, flow: Flow) -> None:
    for name, value in per_column_params(estimator).items():
        if flow.table is None or name not in REWRITTEN or isinstance(value, str):
            raise NotUnderstood
        estimator.set_params(**{name: _rewritten(name, value, flow)})


def _rewritten(name: str, value: Any, flow: Flow) -> Any:
    if name == "categorical_features":
        return flow.renumbered(flow.resolve(value)) or None
    if name == "interaction_cst":
        return [kept for group in value if (kept := flow.renumbered(sorted(group)))] or None
    if isinstance(value, dict):
        return {column: v for column, v in value.items() if column not in flow.gone_names}
    kept = [v for position, v in enumerate(value) if position not in flow.gone]
    return tuple(kept) if isinstance(value, tuple) else kept
