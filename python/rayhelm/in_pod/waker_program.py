"""Runs in a sleeping cluster's one pod, on the user's Python, with the standard library alone.

It holds the connections that come for the head, tells the operator, and relays them once the
operator has named the new head. Its arguments are the operator's port and then the head's.
"""

from __future__ import annotations

import asyncio
import os
import re
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from functools import partial

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_SETTINGS, _SETTINGS_ACK = b"\0\0\0\4\0\0\0\0\0", b"\0\0\0\4\1\0\0\0\0"
_HEALTH_CHECK = re.compile(
    rb"\A\w+ \S*healthz |\nuser-agent: *(kube-probe|GoogleHC|ELB-HealthChecker)", re.IGNORECASE
)
_KNOCK = b"GET /-/wake "
_OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_CHUNK_BYTES = 2**16
# Time for every node to learn that the Service leads to the head again.
_PARTING_SECONDS = 10
_CONNECT_TRIES = 120


class Waker:
    def __init__(self, key: str) -> None:
        self._key = key
        self._state = "waiting"
        self._operators: set[StreamWriter] = set()
        self._head = ""
        self._has_head = asyncio.Event()
        self._clients = 0
        self._has_changed = asyncio.Event()

    async def run(self, control_port: int, ports: list[int]) -> None:
        for port in ports:
            # An unprivileged user may not take a low port.
            with suppress(PermissionError):
                await asyncio.start_server(partial(self._serve_client, port), port=port)
        await asyncio.start_server(self._serve_operator, port=control_port)
        await self._has_head.wait()
        while True:
            self._has_changed.clear()
            patience = None if self._clients else _PARTING_SECONDS
            try:
                await asyncio.wait_for(self._has_changed.wait(), patience)
            except asyncio.TimeoutError:  # noqa: UP041
                return

    def _tell(self, state: str) -> None:
        self._state = state
        for operator in self._operators:
            operator.write(f"{state}\n".encode())

    async def _serve_operator(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._operators.add(writer)
        with closing(writer), suppress(OSError, ValueError):
            writer.write(f"{self._state}\n".encode())
            async for line in reader:
                # Clients send their token to whichever address is named here.
                key, address = line.decode().split()
                if key == self._key:
                    self._head = address
                    self._has_head.set()
                    self._tell("relaying")
        self._operators.remove(writer)

    async def _serve_client(self, port: int, reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            first = await reader.read(_CHUNK_BYTES)
            is_check = _HEALTH_CHECK.search(first)
            if first and not is_check and self._state == "waiting":
                self._tell("asked")
            if is_check or first.startswith(_KNOCK):
                writer.write(_OK)
            elif first:
                self._count(1)
                try:
                    await self._relay(port, first, reader, writer)
                finally:
                    self._count(-1)

    def _count(self, change: int) -> None:
        self._clients += change
        self._has_changed.set()

    async def _relay(
        self, port: int, held: bytes, reader: StreamReader, writer: StreamWriter
    ) -> None:
        if held.startswith(_HTTP2_PREFACE) and not self._head:
            held = await _greet(held, reader, writer)
        await self._has_head.wait()
        for _ in range(_CONNECT_TRIES):
            try:
                from_head, to_head = await asyncio.open_connection(self._head, port)
            except ConnectionRefusedError:
                await asyncio.sleep(0.25)
                continue
            with closing(to_head):
                to_head.write(held)
                onward = asyncio.ensure_future(_copy(reader, to_head))
                await _copy(from_head, writer)
                onward.cancel()
            return


async def _greet(held: bytes, reader: StreamReader, writer: StreamWriter) -> bytes:
    """Ray Client gives up on a silent server after 30 s, but waits for one that has greeted it.

    Returns what the client has sent, less its answer to a greeting that the head never gave.
    """
    writer.write(_SETTINGS)
    frame = len(_HTTP2_PREFACE)
    while True:
        end = frame + len(_SETTINGS)
        held += await reader.readexactly(max(end - len(held), 0))
        if held[frame:end] == _SETTINGS_ACK:
            return held[:frame] + held[end:]
        frame = end + int.from_bytes(held[frame : frame + 3], "big")


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()


async def main(control_port: int, *ports: int) -> None:
    await Waker(os.environ["RAYHELM_KEY"]).run(control_port, list(ports))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
