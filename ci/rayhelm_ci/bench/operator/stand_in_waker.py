"""A STAND-IN for many wakers. Each has a loopback address, and only says if it was asked."""

import asyncio
import contextlib
import ipaddress
import threading
from collections.abc import Iterator
from functools import partial

from rayhelm.pods.waker import CONTROL_PORT

_FIRST_ADDRESS = ipaddress.ip_address("127.1.0.1")


class Wakers:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.operators: dict[str, asyncio.StreamWriter] = {}
        """By cluster, for those that an operator listens to."""
        self.servers: list[asyncio.Server] = []
        self._loop = loop
        self._lock = threading.Lock()

    def start(self, cluster: str) -> str:
        """Returns its address."""
        with self._lock:
            address = str(_FIRST_ADDRESS + len(self.servers))
            listening = asyncio.start_server(partial(self._serve, cluster), address, CONTROL_PORT)
            self.servers.append(asyncio.run_coroutine_threadsafe(listening, self._loop).result())
        return address

    def ask(self, cluster: str) -> None:
        self._loop.call_soon_threadsafe(self.operators[cluster].write, b"asked\n")

    async def _serve(
        self, cluster: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.operators[cluster] = writer
        with contextlib.closing(writer), contextlib.suppress(OSError):
            writer.write(b"waiting\n")
            await reader.read()
        if self.operators.get(cluster) is writer:
            del self.operators[cluster]


@contextlib.contextmanager
def serving() -> Iterator[Wakers]:
    loop = asyncio.new_event_loop()
    wakers = Wakers(loop)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield wakers
    finally:
        for server in wakers.servers:
            loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
