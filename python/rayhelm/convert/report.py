"""What a translation tells its user: notes, and the faults for which it refuses."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import attrgetter

from rayhelm.api.keys import Keys
from rayhelm.errors import RayhelmError
from rayhelm.validation.findings import Finding, error, path_text

NEEDLESS = "Left out as empty, or as what rayhelm does anyway."


@dataclass(frozen=True)
class Place:
    """Where the input has a value."""

    line: int
    keys: Keys


@dataclass(frozen=True)
class Note:
    file: str
    places: tuple[Place, ...]
    message: str

    def __str__(self) -> str:
        if self.message == NEEDLESS:
            # There are dozens of them, and most recur in each pod type.
            line, names = "", [_last_key(place.keys) for place in self.places]
        else:
            line = f":{self.places[0].line}" if self.places else ""
            names = _paths([place.keys for place in self.places])
        listed = ", ".join(filter(None, dict.fromkeys(names)))
        text = ": ".join(filter(None, (f"{self.file}{line}", "note", listed, self.message)))
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class Refused(RayhelmError):
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = sorted(dict.fromkeys(findings), key=lambda finding: finding.line or 0)
        super().__init__("\n".join(map(str, self.findings)))


class Report:
    def __init__(self, file: str) -> None:
        self._file = file
        self._notes: dict[str, list[Place]] = {}
        self._faults: list[Finding] = []

    def note(self, message: str, *places: Place) -> None:
        self._notes.setdefault(message, []).extend(places)

    def refuse(self, code: str, place: Place, message: str, fix: str) -> None:
        """Record a fault. The translation goes on to `check`, so that all are told at once."""
        finding = error(code, place.keys, message, fix)
        self._faults.append(replace(finding, file=self._file, line=place.line))

    def check(self) -> None:
        if self._faults:
            raise Refused(self._faults)

    @property
    def notes(self) -> list[Note]:
        """In the order of the file, then those about the whole."""
        notes = [
            Note(self._file, tuple(sorted(dict.fromkeys(places), key=attrgetter("line"))), message)
            for message, places in self._notes.items()
        ]
        placed = [note for note in notes if note.places and note.message != NEEDLESS]
        placed.sort(key=lambda note: note.places[0].line)
        return [*placed, *(note for note in notes if note not in placed)]


def _last_key(keys: Keys) -> str:
    return path_text(keys[-2:] if keys and isinstance(keys[-1], int) else keys[-1:])


def _paths(places: list[Keys]) -> list[str]:
    """Name a map only once for several of its keys."""
    return [
        _last_key(keys) if keys[:-1] == before[:-1] else path_text(keys)
        for before, keys in zip([(), *places], places, strict=False)
    ]
