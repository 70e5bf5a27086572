"""Creates pods, so that none is made twice and none is counted that was never made."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from rayhelm.api import labels
from rayhelm.clients.kube import PODS, VOLUME_CLAIMS, ApiError, Json
from rayhelm.manifests import HeadLink, head_pod, ray_pod
from rayhelm.manifests.gcs_volume import gcs_claim, with_volume_group
from rayhelm.manifests.group import Host
from rayhelm.manifests.guard import guard_pod
from rayhelm.manifests.image_check import image_check_pod
from rayhelm.manifests.placement import with_preferences
from rayhelm.manifests.waker import waker_pod
from rayhelm.operator.cluster.decide import Decision
from rayhelm.operator.cluster.pod_cache import OWN_PODS, PodCache
from rayhelm.operator.cluster.results import Creation, Results
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.work_queue import Work
from rayhelm.state.faults import CREATE_FAILED, QUOTA_EXCEEDED, REFUSED, Fault
from rayhelm.state.pod import read_pod

# Kubernetes' own alphabet for names: no vowels, so no words.
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
# The running head is still in the quota and has its claim, and some webhooks cannot be tried.
_NO_VERDICT = ("exceeded quota", "already exists", "does not support dry run")
_PLACEMENT = re.compile("affinity|topology", re.IGNORECASE)


class Creator:
    def __init__(self, context: Context, cache: PodCache, results: Callable[[], Results]) -> None:
        self._context = context
        self._cache = cache
        self._results = results
        self._is_in_dry_run = False
        self._prefer: Callable[[Json], Json] = dict

    def work(self, decision: Decision) -> Iterator[Work]:
        seen, trial, need = decision.seen, decision.replacement.trial, decision.need
        target, wanted, owner = seen.target, seen.target.wanted, seen.target.owner
        refused: set[Creation] = set()
        create, random = partial(self._create, refused), self._context.env.random
        self._prefer = partial(
            with_preferences,
            has_karpenter=seen.has_karpenter,
            avoids_lost=any(pod.is_lost for pod in seen.all_pods),
        )
        of_head = wanted.head.name, target.head_hash
        if decision.head.launch:
            session = wanted.keeps_state and decision.upkeep.session
            session = session or f"{random.getrandbits(128):032x}"
            manifest = head_pod(wanted, owner, session, seen.builds)
            yield partial(create, Creation("head", *of_head), manifest)
        if trial.dry_run and not self._is_in_dry_run:
            manifest = head_pod(wanted, owner, session="")
            claim = gcs_claim(wanted.volume, owner) if wanted.volume else None
            yield partial(self._dry_run, Creation("dry run", *of_head), manifest, claim)
        if trial.launch_check:
            full_size = trial.check_at_full_size
            manifest = image_check_pod(wanted, owner, full_size=full_size, builds=seen.builds)
            yield partial(create, Creation("image check", *of_head), manifest)
        if decision.entrance.wakers.launch:
            manifest = waker_pod(target.cluster, owner, f"{random.getrandbits(48):012x}")
            yield partial(create, Creation("waker", *of_head), manifest)
        for pod in decision.guarded:
            beside = target.cluster.workers.get(pod.type_name, target.cluster.head)
            manifest = guard_pod(target.cluster, beside, owner, pod.machine)
            yield partial(create, Creation("guard", *of_head), manifest)
        for old, name in need.replacements.items():
            why = f"it replaces {old}"
            worker = Creation("worker", name, target.hashes[name], why=why)
            yield self._workers(refused, worker, seen, {labels.REPLACES: old})
        for name, count in need.launch.items():
            why = need.plan.reasons.get(name, "")
            worker = Creation("worker", name, target.hashes[name], why=why)
            units = count // target.cluster.workers[name].hosts
            yield from [self._workers(refused, worker, seen, {})] * units

    def _workers(self, refused: set[Creation], creation: Creation, seen: Seen, notes: Json) -> Work:
        """Return the work that makes one pod, or one group."""
        cluster, head = seen.cluster, seen.head
        assert head
        # A Service could still lead to a dying head. With stored state, the next is as good.
        address = labels.head_service_name(cluster.name) if cluster.keeps_state else head.ip
        link = HeadLink(head.session, address, any(pod.queue for pod in seen.pods))
        pod_type, serving = cluster.workers[creation.type_name], cluster.spec.serving
        # Replicas may move here while no operator leads the RayService, to let the pod in.
        is_serving = serving and any(pod.serves for pod in seen.pods if pod.is_live)
        own_labels = {labels.SERVES: serving.service} if serving and is_serving else {}

        def build(host: Host | None) -> Json:
            manifest = ray_pod(cluster, pod_type, seen.target.owner, link, host)
            manifest["metadata"]["annotations"] |= notes
            manifest["metadata"]["labels"] |= own_labels
            return manifest

        if pod_type.hosts == 1:
            return partial(self._create, refused, creation, build(None))
        return partial(self._create_group, refused, creation, seen, build)

    async def _create(self, refused: set[Creation], creation: Creation, manifest: Json) -> None:
        if creation not in refused:
            name = self._free_name(manifest["metadata"]["generateName"])
            await self._send(refused, creation, self._expect(manifest, name))

    async def _create_group(
        self, refused: set[Creation], creation: Creation, seen: Seen, build: Callable[[Host], Json]
    ) -> None:
        """All hosts count from the start. Where one is not made, a decision rolls the rest back."""
        if creation in refused:
            return
        cluster, name = seen.cluster, creation.type_name
        pods = self._cache.pods(self._context.owned(OWN_PODS))
        taken = {pod.group_index for pod in pods if pod.group and pod.type_name == name}
        group_index = next(n for n in itertools.count() if n not in taken)
        group = self._free_name(labels.group_name_prefix(cluster.name, name), "-0")
        hosts = (Host(group, group_index, n) for n in range(cluster.workers[name].hosts))
        unsent = [self._expect(build(host), f"{group}-{host.index}") for host in hosts]
        try:
            # A new spec may have lower limits.
            while unsent and self._context.resource["metadata"]["generation"] == seen.generation:
                if not await self._send(refused, creation, unsent.pop(0)):
                    break
        finally:
            for manifest in unsent:
                self._cache.settle(manifest["metadata"]["name"])

    def _expect(self, manifest: Json, name: str) -> Json:
        """We name it and the server does not, so that it counts even if the answer is lost."""
        now = self._context.env.now()
        manifest = {**manifest, "metadata": {**manifest["metadata"], "name": name}}
        self._cache.expect(replace(read_pod(manifest), created=now, waiting_since=now))
        return manifest

    async def _send(self, refused: set[Creation], creation: Creation, manifest: Json) -> bool:
        env, api, name = self._context.env, self._context.api, manifest["metadata"]["name"]
        try:
            await self._create_with_volume_group(manifest)
        except ApiError as error:
            refused.add(creation)
            if 400 <= error.status < 500:
                self._cache.settle(name)
            else:
                self._cache.doubt(name, max(env.monotonic() + 1, api.term.writes.unanswered_until))
            self._results().creations.append(replace(creation, fault=_fault_of(error)))
            return False
        self._cache.settle(name)
        self._results().creations.append(replace(creation, pod_name=name))
        return True

    async def _create_with_volume_group(self, manifest: Json) -> None:
        """OpenShift refuses ours, and gives the pod a group of its own choice."""
        try:
            await self._create_as_preferred(with_volume_group(manifest))
        except ApiError as error:
            if is_transient(error) or "fsGroup" not in error.message:
                raise
            await self._create_as_preferred(manifest)

    async def _create_as_preferred(self, manifest: Json) -> None:
        """A platform such as GKE Autopilot refuses an affinity that it does not know."""
        preferred = self._prefer(manifest)
        try:
            await self._context.api.create(PODS, preferred)
        except ApiError as error:
            if is_transient(error) or preferred == manifest or not _PLACEMENT.search(error.message):
                raise
            await self._context.api.create(PODS, manifest)

    async def _dry_run(self, creation: Creation, manifest: Json, claim: Json | None) -> None:
        self._is_in_dry_run = True
        try:
            await self._context.api.dry_run(PODS, manifest)
            if claim:
                await self._context.api.dry_run(VOLUME_CLAIMS, claim)
        except ApiError as error:
            if not any(text in error.message for text in _NO_VERDICT):
                creation = replace(creation, fault=_fault_of(error))
        finally:
            self._is_in_dry_run = False
        self._results().creations.append(creation)

    def _free_name(self, prefix: str, suffix: str = "") -> str:
        while True:
            name = prefix + "".join(self._context.env.random.choices(_NAME_LETTERS, k=5))
            pod = name + suffix
            if pod not in self._cache and pod not in self._context.owned(OWN_PODS):
                return name


def _fault_of(error: ApiError) -> Fault:
    reason = QUOTA_EXCEEDED if "exceeded quota" in error.message else REFUSED
    return Fault(CREATE_FAILED if is_transient(error) else reason, f"cannot be created: {error}")
