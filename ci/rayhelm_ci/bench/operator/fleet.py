"""The real operator, as a process, serving stand-in clusters on the real API server."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from rayhelm.api import labels
from rayhelm.api.model import DEFAULT_HEAD_TYPE
from rayhelm.clients.kube import RAYCLUSTERS, SECRETS, Json, Kube
from rayhelm.manifests import Owner, token_secret
from rayhelm_ci.bench.operator import stand_in_gcs
from rayhelm_ci.bench.operator.lab import Lab, samples_of, wait_until
from rayhelm_ci.bench.operator.operator_process import OperatorProcess
from rayhelm_ci.bench.operator.pod_log import PodLog, watching
from rayhelm_ci.bench.operator.stand_in_gcs import Head, Ports
from rayhelm_ci.bench.operator.stand_in_kubelet import NEVER_SCHEDULED, WORKER_TYPE, Kubelet


def cluster_spec(ports: Ports, most_workers: int) -> Json:
    return {
        "podDefaults": NEVER_SCHEDULED,
        "podTypes": [
            {
                "name": DEFAULT_HEAD_TYPE,
                "rayResources": {"CPU": 0},
                "rayStartParams": {"port": str(ports.gcs), "dashboard-port": str(ports.dashboard)},
            },
            {"name": WORKER_TYPE, "maxWorkers": most_workers},
        ],
    }


def create_cluster(kube: Kube, namespace: str, name: str, spec: Json) -> Json:
    """Its token is its name, by which the stand-in GCS tells it from the others."""
    kube.create(SECRETS, token_secret(Owner(name, namespace), name))
    kind = {"apiVersion": labels.API_VERSION, "kind": labels.KIND}
    metadata = {"name": name, "namespace": namespace}
    return kube.create(RAYCLUSTERS, kind | {"metadata": metadata, "spec": spec})


class Fleet:
    operator: OperatorProcess

    def __init__(
        self, lab: Lab, namespace: str, log: PodLog, heads: dict[str, Head], ports: Ports
    ) -> None:
        self.lab, self.namespace, self.log, self.heads = lab, namespace, log, heads
        self._ports = ports

    def add(self, names: list[str], most_workers: int) -> None:
        def create(name: str) -> None:
            self.heads[name] = Head()
            spec = cluster_spec(self._ports, most_workers)
            create_cluster(self.lab.kube, self.namespace, name, spec)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, names))

    def scale(self, cluster: str, tasks: int) -> float:
        """Sets the demand, and returns the seconds until there is a worker pod for each task."""
        began = time.monotonic()
        self.heads[cluster].tasks = tasks
        self.log.wait_for_workers(cluster, tasks)
        return time.monotonic() - began

    def start_operator(self) -> None:
        flag = f"--namespace={self.namespace}"
        self.operator = OperatorProcess(self.lab, self.namespace, "operator", flag)

    def kill_operator(self) -> None:
        self.operator.end()

    def await_ready(self, workers: int = 0) -> None:
        """Waits until the operator itself counts every cluster, and that many workers, as ready."""

        def is_ready() -> bool:
            text = self.operator.metrics()
            if sum(s.value for s in samples_of("rayhelm_cluster_ready", text)) < len(self.heads):
                return False
            pods = samples_of("rayhelm_pods", text)
            return sum(s.value for s in pods if s.labels["state"] == "ready") == workers

        wait_until(is_ready, "the operator to be ready", interval=0.2 + len(self.heads) / 500)


@contextlib.contextmanager
def stand_in_fleet(lab: Lab) -> Iterator[Fleet]:
    heads: dict[str, Head] = {}
    with (
        lab.namespace() as namespace,
        stand_in_gcs.serving(heads) as ports,
        ThreadPoolExecutor(4) as pool,
        watching(lab.kube, namespace, Kubelet(lab.kube, heads, pool).on_change) as log,
    ):
        fleet = Fleet(lab, namespace, log, heads, ports)
        fleet.start_operator()
        try:
            yield fleet
        finally:
            fleet.kill_operator()
