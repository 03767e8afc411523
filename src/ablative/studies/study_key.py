"""The digest of what can change a study's fits. How they are scored and shown is no part of it."""

import hashlib
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.common.arrays import is_frame
from ablative.engine.study import Study
from ablative.runtime.layout import PACKAGE
from ablative.runtime.provenance import digest, file_digest

TRAINING_CODE = (
    *("backends/**/*.py", "engine/**/*.py", "models/**/*.py", "common/arrays.py"),
    *("data/evaluation.py", "data/kinds.py", "data/names.py", "data/splits.py"),
    "stats/losses.py",  # it lays out the columns of the stored predictions
)
ALWAYS_USED = {"sklearn": "scikit-learn", "pandas": "pandas", "pyarrow": "pyarrow"}


def content_key(study: Study, *origin: Any) -> str:
    """Each fit's own key adds its split and its variant."""
    assert isinstance(study.backend, SklearnBackend)
    model = Fingerprint(study.backend.estimator)
    settings: list[object] = [study.options.seed, study.options.threads, study.backend.config]
    settings.append(study.backend.settings())
    software = [training_code(), platform.python_version(), library_versions(model.libraries)]
    return digest(_rows_digest(study), model.digest, settings, origin, software)[:24]


def library_versions(modules: Iterable[str]) -> dict[str, str]:
    """Of the libraries with these top-level modules, those that every fit uses, and all that
    they require."""
    others = set(modules) - {"ablative", *ALWAYS_USED, *sys.stdlib_module_names}
    waiting = [*ALWAYS_USED.values(), *(name for top in others for name in _providers(top))]
    versions: dict[str, str] = {}
    while waiting:
        name = re.sub(r"[-_.]+", "-", waiting.pop()).lower()
        if name not in versions and (found := _distribution(name)):
            versions[name], required = found
            waiting += required
    return dict(sorted(versions.items()))


def _providers(module: str) -> list[str]:
    # Most libraries go by their module's name, and looking through all of them is slow.
    return [module] if _distribution(module) else _distributions_by_module().get(module, [])


@cache
def _distributions_by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


@cache
def _distribution(name: str) -> tuple[str, list[str]] | None:
    """Its version and the names of what it requires, if it is installed."""
    try:
        fields = metadata.metadata(name)
    except metadata.PackageNotFoundError:
        return None
    required = [line for line in fields.get_all("Requires-Dist", []) if "extra ==" not in line]
    return fields["Version"], [re.split(r"[^\w.-]", line)[0] for line in required]


@cache
def training_code() -> str:
    files = sorted(file for pattern in TRAINING_CODE for file in PACKAGE.glob(pattern))
    return digest([file_digest(file) for file in files])


def _rows_digest(study: Study) -> str:
    truth = study.truth
    arrays = Fingerprint([truth.values, truth.weights, study.design.structure.groups]).digest
    return digest(_table_digest(study), arrays, truth.classes, study.y.shape, str(study.y.dtype))


def _table_digest(study: Study) -> str:
    if study.is_sparse:
        return Fingerprint([study.X.shape, study.X.data, study.X.indices, study.X.indptr]).digest
    sha, frame = hashlib.sha256(), study.frame
    for column in (*(column for _, column in frame.items()), frame.index):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            sha.update(np.ascontiguousarray(column).data)
        elif column.dtype == object:  # pandas would hash 1 and "1" alike, and refuse a list
            sha.update(Fingerprint(column.tolist()).digest.encode())
        else:
            sha.update(np.ascontiguousarray(pd.util.hash_pandas_object(column, index=False)).data)
    container = list(map(repr, frame.columns)) if is_frame(study.X) else str(study.X.dtype)
    return digest(sha.hexdigest(), container, list(map(_dtype_text, frame.dtypes)))


def _dtype_text(dtype: Any) -> str:
    is_categorical = isinstance(dtype, pd.CategoricalDtype)
    return str((dtype.categories.tolist(), dtype.ordered) if is_categorical else dtype)
