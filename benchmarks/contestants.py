"""One tool on one workload, in a process of its own: python -m benchmarks.contestants NAME TOOL.

Prints the seconds, imports and loading aside, and each part's change in mean squared error.
"""

import importlib
import json
import sys
import time

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from benchmarks.measuring import WORKERS
from benchmarks.workloads import WORKLOADS, folds

IMPORTS = {"api": "ablative.api", "lofo": "lofo", "hidimstat": "hidimstat"}


def changes(contributions, baseline_rms):
    return dict(zip(contributions.part, contributions.rms**2 - baseline_rms**2, strict=True))


def api(workload, model, X, y, cv):
    import ablative

    if workload.job == "simplify":
        return ablative.simplify(model, X, y, cv=cv, n_jobs=WORKERS).features
    members = workload.job == "members"
    result = ablative.ablate(
        model, X, y, cv=cv, features=not members, stages=members, redundancy=False, n_jobs=WORKERS
    )
    return changes(result.contributions, result.baseline_rms)


def squared_errors(model, X, y, train, test, number, column):
    seeds = {
        k: v + number
        for k, v in model.get_params().items()
        if k.endswith("random_state") and v is not None
    }
    X = X if column is None else X.drop(columns=column)
    fitted = clone(model).set_params(**seeds).fit(X.iloc[train], y.iloc[train])
    if is_classifier(model):  # the Brier score, as for two classes
        truth = y.iloc[test].to_numpy()[:, None] == fitted.classes_
        return float(((fitted.predict_proba(X.iloc[test]) - truth) ** 2).sum() / 2)
    return float(((fitted.predict(X.iloc[test]) - y.iloc[test]) ** 2).sum())


def loop(workload, model, X, y, cv):
    if workload.job == "members":
        variants = {
            name: (clone(model).set_params(**{name: "drop"}), None) for name, _ in model.estimators
        }
    else:
        variants = {name: (model, name) for name in X}
    splits = list(cv.split())
    sums = Parallel(WORKERS)(
        delayed(squared_errors)(variant, X, y, *split, number, column)
        for variant, column in [(model, None), *variants.values()]
        for number, split in enumerate(splits)
    )
    errors = np.reshape(sums, (-1, len(splits))).sum(axis=1) / len(y)
    return dict(zip(variants, errors[1:] - errors[0], strict=True))


def pooled(names, by_fold, cv):
    return dict(
        zip(names, np.average(by_fold, axis=1, weights=np.bincount(cv.test_fold)), strict=True)
    )


def lofo(workload, model, X, y, cv):
    from lofo import Dataset, LOFOImportance

    dataset = Dataset(X.assign(target=y), "target", list(X))
    scoring = "neg_brier_score" if is_classifier(model) else "neg_mean_squared_error"
    table = LOFOImportance(dataset, scoring, model, cv=cv, n_jobs=WORKERS).get_importance()
    return pooled(table.feature, table.filter(like="val_imp"), cv)


def hidimstat(workload, model, X, y, cv):
    from hidimstat import LOCOCV

    importances = LOCOCV(model, cv, n_jobs=WORKERS).fit_importance(X.to_numpy(), y.to_numpy())
    return pooled(X, importances, cv)


def selector(workload, model, X, y, cv):
    """Backward elimination, until one more removal would lose 1% of the error."""
    scoring = "neg_root_mean_squared_error"
    full = squared_errors(model, X, y, *next(cv.split()), 0, None) / np.bincount(cv.test_fold)[0]
    search = SequentialFeatureSelector(
        model, tol=-0.01 * full**0.5, direction="backward", scoring=scoring, cv=cv, n_jobs=WORKERS
    )
    return list(search.fit(X, y).get_feature_names_out())


def main(name, tool):
    workload = WORKLOADS[name]
    (X, y), model = workload.table(), workload.model()
    importlib.import_module(IMPORTS.get(tool, "sklearn"))
    with threadpool_limits(1):
        start = time.perf_counter()
        answer = globals()[tool](workload, model, X, y, PredefinedSplit(folds(len(y))))
        print(json.dumps({"seconds": time.perf_counter() - start, "answer": answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
