"""Every key of the config. The JSON Schema and the reference page are generated from this."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from ablative.config.experiment import ExperimentSpec
from ablative.config.model import EstimatorSpec, ModelSpec
from ablative.config.section import Names, Section, as_list
from ablative.config.shares import SharesSpec
from ablative.config.values import Value
from ablative.records.serialising import metric_heading, own_heading

Cell = str | bool | int | float
MOST_REPEATS = 100


def _valid_tolerance(value: Any) -> str | float:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(
            f"'{value}' is no tolerance. Write auto, a share such as 1%, or a number from 0 up."
        )
    return f"{number:g}%" if "%" in str(value) else number


class DataSpec(Section):
    shorthand = "path"

    path: Path
    """csv, tsv, txt or data (also .gz or .zip), parquet, xlsx, xls or ods. Also as `data: ...`."""
    test_path: Path | None = None
    """A separate test table with the same columns. It replaces `split`."""
    missing: Annotated[list[Cell], BeforeValidator(as_list)] = []
    """More values that mean missing, in every column."""
    categorical: Names = []
    """Columns to treat as categories, whatever they look like."""
    sep: str | None = None
    """The separator: one character, or `whitespace`. Detected unless given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected unless given."""
    thousands: str | None = Field(default=None, min_length=1, max_length=1)
    """The thousands mark. Detected unless given."""
    encoding: str | None = None
    """The text encoding. Detected unless given."""
    sheet: StrictInt | str | None = None
    """The sheet's name, or its position from 0. Otherwise the one that holds the target."""
    skip_rows: int = Field(default=0, ge=0)
    """Lines to pass over before looking for the header."""
    header: StrictInt | bool | list[str] = True
    """True: the first row that holds the target's name. Or that row's position from 0; or, for a
    file without one, a list of names, or false for `column_1`, `column_2` and so on."""
    date_format: str | None = None
    """A `strftime` pattern such as `%d/%m/%Y`. Detected unless given."""


class SplitSpec(Section):
    folds: Annotated[int, Field(ge=2)] | Literal["loo"] | None = None
    """The number of folds, 5 unless given. `loo` is leave-one-out."""
    repeats: int | None = Field(default=None, ge=1, le=MOST_REPEATS)
    """3 for shuffled folds under 5,000 rows, 5 for a holdout whose model is random, else 1."""
    test_fraction: float | None = Field(default=None, gt=0, lt=1)
    """One holdout of this share of the rows (or groups; the latest rows with `time`)."""
    column: str | None = None
    """Each of its values, in sorted order, is one test fold."""
    test: Cell | None = None
    """With `column`: one holdout, of the rows with this value."""
    group: str | None = None
    """A column whose groups stay on one side."""
    time: str | None = None
    """A column of dates or numbers. Folds expand, and always train on earlier rows."""
    gap: int = Field(default=0, ge=0)
    """With `time`: how many timestamps to leave out between training and test rows."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if not isinstance(given, dict | cls):
            raise ValueError("write it with its key, such as {folds: 10} or {test_fraction: 0.2}.")
        return given

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        for keys in (
            ("column", "folds", "test_fraction"),
            ("column", "time"),
            ("group", "time"),
        ):
            if len(clash := self.given(*keys)) > 1:
                raise ValueError(f"{' and '.join(clash)} do not go together. Keep one.")
        if self.test is not None and self.column is None:
            raise ValueError("test needs column, to say where to look for that value.")
        if self.gap and self.time is None:
            raise ValueError("gap needs time. Add it, or remove gap.")
        if self.folds == "loo" and self.given("time", "repeats"):
            raise ValueError("folds: loo goes with neither time nor repeats.")
        return self


class Replacement(Section):
    stage: str
    """The stage or member to swap, or `estimator` for the final estimator."""
    substitute: Literal["drop"] | EstimatorSpec = Field(alias="with")
    """What takes its place. `drop` leaves out a `ColumnTransformer` branch and its output."""


class AblateSpec(Section):
    features: bool | Names = True
    """Drop each feature, or only these. An experiment has none."""
    groups: dict[str, Names] = {}
    """Named sets of parts to remove together."""
    stages: bool | Names = True
    """Drop each stage and ensemble member, or only these."""
    redundancy: bool = True
    """Also drop associated features together, and all that look dispensable together."""
    replace: dict[str, Replacement] = {}
    """Named swaps of a stage for a simpler one."""
    settings: bool | dict[str, dict[str, Value]] = False
    """Named changes to H0's parameters. `default` takes one back to its default. True does that
    to each hyperparameter that differs from it. An estimator is written `{class, params}`."""
    shares: bool | SharesSpec = False
    """Divide H0's lead over the mean model among the parts, so that it adds up."""
    pairs: bool | list[Annotated[Names, Field(min_length=2, max_length=2)]] = False
    """Ask whether these pairs of parts are substitutes or complements. True: the leading parts,
    and the associated ones."""
    ladder: bool | Names = False
    """Remove parts cumulatively in this order. True: least useful first."""
    sources: str | None = None
    """A column that says where each row came from. Train without each of its values."""
    sizes: bool | list[Annotated[float, Field(gt=0, le=1)]] = False
    """Train on these fractions of the training rows. True: seven log-spaced ones."""


class SimplifySpec(Section):
    keep: Names = []
    """Parts that the search may not remove."""


class RequireSpec(Section):
    needed: Names = []
    """Parts that must be shown `needed` or `required`."""
    not_needed: Names = []
    """Parts that must be shown dispensable, together."""


class ClusterSpec(Section):
    batch_minutes: float = Field(default=10, gt=0)
    """The work that one cluster job should hold."""
    batches: int | None = Field(default=None, ge=1, le=2000)
    """A fixed number of batches for each kind of variant, in place of `batch_minutes`."""
    partition: str | None = None
    """The Slurm partition."""
    account: str | None = None
    """The Slurm account."""
    gpus: int = Field(default=0, ge=0)
    """GPUs for each job. Local jobs get their own through `CUDA_VISIBLE_DEVICES`."""
    memory_mb: int | None = Field(default=None, gt=0)
    """The memory that each cluster job asks for. Otherwise it follows what H0 took."""
    minutes: int | None = Field(default=None, gt=0)
    """The time limit of each cluster job. Otherwise it follows what H0 took."""


class Options(Section):
    """The keys that the Python API shares with the config file."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the splits, and every `random_state` that the model leaves unset. For an experiment
    it is the first seed."""
    metric: str | Annotated[list[str], Field(min_length=1)] = "rms"
    """What deltas and verdicts are about. Built in are `rms`, `mse`, `mae`, `r2`,
    `poisson_deviance`, `gamma_deviance`, `tweedie_deviance(POWER)`, `pinball_loss(QUANTILE)`,
    `log_loss`, `error_rate`, `accuracy`, `balanced_accuracy`, `f1`, `precision`, `recall`, `auc`
    and `average_precision`. A scikit-learn scorer's name or `metrics.py:name` works too. Of a
    list, the first decides. See [Metrics](metrics.md)."""
    tolerance: Annotated[str | float, BeforeValidator(_valid_tolerance)] = "auto"
    """The loss that does not matter: a share of H0's distance from a perfect score, or a number in
    the metric's units. Auto is the smaller of 1% of that distance and 5% of H0's lead over
    predicting the mean. An experiment has [its own rule](experiments.md#the-intervals)."""
    recalibrate: bool | Literal["auto"] = "auto"
    """Shift each model's log-odds so that its mean probabilities are the class rates. Auto does so
    when H0's are off by enough to matter, as with class weights or resampling."""
    familywise: bool = False
    """Widen the intervals so that all of them hold at once."""
    ablate: AblateSpec = Field(default_factory=AblateSpec)
    """What to take away."""
    costs: dict[str, Annotated[float, Field(ge=0)]] = {}
    """The cost of gathering a feature or a whole group, or of keeping any other part."""
    simplify: bool | SimplifySpec = False
    """Search for the cheapest model within the tolerance, and confirm it."""
    compress: bool = False
    """Search for a small set of training rows that rebuilds the model."""
    segments: Names = []
    """Columns within whose values every variant is scored. They need not be features."""
    protected: Names = []
    """Columns whose proxies to look for among the features. Each is also a segment."""
    require: RequireSpec = Field(default_factory=RequireSpec)
    """The rules of `ablative gate`."""
    shortcuts: bool = True
    """False: every variant is a plain refit."""
    threads: int = Field(default=1, ge=1)
    """Threads for one fit. Above 1, results may differ in their last digits between runs."""

    @property
    def metrics(self) -> list[str]:
        return [self.metric] if isinstance(self.metric, str) else self.metric

    @property
    def metric_headings(self) -> list[str]:
        return list(map(metric_heading, self.metrics))

    @property
    def keep(self) -> list[str]:
        return self.simplify.keep if isinstance(self.simplify, SimplifySpec) else []


class Inputs(Section):
    data: DataSpec
    """The table. Paths are relative to the config file."""
    target: Names = Field(min_length=1)
    """The column to predict, or several."""
    task: Literal["auto", "regression", "classification"] = "auto"
    """Auto follows your own estimator. For a preset, text, booleans or two values are classes."""
    features: Names | None = None
    """The columns that H0 sees. Otherwise every column that has no other role."""
    ignore: Names = []
    """Columns to leave out."""
    weights: str | None = None
    """A column of row weights, used in fitting and in scoring."""
    model: ModelSpec = Field(default_factory=ModelSpec)
    """H0."""
    fit_params: dict[str, Value] = {}
    """[Other arguments of its `fit`](fitting.md#other-arguments-of-fit). A value for each row is
    `{column: NAME}`, and an object is `{class, params}`."""
    split: SplitSpec = Field(default_factory=SplitSpec)
    """How rows are divided for training and testing."""

    @property
    def fit_columns(self) -> dict[str, str]:
        """The columns that `fit_params` names, by argument."""
        return {
            key: str(value["column"])
            for key, value in self.fit_params.items()
            if isinstance(value, dict) and value.keys() == {"column"}
        }


class Running(Section):
    """The keys of every config file that say nothing of what is trained."""

    cluster: ClusterSpec = Field(default_factory=ClusterSpec)
    """Scheduling. Nothing here changes a result."""
    purpose: str | None = None
    """What the study is for. The report shows it."""
    reviewer: str | None = None
    """Who answers for it. The report shows it."""
    output: Path = Path("results")
    """The results folder."""
    home: Path | None = None
    """The folder in which your code runs and is looked for. The config's own unless given."""

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Config(Running, Options, Inputs):
    @model_validator(mode="after")
    def _test_table_replaces_split(self) -> Self:
        clash = self.split.given("folds", "test_fraction", "column", "time")
        if self.data.test_path and clash:
            raise ValueError(f"data.test_path replaces split.{clash[0]}. Keep one.")
        return self


# The options that need no table. An experiment refuses every other one.
FOR_EXPERIMENTS = frozenset(
    {"seed", "tolerance", "familywise", "ablate", "require", "costs", "shortcuts", "threads"}
    | {"ablate.settings", "ablate.groups", "ablate.ladder", "ablate.redundancy"}
    | {"ablate.shares", "ablate.pairs", "simplify"}
)
NO_TABLE = {"features": False, "stages": False}


class ExperimentOptions(Options):
    experiment: ExperimentSpec
    """[Your own training code](experiments.md), in place of `data`, `target` and `model`."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(ablate := given.get("ablate") or {}, dict):
            return given | {"ablate": NO_TABLE | ablate}
        return given

    @classmethod
    def _advice(cls, key: str, keys: list[str]) -> str:
        if key in Inputs.model_fields:
            return "An experiment loads its own data and builds its own model. Remove it."
        return super()._advice(key, keys)

    @model_validator(mode="after")
    def _needs_no_table(self) -> Self:
        usual = Options(ablate=AblateSpec.model_validate(NO_TABLE))
        if self.metric != usual.metric:
            raise ValueError("metric belongs under 'experiment', beside higher_is_better.")
        changed = [key for key, value in usual if getattr(self, key) != value]
        changed += [f"ablate.{k}" for k, value in usual.ablate if getattr(self.ablate, k) != value]
        for key in (key for key in changed if key not in FOR_EXPERIMENTS):
            raise ValueError(f"{key} needs a table and a model, which an experiment lacks.")
        if not self.ablate.settings:
            raise ValueError("name what to ablate, as in 'settings: {dropout: {dropout: 0}}'.")
        return self

    @property
    def metrics(self) -> list[str]:
        return self.experiment.metric

    @property
    def metric_headings(self) -> list[str]:
        return list(map(own_heading, self.metrics))

    @property
    def seeds(self) -> list[int]:
        given = self.experiment.seeds
        return given if isinstance(given, list) else list(range(self.seed, self.seed + given))


class ExperimentConfig(Running, ExperimentOptions):
    """A config file that holds `experiment`."""


AnyConfig = Config | ExperimentConfig
