"""A cluster's dashboard from this machine, through the API server."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube.forward import LocalPort
from rayhelm.errors import RayhelmError
from rayhelm.sdk.head import Head


@contextmanager
def reach(
    head: Head, on_error: Callable[[RayhelmError], object], stall_seconds: float = 0
) -> Iterator[Dashboard]:
    """Waits for the first contact as long as `head` does. `on_error` hears of later failures."""
    head.dial("dashboard").close()
    head.patience_seconds = 0
    with closing(LocalPort(0, partial(head.dial, "dashboard"), on_error)) as port:
        yield Dashboard(f"http://127.0.0.1:{port.port}", head.token, stall_seconds)
