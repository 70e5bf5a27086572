"""Has cheaper pods take over from a worker whose work would fit them, and then drains it."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice

from rayhelm.api.demand import Demand, Shape
from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.decide.memory import Memory, Takeover
from rayhelm.operator.cluster.decide.retirement import may_try_drain
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.cluster.scale_up.usage import BUSY, UNSEEN_SPELLS, Usage, as_tasks
from rayhelm.operator.shared.pod import Pod
from rayhelm.planner import Node, NodeState, NodeType, plan
from rayhelm.planner.catalog import labels_of
from rayhelm.planner.limits import Limits, cost_left

_MOST_AT_ONCE = 5
_MOST_LOOKS = 3  # In one decision, since each is a plan.
_MOST_SHAPES = 64
_SHORTEST_PATIENCE_SECONDS = 30
_FIRST_PROBE_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 300, 3600


def downsize(
    staying: Sequence[Pod],
    types: Sequence[NodeType],
    nodes: Sequence[Node],
    needed: Set[str],
    seen: Seen,
    memory: Memory,
    now: float,
    steps: Steps,
) -> set[str]:
    """Return the pods that are spoken for: those that take over, and those being drained."""
    better = {own.name: [each for each in types if _is_better(each, own)] for own in types}
    if not (seen.target.cluster.spec.downsize and any(better.values())):
        memory.usage, memory.idle_for, memory.takeovers = {}, {}, {}
        return set()
    turn = _Turn(staying, types, better, nodes, needed, seen, memory, now, steps)
    due = turn.watch()
    for name, takeover in list(memory.takeovers.items()):
        if (after := turn.go_on(name, takeover)) is None:
            del memory.takeovers[name]
        else:
            memory.takeovers[name] = after
    for pod in sorted(due, key=lambda pod: memory.usage[pod.name].look_at)[:_MOST_LOOKS]:
        turn.consider(pod)
    return turn.drained.union(*(each.takers for each in memory.takeovers.values()))


def _is_better(other: NodeType, own: NodeType) -> bool:
    is_no_worse = other.priority >= own.priority and other.cost <= own.cost
    is_alike = (other.priority, other.cost) == (own.priority, own.cost)
    # What a group's hosts do together cannot be told from what each of them uses.
    return is_no_worse and not is_alike and other.max_workers > 0 and other.hosts == own.hosts == 1


class _Turn:
    def __init__(
        self,
        staying: Sequence[Pod],
        types: Sequence[NodeType],
        better: dict[str, list[NodeType]],
        nodes: Sequence[Node],
        needed: Set[str],
        seen: Seen,
        memory: Memory,
        now: float,
        steps: Steps,
    ) -> None:
        self.pods = {pod.name: pod for pod in staying if pod.name not in steps.outdated}
        self.types, self.better, self.nodes, self.needed = types, better, nodes, needed
        self.seen, self.memory, self.now, self.steps = seen, memory, now, steps
        self.cluster = cluster = seen.target.cluster
        self.drained: set[str] = set()
        has_limit = cluster.spec.max_workers is not None or cluster.spec.max_cost is not None
        self.is_crowded = steps.plan.spares_yield or (has_limit and bool(steps.plan.held))
        self.may_launch = not (steps.plan.launch or steps.plan.deferred or self.is_crowded)

    def watch(self) -> list[Pod]:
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

    def consider(self, pod: Pod) -> None:
        memory, now = self.memory, self.now
        under_way = [each for each in memory.takeovers.values() if each.done is None]
        if not self.may_launch or len(under_way) >= _MOST_AT_ONCE:
            return
        usage, timers = memory.usage[pod.name], memory.of(pod.name)
        timeout = self.cluster.workers[pod.type_name].idle_seconds
        memory.usage[pod.name] = usage._replace(look_at=now + timeout / 20)
        # The new pods start during the end of the timeout, so that it can go as that is over.
        start = now - timeout + min(timeout / 3, (timers.joined or now) - pod.created)
        is_taker = any(pod.name in each.takers for each in memory.takeovers.values())
        if pod.name in self.needed or timers.owns or is_taker or usage.since > start:
            return
        if self._is_paused("from", pod.type_name) or usage.spells_since(start) < 2:
            return
        if wanted := self._choice(pod, start):
            takeover = Takeover(pod.type_name, wanted, start, timeout, usage.seen_since(start))
            if begun := self._staff(pod, takeover):
                memory.takeovers[pod.name] = begun

    def go_on(self, name: str, takeover: Takeover) -> Takeover | None:
        now, patience = self.now, max(takeover.timeout, _SHORTEST_PATIENCE_SECONDS)
        if takeover.done is not None:
            return self._look_back(takeover, now - takeover.done, patience)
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
        node = self.seen.nodes[name]
        if name not in self.needed and may_try_drain(pod, node, self.memory, now):
            why = f"its work of {after.timeout / 60:g} minutes fits {' and '.join(after.wanted)}"
            self.steps.removals.append(Removal(pod, "Downsized", why, drain=node.node_id))
            self.drained.add(name)
        for type_name in after.wanted:
            self.memory.pauses.pop(("to", type_name), None)
        return replace(after, ready=after.ready or now)

    def _look_back(self, takeover: Takeover, age: float, patience: float) -> Takeover | None:
        """A launch of the old type so soon shows work that no poll had seen."""
        assert self.seen.ray
        if self.seen.ray.demand.waiting and takeover.type_name in self.steps.launch:
            self._pause("from", takeover.type_name, 2 * patience)
            return None
        if age > 2 * patience:
            self.memory.pauses.pop(("from", takeover.type_name), None)
            return None
        # Ray may have given them nothing so far, so their idle time counts from the drain.
        return takeover if age < takeover.timeout else replace(takeover, takers=frozenset())

    def _has_outgrown(self, pod: Pod, usage: Usage, takeover: Takeover) -> bool:
        if set(usage.seen_since(takeover.start)) <= set(takeover.samples):
            return False
        types = [
            replace(each, min_workers=0, max_workers=takeover.wanted.get(each.name, 0))
            for each in self.types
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
        free = Counter(each.type_name for each in self._free())
        # One pod that waits for a node is enough to learn whether the type is to be had.
        waiting = {each.type_name for each in self.pods.values() if each.is_unschedulable}
        types = [
            replace(
                t, min_workers=0, max_workers=free[t.name] + self._limits.room(t.name, Counter())
            )
            for t in self.better[pod.type_name]
            if t.name not in waiting and not self._is_paused("to", t.name)
        ]
        wanted, own = _pods_for(work, types), self._limits.types[pod.type_name]
        cost = self._limits.cost(wanted)
        is_preferred = all(self._limits.types[name].priority > own.priority for name in wanted)
        return wanted if cost < own.cost or (cost == own.cost and is_preferred) else {}

    def _staff(self, pod: Pod, takeover: Takeover) -> Takeover | None:
        """Find or launch the pods that take over. Return None if they are not to be had."""
        steps, takers = self.steps, {name for name in takeover.takers if name in self.pods}
        missing = Counter(takeover.wanted) - Counter(self.pods[name].type_name for name in takers)
        if failed := [name for name in takeover.wanted if name in steps.unavailable]:
            for name in failed:
                self._pause("to", name, _FIRST_PROBE_PAUSE_SECONDS)
            return None
        for other in self._free() if missing else ():
            if missing[other.type_name] and other.name not in takers:
                missing[other.type_name] -= 1
                takers.add(other.name)
                if other.started is None and other.name not in self.needed:
                    self.memory.update(other.name, is_probe=True)
        if (missing := +missing) and self.may_launch:
            limits, none = self._limits, Counter[str]()
            money = cost_left(self.types, self.nodes, self.cluster.spec.max_cost)
            has_room = all(count <= limits.room(name, none) for name, count in missing.items())
            if not has_room or missing.total() > limits.slots(none) or limits.cost(missing) > money:
                return None
            why = dict.fromkeys(missing, f"it takes over from {pod.name}, whose work fits it")
            steps.launch, steps.plan = dict(missing), replace(steps.plan, reasons=why)
            self.may_launch = False
        return replace(takeover, takers=frozenset(takers))

    def _free(self) -> list[Pod]:
        """Return the pods that have no work and are not spoken for, the joined ones first."""
        takeovers, nodes = self.memory.takeovers, self.seen.nodes
        taken = set(takeovers).union(*(each.takers for each in takeovers.values()))
        pods = [pod for name, pod in self.pods.items() if name not in taken]
        idle = [p for p in pods if p.name in nodes and nodes[p.name].status is RayNodeStatus.IDLE]
        return [*idle, *(pod for pod in pods if pod.name not in nodes)]

    @cached_property
    def _limits(self) -> Limits:
        return Limits.of(self.types, self.nodes, self.cluster.spec.max_workers)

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
