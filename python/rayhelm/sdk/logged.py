"""Where the notes go that a command would print, when a program calls."""

import io
import logging

from rayhelm.jobs.output import CONTROL, Output, Writable

_logger = logging.getLogger("rayhelm")


class Logged(Output):
    def __init__(self, log: Writable | None = None, tail: int | None = None) -> None:
        super().__init__(log or io.BytesIO(), io.BytesIO(), tail)

    def say(self, note: str) -> None:
        _logger.info("%s", CONTROL.sub("", note))

    def warn(self, note: str) -> None:
        _logger.warning("%s", CONTROL.sub("", note))
