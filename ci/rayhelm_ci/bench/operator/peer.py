"""The peer: KubeRay from its two charts, with its autoscaler on, tuned for speed or not."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from rayhelm.api.template import literal_env
from rayhelm.clients.kube import Json
from rayhelm.manifests.environment import LOCAL_RETRIES
from rayhelm.manifests.placement import with_brief_tolerations
from rayhelm_ci.bench.operator.contenders import (
    CLUSTER,
    HEAD_SIZE,
    IDLE_SECONDS,
    WORKER_SIZE,
    Contender,
)
from rayhelm_ci.bench.operator.lab import PeerSource
from rayhelm_ci.common import ScriptError, run

OPERATOR_CHART, CLUSTER_CHART = "kuberay-operator", "ray-cluster"
OPERATOR_SELECTOR = "app.kubernetes.io/name=kuberay-operator"
ENV = [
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


# Its own probe, without the 10 s that it waits at first and the 5 s between two.
_EAGER_PROBE = {"httpGet": {"path": "/api/healthz", "port": 52365}, "periodSeconds": 1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--peer-image", metavar="IMAGE", help="KubeRay's operator, loaded with ci/cluster load")
    add("--peer-charts", type=Path, metavar="FOLDER", help="holds kuberay-operator and ray-cluster")
    add("--peer-defaults", action="store_true", help="do not tune KubeRay for speed")


def source_of(args: argparse.Namespace) -> PeerSource | None:
    if bool(args.peer_image) != bool(args.peer_charts):
        raise ScriptError("Give both --peer-image and --peer-charts, or neither.")
    if not args.peer_image:
        return None
    for chart in (OPERATOR_CHART, CLUSTER_CHART):
        if not (args.peer_charts / chart / "Chart.yaml").is_file():
            raise ScriptError(
                f"{args.peer_charts} has no chart {chart}. Give KubeRay's helm-chart."
            )
    return PeerSource(args.peer_image, args.peer_charts, is_tuned=not args.peer_defaults)


def operator_values(source: PeerSource) -> Json:
    values: Json = {"image": _image(source.image), "tolerations": tolerations(source)}
    if source.is_tuned:
        values["env"] = [{"name": "ENABLE_INIT_CONTAINER_INJECTION", "value": "false"}]
        values["resources"] = {"requests": {"cpu": "50m"}, "limits": {"cpu": 1}}
    return values


def tolerations(source: PeerSource) -> list[Json]:
    """Tuned, its pods are evicted from a lost node at once, and not after 5 minutes."""
    return with_brief_tolerations([]) if source.is_tuned else []


def autoscaler_options(source: PeerSource) -> Json:
    options: Json = {"idleTimeoutSeconds": IDLE_SECONDS, "env": ENV, "resources": _SIDECAR_SIZE}
    if source.is_tuned:
        options["env"] = [*ENV, {"name": "AUTOSCALER_UPDATE_INTERVAL_S", "value": "1"}]
        options["resources"] = {**_SIDECAR_SIZE, "limits": {"memory": "512Mi"}}
    return options


def ray_container(source: PeerSource, *, is_head: bool) -> Json:
    """Its settings, but for the name and the image."""
    size = HEAD_SIZE if is_head else WORKER_SIZE
    container: Json = {"command": _NO_METADATA_PROBES, "env": ENV, "resources": size}
    if source.is_tuned:
        container["readinessProbe"] = _EAGER_PROBE
        period = {"RAY_gcs_pull_resource_loads_period_milliseconds": "100"} if is_head else {}
        container["env"] = [*ENV, *literal_env(LOCAL_RETRIES | period)]
    return container


def ray_version(image: str) -> str:
    """With the version known, KubeRay's probes need no wget in the image."""
    return _image(image)["tag"].partition("-")[0]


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
    operator_selector = OPERATOR_SELECTOR
    ray_container = "ray-head"

    def install(self) -> None:
        assert self.lab.peer
        values = operator_values(self.lab.peer)
        self.helm("install", OPERATOR_CHART, self.lab.peer.charts / OPERATOR_CHART, values)
        self._install_cluster(CLUSTER)

    def grow_to(self, clusters: list[str]) -> None:
        for name in clusters:
            if name != CLUSTER:
                self._install_cluster(name)

    def _install_cluster(self, name: str) -> None:
        source = self.lab.peer
        assert source
        counts = {"replicas": 0, "minReplicas": 0, "maxReplicas": self._most_workers}
        values = {
            "fullnameOverride": name,
            "image": _image(self.lab.ray_image),
            "head": {
                "rayVersion": ray_version(self.lab.ray_image),
                "enableInTreeAutoscaling": True,
                "autoscalerOptions": autoscaler_options(source),
                **_pod(source, is_head=True),
            },
            "worker": counts | _pod(source, is_head=False),
        }
        self.helm("install", name, source.charts / CLUSTER_CHART, values)


def _pod(source: PeerSource, *, is_head: bool) -> Json:
    """As the chart takes it. It ignores the probe, for which nothing here waits."""
    container = ray_container(source, is_head=is_head)
    size = container["resources"]
    return {
        **{"containerEnv" if key == "env" else key: value for key, value in container.items()},
        "rayStartParams": {"num-cpus": 0 if is_head else 1},
        "tolerations": tolerations(source),
        # None removes the chart's CPU limit, which our pods do not have either.
        "resources": {**size, "limits": {**size["limits"], "cpu": None}},
    }


def _image(name: str) -> dict[str, str]:
    repository, _, tag = name.rpartition(":")
    return {"repository": repository, "tag": tag}
