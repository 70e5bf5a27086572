"""What one part of the decision remembers of each pod."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")


class PerPod(dict[str, T]):
    """By the pod's name. A pod of which nothing is noted has the `blank` record."""

    def __init__(self, blank: T, known: Mapping[str, T] | None = None) -> None:
        super().__init__(known or {})
        self._blank = blank

    def __missing__(self, name: str) -> T:
        return self._blank

    def copy(self) -> "PerPod[T]":
        return PerPod(self._blank, self)

    def note(self, name: str, **changes: Any) -> None:
        record = self[name]
        if any(getattr(record, key) != value for key, value in changes.items()):
            self[name] = replace(record, **changes)


def forget_all_but(names: Set[str], known: dict[str, Any]) -> None:
    for name in known.keys() - names:
        del known[name]
