"""Changes to a large dict that may yet be undone."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TypeVar

V = TypeVar("V")


class Overlay(MutableMapping[str, V]):
    """Acts as a copy of `base` would, in its order too, for as long as `base` is left alone."""

    def __init__(self, base: dict[str, V] | Overlay[V]) -> None:
        self._base = base
        self._written: dict[str, V] = {}
        self._deleted: set[str] = set()
        """The keys of `base` that have lost their place, even if they were written again."""
        self._length = len(base)

    def __contains__(self, key: object) -> bool:
        return key in self._written or (key in self._base and key not in self._deleted)

    def __getitem__(self, key: str) -> V:
        return (
            self._written[key] if key in self._written or key in self._deleted else self._base[key]
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return self._length

    def __setitem__(self, key: str, value: V) -> None:
        self._length += key not in self
        self._written[key] = value

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._written.pop(key, None)
        if key in self._base:
            self._deleted.add(key)
        self._length -= 1

    def copy(self) -> dict[str, V]:
        self._apply(whole := self._base.copy())
        return whole

    def merged(self) -> dict[str, V] | Overlay[V]:
        """`base`, changed for good. The overlay must not be used again."""
        self._apply(self._base)
        return self._base

    def _apply(self, target: MutableMapping[str, V]) -> None:
        for key in self._deleted:
            del target[key]
        target.update(self._written)
