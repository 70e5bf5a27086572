"""Removes a head that nobody uses. A cluster sleeps for as long as it is closed and has no head."""

from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import SLEEP, Removal, Steps
from rayhelm.operator.cluster.decide.wakers import UNWATCHED_SECONDS
from rayhelm.operator.shared.pod import Pod

# Longer than the upload of a job's files, which nothing in Ray shows.
_LONGEST_NOTICE_SECONDS, _SHORTEST_NOTICE_SECONDS = 30, 3
# From then on the timers are looked at every second.
_SOON_SECONDS = 15


def is_time_to_sleep(
    head: Pod,
    keeper: str | None,
    closed_seconds: float,
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> bool:
    """Whether the cluster is to close. Once it has been closed for long enough, the head goes."""
    steps.kept_awake_by = keeper = keeper or _work(seen)
    history = seen.use.history if seen.use else None
    is_unused = seen.head_is_up and not keeper and history is not None and history == memory.history
    if not (is_unused and memory.last_used):
        memory.last_used, memory.history = now, history
    seconds = 60 * (seen.target.cluster.spec.sleep_after_minutes or 0)
    notice = max(min(seconds / 2, _LONGEST_NOTICE_SECONDS), _SHORTEST_NOTICE_SECONDS)
    left = memory.last_used + seconds - now
    is_due = now > memory.last_used and left <= notice
    steps.has_sleep_timer = seen.is_closed or (not keeper and left <= notice + _SOON_SECONDS)
    if is_due and closed_seconds >= notice:
        why = f"nothing has used the cluster for {seconds / 60:g} minutes"
        steps.removals.append(Removal(head, SLEEP, why))
        memory.head_dismissed = head.name
    return is_due


def sleeps_on(waker: Pod | None, seen: Seen, memory: Memory, now: float) -> bool:
    """For a cluster without a head, which nothing keeps awake."""
    memory.unwatched_since = None if waker else memory.unwatched_since or now
    return seen.is_closed and now - (memory.unwatched_since or now) <= UNWATCHED_SECONDS


def why_awake(seen: Seen) -> str | None:
    cluster = seen.target.cluster
    if cluster.spec.sleep_after_minutes is None:
        return "the lack of sleepAfterMinutes"
    if seen.target.is_scheduled:
        return "a schedule"
    return next((f"the minimum of {n}" for n, t in cluster.workers.items() if t.min_workers), None)


def _work(seen: Seen) -> str | None:
    """Not whether Ray calls a node busy, which it does for its own helper actors too."""
    if seen.use and seen.use.user:
        return seen.use.user
    if seen.ray is None:
        return None
    demand = seen.ray.demand
    if demand.tasks or demand.gangs:
        return "waiting work"
    if demand.floor:
        return "request_resources"
    for node in seen.ray.nodes:
        for name, total in node.total.items():
            is_rays_own = name.startswith("node:") or name == "object_store_memory"
            if not is_rays_own and node.available.get(name, 0) < total:
                return f"{name} that is reserved on {node.pod_name}"
    return None
