"""One cluster's reconcile: observe, decide, apply, report."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rayhelm.api.cluster import Cluster
from rayhelm.clients.kube import RAYCLUSTERS
from rayhelm.operator.cluster.apply import Applier
from rayhelm.operator.cluster.decide import decide
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Steps
from rayhelm.operator.cluster.head.gcs_watch import RayConnections
from rayhelm.operator.cluster.observe import Observer, Retained
from rayhelm.operator.cluster.open_ray import OpenRayGuard, PolicyCache
from rayhelm.operator.cluster.pod_cache import OWN_PODS, OWN_SERVICES, PodCache
from rayhelm.operator.cluster.redis.records import RedisRecorder
from rayhelm.operator.cluster.redis.sweeper import RedisSweeper
from rayhelm.operator.cluster.status.fields import memory_from
from rayhelm.operator.cluster.status.report import Reporter
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.shared.pod import Fault

# After a decision that took longer, the next ones take the slow lane.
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
    owns = (OWN_PODS, OWN_SERVICES)

    def __init__(
        self,
        env: Environment,
        scope: str | None,
        connections: RayConnections,
        periods: Periods | None = None,
    ) -> None:
        self.policies = PolicyCache(env, scope)
        self.redis = RedisSweeper(env, scope)
        self.connections = connections
        self.periods = periods or Periods()
        self.served = 0
        self.count_replicas: Callable[[], int] = lambda: 1
        self.sleepers: set[ClusterReconciler] = set()
        self._retained: dict[str, Retained] = {}

    async def run(self, is_gone: Callable[[str], bool]) -> None:
        """What goes on beside the reconciles, until it is cancelled."""
        try:
            await self.redis.run(is_gone)
        finally:
            self.policies.informer.stop()

    def reconciler(self, context: Context) -> "ClusterReconciler":
        retained = self._retained.setdefault(context.resource["metadata"]["uid"], Retained())
        return ClusterReconciler(self, context, retained)

    def forget(self, uid: str) -> None:
        self._retained.pop(uid, None)

    def poll_seconds(self) -> float:
        periods = self.periods
        awake = (self.served - len(self.sleepers)) * self.count_replicas()
        share = awake / periods.polls_per_second
        return min(max(share, periods.shortest_poll), periods.longest_poll)


class ClusterReconciler:
    def __init__(self, controller: ClusterController, context: Context, retained: Retained) -> None:
        cache = PodCache()
        self._controller = controller
        self._context = context
        self._observer = Observer(
            context, cache, retained, controller.connections, controller.poll_seconds
        )
        self._applier = Applier(context, cache, retained.tokens)
        self._reporter = Reporter(context)
        self._guard = OpenRayGuard(context, controller.policies)
        self._redis = RedisRecorder(context, controller.redis.records)
        status = self._reporter.status
        self._memory = memory_from(status, context.resource["metadata"]["generation"])
        self._slow_until = -math.inf
        if any(each.reason == "DashboardDown" for each in status.conditions):
            retained.head_with_dashboard = status.head.pod
        retained.tokens.expire()
        controller.served += 1

    async def reconcile(self) -> float:
        observer, applier, reporter = self._observer, self._applier, self._reporter
        cluster, invalid = observer.spec()
        if cluster is None:
            assert invalid
            await reporter.stall(invalid)
            return self._controller.periods.usual

        seen = await observer.observe(cluster, invalid, self._memory.misfits, applier.take_outcome)
        if seen is None:
            return self._controller.periods.usual
        steps, self._memory = await self._decide(cluster, seen)
        reporter.tell(seen, steps)
        wakers, has_news = observer.sleep.links, partial(observer.has_news, seen)
        await applier.apply(cluster, seen, steps, observer.watch, wakers, has_news)
        openness = await self._guard.keep(cluster, seen.target, observer.watch, reporter.status)
        await reporter.report(seen, steps, self._memory, observer.watch, openness)
        await self._redis.keep(seen, self._memory.session)
        return self._wait_after(seen, steps)

    async def stall(self, reason: str, message: str) -> None:
        await self._reporter.stall(Fault(reason, message))

    def close(self) -> None:
        self._controller.served -= 1
        self._controller.sleepers.discard(self)
        for part in (self._observer, self._applier, self._reporter, self._guard):
            part.close()

    async def _decide(self, cluster: Cluster, seen: Seen) -> tuple[Steps, Memory]:
        """Off the event loop, unless there is nothing to plan."""
        env, lanes = self._context.env, self._context.lanes
        decision = partial(decide, cluster, seen, self._memory, env.now())
        demand = seen.ray.demand if seen.ray else None
        shapes = len(demand.tasks) + len(demand.gangs) + len(demand.floor) if demand else 0
        if not shapes and len(seen.pods) <= 1:
            return decision()
        lane = lanes.decisions(shapes, was_slow=env.monotonic() < self._slow_until)
        with lanes.computing():
            (steps, memory), seconds = await lane.run(partial(_timed, env.thread_seconds, decision))
        if seconds > _QUICK_SECONDS:
            self._slow_until = env.monotonic() + _SLOW_FOR_SECONDS
        if not (steps.launch or steps.removals):
            # A stream of pod events must not keep a core busy with deciding nothing.
            await asyncio.sleep(seconds)
        return steps, memory

    def _wait_after(self, seen: Seen, steps: Steps) -> float:
        periods, sleepers = self._controller.periods, self._controller.sleepers
        (sleepers.add if steps.is_asleep else sleepers.discard)(self)
        if steps.plan.launch or self._context.status.is_behind:
            return periods.busy
        is_ready = self._reporter.status.phase in ("Running", "Suspended") or steps.is_asleep
        at_rest = is_ready and len(seen.pods) <= 1 and not (steps.has_sleep_timer or steps.removals)
        has_timers = steps.outdated or steps.unavailable or seen.image_checks
        is_in_order = steps.is_in_order and not steps.annotations
        if not (at_rest and is_in_order) or has_timers:
            return periods.usual
        if steps.is_asleep and not seen.target.cluster.spec.schedules:
            return max(periods.at_rest, len(sleepers) / periods.sleepers_per_second)
        return periods.at_rest


def _timed(
    clock: Callable[[], float], decision: Callable[[], tuple[Steps, Memory]]
) -> tuple[tuple[Steps, Memory], float]:
    began = clock()
    return decision(), clock() - began
