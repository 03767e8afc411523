"""Whether regrown forests give the deltas of refits, and intervals and verdicts that hold."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import ablative
from ablative.config.schema import Options
from ablative.engine.variant import Variant
from ablative.records.scores import DISPENSABLE
from ablative.studies.from_objects import study_from_objects

TRIALS = 60
TREES, TRAINING_ROWS, FRESH_ROWS, FOLDS = 25, 200, 2_000, 5
STUDY_TREES, STUDY_ROWS = 10, 500
LEAST_COVERAGE, MOST_FALSE, CHANCE = 0.93, 0.035, 0.01
# Column 0 is the strongest. The next two, which are good but not the best, are the hardest.
PARTS = {"strong": 1, "weak": 2, "useless": 3, "constant": 4}


@dataclass(frozen=True)
class Case:
    name: str
    forest: object
    columns: int
    along: tuple[int, ...] = ()  # useless columns that go with each part, to make it a group

    @property
    def drops(self):
        return [[column, *self.along] for column in PARTS.values()]

    def model(self, trees, seed):
        return clone(self.forest).set_params(n_estimators=trees, random_state=seed)

    def draw(self, rows, random):
        X = random.normal(size=(rows, self.columns))
        X[:, PARTS["constant"]] = 0
        y = X[:, :3] @ [1, 0.6, 0.3] + random.normal(scale=0.5, size=rows)
        return X, (y > 0).astype(int) if is_classifier(self.forest) else y

    def errors_by_hand(self, model, train, test):
        """The RMS of the full model, and of a refit without each part."""
        errors = []
        for gone in ([], *self.drops):
            fitted = clone(model).fit(np.delete(train[0], gone, axis=1), train[1])
            X = np.delete(test[0], gone, axis=1)
            said = fitted.predict_proba(X)[:, 1] if is_classifier(model) else fitted.predict(X)
            errors.append(rms(said, test[1]))
        return np.array(errors)


GREEDY = Case("Random forest, numbers", ensemble.RandomForestRegressor(), 11)
SAMPLING = Case("Random forest, classes", ensemble.RandomForestClassifier(), 17)
CASES = [
    GREEDY,
    SAMPLING,
    Case("Random forest, numbers, `sqrt`", ensemble.RandomForestRegressor(max_features="sqrt"), 16),
    Case("Random forest, classes, groups of 3", ensemble.RandomForestClassifier(), 48, (5, 6)),
    Case("Extra trees, numbers", ensemble.ExtraTreesRegressor(), 16),
    Case("Extra trees, classes", ensemble.ExtraTreesClassifier(), 40),
]


def rms(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


def deltas_by_both(case, seed):
    """On one fixed table: each part's delta by the shortcut and by hand, in % of the error."""
    X, y = case.draw(TRAINING_ROWS + FRESH_ROWS, np.random.default_rng(0))
    train, test = np.split(np.arange(len(y)), [TRAINING_ROWS])
    model = case.model(TREES, seed)
    study = study_from_objects(model, X, y, [(train, test)], None, None, Options())
    trainer = study.backend.trainer(study.design.splits[0])
    with threadpool_limits(1):
        fits = [trainer.train(Variant(frozenset(gone)), plain=False) for gone in case.drops]
        full, *refits = case.errors_by_hand(model, (X[train], y[train]), (X[test], y[test]))
    assert fits[0].shortcuts == ["forest"]
    regrown = [rms(fit.predictions[:, -1], y[test]) for fit in fits]
    return 100 * (np.array([regrown, refits]) / full - 1)


def means_agree(trials, parallel):
    print("| Forest | Columns | Part | Refits | Regrown, less that | SD, refits | SD, regrown |")
    print("|---" * 7 + "|")
    limit, holds = stats.t.isf(CHANCE / 2 / (len(CASES) * len(PARTS)), trials - 1), True
    for case in CASES:
        deltas = np.array(parallel(delayed(deltas_by_both)(case, seed) for seed in range(trials)))
        for part, (regrown, refits) in zip(PARTS, deltas.T, strict=True):
            gap, error = np.mean(regrown - refits), stats.sem(regrown - refits)
            holds &= bool(abs(gap) <= limit * error)
            print(
                f"| {case.name} | {case.columns} | {part} | {refits.mean():.1f} | {gap:.2f} ± "
                f"{error:.2f} | {refits.std():.1f} | {regrown.std():.1f} |"
            )
    return holds


def true_errors(case, seed):
    random = np.random.default_rng([1, seed])
    train = case.draw(STUDY_ROWS - STUDY_ROWS // FOLDS, random)
    with threadpool_limits(1):
        return case.errors_by_hand(
            case.model(STUDY_TREES, seed), train, case.draw(FRESH_ROWS, random)
        )


def study(case, seed, tolerance):
    """Each part's row, and whether the run's check of the shortcut raised an alarm."""
    X, y = case.draw(STUDY_ROWS, np.random.default_rng([2, seed]))
    names = [f"x{column}" for column in PARTS.values()]
    result = ablative.ablate(
        case.model(STUDY_TREES, seed),
        X,
        y,
        cv=KFold(FOLDS, shuffle=True, random_state=seed),
        features=names,
        redundancy=False,
        tolerance=tolerance,
        n_jobs=1,
    )
    rows = result.contributions.set_index("part").loc[names]
    return rows, not result.resources.method.str.contains("forest").any()


def verdicts_hold(trials, parallel):
    print("\n| Forest | Worst coverage | False `needed` | False `removable` | False alarms |")
    print("|---" * 5 + "|")
    holds = True
    for case in (GREEDY, SAMPLING):
        errors = np.mean(parallel(delayed(true_errors)(case, s) for s in range(trials)), axis=0)
        truth = errors[1:] - errors[0]
        # The tolerance is the strong part's true cost, the hardest place for `removable`.
        runs = parallel(delayed(study)(case, seed, float(truth[0])) for seed in range(trials))
        missed = sum((rows.delta_low > truth) | (rows.delta_high < truth) for rows, _ in runs).max()
        needed = sum(rows.verdict.iloc[2:] == "needed" for rows, _ in runs).max()
        removable = sum(rows.verdict.iloc[0] in DISPENSABLE for rows, _ in runs)
        alarms = sum(alarm for _, alarm in runs)
        limits = (missed, 1 - LEAST_COVERAGE), (needed, MOST_FALSE), (removable, MOST_FALSE)
        holds &= not alarms and all(stats.binom.sf(n - 1, trials, p) > CHANCE for n, p in limits)
        rates = (f"{100 * n / trials:.1f}" for n in (trials - missed, needed, removable, alarms))
        print(f"| {case.name} | {' | '.join(rates)} |")
    return holds


def run(trials: int, cores: int) -> bool:
    with Parallel(cores) as parallel:
        return all([means_agree(trials, parallel), verdicts_hold(trials, parallel)])
