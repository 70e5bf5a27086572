"""The dashboards in which a command looks for logs. It wakes no cluster, and waits for no head."""

import threading
from contextlib import ExitStack

from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import MissingRight
from rayhelm.errors import RayhelmError, Unavailable
from rayhelm.sdk.target import Target


class Heads:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._open: dict[str, tuple[Dashboard, ExitStack]] = {}
        self._broken: set[str] = set()
        self._refusal: RayhelmError | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            # A reader in the background may ask once more.
            self._refusal = Unavailable("The log has been closed.")
            while self._open:
                self._open.popitem()[1][1].close()

    def __call__(self, cluster: str) -> Dashboard:
        with self._lock:
            if self._refusal:
                raise self._refusal
            if cluster in self._broken:
                # To open it anew gives either the next head or the reason why there is none.
                self._broken.remove(cluster)
                if cluster in self._open:
                    self._open.pop(cluster)[1].close()
            if cluster not in self._open:
                self._open[cluster] = self._reach(cluster)
            return self._open[cluster][0]

    def _reach(self, cluster: str) -> tuple[Dashboard, ExitStack]:
        # Only here, so that these load while Ray starts the job.
        from rayhelm.sdk.head import Head
        from rayhelm.sdk.reach import reach

        head, held = Head(self._target, cluster, 0, brings_work=False), ExitStack()
        try:
            return held.enter_context(reach(head, lambda _: self._broken.add(cluster))), held
        except MissingRight as refusal:
            self._refusal = refusal
            raise
