"""The real operator, as a process of this host."""

import os
import socket
import subprocess
import sys
import urllib.request

import psutil

from rayhelm_ci.bench.operator.lab import Lab
from rayhelm_ci.bench.operator.stand_in_gcs import ADDRESS
from rayhelm_ci.common import ScriptError


class OperatorProcess(psutil.Popen):
    def __init__(self, lab: Lab, namespace: str, pod_name: str, *flags: str) -> None:
        """One with the name of an earlier one has its Leases, as a restarted container does."""
        with socket.create_server((ADDRESS, 0)) as free:
            port = free.getsockname()[1]
        # As the chart has it by default.
        flags = ("--ray-runs", *flags)
        with lab.samples.with_suffix(".log").open("a") as log:
            super().__init__(
                [sys.executable, "-m", "rayhelm", "operator", f"--port={port}", *flags],
                env=os.environ | {"POD_NAMESPACE": namespace, "POD_NAME": pod_name},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self._url, self._log = f"http://{ADDRESS}:{port}/metrics", log.name

    def check(self) -> None:
        if self.poll() is not None:
            raise ScriptError(f"The operator ended. See {self._log}.")

    def metrics(self) -> str:
        """Empty until it listens."""
        self.check()
        try:
            with urllib.request.urlopen(self._url) as page:
                return str(page.read().decode())
        except OSError:
            return ""

    def end(self) -> None:
        if self.poll() is None:
            self.kill()
        self.wait()
