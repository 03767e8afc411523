"""Giving a study its segments and its protected columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ablative.data.plain import plain_column
from ablative.data.segments import is_amount, segmentation
from ablative.engine.study import Study
from ablative.studies.proxy_study import check_predictable, proxy_study


def with_audit_columns(
    study: Study, segments: Mapping[str, pd.Series], protected: Mapping[str, pd.Series]
) -> Study:
    """Each column has a value or a blank for every row of the study."""
    if not (segments or protected):
        return study
    columns = {
        name: plain_column(column.infer_objects()).reset_index(drop=True)
        for name, column in {**segments, **protected}.items()
    }
    scored = np.unique(np.concatenate([split.test for split in study.design.splits]))
    found = {name: segmentation(name, column, scored) for name, column in columns.items()}
    for name in protected:
        check_predictable(found[name], is_amount(columns[name]), study)
    return replace(
        study,
        segments=list(found.values()),
        protected={n: partial(proxy_study, found[n], is_amount(columns[n])) for n in protected},
    )
