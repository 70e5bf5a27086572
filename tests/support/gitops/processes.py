"""Servers that run beside the tests, on the loopback of the cluster's private network."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress

from support.shell import wait_until

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


class Processes(ExitStack):
    """Each logs to NAME.log in `folder`, and is killed on leaving the `with` block."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._started = folder, {}

    def start(self, name, *command, port, env=None):
        """Returns once it listens on `port`."""
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        home = {"HOME": str(self.folder), "TMPDIR": str(self.folder)}
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, env=os.environ | home | (env or {})
        )
        self.callback(process.wait)
        self.callback(process.kill)
        self._started[name] = process

        def listens():
            self.check_alive()
            with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)):
                return True
            return False

        wait_until(listens, f"{name} to listen")

    def check_alive(self):
        for name, process in self._started.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-4000:]
