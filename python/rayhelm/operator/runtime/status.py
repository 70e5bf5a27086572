"""Keeps an object's status as the controller says, also after somebody else has overwritten it."""

import math

from rayhelm.clients.kube import ApiError, Json, Kind
from rayhelm.clients.kube.outage import Outage
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.redaction import Redactor

_SECONDS_BETWEEN = 1


class StatusWriter:
    def __init__(
        self, env: Environment, api: Api, kind: Kind, resource: Json, redactor: Redactor
    ) -> None:
        self.is_behind = False
        self._env = env
        self._api = api
        self._kind = kind
        self._redactor = redactor
        self._redacted: tuple[tuple[Json, int] | None, Json] = None, {}
        self._sent = resource.get("status")
        self._stored = self._sent
        """What the server made of it: an older CRD drops the fields that it does not know."""
        self._tried_at = -math.inf
        self._has_failed = False
        name = "{namespace}/{name}".format_map(resource["metadata"])
        self._outage = Outage(f"Writing the status of {name}")

    async def write(self, resource: Json, status: Json, *, urgent: bool) -> None:
        """What is not `urgent`, such as counts, is written at most once a second. So is a retry."""
        if (asked := (status, self._redactor.version)) != self._redacted[0]:
            self._redacted = asked, self._redactor.status(status)
        status = self._redacted[1]
        self.is_behind = (
            self._has_failed or status != self._sent or resource.get("status") != self._stored
        )
        is_soon = self._env.monotonic() - self._tried_at < _SECONDS_BETWEEN
        if not self.is_behind or (is_soon and (self._has_failed or not urgent)):
            return
        self._tried_at, self._has_failed = self._env.monotonic(), True
        try:
            self._stored = (await self._api.set_status(self._kind, resource, status)).get("status")
        except ApiError as error:
            # The watch will tell us in a moment that the object is gone.
            if error.status != 404:
                self._outage.failed(error)
                return
        self._outage.over()
        self._sent, self.is_behind, self._has_failed = status, False, False
