"""Sorts the workers by whether they can work, and backs off from the types that fail."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.backoff import PROVEN_SECONDS, Backoff
from rayhelm.operator.cluster.head.lifecycle import Head
from rayhelm.operator.cluster.health import Failure, Health
from rayhelm.operator.cluster.per_pod import PerPod, forget_all_but
from rayhelm.operator.cluster.retries import Retry
from rayhelm.operator.cluster.scale_up.handover import STANDING_ASIDE, Handover
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.upkeep import Upkeep
from rayhelm.state.faults import CREATE_FAILED, PARTLY_STARTED, PREEMPTED, QUEUED, Fault
from rayhelm.state.pod import Pod, by_group

# Until then work waits for its own type, so that one failed call starts no costlier pod.
_TRANSIENT_FAILURES = 3
_FAULTS_OF_A_MISFIT = ("VersionMismatch", "SetupFailed", "StartFailed", "NeverJoined")
_TOKEN_CHANGED = Fault("TokenChanged", "a new pod would get a token that the head refuses")

Delivery = tuple[Mapping[str, float], Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Career:
    seen_starting: bool = False
    joined: float | None = None
    told: frozenset[str] = frozenset()
    """The kinds of fault that were recorded for it."""
    has_failed: bool = False


@dataclass
class WorkersMemory:
    careers: PerPod[Career] = field(default_factory=lambda: PerPod(Career()))
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    delivered: dict[str, Delivery] = field(default_factory=dict)
    """The resources and labels that a pod of each template really joined with."""
    misfits: frozenset[str] = frozenset()
    """Changed templates that failed beside the outdated head."""


@dataclass(frozen=True)
class Workers:
    history: WorkersMemory
    counted: list[Pod] = field(default_factory=list)
    """All that count toward the limits."""
    sound: list[Pod] = field(default_factory=list)
    """Those that can work, or may yet. Their groups are whole."""
    stranded: list[Pod] = field(default_factory=list)
    departed: list[Pod] = field(default_factory=list)
    failed: list[Pod] = field(default_factory=list)
    half_started: dict[Pod, list[Pod]] = field(default_factory=dict)
    """A host that has kept its group waiting for too long, and that group."""
    remnants: list[list[Pod]] = field(default_factory=list)
    """What is left of each group that lacks a host."""
    stuck: dict[str, Fault] = field(default_factory=dict)
    just_joined: list[Pod] = field(default_factory=list)
    unproven: Counter[str] = field(default_factory=Counter)
    """Workers that have joined, but whose type has lately crashed soon after that."""
    unavailable: dict[str, Fault] = field(default_factory=dict)
    """Why no pod of a type is launched now."""
    failures: list[Failure] = field(default_factory=list)


@dataclass
class WorkerSorter:
    seen: Seen
    health: Health
    retries: PerPod[Retry]
    handover: Handover | None
    probes: Set[str]
    """Pods that only a downsizing waits for, so that no node is no failure."""
    memory: WorkersMemory

    def __post_init__(self) -> None:
        self._workers, self._careers = Workers(self.memory), self.memory.careers

    def sort(self, head: Head, upkeep: Upkeep) -> Workers:
        seen = self.seen
        self._learn()
        if not head.is_wanted:
            return self._workers
        # Only workers of this session can join the head, or the one that takes over its state.
        session = upkeep.session if head.pod or seen.cluster.keeps_state else ""
        survivors = set() if head.pod else {pod.name for pod in seen.survivors}
        for pod in seen.pods:
            if pod.is_lost and not pod.is_head:
                self._tell_once(pod, pod.loss)
            elif not (pod.is_head or pod.is_overdue(seen.now) or pod.name in survivors):
                self._place(pod, session)
        self._set_broken_groups_aside()
        self._find_unavailable(upkeep.obstacle)
        return self._workers

    def _learn(self) -> None:
        seen, memory, hashes = self.seen, self.memory, self.seen.target.hashes
        forget_all_but(seen.names, self._careers)
        memory.misfits = memory.misfits if seen.target.head_is_outdated else frozenset()
        known = memory.backoffs
        memory.backoffs = {name: known.get(name, Backoff()).of(hashes[name]) for name in hashes}
        for creation in seen.results.created("worker"):
            name, fault = creation.type_name, creation.fault
            if fault:
                self._workers.failures.append(Failure(name, None, fault))
            if hashes.get(name) != creation.template_hash:
                continue
            if fault:
                memory.backoffs[name] = memory.backoffs[name].failed(fault, seen.now)
            elif (last := memory.backoffs[name].fault) and last.reason == CREATE_FAILED:
                memory.backoffs[name] = Backoff(hashes[name])
        for name, backoff in memory.backoffs.items():
            if self.handover and self.handover.frees_quota_for(name, backoff):
                memory.backoffs[name] = Backoff(hashes[name], until=self.handover.time + 1)

    def _place(self, pod: Pod, session: str) -> None:
        health, retry = self.health, self.retries[pod.name]
        seen, workers, node = self.seen, self._workers, self.seen.nodes.get(pod.name)
        if pod.disrupted and pod.disrupted.reason == PREEMPTED:
            self._tell_once(pod, pod.disrupted)
        # One that has ended uses nothing, and might hold its slot for ever.
        if not (pod.ended and retry.undeletable):
            workers.counted.append(pod)
        if pod.deadline:
            return
        if not session or pod.session != session:
            workers.stranded.append(pod)
        elif retry.is_drained or self._careers[pod.name].has_failed or was_drained(pod, seen):
            workers.departed.append(pod)
        elif fault := health.fatal.get(pod.name):
            workers.failed.append(pod)
            if pod.name not in seen.removing:
                self._record_failure(pod, fault)
                self._careers.note(pod.name, has_failed=True)
        elif node is None:
            workers.sound.append(pod)
            self._careers.note(pod.name, seen_starting=True)
            if fault := health.stuck.get(pod.name):
                workers.stuck[pod.name] = fault
                if not (pod.name in self.probes and fault.is_pending):
                    self._record_failure(pod, fault)
        elif node.status is not RayNodeStatus.DRAINING:
            workers.sound.append(pod)
            self._record_joined(pod, (node.total, node.labels))

    def _set_broken_groups_aside(self) -> None:
        workers, minutes = self._workers, self.seen.cluster.spec.unschedulable_timeout_minutes
        broken = set()
        for name, hosts in by_group(workers.sound).items():
            # The time runs from the first node, since a group that has none costs nothing.
            placed = [pod.scheduled for pod in hosts if pod.scheduled is not None]
            late = next((pod for pod in hosts if pod.name in workers.stuck), None)
            if late and placed and self.seen.now - min(placed) > 60 * minutes:
                message = (
                    f"{workers.stuck[late.name].message.rstrip('.')}. Its group had {len(placed)} "
                    f"of {late.hosts} hosts on nodes, and was rolled back"
                )
                self._record_failure(late, Fault(PARTLY_STARTED, message))
                workers.half_started[late] = hosts
                broken.add(name)
            elif len(hosts) != hosts[0].hosts:
                workers.remnants.append(hosts)
                broken.add(name)
        if broken:
            workers.sound[:] = [pod for pod in workers.sound if pod.group not in broken]

    def _find_unavailable(self, obstacle: Fault | None) -> None:
        seen, workers, handover = self.seen, self._workers, self.handover
        stuck = (pod for pod in workers.sound if pod.name in workers.stuck)
        still_stuck = {x.type_name: workers.stuck[x.name] for x in stuck if self._is_current(x)}
        givers = handover.standing_aside(workers.just_joined, seen) if handover else ()
        for name, backoff in self.memory.backoffs.items():
            fault = backoff.fault if seen.now < backoff.until else None
            if fault and fault.reason == CREATE_FAILED and backoff.count < _TRANSIENT_FAILURES:
                fault = None
            fault = _TOKEN_CHANGED if seen.token_changed else still_stuck.get(name) or fault
            if fault := obstacle or fault or (STANDING_ASIDE if name in givers else None):
                workers.unavailable[name] = fault

    def _is_current(self, pod: Pod) -> bool:
        return self.seen.target.hashes.get(pod.type_name) == pod.template_hash

    def _record_joined(self, pod: Pod, delivery: Delivery) -> None:
        memory, now, career = self.memory, self.seen.now, self._careers[pod.name]
        joined = career.joined or now
        if career.joined is None:
            self._careers.note(pod.name, joined=now, told=career.told & {PREEMPTED})
            # A pod that an older operator made may lack what this one would give it.
            if career.seen_starting:
                self._workers.just_joined.append(pod)
                memory.delivered[pod.template_hash] = delivery
        backoff = memory.backoffs.get(pod.type_name)
        if backoff and backoff.fault and joined > backoff.failed_at and self._is_current(pod):
            # A type that crashes soon after joining must go on backing off.
            is_cured = backoff.fault.is_pending or backoff.fault.reason == CREATE_FAILED
            if is_cured or now - joined > PROVEN_SECONDS:
                memory.backoffs[pod.type_name] = Backoff(pod.template_hash)
            elif backoff.count > 1 and not backoff.fault.is_of_creation:
                self._workers.unproven[pod.type_name] += 1

    def _record_failure(self, pod: Pod, fault: Fault) -> None:
        memory, now, career = self.memory, self.seen.now, self._careers[pod.name]
        kind = fault.reason if fault.reason in (QUEUED, PARTLY_STARTED) else "its own"
        if (kind in career.told and not pod.ended) or fault.reason == PREEMPTED:
            return
        self._careers.note(pod.name, told=career.told | {kind})
        # A long queue is no failure, but the type is passed over for a while all the same.
        if fault.reason != QUEUED:
            self._workers.failures.append(Failure(pod.type_name, pod.name, fault))
        had_worked = career.joined is not None and now - career.joined > PROVEN_SECONDS
        if not had_worked and self._is_current(pod):
            memory.backoffs[pod.type_name] = memory.backoffs[pod.type_name].failed(fault, now)
            if self.seen.target.head_is_outdated and fault.reason in _FAULTS_OF_A_MISFIT:
                memory.misfits |= {pod.template_hash}

    def _tell_once(self, pod: Pod, fault: Fault) -> None:
        """Once for a group, and never held against its type."""
        if fault.reason not in self._careers[pod.name].told:
            self._workers.failures.append(Failure(pod.type_name, pod.name, fault))
            for each in (x for x in self.seen.pods if x.unit == pod.unit):
                self._careers.note(each.name, told=self._careers[each.name].told | {fault.reason})


def was_drained(pod: Pod, seen: Seen) -> bool:
    """Also by an operator before us. A pod can end before Ray has said why its node died."""
    if pod.name in seen.drained:
        return True
    if not pod.has_succeeded or pod.disrupted:
        return False
    node = seen.nodes.get(pod.name)
    return seen.ray is None or (node is not None and node.status is not RayNodeStatus.DEAD)
