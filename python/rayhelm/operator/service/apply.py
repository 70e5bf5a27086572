"""Carries out a decision. A step that fails is decided anew."""

import asyncio
from collections.abc import Awaitable, Mapping

from rayhelm.api import labels
from rayhelm.clients.kube import (
    DISRUPTION_BUDGETS,
    PODS,
    RAYCLUSTERS,
    SERVICES,
    ApiError,
    Json,
)
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.service.code import CodeStore
from rayhelm.operator.service.decide.seen import Applied, Seen
from rayhelm.operator.service.decide.steps import Steps
from rayhelm.operator.service.observe import MemberLink
from rayhelm.operator.shared.tokens import Tokens
from rayhelm.operator.shared.writes import Settled, Write, settled_as
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod

_KINDS = {kind.name: kind for kind in (RAYCLUSTERS, SERVICES, DISRUPTION_BUDGETS)}
# The rest follow with the next decision, which these very writes bring about.
_MOST_PODS = 32


class Applier:
    def __init__(self, context: Context, tokens: Tokens, code: CodeStore) -> None:
        self._context = context
        self._tokens = tokens
        self._code = code
        self._settled: Settled = {}
        self._refusal: Fault | None = None

    async def apply(self, seen: Seen, steps: Steps, links: Mapping[str, MemberLink]) -> Applied:
        self._settled, self._refusal = {}, None
        for name, config in steps.deploy.items():
            links[name].serve.send(config)
        if steps.create_secret:
            await self._try(self._create_secret(seen))
        # Pods enter first, so that the Service is never empty in between.
        entries = [
            self._try(self._label(pod, seen.service.name)) for pod in steps.enter[:_MOST_PODS]
        ]
        has_entered = await asyncio.gather(*entries)
        leaving = steps.leave[:_MOST_PODS] if any(has_entered) or not entries else []
        calls = [
            *(self._label(pod, None) for pod in leaving),
            self._code.supply(seen.members),
            *map(self._write, steps.writes),
            *(self._delete(obj, why) for obj, why in steps.deletions),
        ]
        await asyncio.gather(*map(self._try, calls))
        return Applied(self._refusal, self._settled)

    async def _try(self, call: Awaitable[None]) -> bool:
        try:
            await call
        except ApiError as error:
            if not is_transient(error):
                self._refusal = Fault("ApiRefused", str(error))
            return False
        return True

    async def _create_secret(self, seen: Seen) -> None:
        api, now = self._context.api, self._context.env.now()
        await self._tokens.create_secret(api, seen.service, seen.owner, now)
        self._context.wake()

    async def _label(self, pod: Pod, service: str | None) -> None:
        metadata = {"labels": {labels.SERVES: service}}
        await self._context.api.patch(PODS, pod.name, pod.uid, metadata)

    async def _write(self, write: Write) -> None:
        kind = _KINDS[write.manifest["kind"]]
        stored = await self._context.api.put(kind, write.manifest, write.is_new)
        self._settled |= settled_as(write.wanted, stored)
        for reason, message in write.told:
            self._context.events.record(reason, message, warning=reason == "HeadLost")

    async def _delete(self, obj: Json, why: str) -> None:
        kind, metadata = _KINDS[obj["kind"]], obj["metadata"]
        name, uid, version = metadata["name"], metadata["uid"], metadata["resourceVersion"]
        # Only as it was seen: a write whose answer was lost may have put it back in service.
        if await self._context.api.delete(kind, name, uid, None, version):
            self._context.events.record("Removed", f"Removed the {kind.name} {name}: {why}.")
