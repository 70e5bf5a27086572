"""Gathers what a decision needs. It reads the caches, the Secret and Serve, and writes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.clients.kube import DISRUPTION_BUDGETS, PODS, RAYCLUSTERS, SERVICES, Json, annotations
from rayhelm.manifests.head import noted_cluster
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.informer import Watch, without_managed_fields
from rayhelm.operator.service.code import Code, CodeStore
from rayhelm.operator.service.decide.seen import Applied, Counted, Seen
from rayhelm.operator.service.decide.traffic import proxies
from rayhelm.operator.service.decide.upkeep import service_names
from rayhelm.operator.service.job_watch import JobWatch
from rayhelm.operator.service.request_watch import RequestWatch
from rayhelm.operator.service.serve_watch import ServeWatch
from rayhelm.operator.shared.builds import recorded_builds
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.head_token import HeadGcs, HeadToken
from rayhelm.operator.shared.identity import identity_source
from rayhelm.operator.shared.pod_secrets import PodSecrets
from rayhelm.operator.shared.probes import Probes
from rayhelm.operator.shared.tokens import Source, Tokens
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member, read_member, service_uid
from rayhelm.state.pod import Pod, live_head, read_pod
from rayhelm.state.spec import Spec, owner_of
from rayhelm.state.version import Version, version_of


def _service_of_pod(pod: Json) -> str:
    return annotations(pod).get(labels.SERVICE_UID, "")


def _service_of_member(cluster: Json) -> str:
    return "" if "deletionTimestamp" in cluster["metadata"] else service_uid(cluster)


MEMBERS = Watch(RAYCLUSTERS, labels.SERVICE, read_member, _service_of_member)
MEMBERS_PODS = Watch(PODS, labels.SERVICE, read_pod, _service_of_pod)
OWN_SERVICES = Watch(SERVICES, labels.SERVICE, without_managed_fields, service_uid)
OWN_BUDGETS = Watch(DISRUPTION_BUDGETS, labels.SERVICE, without_managed_fields, service_uid)
WATCHES = MEMBERS, MEMBERS_PODS, OWN_SERVICES, OWN_BUDGETS


@dataclass
class MemberLink:
    """All that talks to one member's head."""

    head_uid: str
    token: HeadToken
    serve: ServeWatch
    jobs: JobWatch | None = None

    def stop_counting_jobs(self) -> None:
        if self.jobs:
            self.jobs.stop()
        self.jobs = None

    def close(self) -> None:
        self.serve.stop()
        self.stop_counting_jobs()


class Observer:
    def __init__(
        self, context: Context, tokens: Tokens, code: CodeStore, connections: RayConnections
    ) -> None:
        self.links: dict[str, MemberLink] = {}
        """By member."""
        self._context = context
        self._tokens = tokens
        self._code = code
        self._pod_secrets = PodSecrets(context)
        self._connections = connections
        self._probes = Probes(context, connections)
        self._requests: RequestWatch | None = None
        self._spec = Spec()
        self._wanted: tuple[Cluster, Version] | None = None

    def spec(self) -> tuple[Cluster | None, Fault | None]:
        """Return the last good spec, if there is one, and what is wrong with the latest."""
        spec, resource = self._spec, self._context.resource
        spec.update(resource["metadata"], {"serve": {}, **resource.get("spec", {})})
        return spec.last_good, spec.invalid

    async def observe(self, service: Cluster, applied: Applied, counts_jobs: bool) -> Seen:
        assert service.serve
        context = self._context
        code = await self._code.wanted(service.serve)
        lacks_secret, obstacle = await self._read_token(service)
        others = {
            name: found
            for name in service_names(service)
            if name not in context.owned(OWN_SERVICES)
            and (found := await context.api.get(SERVICES, name))
        }
        members = sorted(context.owned(MEMBERS).values(), key=lambda each: each.record.serial)
        pods = [pod for pod in context.owned(MEMBERS_PODS).values() if not pod.is_image_check]
        budgets = context.owned(OWN_BUDGETS)
        seen = Seen(
            service,
            owner_of(context.resource),
            self._version(service, code, members),
            self._spec.generation,
            members,
            pods,
            services={**others, **context.owned(OWN_SERVICES)},
            budget=budgets.get(labels.disruption_budget_name(service.name)),
            lacks_secret=lacks_secret,
            obstacle=obstacle or (None if members else code.fault),
            invalid=self._spec.invalid or code.fault,
            builds=recorded_builds(context.resource),
            applied=applied,
        )
        self._link_heads(seen, counts_jobs)
        links = self.links.items()
        readings = {name: each.serve.reading for name, each in links if each.serve.reading}
        work = {name: each.jobs.work for name, each in links if each.jobs}
        quoted = {message for each in readings.values() for message in each.messages}
        await self._pod_secrets.learn({name for pod in pods for name in pod.secrets}, quoted)
        self._tokens.hide_from(context.redactor)
        counted, reached = self._counted(seen), self._reached(seen)
        return replace(seen, readings=readings, work=work, counted=counted, reached=reached)

    def close(self) -> None:
        self._probes.close()
        self._stop_counting_requests()
        while self.links:
            self.links.popitem()[1].close()

    def _version(self, service: Cluster, code: Code, members: list[Member]) -> Version:
        """A spec whose files cannot be had waits whole, since its config may need them."""
        if code.fault and members:
            return max(members, key=lambda x: (x.record.completed, x.record.serial)).version
        last = self._wanted
        if last is None or last[0] is not service or last[1].code != code.digest:
            owner = owner_of(self._context.resource)
            self._wanted = last = service, version_of(service, owner, code.digest)
        return last[1]

    def _counted(self, seen: Seen) -> dict[str, Counted]:
        """Each canary starts the count afresh, so that both versions have the same period."""
        serving = [each for each in seen.members if each.record.secured]
        canaries = {each.record.canary for each in serving} - {""}
        if self._requests and (self._requests.canaries != canaries or self._requests.has_crashed):
            self._stop_counting_requests()
        if not canaries:
            return {}
        watch = self._requests or RequestWatch(self._context, self._connections, canaries)
        watch.proxies = [(each, pod) for each in serving for pod in proxies(each, seen)]
        self._requests = watch
        return dict(watch.counted)

    def _stop_counting_requests(self) -> None:
        if self._requests:
            self._requests.stop()
        self._requests = None

    def _reached(self, seen: Seen) -> dict[str, bool | None]:
        """Only where another machine could take the requests."""
        workers = [pod for pod in seen.pods if pod.is_running_worker and pod.ready and pod.ip]
        workers = workers if len({pod.machine for pod in workers}) > 1 else []
        probes = self._probes.of(workers, seen.service.ports.gcs).items()
        return {name: not each.silent_since if each.has_tried else None for name, each in probes}

    async def _read_token(self, service: Cluster) -> tuple[bool, Fault | None]:
        members = list(self._context.owned(MEMBERS).values())
        if any(x.reason == "SecretMissing" for each in members for x in each.status.conditions):
            self._tokens.expire()
        api, now = self._context.api, self._context.env.now()
        reading = await self._tokens.read_and_recall(api, service, now, self._heads())
        return (reading.is_lacking, reading.fault) if reading else (False, None)

    def _heads(self) -> Iterator[tuple[Pod, Source, bool]]:
        for member in list(self._context.owned(MEMBERS).values()):
            pods = self._context.owned(MEMBERS_PODS).values()
            head = live_head([pod for pod in pods if pod.owner_uid == member.uid])
            link, source = self.links.get(member.name), member.token_secret
            if head and head.came_up and source:
                yield head, source, bool(link and link.token.was_refused)

    def _link_heads(self, seen: Seen, counts_jobs: bool) -> None:
        before, self.links = self.links, {}
        for member in seen.members:
            head, ports = live_head(seen.pods_of(member)), member.status.ports
            if head is None or not (head.ip and head.came_up and ports):
                continue
            link = before.get(member.name)
            if link and link.head_uid == head.uid and not link.serve.has_crashed:
                del before[member.name]
            else:
                token = HeadToken(partial(self._tokens.candidates, member.token_secret))
                dashboard = self._connections.dashboard(head.ip, ports.dashboard, token)
                link = MemberLink(head.uid, token, ServeWatch(self._context, dashboard, token))
            if not counts_jobs:
                link.stop_counting_jobs()
            elif link.jobs is None:
                identify = identity_source(
                    self._context, noted_cluster(member.name, head.head_spec)
                )
                connect = partial(self._connections.gcs, head.ip, ports.gcs, identify=identify)
                link.jobs = JobWatch(self._context, HeadGcs(connect, link.token))
            self.links[member.name] = link
        for link in before.values():
            link.close()
