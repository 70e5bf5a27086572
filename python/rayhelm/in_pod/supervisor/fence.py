"""Tells that this pod's machine is cut off, so that the operator will start its work elsewhere."""

from __future__ import annotations

import os
import re
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import FENCE_SECONDS

_ASK_SECONDS = 2


class Fence:
    """The API server alone may be down for minutes. So DNS, or the head, must be silent too."""

    def __init__(self, *head: tuple[str, int]) -> None:
        self._others = list(head)
        self._is_wanted = threading.Event()
        self._is_cut_off = False
        threading.Thread(target=self._listen, daemon=True).start()

    def is_due(self, is_wanted: bool) -> bool:
        """It asks only while the answer is wanted."""
        (self._is_wanted.set if is_wanted else self._is_wanted.clear)()
        return is_wanted and self._is_cut_off

    def _listen(self) -> None:
        host, port = (os.environ.get(f"KUBERNETES_SERVICE_{x}", "0") for x in ("HOST", "PORT"))
        api, heard = (host, int(port)), 0.0
        known: set[tuple[str, int]] = set()
        with suppress(OSError):
            servers = re.findall(r"nameserver\s+(\S+)", Path("/etc/resolv.conf").read_text())
            self._others += [(each, 53) for each in servers[:1]]
        while True:
            if not self._is_wanted.is_set():
                self._is_cut_off, known = False, set()
                self._is_wanted.wait()
            # One that has never answered may be behind a policy.
            if api not in known:
                known = set(filter(_answers, (api, *self._others)))
            if api not in known or all(map(_answers, known - {api})) or _answers(api):
                heard = time.monotonic()
            # The rest of the time is for one round of questions.
            self._is_cut_off = time.monotonic() - heard > FENCE_SECONDS - 5 * _ASK_SECONDS
            time.sleep(_ASK_SECONDS)


def _answers(address: tuple[str, int]) -> bool:
    try:
        socket.create_connection((address[0].encode(), address[1]), _ASK_SECONDS).close()  # type: ignore[arg-type]
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return True
