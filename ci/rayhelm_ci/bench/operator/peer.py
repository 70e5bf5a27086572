"""The peer: KubeRay from its two charts, with its autoscaler on and otherwise its defaults."""

import contextlib
from collections.abc import Iterator

from rayhelm.kube import Json
from rayhelm_ci.bench.operator.contenders import (
    CLUSTER,
    HEAD_SIZE,
    IDLE_SECONDS,
    WORKER_SIZE,
    Contender,
)
from rayhelm_ci.bench.operator.lab import PeerSource
from rayhelm_ci.common import run

OPERATOR_CHART, CLUSTER_CHART = "kuberay-operator", "ray-cluster"
_ENV = [
    {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"},
    {"name": "RAY_USAGE_STATS_REPORT_URL", "value": "disabled"},
    # The chart sets no token, and this Ray's head does not start without one.
    {"name": "RAY_AUTH_MODE", "value": "disabled"},
]
# KubeRay runs this before `ray start`. Without the file Ray probes the clouds' metadata addresses.
_NO_METADATA_PROBES = ["echo '{}' > ~/ray_bootstrap_config.yaml"]
# The default limits. The default requests, as large, would not fit four times on two cores.
_SIDECAR_SIZE = {
    "requests": {"cpu": "50m", "memory": "512Mi"},
    "limits": {"cpu": "500m", "memory": "512Mi"},
}


@contextlib.contextmanager
def crds_of(source: PeerSource) -> Iterator[None]:
    """Installed before any clock starts, as ours is."""
    files = ("--filename", source.charts / OPERATOR_CHART / "crds")
    run("kubectl", "apply", "--server-side", *files)
    try:
        run("kubectl", "wait", "--for=condition=Established", *files)
        yield
    finally:
        run("kubectl", "delete", *files)


class Peer(Contender):
    name = "KubeRay"
    ray_container = "ray-head"

    def install(self) -> None:
        assert self.lab.peer
        values = {"image": _image(self.lab.peer.image)}
        self.helm("install", OPERATOR_CHART, self.lab.peer.charts / OPERATOR_CHART, values)
        self._install_cluster(CLUSTER)

    def grow_to(self, clusters: list[str]) -> None:
        for name in clusters:
            if name != CLUSTER:
                self._install_cluster(name)

    def _install_cluster(self, name: str) -> None:
        assert self.lab.peer
        image = _image(self.lab.ray_image)
        values = {
            "fullnameOverride": name,
            "image": image,
            "common": {"containerEnv": _ENV},
            "head": {
                # With the version known, its probes need no wget in the image.
                "rayVersion": image["tag"].partition("-")[0],
                "enableInTreeAutoscaling": True,
                "autoscalerOptions": {
                    "idleTimeoutSeconds": IDLE_SECONDS,
                    "env": _ENV,
                    "resources": _SIDECAR_SIZE,
                },
                **_pod(HEAD_SIZE, cpus=0),
            },
            "worker": {"replicas": 0, "minReplicas": 0, "maxReplicas": 1, **_pod(WORKER_SIZE, 1)},
        }
        self.helm("install", name, self.lab.peer.charts / CLUSTER_CHART, values)


def _pod(size: Json, cpus: int) -> Json:
    return {
        "command": _NO_METADATA_PROBES,
        "rayStartParams": {"num-cpus": cpus},
        # None removes the chart's CPU limit, which our pods do not have either.
        "resources": {**size, "limits": {**size["limits"], "cpu": None}},
    }


def _image(name: str) -> dict[str, str]:
    repository, _, tag = name.rpartition(":")
    return {"repository": repository, "tag": tag}
