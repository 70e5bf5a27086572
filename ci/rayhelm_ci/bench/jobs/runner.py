"""What the benchmark asks of whoever runs its job."""

import itertools
import json
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping

from rayhelm.clients.kube import PODS, Json, Kind
from rayhelm_ci.bench.operator.contenders import CLUSTER, HEAD_SIZE, Contender
from rayhelm_ci.bench.operator.lab import Lab, wait_until
from rayhelm_ci.common import run

# Two pools of one worker, each with a Ray resource of its name. The second scales from zero.
KEPT, SCALED = "kept", "scaled"
LEAST_WORKERS = {KEPT: 1, SCALED: 0}
Verdict = Callable[[str, Json], bool]
"""Whether the job of that name and status has succeeded. It raises if it has failed."""


def entrypoint(pool: str) -> list[str]:
    task = f"ray.remote(resources=dict({pool}=1))(lambda: 7)"
    return ["python", "-c", f"import ray; assert ray.get({task}.remote()) == 7"]


class Runner(Contender):
    """`install` starts the operator, which no clock counts.

    A *way* is one way to submit, under the name that it has in the report.
    """

    ways: list[str]
    head_size: Json = HEAD_SIZE

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._names = (f"job{number}" for number in itertools.count())

    @property
    def ways_to_a_running_cluster(self) -> list[str]:
        return self.ways

    @property
    def ways_to_a_burst(self) -> list[str]:
        return self.ways_to_a_running_cluster

    @abstractmethod
    def run_burst(self, way: str, count: int) -> None:
        """Applies that many at once, for the worker that is up, and returns when all succeeded."""

    @abstractmethod
    def run_with_cluster(self, way: str) -> None:
        """Returns when the user can see that the job has succeeded."""

    @abstractmethod
    def run(self, way: str, pool: str) -> None:
        """The same, on the cluster of `start_cluster`."""

    @abstractmethod
    def _apply_cluster(self) -> None: ...

    @abstractmethod
    def _delete_all(self) -> None: ...

    def start_cluster(self) -> None:
        self._apply_cluster()
        self.await_rest()

    def await_rest(self) -> None:
        self.log.wait_for_workers(CLUSTER, sum(LEAST_WORKERS.values()))

    def remove_cluster(self) -> None:
        def ray_pods() -> list[str]:
            return [pod.name for pod in list(self.log.pods.values()) if pod.role]

        self._delete_all()
        for name in ray_pods():
            self.lab.kube.delete(PODS, self.namespace, name, grace_seconds=1)
        self.log.wait_for(lambda: not ray_pods(), "the cluster's pods to end")

    def _kubectl(self, *arguments: str, manifest: Json | None = None) -> None:
        run("kubectl", "--namespace", self.namespace, *arguments, input=json.dumps(manifest))

    def _apply_all(self, kind: Kind, specs: Mapping[str, Json]) -> None:
        items = [kind.manifest({"name": name}, spec) for name, spec in specs.items()]
        everything = {"apiVersion": "v1", "kind": "List", "items": items}
        self._kubectl("create", "--filename=-", manifest=everything)

    def _await_all(self, kind: Kind, names: Collection[str], has_succeeded: Verdict) -> None:
        def have_succeeded() -> bool:
            found = {x["metadata"]["name"]: x for x in self.lab.kube.list(kind, self.namespace)}
            return sum(has_succeeded(x, found[x].get("status", {})) for x in names) == len(names)

        interval = 0.05 if len(names) == 1 else 1
        wait_until(have_succeeded, f"{self.name}'s jobs", interval, seconds=900)

    def _await_operator(self) -> None:
        self._kubectl("wait", "--for=condition=Available", "--timeout=5m", "deployment", "--all")
