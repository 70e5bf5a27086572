"""Removes one session's keys from Redis or, given a RayCluster's uid, those of all its sessions.

It runs in the head's image, on Python 3.8 or later, and finds Redis by the head's variables.
"""

from __future__ import annotations

import os
import re
import socket
import ssl
import sys
import time
from typing import Any

_SOCKET_SECONDS = 5
# A mesh's sidecar, or a NetworkPolicy, may take a moment to let a new pod out.
_CONNECT_SECONDS = 8


class RedisError(Exception):
    pass


class Redis:
    def __init__(self, host: str, port: int, has_tls: bool) -> None:
        self.has_tls = has_tls
        connection = socket.create_connection((host, port), _SOCKET_SECONDS)
        if has_tls:
            name = os.environ.get("RAY_REDIS_SERVER_NAME") or host
            connection = _tls_context().wrap_socket(connection, server_hostname=name)
        self._stream = connection.makefile("rwb")
        if password := _credential("PASSWORD"):
            self.call("AUTH", *filter(None, [_credential("USERNAME"), password]))

    def call(self, *words: str | bytes) -> Any:
        parts = [os.fsencode(word) for word in words]
        self._stream.write(b"*%d\r\n" % len(parts))
        self._stream.writelines(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)
        self._stream.flush()
        return self._reply()

    def primary(self) -> Redis:
        """As for Ray, the address may be that of a Sentinel, or of a replica."""
        lines = self.call("INFO").decode(errors="replace").splitlines()
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        if "sentinel_masters" in info:
            fields = self.call("SENTINEL", "MASTERS")[0]
            host, port = (fields[fields.index(key) + 1].decode() for key in (b"ip", b"port"))
        elif info.get("role") == "slave":
            host, port = info["master_host"], info["master_port"]
        else:
            return self
        return Redis(host, int(port), self.has_tls)

    def _reply(self) -> Any:
        line = self._stream.readline().rstrip(b"\r\n")
        kind, rest = line[:1], line[1:]
        if kind == b"*":
            return [self._reply() for _ in range(int(rest))]
        if kind == b"$":
            return self._stream.read(int(rest) + 2)[:-2] if int(rest) >= 0 else None
        if kind in (b"+", b":"):
            return rest
        raise RedisError(rest.decode(errors="replace") if kind == b"-" else "it is no Redis")


def is_key_of(key: bytes, name: str, all_sessions: bool) -> bool:
    """Ray 2.10 has one key, `SESSION`. Today's has one for each table, `RAYSESSION@TABLE`."""
    session = re.escape(name) + ("-[0-9a-f-]+" if all_sessions else "")
    return re.match(f"(RAY)?{session}(@|$)".encode(), key) is not None


def remove_keys(redis: Redis, name: str, all_sessions: bool) -> int:
    cursor, count = b"0", 0
    while True:
        cursor, keys = redis.call("SCAN", cursor, "MATCH", f"*{name}*", "COUNT", "1000")
        # One at a time, since a Redis Cluster refuses keys of several slots in one call.
        count += sum(int(redis.call("UNLINK", k)) for k in keys if is_key_of(k, name, all_sessions))
        if cursor == b"0":
            return count


def _connect(address: str) -> Redis:
    host, _, port = address.split("://")[-1].rpartition(":")
    give_up = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return Redis(host.strip("[]"), int(port), address.startswith("rediss://")).primary()
        except OSError:
            if time.monotonic() > give_up:
                raise
            time.sleep(1)


def _credential(name: str) -> str:
    """A start command's own flag wins, and may name a variable."""
    flag = os.environ.get(f"RAYHELM_REDIS_{name}_FLAG")
    return os.path.expandvars(flag) if flag else os.environ.get(f"REDIS_{name}", "")


def _tls_context() -> ssl.SSLContext:
    def setting(name: str) -> str | None:
        return os.environ.get(f"RAY_REDIS_{name}") or None

    context = ssl.create_default_context(cafile=setting("CA_CERT"), capath=setting("CA_PATH"))
    # Ray checks the certificate and not its name, so the address need not be in it.
    context.check_hostname = False
    if certificate := setting("CLIENT_CERT"):
        context.load_cert_chain(certificate, setting("CLIENT_KEY"))
    return context


def main(scope: str, name: str) -> None:
    try:
        count = remove_keys(_connect(os.environ["RAY_REDIS_ADDRESS"]), name, scope == "cluster")
    except (OSError, RedisError) as error:
        # Redis quotes a command that it does not know.
        password = _credential("PASSWORD")
        sys.exit(str(error).replace(password, "[password]") if password else str(error))
    print(f"Removed {count} keys.")


if __name__ == "__main__":
    main(*sys.argv[1:])
