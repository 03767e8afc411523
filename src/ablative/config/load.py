"""From a YAML file to a validated config with absolute paths."""

import json
import os
import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ablative.common.errors import InputError
from ablative.config.schema import FOR_EXPERIMENTS, AnyConfig, Config, ExperimentConfig, Options
from ablative.config.section import Section
from ablative.records.serialising import names_code

S = TypeVar("S", bound=Section)
MAX_CONFIG_BYTES = 5_000_000
MAX_DEPTH = 50
RERUN_OUTPUT = "rerun"
MAX_VALUES = 500_000  # ten for each column of the widest table


class _NamesStayText(SafeConstructor):
    """A column may be called 2024-01-31, and a code 007."""

    def integer_or_code(self, node: ScalarNode) -> Any:
        return node.value if re.fullmatch("0[0-9]+", node.value) else self.construct_yaml_int(node)

    def construct_document(self, node: Node) -> Any:
        _check_expansion(node)
        return super().construct_document(node)


class _TooLarge(Exception):
    """A few lines of aliases can stand for billions of values, or for themselves."""


def _check_expansion(document: Node) -> None:
    """Go through the values as if every alias were written out, stopping at the first limit."""
    waiting, values, characters = [(document, 1)], 1, 0
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, ScalarNode):
            characters += len(node.value)
        else:
            inner = [*chain(*node.value)] if isinstance(node, MappingNode) else node.value
            waiting += [(child, depth + 1) for child in inner]
            values += len(inner)
        if depth > MAX_DEPTH or values > MAX_VALUES or characters > MAX_CONFIG_BYTES:
            raise _TooLarge


_NamesStayText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_NamesStayText.add_constructor("tag:yaml.org,2002:int", _NamesStayText.integer_or_code)


def load_config(path: Path) -> AnyConfig:
    return anchored(written_config(path), path.absolute().parent)


def written_config(path: Path) -> AnyConfig:
    """With its paths as they were written."""
    given = read_yaml(path)
    if not isinstance(given, dict):
        raise InputError(f"{path} must hold keys, at least 'data: TABLE' and 'target: COLUMN'.")
    return config_from(given, f"{path}: ")


def config_from(given: Any, prefix: str = "") -> AnyConfig:
    if isinstance(given, dict) and "experiment" in given:
        return validated(ExperimentConfig, given, prefix)
    return validated(Config, given, prefix)


def validated(section: type[S], given: Any, prefix: str = "") -> S:
    try:
        return section.model_validate(given)
    except ValidationError as failure:
        # Of a union's complaints, the deepest is about the form that the user meant.
        error = max(failure.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
        key = _key_path(error["loc"], given)
        if error["type"] == "missing":
            key = ".".join(
                filter(None, [_key_path(error["loc"][:-1], given), str(error["loc"][-1])])
            )
            raise InputError(f"{prefix}the key '{key}' is missing. Add it.") from None
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "model_type":
            message = "Input should be a mapping of keys"
        if error["type"] != "value_error":
            message = f"{message.replace('Input', 'the value')}, not {error['input']!r:.80}."
        raise InputError(f"{prefix}{key}{': ' if key else ''}{message}") from None


def as_yaml(value: Any) -> str:
    """A value as one line of YAML. That is JSON, but for characters that do not print."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in text)


def model_file(source: str) -> Path | None:
    """The file that `model.py:build` or `fitted.joblib` names; None for a module's name."""
    place, _, name = source.rpartition(":")
    if not (place and name.isidentifier()):
        return Path(source)
    return Path(place) if place.endswith(".py") else None


def with_file_moved(source: str, move: Callable[[Path], object]) -> str:
    if not (file := model_file(source)):
        return source
    name = f":{source.rpartition(':')[2]}" if file.suffix == ".py" and ":" in source else ""
    return f"{move(file)}{name}"


def metric_with_files_moved(metric: str | list[str], move: Callable[[Path], object]) -> Any:
    if isinstance(metric, list):
        return [metric_with_files_moved(one, move) for one in metric]
    return with_file_moved(metric, move) if names_code(metric) else metric


def read_yaml(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _NamesStayText
    yaml.max_depth = MAX_DEPTH
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) <= MAX_CONFIG_BYTES:
            return yaml.load(content)
    except OSError as error:
        raise InputError(
            f"Cannot read the config {path}: {error.strerror}. "
            "'ablative init TABLE --target COLUMN' writes one."
        ) from None
    except DuplicateKeyError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{path}, line {line}: this key is given twice. Keep one.") from None
    except (_TooLarge, MaxDepthExceededError):
        raise InputError(
            f"{path} is nested more than {MAX_DEPTH} deep, or is too large once its aliases "
            "(*name) are written out. Use fewer brackets or aliases."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:  # such as '!!int x', or a nested key
        raise InputError(
            f"{path} is not valid YAML. Save it as UTF-8, indent with plain spaces, and quote "
            f"names that hold punctuation.\n{error}"
        ) from None
    raise InputError(f"{path} is too large for a config. Is it the table? See 'ablative init'.")


def _key_path(location: tuple[int | str, ...], given: Any) -> str:
    """The part of pydantic's location that the user wrote, without its names for union arms."""
    keys = []
    for key in location:
        if (isinstance(given, dict) and key in given) or (
            isinstance(given, list) and isinstance(key, int)
        ):
            keys.append(str(key))
            given = given[key]  # type: ignore[index]
    return ".".join(keys)


def anchored(config: AnyConfig, folder: Path) -> AnyConfig:
    return with_paths_moved(config, lambda path: (folder / path.expanduser()).resolve())


def with_paths_moved(config: AnyConfig, move: Callable[[Path], Path]) -> AnyConfig:
    """The one list of the keys that hold paths."""
    moved: dict[str, object] = {
        "output": move(config.output),
        "home": config.home and move(config.home),
    }
    if isinstance(config, ExperimentConfig):
        spec = config.experiment
        function = spec.function and with_file_moved(spec.function, move)
        watch = list(map(move, spec.watch))
        moved["experiment"] = spec.model_copy(update={"function": function, "watch": watch})
    else:
        data, source = config.data, config.model.source
        paths = {"path": move(data.path), "test_path": data.test_path and move(data.test_path)}
        source = source and with_file_moved(source, move)
        moved["data"] = data.model_copy(update=paths)
        moved["model"] = config.model.model_copy(update={"source": source})
        moved["metric"] = metric_with_files_moved(config.metric, move)
    return config.model_copy(update=moved)


def rerun_text(written: AnyConfig, folder: Path) -> str:
    """A config that, saved in the results folder, runs the same study into a folder beside it.

    Absolute paths and links stay as they were written in `folder`, so that the project can move.
    """
    back = Path(os.path.relpath(folder.resolve(), anchored(written, folder).output))
    again = written.model_copy(update={"home": written.home or Path()})
    again = with_paths_moved(again, lambda path: back / path.expanduser())
    # Defaults too, which a later version may change.
    keys = again.model_dump(mode="json", exclude_none=True) | {"output": RERUN_OUTPUT}
    if isinstance(written, ExperimentConfig):
        for key in Options.model_fields.keys() - FOR_EXPERIMENTS:
            del keys[key]
    lines = [f"# Runs this study again, into the folder '{RERUN_OUTPUT}' beside this file."]
    return "\n".join([*lines, *(f"{key}: {as_yaml(value)}" for key, value in keys.items()), ""])
