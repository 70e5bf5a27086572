"""A stand-in for a laptop's network, which carries any connection to the real API server."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from rayhelm.clients.kube.forward import LocalPort
from support.shell import kubectl_json


class TcpRelay:
    def __init__(self, folder):
        config = kubectl_json("config", "view", "--minify", "--flatten")
        cluster = config["clusters"][0]["cluster"]
        self._server = urlsplit(cluster["server"])
        self._lock = threading.Lock()
        self._open, self._is_down = [], False
        self._port = LocalPort(0, self._dial, on_error=print)
        cluster["server"] = f"https://127.0.0.1:{self._port.port}"
        cluster.setdefault("tls-server-name", self._server.hostname)
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._port.close()

    @contextmanager
    def down(self):
        """Breaks every connection, and each new one."""
        with self._lock:
            self._is_down = True
            for connection in self._open:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        yield
        self._is_down = False

    def _dial(self):
        connection = socket.create_connection((self._server.hostname, self._server.port))
        with self._lock:
            self._open.append(connection)
            if self._is_down:
                connection.shutdown(socket.SHUT_RDWR)
        return connection
