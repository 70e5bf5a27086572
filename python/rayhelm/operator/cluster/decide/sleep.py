"""Removes an unused head, and brings one back when the waker is asked.

Whether a cluster sleeps is kept in its Service, which then selects the waker. That begins a while
before the head goes, so that work which is just arriving shows either in Ray or at the waker.
"""

from rayhelm.operator.cluster.decide.faults import stuck_fault
from rayhelm.operator.cluster.decide.memory import FIRST_RETRY_SECONDS, Backoff, Memory
from rayhelm.operator.cluster.decide.pod import Pod
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import SLEEP, Removal, Steps
from rayhelm.pods.waker import EVICTABLE
from rayhelm.spec import labels

# Longer than the upload of a job's files, which nothing in Ray shows.
_LONGEST_NOTICE_SECONDS, _SHORTEST_NOTICE_SECONDS = 30, 3
# A cluster that nobody could wake is better awake.
_UNWATCHED_SECONDS = 60
# From then on the timers are looked at every second.
_SOON_SECONDS = 15
# Without its label, or the next sleep would send it work for a head that has gone.
_SPENT = {
    "annotations": {EVICTABLE: "false", labels.SPENT: "true"},
    "labels": {labels.COMPONENT: None},
}


def decide_sleep(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    spec = seen.target.cluster.spec
    selector = seen.service["spec"].get("selector", {}) if seen.service else {}
    is_closed = selector.get(labels.COMPONENT) == labels.waker_component(seen.target.cluster.name)
    if spec.suspend or (spec.sleep_after_minutes is None and not seen.wakers and not is_closed):
        memory.last_used = memory.closed_since = memory.unwatched_since = None
        return
    wakers = _sort_wakers(seen, memory, now, steps)
    # The one that has been asked comes first, and then one that can be.
    reached = [pod for pod in wakers if seen.waker_states.get(pod.name) in ("asked", "waiting")]
    waker = min(reached, key=lambda pod: seen.waker_states[pod.name], default=None)
    is_asked = waker is not None and seen.waker_states[waker.name] == "asked"
    keeper = _standing_order(seen) or ("a connection" if is_asked else None)
    if seen.head and seen.head.name not in seen.removing:
        memory.unwatched_since = None
        is_wanted = _with_head(seen.head, keeper, waker, is_closed, seen, memory, now, steps)
    else:
        memory.last_used = memory.closed_since = None
        memory.unwatched_since = None if waker else memory.unwatched_since or now
        is_unwatched = now - (memory.unwatched_since or now) > _UNWATCHED_SECONDS
        is_wanted = steps.is_asleep = is_closed and not keeper and not is_unwatched
        steps.leads_to_waker = is_wanted or (is_closed and waker is not None)
        steps.has_sleep_timer = waker is None
    steps.waker = waker.name if waker and is_closed and steps.leads_to_waker else None
    if is_wanted:
        _keep_one_waker(wakers, seen, memory, now, steps)
    elif not is_closed:
        _release(wakers, seen, steps)


def _with_head(
    head: Pod,
    keeper: str | None,
    waker: Pod | None,
    is_closed: bool,
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> bool:
    """Return whether it is time for a waker."""
    is_up = head.ready and head.name in seen.nodes
    steps.kept_awake_by = keeper = keeper or _work(seen)
    history = seen.use.history if seen.use else None
    if keeper or not is_up or history is None or history != memory.history or not memory.last_used:
        memory.last_used, memory.history = now, history
    seconds = 60 * (seen.target.cluster.spec.sleep_after_minutes or 0)
    notice = max(min(seconds / 2, _LONGEST_NOTICE_SECONDS), _SHORTEST_NOTICE_SECONDS)
    left = memory.last_used + seconds - now
    is_due = now > memory.last_used and left <= notice
    steps.has_sleep_timer = is_closed or (not keeper and left <= notice + _SOON_SECONDS)
    if is_due and (relay := next((pod for pod in seen.wakers if _is_unmarked(pod, seen)), None)):
        steps.kept_awake_by = f"the waker {relay.name}, whose labels the operator cannot change"
        is_due = False
    steps.leads_to_waker = waker is not None and (is_due or (is_closed and not is_up))
    is_closing = is_due and is_closed and waker is not None
    memory.closed_since = (memory.closed_since or now) if is_closing else None
    if memory.closed_since and now - memory.closed_since >= notice:
        why = f"nothing has used the cluster for {seconds / 60:g} minutes"
        steps.removals.append(Removal(head, SLEEP, why))
        memory.head_dismissed = head.name
    return is_due


def _standing_order(seen: Seen) -> str | None:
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


def _sort_wakers(seen: Seen, memory: Memory, now: float, steps: Steps) -> list[Pod]:
    """Return those that have not handed over. One that has ends with its last connection."""
    fresh = []
    for pod in seen.wakers:
        if pod.deadline:
            continue
        if pod.ended:
            steps.removals.append(Removal(pod, "Ended", "the waker has ended"))
            if not pod.has_succeeded and memory.of(pod.name).failed_at is None:
                memory.update(pod.name, failed_at=now)
                fault = pod.disrupted or pod.ended
                memory.waker_backoff = memory.waker_backoff.failed(fault, now, first_seconds=1)
        elif _is_unmarked(pod, seen):
            if now >= memory.of(pod.name).patch_at:
                steps.metadata.append((pod, _SPENT))
        elif not pod.is_spent:
            fresh.append(pod)
    return fresh


def _is_unmarked(waker: Pod, seen: Seen) -> bool:
    """It has handed over, but a Service that turns to a waker would still select it."""
    return seen.waker_states.get(waker.name) == "relaying" and not waker.is_spent


def _keep_one_waker(
    wakers: list[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    wanted = seen.target.waker_hash
    if memory.waker_backoff.template_hash != wanted:
        memory.waker_backoff = Backoff(wanted)
    current = next((pod for pod in wakers if pod.template_hash == wanted), None)
    fault = stuck_fault(current, seen, memory, now) if current else memory.waker_backoff.fault
    if current and current.name in seen.waker_states:
        if now - current.created > FIRST_RETRY_SECONDS:
            memory.waker_backoff = Backoff(wanted)
        outdated = (pod for pod in wakers if pod is not current)
        steps.removals += [Removal(pod, "Outdated", "another waker serves") for pod in outdated]
        return
    steps.launch_waker = current is None and now >= memory.waker_backoff.until
    steps.has_sleep_timer = True
    if fault and not steps.is_asleep:
        steps.kept_awake_by = f"the waker, which {fault.message.splitlines()[0]}"
    elif current and now - (current.started or now) > _UNWATCHED_SECONDS:
        steps.kept_awake_by = f"the waker {current.name}, which the operator cannot reach"


def _release(wakers: list[Pod], seen: Seen, steps: Steps) -> None:
    """The Service leads to the head again."""
    for pod in wakers:
        if pod.started is None:
            steps.removals.append(Removal(pod, "Surplus", "the cluster stays awake"))
        elif seen.head and seen.head.ready and pod.name in seen.waker_states:
            steps.hand_over[pod.name] = seen.head.ip
