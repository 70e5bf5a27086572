"""Drains and deletes pods. That a node is idle is checked once more just before."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rayhelm.api import labels
from rayhelm.clients.gcs import GcsClient, GcsError, RayletUnreachable
from rayhelm.clients.kube import PODS, ApiError
from rayhelm.operator.cluster.pod_cache import PodCache
from rayhelm.operator.cluster.removal.candidate import Removal
from rayhelm.operator.cluster.results import RemovalAttempt, Results
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.work_queue import Work
from rayhelm.operator.shared.activity import Activity
from rayhelm.state.faults import Fault

_USUAL_GRACE_SECONDS = 30


@dataclass(eq=False)
class Remover:
    context: Context
    cache: PodCache
    results: Callable[[], Results]

    def work(self, removals: Sequence[Removal], gcs: GcsClient | None) -> Iterator[Work]:
        units: dict[str | int, list[Removal]] = {}
        for number, each in enumerate(removals):
            units.setdefault(each.pod.group if each.with_group else number, []).append(each)
        return (partial(self._remove, unit, gcs) for unit in units.values())

    async def _remove(self, removals: Sequence[Removal], gcs: GcsClient | None) -> None:
        names = {each.pod.name for each in removals}
        self.cache.removing |= names
        try:
            if (first := removals[0]).with_group:
                attempts = await self._remove_group(removals, gcs)
            else:
                attempts = [await self._refusal(first, gcs) or await self._delete(first)]
        finally:
            self.cache.removing -= names
        self.results().removals += attempts

    async def _remove_group(
        self, removals: Sequence[Removal], gcs: GcsClient | None
    ) -> list[RemovalAttempt]:
        """Ray drains node by node. So all are asked first, and then marked: if one host still
        refuses, any operator can tell that it is left from a drain, and lets its work end.
        """
        drains = [each for each in removals if each.drain]
        if not drains:
            # The others go because this one has not started, which its deletion confirms.
            first, *others = sorted(removals, key=lambda each: not each.only_if_unchanged)
            attempt = await self._delete(first)
            going = others if attempt.is_deleted else []
            return [attempt, *await asyncio.gather(*map(self._delete, going))]
        if refusals := await self._prepare_drain(removals, gcs):
            return refusals
        answers = await asyncio.gather(*(self._refusal(each, gcs) for each in drains))
        refusals = [each for each in answers if each]
        going = [each for each, answer in zip(drains, answers, strict=True) if not answer]
        if going:
            going += [each for each in removals if not each.drain]
        return [*refusals, *await asyncio.gather(*map(self._delete, going))]

    async def _prepare_drain(
        self, removals: Sequence[Removal], gcs: GcsClient | None
    ) -> list[RemovalAttempt]:
        """Return why the hosts stay, if they do."""
        assert gcs
        context = self.context
        try:
            nodes = {each.pod.name: each.drain for each in removals if each.drain}
            owned = await asyncio.gather(*(self._owned_on(node, gcs) for node in nodes.values()))
            if any(owned) or await gcs.hosts_of_starting_actors() & set(nodes.values()):
                owns = dict(zip(nodes, owned, strict=True))
                return [
                    RemovalAttempt(each, is_refused=True, owns=owns.get(each.pod.name, ""))
                    for each in removals
                ]
            mark = {"annotations": {labels.DRAINED_AT: str(int(context.env.now()))}}
            for pod in (each.pod for each in removals):
                await context.api.patch(PODS, pod.name, pod.uid, mark)
        except (GcsError, ApiError):
            return list(map(RemovalAttempt, removals))
        return []

    async def _refusal(self, removal: Removal, gcs: GcsClient | None) -> RemovalAttempt | None:
        """Drain its node, if it needs that. Return why it stays, or None."""
        node, last_look = removal.drain, removal.last_look
        if not (node or last_look):
            return None
        assert gcs
        try:
            if node and (owns := await self._owned_on(node, gcs)):
                return RemovalAttempt(removal, is_refused=True, owns=owns)
            if last_look and last_look(Activity(await gcs.state(), await gcs.use())):
                return RemovalAttempt(removal, is_refused=True)
            self.context.api.term.admit()
            if node and await gcs.drain_idle(node, removal.why) is not None:
                return RemovalAttempt(removal, is_refused=True)
        except GcsError:
            # A drain whose answer is lost may have been accepted.
            return RemovalAttempt(removal, is_refused=node is None)
        return None

    async def _owned_on(self, node: str, gcs: GcsClient) -> str:
        """Ray drains a node whose processes only own objects or actors, which then die."""
        try:
            owned = await gcs.owned_on(node)
        except RayletUnreachable as error:
            self.results().raylet_error = str(error)
            return "an unknown number of objects and actors (its raylet does not answer)"
        counts = {"object": owned.objects, "actor": owned.actors}
        return " and ".join(f"{count} live {what}(s)" for what, count in counts.items() if count)

    async def _delete(self, removal: Removal) -> RemovalAttempt:
        pod, grace = removal.pod, removal.reason.grace_seconds
        is_drained = removal.drain is not None
        version = pod.version if removal.only_if_unchanged else None
        try:
            is_deleted = await self.context.api.delete(PODS, pod.name, pod.uid, grace, version)
        except ApiError as error:
            reason = "DeleteFailed" if is_transient(error) else "DeleteRefused"
            fault = Fault(reason, f"cannot be deleted: {error}")
            return RemovalAttempt(removal, is_drained=is_drained, fault=fault)
        if is_deleted or not removal.only_if_unchanged:
            deadline = self.context.env.now() + (_USUAL_GRACE_SECONDS if grace is None else grace)
            self.cache.deleted(pod.name, deadline, forced=grace == 0)
        return RemovalAttempt(removal, is_deleted, is_drained)
