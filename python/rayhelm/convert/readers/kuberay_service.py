"""KubeRay's RayService."""

import json

from rayhelm.api.merge import without_nulls
from rayhelm.api.serve import Serve
from rayhelm.convert.draft import Draft, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import serve_ports
from rayhelm.convert.readers.kuberay import read_kuberay_spec
from rayhelm.convert.readers.kuberay_serve_v1 import read_serve_v1
from rayhelm.convert.readers.metadata import read_metadata
from rayhelm.validation.findings import has_errors
from rayhelm.validation.rules import serve_keys
from rayhelm.validation.serve_reader import read_serve_config
from rayhelm.validation.source import SourceError

_DEFAULTS = {"managedBy": "ray.io/kuberay-operator", "excludeHeadPodFromServeSvc": False}
_UNUSED = "Left out: KubeRay no longer reads it. `serve.deadlineMinutes` limits an upgrade."
_NOT_CARRIED = {
    "serviceUnhealthySecondThreshold": _UNUSED,
    "deploymentUnhealthySecondThreshold": _UNUSED,
    "excludeHeadPodFromServeSvc": "Left out: the head takes requests only while no worker can.",
    "managedBy": "Not carried: the service runs where the release is installed.",
}
_NO_GATEWAY = "Left out: traffic follows the replicas through the Service, with no Gateway."
_NO_TIMER = (
    f"{_NO_GATEWAY} To try a version on a share of the requests, set `serve.canaryPercent`, which "
    "holds it there until `rayhelm promote`."
)
_NO_SECOND_CLUSTER = (
    "Became `serve.surgePercent: 0`, which needs no spare workers either. But a changed image or "
    "pod always starts a new cluster, which takes the replicas over in steps."
)
_OTHER_PORT = "Not carried: the Serve Service has the ports of the config, and no fixed nodePort."
_SAME_NAME = (
    "The Serve Service keeps its name, so KubeRay's must go first. To run both for a while, set "
    "another `serve.service.name`."
)


def read_kuberay_service(manifest: Fields) -> Draft:
    metadata, spec = read_metadata(manifest), manifest.section("spec")
    cluster, serve = spec.section("rayClusterConfig"), spec.blank()
    _read_config(spec, serve)
    if serve:
        ports = _ports(serve)
        _read_upgrade(spec, serve)
        _read_service(spec.section("serveService"), cluster, serve.made("service"), ports)
        for group in (cluster.section("headGroupSpec"), *cluster.sections("workerGroupSpecs")):
            _drop_ports(group.section("template", "spec"), ports)
        spec.report.note(_SAME_NAME)
    else:
        message = "It has no Serve config, so it becomes a plain cluster."
        spec.report.note(message, spec.place)
        spec.drop_all((key for key in spec if key not in ("rayClusterConfig", "suspend")), message)
    spec.omit_defaults(_DEFAULTS)
    for key, why in _NOT_CARRIED.items():
        spec.drop(key, why)
    draft = read_kuberay_spec(cluster, metadata, is_generated=True)
    spec.move("suspend", draft.values)
    # What the annotation of `--to kuberay` kept.
    serve.merge(draft.values.section("serve"))
    draft.values.pop("serve", None)
    if "config" in serve:
        draft.values.put("serve", serve, spec.place)
    return draft


def _read_config(spec: Fields, serve: Fields) -> None:
    if spec.get("serveConfigV2"):
        spec.move("serveConfigV2", serve, "config")
        spec.drop("serveConfig", "Left out: serveConfigV2 wins over it.")
    elif old := spec.section("serveConfig"):
        serve.put("config", read_serve_v1(old), old.place)
    spec.omit("serveConfigV2")


def _ports(serve: Fields) -> dict[str, int]:
    """There are none for a config that the rules will refuse."""
    try:
        config = read_serve_config(Serve.model_validate(without_nulls(serve)))
    except (SourceError, ValueError):
        return {}
    faults = (each for each in serve_keys.check(config.data) if each.code != "misspelled-key")
    return {} if has_errors(faults) else serve_ports(config)


def _read_upgrade(spec: Fields, serve: Fields) -> None:
    spec.move("rayClusterDeletionDelaySeconds", serve, "drainSeconds")
    strategy = spec.section("upgradeStrategy")
    kind = strategy.get("type")
    if kind == "None":
        serve.put("surgePercent", 0, strategy.place)
        strategy.drop("type", _NO_SECOND_CLUSTER)
    strategy.omit("type")
    if kind != "NewClusterWithIncrementalUpgrade":
        strategy.drop("clusterUpgradeOptions", "Left out: only an incremental upgrade reads it.")
        return
    options = strategy.section("clusterUpgradeOptions")
    options.move("maxSurgePercent", serve, "surgePercent")
    options.drop("gatewayClassName", _NO_GATEWAY)
    options.drop_all(("stepSizePercent", "intervalSeconds"), _NO_TIMER)


def _read_service(source: Fields, cluster: Fields, service: Fields, ports: dict[str, int]) -> None:
    source.omit("apiVersion", "kind", "status")
    metadata, spec = source.section("metadata"), source.section("spec")
    metadata.move_all(("name", "annotations"), service)
    metadata.omit("namespace")
    metadata.drop("labels", "Not carried: the Serve Service has only the operator's labels.")
    spec.omit("selector")
    if "type" in spec:
        spec.move("type", service)
    else:
        # KubeRay then gives it the head Service's.
        cluster.section("headGroupSpec").clone().move("serviceType", service, "type")
    for port in spec.sections("ports"):
        if port.get("port") in ports.values() and "nodePort" not in port:
            spec.drop_entry("ports", port)
        else:
            spec.drop_entry("ports", port, _OTHER_PORT)


def _drop_ports(pod: Fields, ports: dict[str, int]) -> None:
    ray = ray_container(pod)
    for port in ray.sections("ports"):
        name = str(port.get("name"))
        is_probed = f'"port": {json.dumps(name)}' in json.dumps(pod)
        is_serves = name.startswith("serve") and port.get("containerPort") in ports.values()
        if is_serves and not is_probed:
            ray.drop_entry("ports", port)
