"""Long lists, a page at a time. The address holds the page, the order and the filters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")
ROWS = 50


@dataclass(frozen=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, rows: Sequence[T], asked: str | None) -> "Paged[T]":
        pages = max(math.ceil(len(rows) / ROWS), 1)
        number = min(max(whole_number(asked) or 1, 1), pages)
        return cls(rows[(number - 1) * ROWS : number * ROWS], number, pages, len(rows))

    @property
    def first(self) -> int:
        return (self.number - 1) * ROWS + 1


def in_order(rows: list[T], keys: Mapping[str, Callable[[T], Any]], asked: str) -> list[T]:
    """`-name` is the reverse of `name`. An order that is not known leaves them as they are."""
    key = keys.get(asked.removeprefix("-"))
    return sorted(rows, key=key, reverse=asked.startswith("-")) if key else rows


def holds_words(search: str, *texts: str | None) -> bool:
    whole = " ".join(filter(None, texts)).lower()
    return all(word in whole for word in search.lower().split())


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 12 else None
