"""Gathers what a decision needs, and keeps the Secret and the Service that pods depend on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from rayhelm.errors import UserError
from rayhelm.gcs import GcsError
from rayhelm.kube import ApiError, Json
from rayhelm.operator.api import Api
from rayhelm.operator.decision.pod import Fault, Pod
from rayhelm.operator.decision.seen import Seen, Target, live_head
from rayhelm.operator.decision.target import target_of
from rayhelm.operator.head_watch import HeadWatch
from rayhelm.operator.journal import Journal
from rayhelm.operator.pod_cache import PodCache
from rayhelm.operator.service import ServiceKeeper, ServiceTakenError
from rayhelm.operator.tokens import SecretMissingError, Tokens
from rayhelm.pods import Owner, head_service
from rayhelm.spec import labels
from rayhelm.spec.cluster import Cluster

_OBSTACLES: dict[type, str] = {
    SecretMissingError: "SecretMissing",
    ServiceTakenError: "ServiceTaken",
}


def owner_of(resource: Json) -> Owner:
    metadata = resource["metadata"]
    release = metadata.get("labels", {}).get(labels.RELEASE)
    return Owner(metadata["name"], metadata["namespace"], metadata["uid"], release)


def is_passing(error: UserError) -> bool:
    """Whether trying again may be all that it takes."""
    return isinstance(error, ApiError) and error.status not in (400, 403, 413, 422)


class Observer:
    def __init__(
        self,
        api: Api,
        journal: Journal,
        cache: PodCache,
        services: dict[str, Json],
        tokens: Tokens,
        poll_interval: Callable[[], float],
        wake: Callable[[], None],
    ) -> None:
        self.watch: HeadWatch | None = None
        self._api = api
        self._journal = journal
        self._cache = cache
        self._services = services
        self._service = ServiceKeeper(api, journal)
        self._tokens = tokens
        self._poll_interval = poll_interval
        self._wake = wake
        self._watched_head = ""
        self._target: tuple[object, Target] | None = None

    async def observe(self, owner: Owner, cluster: Cluster) -> Seen | None:
        """Return None until a running head has had its first chance to answer."""
        pods = self._cache.pods()
        head = live_head(pods)
        inputs = cluster, head and (head.template_hash, head.head_spec)
        if self._target is None or self._target[0] != inputs:
            self._target = inputs, target_of(cluster, owner, head)
        target = self._target[1]
        if self.watch and self.watch.is_refused:
            self._tokens.expire()
        obstacle = await self._keep_secret_and_service(owner, target.cluster)
        token = self._tokens.current(target.cluster)
        can_ask = bool(token) or not target.cluster.token_secret
        watch = self._watch_head(head if can_ask else None, target.cluster, token)
        seen = Seen(target, [self._without_tokens(pod) for pod in pods], obstacle=obstacle)
        if watch is None:
            return seen
        if not watch.has_tried:
            return None
        seen = replace(
            seen,
            ray=watch.state,
            ray_since=watch.since,
            ray_error=self._tokens.hidden(str(watch.error or "")),
            token_refused=watch.is_refused and not obstacle,
            token_changed=watch.token != token,
        )
        if seen.head_must_go and not seen.activity:
            with suppress(GcsError):
                return replace(seen, running_jobs=await watch.client.running_jobs())
        return seen

    async def token_still_holds(self, owner: Owner, cluster: Cluster) -> bool:
        """New pods read the Secret, so it is checked just before they are made."""
        before = self._tokens.current(cluster)
        self._tokens.expire()
        try:
            await self._tokens.refresh(self._api, self._journal, owner, cluster)
        except SecretMissingError:
            return False
        return self._tokens.current(cluster) == before

    def close(self) -> None:
        if self.watch:
            self.watch.stop()
        self.watch = None

    async def _keep_secret_and_service(self, owner: Owner, cluster: Cluster) -> Fault | None:
        watched = self._services.get(labels.head_service_name(owner.name))
        try:
            await self._tokens.refresh(self._api, self._journal, owner, cluster)
            await self._service.keep(head_service(cluster, owner), watched)
        except UserError as error:
            if is_passing(error):
                raise
            return Fault(_OBSTACLES.get(type(error), "ApiRefused"), str(error))
        return None

    def _watch_head(
        self, head: Pod | None, cluster: Cluster, token: str | None
    ) -> HeadWatch | None:
        watch = self.watch
        if head is None or not head.ip:
            self.close()
        elif (
            watch is None
            or watch.has_crashed
            or head.uid != self._watched_head
            or (watch.is_refused and watch.token != token)
        ):
            self.close()
            host = f"[{head.ip}]" if ":" in head.ip else head.ip
            address = f"{host}:{cluster.ports.gcs}"
            self.watch = HeadWatch(address, token, self._poll_interval, self._wake)
            self._watched_head = head.uid
        return self.watch

    def _without_tokens(self, pod: Pod) -> Pod:
        """A pod's last output goes into the status, and a setup command may have printed one."""
        if pod.ended is None:
            return pod
        return replace(
            pod, ended=replace(pod.ended, message=self._tokens.hidden(pod.ended.message))
        )
