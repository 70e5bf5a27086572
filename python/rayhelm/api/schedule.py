"""An entry of a cluster's `schedules`."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from pydantic import Field

from rayhelm.api.fields import Count, Model, Text

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(r"([0-9]{1,2}):([0-5][0-9])")


class Schedule(Model):
    days: list[Text] = []
    """The days on which it begins, such as `[Mon, Tue]`. Every day by default."""
    start: Text = Field("00:00", alias="from")
    """When it begins, such as `08:45`."""
    end: Text = Field("24:00", alias="to")
    """When it ends. At or before `from`, that is on the next day."""
    time_zone: str = "UTC"
    """Such as `Europe/Berlin`."""
    min_workers: dict[str, Count] = {}
    """The minimum of each of these pod types meanwhile, where that is above its own."""

    def holds_at(self, now: float) -> bool:
        today = datetime.fromtimestamp(now, zone_of(self.time_zone) or UTC).date()
        spans = (self.span(today + timedelta(days)) for days in (-1, 0, 1))
        return any(span and span[0] <= now < span[1] for span in spans)

    def span(self, day: date) -> tuple[float, float] | None:
        """Return when it begins on that day, and ends."""
        if self.days and day.weekday() not in map(weekday_of, self.days):
            return None
        midnight = datetime.combine(day, time(), zone_of(self.time_zone) or UTC)
        start, end = minutes_of(self.start), minutes_of(self.end)

        def readings(minutes: int) -> list[float]:
            # A time that a change of the clocks skips or repeats has two. The longer span counts.
            on_the_wall = midnight + timedelta(minutes=minutes)
            return [on_the_wall.replace(fold=fold).timestamp() for fold in (0, 1)]

        return min(readings(start)), max(readings(end if end > start else end + 24 * 60))


def minutes_of(text: str) -> int:
    """Since midnight, or -1 if it is not a time."""
    match = _TIME.fullmatch(text)
    return 60 * int(match[1]) + int(match[2]) if match else -1


def weekday_of(text: str) -> int | None:
    return next((n for n, day in enumerate(_DAYS) if text.lower() in (day, day[:3])), None)


def zone_of(name: str) -> tzinfo | None:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
