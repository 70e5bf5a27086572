"""The schedules that a Kubernetes CronJob takes."""

import re
from dataclasses import dataclass

from rayhelm.validation.findings import quoted

SHORTHANDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")
_EVERY = re.compile(r"@every [-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|[uµμ]s|ms|s|m|h))+)")
_NUMBER = re.compile(r"\+?[0-9]{1,18}")
_ANY = ("*", "?")
_SHORT_MONTHS = {2: 29, 4: 30, 6: 30, 9: 30, 11: 30}


@dataclass(frozen=True)
class _Field:
    name: str
    first: int
    last: int
    words: tuple[str, ...] = ()

    def values(self, text: str) -> set[int]:
        return {value for part in text.split(",") if part for value in self._range(part)}

    def _range(self, text: str) -> range:
        span, has_step, step = text.partition("/")
        low, has_end, high = span.partition("-")
        if has_step and not (_NUMBER.fullmatch(step) and int(step)):
            raise ValueError(f"the step in {quoted(text)} is not a whole number above 0")
        if low in _ANY:
            start, end = self.first, self.last
        else:
            start = self._value(low)
            end = self._value(high) if has_end else self.last if has_step else start
        if start > end:
            raise ValueError(f"the range {quoted(span)} runs backwards")
        return range(start, end + 1, int(step or 1))

    def _value(self, text: str) -> int:
        if text.lower() in self.words:
            return self.first + self.words.index(text.lower())
        if _NUMBER.fullmatch(text) and self.first <= int(text) <= self.last:
            return int(text)
        named = f" or {self.words[0]} to {self.words[-1]}" if self.words else ""
        raise ValueError(
            f"the {self.name} is {self.first} to {self.last}{named}, not {quoted(text)}"
        )


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


def ever_fires(schedule: str) -> bool:
    """False for 30 February, say. Raises ValueError with the cause if Kubernetes refuses it."""
    if schedule in SHORTHANDS or _EVERY.fullmatch(schedule):
        return True
    if schedule.startswith("@"):
        raise ValueError(f"the shorthands are {', '.join(SHORTHANDS)} and the likes of @every 90m")
    texts = schedule.split()
    if len(texts) != len(_FIELDS):
        raise ValueError(f"it needs {len(_FIELDS)} fields, not {len(texts)}")
    values = [field.values(text) for field, text in zip(_FIELDS, texts, strict=True)]
    if not all(values):
        return False
    _, _, days, months, _ = values
    # Where both kinds of day are given, either is enough.
    on_weekdays = not set(texts[4].split(",")) & set(_ANY)
    return on_weekdays or any(min(days) <= _SHORT_MONTHS.get(month, 31) for month in months)
