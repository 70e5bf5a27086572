"""Removes the records that are past their cluster's `history`.

It needs no Lease and no cluster: each record's labels hold its limits, and it never changes again.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from rayhelm.api import run_marks as marks
from rayhelm.clients.kube import RAYRUNS, ApiError, Json, Kube, label
from rayhelm.clients.kube.outage import Outage
from rayhelm.operator.runtime.environment import Environment

_TICK_SECONDS, _ALL_SECONDS = 60, 3600
# Whoever waits for a result gets this long to read it, however many runs end meanwhile.
_FRESH_SECONDS = 60
_DAY = 86400
_LIMITS = (marks.FINISHED, marks.KEEP_DAYS, marks.KEEP_RUNS)


class Kept(NamedTuple):
    finished: int
    days: int
    runs: int
    namespace: str
    name: str
    uid: str
    cluster: str
    is_one_off: bool


def expired(records: Iterable[Kept], now: float) -> Iterator[Kept]:
    by_cluster = defaultdict(list)
    for record in records:
        by_cluster[record.namespace, record.cluster].append(record)
    for own in by_cluster.values():
        own.sort(reverse=True)
        # The newest has the limits that the cluster has now, or had last.
        days, runs = own[0].days, own[0].runs
        for rank, record in enumerate(own):
            age = now - record.finished
            if age > _FRESH_SECONDS and (rank >= runs or age > days * _DAY):
                yield record


class HistorySweeper:
    def __init__(self, env: Environment, scope: str | None) -> None:
        self._env, self._scope = env, scope
        self._due: dict[str | None, float] = {}
        self._outage = Outage("Removing old runs")

    def sweep_soon(self, namespace: str) -> None:
        """Once the run that has just ended may count."""
        self._due.setdefault(namespace, self._env.monotonic() + _FRESH_SECONDS)

    async def run(self) -> None:
        env, all_due = self._env, 0.0
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            now = env.monotonic()
            scopes = [each for each, due in self._due.items() if now >= due]
            self._due = {each: due for each, due in self._due.items() if now < due}
            if now >= all_due:
                scopes, all_due = [self._scope], now + _ALL_SECONDS
            for scope in scopes:
                try:
                    await env.in_thread(partial(_sweep, env.kube, scope, env.now()))
                    self._outage.over()
                except ApiError as error:
                    self._outage.failed(error)
                    self._due[scope] = now


def _sweep(kube: Kube, scope: str | None, now: float) -> None:
    pages = kube.pages(RAYRUNS, scope, marks.KEEP_DAYS, only_metadata=True)
    records = filter(None, (_read(each) for page in pages for each in page["items"]))
    for record in expired(records, now):
        if not record.is_one_off:
            kube.delete(RAYRUNS, record.namespace, record.name, record.uid)
        elif found := kube.get(RAYRUNS, record.namespace, record.name):
            # It stays to say that the entry has run, since a rollback may bring that back any day.
            kube.set_status(found, _without_log(found["status"]), kind=RAYRUNS)
            patch = {"metadata": {"labels": {marks.KEEP_DAYS: None, marks.KEEP_RUNS: None}}}
            kube.patch(RAYRUNS, record.namespace, record.name, patch)


def _read(record: Json) -> Kept | None:
    metadata, limits = record["metadata"], [label(record, key) for key in _LIMITS]
    if not all(each.isdecimal() for each in limits):
        return None
    finished, days, runs = map(int, limits)
    place = metadata["namespace"], metadata["name"], metadata["uid"], label(record, marks.CLUSTER)
    return Kept(finished, days, runs, *place, marks.ONE_OFF in metadata.get("annotations", {}))


def _without_log(status: Json) -> Json:
    return {key: value for key, value in status.items() if key != "log"}
