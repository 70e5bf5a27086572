"""Where the head Service leads: to the head or, while the cluster is *closed*, to a waker.

It closes a while before the head goes, to sleep or to be replaced. Work that is just arriving then
shows either in Ray or at the waker, which holds it for whichever head comes next.
"""

from rayhelm.api import labels
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.sleep import is_time_to_sleep, sleeps_on, why_awake
from rayhelm.operator.cluster.decide.steps import Steps
from rayhelm.operator.cluster.decide.wakers import (
    best_waker,
    is_asked,
    keep_one_waker,
    release_wakers,
    unspent_wakers,
)
from rayhelm.operator.shared.pod import Pod

# After that a head is replaced behind a Service that leads nowhere. A refusal loses no work.
_WAKER_SECONDS = 15
_NO_WAKER = "none"


def decide_entrance(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    spec = seen.target.cluster.spec
    may_close = spec.sleep_after_minutes is not None or memory.replacing_since is not None
    if spec.suspend or not (may_close or seen.wakers or seen.is_closed):
        memory.last_used = memory.closed_since = memory.unwatched_since = None
        memory.replacing_since = None
        return
    wakers = unspent_wakers(seen, memory, now, steps)
    waker = best_waker(wakers, seen)
    is_selected = waker is not None and seen.is_selected(waker)
    keeper = why_awake(seen) or ("a connection" if is_asked(waker, seen) else None)
    if seen.head and seen.head.name not in seen.removing:
        memory.unwatched_since = None
        was_closed_since, memory.closed_since = memory.closed_since, None
        if memory.replacing_since is not None and seen.head_must_go:
            needs_waker = True
            steps.is_closed = waker is not None or now - memory.replacing_since > _WAKER_SECONDS
            is_closing = seen.is_closed
        else:
            shut_for = now - was_closed_since if was_closed_since and is_selected else 0
            needs_waker = is_time_to_sleep(seen.head, keeper, shut_for, seen, memory, now, steps)
            is_waking = seen.is_closed and not seen.head_is_up
            steps.is_closed = waker is not None and (needs_waker or is_waking)
            is_closing = needs_waker and is_selected
        if is_closing and steps.is_closed:
            memory.closed_since = was_closed_since or now
    else:
        memory.last_used = memory.closed_since = None
        is_replacing = memory.replacing_since is not None
        needs_waker = not (keeper or is_replacing) and sleeps_on(waker, seen, memory, now)
        steps.is_asleep, steps.has_sleep_timer = needs_waker, waker is None
        # Kubernetes sends connections to a pod that is ending, if there is no other.
        is_leaving = any(
            pod.is_head and not (pod.ended or pod.is_overdue(now)) for pod in seen.pods
        )
        steps.is_closed = seen.is_closed and (needs_waker or waker is not None or is_leaving)
    if steps.is_closed:
        steps.selector = _selector_of(waker, seen)
        steps.waker = waker.name if waker and is_selected else None
    if needs_waker:
        trouble = keep_one_waker(wakers, seen, memory, now, steps)
        steps.kept_awake_by = trouble if trouble and not steps.is_asleep else steps.kept_awake_by
    elif not seen.is_closed:
        release_wakers(wakers, seen, steps)


def _selector_of(waker: Pod | None, seen: Seen) -> dict[str, str]:
    """One waker alone, since another may still relay to a head that is about to go."""
    if waker is None and seen.is_closed:
        return seen.selector
    selector = {labels.COMPONENT: labels.waker_component(seen.target.cluster.name)}
    waker_id = waker.waker_id if waker else _NO_WAKER
    return selector | {labels.WAKER_ID: waker_id} if waker_id else selector
