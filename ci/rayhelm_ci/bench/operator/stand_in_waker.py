"""A STAND-IN for many wakers. Each has a loopback address, and only says if it was asked."""

import asyncio
import contextlib
import ipaddress
import threading
from collections.abc import Iterator

from rayhelm.manifests.waker import CONTROL_PORT

_FIRST_ADDRESS = ipaddress.ip_address("127.1.0.1")


class Wakers:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.operators: dict[str, asyncio.StreamWriter] = {}
        """By cluster, for those that an operator listens to."""
        self._clusters: dict[str, str] = {}
        self._loop = loop
        self._lock = threading.Lock()

    def start(self, cluster: str) -> str:
        """Returns its address."""
        with self._lock:
            address = str(_FIRST_ADDRESS + len(self._clusters))
            self._clusters[address] = cluster
        return address

    def ask(self, cluster: str) -> None:
        self._loop.call_soon_threadsafe(self.operators[cluster].write, b"asked\n")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if cluster := self._clusters.get(writer.get_extra_info("sockname")[0]):
                self.operators[cluster] = writer
                writer.write(b"waiting\n")
                await reader.read()
                if self.operators[cluster] is writer:
                    del self.operators[cluster]


@contextlib.contextmanager
def serving() -> Iterator[Wakers]:
    loop = asyncio.new_event_loop()
    wakers = Wakers(loop)
    # One listener for all addresses, since one for each would pass a usual limit on open files.
    listening = asyncio.start_server(wakers.serve, "0.0.0.0", CONTROL_PORT, backlog=4096)
    server = loop.run_until_complete(listening)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield wakers
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
