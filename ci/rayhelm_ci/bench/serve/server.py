"""What the benchmark asks of whoever serves its application, and how it judges them."""

import json
import time
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from rayhelm.api import labels
from rayhelm.clients.kube import CONFIGMAPS, PODS, Json, Kind
from rayhelm_ci.bench.operator.contenders import CLUSTER, Contender
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.bench.operator.pod_log import Pod, watching
from rayhelm_ci.bench.serve import load
from rayhelm_ci.common import run

# How long an old cluster stays, for both. Their defaults are both 60.
DRAIN_SECONDS = 15
MOST_WORKERS = 5
_LOAD_SECONDS = 3600
_STEADY_SECONDS = 2
_ENDPOINT_SLICES = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")


@dataclass(frozen=True)
class Wish:
    """Each replica fills a worker."""

    image: str
    replicas: int = 1
    greeting: str = "hello"
    import_path: str = "greeter:app"
    surge_percent: int = 100
    deadline_minutes: float = 5


class Server(Contender):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.wish = Wish(lab.ray_image)
        self.most_pods = 0
        self._ray_pods: set[str] = set()

    @abstractmethod
    def _apply(self) -> None:
        """Asks for `wish`, and does not wait."""

    def start(self, load_node: str | None = None) -> None:
        self._stack.enter_context(watching(self.lab.kube, self.namespace, self._count))
        self.lab.kube.create(CONFIGMAPS, self._here(load.CODE))
        self.install()
        wait_until(self._has_endpoint, f"a worker in {self.name}'s Service")
        command = load.client_command(labels.serve_service_name(CLUSTER), _LOAD_SECONDS)
        spec = {
            "containers": [{"name": "load", "image": self.lab.ray_image, "command": command}],
            "restartPolicy": "Never",
            "nodeName": load_node,
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "load"}, "spec": spec}
        self.lab.kube.create(PODS, self._here(pod))
        self.log.wait_for(lambda: (x := self.log.pods.get("load")) and x.running, "the load")
        self.await_rest()

    def change(self, **wishes: Any) -> None:
        self.wish = replace(self.wish, **wishes)
        self._apply()

    def pods(self, *roles: str) -> list[Pod]:
        return [pod for pod in list(self.log.pods.values()) if pod.role in roles]

    def requests(self, seconds: float) -> list[load.Request]:
        """Those that have ended in about so many seconds."""
        log = self.kubectl("logs", "load", f"--since={seconds + 1:.0f}s")
        return load.ended(log)

    def await_rest(self, without: frozenset[str] = frozenset()) -> None:
        """Until one cluster has just the pods that it needs, and each answers as is wished."""

        def is_at_rest() -> bool:
            pods = self.pods(labels.HEAD, labels.WORKER)
            if len(pods) != self.wish.replicas + 1 or len({pod.cluster for pod in pods}) > 1:
                return False
            if any(pod.name in without or not pod.is_ready for pod in pods):
                return False
            right = {f"{self.wish.greeting} {pod.name}" for pod in self.pods(labels.WORKER)}
            return {each.answer for each in self.requests(_STEADY_SECONDS)} == right

        wait_until(is_at_rest, f"{self.name} to come to rest", interval=1)

    def requests_between(self, start: float, end: float) -> list[load.Request]:
        """Waits for each of them to end."""

        def whole() -> list[load.Request] | None:
            found = [x for x in self.requests(time.time() - start + 1) if x.began >= start]
            ended = load.unbroken(found)
            return ended if ended and ended[-1].began > end else None

        ended = wait_until(whole, "the requests to end", interval=1)
        return [each for each in ended if each.began <= end]

    def kubectl(self, *arguments: str, manifest: Json | None = None) -> str:
        return run("kubectl", "--namespace", self.namespace, *arguments, input=json.dumps(manifest))

    def _has_endpoint(self) -> bool:
        selector = f"kubernetes.io/service-name={labels.serve_service_name(CLUSTER)}"
        slices = self.lab.kube.list(_ENDPOINT_SLICES, self.namespace, selector)
        endpoints = (endpoint for each in slices for endpoint in each.get("endpoints") or [])
        ready = {each["targetRef"]["name"] for each in endpoints if each["conditions"].get("ready")}
        return any(pod.name in ready for pod in self.pods(labels.WORKER))

    def _count(self, pod: Pod, exists: bool) -> None:
        if pod.role and exists:
            self._ray_pods.add(pod.name)
        else:
            self._ray_pods.discard(pod.name)
        self.most_pods = max(self.most_pods, len(self._ray_pods))

    def _here(self, manifest: Json) -> Json:
        return {**manifest, "metadata": {**manifest["metadata"], "namespace": self.namespace}}
