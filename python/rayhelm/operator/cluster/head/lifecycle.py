"""Keeps one head, and replaces a dead one with back-off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rayhelm.operator.cluster.backoff import PROVEN_SECONDS, Backoff
from rayhelm.operator.cluster.health import Failure, Health
from rayhelm.operator.cluster.per_pod import PerPod
from rayhelm.operator.cluster.retries import Retry
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.entrance import Entrance
from rayhelm.operator.cluster.upkeep import Upkeep
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod


@dataclass
class HeadMemory:
    name: str | None = None
    """The head that should be there. If it is not, it was lost."""
    restarts: int = 0
    backoff: Backoff = field(default_factory=Backoff)
    dismissed: str | None = None
    """A head that we may have drained or deleted, so that its end is no failure."""
    failed: str | None = None
    told_stuck: str | None = None
    ready: tuple[str, float] | None = None
    """A head, and since when it has been ready."""

    def ready_seconds(self, head: Pod, now: float) -> float:
        return now - self.ready[1] if self.ready and self.ready[0] == head.name else 0


@dataclass(frozen=True)
class Head:
    is_wanted: bool
    """False while the cluster sleeps or is suspended."""
    pod: Pod | None = None
    """The one that works."""
    failed: Pod | None = None
    launch: bool = False
    failures: Sequence[Failure] = ()


def decide_head(
    seen: Seen,
    health: Health,
    retries: PerPod[Retry],
    entrance: Entrance,
    upkeep: Upkeep,
    memory: HeadMemory,
) -> Head:
    failures, head = list(_learn(seen, memory)), seen.head
    if seen.cluster.spec.suspend or entrance.is_asleep:
        if head is None or not entrance.is_asleep:
            # A resume may come before the answers to its creation and its deletion.
            memory.name, memory.dismissed = None, head.name if head else memory.dismissed
        return Head(is_wanted=False, failures=failures)
    memory.backoff = memory.backoff.of(seen.target.head_hash)
    heads = {pod.name: pod for pod in seen.pods if pod.is_head}
    if memory.name and not (head and head.name == memory.name):
        failures += _lose(memory.name, _why_lost(heads.get(memory.name)), seen, memory)
    if head is None:
        # A new head would know nothing of survivors, so the RayService starts a whole new cluster.
        must_wait = seen.survivors or any(_is_in_the_way(x, retries, seen) for x in heads.values())
        may_start = seen.now >= memory.backoff.until and upkeep.is_in_order and not upkeep.obstacle
        return Head(True, launch=may_start and not must_wait, failures=failures)
    if not head.uid:
        return Head(True, failures=failures)
    if memory.backoff.fault and memory.backoff.fault.is_of_creation:
        memory.backoff = Backoff(seen.target.head_hash)
    is_known_to_end = retries[head.name].is_drained or memory.failed == head.name
    if (fault := health.fatal.get(head.name)) or is_known_to_end:
        if fault and not is_known_to_end and head.name not in seen.drained:
            failures += _lose(head.name, fault, seen, memory)
        memory.name, memory.failed = None, head.name
        return Head(True, failed=head, failures=failures)
    return Head(True, head, failures=[*failures, *_keep(head, seen, health, memory)])


def _learn(seen: Seen, memory: HeadMemory) -> Iterator[Failure]:
    if seen.results.has_new_room:
        memory.backoff = Backoff()
    for creation in seen.results.created("head"):
        if creation.fault:
            memory.backoff = memory.backoff.failed(creation.fault, seen.now, first_seconds=2)
            yield Failure(creation.type_name, None, creation.fault, is_head=True)
        else:
            memory.name = creation.pod_name
    for attempt in seen.results.removals:
        if attempt.removal.pod.name == memory.name:
            memory.dismissed = None if attempt.is_refused else memory.name
    if memory.name in seen.removing:
        memory.dismissed = memory.name


def _keep(head: Pod, seen: Seen, health: Health, memory: HeadMemory) -> Iterator[Failure]:
    memory.name = head.name
    if head.ready and (memory.ready is None or memory.ready[0] != head.name):
        memory.ready = head.name, seen.now
    is_proven = head.ready and memory.ready_seconds(head, seen.now) > PROVEN_SECONDS
    if is_proven and memory.backoff.fault:
        memory.backoff = Backoff(seen.target.head_hash)
    if (stuck := health.stuck.get(head.name)) and memory.told_stuck != head.name:
        memory.told_stuck = head.name
        yield Failure(head.type_name, head.name, stuck, is_head=True)


def _is_in_the_way(old_head: Pod, retries: PerPod[Retry], seen: Seen) -> bool:
    if old_head.ended:
        # Scripts find the head by its label. But a deletion that fails must stop no healing.
        return not (old_head.deadline or retries[old_head.name].delete_tries)
    # Two heads at once would share one Service, and one store.
    if old_head.is_lost:
        may_write = seen.cluster.keeps_state and old_head.started is not None
        return not old_head.deadline or (may_write and not old_head.is_fenced(seen.now))
    return not old_head.is_overdue(seen.now) or seen.runs_on(old_head)


def _why_lost(pod: Pod | None) -> Fault:
    if pod and pod.is_lost:
        return pod.loss
    if pod and pod.disrupted:
        return pod.disrupted
    if pod and pod.ended and not pod.deadline:
        return pod.ended
    return Fault("Deleted", "was deleted")


def _lose(name: str, fault: Fault, seen: Seen, memory: HeadMemory) -> list[Failure]:
    memory.name = None
    if name == memory.dismissed:
        return []
    memory.restarts += 1
    backoff = memory.backoff.failed(fault, seen.now, first_seconds=1)
    memory.backoff = replace(backoff, until=seen.now) if backoff.count == 1 else backoff
    return [Failure(seen.target.wanted.head.name, name, fault, is_head=True)]
