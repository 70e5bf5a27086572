"""A stand-in for a faulty network or an overloaded API server, in front of the real one.

    with ApiProxy(tmp_path) as proxy:
        kube = Kube.connect(kubeconfig=proxy.kubeconfig)  # or KUBECONFIG for a process
        proxy.cut()

It listens on loopback and passes calls on with the credentials of the `upstream` kubeconfig.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import urllib3
from kubernetes.client.rest import RESTClientObject

from rayhelm.clients.kube import Kube


@dataclass(frozen=True)
class Call:
    at: float
    method: str
    path: str
    query: dict

    @property
    def is_watch(self):
        return "watch" in self.query


class ApiProxy:
    def __init__(self, folder, upstream=None, namespace="default"):
        self.calls = []
        self._upstream = Kube.connect(kubeconfig=upstream and str(upstream)).transport
        self._pool = RESTClientObject(self._upstream.credentials.configuration).pool_manager
        self._lock = threading.Lock()
        self._open = set()
        self._frozen = set()
        self._down = False
        self._refusals = []
        self._stale_watches = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        path = folder / f"kubeconfig-{self._server.server_port}"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "proxy",
            "contexts": [
                {"name": "proxy", "context": {"cluster": "proxy", "namespace": namespace}}
            ],
            "clusters": [{"name": "proxy", "cluster": {"server": self.url}}],
        }
        path.write_text(json.dumps(config))
        self.kubeconfig = str(path)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._server.shutdown()
        self._server.server_close()

    def cut(self):
        """An outage until `restore`: open connections break, and new calls are hung up on."""
        self._down = True
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def restore(self):
        self._down = False

    def freeze(self):
        """Connections that are open now stay open and never answer again. New ones work."""
        self._frozen |= self._open

    def refuse(self, count, status=429, retry_after=1):
        """Answers the next `count` calls with `status`. A count of 0 ends that."""
        self._refusals = [(status, retry_after)] * count

    def expire_watches(self, count=1):
        """The next `count` watches ask for an ancient version, so the real server answers 410.

        That holds for RayClusters. A young server may still have all changes of a built-in kind.
        """
        self._stale_watches = count

    def _admit(self, call):
        """Records a call, and returns the refusal that is due, if any."""
        with self._lock:
            self.calls.append(call)
            if self._down:
                raise ConnectionAbortedError
            if self._refusals:
                return self._refusals.pop()
            if call.is_watch and self._stale_watches:
                self._stale_watches -= 1
                call.query["resourceVersion"] = "1"
            return None

    def _forward(self, call, content_type, body):
        return self._pool.urlopen(
            call.method,
            f"{self._upstream.host}{call.path}?{urlencode(call.query)}",
            body=body or None,
            headers={**self._upstream.headers(), "Content-Type": content_type},
            preload_content=False,
            retries=False,
            timeout=120,
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        proxy = self.server.proxy
        proxy._open.add(self.connection)
        with suppress(OSError, urllib3.exceptions.HTTPError):
            super().handle()
        proxy._open.discard(self.connection)

    def _pass_on(self):
        proxy = self.server.proxy
        url = urlsplit(self.path)
        call = Call(time.monotonic(), self.command, url.path, dict(parse_qsl(url.query)))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._hang_if_frozen()
        if refusal := proxy._admit(call):
            status, retry_after = refusal
            answer = {"kind": "Status", "code": status, "message": "refused by the stand-in"}
            self._answer(status, {"Retry-After": str(retry_after)}, [json.dumps(answer).encode()])
            return
        response = proxy._forward(call, self.headers.get("Content-Type", "application/json"), body)
        try:
            kept = {k: v for k, v in response.headers.items() if k in ("Warning", "Retry-After")}
            self._answer(response.status, kept, response.stream())
        finally:
            response.close()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _pass_on

    def _answer(self, status, headers, chunks):
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Transfer-Encoding": "chunked", **headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self._hang_if_frozen()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self._hang_if_frozen()
        self.wfile.write(b"0\r\n\r\n")

    def _hang_if_frozen(self):
        if self.connection in self.server.proxy._frozen:
            self.rfile.read()  # until the client gives up
            raise ConnectionAbortedError

    def log_message(self, *_):
        pass
