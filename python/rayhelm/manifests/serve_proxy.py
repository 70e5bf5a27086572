"""What a pod of a RayService's cluster has beyond any other Ray pod."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.api.model import Serving
from rayhelm.manifests.parts import program_text

HOOK_MODULE = "rayhelm_proxy"
SCRIPT_FOLDER = "/etc/rayhelm"
SERVES_FILE = "serves"
"""In that folder. It is empty unless the pod has the label that the Serve Service selects."""
_HEALTH_PATH = "/-/healthz"
# Time for a replacement to get a node and load its model. A pod ends as soon as it may.
_SERVING_GRACE_SECONDS, _USUAL_GRACE_SECONDS = 300, 30


def grace_seconds(cluster: Cluster, pod_type: ResolvedType) -> int:
    usual = _SERVING_GRACE_SECONDS if cluster.spec.serving else _USUAL_GRACE_SECONDS
    seconds: int = pod_type.pod["spec"].get("terminationGracePeriodSeconds", usual)
    return seconds


def add_proxy(serving: Serving, ray: Json, *, is_head: bool, must_be_ready: bool) -> None:
    """A pod without the proxy's ports is no endpoint of the Serve Service, whatever its labels.

    A worker that `must_be_ready`, as Kueue asks, is probed only while it has the Service's label.
    """
    if not (is_head or serving.workers_have_proxies):
        return
    for name, number in {"serve": serving.http_port, "grpc": serving.grpc_port}.items():
        if number:
            _declare_port(ray, labels.proxy_port(name), number)
    if is_head:
        return
    scheme = "HTTPS" if serving.tls else "HTTP"
    of_proxy = {"httpGet": {"path": _HEALTH_PATH, "port": serving.http_port, "scheme": scheme}}
    # The last worker stays ready for long enough that the head can take its place. A slow one
    # stays too, or load would empty the Service: Serve itself ends a proxy that hangs.
    ray["readinessProbe"] = {
        **(_probe_while_labelled(serving) if must_be_ready else of_proxy),
        "periodSeconds": 1,
        "timeoutSeconds": 30,
        "failureThreshold": 5,
    }


def _declare_port(ray: Json, name: str, number: int) -> None:
    """Where the user has declared it too, it takes our name, and their probes take its number."""
    same = (each for each in ray["ports"] if each.get("protocol", "TCP") == "TCP")
    if not (port := next((each for each in same if each.get("containerPort") == number), None)):
        ray["ports"].append(port := {"containerPort": number})
    probes = (ray.get(f"{kind}Probe", {}) for kind in ("startup", "readiness", "liveness"))
    for handler in (*probes, *ray.get("lifecycle", {}).values()):
        for action in (handler[key] for key in ("httpGet", "tcpSocket") if key in handler):
            action["port"] = number if action["port"] == port.get("name") else action["port"]
    port["name"] = name


def _probe_while_labelled(serving: Serving) -> Json:
    """In bash alone, which every Ray pod has. Of a proxy with TLS it sees only that it listens."""
    lines = [
        f"[[ -s {SCRIPT_FOLDER}/{SERVES_FILE} ]] || exit 0",
        f"exec 3<>/dev/tcp/localhost/{serving.http_port} || exit",
    ]
    if not serving.tls:
        lines.append(rf"printf 'GET {_HEALTH_PATH} HTTP/1.0\r\n\r\n' >&3")
        lines.append("read -r _ status _ <&3 && [[ $status == 200 ]]")
    return {"exec": {"command": ["bash", "-c", "\n".join(lines)]}}


def add_metadata(serving: Serving, metadata: Json) -> None:
    metadata["labels"].pop(labels.SERVES, None)
    metadata["labels"][labels.SERVICE] = serving.service
    metadata["annotations"][labels.SERVICE_UID] = serving.uid
    hook = f"{program_text('proxy_hook.py')}SERVICE_UID = {serving.uid!r}\n"
    metadata["annotations"][labels.PROXY_HOOK] = hook
