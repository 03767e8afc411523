"""The source that some of Ablative's classes and functions need, and no more of it."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from ablative.models.unpacking import OURS

PACKAGE = __name__.partition(".")[0]  # another than OURS where this is itself carried


class Definition(NamedTuple):
    """A statement at the top of a module."""

    line: int
    source: str
    node: ast.stmt


def excerpts(wanted: Iterable[tuple[str, str]]) -> dict[str, str]:
    """By module, the statements that define these names, and whatever those refer to."""
    waiting, seen = list(wanted), set()
    kept: dict[str, set[tuple[int, str]]] = {}
    while waiting:
        module, name = place = waiting.pop()
        if place in seen or name not in _definitions(module):
            continue
        seen.add(place)
        definition = _definitions(module)[name]
        kept.setdefault(module, set()).add((definition.line, definition.source))
        waiting += _references(module, definition.node)
    return {module: "\n".join(text for _, text in sorted(kept[module])) for module in sorted(kept)}


@cache
def source_of(module: str) -> str:
    spec: Any = find_spec(module.replace(OURS, PACKAGE, 1))
    return str(spec.loader.get_source(spec.name))


@cache
def _definitions(module: str) -> dict[str, Definition]:
    source, found = source_of(module), {}
    lines = source.split("\n")
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:  # one at a time, since the others may need more libraries
                alone = type(node)(**{**vars(node), "names": [alias]})
                name = alias.asname or alias.name.partition(".")[0]
                found[name] = Definition(node.lineno, ast.unparse(alone), alone)
            continue
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
        text = "\n".join(lines[first - 1 : node.end_lineno])
        found |= dict.fromkeys(_names_bound(node), Definition(first, text, node))
    return found


def _names_bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [])
    return [name.id for each in targets for name in ast.walk(each) if isinstance(name, ast.Name)]


def _references(module: str, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """Each module and name that it may use. Some are local names, or no one's."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield module, node.id
        elif origin := _our_origin(node):
            yield from ((origin, alias.name) for alias in vars(node)["names"])
        elif isinstance(node, ast.Attribute) and (inner := _module_meant(node.value, module)):
            yield inner, node.attr


def _our_origin(node: ast.AST) -> str | None:
    """The module of Ablative's that a statement imports from, if it does."""
    is_ours = isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] == OURS
    return vars(node)["module"] if is_ours else None


def _module_meant(value: ast.expr, module: str) -> str | None:
    """The module of Ablative's that an expression in another stands for, if any."""
    definition = _definitions(module).get(value.id) if isinstance(value, ast.Name) else None
    if definition is None or not (origin := _our_origin(definition.node)):
        return None
    imported = vars(definition.node)["names"][0].name
    return None if imported in _definitions(origin) else f"{origin}.{imported}"
