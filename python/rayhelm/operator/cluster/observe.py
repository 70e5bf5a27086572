"""Gathers what a decision needs. It reads the caches, the Secret and Ray, and writes nothing."""

import asyncio
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from rayhelm.api.cluster import Cluster
from rayhelm.api.minimums import in_force
from rayhelm.clients.gcs import GcsError, RayNode, RayNodeStatus
from rayhelm.clients.kube import PODS, SERVICES, ApiError, Json
from rayhelm.manifests.head import noted_cluster
from rayhelm.operator.cluster.activity_watch import ActivityWatch
from rayhelm.operator.cluster.certificate_keeper import CertificateKeeper
from rayhelm.operator.cluster.head.builds_watch import BuildsWatch
from rayhelm.operator.cluster.head.dashboard_watch import DashboardWatch
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch
from rayhelm.operator.cluster.machines.inquiry import echoes_of
from rayhelm.operator.cluster.machines.karpenter import KarpenterLookup
from rayhelm.operator.cluster.machines.lingering import doubted_if_lingering
from rayhelm.operator.cluster.pod_cache import OWN_PODS, OWN_SERVICES, PodCache
from rayhelm.operator.cluster.results import Results
from rayhelm.operator.cluster.seen import Seen, nodes_by_pod
from rayhelm.operator.cluster.sleep.waker_watch import WakerWatch
from rayhelm.operator.cluster.volume.calls import ClaimReader
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.activity import UNKNOWN, Activity, Unknown
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.head_token import HeadToken
from rayhelm.operator.shared.identity import identity_source
from rayhelm.operator.shared.pod_secrets import PodSecrets
from rayhelm.operator.shared.probes import Probes
from rayhelm.operator.shared.tokens import Reading, Tokens
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod, live_head
from rayhelm.state.spec import Spec, owner_of
from rayhelm.state.target import Target, target_of

# The head's supervisor starts the dashboard again well within this, unless it is too old to.
_DASHBOARD_LOST_SECONDS = 180


@dataclass
class Retained:
    """What is kept of a cluster from one term to the next."""

    tokens: Tokens = field(default_factory=Tokens)
    certificates: CertificateKeeper = field(default_factory=CertificateKeeper)
    head_with_dashboard: str | None = None


@dataclass(eq=False)
class Observer:
    context: Context
    cache: PodCache
    retained: Retained
    connections: RayConnections
    poll_interval: Callable[[], float]
    recorded_session: Callable[[], str]
    karpenter: KarpenterLookup
    has_queued_runs: Callable[[], bool]

    def __post_init__(self) -> None:
        self.watch: HeadWatch | None = None
        self.wakers = WakerWatch(self.context, self.connections)
        self._activity = ActivityWatch(self.context, self.connections, self.poll_interval)
        self._builds = BuildsWatch(self.context, self.connections)
        self._probes = Probes(self.context, self.connections)
        self._claim = ClaimReader(self.context)
        self._tokens = self.retained.tokens
        self._pod_secrets = PodSecrets(self.context)
        self._spec = Spec()
        self._target: tuple[object, Target] | None = None
        self._watched_head = ""
        self._dashboard: DashboardWatch | None = None
        self._head_token = HeadToken(list)
        self._refused_watch: HeadWatch | None = None
        self._deaths: dict[str, bool] = {}
        """Whether each dead node died of an idle drain."""

    def spec(self) -> tuple[Cluster | None, Fault | None]:
        """Return the last good spec, if there is one, and what is wrong with the latest."""
        spec, metadata = self._spec, self.context.resource["metadata"]
        spec.update(metadata, self.context.resource.get("spec"))
        if spec.last_good is None:
            notes = (pod.head_spec for pod in self._pods() if pod.is_head and not pod.deadline)
            spec.last_good = next((noted_cluster(metadata["name"], x) for x in notes), None)
        return spec.last_good, spec.invalid

    async def observe(
        self,
        cluster: Cluster,
        invalid: Fault | None,
        misfits: Set[str],
        take: Callable[[], Results],
    ) -> Seen | None:
        """Return None if it is too early to tell, or the cluster changed during the calls."""
        context = self.context
        generation = context.resource["metadata"]["generation"]
        has_karpenter = await self.karpenter.is_installed(context)
        await self._settle_doubts()
        head = live_head(self._pods())
        target = self._target_of(cluster, head, misfits)
        reading = await self._read_token(target.cluster, head)
        obstacle = reading.fault if reading else None
        keeper = self.retained.certificates
        has_pods = target.cluster.tls is not None and self._has_ray_pods()
        certificates = await keeper.look(context.api, target.cluster, has_pods, context.env.now())
        service = await self._service(target.service)
        hosts_service = target.hosts_service and await self._service(target.hosts_service)
        claim = await self._claim.look(target.cluster, head, service)
        watch = self._watch_head(head, target.cluster)
        has_builds = watch is not None and bool(target.cluster.spec.packages)
        self._builds.look(head if has_builds else None, watch.token if watch else None)
        if watch and not watch.has_tried:
            return None
        is_refused = bool(watch and watch is self._refused_watch and watch.is_refused)
        is_read = reading is not None or not target.cluster.token_secret
        token_is_lost = is_refused and is_read and not obstacle
        token_changed = bool(watch and watch.token != self._tokens.current(target.cluster))
        token_changed |= token_is_lost
        down_since = self._dashboard.down_since if self._dashboard else None
        is_lost = bool(down_since and context.env.now() - down_since > _DASHBOARD_LOST_SECONDS)
        await self._ask_why_nodes_died()
        must_go = target.head_is_outdated or token_changed or is_lost
        must_go |= bool(certificates.renewal)
        activity: Activity | Unknown = UNKNOWN
        if head and watch:
            activity = await self._activity.look(target.cluster, head, watch, head_must_go=must_go)
        quoted = {pod.ended.message for pod in self._pods() if pod.ended}
        await self._pod_secrets.learn({x for pod in self._pods() for x in pod.secrets}, quoted)
        self._tokens.hide_from(context.redactor)

        # Nothing waits from here on, so the pods, the calls under way and their results agree.
        pods = [target.stamps.current(pod) for pod in self._pods()]
        if target.cluster.keeps_state:
            pods = [doubted_if_lingering(pod, context.env.now()) for pod in pods]
        is_unlearnt = any(
            pod.secrets and pod.ended.message not in quoted for pod in pods if pod.ended
        )
        has_changed = target.cluster.tls and has_pods != self._has_ray_pods()
        if is_unlearnt or has_changed or _identity(live_head(pods)) != _identity(head):
            context.wake()
            return None
        wakers = [pod for pod in pods if pod.is_waker]
        waker_states = self.wakers.states(wakers)
        if self.wakers.awaits_first_answer():
            return None
        return Seen(
            context.env.now(),
            target,
            [pod for pod in pods if pod.runs_ray],
            ray=watch.state if watch else None,
            ray_since=watch.since if watch else 0,
            ray_time=watch.polled if watch else 0,
            ray_silent_since=watch.silent_since if watch else 0,
            ray_error=str(watch.error or "") if watch else "",
            kills=watch.kills if watch else {},
            token_is_lost=token_is_lost,
            token_changed=token_changed,
            obstacle=obstacle or certificates.fault,
            certificates=certificates,
            recorded_session=self.recorded_session() if cluster.has_redis else "",
            claim=claim,
            generation=generation,
            invalid=invalid,
            lacks_secret=bool(reading and reading.is_lacking) or certificates.must_store,
            service=service,
            hosts_service=hosts_service,
            image_checks=[pod for pod in pods if pod.is_image_check],
            wakers=wakers,
            guards=[pod for pod in pods if pod.is_guard],
            waker_states=waker_states,
            echoes=echoes_of(pods, cluster.ports.gcs, self._probes),
            builds=self._builds.builds,
            is_building=self._builds.is_building,
            has_karpenter=has_karpenter,
            activity=activity,
            has_queued_runs=self.has_queued_runs(),
            dashboard_is_down=down_since is not None,
            dashboard_is_lost=is_lost,
            removing=frozenset(self.cache.removing),
            drained=self._drained(),
            results=take(),
        )

    def has_news(self, seen: Seen) -> bool:
        """Whether enough has changed since then that no more of its steps should begin."""
        if self.context.resource["metadata"]["generation"] != seen.generation:
            return True
        if seen.head and seen.head.uid and seen.head.name not in self.cache.removing:
            head = self.context.owned(OWN_PODS).get(seen.head.name)
            if head is None or not head.is_live:
                return True
        ray = self.watch.state if self.watch else None
        return bool(ray and seen.ray and ray.demand.waiting != seen.ray.demand.waiting)

    def close(self) -> None:
        self.wakers.close()
        self._probes.close()
        self._builds.close()
        self._leave_head()

    def _leave_head(self) -> None:
        if self.watch:
            self.watch.stop()
        if self._dashboard:
            self._dashboard.stop()
            if self._dashboard.was_up:
                self.retained.head_with_dashboard = self._watched_head
        self.watch = self._dashboard = None

    def _pods(self) -> list[Pod]:
        return self.cache.pods(self.context.owned(OWN_PODS))

    def _has_ray_pods(self) -> bool:
        return any(pod.runs_ray and pod.is_live for pod in self._pods())

    def _target_of(self, cluster: Cluster, head: Pod | None, misfits: Set[str]) -> Target:
        owner = owner_of(self.context.resource)
        schedules = in_force(cluster, self.context.env.now())
        inputs = cluster, owner, head and (head.template_hash, head.head_spec), misfits, schedules
        if self._target is None or self._target[0] != inputs:
            self._target = inputs, target_of(cluster, owner, head, misfits, schedules)
        return self._target[1]

    async def _settle_doubts(self) -> None:
        api = self.context.api

        async def ask(name: str) -> None:
            try:
                found = await api.get(PODS, name)
            except ApiError:
                self.cache.doubt(name, self.context.env.monotonic() + 1)
                return
            if found:
                api.remember(PODS, found)
            self.cache.settle(name)

        if names := self.cache.in_doubt(self.context.env.monotonic()):
            await asyncio.gather(*map(ask, names))

    async def _read_token(self, cluster: Cluster, head: Pod | None) -> Reading | None:
        watch, context, source = self.watch, self.context, cluster.token_secret
        if watch and watch.is_refused:
            self._tokens.expire()
            self._head_token.refused(watch.token)
            self._refused_watch = watch
        has_refused = self._head_token.was_refused
        heads = [(head, source, has_refused)] if head and head.uid and source else []
        return await self._tokens.read_and_recall(context.api, cluster, context.env.now(), heads)

    async def _service(self, wanted: Json) -> Json | None:
        """The watch shows only Services with our label, and the cache only the cluster's own."""
        name = wanted["metadata"]["name"]
        watched = self.context.owned(OWN_SERVICES).get(name)
        return watched or await self.context.api.get(SERVICES, name)

    def _watch_head(self, head: Pod | None, cluster: Cluster) -> HeadWatch | None:
        context = self.context
        if head is None or not head.ip:
            self._leave_head()
            return None
        if head.name != self._watched_head:
            self._leave_head()
            self._watched_head, self._deaths = head.name, {}
            self._head_token = HeadToken(partial(self._tokens.candidates, cluster.token_secret))
        if self._dashboard is None and head.came_up:
            hold = partial(self.connections.hold, head.ip, cluster.ports.dashboard)
            was_up = self.retained.head_with_dashboard == head.name
            self._dashboard = DashboardWatch(context, hold, was_up)
        watch, token = self.watch, self._head_token()
        is_known = token or not cluster.token_secret
        if is_known and (watch is None or watch.has_crashed or watch.token != token):
            if watch:
                watch.stop()
            identify = identity_source(context, cluster)
            client = self.connections.gcs(head.ip, cluster.ports.gcs, token, identify)
            self.watch = HeadWatch(context, client, token, self.poll_interval)
        return self.watch

    def _dead_nodes(self) -> list[RayNode]:
        """Those whose pods are still there."""
        ray = self.watch.state if self.watch else None
        if not ray or all(node.status is not RayNodeStatus.DEAD for node in ray.nodes):
            return []
        nodes = nodes_by_pod(ray)
        listed = (nodes.get(pod.name) for pod in self._pods() if not (pod.deadline or pod.is_lost))
        dead = [node for node in listed if node and node.status is RayNodeStatus.DEAD]
        return [node for node in dead if node.pod_name not in self.cache.removing]

    async def _ask_why_nodes_died(self) -> None:
        dead = [node.node_id for node in self._dead_nodes()]
        self._deaths = {node: self._deaths[node] for node in dead if node in self._deaths}
        with suppress(GcsError):
            for node in dead:
                if self.watch and node not in self._deaths:
                    self._deaths[node] = await self.watch.client.was_drained(node)

    def _drained(self) -> frozenset[str]:
        # A death that the GCS has not explained, or has shown only since, is held against no pod.
        dead = self._dead_nodes()
        return frozenset(node.pod_name for node in dead if self._deaths.get(node.node_id, True))


def _identity(head: Pod | None) -> object:
    return head and (head.name, head.ip)
