"""Carries out a decision: drains, deletes and creates pods."""

import asyncio
import random
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from rayhelm.gcs import GcsClient, GcsError
from rayhelm.kube import PODS, ApiError, Json
from rayhelm.operator import metrics
from rayhelm.operator.api import Api
from rayhelm.operator.decision.memory import Memory
from rayhelm.operator.decision.pod import Fault, Pod, read_pod
from rayhelm.operator.decision.seen import Target
from rayhelm.operator.decision.steps import Failure, Removal
from rayhelm.operator.decision.target import spec_note
from rayhelm.operator.decision.workers import FIRST_RETRY_SECONDS
from rayhelm.operator.journal import Journal
from rayhelm.operator.pod_cache import PodCache
from rayhelm.pods import HeadLink, Owner, ray_pod, session_of
from rayhelm.spec import labels
from rayhelm.spec.cluster import Cluster

T = TypeVar("T")
# Well below the operator's threads, so that one cluster leaves room for the others.
CALLS_IN_FLIGHT = 6
# A removal spends part of its time with the GCS.
_REMOVALS_IN_FLIGHT = 16
# Kubernetes' own alphabet for names: no vowels, so no words.
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_USUAL_GRACE_SECONDS = 30
_NAMES_SHOWN = 3


@dataclass
class Actions:
    api: Api
    journal: Journal
    owner: Owner
    cache: PodCache
    memory: Memory
    beat: Callable[[], None]

    def fail(self, failure: Failure) -> None:
        self.memory.note(failure)
        metrics.count_failure(self.owner, failure)
        role = "Head" if failure.is_head else "Worker"
        who = failure.pod_name or f"of type {failure.type_name}"
        self.journal.tell(
            failure.fault.reason, f"{role} {who}: {failure.fault.message}", warning=True
        )

    async def confirm_expected(self) -> None:
        async def confirm(name: str) -> None:
            found = await self.api.call(self.api.kube.get, PODS, self.owner.namespace, name)
            pod = read_pod(found) if found else None
            ours = pod if pod and pod.owner_uid == self.owner.uid else None
            self.cache.confirm(name, ours, time.time())

        await self._for_each(self.cache.unconfirmed(time.time()), confirm)

    async def remove(self, removals: Sequence[Removal], gcs: GcsClient | None) -> None:
        done: dict[tuple[str, str], list[str]] = defaultdict(list)

        async def remove(removal: Removal) -> None:
            if await self._drain(removal, gcs) and await self._delete(removal):
                done[removal.reason, removal.why].append(removal.pod.name)

        try:
            await self._for_each(removals, remove, _REMOVALS_IN_FLIGHT)
        finally:
            for (reason, why), names in done.items():
                self.journal.tell("Removed", f"Removed {_listed(names)} ({reason}): {why}.")

    async def launch_head(self, cluster: Cluster) -> None:
        session = session_of(cluster, self.owner, head_id=uuid.uuid4().hex)
        manifest = ray_pod(cluster, cluster.head, self.owner, HeadLink(session))
        manifest["metadata"]["annotations"][labels.HEAD_SPEC] = spec_note(cluster)
        try:
            self.memory.head_name = await self._create(manifest)
        except ApiError as error:
            fault = _refusal(error)
            self.memory.head_backoff.fail(fault, time.time(), first_seconds=2)
            self.fail(Failure(cluster.head.name, None, fault, time.time(), is_head=True))
        else:
            metrics.count_launches(self.owner, cluster.head.name, 1)
            self.journal.tell("Launched", f"Launched the head {self.memory.head_name}.")

    async def launch(self, target: Target, head: Pod, type_name: str, count: int, why: str) -> None:
        cluster = target.cluster
        # A Service could still lead to a dying head. Only with Redis is the next one as good.
        redis = cluster.spec.fault_tolerance.redis
        address = labels.head_service_name(cluster.name) if redis else head.ip
        link = HeadLink(head.session, address)
        manifest = ray_pod(cluster, cluster.workers[type_name], self.owner, link)
        names: list[str] = []

        async def create(_: int) -> None:
            names.append(await self._create(manifest))

        try:
            await self._for_each(range(count), create)
        except ApiError as error:
            fault = _refusal(error)
            backoff = self.memory.backoff(type_name, target.hashes[type_name])
            backoff.fail(fault, time.time(), FIRST_RETRY_SECONDS)
            self.fail(Failure(type_name, None, fault, time.time()))
        finally:
            if names:
                metrics.count_launches(self.owner, type_name, len(names))
                message = f"Launched {len(names)} x {type_name} ({_listed(names)}): {why}"
                self.journal.tell("Launched", message)

    async def note_spec(self, head: Pod, note: str) -> None:
        patch = {"metadata": {"uid": head.uid, "annotations": {labels.HEAD_SPEC: note}}}
        try:
            await self.api.call(self.api.kube.patch, PODS, self.owner.namespace, head.name, patch)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _create(self, manifest: Json) -> str:
        # Named here and not by the server, so that a pod whose answer was lost is still counted.
        prefix: str = manifest["metadata"]["generateName"]
        while (name := prefix + "".join(random.choices(_NAME_LETTERS, k=5))) in self.cache:
            pass
        manifest = {**manifest, "metadata": {**manifest["metadata"], "name": name}}
        now = time.time()
        self.cache.expect(replace(read_pod(manifest), created=now, waiting_since=now), now)
        try:
            created = await self.api.call(self.api.kube.create, PODS, manifest)
        except ApiError as error:
            if 400 <= error.status < 500:
                self.cache.confirm(name, None, time.time())
            raise
        self.cache.confirm(name, read_pod(created), time.time())
        return name

    async def _drain(self, removal: Removal, gcs: GcsClient | None) -> bool:
        if removal.drain is None:
            return True
        self.api.check_lease()
        try:
            if gcs and await gcs.drain_idle(removal.drain, removal.why) is None:
                return True
        except GcsError:
            pass
        self.memory.of(removal.pod.name).drain_refused = time.time()
        return False

    async def _delete(self, removal: Removal) -> bool:
        pod = removal.pod
        if not pod.uid:
            # Its creation went unanswered. Once confirmed, it can be deleted by its uid.
            return False
        deleted = await self.api.call(
            self.api.kube.delete,
            PODS,
            self.owner.namespace,
            pod.name,
            uid=pod.uid,
            grace_seconds=removal.grace_seconds,
            resource_version=pod.version if removal.only_if_unchanged else None,
        )
        if deleted or not removal.only_if_unchanged:
            grace = _USUAL_GRACE_SECONDS if removal.grace_seconds is None else removal.grace_seconds
            self.cache.deleted(pod.name, time.time() + grace, forced=grace == 0)
            if pod.name == self.memory.head_name:
                self.memory.head_name = None
        return deleted

    async def _for_each(
        self,
        items: Iterable[T],
        act: Callable[[T], Awaitable[None]],
        at_once: int = CALLS_IN_FLIGHT,
    ) -> None:
        """Act on a few at once. After a failure, finish those under way and start no more."""
        queue = list(items)[::-1]
        is_large = len(queue) > at_once

        async def work() -> None:
            try:
                while queue:
                    item = queue.pop()
                    if is_large:
                        await self.api.way.give_way()
                    await act(item)
                    self.beat()
            finally:
                queue.clear()

        workers = (work() for _ in range(min(len(queue), at_once)))
        for outcome in await asyncio.gather(*workers, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


def _refusal(error: ApiError) -> Fault:
    """Return the pod's fault, or raise where the API server is what failed."""
    if error.status not in (400, 403, 413, 422):
        raise error
    reason = "QuotaExceeded" if "exceeded quota" in error.message else "Refused"
    return Fault(reason, f"cannot be created: {error.message}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more
