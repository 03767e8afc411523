"""The keys that describe an experiment: the user's own training code, in place of a table."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from ablative.common.errors import suggestion
from ablative.config.section import Names, Section, as_list
from ablative.config.values import Value
from ablative.records.experiment import MOST_SEEDS
from ablative.records.serialising import names_code

SEED, OUTPUT = "seed", "output"  # the placeholders that Ablative fills in itself
PLACEHOLDER = re.compile(r"\{(\{[\w.-]+\})\}|\{([\w.-]+)\}")  # doubled braces stand for themselves
SEED_LIMIT = 2**32  # numpy's
Seed = Annotated[int, Field(ge=0, lt=SEED_LIMIT)]


def _arguments(given: Any) -> Any:
    if not isinstance(given, list | tuple):
        raise ValueError("it runs without a shell, so write a list: [python, train.py, ...].")
    if any(isinstance(argument, dict) for argument in given):
        raise ValueError('put each placeholder in quotes, as in "{seed}".')
    if any(argument is None or isinstance(argument, bool) for argument in given):
        raise ValueError('put true, false and null in quotes, as in "true".')
    return [str(one) if isinstance(one, Path) else one for one in given]


class ExperimentSpec(Section):
    function: str | None = None
    """`train.py:train` or `package.module:train`. It is called as `train(seed=..., **params)`."""
    command: Annotated[list[str], BeforeValidator(_arguments), Field(min_length=1)] | None = None
    """In place of `function`: a program and its arguments, with `{seed}`, `{output}` and `{NAME}`
    for each parameter. It writes its result to `{output}` as JSON."""
    params: dict[str, Value] = {}
    """H0's parameters."""
    seeds: Annotated[int, Field(ge=2, le=MOST_SEEDS)] | list[Seed] = 5
    """How many seeds, counting up from `seed`, or a list of them."""
    metric: Names = Field(default=["score"], min_length=1)
    """The result's name, or its key in a dict. Of a list, the first decides."""
    higher_is_better: StrictBool | list[StrictBool]
    """True for an accuracy, false for a loss. A list has one for each metric."""
    across: dict[str, Annotated[list[Value], Field(min_length=1)]] = {}
    """Parameters for each of whose values, in every combination, the whole study is run."""
    watch: Annotated[list[Path], BeforeValidator(as_list)] = []
    """More files and folders whose change makes the results stale."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.given("function", "command")) != 1:
            raise ValueError("give either function or command.")
        if self.function and not names_code(self.function):
            raise ValueError("function needs a file or module and a name, as in train.py:train.")
        if isinstance(self.seeds, list) and not 2 <= len(self.seeds) == len(set(self.seeds)):
            raise ValueError("seeds needs at least two, and none twice.")
        if len(set(filter(None, self.metric))) < len(self.metric):
            raise ValueError("each metric needs a name of its own.")
        if len(self.directions) != len(self.metric):
            raise ValueError("higher_is_better needs a list with true or false for each metric.")
        for key, values in self.across.items():
            if len(set(map(str, values))) < len(values):
                raise ValueError(f"across.{key} has a value twice.")
        if SEED in self.params | self.across:
            raise ValueError("Ablative gives each run its seed. Set 'seeds', not a parameter.")
        if self.command:
            self._check_placeholders()
        return self

    def _check_placeholders(self) -> None:
        given = [*self.params, *self.across]
        if OUTPUT in given:
            raise ValueError("Ablative fills in {output}. Give your parameter another name.")
        if OUTPUT not in self.placeholders:
            raise ValueError('the command needs "{output}", the file to write its result to.')
        for name in sorted(self.placeholders - {SEED, OUTPUT, *given}):
            raise ValueError(
                f"the command has {{{name}}}, which params lacks. {suggestion(name, given)} For"
                f" the braces themselves, write {{{{{name}}}}}."
            )
        for name in (name for name in given if name not in self.placeholders):
            raise ValueError(f"the command has no {{{name}}}, so that parameter would do nothing.")

    @property
    def placeholders(self) -> set[str]:
        found = (PLACEHOLDER.findall(argument) for argument in self.command or [])
        return {name for matches in found for _, name in matches if name}

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self.across.values()))

    @property
    def directions(self) -> list[bool]:
        """For each metric, whether higher is better."""
        given = self.higher_is_better
        return given if isinstance(given, list) else [given]
