"""Loading a model that carries the source of Ablative's classes in it.

The model's file holds this module as text, and runs it. So it imports only the standard library.
"""

import hashlib
import io
import pickle
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

OURS = "ablative"


class CarriedPackage:
    """Imports the carried modules under a name of their own, which no real package has."""

    def __init__(self, sources: dict[str, str]) -> None:
        digest = hashlib.sha256(repr(sources).encode()).hexdigest()
        self.name, self._sources = f"_simplified_{digest[:16]}", sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self.name:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def get_source(self, name: str) -> str:
        return self._sources.get(name.replace(self.name, OURS, 1), "")

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes the usual empty one."""

    def exec_module(self, module: ModuleType) -> None:
        source = self.get_source(module.__name__)
        source = re.sub(rf"(?m)^( *)from {OURS}\b", rf"\1from {self.name}", source)
        exec(compile(source, f"<{module.__name__}>", "exec"), vars(module))


def unpack(version: str, sources: dict[str, str], packed_as: str, pickled: bytes) -> Any:
    """A program that uses the same version of Ablative gets its classes, and so can audit them."""
    package = OURS
    if getattr(sys.modules.get(OURS), "__version__", None) != version:
        carried = CarriedPackage(sources)
        package = carried.name
        if package not in sys.modules:
            sys.meta_path.insert(0, carried)

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            top, dot, rest = module.partition(".")
            return super().find_class(package + dot + rest if top == packed_as else module, name)

    kind, state = Unpickler(io.BytesIO(pickled)).load()
    model = object.__new__(kind)
    vars(model).update(state)
    return model
