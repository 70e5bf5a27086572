"""Log lines as text or as JSON, one line a record."""

import json
import logging
import sys

from rayhelm.api.times import timestamp

_CONTEXT = ("namespace", "cluster", "reason")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": timestamp(record.created),
            "level": record.levelname.lower(),
            **{key: getattr(record, key) for key in _CONTEXT if hasattr(record, key)},
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        has_context = hasattr(record, "cluster")
        about = "{namespace}/{cluster} {reason}: ".format_map(vars(record)) if has_context else ""
        message = " | ".join(record.getMessage().splitlines())
        line = f"{timestamp(record.created)} {record.levelname} {about}{message}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def configure(log_format: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("rayhelm").setLevel(logging.INFO)
    # It warns of each connection beyond its pool, which we open on purpose while calls are slow.
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
