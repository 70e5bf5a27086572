"""A command in a pod, as `kubectl exec` runs it."""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.forward import BROKEN, open_websocket
from rayhelm.errors import RayhelmError, Unavailable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
# Only this version, of Kubernetes 1.30, can say that the input has ended.
_WITH_CLOSE = "v5.channel.k8s.io"


class PodCommand(io.RawIOBase):
    """Reading gives its output, and writing is its input. One thread may do each."""

    def __init__(
        self,
        kube: Kube,
        namespace: str,
        pod: str,
        container: str,
        command: Sequence[str],
        on_stderr: Callable[[bytes], object],
        tty: bool = False,
    ) -> None:
        streams = {"stdin": True, "stdout": True, "stderr": not tty, "tty": tty}
        query = {"container": container, "command": command} | streams
        protocols = f"{_WITH_CLOSE}, v4.channel.k8s.io"
        self._socket: Any = open_websocket(kube, namespace, pod, "exec", query, protocols)
        self._pod, self._on_stderr = pod, on_stderr
        self._unread, self._status = memoryview(b""), b""

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not self._unread and not self._status and self._receive():
            pass
        view = memoryview(buffer)
        piece, self._unread = self._unread[: len(view)], self._unread[len(view) :]
        view[: len(piece)] = piece
        return len(piece)

    def write(self, data: "ReadableBuffer") -> int:
        try:
            self._socket.send_binary(bytes([_STDIN]) + bytes(data))
        except BROKEN as cause:
            raise BrokenPipeError from cause
        return memoryview(data).nbytes

    def end_input(self) -> None:
        if (self._socket.getheaders() or {}).get("sec-websocket-protocol") == _WITH_CLOSE:
            self._send(_CLOSE, bytes([_STDIN]))

    def resize(self, columns: int, lines: int) -> None:
        self._send(_RESIZE, json.dumps({"Width": columns, "Height": lines}).encode())

    def keep_alive(self) -> None:
        """Load balancers cut a connection that is silent for some minutes."""
        with suppress(*BROKEN):
            self._socket.ping()

    def wait(self) -> int:
        """Drops the rest of the output, and returns the exit code."""
        self.readall()
        if not self._status:
            raise Unavailable(f"The connection to pod {self._pod} broke. The pod may have gone.")
        status = json.loads(self._status)
        causes = status.get("details", {}).get("causes", [])
        codes = [int(each["message"]) for each in causes if each.get("reason") == "ExitCode"]
        if status["status"] != "Success" and not codes:
            raise RayhelmError(f"Pod {self._pod} cannot run that: {status.get('message')}")
        return codes[0] if codes else 0

    def abort(self) -> None:
        """Breaks the connection, which ends a read in another thread."""
        self._socket.abort()

    def close(self) -> None:
        if hasattr(self, "_socket"):  # Python also closes what it failed to open.
            self._socket.shutdown()
        super().close()

    def _send(self, channel: int, data: bytes) -> None:
        with suppress(*BROKEN):
            self._socket.send_binary(bytes([channel]) + data)

    def _receive(self) -> bool:
        """False at the end of the connection."""
        try:
            message = self._socket.recv()
        except BROKEN:
            return False
        if not message or isinstance(message, str):
            return False
        channel, data = message[0], message[1:]
        if channel == _STDOUT:
            self._unread = memoryview(data)
        elif channel == _STDERR:
            self._on_stderr(data)
        elif channel == _STATUS:
            self._status = data
        return True
