"""Asks what runs in a cluster, as often as its head or its idle workers need."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from rayhelm.api.cluster import Cluster
from rayhelm.clients.dashboard import DashboardError
from rayhelm.clients.gcs.errors import GcsError
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus, RayState
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown, busy_node, is_at_rest
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.pod import Pod

_LONGEST_PERIOD_SECONDS = 10
# Among very many clusters, one at rest is asked once in so many polls.
_POLLS_AT_REST = 50
_POLLS_WITH_IDLE_WORKERS = 10


class ActivityWatch:
    def __init__(
        self, context: Context, connections: RayConnections, poll_seconds: Callable[[], float]
    ) -> None:
        self._context = context
        self._connections = connections
        self._poll_seconds = poll_seconds
        self._last: tuple[HeadWatch | None, float, Activity | Unknown] = None, -math.inf, UNKNOWN

    async def look(
        self, cluster: Cluster, head: Pod, watch: HeadWatch, *, head_must_go: bool
    ) -> Activity | Unknown:
        now, ray = self._context.env.monotonic(), watch.state
        period = self._period(cluster, head, ray, head_must_go=head_must_go) if ray else None
        if ray is None or period is None:
            self._last = None, now, UNKNOWN
            return UNKNOWN
        is_urgent = head_must_go and not busy_node(ray)
        if is_urgent or self._last[0] is not watch or now - self._last[1] >= period:
            self._last = watch, now, await self._ask(cluster, head, watch)
        found = self._last[2]
        return UNKNOWN if found is UNKNOWN or not watch.state else replace(found, ray=watch.state)

    def _period(
        self, cluster: Cluster, head: Pod, ray: RayState, *, head_must_go: bool
    ) -> float | None:
        """The shortest that anything asks for."""
        minutes, poll_seconds = cluster.spec.sleep_after_minutes, self._poll_seconds()
        usual = min(10 * (minutes or math.inf), _LONGEST_PERIOD_SECONDS)
        periods = []
        if head_must_go or (minutes is not None and head.ready):
            periods.append(usual)
        if is_at_rest(ray):
            periods.append(max(usual, _POLLS_AT_REST * poll_seconds))
        if any(_could_go_early(node, cluster) for node in ray.nodes):
            periods.append(_POLLS_WITH_IDLE_WORKERS * poll_seconds)
        return min(periods, default=None)

    async def _ask(self, cluster: Cluster, head: Pod, watch: HeadWatch) -> Activity | Unknown:
        try:
            activity = Activity(use=await watch.client.use())
        except GcsError:
            return UNKNOWN
        if not activity.use.has_serve:
            return activity
        if cluster.spec.sleep_after_minutes is not None and not activity.keeps_awake():
            port = cluster.ports.dashboard
            dashboard = self._connections.dashboard(head.ip, port, lambda: watch.token)
            with suppress(DashboardError):
                state = await self._context.pools.calls.run(dashboard.serve_state)
                return replace(activity, applications=list(state.applications))
        return replace(activity, applications=UNKNOWN)


def _could_go_early(node: RayNode, cluster: Cluster) -> bool:
    """One that has outlasted its timeout is kept by something else, such as a minimum."""
    kind = None if node.is_head else cluster.workers.get(node.type_name)
    if not (kind and kind.goes_when_deserted):
        return False
    return node.status is RayNodeStatus.IDLE and node.idle_seconds < kind.idle_seconds
