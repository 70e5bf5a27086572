"""KubeRay runs the job as a RayJob, in each of its submission modes."""

import json
import shlex
from collections.abc import Sequence

from rayhelm.clients.kube import Json, Kind
from rayhelm_ci.bench.jobs.runner import KEPT, LEAST_WORKERS, SCALED, Runner, entrypoint
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import CLUSTER
from rayhelm_ci.bench.operator.figures import PEER
from rayhelm_ci.bench.operator.lab import Lab, PeerSource
from rayhelm_ci.common import ScriptError

MODES = ("HTTPMode", "SidecarMode", "K8sJobMode")
_RAYJOBS = Kind("ray.io/v1", "RayJob", "rayjobs")
_RAYCLUSTERS = Kind("ray.io/v1", "RayCluster", "rayclusters")
_ON_THE_CLUSTER = {"clusterSelector": {"ray.io/cluster": CLUSTER}}


class KubeRay(Runner):
    name = PEER

    def __init__(self, lab: Lab, source: PeerSource, modes: Sequence[str]) -> None:
        super().__init__(lab)
        self._source = source
        settings = "tuned" if source.is_tuned else "defaults"
        self._modes = {f"{PEER} {settings}, {mode}": mode for mode in modes}
        self.ways = list(self._modes)

    @property
    def ways_to_a_running_cluster(self) -> list[str]:
        """A sidecar cannot be added to a head that runs."""
        return [way for way, mode in self._modes.items() if mode != "SidecarMode"]

    def install(self) -> None:
        values = peer.operator_values(self._source) | {"singleNamespaceInstall": True}
        self.helm("install", "operator", self._source.charts / peer.OPERATOR_CHART, values)
        # While the operator is still there to lift its finalizers.
        self._stack.callback(self._delete_all)
        self._await_operator()

    def run_with_cluster(self, way: str) -> None:
        self._run(way, KEPT, {"rayClusterSpec": self._cluster([KEPT])})

    def run(self, way: str, pool: str) -> None:
        self._run(way, pool, _ON_THE_CLUSTER)

    def run_burst(self, way: str, count: int) -> None:
        self._run(way, KEPT, _ON_THE_CLUSTER, count)

    def _run(self, way: str, pool: str, where: Json, count: int = 1) -> None:
        spec: Json = {
            "entrypoint": shlex.join(entrypoint(pool)),
            "submissionMode": self._modes[way],
        }
        if count > 1 and self._modes[way] == "K8sJobMode":
            spec["submitterPodTemplate"] = self._small_submitter()
        specs = {next(self._names): spec | where for _ in range(count)}
        self._apply_all(_RAYJOBS, specs)
        self._await_all(_RAYJOBS, specs, _has_succeeded)

    def _small_submitter(self) -> Json:
        """With its default request of half a core, only a few would fit on the node."""
        size = {"requests": {"cpu": "10m", "memory": "200Mi"}}
        container = {"name": "submitter", "image": self.lab.ray_image, "resources": size}
        return {"spec": {"restartPolicy": "Never", "containers": [container]}}

    def _apply_cluster(self) -> None:
        options = _with_token(peer.autoscaler_options(self._source))
        scaling = {"enableInTreeAutoscaling": True, "autoscalerOptions": options}
        self._apply_all(_RAYCLUSTERS, {CLUSTER: self._cluster([KEPT, SCALED]) | scaling})

    def _delete_all(self) -> None:
        self._kubectl("delete", "rayjobs.ray.io,rayclusters.ray.io", "--all")

    def _cluster(self, pools: list[str]) -> Json:
        workers = [
            {
                "groupName": pool,
                **dict.fromkeys(("replicas", "minReplicas"), LEAST_WORKERS[pool]),
                "maxReplicas": 1,
                "rayStartParams": {"num-cpus": "1", "resources": json.dumps(json.dumps({pool: 1}))},
                "template": self._pod(is_head=False),
            }
            for pool in pools
        ]
        head = {"rayStartParams": {"num-cpus": "0"}, "template": self._pod(is_head=True)}
        return {
            "rayVersion": peer.ray_version(self.lab.ray_image),
            "authOptions": {"mode": "token"},
            "headGroupSpec": head,
            "workerGroupSpecs": workers,
        }

    def _pod(self, *, is_head: bool) -> Json:
        ray = _with_token(peer.ray_container(self._source, is_head=is_head))
        ray["resources"] = self.head_size if is_head else ray["resources"]
        containers = [{"name": "ray", "image": self.lab.ray_image, **ray}]
        # The short grace only shortens the pause between samples.
        return {"spec": {"containers": containers, "terminationGracePeriodSeconds": 1}}


def _has_succeeded(name: str, status: Json) -> bool:
    """It shows Ray's result first, and only later that its own submitter has ended."""
    if status.get("jobDeploymentStatus") in ("Failed", "ValidationFailed"):
        raise ScriptError(f"{PEER}'s {name} failed: {status.get('message')}")
    return bool(status.get("jobStatus") == "SUCCEEDED")


def _with_token(container: Json) -> Json:
    """This Ray's client wants a token by default, and a sidecar's variables cannot be set."""
    env = [each for each in container["env"] if each["name"] != "RAY_AUTH_MODE"]
    return container | {"env": env}
