"""Tells Ray of the death of pods whose kubelet cannot."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from rayhelm.clients.gcs import GcsClient, GcsError
from rayhelm.operator.cluster.seen import Seen, nodes_by_pod
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.work_queue import Work
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.identity import identity_source
from rayhelm.operator.shared.tokens import Tokens
from rayhelm.state.pod import Pod

# Time for a poll to show it. An older Ray never takes our word.
_AGAIN_SECONDS = 3
_WHY = "Its Kubernetes node is lost."


@dataclass(eq=False)
class DeathNotices:
    context: Context
    connections: RayConnections
    tokens: Tokens
    _due: dict[str, float] = field(default_factory=dict)

    def work(self, pods: Sequence[Pod], seen: Seen, gcs: GcsClient | None) -> Iterator[Work]:
        self._due = {pod.name: self._due.get(pod.name, -math.inf) for pod in pods}
        for pod in (each for each in pods if seen.now >= self._due[each.name]):
            self._due[pod.name] = seen.now + _AGAIN_SECONDS
            if pod.is_head:
                yield partial(self._tell_its_own_gcs, pod, seen)
            elif gcs:
                yield partial(self._tell, gcs, seen.nodes[pod.name].node_id)

    async def _tell(self, gcs: GcsClient, node: str) -> None:
        self.context.api.term.admit()
        with suppress(GcsError):
            await gcs.declare_dead(node, _WHY)

    async def _tell_its_own_gcs(self, head: Pod, seen: Seen) -> None:
        identify = identity_source(self.context, seen.cluster)
        for token in self.tokens.candidates(seen.cluster.token_secret) or [None]:
            gcs = self.connections.gcs(head.ip, seen.cluster.ports.gcs, token, identify)
            try:
                with suppress(GcsError):
                    if node := nodes_by_pod(await gcs.state()).get(head.name):
                        await self._tell(gcs, node.node_id)
            finally:
                await gcs.close()
