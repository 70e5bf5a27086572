"""Carries out a decision. Slow calls go on beside the loop, until a later decision."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.clients.gcs import GcsClient, GcsError
from rayhelm.clients.kube import PODS, SERVICES, ApiError
from rayhelm.manifests import Owner
from rayhelm.manifests.tls import head_names
from rayhelm.operator.cluster.creation import Creator
from rayhelm.operator.cluster.decide import Decision
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch
from rayhelm.operator.cluster.machines.deaths import DeathNotices
from rayhelm.operator.cluster.observe import Retained
from rayhelm.operator.cluster.patch import Patch
from rayhelm.operator.cluster.pod_cache import PodCache
from rayhelm.operator.cluster.removal.remover import Remover
from rayhelm.operator.cluster.results import Results
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.waker_watch import WakerLink
from rayhelm.operator.cluster.upkeep import Upkeep
from rayhelm.operator.cluster.volume.calls import write_claim
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.waiting import wait_at_most
from rayhelm.operator.runtime.work_queue import Work, WorkQueue
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.writes import settled_as
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod

CREATIONS_AT_ONCE = 6
# A removal spends much of its time with Ray, and the API server should not wait meanwhile.
_REMOVALS_AT_ONCE = 48
_PATCHES_AT_ONCE = 4
# Steps stop being begun after this long, or when none has ended for a while, and are decided anew.
_TURN_SECONDS, _STALLED_SECONDS = 5, 0.5


class Applier:
    def __init__(
        self, context: Context, cache: PodCache, retained: Retained, connections: RayConnections
    ) -> None:
        self._context = context
        self._tokens, self._certificates = retained.tokens, retained.certificates
        self._results = Results()
        self._creator = Creator(context, cache, lambda: self._results)
        self._remover = Remover(context, cache, lambda: self._results)
        self._deaths = DeathNotices(context, connections, retained.tokens)
        self._queues = [
            WorkQueue(at_once, context.way, self._on_end)
            for at_once in (CREATIONS_AT_ONCE, _REMOVALS_AT_ONCE, _PATCHES_AT_ONCE)
        ]
        self._patching: set[str] = set()
        self._has_news: Callable[[], bool] = lambda: False
        self._progress = asyncio.Event()
        self._error: Exception | None = None

    def take_results(self) -> Results:
        results, self._results = self._results, Results()
        return results

    async def apply(
        self,
        decision: Decision,
        watch: HeadWatch | None,
        wakers: Mapping[str, WakerLink],
        has_news: Callable[[], bool],
    ) -> None:
        self._has_news, seen, upkeep = has_news, decision.seen, decision.upkeep
        for name, head in decision.entrance.wakers.hand_over.items():
            wakers[name].hand_over(head)
        if upkeep.create_secret or upkeep.service:
            await self._keep_up(seen, upkeep)
        if upkeep.claim.step and not has_news():
            await write_claim(self._context, seen, upkeep.claim, self._results)
        creations = list(self._creator.work(decision))
        gcs = watch.client if watch else None
        removals = list(self._remover.work(decision.verdict.removals, gcs))
        is_small = 0 < len(creations) <= CREATIONS_AT_ONCE and not removals
        with self._context.way.held() if is_small else nullcontext():
            if creations and not await self._token_still_holds(seen.cluster):
                creations = []
            patches = [*self._certificate_work(decision), *self._patch_work(decision.patches, gcs)]
            patches += self._copy_work(decision, watch)
            removals += self._deaths.work(decision.dead, seen, gcs)
            await self._run(dict(zip(self._queues, (creations, removals, patches), strict=True)))
        if error := self._error:
            self._error = None
            raise error

    def close(self) -> None:
        for queue in self._queues:
            queue.close()

    async def _run(self, offers: dict[WorkQueue, list[Work]]) -> None:
        busy = [queue for queue, work in offers.items() if work]
        if not busy or self._has_news():
            return
        clock = self._context.env.monotonic
        end = clock() + _TURN_SECONDS
        try:
            for queue in busy:
                queue.offer(offers[queue])
            while clock() < end and not all(queue.is_idle for queue in busy):
                self._progress.clear()
                await wait_at_most(self._progress, _STALLED_SECONDS)
                if not self._progress.is_set() or self._error or self._has_news():
                    break
        finally:
            self._withdraw()

    def _on_end(self, error: Exception | None) -> None:
        self._error = self._error or error
        if error or self._has_news():
            self._withdraw()
        self._progress.set()
        self._context.wake()

    def _withdraw(self) -> None:
        for queue in self._queues:
            queue.withdraw()

    async def _keep_up(self, seen: Seen, upkeep: Upkeep) -> None:
        context, cluster = self._context, seen.cluster
        try:
            if upkeep.create_secret and seen.certificates.must_store:
                owner, anew = seen.target.owner, seen.certificates.anew
                await self._certificates.store(context.api, cluster, owner, anew, seen.now)
            elif upkeep.create_secret:
                is_known = self._tokens.current(cluster) is not None
                now = context.env.now()
                await self._tokens.create_secret(context.api, cluster, seen.target.owner, now)
                if is_known:
                    name = labels.token_secret_name(cluster.name)
                    told = f"Put the Secret {name} back, with the same token."
                    self._results.notices.append(("SecretRestored", told))
            if write := upkeep.service:
                stored = await context.api.put(SERVICES, write.manifest, write.is_new)
                self._results.settled |= settled_as(write.wanted, stored)
                name = stored["metadata"]["name"]
                is_for_head = write.wanted is not seen.target.hosts_service
                # Sleeping and waking have Events of their own.
                if not write.is_new and not seen.wakers:
                    told = f"Set the Service {name} as the spec asks."
                    self._results.notices.append(("ServiceUpdated", told))
                elif write.is_new and any(pod.group or is_for_head for pod in seen.pods):
                    told = f"Put the deleted Service {name} back."
                    self._results.notices.append(("ServiceRestored", told))
        except ApiError as error:
            self._results.upkeep_error = Fault("ApiRefused", str(error)), is_transient(error)
        context.wake()

    async def _token_still_holds(self, cluster: Cluster) -> bool:
        """New pods read the Secret, so it is checked just before they are made."""
        before = self._tokens.current(cluster)
        self._tokens.expire()
        try:
            reading = await self._tokens.read(self._context.api, cluster, self._context.env.now())
        except ApiError:
            # It is seldom changed, and the next look at it reports a lasting fault.
            return True
        is_gone = reading is not None and (reading.is_lacking or reading.fault is not None)
        if is_gone or self._tokens.current(cluster) != before:
            self._context.wake()
            return False
        return True

    def _copy_work(self, decision: Decision, watch: HeadWatch | None) -> Iterator[Work]:
        """The head has just answered, so that is its token."""
        seen, head, now = decision.seen, decision.head.pod, self._context.env.now()
        if head and seen.ray and watch and watch.token and self._tokens.lacks_copy(head, now):
            yield partial(self._copy_token, seen.target.owner, head, watch.token)

    async def _copy_token(self, owner: Owner, head: Pod, token: str) -> None:
        # It only guards against a rare loss, and a quota on Secrets must stop nothing else.
        with suppress(ApiError):
            await self._tokens.copy(self._context.api, owner, head, token, self._context.env.now())

    def _certificate_work(self, decision: Decision) -> Iterator[Work]:
        seen = decision.seen
        for pod in seen.pods if seen.certificates.expires else ():
            is_due = seen.now >= decision.retries[pod.name].patch_at
            if pod.uncertified and pod.is_live and is_due and pod.name not in self._patching:
                yield partial(self._certify, pod, seen)

    async def _certify(self, pod: Pod, seen: Seen) -> None:
        hosts = list(pod.uncertified)
        if pod.is_head:
            hosts += head_names(seen.cluster, self._context.api.namespace)
            hosts += seen.service["spec"].get("clusterIPs", []) if seen.service else ()
        note = {labels.CERTIFICATE: self._certificates.certify(hosts)}
        await self._patch(Patch(pod, {"annotations": note}), None)

    def _patch_work(self, patches: Sequence[Patch], gcs: GcsClient | None) -> Iterator[Work]:
        for patch in patches:
            if patch.pod.name not in self._patching:
                yield partial(self._patch, patch, gcs)

    async def _patch(self, patch: Patch, gcs: GcsClient | None) -> None:
        pod, metadata, node, spec = patch
        self._patching.add(pod.name)
        try:
            owned = await gcs.owned_on(node) if node and gcs else None
            if owned and (owned.objects or owned.actors):
                self._results.unpatched.append(pod.name)
            else:
                await self._context.api.patch(PODS, pod.name, pod.uid, metadata, spec)
        except GcsError:
            self._results.unpatched.append(pod.name)
        except ApiError as error:
            self._results.unpatched.append(pod.name)
            if "labels" in metadata and error.status != 404 and not is_transient(error):
                told = f"Could not change the labels and annotations of {pod.name}: {error}"
                self._results.notices.append(("PatchRefused", told))
        finally:
            self._patching.discard(pod.name)
