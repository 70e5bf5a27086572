"""Shares a bill out among runs. It counts in millionths, so that the rows add up exactly."""

from collections import Counter
from collections.abc import Callable, Sequence

from rayhelm.api import run_marks
from rayhelm.api.bill import Day
from rayhelm.clients.kube import Json, label
from rayhelm.sdk import records

OTHER, IDLE = "(other)", "(idle)"
GROUPINGS: dict[str, Callable[[Json], str]] = {
    "run": records.id_of,
    "user": lambda record: records.user_of(record) or "(unknown)",
    "job": lambda record: label(record, run_marks.JOB) or "(no job)",
}
_UNIT = 10**6


def shares(days: Sequence[Day], runs: Sequence[Json], by: str) -> list[tuple[str, float]]:
    """The dearest first, then `(other)` and `(idle)`.

    A record and the bill are written at different moments, so a day's runs may claim more than its
    busy part. That is taken from its idle part, which is an estimate, and then from each claim.
    """
    names = [GROUPINGS[by](each) for each in runs]
    spent: Counter[str] = Counter()
    other = idle = 0
    for day in days:
        cost, unused = (sum(round(x[n] * _UNIT) for x in day.pod_types.values()) for n in (1, 2))
        claims = [_claim(each, day.date) for each in runs]
        used = min(sum(claims), cost)
        for name, share in zip(names, apportion(used, claims), strict=True):
            spent[name] += share
        unused = min(unused, cost - used)
        idle, other = idle + unused, other + cost - used - unused
    rows = sorted((+spent).items(), key=lambda row: (-row[1], row[0]))
    return [(name, amount / _UNIT) for name, amount in [*rows, (OTHER, other), (IDLE, idle)]]


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts of `total` in these proportions. The largest remainders are rounded up."""
    whole = sum(weights) or 1
    exact = [divmod(total * weight, whole) for weight in weights]
    left = total - sum(part for part, _ in exact)
    raised = set(sorted(range(len(exact)), key=lambda n: -exact[n][1])[:left])
    return [part + (n in raised) for n, (part, _) in enumerate(exact)]


def _claim(record: Json, date: str) -> int:
    by_day = record.get("status", {}).get("costByDay") or {}
    return max(round(float(by_day.get(date, 0)) * _UNIT), 0)
