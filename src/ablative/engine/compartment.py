"""Keeping another study's fits in the same store."""

from typing import Any

from ablative.engine.store import Record, Store, record_key


class Compartment(Store):
    """A store's files, under keys that no other `name` shares."""

    def __init__(self, whole: Store, name: str) -> None:
        self._whole, self._name = whole, name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._whole, attribute)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compartment, (self._whole, self._name)

    def __del__(self) -> None:
        """The open files are the whole store's."""

    def __contains__(self, key: bytes) -> bool:
        return self._own(key) in self._whole

    def refresh(self) -> None:
        self._whole.refresh()

    def _append(self, kind: bytes, key: bytes, notes: dict[str, Any], values: bytes) -> None:
        self._whole._append(kind, self._own(key), notes, values)

    def _record(self, key: bytes) -> Record | None:
        return self._whole._record(self._own(key))

    def _own(self, key: bytes) -> bytes:
        return record_key(self._name.encode() + key)
