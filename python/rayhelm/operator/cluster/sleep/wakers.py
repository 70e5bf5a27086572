"""Keeps a waker while the head Service needs one, and lets it go afterwards."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from rayhelm.operator.cluster.backoff import FIRST_RETRY_SECONDS, Backoff
from rayhelm.operator.cluster.health import Health
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.pod import Pod

# A cluster that nobody could wake is better awake.
UNWATCHED_SECONDS = 60


@dataclass(frozen=True)
class Wakers:
    launch: bool = False
    is_awaited: bool = False
    trouble: str | None = None
    superseded: Sequence[Pod] = ()
    unneeded: Sequence[Pod] = ()
    hand_over: Mapping[str, str] = field(default_factory=dict)
    """The head's address, for each waker that is to relay to it."""


def learn(seen: Seen, backoff: Backoff, known_failures: Set[str]) -> Backoff:
    for creation in seen.results.created("waker"):
        backoff = backoff.failed(creation.fault, seen.now) if creation.fault else backoff
    for pod in seen.wakers:
        if pod.ended and not (pod.has_succeeded or pod.deadline or pod.name in known_failures):
            backoff = backoff.failed(pod.disrupted or pod.ended, seen.now, first_seconds=1)
    return backoff


def best(seen: Seen) -> Pod | None:
    """Of those that can be reached: one that has been asked, or else a current one."""

    def rank(pod: Pod) -> tuple[bool, bool]:
        return seen.waker_states[pod.name] != "asked", pod.template_hash != seen.target.waker_hash

    reached = [pod for pod in _unspent(seen) if pod.name in seen.waker_states]
    return min(reached, key=rank, default=None)


def keep_one(seen: Seen, health: Health, backoff: Backoff) -> tuple[Wakers, Backoff]:
    wanted, unspent = seen.target.waker_hash, _unspent(seen)
    backoff = backoff.of(wanted)
    current = next((pod for pod in unspent if pod.template_hash == wanted), None)
    if current and current.name in seen.waker_states:
        others = [pod for pod in unspent if pod is not current and not seen.is_selected(pod)]
        is_proven = seen.now - current.created > FIRST_RETRY_SECONDS
        return Wakers(superseded=others), Backoff(wanted) if is_proven else backoff
    fault, trouble = backoff.fault, None
    if current:
        fault = current.blocked if current.is_queued else health.stuck.get(current.name)
    if fault:
        trouble = f"the waker, which {fault.message.splitlines()[0]}"
    elif current and seen.now - (current.started or seen.now) > UNWATCHED_SECONDS:
        trouble = f"the waker {current.name}, which the operator cannot reach"
    return Wakers(current is None and seen.now >= backoff.until, True, trouble), backoff


def release(seen: Seen) -> Wakers:
    """The Service leads to the head again. One that hands over ends with its last connection."""
    unspent, head = _unspent(seen), seen.head if seen.head_is_up else None
    return Wakers(
        unneeded=[pod for pod in unspent if pod.started is None],
        hand_over={pod.name: head.ip for pod in unspent if head and pod.name in seen.waker_states},
    )


def _unspent(seen: Seen) -> list[Pod]:
    live = (pod for pod in seen.wakers if pod.is_live and not pod.is_spent)
    return [pod for pod in live if seen.waker_states.get(pod.name) != "relaying"]
