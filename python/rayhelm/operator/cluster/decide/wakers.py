"""Keeps a waker while the head Service needs one, and lets it go afterwards."""

from rayhelm.api import labels
from rayhelm.manifests.waker import EVICTABLE
from rayhelm.operator.cluster.decide.faults import stuck_fault
from rayhelm.operator.cluster.decide.memory import FIRST_RETRY_SECONDS, Backoff, Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.shared.pod import Pod

# A cluster that nobody could wake is better awake.
UNWATCHED_SECONDS = 60
# It relays connections, which a node autoscaler would cut.
_SPENT = {
    "annotations": {EVICTABLE: "false", labels.SPENT: "true"},
    "labels": {labels.COMPONENT: None},
}


def unspent_wakers(seen: Seen, memory: Memory, now: float, steps: Steps) -> list[Pod]:
    """Return those that have not handed over. One that has ends with its last connection."""
    unspent = []
    for pod in seen.wakers:
        if pod.deadline:
            continue
        if pod.ended:
            steps.removals.append(Removal(pod, "Ended", "the waker has ended"))
            if not pod.has_succeeded and memory.of(pod.name).failed_at is None:
                memory.update(pod.name, failed_at=now)
                fault = pod.disrupted or pod.ended
                memory.waker_backoff = memory.waker_backoff.failed(fault, now, first_seconds=1)
        elif seen.waker_states.get(pod.name) == "relaying" and not pod.is_spent:
            if now >= memory.of(pod.name).patch_at:
                steps.metadata.append((pod, _SPENT))
        elif not pod.is_spent:
            unspent.append(pod)
    return unspent


def best_waker(wakers: list[Pod], seen: Seen) -> Pod | None:
    """Of those that can be reached: one that has been asked, or else a current one."""

    def rank(pod: Pod) -> tuple[bool, bool]:
        return not is_asked(pod, seen), pod.template_hash != seen.target.waker_hash

    return min((pod for pod in wakers if pod.name in seen.waker_states), key=rank, default=None)


def is_asked(waker: Pod | None, seen: Seen) -> bool:
    return waker is not None and seen.waker_states[waker.name] == "asked"


def keep_one_waker(
    wakers: list[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> str | None:
    """Return what is wrong with it, if anything is."""
    wanted = seen.target.waker_hash
    if memory.waker_backoff.template_hash != wanted:
        memory.waker_backoff = Backoff(wanted)
    current = next((pod for pod in wakers if pod.template_hash == wanted), None)
    if current and current.name in seen.waker_states:
        if now - current.created > FIRST_RETRY_SECONDS:
            memory.waker_backoff = Backoff(wanted)
        others = [pod for pod in wakers if pod is not current and not seen.is_selected(pod)]
        steps.removals += [Removal(pod, "Outdated", "another waker serves") for pod in others]
        return None
    steps.launch_waker = current is None and now >= memory.waker_backoff.until
    steps.has_sleep_timer = True
    fault = memory.waker_backoff.fault
    if current:
        fault = current.blocked if current.is_queued else stuck_fault(current, seen, memory, now)
    if fault:
        return f"the waker, which {fault.message.splitlines()[0]}"
    if current and now - (current.started or now) > UNWATCHED_SECONDS:
        return f"the waker {current.name}, which the operator cannot reach"
    return None


def release_wakers(wakers: list[Pod], seen: Seen, steps: Steps) -> None:
    """The Service leads to the head again."""
    for pod in wakers:
        if pod.started is None:
            steps.removals.append(Removal(pod, "Surplus", "the cluster stays awake"))
        elif seen.head and seen.head_is_up and pod.name in seen.waker_states:
            steps.hand_over[pod.name] = seen.head.ip
