"""Keeps a record of each session that a cluster has in Redis, and marks those that it has left."""

from functools import partial

from rayhelm.api import labels
from rayhelm.clients.kube import JOBS
from rayhelm.manifests import session_of
from rayhelm.manifests.redis_record import redis_record
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.upkeep import noted_session
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.informer import Informer, Watch
from rayhelm.operator.runtime.retry import Retry
from rayhelm.redis_keys import Record
from rayhelm.state.target import Target

REDIS_RECORDS = Watch(
    JOBS,
    labels.REDIS_KEYS_OF,
    Record.of,
    lambda job: job["metadata"]["labels"][labels.REDIS_KEYS_OF],
)


class RedisRecorder:
    def __init__(self, context: Context, records: Informer[Record]) -> None:
        self._context = context
        self._records = records
        self._retry = Retry(context.env.monotonic)
        self._name: tuple[object, str] | None = None
        self._has_warned = False

    def last_session(self) -> str:
        return next((each.session for each in self._own() if not each.is_abandoned), "")

    async def keep(self, seen: Seen, session: str) -> None:
        """`session` is the head's, or the one that the next head takes over."""
        if self._records.has_listed and self._retry.is_due:
            with self._retry.attempt():
                await self._mark_abandoned(seen, session)
                await self._record(seen.target, session)
        error = self._retry.error or self._records.error
        if seen.cluster.has_redis and error and not is_transient(error) and not self._has_warned:
            self._has_warned = True
            message = f"Nothing will remove this cluster's keys from Redis: {error}"
            self._context.events.record("RedisKeysUnrecorded", message, warning=True)

    async def _mark_abandoned(self, seen: Seen, session: str) -> None:
        # Until a head or the Service has the new session, another operator could choose the old.
        if not session or not (seen.head or noted_session(seen) == session):
            return
        in_use = {session, *(pod.session for pod in seen.pods)}
        for record in self._own():
            if record.session not in in_use and not record.is_abandoned:
                await self._annotate(record, labels.ABANDONED, "true")

    async def _record(self, target: Target, session: str) -> None:
        cluster, api = target.cluster, self._context.api
        first = cluster.has_redis and session_of(cluster, target.owner, "")
        # The spec of a suspended cluster may by now name another Redis than its session's.
        if not first or not session.startswith(first):
            return
        manifest = partial(redis_record, cluster, target.owner, session)
        if self._name is None or self._name[0] != (target, session):
            self._name = (target, session), manifest()["metadata"]["name"]
        of_session = {each.name: each for each in self._own() if each.session == session}
        record = of_session.pop(self._name[1], None)
        if record is None:
            self._records.remember(job := await api.create(JOBS, manifest()))
            record = Record.of(job)
        if not record.is_original:
            await self._annotate(record, labels.ORIGINAL_UID, record.uid)
        # A session's name comes again if the Service and all pods were lost.
        for stale in (*of_session.values(), *([record] if record.is_abandoned else [])):
            await api.delete(JOBS, stale.name, stale.uid, None, None)

    def _own(self) -> list[Record]:
        metadata = self._context.resource["metadata"]
        records = self._records.owned_by(metadata["uid"]).values()
        return [each for each in records if each.namespace == metadata["namespace"]]

    async def _annotate(self, record: Record, key: str, value: str) -> None:
        api, metadata = self._context.api, {"annotations": {key: value}}
        self._records.remember(await api.patch(JOBS, record.name, record.uid, metadata))
