"""The files that an experiment's code comes from, as far as they are known before it runs."""

import inspect
import modulefinder
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from ablative.backends.experiment.code import Code, Command, NamedFunction
from ablative.backends.sklearn.watching import is_installed
from ablative.common.errors import InputError
from ablative.config.load import model_file

SCRATCH_FOLDERS = {".ablative", ".git", ".snakemake", "__pycache__"}
PACKAGE_FOLDER = "", "", 5  # how modulefinder describes one


def code_files(code: Code) -> set[Path]:
    """Its Python files, and the local modules that they import."""
    if isinstance(code, Command):
        arguments = code.arguments
        scripts = [path for path in named_files(arguments, code.home) if path.suffix == ".py"]
        modules = [name for flag, name in pairwise(arguments) if flag == "-m"]
        return _with_imports(scripts, modules, [str(code.home)])
    if isinstance(code, NamedFunction):
        if file := model_file(code.source):
            return _with_imports([file], [], code.folders)
        return _with_imports([], [code.source.rpartition(":")[0]], code.folders)
    # The function counts by its own content, so that the script around it may ask for more seeds.
    source = getattr(inspect.getmodule(code.function), "__file__", None)
    own = [path for path in named_files([source or ""], code.home) if not is_installed(path)]
    return _with_imports(own, [], [str(code.home)]) - set(own)


def named_files(texts: Iterable[str], home: Path) -> set[Path]:
    # Unlike Path.is_file, this takes any text.
    return {home / text for text in texts if os.path.isfile(home / text)}  # noqa: PTH113


def watched_files(paths: Sequence[Path], results: Path | None) -> Iterator[Path]:
    for path in map(Path.absolute, paths):
        if not path.exists():
            raise InputError(f"experiment.watch: there is no file or folder {path}.")
        if path.is_file():
            yield path
        for folder, inner, names in os.walk(path, followlinks=True):
            inner[:] = [n for n in inner if n not in SCRATCH_FOLDERS and Path(folder, n) != results]
            yield from (Path(folder, name) for name in names)


def _with_imports(scripts: list[Path], modules: list[str], folders: list[str]) -> set[Path]:
    finder = _Finder([*(str(script.parent) for script in scripts), *folders])
    for script in scripts:
        with suppress(ImportError, SyntaxError):  # running it will say what is wrong
            finder.run_script(str(script))
    for module in modules:
        with suppress(ImportError, SyntaxError):
            finder.import_hook(module)
            finder.import_hook(f"{module}.__main__")
    found = (vars(module).get("__file__") for module in finder.modules.values())
    return {*scripts, *(Path(file) for file in found if file and Path(file).is_file())}


class _Finder(modulefinder.ModuleFinder):
    """Python's own fails on a folder of modules that has no __init__.py."""

    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        try:
            return super().find_module(name, path, parent)
        except AttributeError:
            folders = (Path(folder, name) for folder in path or self.path)
            return None, str(next(filter(Path.is_dir, folders))), PACKAGE_FOLDER

    def load_package(self, fqname: str, pathname: str) -> Any:
        with suppress(ImportError):
            super().load_package(fqname, pathname)
        return self.modules[fqname]
