"""Estimators as users write them. Each builder also makes its reduced forms, by hand.

A builder takes the columns that are present and the stages that are not.
"""

import numpy as np
from feature_engine.outliers import Winsorizer
from imblearn.pipeline import Pipeline as SamplingPipeline
from imblearn.under_sampling import TomekLinks
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble as ens
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from ablative.models import Clip, Condition, Derive

NUMBERS, MIXED, WORDY = ["a", "b", "d"], ["a", "colour", "b", "c"], ["a", "remark", "b"]
ZOO = {}
REJECT_CONSTANTS = {"winsorizer"}
NEED_NAMES = {
    *("with_a_column_kept_out", "vote_of_specialists", "with_lambda", "categorical_boosting"),
    *("xgboost", "own_stages", "constraints_behind_a_reordering"),
}
# These sample their columns or scale by their number, so even a constant one moves predictions.
COUNT_THEIR_COLUMNS = {
    "bagged",
    "forest",
    "soft_vote",
    "target_by_transformer",
    "with_pandas_output",
}


def entry(columns, masked=(), classify=False, required=()):
    def register(build):
        ZOO[build.__name__] = (build, columns, set(masked), classify, set(required))
        return build

    return register


def pipe(without, prefix="", **steps):
    return Pipeline([(n, "passthrough" if prefix + n in without else s) for n, s in steps.items()])


def among(columns, *wanted):
    return [name for name in wanted if name in columns]


def positions(columns, *wanted):
    return [columns.index(name) for name in among(columns, *wanted)]


def members(without, prefix="", **named):
    return [(name, member) for name, member in named.items() if prefix + name not in without]


def tree():
    return DecisionTreeRegressor(max_depth=3, random_state=1)


def mixed(without, numbers, categories, **options):
    numeric = pipe(without, "prep__num__", impute=SimpleImputer(), scale=pre.StandardScaler())
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    prep = ColumnTransformer([("num", numeric, numbers), ("cat", encoder, categories)], **options)
    return Pipeline([("prep", prep), ("model", lm.Ridge())])


MIXED_REQUIRED = ["prep", "prep__num", "prep__num__impute", "prep__cat"]


@entry(NUMBERS)
def bare(columns, without):
    return lm.LinearRegression()


@entry(NUMBERS)
def scaled_ridge(columns, without):
    return pipe(without, scale=pre.StandardScaler(), model=lm.RidgeCV([0.1, 10, 300]))


@entry(NUMBERS)
def nested_pipelines(columns, without):
    inner = pipe(without, "prep__", scale=pre.MinMaxScaler(), poly=pre.PolynomialFeatures(2))
    return pipe(without, prep=inner, model=lm.Ridge())


@entry(MIXED, required=MIXED_REQUIRED)
def by_names(columns, without):
    return mixed(without, among(columns, "a", "b", "c"), among(columns, "colour"))


@entry(MIXED, required=MIXED_REQUIRED)
def by_positions(columns, without):
    return mixed(without, positions(columns, "c", "a", "b"), positions(columns, "colour"))


@entry(MIXED, required=MIXED_REQUIRED)
def by_masks(columns, without):
    return mixed(without, [c != "colour" for c in columns], np.array(columns) == "colour")


@entry(MIXED, required=MIXED_REQUIRED)
def by_selectors(columns, without):
    return mixed(
        without,
        make_column_selector(dtype_include="number"),
        make_column_selector(dtype_exclude="number"),
    )


@entry(MIXED, required=MIXED_REQUIRED)
def by_slices(columns, without):
    if columns == MIXED:
        return mixed(without, slice("b", "c"), slice(1, 2), remainder="passthrough")
    return mixed(
        without, among(columns, "b", "c"), among(columns, "colour"), remainder="passthrough"
    )


@entry(MIXED, required=MIXED_REQUIRED)
def by_positional_function(columns, without):
    numbers = (lambda X: X.columns[-2:]) if columns == MIXED else among(columns, "b", "c")
    return mixed(without, numbers, among(columns, "colour"))


@entry(NUMBERS)
def with_a_column_kept_out(columns, without):
    used = among(columns, "b", "d")
    scale = "passthrough" if without else pre.StandardScaler()
    return Pipeline(
        [("prep", ColumnTransformer([("scale", scale, used)])), ("model", lm.Ridge(50))]
    )


@entry(NUMBERS)
def with_remainder_estimator(columns, without):
    first = "passthrough" if without & {"prep", "prep__log"} else pre.FunctionTransformer(np.log)
    rest = "passthrough" if without & {"prep", "prep__remainder"} else pre.MinMaxScaler()
    prep = ColumnTransformer([("log", first, positions(columns, "b"))], remainder=rest)
    return Pipeline([("prep", prep), ("model", lm.Ridge())])


@entry(WORDY, required=["prep", "prep__words"])
def with_scalar_text_column(columns, without):
    words = [("words", CountVectorizer(), "remark")] if "remark" in columns else []
    prep = ColumnTransformer(
        [*words, ("rest", "passthrough", among(columns, "a", "b"))], sparse_threshold=0
    )
    return Pipeline([("prep", prep), ("model", lm.Ridge())])


@entry(MIXED, required=["prep", "prep__num", "prep__cat"])
def with_pandas_output(columns, without):
    prep = ColumnTransformer(
        [
            ("num", KNNImputer(), among(columns, "a", "b", "c")),
            ("cat", pre.OrdinalEncoder(), among(columns, "colour")),
        ]
    )
    return pipe(without, prep=prep, scale=pre.RobustScaler(), model=SVR()).set_output(
        transform="pandas"
    )


@entry(NUMBERS, masked=NUMBERS)
def positional_after_imputer(columns, without):
    bend = "passthrough" if without & {"pick", "pick__bend"} else pre.SplineTransformer()
    pick = ColumnTransformer([("bend", bend, [1])], remainder="passthrough")
    return Pipeline(
        [*pipe(without, impute=SimpleImputer()).steps, ("pick", pick), ("model", lm.Ridge())]
    )


@entry(NUMBERS)
def union(columns, without):
    branches = members(without, "union__", pca=PCA(1), best=SelectKBest(f_regression, k=1))
    return pipe(without, union=FeatureUnion(branches), model=lm.Ridge())


@entry(NUMBERS, masked=NUMBERS)
def pca_of_every_column(columns, without):
    return pipe(without, pca=PCA(3), model=lm.Ridge())


@entry(NUMBERS)
def target_by_function(columns, without):
    inner = pipe(without, "regressor__", scale=pre.StandardScaler(), model=lm.Ridge())
    if "target_transform" in without:
        return inner
    return TransformedTargetRegressor(inner, func=lambda y: np.log(y), inverse_func=np.exp)


@entry(NUMBERS)
def target_by_transformer(columns, without):
    if without:
        return SVR()
    return TransformedTargetRegressor(SVR(), transformer=pre.StandardScaler())


@entry(NUMBERS)
def weighted_vote(columns, without):
    kept = members(without, ridge=lm.Ridge(), tree=tree(), near=KNeighborsRegressor())
    return ens.VotingRegressor(
        kept, weights=[{"ridge": 1, "tree": 3, "near": 7}[n] for n, _ in kept]
    )


@entry(NUMBERS)
def vote_of_specialists(columns, without):
    def specialist(*wanted):
        if not among(columns, *wanted):
            return DummyRegressor()
        pick = ColumnTransformer([("own", "passthrough", among(columns, *wanted))])
        return Pipeline([("pick", pick), ("model", lm.Ridge())])

    return ens.VotingRegressor(members(without, first=specialist("a"), rest=specialist("b", "d")))


@entry(NUMBERS)
def stack(columns, without):
    stacked = ens.StackingRegressor(
        members(without, "model__", ridge=lm.Ridge(), tree=tree()), cv=3
    )
    return pipe(without, scale=pre.StandardScaler(), model=stacked)


@entry(NUMBERS)
def stack_with_passthrough(columns, without):
    kept = members(without, near=KNeighborsRegressor(), tree=tree())
    return ens.StackingRegressor(
        kept, lm.Ridge(), cv=KFold(3, shuffle=True, random_state=2), passthrough=True
    )


@entry(NUMBERS, classify=True)
def soft_vote(columns, without):
    forest = ens.RandomForestClassifier(5, random_state=1)
    return ens.VotingClassifier(
        members(
            without,
            linear=lm.LogisticRegression(solver="newton-cholesky", tol=1e-12),
            forest=forest,
        ),
        voting="soft",
    )


@entry(NUMBERS, classify=True)
def hard_vote(columns, without):
    kept = members(
        without,
        linear=lm.LogisticRegression(solver="newton-cholesky", tol=1e-12),
        ridge=lm.RidgeClassifier(),
        svm=LinearSVC(random_state=0),
    )
    return ens.VotingClassifier(kept)


@entry(NUMBERS, classify=True)
def stacked_classifier(columns, without):
    return ens.StackingClassifier(
        members(
            without,
            linear=lm.LogisticRegression(solver="newton-cholesky", tol=1e-12),
            ridge=lm.RidgeClassifier(),
        ),
        cv=3,
    )


@entry(NUMBERS, classify=True)
def calibrated(columns, without):
    inner = pipe(
        without, "estimator__", scale=pre.StandardScaler(), model=LinearSVC(random_state=0)
    )
    return CalibratedClassifierCV(inner, cv=3)


@entry(NUMBERS)
def bagged(columns, without):
    inner = pipe(without, "estimator__", scale=pre.StandardScaler(), model=KNeighborsRegressor())
    return ens.BaggingRegressor(inner, 4, max_features=0.7, random_state=3)


@entry(NUMBERS)
def grid_that_sets_a_step(columns, without):
    grid = {
        "model__n_neighbors": [2, 12],
        "scale": [pre.StandardScaler(), pre.MinMaxScaler()],
        "poly__degree": [1, 2],
    }
    grid = {
        key: values
        for key, values in grid.items()
        if "estimator__" + key.split("__")[0] not in without
    }
    inner = pipe(
        without,
        "estimator__",
        scale="passthrough",
        poly=pre.PolynomialFeatures(),
        model=KNeighborsRegressor(),
    )
    return GridSearchCV(inner, grid, cv=2)


@entry(MIXED, required=[f"estimator__{name}" for name in MIXED_REQUIRED])
def random_search_of_a_branch(columns, without):
    inner = by_names(columns, {name.removeprefix("estimator__") for name in without})
    grid = {"model__alpha": [0.1, 30], "prep__cat__max_categories": [2, 3]}
    return RandomizedSearchCV(
        inner,
        grid if "colour" in columns else {"model__alpha": [0.1, 30]},
        n_iter=4,
        cv=2,
        random_state=0,
    )


@entry(NUMBERS, masked=NUMBERS)
def with_lambda(columns, without):
    ratio = pre.FunctionTransformer(lambda X: X.assign(ratio=X.iloc[:, 0] / X.iloc[:, 1]))
    return pipe(without, ratio=ratio, model=lm.Ridge())


class DoublesFirstColumnInPlace(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X[:, 0] *= 2
        return X


@entry(NUMBERS, masked=NUMBERS)
def own_transformer(columns, without):
    return pipe(
        without - {"scale"},
        scale=pre.FunctionTransformer(np.array) if "scale" in without else pre.StandardScaler(),
        double=DoublesFirstColumnInPlace(),
        centre=pre.MaxAbsScaler(),
        model=lm.Ridge(),
    )


class FirstTwoColumns(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = lm.Ridge().fit(np.asarray(X)[:, :2], y)
        return self

    def predict(self, X):
        return self.inner_.predict(np.asarray(X)[:, :2])


@entry(NUMBERS, masked=NUMBERS)
def own_estimator(columns, without):
    return FirstTwoColumns()


@entry(NUMBERS)
def constrained_boosting(columns, without):
    signs = [{"a": 1, "b": -1}.get(name, 0) for name in columns]
    return ens.HistGradientBoostingRegressor(
        max_iter=8,
        monotonic_cst=signs,
        categorical_features=positions(columns, "d") or None,
        random_state=0,
    )


@entry(NUMBERS)
def categorical_boosting(columns, without):
    return ens.HistGradientBoostingRegressor(
        max_iter=8, categorical_features=among(columns, "d") or None, random_state=0
    )


@entry(NUMBERS, masked=NUMBERS)
def categories_behind_a_transformer(columns, without):
    model = ens.HistGradientBoostingRegressor(max_iter=8, categorical_features=[2], random_state=0)
    return pipe(without, impute=SimpleImputer(), model=model)


@entry(NUMBERS)
def forest(columns, without):
    return ens.RandomForestRegressor(5, max_features=0.5, random_state=4)


@entry(NUMBERS)
def light_gbm(columns, without):
    return LGBMRegressor(n_estimators=8, random_state=0, verbose=-1, n_jobs=1)


@entry(NUMBERS, classify=True)
def light_gbm_classifier(columns, without):
    return LGBMClassifier(n_estimators=8, random_state=0, verbose=-1, n_jobs=1)


@entry(NUMBERS)
def xgboost(columns, without):
    return XGBRegressor(
        n_estimators=5,
        monotone_constraints=dict.fromkeys(among(columns, "b"), -1) or None,
        random_state=0,
        n_jobs=1,
    )


@entry(NUMBERS)
def own_stages(columns, without):
    steps = {"trim": Clip(among(columns, "a"), quantiles=(0.1, 0.9))}
    if {"a", "b"} <= set(columns) and "product" not in without:
        steps["product"] = Derive("product", "a * b")
        if "d" in columns:
            steps["relative"] = Condition("relative", "product", "d")
    return pipe(without, **steps, scale=pre.StandardScaler(), model=lm.Ridge())


@entry(NUMBERS, masked=NUMBERS)
def constraints_behind_a_reordering(columns, without):
    scale = "passthrough" if without else pre.StandardScaler()
    prep = ColumnTransformer([("scale", scale, ["b"])], remainder="passthrough")
    signs = [1, *({"a": -1}.get(name, 0) for name in columns if name != "b")]
    model = ens.HistGradientBoostingRegressor(max_iter=8, monotonic_cst=signs)
    return Pipeline([("prep", prep), ("model", model)])


@entry(NUMBERS, masked=NUMBERS)
def one_length_scale_for_each_column(columns, without):
    kernel = kernels.RBF([{"a": 1, "b": 5}.get(name, 2) for name in columns])
    return GaussianProcessRegressor(kernel, alpha=1, optimizer=None, normalize_y=True)


@entry(NUMBERS)
def winsorizer(columns, without):
    return pipe(without, trim=Winsorizer(fold=1, tail="both"), model=lm.Ridge())


@entry(NUMBERS, classify=True)
def resampled(columns, without):
    steps = pipe(without, scale=pre.MinMaxScaler(), sample=TomekLinks(sampling_strategy="all"))
    return SamplingPipeline([*steps.steps, ("model", lm.LogisticRegression())])
