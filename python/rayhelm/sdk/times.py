"""Durations and moments, as people type them or as Python has them."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from rayhelm.api.times import timestamp
from rayhelm.errors import InvalidInput

Duration = str | timedelta
Moment = str | date | timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)([smhd])", re.ASCII)
_DURATION = re.compile(f"({_PART.pattern})+", re.ASCII)


def duration(given: Duration) -> float:
    """In seconds. A bare number is refused, since other flags and keys differ in their units."""
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    else:
        parts = _PART.findall(given) if _DURATION.fullmatch(str(given)) else []
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    if seconds <= 0:
        raise InvalidInput(f"{given} is not a duration such as 90s, 30m, 2h or 1d")
    return seconds


def moment(given: Moment) -> float:
    """A text is in UTC unless it names a zone. A duration means so long ago."""
    if isinstance(given, datetime):
        return given.timestamp()  # To Python, one without a zone is in local time.
    if _is_duration(given):
        return max(time.time() - duration(given if isinstance(given, timedelta) else str(given)), 0)
    try:
        found = datetime.fromisoformat(str(given))
    except ValueError:
        forms = "2026-03-01, 2026-03-01T14:30 or 2h"
        raise InvalidInput(f"{given} is not a time such as {forms}") from None
    return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()


def last_moment(given: Moment) -> float:
    """A date stands for its whole day."""
    is_date = not _is_duration(given) and len(str(given)) <= len("2026-03-01")
    return moment(given) + (_SECONDS["d"] - 1) * is_date


def utc_day(given: Moment) -> str:
    return timestamp(moment(given))[:10]


def _is_duration(given: Moment) -> bool:
    return isinstance(given, timedelta) or bool(_DURATION.fullmatch(str(given)))
