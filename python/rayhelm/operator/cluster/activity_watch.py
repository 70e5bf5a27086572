"""Asks what runs in a cluster, as often as its sleep, its next head or its protection needs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from rayhelm.api.cluster import Cluster
from rayhelm.clients.dashboard import DashboardError
from rayhelm.clients.gcs.errors import GcsError
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown, busy_node, is_at_rest
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.pod import Pod

_LONGEST_PERIOD_SECONDS = 10
# Among very many clusters, one at rest is asked once in so many polls.
_POLLS_AT_REST = 50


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
        minutes, now = cluster.spec.sleep_after_minutes, self._context.env.monotonic()
        may_sleep = minutes is not None and head.ready
        if watch.state is None or not (may_sleep or head_must_go or is_at_rest(watch.state)):
            self._last = None, now, UNKNOWN
            return UNKNOWN
        period = min(10 * (minutes or math.inf), _LONGEST_PERIOD_SECONDS)
        if not (may_sleep or head_must_go):
            period = max(period, _POLLS_AT_REST * self._poll_seconds())
        is_urgent = head_must_go and not busy_node(watch.state)
        if is_urgent or self._last[0] is not watch or now - self._last[1] >= period:
            self._last = watch, now, await self._ask(cluster, head, watch)
        found = self._last[2]
        return UNKNOWN if found is UNKNOWN or not watch.state else replace(found, ray=watch.state)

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
