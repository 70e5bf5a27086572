"""Keeps a retry loop from flooding the log."""

import logging

from rayhelm.clients.kube.errors import MissingRight
from rayhelm.errors import RayhelmError

log = logging.getLogger("rayhelm.kube")


class Outage:
    """Logs a run of failures once, and its end."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._told: set[bool] = set()

    def failed(self, error: Exception) -> None:
        # A missing right needs a person, so an earlier network fault must not hide it.
        needs_person = isinstance(error, MissingRight)
        if needs_person not in self._told:
            self._told.add(needs_person)
            trace = None if isinstance(error, RayhelmError) else error
            log.warning("%s failed and is retried: %s", self._subject, error, exc_info=trace)

    def over(self) -> None:
        if self._told:
            self._told.clear()
            log.info("%s works again.", self._subject)
