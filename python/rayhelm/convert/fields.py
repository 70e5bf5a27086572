"""A map of the input that knows where each of its values was written.

Readers work by removal: they move a value to the output, or drop it with a note. Whatever is still
here at the end is named by `note_rest`, so a key that no reader knows cannot vanish unseen.
"""

from collections.abc import Iterable
from typing import Any

from rayhelm.api.keys import Keys, value_at
from rayhelm.convert.report import NEEDLESS, Place, Report
from rayhelm.validation.findings import error, quoted
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.source import Document

NOT_CARRIED = "Not carried: rayhelm has no such setting."


class Fields(dict[str, Any]):
    def __init__(self, report: Report, place: Place) -> None:
        super().__init__()
        self.report = report
        self.place = place
        self.places: dict[str, Place] = {}
        self.nulls: set[str] = set()
        """Keys that were null. They count as absent, but in values they also remove a default."""
        self.opened = False
        """Whether a reader went through it key by key."""

    @classmethod
    def of(cls, document: Document, report: Report) -> Any:
        """Return the document's data, with Fields for maps."""

        def place(keys: Keys) -> Place:
            return Place(document.line_of(keys), keys)

        def wrap(value: Any, keys: Keys) -> Any:
            if isinstance(value, list):
                return [wrap(v, (*keys, i)) for i, v in enumerate(value) if v is not None]
            if not isinstance(value, dict):
                return value
            fields = cls(report, place(keys))
            for key, item in value.items():
                if item is None:
                    fields.nulls.add(key)
                    report.note(NEEDLESS, place((*keys, key)))
                else:
                    fields.put(key, wrap(item, (*keys, key)), place((*keys, key)))
            return fields

        return wrap(document.data, ())

    def blank(self, **filled_in: Any) -> "Fields":
        """Return a new map, with nothing in it that the user wrote."""
        fields = Fields(self.report, self.place)
        fields.update(filled_in)
        return fields

    def clone(self) -> "Fields":
        """Return a deep copy that has the same places."""
        copy = self.blank()
        copy.nulls, copy.places = set(self.nulls), dict(self.places)
        copy.update({key: _cloned(value) for key, value in self.items()})
        return copy

    def merge(self, top: "Fields") -> None:
        """Lay `top` over this, as Helm lays one values file over another."""
        for key in top.nulls:
            self.pop(key, None)
        self.nulls |= top.nulls
        for key, value in top.items():
            if isinstance(value, Fields) and isinstance(self.get(key), Fields):
                self[key].merge(value)
            else:
                self.put(key, _cloned(value), top.place_of(key))

    def place_of(self, *keys: str | int) -> Place:
        """Return where a value came from, or else the nearest one around it."""
        for depth in range(len(keys), 0, -1):
            parent, value = value_at(self, keys[: depth - 1]), value_at(self, keys[:depth])
            if isinstance(parent, Fields) and keys[depth - 1] in parent.places:
                return parent.places[str(keys[depth - 1])]
            if isinstance(value, Fields):
                return value.place
        return self.place

    def picked(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return those of the keys that are here, in their order."""
        return {key: self[key] for key in keys if key in self}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def move(self, key: str, target: "Fields", new_key: str | None = None) -> None:
        if key in self:
            target[new_key or key] = self.pop(key)
            if key in self.places:
                target.places[new_key or key] = self.places[key]

    def move_all(self, keys: Iterable[str], target: "Fields") -> None:
        for key in list(keys):
            self.move(key, target)

    def note(self, key: str, message: str) -> None:
        self.report.note(message, self.place_of(key))

    def drop(self, key: str, why: str = NEEDLESS) -> None:
        if key in self:
            why = NEEDLESS if _is_empty(self.pop(key)) else why
            # A default that a reader filled in is nothing that the user wrote.
            if key in self.places or why != NEEDLESS:
                self.note(key, why)

    def drop_all(self, keys: Iterable[str], why: str) -> None:
        for key in list(keys):
            self.drop(key, why)

    def omit(self, *keys: str) -> None:
        self.drop_all(keys, NEEDLESS)

    def omit_defaults(self, defaults: dict[str, Any]) -> None:
        for key, default in defaults.items():
            value = self.get(key)
            if value == default and isinstance(value, bool) == isinstance(default, bool):
                self.drop(key)

    def omit_empty(self) -> None:
        for key in [key for key, value in self.items() if _is_empty(value)]:
            # One that was emptied by moving its keys elsewhere is no news.
            if getattr(self[key], "opened", False):
                del self[key]
            else:
                self.drop(key)

    def drop_entry(self, key: str, entry: "Fields", why: str = NEEDLESS) -> None:
        """Remove one map from the list at `key`."""
        self.report.note(why, entry.place)
        self[key] = [other for other in self[key] if other is not entry]
        if not self[key]:
            del self[key]

    def section(self, key: str, *deeper: str) -> "Fields":
        """Return the map at `key`, which stays here; or an empty one that is not stored."""
        value = self._checked(key, Fields, "a map")
        section: Fields = Fields(self.report, self.place_of(key)) if value is None else value
        if value == {} and not section.opened and key in self.places:
            self.note(key, NEEDLESS)
        section.opened = True
        return section.section(*deeper) if deeper else section

    def made(self, key: str, *deeper: str) -> "Fields":
        """Return the map at `key`, and store one if there is none."""
        self[key] = section = self.section(key)
        return section.made(*deeper) if deeper else section

    def sections(self, key: str) -> list["Fields"]:
        """Return the maps of the list at `key`, which stays here."""
        entries: list[Fields] = self._list_of(key, Fields, "a list of maps")
        for entry in entries:
            entry.opened = True
        return entries

    def take_texts(self, key: str) -> list[str]:
        entries = self._list_of(key, str | int | float, "a list of text")
        self.drop(key) if not entries else self.pop(key)
        return [text_of(entry) for entry in entries]

    def take_text(self, key: str) -> str:
        value = self._checked(key, str | int | float, "text")
        self.pop(key, None)
        return "" if value is None else text_of(value)

    def take_flag(self, key: str) -> bool:
        return self.take_text(key).lower() == "true"

    def take_count(self, key: str) -> int | None:
        text = self.take_text(key).strip()
        if text.isascii() and text.isdecimal() and len(text) < 20:
            return int(text)
        if text:
            self.refuse_value(key, text, "a whole number, 0 or more")
        return None

    def refuse_value(self, key: str, value: object, expected: str) -> None:
        message = f"This must be {expected}, not {quoted(value)}."
        cause = placeholder((), value) if isinstance(value, str) else None
        cause = cause or error("wrong-type", (), message, "Correct it.")
        self.report.refuse(cause.code, self.place_of(key), cause.message, cause.fix)

    def note_rest(self) -> None:
        """Name all that no reader has taken."""
        for key, value in list(self.items()):
            parts = value if isinstance(value, list) else [value]
            if not any(getattr(part, "opened", False) for part in parts):
                self.drop(key, NOT_CARRIED)
                continue
            for part in parts:
                if getattr(part, "opened", False):
                    part.note_rest()
                else:
                    self.report.note(NOT_CARRIED, getattr(part, "place", self.place_of(key)))

    def _checked(self, key: str, kind: Any, expected: str) -> Any:
        value = self.get(key)
        if value is None or isinstance(value, kind):
            return value
        # Charts test with `if`, so people write one kind of empty for another.
        if not _is_empty(value):
            self.refuse_value(key, value, expected)
        self.drop(key)
        return None

    def _list_of(self, key: str, kind: Any, expected: str) -> list[Any]:
        entries = self._checked(key, list, expected) or []
        for entry in entries:
            if not isinstance(entry, kind):
                self.refuse_value(key, entry, expected)
                del self[key]
                return []
        return list(entries)


def text_of(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_empty(value: object) -> bool:
    return isinstance(value, str | list | dict) and not value


def _cloned(value: Any) -> Any:
    if isinstance(value, list):
        return [_cloned(item) for item in value]
    return value.clone() if isinstance(value, Fields) else value
