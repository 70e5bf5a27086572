"""Where the head Service leads: to the head or, while the cluster is *closed*, to a waker.

It closes a while before the head goes, to sleep or to be replaced. Work that is just arriving then
shows either in Ray or at the waker, which holds it for whichever head comes next. A cluster sleeps
for as long as it is closed and has no head.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from rayhelm.api import labels
from rayhelm.operator.cluster.backoff import Backoff
from rayhelm.operator.cluster.health import Health
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep import wakers
from rayhelm.operator.cluster.sleep.timer import LastUse, notice_seconds, seconds_left, why_awake
from rayhelm.operator.cluster.sleep.wakers import UNWATCHED_SECONDS, Wakers
from rayhelm.state.pod import Pod

# After that a head is replaced behind a Service that leads nowhere. A refusal loses no work.
_WAKER_SECONDS = 15
# From then on the timers are looked at every second.
_SOON_SECONDS = 15
_NO_WAKER = "none"


@dataclass
class EntranceMemory:
    last_use: LastUse | None = None
    closed_since: float | None = None
    unwatched_since: float | None = None
    waker_backoff: Backoff = field(default_factory=Backoff)
    failed_wakers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Entrance:
    is_closed: bool = False
    needs_waker: bool = False
    closed_seconds: float | None = None
    """For how long no new connection has reached a head that is about to go."""
    is_bedtime: bool = False
    """That has been long enough for it to sleep."""
    is_asleep: bool = False
    kept_awake_by: str | None = None
    has_timer: bool = False
    selector: Mapping[str, str] | None = None
    """What the Service of a closed cluster is to select."""
    waker: str | None = None
    """The one that it selects now."""
    wakers: Wakers = field(default_factory=Wakers)


def decide_entrance(
    seen: Seen, health: Health, replacing_since: float | None, memory: EntranceMemory
) -> Entrance:
    spec = seen.cluster.spec
    may_close = spec.sleep_after_minutes is not None or replacing_since is not None
    if spec.suspend or not (may_close or seen.wakers or seen.is_closed):
        memory.last_use = memory.closed_since = memory.unwatched_since = None
        return Entrance()
    backoff = wakers.learn(seen, memory.waker_backoff, memory.failed_wakers)
    memory.failed_wakers = frozenset(pod.name for pod in seen.wakers if pod.ended)
    waker = wakers.best(seen)
    if not seen.head or seen.head.name in seen.removing:
        entrance = _without_a_head(seen, waker, replacing_since is not None, memory)
    elif replacing_since is not None and seen.head_must_go:
        is_closed = waker is not None or seen.now - replacing_since > _WAKER_SECONDS
        closed = _closed_for(seen, is_closed and seen.is_closed, memory)
        entrance = Entrance(is_closed, needs_waker=True, closed_seconds=closed)
    else:
        entrance = _with_a_head(seen, waker, memory)
    if entrance.needs_waker:
        kept, backoff = wakers.keep_one(seen, health, backoff)
    else:
        kept = Wakers() if seen.is_closed else wakers.release(seen)
    memory.waker_backoff = backoff
    is_reached = entrance.is_closed and waker is not None and seen.is_selected(waker)
    return replace(
        entrance,
        kept_awake_by=(None if entrance.is_asleep else kept.trouble) or entrance.kept_awake_by,
        has_timer=entrance.has_timer or kept.is_awaited,
        selector=_selector_of(waker, seen) if entrance.is_closed else None,
        waker=waker.name if waker and is_reached else None,
        wakers=kept,
    )


def _with_a_head(seen: Seen, waker: Pod | None, memory: EntranceMemory) -> Entrance:
    keeper, memory.unwatched_since = why_awake(seen, waker), None
    memory.last_use = LastUse.after(memory.last_use, seen, is_kept=keeper is not None)
    left, notice = seconds_left(memory.last_use, seen), notice_seconds(seen)
    is_due = seen.now > memory.last_use.time and left <= notice
    closed = _closed_for(seen, is_due and waker is not None and seen.is_selected(waker), memory)
    is_waking = seen.is_closed and not seen.head_is_up
    return Entrance(
        is_closed=waker is not None and (is_due or is_waking),
        needs_waker=is_due,
        closed_seconds=closed,
        is_bedtime=closed is not None and closed >= notice,
        kept_awake_by=keeper,
        has_timer=seen.is_closed or (not keeper and left <= notice + _SOON_SECONDS),
    )


def _without_a_head(
    seen: Seen, waker: Pod | None, is_replacing: bool, memory: EntranceMemory
) -> Entrance:
    memory.last_use = memory.closed_since = None
    memory.unwatched_since = None if waker else memory.unwatched_since or seen.now
    is_unwatched = seen.now - (memory.unwatched_since or seen.now) > UNWATCHED_SECONDS
    must_wake = is_replacing or is_unwatched or why_awake(seen, waker, with_work=False)
    is_asleep = seen.is_closed and not must_wake
    # Kubernetes sends connections to a pod that is ending, if there is no other.
    is_leaving = any(x.is_head and not (x.ended or x.is_written_off(seen.now)) for x in seen.pods)
    is_closed = seen.is_closed and (is_asleep or waker is not None or is_leaving)
    return Entrance(is_closed, is_asleep, is_asleep=is_asleep, has_timer=waker is None)


def _closed_for(seen: Seen, is_closed: bool, memory: EntranceMemory) -> float | None:
    memory.closed_since = (memory.closed_since or seen.now) if is_closed else None
    return memory.closed_since and seen.now - memory.closed_since


def _selector_of(waker: Pod | None, seen: Seen) -> dict[str, str]:
    """One waker alone, since another may still relay to a head that is about to go."""
    if waker is None and seen.is_closed:
        return seen.selector
    selector = {labels.COMPONENT: labels.waker_component(seen.cluster.name)}
    waker_id = waker.waker_id if waker else _NO_WAKER
    return selector | {labels.WAKER_ID: waker_id} if waker_id else selector
