"""Durations and moments, as arguments."""

import argparse
import re
import time
from datetime import UTC, datetime

from rayhelm.api.times import timestamp

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?)([smhd])", re.ASCII)
_DURATION = re.compile(f"({_PART.pattern})+", re.ASCII)


def duration(text: str) -> float:
    """In seconds. A bare number is refused, since other flags and keys differ in their units."""
    parts = _PART.findall(text) if _DURATION.fullmatch(text) else []
    if seconds := sum(float(amount) * _SECONDS[unit] for amount, unit in parts):
        return seconds
    raise argparse.ArgumentTypeError(f"{text} is not a duration such as 90s, 30m, 2h or 1d")


def moment(text: str) -> float:
    """In UTC unless it names a zone. A duration means so long ago."""
    try:
        if _DURATION.fullmatch(text):
            return max(time.time() - duration(text), 0)
        found = datetime.fromisoformat(text)
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        forms = "2026-03-01, 2026-03-01T14:30 or 2h"
        raise argparse.ArgumentTypeError(f"{text} is not a time such as {forms}") from None


def last_moment(text: str) -> float:
    """A date stands for its whole day."""
    is_date = not _DURATION.fullmatch(text) and len(text) <= len("2026-03-01")
    return moment(text) + (_SECONDS["d"] - 1) * is_date


def utc_day(text: str) -> str:
    return timestamp(moment(text))[:10]
