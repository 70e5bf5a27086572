"""Takes secrets out of the text that leaves the operator: statuses, Events and their log lines."""

from typing import Any

# Shorter values, such as "1" or "yes", stand in every sentence.
_SHORTEST_VALUE = 4
_SHORTEST_FRAGMENT = 6
# The other fields of a status hold names and enums, which programs read.
_PROSE_FIELDS = frozenset({"message", "waitingFor", "unavailable", "keptAwakeBy"})


class Redactor:
    def __init__(self) -> None:
        self.version = 0
        """Rises whenever a text may come out differently."""
        self._masks: dict[str, str] = {}
        self._unread: str | None = None

    def hide(self, value: str, mask: str = "[secret]") -> None:
        """Line by line, since a message may quote only some lines of a key."""
        for line in map(str.strip, value.splitlines()):
            if len(line) >= _SHORTEST_VALUE and line not in self._masks:
                self._masks[line] = mask
                self.version += 1

    def withhold_output(self, unread_secret: str | None) -> None:
        """While a Secret's values are unknown, only the first line of a message is let out."""
        self.version += unread_secret != self._unread
        self._unread = unread_secret

    def text(self, text: str) -> str:
        if self._unread and "\n" in text:
            first = text.partition("\n")[0]
            text = f"{first}\nThe rest is withheld, since the Secret {self._unread} cannot be read."
        # The longest first, so that a value that contains another goes whole.
        for value in sorted(self._masks, key=len, reverse=True) if text else ():
            text = _masked(text, value, self._masks[value])
        return text

    def status(self, part: Any, field: str = "") -> Any:
        if isinstance(part, dict):
            return {key: self.status(value, key) for key, value in part.items()}
        if isinstance(part, list):
            return [self.status(each, field) for each in part]
        return self.text(part) if field in _PROSE_FIELDS and isinstance(part, str) else part


def _masked(text: str, value: str, mask: str) -> str:
    """The kubelet, Ray and we all cut long texts, so a line may begin or end within a value."""
    lines = text.replace(value, mask).split("\n")
    for number, line in enumerate(lines):
        if size := _overlap(value, line):
            line = mask + line[size:]
        if size := _overlap(line, value):
            line = line[:-size] + mask
        lines[number] = line
    return "\n".join(lines)


def _overlap(first: str, second: str) -> int:
    """The length of the longest end of `first` with which `second` begins."""
    if len(beginning := second[:_SHORTEST_FRAGMENT]) < _SHORTEST_FRAGMENT:
        return 0
    start = first.find(beginning)
    while start >= 0 and not second.startswith(first[start:]):
        start = first.find(beginning, start + 1)
    return len(first) - start if start >= 0 else 0
