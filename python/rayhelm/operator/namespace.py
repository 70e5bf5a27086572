"""Competes for a namespace's lease while it has clusters, and serves them while it holds it."""

import asyncio
import logging
from collections.abc import Callable

from rayhelm.kube import Json, Lease
from rayhelm.operator.api import Api
from rayhelm.operator.tenure import Tenure
from rayhelm.operator.tokens import Tokens
from rayhelm.operator.waiting import wait_at_most

log = logging.getLogger("rayhelm.operator")
_RENEW_SECONDS, _CONTEND_SECONDS = 3, 1


class NamespaceServer:
    def __init__(
        self, api: Api, lease: Lease, name: str, poll_interval: Callable[[], float]
    ) -> None:
        self.resources: dict[str, Json] = {}
        self.tenure: Tenure | None = None
        self._api = api
        self._lease = lease
        self._name = name
        self._poll_interval = poll_interval
        self._tokens: dict[str, Tokens] = {}
        self._emptied = asyncio.Event()

    def set(self, uid: str, resource: Json | None) -> None:
        if resource:
            self.resources[uid] = resource
            self._emptied.clear()
        else:
            self.resources.pop(uid, None)
            self._tokens.pop(uid, None)
        if self.tenure:
            self.tenure.sync(uid)
        if not self.resources:
            self._emptied.set()

    async def run(self) -> None:
        """Return once the namespace has no cluster and its lease is given up."""
        while self.resources:
            try:
                await self._contend()
            finally:
                self._end_tenure()
                await asyncio.to_thread(self._lease.release)

    async def _contend(self) -> None:
        rival = None
        while self.resources:
            # After a lapse somebody else may have acted, even if the lease is ours again.
            if not self._lease.held:
                self._end_tenure()
            if not await asyncio.to_thread(self._lease.renew):
                self._end_tenure()
                if not self._lease.error and self._lease.holder not in (None, rival):
                    rival = self._lease.holder
                    log.info("Standing by: %s serves the namespace %s.", rival, self._name)
            elif self.tenure is None:
                rival = None
                log.info("Serving the namespace %s.", self._name)
                self.tenure = Tenure(
                    self._api, self._name, self.resources, self._tokens, self._poll_interval
                )
            renewed = self.tenure and not self._lease.error
            await wait_at_most(self._emptied, _RENEW_SECONDS if renewed else _CONTEND_SECONDS)

    def _end_tenure(self) -> None:
        if self.tenure:
            self.tenure.end()
        self.tenure = None
