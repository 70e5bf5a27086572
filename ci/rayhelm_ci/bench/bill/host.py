"""What the benchmark asks of whoever hosts its work."""

import json
from dataclasses import asdict
from pathlib import Path

from rayhelm.clients.kube import PODS, Json
from rayhelm.clients.kube.watcher import Watcher
from rayhelm_ci.bench.bill.meter import CLIENT_POD, Meter
from rayhelm_ci.bench.bill.workloads import Session
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import Contender
from rayhelm_ci.bench.operator.lab import WAIT_SECONDS
from rayhelm_ci.common import run

_CLIENT_SECONDS = 3600


class Host(Contender):
    """One cluster, and a pod from which its user works."""

    head_service: str
    has_defaults = False
    """It is given no timeouts."""

    def start_meter(self) -> None:
        self.meter = Meter()
        watcher = Watcher(
            self.lab.kube, PODS, self.namespace, "", self.meter.listed, self.meter.changed
        )
        watcher.start()
        self._stack.callback(watcher.stop)

    def start(self) -> None:
        client: Json = {"name": "client", "image": self.lab.ray_image, "env": peer.ENV}
        client |= {"command": ["sleep", str(_CLIENT_SECONDS)]}
        metadata = {"name": CLIENT_POD, "namespace": self.namespace}
        spec = {"containers": [client], "restartPolicy": "Never"}
        self.lab.kube.create(
            PODS, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        )
        self.install()
        self.log.wait_for(lambda: self.head().is_ready, f"{self.name}'s head to be ready")

    def play(self, sessions: list[Session]) -> Json:
        """Returns what `client.py` prints. A wrong or missing result raises."""
        program = Path(__file__).with_name("client.py").read_text()
        arguments = f"ray://{self.head_service}:10001", json.dumps(list(map(asdict, sessions)))
        python = ["timeout", str(WAIT_SECONDS), "python", "-c", program, *arguments]
        output = self.kubectl("exec", CLIENT_POD, "--", *python)
        return dict(json.loads(output.splitlines()[-1]))

    def kubectl(self, *arguments: str, text: str = "") -> str:
        return run("kubectl", "-n", self.namespace, *arguments, input=text)
