"""Keeps in touch with the RayClusters of one queue: their specs, their tokens and their heads."""

from dataclasses import dataclass, field
from functools import partial

from rayhelm.api.cluster import Cluster
from rayhelm.api.run import StorageAccess
from rayhelm.clients.kube import PODS, RAYCLUSTERS
from rayhelm.manifests.head import noted_cluster
from rayhelm.manifests.storage_reader import storage_access
from rayhelm.operator.run.decide.seen import ClusterView, Member
from rayhelm.operator.run.jobs_watch import JobsWatch
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.head_token import HeadGcs, HeadToken
from rayhelm.operator.shared.identity import identity_source
from rayhelm.operator.shared.tokens import Tokens
from rayhelm.state.pod import Pod, read_pod
from rayhelm.state.spec import Spec

_STARTING_SECONDS = 1


@dataclass(eq=False)
class MemberLink:
    context: LoopContext
    connections: RayConnections
    tokens: Tokens
    watch: JobsWatch | None = None
    _spec: Spec = field(default_factory=Spec)
    _running: Cluster | None = None
    """The spec that the head was made from, whose ports and token it has."""
    _storage: StorageAccess | None = None
    _looked: tuple[object, float] = None, 0

    @property
    def cluster(self) -> Cluster | None:
        return self._spec.last_good or self._running

    async def refresh(self, view: ClusterView) -> None:
        api, now = self.context.api, self.context.env.now()
        if self._spec.generation < view.generation and (
            found := await api.get(RAYCLUSTERS, view.name)
        ):
            self._spec.update(found["metadata"], found.get("spec"))
        if self.watch and (self.watch.head.name != view.head or self.watch.has_crashed):
            self.close()
        head = self.watch.head if self.watch else await self._started_head(view, now)
        if head is None or (running := self._running) is None:
            return
        source = running.token_secret
        was_refused = bool(self.watch and self.watch.gcs.token.was_refused)
        if was_refused and self.watch and not self.watch.reading:
            self.tokens.expire()
        await self.tokens.read_and_recall(
            api, running, now, [(head, source, was_refused)] if source else []
        )
        self.tokens.hide_from(self.context.redactor)
        if self.watch is None:
            token, ports = HeadToken(partial(self.tokens.candidates, source)), running.ports
            identify = identity_source(self.context, running)
            connect = partial(self.connections.gcs, head.ip, ports.gcs, identify=identify)
            dashboard = self.connections.dashboard(head.ip, ports.dashboard, token)
            self.watch = JobsWatch(self.context, head, HeadGcs(connect, token), dashboard)

    def member(self, view: ClusterView) -> Member:
        return Member(view, self.cluster, self.watch.reading if self.watch else None, self._storage)

    def close(self) -> None:
        if self.watch:
            self.watch.stop()
        self.watch, self._looked = None, (None, 0)

    async def _started_head(self, view: ClusterView, now: float) -> Pod | None:
        news = view.head, view.trouble
        if not view.head or (news == self._looked[0] and now < self._looked[1] + _STARTING_SECONDS):
            return None
        self._looked = news, now
        found = await self.context.api.get(PODS, view.head)
        head = read_pod(found) if found else None
        if not (head and head.came_up and head.ip and head.is_live and head.owner_uid == view.uid):
            return None
        self._running = noted_cluster(view.name, head.head_spec) or self._spec.last_good
        self._storage = storage_access(self._running) if self._running else None
        return head
