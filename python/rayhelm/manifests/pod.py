"""Turns the Pod that the user asked for into one that runs Ray."""

import copy
from dataclasses import dataclass

from rayhelm.api import kueue, labels
from rayhelm.api.cluster import Cluster, ResolvedType, is_port
from rayhelm.api.merge import Json, overlay
from rayhelm.api.tls import is_encrypted
from rayhelm.in_pod.supervisor.notes import ORDER_FILE, SPEC_FILE
from rayhelm.manifests import serve_code, tls
from rayhelm.manifests.environment import environment
from rayhelm.manifests.gcs_volume import mount_gcs_claim
from rayhelm.manifests.group import Host, join_group
from rayhelm.manifests.host_network import use_host_network
from rayhelm.manifests.identity import Owner, template_hash
from rayhelm.manifests.metadata import Metadata
from rayhelm.manifests.script import STARTED_FILE, agent_ports, start_script
from rayhelm.manifests.serve_proxy import (
    HOOK_MODULE,
    SCRIPT_FOLDER,
    SERVES_FILE,
    add_metadata,
    add_proxy,
    grace_seconds,
)
from rayhelm.manifests.storage import add_storage

START_COMMAND = ["bash", f"{SCRIPT_FOLDER}/start.sh"]
# The official image keeps Python in a home that only its own UID and this group can enter.
_RAY_GROUP = 100
_RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_RESTRICTED_CONTAINER = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_OUR_NOTES = (labels.METADATA, labels.RESTAMPED_HASH)


@dataclass(frozen=True)
class HeadLink:
    """The session that a pod belongs to, and the address that a worker dials."""

    session: str
    address: str = ""
    has_queued_pods: bool = False
    """Kueue may then take in a pod that names no queue."""


def ray_pod(
    cluster: Cluster, pod_type: ResolvedType, owner: Owner, link: HeadLink, host: Host | None = None
) -> Json:
    """Without a `host`, a type with groups gives the first host of a made-up one."""
    if pod_type.hosts > 1 and host is None:
        host = Host(labels.group_name_prefix(cluster.name, pod_type.name) + "xxxxx", 0, 0)
    spec = copy.deepcopy(pod_type.pod["spec"])
    # A restarted container would hide the failure and keep a dead head's address.
    spec["restartPolicy"] = "Never"
    if not spec.get("serviceAccountName") and not spec.get("serviceAccount"):
        spec.setdefault("automountServiceAccountToken", False)
    ray = spec["containers"][0]
    ray["env"] = environment(cluster, pod_type, link.session, link.address, host)
    _run_start_script(cluster, pod_type, spec, ray)
    add_storage(cluster, owner.namespace, link.session, pod_type.is_head, spec)
    if cluster.volume and pod_type.is_head:
        mount_gcs_claim(cluster, spec)
    _add_scratch_space(spec, ray)
    _name_ports(cluster, pod_type, spec, ray)
    if spec.get("hostNetwork"):
        use_host_network(pod_type, spec, ray)
    if pod_type.is_head:
        _add_probes(cluster, ray)
    if cluster.spec.restricted:
        _restrict(spec)
    metadata = _metadata(cluster, pod_type, owner, link)
    if cluster.tls:
        secret = {"secretName": labels.tls_secret_name(cluster.name)}
        _mount(spec, ray, tls.VOLUME, tls.FOLDER, {"secret": secret})
        metadata["annotations"][labels.CERTIFICATE] = ""
    if serving := cluster.spec.serving:
        spec["terminationGracePeriodSeconds"] = grace_seconds(cluster, pod_type)
        must_be_ready = bool(host or link.has_queued_pods or kueue.QUEUE in metadata["labels"])
        add_proxy(serving, ray, is_head=pod_type.is_head, must_be_ready=must_be_ready)
        add_metadata(serving, metadata)
        if serving.code:
            source = {"secret": {"secretName": labels.code_secret_name(cluster.name)}}
            _mount(spec, ray, serve_code.VOLUME, serve_code.FOLDER, source)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    if host:
        join_group(cluster, pod_type, host, pod)
    return pod


def _metadata(cluster: Cluster, pod_type: ResolvedType, owner: Owner, link: HeadLink) -> Json:
    """Take only labels and annotations from the user: name, namespace and owner are ours."""
    given, wanted = pod_type.pod["metadata"], Metadata.of(cluster, pod_type)
    metadata = owner.metadata()
    role = labels.HEAD if pod_type.is_head else labels.WORKER
    own_labels = {**metadata["labels"], labels.ROLE: role, labels.POD_TYPE: pod_type.name}
    # Only the head may carry its Service's selector, and only the chart names a release.
    reserved = (labels.COMPONENT, labels.RELEASE, labels.HOST_GROUP)
    given_labels = {k: v for k, v in given.get("labels", {}).items() if k not in reserved}
    if pod_type.is_head:
        own_labels[labels.COMPONENT] = labels.head_service_name(cluster.name)
    if pod_type.queue:
        own_labels[kueue.QUEUE] = pod_type.queue
    notes = {k: v for k, v in given.get("annotations", {}).items() if k not in _OUR_NOTES}
    stamp = template_hash(cluster, pod_type)
    if wanted.note:
        notes[labels.METADATA] = f"{stamp} {wanted.note}"
    return {
        "generateName": labels.pod_name_prefix(cluster.name, pod_type.name),
        **metadata,
        "labels": wanted.defaults["labels"] | given_labels | own_labels,
        "annotations": {
            **wanted.defaults["annotations"],
            **notes,
            labels.TEMPLATE_HASH: stamp,
            labels.SESSION: link.session,
            labels.START_SCRIPT: start_script(cluster, pod_type),
        },
    }


def _run_start_script(cluster: Cluster, pod_type: ResolvedType, spec: Json, ray: Json) -> None:
    # From an annotation, because Kubernetes would expand `$(NAME)` in an argument or a variable.
    fields = {"start.sh": f"annotations['{labels.START_SCRIPT}']"}
    if cluster.spec.serving:
        fields[f"{HOOK_MODULE}.py"] = f"annotations['{labels.PROXY_HOOK}']"
        fields[SERVES_FILE] = f"labels['{labels.SERVES}']"
    if pod_type.is_head and (cluster.spec.storage or cluster.spec.packages):
        fields[SPEC_FILE] = f"annotations['{labels.HEAD_SPEC}']"
    if pod_type.is_head and cluster.spec.packages:
        fields[ORDER_FILE] = f"annotations['{labels.BUILD_ORDER}']"
    if cluster.tls:
        fields[tls.CERTIFICATE_FILE] = f"annotations['{labels.CERTIFICATE}']"
    items = [
        {"path": path, "fieldRef": {"fieldPath": f"metadata.{field}"}}
        for path, field in fields.items()
    ]
    _mount(spec, ray, "rayhelm", SCRIPT_FOLDER, {"downwardAPI": {"items": items}})
    own_command, own_args = ray.pop("command", []), ray.pop("args", [])
    ray["command"] = list(START_COMMAND)
    if own_command:
        ray["args"] = [*own_command, *own_args]
    # Brings the last output into the pod's status, with no right to read logs.
    ray["terminationMessagePolicy"] = "FallbackToLogsOnError"


def _add_scratch_space(spec: Json, ray: Json) -> None:
    _mount(spec, ray, "dshm", "/dev/shm", {"emptyDir": {"medium": "Memory"}})
    if ray.get("securityContext", {}).get("readOnlyRootFilesystem"):
        _mount(spec, ray, "rayhelm-tmp", "/tmp", {"emptyDir": {}})


def _mount(spec: Json, container: Json, name: str, path: str, source: Json) -> None:
    mounts = container.setdefault("volumeMounts", [])
    if any(mount["mountPath"].rstrip("/") == path for mount in mounts):
        return
    mounts.append({"name": name, "mountPath": path})
    volumes = spec.setdefault("volumes", [])
    if all(volume["name"] != name for volume in volumes):
        volumes.append({"name": name, **source})


def _name_ports(cluster: Cluster, pod_type: ResolvedType, spec: Json, ray: Json) -> None:
    """Give Ray's ports the names that monitors and network policies select."""
    wanted = cluster.ports.model_dump() if pod_type.is_head else {}
    flag = "metrics-export-port"
    if is_port(metrics := pod_type.start_flags.get(flag, str(agent_ports(pod_type).get(flag)))):
        wanted["metrics"] = int(metrics)
    taken = {port.get("name") for each in spec["containers"] for port in each.get("ports", [])}
    ports = ray.setdefault("ports", [])
    for name, number in wanted.items():
        if name in taken:
            continue
        same = next((port for port in ports if port.get("containerPort") == number), None)
        if same is None:
            ports.append({"name": name, "containerPort": number})
        else:
            same.setdefault("name", name)


def _add_probes(cluster: Cluster, ray: Json) -> None:
    gcs = cluster.ports.gcs
    # It waits rather than fails, so that a normal start raises no warning. The operator bounds it
    # by joinTimeoutMinutes, which may change while the pod runs.
    wait = f"until [[ -e {STARTED_FILE} ]]; do sleep 0.1; done"
    started = {"exec": {"command": ["bash", "-c", wait]}, "timeoutSeconds": 300}
    ray.setdefault("startupProbe", {**started, "periodSeconds": 1, "failureThreshold": 10000})
    # The kernel accepts a connection however busy the GCS is, so load takes no head out of service.
    listening = {"tcpSocket": {"port": gcs}, "timeoutSeconds": 5}
    ray.setdefault("readinessProbe", {**listening, "periodSeconds": 2, "failureThreshold": 5})
    # The kubelet judges a frozen head, since the operator cannot tell one from a broken network.
    # One answer a minute is enough to stay alive.
    asking = tls.handshake_probe(gcs) if is_encrypted(cluster) else {"grpc": {"port": gcs}}
    answering = {**asking, "timeoutSeconds": 10, "terminationGracePeriodSeconds": 1}
    ray.setdefault("livenessProbe", {**answering, "periodSeconds": 10, "failureThreshold": 6})


def _restrict(spec: Json) -> None:
    context = overlay(_RESTRICTED_POD, spec.get("securityContext", {}))
    groups = context.get("supplementalGroups", [])
    # An empty list opts out, for a policy that allows no such group.
    if groups or "supplementalGroups" not in context:
        context = {**context, "supplementalGroups": list(dict.fromkeys([*groups, _RAY_GROUP]))}
    spec["securityContext"] = context
    for container in [*spec.get("initContainers", []), *spec["containers"]]:
        own = container.get("securityContext", {})
        container["securityContext"] = copy.deepcopy(overlay(_RESTRICTED_CONTAINER, own))
