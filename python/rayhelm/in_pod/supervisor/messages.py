"""What is said at the head's port for builds: JSON messages that each begin with their length."""

from __future__ import annotations

import json
import socket
from typing import Any

LENGTH_BYTES = 8


def encoded(message: object) -> bytes:
    body = json.dumps(message).encode()
    return b"%8d" % len(body) + body


def receive(connection: socket.socket, longest: int = 2**24) -> Any:
    """Reads no byte too many, since tar may read the next."""
    if (length := int(_read(connection, LENGTH_BYTES))) > longest:
        raise ConnectionError("the message is too long")
    return json.loads(_read(connection, length))


def _read(connection: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:
        if not (part := connection.recv(length - len(data))):
            raise ConnectionError("the other side has hung up")
        data += part
    return data


def wait_while_alive(connection: socket.socket) -> None:
    """A build may take long. But a machine that has died is given up after about 30 s."""
    connection.settimeout(None)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, amount in (("KEEPIDLE", 10), ("KEEPINTVL", 5), ("KEEPCNT", 4)):
        connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, f"TCP_{name}"), amount)
