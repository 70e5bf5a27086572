"""Talks to the head's store about one build."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from rayhelm.in_pod.supervisor.build import Build
from rayhelm.in_pod.supervisor.messages import encoded, receive, wait_while_alive
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT

_CONNECT_SECONDS = 10


class HeadLink:
    def __init__(self, key: str) -> None:
        self._key = key
        self._head: socket.socket | None = None

    def take(self, folder: Path, about: dict[str, str] | None = None) -> Any:
        """Fills the folder and returns None, or else returns the head's order to build it.

        It waits while another pod builds. Others wait for us until `offer` or `close`.
        """
        head = self._ask("take", about=about)
        if not (answer := receive(head))["isBuilt"]:
            return answer
        Build.new_in(folder.parent).unpack(head.fileno()).move_files_to(folder)
        return None

    def offer(self, build: Build, **report: object) -> bool:
        """Returns whether this pod is the head, which then keeps that very folder."""
        head = self._head or self._ask("improve")
        try:
            size = sum(path.lstat().st_size for path in build.files.rglob("*"))
            place = {"pod": os.environ["RAY_CLOUD_INSTANCE_ID"], "folder": str(build.folder)}
            head.sendall(encoded({**place, "size": size, "report": report}))
            if not (is_here := bool(receive(head)["isHere"])):
                build.packing(head.fileno()).wait()
            return is_here
        finally:
            self.close()

    def close(self) -> None:
        """Also ends a `take` that waits in another thread."""
        if head := self._head:
            self._head = None
            with suppress(OSError), head:
                head.shutdown(socket.SHUT_RDWR)

    def _ask(self, what: str, **more: object) -> socket.socket:
        address = os.environ["RAY_HEAD_IP"], BUILDS_PORT
        self._head = head = socket.create_connection(address, _CONNECT_SECONDS)
        wait_while_alive(head)
        token = os.environ.get("RAY_AUTH_TOKEN", "")
        head.sendall(encoded({"token": token, "ask": what, "key": self._key, **more}))
        return head
