"""Runs in a pod: a package index over a folder of wheels, with metadata files as PyPI has them.

It prints a line for each wheel that it sends. While the folder has a file `off`, it answers 503.
"""

import base64
import os
import re
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER, PORT = Path("/tmp/wheels"), 8080
_PART_BYTES = 2**18


class Link:
    """All downloads share it."""

    def __init__(self, bytes_per_second: float) -> None:
        self._speed, self._free_at, self._lock = bytes_per_second, 0.0, threading.Lock()

    def carry(self, size: int) -> None:
        with self._lock:
            # A sleep that ran over may be made up for.
            self._free_at = done = max(self._free_at, time.monotonic() - 0.02) + size / self._speed
        time.sleep(max(0, done - time.monotonic()))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    link = Link(float(os.environ.get("BYTES_PER_SECOND", "inf")))

    def do_GET(self) -> None:
        login, name = os.environ.get("LOGIN"), self.path.strip("/").rpartition("/")[2]
        given = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode()
        if (FOLDER / "off").exists():
            self._send(503, b"")
        elif login and given != login:
            self._send(401, b"")
        elif name.endswith(".whl"):
            self._send_wheel(FOLDER / name)
        elif name.endswith(".metadata"):
            with zipfile.ZipFile(FOLDER / name.removesuffix(".metadata")) as wheel:
                own = (x for x in wheel.namelist() if re.fullmatch(r"[^/]*-info/METADATA", x))
                self._send(200, wheel.read(next(own)))
        else:
            wheels = [x.name for x in FOLDER.glob("*.whl") if _project(x.name) == name]
            links = (f'<a href="/{x}" data-core-metadata="true">{x}</a>' for x in wheels)
            self._send(200 if wheels else 404, "".join(links).encode())

    def log_message(self, *_: object) -> None:
        """Only wheels are news."""

    def _send_wheel(self, path: Path) -> None:
        print("sent", path.name, flush=True)
        self._begin(200, path.stat().st_size, "application/octet-stream")
        with path.open("rb") as file:
            while part := file.read(_PART_BYTES):
                self.link.carry(len(part))
                self.wfile.write(part)

    def _send(self, status: int, body: bytes) -> None:
        self._begin(status, len(body), "text/html")
        self.wfile.write(body)

    def _begin(self, status: int, size: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()


def _project(wheel: str) -> str:
    return re.sub(r"[_.]+", "-", wheel.partition("-")[0]).lower()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    ThreadingHTTPServer(("", PORT), Handler).serve_forever()
