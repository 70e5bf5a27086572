"""Runs in a pod: sends requests to a host at a steady rate, and prints what became of each.

Half open a connection of their own, and half use one that is kept. None is sent twice.
"""

import asyncio
import json
import socket
import sys
import time

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
REQUESTS_A_SECOND = 24
_PORT = 8000
_PATIENCE_SECONDS = 60


async def _connect(host: str, ports: list[int]) -> Connection:
    loop, sock = asyncio.get_running_loop(), socket.socket()
    sock.setblocking(False)
    try:
        await loop.sock_connect(sock, (host, _PORT))
    except BaseException:
        with sock:
            ports.append(sock.getsockname()[1])
        raise
    return await asyncio.open_connection(sock=sock)


async def _ask(host: str, kept: list[Connection] | None, ports: list[int]) -> str:
    """Adds to `ports` the source port that it uses."""
    # As any HTTP client, it drops a connection that it knows the server to have closed.
    while kept and (kept[-1][0].at_eof() or kept[-1][1].is_closing()):
        kept.pop()[1].close()
    reader, writer = kept.pop() if kept else await _connect(host, ports)
    ports.append(writer.get_extra_info("sockname")[1])
    is_reusable = False
    try:
        writer.write(b"GET / HTTP/1.1\r\nHost: serve\r\n\r\n")
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
        headers = dict(line.split(": ", 1) for line in lines if line)
        if first.split()[1] != "200":
            raise ValueError(first)
        # Serve sends this answer in chunks.
        body = b"".join((await reader.readuntil(b"\r\n0\r\n\r\n")).split(b"\r\n")[1::2])
        is_reusable = headers.get("connection") != "close"
        return body.decode()
    finally:
        if is_reusable and kept is not None:
            kept.append((reader, writer))
        else:
            writer.close()


async def _request(number: int, host: str, kept: list[Connection] | None) -> None:
    began, answer, error = time.time(), "", ""
    ports: list[int] = []
    try:
        answer = await asyncio.wait_for(_ask(host, kept, ports), _PATIENCE_SECONDS)
    except (OSError, EOFError, ValueError) as fault:
        error = repr(fault)
    seconds = time.time() - began
    print(json.dumps([number, began, seconds, kept is not None, answer, error, *ports]))


async def main(host: str, seconds: float) -> None:
    kept: list[Connection] = []
    began = time.monotonic()
    async with asyncio.TaskGroup() as requests:
        for number in range(int(seconds * REQUESTS_A_SECOND)):
            await asyncio.sleep(began + number / REQUESTS_A_SECOND - time.monotonic())
            requests.create_task(_request(number, host, kept if number % 2 else None))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], float(sys.argv[2])))
