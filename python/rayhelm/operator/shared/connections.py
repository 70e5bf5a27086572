"""How the operator reaches a head."""

import asyncio
import socket
import sys
from collections.abc import Callable

from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.dashboard.proxy import read_tally
from rayhelm.clients.dashboard.tally import Tally
from rayhelm.clients.gcs.client import GcsClient
from rayhelm.clients.gcs.rpc import IdentitySource

_CONNECT_SECONDS = 5
# Linux sends a connection's first packet three times within this.
_PROBE_SECONDS = 3.5
_KEEPALIVE_SECONDS = 30


class RayConnections:
    """A simulation supplies its own."""

    def gcs(
        self, host: str, port: int, token: str | None, identify: IdentitySource | None
    ) -> GcsClient:
        return GcsClient(_address(host, port), token, identify=identify)

    def dashboard(self, host: str, port: int, token: Callable[[], str | None]) -> Dashboard:
        return Dashboard(f"http://{_address(host, port)}", token)

    async def tally(self, host: str, port: int, has_tls: bool, service_uid: str) -> Tally | None:
        return await read_tally(host, port, has_tls, service_uid)

    async def open(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(host, port)
        # It may be silent for days, and what lies between forgets a connection much sooner.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "linux":
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
                connection.setsockopt(socket.IPPROTO_TCP, option, _KEEPALIVE_SECONDS)
        return reader, writer

    async def is_listening(self, host: str, port: int) -> bool | None:
        """None if its machine does not even refuse."""
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                (await asyncio.open_connection(host, port))[1].close()
        except OSError as error:
            return False if isinstance(error, ConnectionError) else None
        return True

    async def hold(self, host: str, port: int, on_open: Callable[[], None]) -> None:
        """Keep an idle connection until the other side closes it."""
        reader, writer = await self.open(host, port)
        try:
            on_open()
            await reader.read(1)
        finally:
            writer.close()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
