"""Points the Ray of this very process at a connection, whether it is imported before or after."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rayhelm.errors import Busy
from rayhelm.sdk.connection import Connection

# Ray goes by the environment, of which a process has only one.
_in_use = threading.Lock()


@contextmanager
def pointed_at(connection: Connection) -> Iterator[None]:
    if _is_initialized() or not _in_use.acquire(blocking=False):
        raise Busy(
            "This process already uses Ray, or another `connect()`. Call ray.shutdown(), or leave "
            "that block first."
        )
    before, during = dict(os.environ), connection.merged_into(os.environ)
    changed = {key for key in {*before, *during} if before.get(key) != during.get(key)}
    try:
        _set({key: during.get(key) for key in changed})
        yield
    finally:
        try:
            if _is_initialized():
                sys.modules["ray"].shutdown()
        finally:
            _set({key: before.get(key) for key in changed})
            _in_use.release()


def _is_initialized() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    # Ray reads its token and its mode only once. Before 2.52 it has neither.
    core = sys.modules.get("ray._raylet")
    if core and hasattr(core, "AuthenticationTokenLoader"):
        core.Config.initialize("")
        core.AuthenticationTokenLoader.instance().reset_cache()
