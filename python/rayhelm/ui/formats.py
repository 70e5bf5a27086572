"""How the templates write numbers, states and addresses."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup

from rayhelm.jobs.output import CONTROL

_STATES_BY_TONE = {
    "good": "Running Succeeded Serving Ready RUNNING HEALTHY",
    "active": "Updating Starting Building DEPLOYING UPDATING UPSCALING DOWNSCALING STARTING",
    "calm": "Sleeping Suspended",
    "warn": "Pending Queued Held Draining Headless TimedOut Warning",
    "bad": "Error Failed Infeasible UNHEALTHY DEPLOY_FAILED",
}
_QUOTED, _CODE = re.compile(r"`([^`\n]+)`"), Markup("<code>{}</code>")
_TONES = {state: tone for tone, states in _STATES_BY_TONE.items() for state in states.split()}


def tone(state: str | None) -> str:
    """The class that colours a state."""
    return _TONES.get(state or "", "")


def amount(value: float | None) -> str:
    """A cost has no currency: its unit is that of the values' `cost`."""
    if value is None:
        return ""
    return "<0.01" if 0 < value < 0.005 else f"{value:,.2f}"


def share(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "0%"


def plain(text: str | None, most: int | None = None) -> str:
    """Without a terminal's codes. With `most`, one line of no more than so many characters."""
    text = CONTROL.sub("", text or "")
    if most is None:
        return text
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def prose(text: str | None) -> Markup:
    """A message, with what it quotes in backticks set as code."""
    parts = _QUOTED.split(text or "")
    return Markup().join(_CODE.format(x) if n % 2 else x for n, x in enumerate(parts))


def link(section: str, *parts: str, **query: str | None) -> str:
    path = "/".join(["", section, *(quote(part, safe="") for part in parts)])
    chosen = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{chosen}" if chosen else path


FILTERS: dict[str, Callable[..., Any]] = {
    "tone": tone,
    "amount": amount,
    "share": share,
    "plain": plain,
    "prose": prose,
    "counted": "{:,}".format,
}
