"""The `model` section of the config."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ablative.common.errors import suggestion
from ablative.config.section import Names, Section
from ablative.config.values import Value

PRESETS = (
    *("linear", "ridge", "lasso", "sgd", "neighbors", "svm", "mlp", "forest", "boosting"),
    *("xgboost", "lightgbm", "poisson"),
)
DROP = "drop"  # scikit-learn's word for a branch that gives no columns
PRESET_STAGES = ("prepare", "model", "target_transform")


def check_step_name(name: str) -> None:
    if not name or "__" in name or name.endswith("_"):
        raise ValueError(
            f"the name '{name}' must not be empty, hold '__' or end in '_'. Rename it."
        )


class EstimatorSpec(Section):
    shorthand = "preset"

    preset: str | None = Field(None, description=f"{', '.join(PRESETS[:-1])} or {PRESETS[-1]}.")
    class_path: str | None = Field(default=None, alias="class")
    """The import path of a scikit-learn class."""
    params: dict[str, Value] = {}
    """Its parameters, or the preset's. A value may itself be `{class, params}`."""
    vote: dict[str, "EstimatorSpec"] | None = None
    """Members by name, whose predictions are averaged."""
    weights: list[float] | None = None
    """The vote's weights, one for each member."""
    stack: dict[str, "EstimatorSpec"] | None = None
    """Members by name, whose predictions feed a final estimator."""
    final: "EstimatorSpec | None" = None
    """The stack's final estimator. Without it, scikit-learn's default."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.given("preset", "class_path", "vote", "stack")) != 1:
            raise ValueError("give exactly one of preset, class, vote and stack.")
        if self.preset is not None and self.preset not in PRESETS:
            raise ValueError(
                f"'{self.preset}' is no preset. {suggestion(self.preset, PRESETS)} Any other "
                "estimator goes by its path, as in {class: sklearn.svm.SVR}."
            )
        if {} in (self.vote, self.stack):
            raise ValueError("a vote or stack needs at least one member.")
        if self.weights is not None and len(self.weights) != len(self.vote or {}):
            raise ValueError("weights needs a vote, and one number for each of its members.")
        if self.final and not self.stack:
            raise ValueError("final belongs to a stack. Remove it, or use stack.")
        for name in self.members:
            check_step_name(name)
        return self

    @property
    def members(self) -> dict[str, "EstimatorSpec"]:
        return self.vote or self.stack or {}


class ClipSpec(Section):
    columns: Names
    """The columns to clip, in place."""
    low: float | None = None
    """The lower bound."""
    high: float | None = None
    """The upper bound."""
    quantiles: tuple[float, float] | None = None
    """Take both bounds from the training rows instead, such as `[0.01, 0.99]`."""

    @model_validator(mode="after")
    def _bounds(self) -> Self:
        if bool(self.given("low", "high")) == bool(self.quantiles):
            raise ValueError("give either fixed bounds (low, high) or quantiles.")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high. Swap them.")
        if self.quantiles and not 0 <= self.quantiles[0] < self.quantiles[1] <= 1:
            raise ValueError("quantiles must be two rising numbers from 0 to 1.")
        return self


class ConditionSpec(Section):
    column: str
    """The column of numbers to centre."""
    given_column: str = Field(alias="given")
    """The column within whose values (ten quantile bins, if numeric) the mean is taken."""


class StageSpec(Section):
    name: str
    """The stage's name, and that of the column which `derive` or `condition` appends."""
    clip: ClipSpec | None = None
    """Limit columns to bounds."""
    derive: str | None = None
    """An arithmetic expression over columns. Put an awkward name in backticks."""
    condition: ConditionSpec | None = None
    """One column less its training mean given another."""
    class_path: str | None = Field(default=None, alias="class")
    """The import path of a transformer. It runs after `prepare`, so it sees numbers only."""
    params: dict[str, Value] = {}
    """That transformer's parameters."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        check_step_name(self.name)
        if len(self.given("clip", "derive", "condition", "class_path")) != 1:
            raise ValueError("give exactly one of clip, derive, condition and class.")
        if self.params and not self.class_path:
            raise ValueError("params belongs to a class. Remove it.")
        return self


class ModelSpec(Section):
    source: str | None = None
    """`model.py:build`, `package.module:name` or `fitted.joblib`. Also as `model: ...`."""
    stages: list[StageSpec] = []
    """Stages before the estimator, in order. Those with `class` come last."""
    estimator: EstimatorSpec = Field(
        default_factory=lambda: EstimatorSpec.model_validate("boosting")
    )
    """A preset, `{class, params}`, vote or stack. Also as `model: ...`. Default: boosting."""
    target_transform: Literal["log", "log1p", "sqrt", "standardize"] | None = None
    """Fit on the transformed target. Errors are still in the target's own units."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"source" if set(given) & set(":./") else "estimator": given}
        if isinstance(given, dict) and given.keys() & {"preset", "class", "vote", "stack"}:
            return {"estimator": given}
        return given

    @model_validator(mode="after")
    def _stages_fit_together(self) -> Self:
        if self.source and (
            self.stages or self.target_transform or self.estimator.preset != "boosting"
        ):
            raise ValueError("source is a whole model. Remove the other keys.")
        taken = set(PRESET_STAGES)
        for before, stage in zip([None, *self.stages], self.stages, strict=False):
            if stage.name in taken:
                raise ValueError(f"the stage name '{stage.name}' is taken. Rename it.")
            if before and before.class_path and not stage.class_path:
                raise ValueError(
                    f"'{stage.name}' reads columns by name. Put it before '{before.name}'."
                )
            taken.add(stage.name)
        return self
