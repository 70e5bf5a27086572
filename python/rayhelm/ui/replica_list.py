"""A service's replicas. Only its heads know them, and no page waits for those."""

import threading
from collections.abc import Callable

from rayhelm.errors import RayhelmError
from rayhelm.sdk.serve_logs import Replica, ServeLogs


class ReplicaList:
    """Asks again only when the service's status has changed."""

    def __init__(self, source: ServeLogs, on_answer: Callable[[], object]) -> None:
        self._source, self._on_answer = source, on_answer
        self._asked_at: object = None
        self._asking = threading.Lock()
        self.replicas: list[Replica] | None = None
        self.problem: str | None = None

    def refresh(self, status: object) -> None:
        if status != self._asked_at and self._asking.acquire(blocking=False):
            self._asked_at = status
            threading.Thread(target=self._ask, daemon=True).start()

    def close(self) -> None:
        """Each question closes its own connections."""

    def _ask(self) -> None:
        try:
            self.replicas, self.problem = self._source.replicas(), None
        except RayhelmError as error:
            self.replicas, self.problem = [], f"{error} Reload this page to try again."
        finally:
            self._asking.release()
            self._on_answer()
