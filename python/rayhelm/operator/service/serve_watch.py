"""Polls one head's Serve, and sends it its config."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from rayhelm.clients.dashboard import Dashboard, DashboardError
from rayhelm.clients.dashboard.serve import ServeState
from rayhelm.clients.kube import Json
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.leadership import LeadershipLostError
from rayhelm.operator.runtime.waiting import wait_at_most
from rayhelm.operator.service.decide.seen import Reading
from rayhelm.operator.shared.head_token import HeadToken

T = TypeVar("T")
_POLL_SECONDS = 1
# A busy head misses an answer now and then, and that must move no traffic.
_STALE_SECONDS = 30
_LASTING = (400, 501)


class ServeWatch(Background):
    def __init__(self, context: Context, dashboard: Dashboard, token: HeadToken) -> None:
        self.reading: Reading | None = None
        """None until the first try has ended."""
        self._dashboard = dashboard
        self._token = token
        self._answered = context.env.monotonic()
        self._unsent: Json | None = None
        self._taken: tuple[str, object] | None = None
        """For Ray that keeps no id: what it last took from us, and how its applications stood."""
        self._hurry = asyncio.Event()
        super().__init__(context)

    def send(self, config: Json) -> None:
        assert self.reading
        self._unsent, self.reading = config, replace(self.reading, is_sending=True)
        self._hurry.set()

    async def _run(self) -> None:
        while True:
            self._hurry.clear()
            reading = self.reading or Reading()
            if config := self._unsent:
                self._unsent, reading = None, await self._send(config, reading)
            reading = await self._poll(reading)
            reading = replace(reading, is_sending=self._unsent is not None)
            if reading != self.reading:
                self.reading = reading
                self.context.wake()
            await wait_at_most(self._hurry, _POLL_SECONDS)

    async def _call(self, call: Callable[[], T]) -> T:
        token = self._token()
        try:
            return await self.context.pools.calls.run(call)
        except DashboardError as error:
            if error.status in (401, 403):
                self._token.refused(token)
            raise

    async def _send(self, config: Json, reading: Reading) -> Reading:
        self._taken = None
        try:
            self.context.api.term.admit()
            await self._call(partial(self._dashboard.deploy, config))
        except LeadershipLostError:
            return reading
        except DashboardError as error:
            refused = (config["config_id"], str(error)) if error.status in _LASTING else None
            return replace(reading, refused=refused, applied=None)
        self._taken = config["config_id"], None
        return replace(reading, refused=None, applied=None)

    async def _poll(self, reading: Reading) -> Reading:
        clock = self.context.env.monotonic
        try:
            state = await self._call(self._dashboard.serve_state)
        except DashboardError as error:
            if error.status in _LASTING:
                # The image lacks Serve. Sending the config gets that refusal in so many words.
                return replace(reading, state=ServeState(), applied=None, error=str(error))
            if reading.state and clock() - self._answered < _STALE_SECONDS:
                return reading
            return replace(reading, state=None, applied=None, error=str(error))
        self._answered = clock()
        return replace(reading, state=state, applied=self._applied(state), error="")

    def _applied(self, state: ServeState) -> str | None:
        if state.config_id or self._taken is None:
            self._taken = None
            return state.config_id
        config_id, before = self._taken
        stand = {name: each.deployed for name, each in state.applications.items()}
        self._taken = (config_id, stand) if before is None else self._taken
        # An application that the config dropped goes only later.
        is_unchanged = not isinstance(before, dict) or stand.items() <= before.items()
        return config_id if is_unchanged else None
