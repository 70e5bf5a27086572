"""Has cheaper pods take over from a worker whose work would fit them, and then drains it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from rayhelm.api.demand import Demand, Shape
from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.scale_up.fleet import Fleet
from rayhelm.operator.cluster.scale_up.usage import BUSY, UNSEEN_SPELLS, Usage, as_tasks
from rayhelm.planner import Node, NodeState, NodeType, Plan, plan
from rayhelm.planner.catalog import labels_of
from rayhelm.planner.limits import Limits
from rayhelm.state.pod import Pod

_MOST_AT_ONCE = 5
_MOST_LOOKS = 3  # In one decision, since each is a plan.
_MOST_SHAPES = 64
_SHORTEST_PATIENCE_SECONDS = 30
_FIRST_PROBE_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 300, 3600


@dataclass(frozen=True)
class Takeover:
    """Cheaper pods take the place of one worker."""

    type_name: str
    """The worker's."""
    wanted: Mapping[str, int]
    start: float
    """Of the idle timeout for which its work must fit them."""
    timeout: float
    samples: Sequence[Shape]
    """What it has used since, all of which fits."""
    takers: frozenset[str] = frozenset()
    ready: float | None = None
    """Since when only a gap in its work is awaited."""
    done: float | None = None

    @property
    def patience(self) -> float:
        return max(self.timeout, _SHORTEST_PATIENCE_SECONDS)


@dataclass
class DownsizingMemory:
    usage: dict[str, Usage] = field(default_factory=dict)
    idle_for: dict[str, float] = field(default_factory=dict)
    """The idle time of each of those workers at the last decision."""
    asked: dict[Shape, float] = field(default_factory=dict)
    """When each shape last waited."""
    takeovers: dict[str, Takeover] = field(default_factory=dict)
    pauses: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    """Of downsizing "from" or "to" a type: how long, and until when."""
    probes: frozenset[str] = frozenset()
    """Pods that only a downsizing waits for, so that it is no failure if they find no node."""


def _is_better(other: NodeType, own: NodeType) -> bool:
    is_no_worse = other.priority >= own.priority and other.cost <= own.cost
    is_alike = (other.priority, other.cost) == (own.priority, own.cost)
    # What a group's hosts do together cannot be told from what each of them uses.
    return is_no_worse and not is_alike and other.max_workers > 0 and other.hosts == own.hosts == 1


class Downsizing:
    def __init__(
        self, fleet: Fleet, made: Plan, needed: Set[str], memory: DownsizingMemory
    ) -> None:
        self.launch: dict[str, int] = {}
        self.why = ""
        self.ready: dict[Pod, str] = {}
        """Workers that may go now, each with why."""
        self.fleet, self.needed, self.memory = fleet, needed, memory
        self.seen, self.now, self.cluster = fleet.seen, fleet.seen.now, fleet.seen.cluster
        self.pods = {pod.name: pod for pod in fleet.current}
        types, spec = fleet.types, self.cluster.spec
        self.better = {own.name: [each for each in types if _is_better(each, own)] for own in types}
        has_limit = spec.max_workers is not None or spec.max_cost is not None
        self.is_crowded = made.spares_yield or (has_limit and bool(made.held))
        self.may_launch = not (made.launch or made.deferred or self.is_crowded)

    def decide(self, launching: Collection[str]) -> set[str]:
        """Return the pods that are to take over. `launching` are the types that the work gets."""
        memory = self.memory
        memory.probes = memory.probes.intersection(self.seen.names)
        if not (self.cluster.spec.downsize and any(self.better.values())):
            memory.usage, memory.idle_for, memory.takeovers = {}, {}, {}
            return set()
        due = self._watch()
        for name, takeover in list(memory.takeovers.items()):
            if takeover.done is None:
                after = self._go_on(name, takeover)
            else:
                after = self._look_back(takeover, self.now - takeover.done, launching)
            if after is None:
                del memory.takeovers[name]
            else:
                memory.takeovers[name] = after
        for pod in sorted(due, key=lambda pod: memory.usage[pod.name].look_at)[:_MOST_LOOKS]:
            self._consider(pod)
        return {name for each in memory.takeovers.values() for name in each.takers}

    def _watch(self) -> list[Pod]:
        """Note what the workers do, from their first idle moment. Return those worth a look."""
        memory, now = self.memory, self.now
        assert self.seen.ray
        for shape in islice(self.seen.ray.demand.tasks, _MOST_SHAPES):
            memory.asked[shape] = now
        if len(memory.asked) > _MOST_SHAPES:
            memory.asked = dict(sorted(memory.asked.items(), key=lambda e: e[1])[-_MOST_SHAPES:])
        usages = {name: memory.usage[name] for name in memory.takeovers if name in memory.usage}
        idle_for, due = {}, []
        for name, pod in self.pods.items():
            if not self.better[pod.type_name] or (node := self.seen.nodes.get(name)) is None:
                continue
            is_idle, usage = node.status is RayNodeStatus.IDLE, memory.usage.get(name)
            timeout = self.cluster.workers[pod.type_name].idle_seconds
            if usage is None:
                if not is_idle:
                    continue
                usage = Usage(now)
            elif is_idle or now - max((usage.since, *usage.spells)) < 2 * timeout:
                usage = usage.after(node, memory.idle_for.get(name, 0), now)
            else:
                # It may hold an actor for days, and then it cannot be drained anyway.
                usages.pop(name, None)
                continue
            usages[name], idle_for[name] = usage, node.idle_seconds if is_idle else BUSY
            # One that has long been idle will go by itself before another has started.
            is_active = is_idle and node.idle_seconds < timeout / 2 and len(usage.spells) > 1
            if is_active and now >= usage.look_at and name not in memory.takeovers:
                due.append(pod)
        memory.usage, memory.idle_for = usages, idle_for
        return due

    def _consider(self, pod: Pod) -> None:
        memory, now = self.memory, self.now
        under_way = [each for each in memory.takeovers.values() if each.done is None]
        if not self.may_launch or len(under_way) >= _MOST_AT_ONCE:
            return
        usage, career = memory.usage[pod.name], self.fleet.workers.history.careers[pod.name]
        timeout = self.cluster.workers[pod.type_name].idle_seconds
        memory.usage[pod.name] = usage._replace(look_at=now + timeout / 20)
        # The new pods start during the end of the timeout, so that it can go as that is over.
        start = now - timeout + min(timeout / 3, (career.joined or now) - pod.created)
        is_taker = any(pod.name in each.takers for each in memory.takeovers.values())
        owns = self.fleet.retries[pod.name].owns
        if pod.name in self.needed or owns or is_taker or usage.since > start:
            return
        if self._is_paused("from", pod.type_name) or usage.spells_since(start) < 2:
            return
        if wanted := self._choice(pod, start):
            takeover = Takeover(pod.type_name, wanted, start, timeout, usage.seen_since(start))
            if begun := self._staff(pod, takeover):
                memory.takeovers[pod.name] = begun

    def _go_on(self, name: str, takeover: Takeover) -> Takeover | None:
        now, patience = self.now, takeover.patience
        if (pod := self.pods.get(name)) is None:
            if name in self.seen.removing:
                return takeover
            return replace(takeover, done=now) if takeover.ready is not None else None
        if self.is_crowded or name not in self.seen.nodes:
            return None
        usage = self.memory.usage.get(name)
        is_overdue = takeover.ready is not None and now - takeover.ready > patience
        if usage is None or is_overdue or self._has_outgrown(pod, usage, takeover):
            self._pause("from", pod.type_name, 2 * patience)
            return None
        if (after := self._staff(pod, takeover)) is None:
            return None
        after = replace(after, samples=usage.seen_since(after.start))
        joined = sum(taker in self.seen.nodes for taker in after.takers)
        if joined < sum(after.wanted.values()) or now < after.start + after.timeout:
            return after
        if name not in self.needed:
            why = f"its work of {after.timeout / 60:g} minutes fits {' and '.join(after.wanted)}"
            self.ready[pod] = why
        for type_name in after.wanted:
            self.memory.pauses.pop(("to", type_name), None)
        return replace(after, ready=after.ready or now)

    def _look_back(
        self, takeover: Takeover, age: float, launching: Collection[str]
    ) -> Takeover | None:
        """A launch of the old type so soon shows work that no poll had seen."""
        assert self.seen.ray
        if self.seen.ray.demand.waiting and takeover.type_name in launching:
            self._pause("from", takeover.type_name, 2 * takeover.patience)
            return None
        if age > 2 * takeover.patience:
            self.memory.pauses.pop(("from", takeover.type_name), None)
            return None
        # Ray may have given them nothing so far, so their idle time counts from the drain.
        return takeover if age < takeover.timeout else replace(takeover, takers=frozenset())

    def _has_outgrown(self, pod: Pod, usage: Usage, takeover: Takeover) -> bool:
        if set(usage.seen_since(takeover.start)) <= set(takeover.samples):
            return False
        types = [
            replace(each, min_workers=0, max_workers=takeover.wanted.get(each.name, 0))
            for each in self.fleet.types
        ]
        return not _pods_for(self._work(pod, takeover.start), types)

    def _work(self, pod: Pod, start: float) -> dict[Shape, int]:
        usage, own = self.memory.usage[pod.name], self.cluster.workers[pod.type_name]
        may_guess = ("from", pod.type_name) not in self.memory.pauses
        if not (samples := usage.seen_since(start)):
            if not may_guess or usage.spells_since(start) < UNSEEN_SPELLS:
                return {}
            # Tasks too short for any poll: Ray's default size, and one of each other resource.
            samples = [Shape.of({name: min(n, 1) for name, n in own.ray_resources.items()})]
        asked = [shape for shape, at in self.memory.asked.items() if at >= pod.created - 60]
        ray_labels = self.seen.nodes[pod.name].labels
        node = Node(pod.name, pod.type_name, NodeState.JOINED, labels=ray_labels)
        return as_tasks(samples, asked, labels_of(node), may_split=may_guess)

    def _choice(self, pod: Pod, start: float) -> dict[str, int]:
        if not (work := self._work(pod, start)):
            return {}
        free, room = Counter(each.type_name for each in self._free()), self._limits.room
        # One pod that waits for a node is enough to learn whether the type is to be had.
        waiting = {each.type_name for each in self.pods.values() if each.is_unschedulable}
        types = [
            replace(t, min_workers=0, max_workers=free[t.name] + room(t.name, Counter()))
            for t in self.better[pod.type_name]
            if t.name not in waiting and not self._is_paused("to", t.name)
        ]
        wanted, own = _pods_for(work, types), self._limits.types[pod.type_name]
        cost = self._limits.cost(wanted)
        is_preferred = all(self._limits.types[name].priority > own.priority for name in wanted)
        return wanted if cost < own.cost or (cost == own.cost and is_preferred) else {}

    def _staff(self, pod: Pod, takeover: Takeover) -> Takeover | None:
        """Find or launch the pods that take over. Return None if they are not to be had."""
        takers = {name for name in takeover.takers if name in self.pods}
        missing = Counter(takeover.wanted) - Counter(self.pods[name].type_name for name in takers)
        if failed := [name for name in takeover.wanted if name in self.fleet.workers.unavailable]:
            for name in failed:
                self._pause("to", name, _FIRST_PROBE_PAUSE_SECONDS)
            return None
        for other in self._free() if missing else ():
            if missing[other.type_name] and other.name not in takers:
                missing[other.type_name] -= 1
                takers.add(other.name)
                if other.started is None and other.name not in self.needed:
                    self.memory.probes |= {other.name}
        if (missing := +missing) and self.may_launch:
            room = self.fleet.room()
            if not all(room.take(name) for name in missing.elements()):
                return None
            self.launch = dict(missing)
            self.why = f"it takes over from {pod.name}, whose work fits it"
            self.may_launch = False
        return replace(takeover, takers=frozenset(takers))

    def _free(self) -> list[Pod]:
        """Return the pods that have no work and are not spoken for, the joined ones first."""
        takeovers, nodes = self.memory.takeovers, self.seen.nodes
        taken = set(takeovers).union(*(each.takers for each in takeovers.values()))
        pods = [pod for name, pod in self.pods.items() if name not in taken]
        idle = [pod for pod in pods if self.seen.is_idle(pod)]
        return [*idle, *(pod for pod in pods if pod.name not in nodes)]

    @cached_property
    def _limits(self) -> Limits:
        return Limits.of(self.fleet.types, self.fleet.nodes, self.cluster.spec.max_workers)

    def _is_paused(self, side: str, type_name: str) -> bool:
        return self.now < self.memory.pauses.get((side, type_name), (0, 0))[1]

    def _pause(self, side: str, type_name: str, first_seconds: float) -> None:
        if not self._is_paused(side, type_name):
            last = self.memory.pauses.get((side, type_name), (0, 0))[0]
            seconds = max(first_seconds, min(2 * last, _LONGEST_PAUSE_SECONDS))
            self.memory.pauses[side, type_name] = seconds, self.now + seconds


def _pods_for(work: dict[Shape, int], types: Sequence[NodeType]) -> dict[str, int]:
    result = plan(types, (), Demand(work), None)
    return {} if result.held or result.infeasible else result.launch
