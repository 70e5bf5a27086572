"""The other hosts of a group."""

import os
import socket
import time

from rayhelm.in_pod.supervisor.processes import say


def await_peers() -> None:
    """Ray would put work on a host at once, though its group may never be whole."""
    for peer in os.environ.get("RAYHELM_PEERS", "").replace(",", " ").split():
        say(f"Waiting for the host {peer}.")
        # A peer has a name once it has a node.
        while True:
            try:
                socket.getaddrinfo(peer.encode(), None)
                break
            except OSError:
                time.sleep(1)
