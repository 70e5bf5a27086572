"""Local ports that lead into a pod, as `kubectl port-forward` opens them.

Each connection gets a tunnel of its own to whichever pod is the target by then. So the local port
outlives the pod, and one broken connection ends no other.
"""

import selectors
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import websocket

from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.connections import open_pool, uses_socks
from rayhelm.clients.kube.credentials import Credentials
from rayhelm.clients.kube.errors import Action
from rayhelm.clients.kube.kinds import PODS
from rayhelm.clients.kube.transport import NETWORK_ERRORS, TIMEOUT_SECONDS
from rayhelm.errors import RayhelmError

BROKEN = (*NETWORK_ERRORS, websocket.WebSocketException)
_DATA = b"\0"
_PIECE_BYTES = 2**16


def open_tunnel(kube: Kube, namespace: str, pod: str, port: int) -> socket.socket:
    """A socket connected to a port of the pod."""
    stream = open_websocket(kube, namespace, pod, "portforward", {"ports": port})
    ours, theirs = socket.socketpair()
    threading.Thread(target=_relay, args=(stream, ours), daemon=True).start()
    return theirs


def _relay(stream: Any, local: socket.socket) -> None:
    """A frame at a time, so that a slow reader holds the pod up.

    The `kubernetes` package would gather all that a fast pod sends, and copy it at each frame.
    """
    opened: set[bytes] = set()
    with local, selectors.DefaultSelector() as both, suppress(*BROKEN):
        for each in (stream.sock, local):
            both.register(each, selectors.EVENT_READ)
        while True:
            # What TLS has decrypted already makes no socket readable.
            has_more = isinstance(stream.sock, ssl.SSLSocket) and stream.sock.pending()
            ready = {key.fileobj for key, _ in both.select(0 if has_more else None)}
            if local in ready:
                if not (data := local.recv(_PIECE_BYTES)):
                    break
                stream.send_binary(_DATA + data)
            if has_more or stream.sock in ready:
                kind, frame = stream.recv_data(control_frame=True)
                channel, data = frame[:1], frame[1:]
                if kind == websocket.ABNF.OPCODE_BINARY and channel not in opened:
                    opened.add(channel)  # Its first frame only names the port.
                elif kind == websocket.ABNF.OPCODE_BINARY and channel == _DATA:
                    local.sendall(data)
                elif kind in (websocket.ABNF.OPCODE_BINARY, websocket.ABNF.OPCODE_CLOSE):
                    break  # The other channel is for errors.
    stream.shutdown()


def open_websocket(
    kube: Kube,
    namespace: str,
    pod: str,
    subresource: str,
    query: Mapping[str, object],
    protocols: str = "v4.channel.k8s.io",
) -> websocket.WebSocket:
    transport = kube.transport
    action = Action("get", f"pods/{subresource}", namespace)
    path = f"{PODS.path(namespace, pod)}/{subresource}?{urlencode(query, doseq=True)}"
    url = transport.host.replace("http", "ws", 1) + path
    headers = {**transport.headers(), "Sec-WebSocket-Protocol": protocols}
    try:
        stream = _open_stream(transport.credentials, url, headers)
    except websocket.WebSocketBadStatusException as cause:
        raise action.answered(cause.status_code, cause.resp_body or b"") from cause
    except BROKEN as cause:
        raise action.unanswered(transport.credentials.route, cause) from cause
    stream.settimeout(None)
    return stream


def _open_stream(
    credentials: Credentials, url: str, headers: dict[str, str]
) -> websocket.WebSocket:
    """Takes the route, and trusts the certificates, that every other call does."""
    route: dict[str, Any] = {"http_no_proxy": ["*"]}
    if uses_socks(credentials):
        pool = open_pool(credentials, 1).connection_from_url(credentials.host)
        connection: Any = pool.ConnectionCls(
            host=pool.host, port=pool.port, timeout=TIMEOUT_SECONDS, **pool.conn_kw
        )
        connection.connect()
        route = {"socket": connection.sock}
    elif credentials.proxy:
        proxy = urlsplit(credentials.proxy)
        login = proxy.username and (unquote(proxy.username), unquote(proxy.password or ""))
        route = {
            "http_proxy_host": proxy.hostname,
            "http_proxy_port": proxy.port or 80,
            "http_proxy_auth": login,
            # With an empty list the library would read NO_PROXY, which has had its say.
            "http_no_proxy": [""],
        }
    tls = {"context": credentials.tls, "server_hostname": credentials.server_name}
    return websocket.create_connection(url, TIMEOUT_SECONDS, sslopt=tls, header=headers, **route)


class LocalPort:
    """Listens on loopback (`port` 0 takes any), and joins each connection to a new tunnel."""

    def __init__(
        self,
        port: int,
        dial: Callable[[], socket.socket],
        on_error: Callable[[RayhelmError], object],
    ) -> None:
        self._listener = socket.create_server(("127.0.0.1", port))
        self._dial = dial
        self._on_error = on_error
        self._joined: set[socket.socket] = set()
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        """Its connections end too, or each would keep two threads and a tunnel."""
        for each in (self._listener, *self._joined.copy()):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                local, _ = self._listener.accept()
                self._joined.add(local)
                threading.Thread(target=self._join, args=(local,), daemon=True).start()

    def _join(self, local: socket.socket) -> None:
        with local, ExitStack() as leaving:
            leaving.callback(self._joined.discard, local)
            try:
                remote = self._dial()
            except RayhelmError as error:
                self._on_error(error)
                return
            with closing(remote):
                local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                upward = threading.Thread(target=_copy, args=(local, remote), daemon=True)
                upward.start()
                _copy(remote, local)
                upward.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_PIECE_BYTES):
            sink.sendall(data)
    # The tunnel's protocol has no half-close, so the end of one direction ends both.
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
