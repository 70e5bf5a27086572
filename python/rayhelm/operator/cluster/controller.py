"""One cluster's reconcile: observe, decide, apply, report."""

import asyncio
import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial

from rayhelm.clients.kube import RAYCLUSTERS
from rayhelm.operator.cluster.apply import Applier
from rayhelm.operator.cluster.decide import Decision, Memory, decide
from rayhelm.operator.cluster.machines.karpenter import KarpenterLookup
from rayhelm.operator.cluster.observe import Observer, Retained
from rayhelm.operator.cluster.open_ray import OpenRayGuard, PolicyCache
from rayhelm.operator.cluster.pod_cache import OWN_PODS, OWN_SERVICES, PodCache
from rayhelm.operator.cluster.redis.records import RedisRecorder
from rayhelm.operator.cluster.redis.sweeper import RedisSweeper
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.status.fields import head_memory_from
from rayhelm.operator.cluster.status.report import Reporter
from rayhelm.operator.runtime.controller import Context, LoopContext
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.informer import own_watch
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.faults import Fault

_CLUSTERS = own_watch(RAYCLUSTERS)
# After a decision that took longer, the next ones take the slow pool.
_QUICK_SECONDS, _SLOW_FOR_SECONDS = 0.05, 60


@dataclass(frozen=True)
class Periods:
    """In seconds."""

    busy: float = 0.25
    """Between reconciles while steps or a status wait for a timer."""
    usual: float = 1
    at_rest: float = 10
    shortest_poll: float = 0.15
    longest_poll: float = 3
    polls_per_second: float = 200
    """All clusters, of all replicas, share this many polls of their GCS, within the two bounds."""
    sleepers_per_second: float = 20
    """Sleeping clusters are looked at no more often. A wake does not wait for that."""


class ClusterController:
    kind = RAYCLUSTERS
    watches = (_CLUSTERS, OWN_PODS, OWN_SERVICES)

    def __init__(
        self,
        env: Environment,
        scope: str | None,
        connections: RayConnections,
        periods: Periods | None = None,
    ) -> None:
        self.policies = PolicyCache(env, scope)
        self.redis = RedisSweeper(env, scope)
        self.karpenter = KarpenterLookup()
        self.connections = connections
        self.periods = periods or Periods()
        self.served = 0
        self.count_replicas: Callable[[], int] = lambda: 1
        self.queues: Container[str] = ()
        """NAMESPACE/CLUSTER of those in which a run waits."""
        self.sleepers: set[ClusterReconciler] = set()
        self._retained: dict[str, Retained] = {}

    async def run(self, is_gone: Callable[[str], bool]) -> None:
        """What goes on beside the reconciles, until it is cancelled."""
        try:
            await self.redis.run(is_gone)
        finally:
            self.policies.informer.stop()

    def reconciler(self, context: LoopContext) -> "ClusterReconciler":
        retained = self._retained.setdefault(context.key, Retained())
        return ClusterReconciler(self, Context(context, _CLUSTERS), retained)

    def forget(self, key: str) -> None:
        self._retained.pop(key, None)

    def poll_seconds(self) -> float:
        periods = self.periods
        awake = (self.served - len(self.sleepers)) * self.count_replicas()
        share = awake / periods.polls_per_second
        return min(max(share, periods.shortest_poll), periods.longest_poll)


class ClusterReconciler:
    def __init__(self, controller: ClusterController, context: Context, retained: Retained) -> None:
        cache = PodCache()
        self.name: str = context.resource["metadata"]["name"]
        self._controller = controller
        self._context = context
        self._redis = RedisRecorder(context, controller.redis.records)
        connections, poll_seconds = controller.connections, controller.poll_seconds
        self._observer = Observer(
            context,
            cache,
            retained,
            connections,
            poll_seconds,
            self._redis.last_session,
            controller.karpenter,
            lambda: f"{context.api.namespace}/{self.name}" in controller.queues,
        )
        self._applier = Applier(context, cache, retained, connections)
        self._reporter = Reporter(context)
        self._guard = OpenRayGuard(context, controller.policies)
        status = self._reporter.status
        generation = context.resource["metadata"]["generation"]
        self._memory = Memory(head=head_memory_from(status, generation))
        self._slow_until = -math.inf
        if any(each.reason == "DashboardDown" for each in status.conditions):
            retained.head_with_dashboard = status.head.pod
        retained.tokens.expire()
        retained.certificates.expire()
        controller.served += 1

    async def reconcile(self) -> float:
        observer, applier, reporter = self._observer, self._applier, self._reporter
        cluster, invalid = observer.spec()
        if cluster is None:
            assert invalid
            await reporter.stall(invalid)
            return self._controller.periods.usual

        misfits = self._memory.workers.misfits
        seen = await observer.observe(cluster, invalid, misfits, applier.take_results)
        if seen is None:
            return self._controller.periods.usual
        decision, self._memory = await self._decide(seen)
        reporter.tell(decision)
        wakers, has_news = observer.wakers.links, partial(observer.has_news, seen)
        await applier.apply(decision, observer.watch, wakers, has_news)
        openness = await self._guard.keep(cluster, seen.target, observer.watch, reporter.status)
        await reporter.report(decision, self._memory, observer.watch, openness)
        await self._redis.keep(seen, decision.upkeep.session)
        return self._wait_after(decision)

    async def stall(self, reason: str, message: str) -> None:
        await self._reporter.stall(Fault(reason, message))

    def close(self) -> None:
        self._controller.served -= 1
        self._controller.sleepers.discard(self)
        for part in (self._observer, self._applier, self._reporter, self._guard):
            part.close()

    async def _decide(self, seen: Seen) -> tuple[Decision, Memory]:
        """Off the event loop, unless there is nothing to plan."""
        env, pools = self._context.env, self._context.pools
        call = partial(decide, seen, self._memory)
        demand = seen.ray.demand if seen.ray else None
        shapes = len(demand.tasks) + len(demand.gangs) + len(demand.floor) if demand else 0
        if not shapes and len(seen.pods) <= 1:
            return call()
        pool = pools.decisions(shapes, was_slow=env.monotonic() < self._slow_until)
        with pools.computing():
            (decision, memory), seconds = await pool.run(partial(_timed, env.thread_seconds, call))
        if seconds > _QUICK_SECONDS:
            self._slow_until = env.monotonic() + _SLOW_FOR_SECONDS
        if not (decision.need.launch or decision.verdict.removals):
            # A stream of pod events must not keep a core busy with deciding nothing.
            await asyncio.sleep(seconds)
        return decision, memory

    def _wait_after(self, decision: Decision) -> float:
        periods, sleepers = self._controller.periods, self._controller.sleepers
        seen, verdict, is_asleep = decision.seen, decision.verdict, decision.entrance.is_asleep
        (sleepers.add if is_asleep else sleepers.discard)(self)
        if decision.need.plan.launch or self._context.status.is_behind:
            return periods.busy
        is_ready = self._reporter.status.phase in ("Running", "Suspended") or is_asleep
        has_steps = verdict.removals or decision.patches or not decision.upkeep.is_in_order
        waits = verdict.waiting or decision.workers.unavailable or seen.image_checks
        if not is_ready or len(seen.pods) > 1 or has_steps or waits or decision.entrance.has_timer:
            return periods.usual
        if is_asleep and not seen.cluster.spec.schedules:
            return max(periods.at_rest, len(sleepers) / periods.sleepers_per_second)
        return periods.at_rest


def _timed(
    clock: Callable[[], float], call: Callable[[], tuple[Decision, Memory]]
) -> tuple[tuple[Decision, Memory], float]:
    began = clock()
    return call(), clock() - began
