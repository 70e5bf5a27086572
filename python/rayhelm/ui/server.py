"""Serves the page on loopback until the process is interrupted."""

import socket
from collections.abc import Callable, Sequence
from contextlib import closing

import uvicorn

from rayhelm.clients.kube import Kube
from rayhelm.ui.app import application
from rayhelm.ui.fleet import Fleet
from rayhelm.ui.guard import TOKEN, Tokens
from rayhelm.ui.state import State

# For a download or a dashboard's stream that is under way.
_LAST_SECONDS = 2


def serve(
    kube: Kube,
    namespaces: Sequence[str],
    listener: socket.socket,
    announce: Callable[[str], object],
) -> None:
    """`announce` is given the address, with its token, once a browser can open it."""
    tokens = Tokens()
    with closing(Fleet(kube, namespaces)) as fleet:
        config = uvicorn.Config(
            application(State(fleet, tokens, is_ending=lambda: server.should_exit)),
            # An access log would hold the token.
            access_log=False,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_LAST_SECONDS,
        )
        server: uvicorn.Server = uvicorn.Server(config)
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?{TOKEN}={tokens.page}")
        server.run([listener])
