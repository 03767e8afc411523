"""Making a study of the user's training code."""

import re
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ablative.analyses.ladder import Rung
from ablative.backends.experiment.backend import ExperimentBackend
from ablative.backends.experiment.code import Code, Command, NamedFunction
from ablative.backends.experiment.study import ExperimentStudy, Trial
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.backends.sklearn.parts.parameters import ADDRESS
from ablative.backends.sklearn.parts.settings import SEED_NAME, THREADS_NAME
from ablative.common.errors import InputError, suggestion
from ablative.config.experiment import SEED
from ablative.config.load import model_file
from ablative.config.schema import FOR_EXPERIMENTS, ExperimentOptions
from ablative.data.splits import Design, Split, Structure
from ablative.engine.variant import DEFAULT, Setting, Variant
from ablative.records.experiment import AcrossValue
from ablative.records.scores import ByMetric, Contribution, Resources
from ablative.records.serialising import heading
from ablative.report.wording import shortened
from ablative.runtime.provenance import digest
from ablative.runtime.registry import ANALYSES
from ablative.stats.losses import Truth

LONGEST_VALUE = 80
HOW_IT_RUNS = re.compile(rf"{SEED_NAME.pattern}|{THREADS_NAME.pattern}|verbos\w*|silent|device")
ONE_ROW = np.zeros(1, dtype=int)  # stands for the examples, of which only the code knows


def code_of(options: ExperimentOptions, home: Path) -> Code:
    spec = options.experiment
    if spec.function is None:
        return Command(spec.command or [], home)
    if (file := model_file(spec.function)) and not file.is_file():
        raise InputError(
            f"experiment.function: there is no file {file}. Paths are relative to the config file."
        )
    return NamedFunction(spec.function, home)


def study_from_experiment(options: ExperimentOptions, code: Code) -> ExperimentStudy:
    seeds, spec = options.seeds, options.experiment
    params = {name: value for name, value in spec.params.items() if name not in spec.across}
    return ExperimentStudy(
        make_backend=ExperimentBackend,
        X=pd.DataFrame(index=ONE_ROW),
        names=[],
        y=ONE_ROW,
        truth=Truth(np.zeros((1, len(options.metrics))), options.metric_headings, None),
        design=Design(_trials(options), Structure(), f"{len(seeds)} seeds"),
        options=options,
        stages=[],
        row_numbers=ONE_ROW,
        settings=_settings(options, code),
        code=code,
        params=params,
        shown_params={name: shown(value) for name, value in params.items()},
    )


def shown(value: Any) -> str:
    """A value for people, which is the same in every process."""
    text = getattr(value, "__name__", None) or ADDRESS.sub("", repr(value))
    return shortened(str(text), LONGEST_VALUE)


def described(value: Any) -> str:
    """A value for keys, by its content."""
    found = Fingerprint(value)
    return digest(found.digest, found.outer_values())


def _trials(options: ExperimentOptions) -> list[Split]:
    across, trials = options.experiment.across, list[Split]()
    for key, values in across.items():
        if len({str(as_cell(value)) for value in values}) < len(values):
            raise InputError(f"experiment.across.{key}: two values look alike. Give them names.")
    for combination in product(*across.values()):
        own = dict(zip(across, combination, strict=True))
        cells = {_column(key, options): as_cell(value) for key, value in own.items()}
        description = described(dict(sorted(own.items())))
        trials += [
            Trial(ONE_ROW, ONE_ROW, seed, across=own, shown=cells, description=description)
            for seed in options.seeds
        ]
    return trials


def as_cell(value: Any) -> AcrossValue:
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else shown(value)


def _column(key: str, options: ExperimentOptions) -> str:
    """The heading of an `across` key, which must differ from those of the tables' own columns."""
    records = Contribution, ByMetric, Resources, Rung
    metric = options.metric_headings[0]
    names = [field.name for record in records for field in fields(record)]
    names += [
        name for entry in ANALYSES if entry.key in FOR_EXPERIMENTS for name in entry.load().COLUMNS
    ]
    return f"across_{key}" if key in {heading(name, metric) for name in names} else key


def _differ(one: Any, other: Any) -> bool:
    """A config has no tuples, and may well say 0 for 0.0."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) != len(other) or any(map(_differ, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return one != other
    return described(one) != described(other)


def _settings(options: ExperimentOptions, code: Code) -> dict[str, Variant]:
    spec, asked = options.experiment, options.ablate.settings
    defaults = cache(code.defaults)  # it may take a process, and the import of a large library

    def setting(part: str, name: str, value: Any) -> Setting:
        key = f"ablate.settings.{part}"
        if name == SEED or name in spec.across:
            raise InputError(f"{key}: '{name}' is set by 'seeds' or 'across', so it cannot change.")
        known: Mapping[str, Any] = spec.params if name in spec.params else defaults()
        if name not in known:
            choices = suggestion(name, [*spec.params, *defaults()])
            raise InputError(f"{key}: there is no parameter '{name}' in params. {choices}")
        if isinstance(value, str) and value == DEFAULT:
            if name in defaults():
                value = defaults()[name]
            elif not isinstance(known[name], str):  # among texts, "default" may be one more
                raise InputError(f"{key}: '{name}' has no default that is known. Give it a value.")
        return Setting(
            name, described(value), value, f"{name}: {shown(known[name])} → {shown(value)}"
        )

    if not isinstance(asked, dict):
        shared = [name for name in spec.params if name in defaults() and name not in spec.across]
        switches = (name for name in shared if not HOW_IT_RUNS.fullmatch(name))
        changed = [name for name in switches if _differ(spec.params[name], defaults()[name])]
        if not (asked := {name: {name: DEFAULT} for name in changed}):
            raise InputError(
                "ablate.settings: true takes parameters back to the function's defaults, and none"
                " differs from one. Name the settings, as in {dropout: {dropout: 0}}."
            )
    for part in (part for part, changes in asked.items() if not changes):
        raise InputError(f"ablate.settings.{part} is empty. List its changes.")
    return {
        part: Variant(settings=frozenset(setting(part, *change) for change in changes.items()))
        for part, changes in asked.items()
    }
