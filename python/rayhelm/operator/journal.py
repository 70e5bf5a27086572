"""Says each decision and each failure once: as a log line, and as an Event on the RayCluster."""

import asyncio
import logging
import time
from contextlib import suppress

from rayhelm.kube import EVENTS, ApiError, Json
from rayhelm.operator.api import Api, LeaseLostError
from rayhelm.operator.decision.status import timestamp
from rayhelm.pods import Owner
from rayhelm.spec import labels

log = logging.getLogger("rayhelm.operator")
_LONGEST_MESSAGE = 1024
_MOST_UNSENT = 50


class Journal:
    def __init__(self, api: Api, owner: Owner) -> None:
        self._api = api
        self._owner = owner
        self._sending: set[asyncio.Task[None]] = set()

    def tell(self, reason: str, message: str, *, warning: bool = False) -> None:
        owner = self._owner
        context = {"namespace": owner.namespace, "cluster": owner.name, "reason": reason}
        log.log(logging.WARNING if warning else logging.INFO, "%s", message, extra=context)
        now = timestamp(time.time())
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{owner.name}.{time.time_ns():x}", "namespace": owner.namespace},
            "involvedObject": {**owner.reference(), "namespace": owner.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": labels.MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if len(self._sending) < _MOST_UNSENT:
            task = asyncio.create_task(self._send(event))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _send(self, event: Json) -> None:
        # The log has it, and the failure is counted. Scaling must not wait for an Event.
        with suppress(ApiError, LeaseLostError):
            await self._api.call(self._api.kube.create, EVENTS, event)
