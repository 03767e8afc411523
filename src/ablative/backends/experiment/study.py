"""A study of the user's training code. Its splits are seeds, and its predictions are scores."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

from ablative.backends.experiment.code import Code, Failure
from ablative.backends.experiment.scores import of_metrics, sizes_of
from ablative.common.arrays import Array
from ablative.common.errors import FitError, listing
from ablative.config.experiment import SEED_LIMIT
from ablative.config.schema import ExperimentOptions
from ablative.data.splits import Design, Split
from ablative.engine.study import Study
from ablative.engine.variant import Fit, Variant
from ablative.records.experiment import AcrossValue
from ablative.stats.metrics.base import Metric
from ablative.stats.seeds import reported_metrics

# It surrounds a run, is given the texts that may name files, and is told what the run imported.
Guard = Callable[[list[str]], AbstractContextManager[list[str]]]

FEWEST_EXAMPLES = 5  # so that [loss, accuracy] is not averaged


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial(Split):
    """One seed, which is its `number`, with one combination of the `across` values."""

    across: Mapping[str, Any]
    shown: dict[str, AcrossValue]  # the same, by their columns
    description: str  # stands for them in keys

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(f"{self.number} {self.description}".encode()).digest()


@dataclass(frozen=True, kw_only=True)
class ExperimentStudy(Study):
    options: ExperimentOptions
    code: Code
    params: Mapping[str, Any]  # H0's
    shown_params: dict[str, str]
    guard: Guard | None = None
    sizes: list[int] = field(default_factory=list)  # of H0's scores by each metric, once known

    @property
    def is_experiment(self) -> bool:
        return True

    @property
    def combinations(self) -> int:
        return self.options.experiment.combinations

    @cached_property
    def metrics(self) -> list[Metric]:
        return reported_metrics(self.options.metric_headings, self.options.experiment.directions)

    def search_design(self, rows: Array) -> Design:
        """As many seeds again: those that follow the study's own."""
        seeds = self.options.seeds
        following = (n % SEED_LIMIT for n in count(max(seeds) + 1))
        other = dict(zip(seeds, (n for n in following if n not in seeds), strict=False))
        trials = [replace(trial, number=other[trial.number]) for trial in self.design.splits]
        return replace(self.design, splits=trials)

    def as_scored(self, split: Split, variant: Variant, fit: Fit) -> Fit:
        assert isinstance(split, Trial)
        try:
            fit = of_metrics(fit, self.options.metrics)
            for name, size, due in zip(fit.names, sizes_of(fit), self.sizes, strict=False):
                if size != due:
                    raise Failure(
                        f"it gave {size:,} scores for '{name}', and H0's first seed gave {due:,}."
                        " Every run must score the same examples, in the same order."
                    )
            if few := [size for size in sizes_of(fit) if 1 < size < FEWEST_EXAMPLES]:
                raise Failure(
                    f"it gave a list of {few[0]}, too few to be the scores of test examples. If"
                    " they are different metrics, return a dict of them by name."
                )
        except Failure as failure:
            raise FitError(self.failure_message(split, variant, failure)) from None
        return fit

    def describe(self, trial: Trial, variant: Variant) -> str:
        names = [name for name, own in self.settings.items() if own.settings <= variant.settings]
        changes = "; ".join(sorted(setting.label for setting in variant.settings))
        who = f"The variant {listing(names)} ({changes})" if variant else "The full model (H0)"
        return who + "".join(f", {key}={value}" for key, value in trial.shown.items())

    def failure_message(self, trial: Trial, variant: Variant, failure: Failure) -> str:
        return f"{self.describe(trial, variant)} failed with seed {trial.number}: {failure}"
