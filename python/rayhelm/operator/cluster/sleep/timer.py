"""When a head has gone unused for `sleepAfterMinutes`."""

from typing import NamedTuple

from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.shared.activity import UNKNOWN
from rayhelm.state.pod import Pod

# Longer than the upload of a job's files, which nothing in Ray shows.
_LONGEST_NOTICE_SECONDS, _SHORTEST_NOTICE_SECONDS = 30, 3


class LastUse(NamedTuple):
    time: float
    history: tuple[int, int] | None

    @staticmethod
    def after(last: "LastUse | None", seen: Seen, *, is_kept: bool) -> "LastUse":
        history = None if seen.activity is UNKNOWN else seen.activity.use.history
        is_unused = seen.head_is_up and not is_kept and history is not None
        is_unchanged = last and is_unused and history == last.history
        return last if last and is_unchanged else LastUse(seen.now, history)


def why_awake(seen: Seen, waker: Pod | None, *, with_work: bool = True) -> str | None:
    if seen.cluster.spec.sleep_after_minutes is None:
        return "the lack of sleepAfterMinutes"
    if seen.target.is_scheduled:
        return "a schedule"
    for name, each in seen.cluster.workers.items():
        if each.min_workers:
            return f"the minimum of {name}"
    if waker and seen.waker_states[waker.name] == "asked":
        return "a connection"
    return seen.activity.keeps_awake() if with_work and seen.activity is not UNKNOWN else None


def seconds_left(last: LastUse, seen: Seen) -> float:
    return last.time + 60 * (seen.cluster.spec.sleep_after_minutes or 0) - seen.now


def notice_seconds(seen: Seen) -> float:
    """For how long the cluster is closed before its head goes."""
    half = 30 * (seen.cluster.spec.sleep_after_minutes or 0)
    return max(min(half, _LONGEST_NOTICE_SECONDS), _SHORTEST_NOTICE_SECONDS)
