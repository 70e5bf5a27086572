"""Says a decision or a failure as a log line, and as an Event on the object."""

import asyncio
import logging
from contextlib import suppress

from rayhelm.api import labels
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import EVENTS, ApiError, Json
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.leadership import LeadershipLostError
from rayhelm.operator.runtime.redaction import Redactor

log = logging.getLogger("rayhelm.operator")
_LONGEST_MESSAGE = 1024
_MOST_UNSENT = 50


class EventRecorder:
    def __init__(self, env: Environment, api: Api, resource: Json, redactor: Redactor) -> None:
        self._env = env
        self._redactor = redactor
        self._api = api
        self._about = {key: resource[key] for key in ("apiVersion", "kind")} | {
            key: resource["metadata"][key] for key in ("name", "namespace", "uid")
        }
        self._sending: set[asyncio.Task[None]] = set()
        self._serial = 0

    def record(self, reason: str, message: str, *, warning: bool = False) -> None:
        message = self._redactor.text(message)
        name, namespace = self._about["name"], self._about["namespace"]
        context = {"namespace": namespace, "cluster": name, "reason": reason}
        log.log(logging.WARNING if warning else logging.INFO, "%s", message, extra=context)
        now = self._env.now()
        self._serial = max(self._serial + 1, int(now * 10**9))
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{name}.{self._serial:x}", "namespace": namespace},
            "involvedObject": self._about,
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": labels.MANAGER},
            "firstTimestamp": timestamp(now),
            "lastTimestamp": timestamp(now),
            "count": 1,
        }
        if len(self._sending) < _MOST_UNSENT:
            task = asyncio.create_task(self._send(event))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _send(self, event: Json) -> None:
        # The log has it, and the failure is counted. Nothing may wait for an Event.
        with suppress(ApiError, LeadershipLostError):
            await self._api.create(EVENTS, event)
