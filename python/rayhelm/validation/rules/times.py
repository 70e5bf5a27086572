"""Cron schedules and time zones."""

import re
import zoneinfo
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from rayhelm.api.keys import Keys
from rayhelm.validation.cron import ever_fires
from rayhelm.validation.findings import Finding, error, quoted, warning

_ZONE_PART = r"[A-Za-z][-\w.+]{0,13}"
_ZONE = re.compile(rf"{_ZONE_PART}(/{_ZONE_PART})*", re.ASCII)
_LOCAL = {"local", "localtime"}
# Some systems pack the older names apart. Kubernetes knows them all.
_AN_OLD_NAME = "US/Eastern"


def check_schedule(keys: Keys, schedule: str) -> Iterator[Finding]:
    if "TZ" in schedule:
        message = "Kubernetes takes no time zone inside a schedule."
        yield error("bad-schedule", keys, message, "Move it to timeZone.")
        return
    try:
        if not ever_fires(schedule):
            message = f"The time that {quoted(schedule)} names never comes."
            yield warning("never-runs", keys, message, "Correct it, or set `suspend: true`.")
    except ValueError as cause:
        message = f"{quoted(schedule)} is not a cron schedule: {cause}."
        fix = 'Write minute, hour, day of the month, month and day of the week: "0 2 * * mon-fri".'
        yield error("bad-schedule", keys, message, fix)


def check_time_zone(keys: Keys, name: str) -> Iterator[Finding]:
    """Without a time zone database, only the name's form can be judged."""
    zones = _zones()
    well_formed = _ZONE.fullmatch(name) and name.lower() not in _LOCAL
    if well_formed and (name in zones or not zones):
        return
    meant = _likeliest(name, zones)
    fix = f"Write {meant}." if meant else "Use a name of the tz database: Europe/Berlin, or UTC."
    if well_formed and _AN_OLD_NAME not in zones:
        message = f"{quoted(name)} is not a current time zone, and older names are unknown here."
        yield warning("bad-time-zone", keys, message, fix)
    else:
        yield error("bad-time-zone", keys, f"{quoted(name)} is not a time zone.", fix)


@cache
def _zones() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones() - _LOCAL)


def _likeliest(name: str, zones: frozenset[str]) -> str | None:
    spellings = {zone.rpartition("/")[2].lower(): zone for zone in sorted(zones)}
    spellings |= {zone.lower(): zone for zone in zones}
    written = name.lower().replace(" ", "_")
    # Etc/GMT+1 is an hour behind UTC, so it is no answer to an offset.
    if re.search(r"\d", written):
        return None
    close = get_close_matches(written, sorted(spellings), n=1, cutoff=0.85)
    return spellings[close[0]] if close else None
