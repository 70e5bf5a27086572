"""Whether a canary's requests fail clearly more often than its baseline's."""

import math
from collections.abc import Sequence

from rayhelm.clients.dashboard.tally import Tally
from rayhelm.operator.service.decide.seen import Counted

# Wide, because the rates are compared again every few seconds, perhaps for days.
_STANDARD_ERRORS = 3
_MARGIN = 0.01
_FEWEST_ERRORS = 5
# One killed replica, or one client's connection, spoils no more than two polls.
_FEWEST_BAD_POLLS = 3
# For a baseline that does not tell: its pods are older than the counting.
_ASSUMED_RATE = 0.05
# The short one sees a sudden change, and the long one a service with few requests.
_WINDOWS = {"minute": 12, "five minutes": 60}


def excess_errors(canary: Counted | None, baseline: Counted | None) -> str | None:
    """Say so if the confidence intervals of the two rates lie a margin apart."""
    for window, length in _WINDOWS.items():
        polls = canary.polls[-length:] if canary else ()
        errors, requests = _totals(polls)
        if errors < _FEWEST_ERRORS or sum(x.errors > 0 for x in polls) < _FEWEST_BAD_POLLS:
            continue
        usual = _totals(baseline.polls[-length:]) if baseline else None
        most = _interval(*usual)[1] if usual else _ASSUMED_RATE
        if _interval(errors, requests)[0] > most + _MARGIN:
            beside = ", against {:,} of {:,} of the old version's".format(*usual) if usual else ""
            return (
                f"The canary was rolled back: in the last {window}, {errors:,} of its "
                f"{requests:,} requests failed{beside}."
            )
    return None


def _totals(polls: Sequence[Tally]) -> tuple[int, int]:
    requests = sum(each.requests for each in polls)
    return min(sum(each.errors for each in polls), requests), requests


def _interval(errors: int, requests: int) -> tuple[float, float]:
    """Wilson's, which holds for small counts too."""
    z = _STANDARD_ERRORS
    spread = z * math.sqrt(errors * (requests - errors) / max(requests, 1) + z * z / 4)
    middle, scale = errors + z * z / 2, requests + z * z
    return (middle - spread) / scale, (middle + spread) / scale
