"""Connections to the API server, on urllib3 2 and on the stock Ray image's 1.26."""

import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection

from rayhelm.clients.kube.credentials import Credentials

if TYPE_CHECKING:
    Response = urllib3.BaseHTTPResponse
else:
    Response = urllib3.HTTPResponse

_IS_URLLIB3_1 = not hasattr(urllib3, "BaseHTTPResponse")
# As in client-go, so that a load balancer drops no idle connection. macOS lacks the first.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 9}
_SOCKET_OPTIONS = [
    *HTTPConnection.default_socket_options,
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _KEEPALIVE.items()
        if hasattr(socket, name)
    ),
]


def open_pool(credentials: Credentials, size: int) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": size, "socket_options": _SOCKET_OPTIONS}
    if credentials.host.startswith("https:"):
        if _IS_URLLIB3_1:
            # 1.26 does not tell `ssl` of a host that is an address. It checks the name itself.
            credentials.tls.check_hostname = False
        options.update(
            ssl_context=credentials.tls,
            cert_reqs=credentials.tls.verify_mode,
            server_hostname=credentials.server_name,
        )
    if credentials.proxy is None:
        return urllib3.PoolManager(**options)
    login = urllib3.util.parse_url(credentials.proxy).auth
    if uses_socks(credentials):
        # Only here, because it needs PySocks, and pods do not.
        from urllib3.contrib.socks import SOCKSProxyManager

        user, _, password = map(unquote, (login or "").partition(":"))
        return SOCKSProxyManager(credentials.proxy, user or None, password or None, **options)
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(credentials.proxy, proxy_headers=headers, **options)


def uses_socks(credentials: Credentials) -> bool:
    return (credentials.proxy or "").startswith("socks")


def interrupt(stream: Response) -> None:
    """Wakes the thread that reads a response. Closing it would wait for that thread."""
    # These are raised when the stream has just ended by itself.
    with suppress(ValueError, RuntimeError, OSError, AttributeError):
        if hasattr(stream, "shutdown"):
            stream.shutdown()
        else:
            stream.connection.sock.shutdown(socket.SHUT_RD)  # type: ignore[union-attr]
