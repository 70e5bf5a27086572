"""Keeps the token's Secret and the Services, and leaves alone what others add to those."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import next_session
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import ServiceWrite, Steps
from rayhelm.operator.shared.pod import Fault, owner_uid

_RETRY_SECONDS = 2
# A hiccup of the API server is not worth a cluster's `Ready`.
_TRANSIENT_SECONDS = 10
_NO_SESSION = "none"


def decide_session(cluster: Cluster, seen: Seen, memory: Memory) -> None:
    if seen.head:
        memory.session = seen.head.session
        return
    if not memory.session:
        newest = max(seen.pods, key=lambda pod: pod.created, default=None)
        memory.session = noted_session(seen) or (newest.session if newest else "")
    if not cluster.spec.suspend:
        upcoming = next_session(cluster, seen.target.owner, memory.session, seen.generation)
        memory.session = upcoming or (_NO_SESSION if noted_session(seen) else "")


def decide_upkeep(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Set `steps.obstacle` to why no pod can be made, if there is a reason."""
    write = _write(_head_service(seen, memory, steps), seen.service, memory, steps)
    if not write and seen.target.hosts_service:
        write = _write(seen.target.hosts_service, seen.hosts_service, memory, steps)
    failure = memory.upkeep_failure
    if failure is None or now - failure.last >= _RETRY_SECONDS:
        steps.create_secret, steps.service = seen.lacks_secret, write
    steps.is_in_order = not (write or seen.lacks_secret)
    if steps.is_in_order:
        memory.upkeep_failure = None
    elif failure and (not failure.is_transient or now - failure.first > _TRANSIENT_SECONDS):
        steps.obstacle = failure.fault
    steps.obstacle = seen.obstacle or steps.obstacle


def _head_service(seen: Seen, memory: Memory, steps: Steps) -> Json:
    wanted = seen.target.service
    if steps.is_closed:
        wanted = {**wanted, "spec": {**wanted["spec"], "selector": steps.selector}}
    # The Service outlives all pods, so it tells the next head which state in Redis is the latest.
    has_redis = seen.target.cluster.spec.fault_tolerance.redis is not None
    if session := memory.session if has_redis else noted_session(seen) and _NO_SESSION:
        notes = {**wanted["metadata"].get("annotations", {}), labels.SESSION: session}
        wanted = {**wanted, "metadata": {**wanted["metadata"], "annotations": notes}}
    return wanted


def _write(wanted: Json, live: Json | None, memory: Memory, steps: Steps) -> ServiceWrite | None:
    name = wanted["metadata"]["name"]
    if live is None:
        return ServiceWrite(wanted, mended({}, wanted), is_new=True)
    if owner_uid(live) != owner_uid(wanted):
        steps.obstacle = Fault(
            "ServiceTaken",
            f"The Service {name} exists and is not this cluster's. Rename the cluster, or "
            f"run `kubectl delete service {name}`.",
        )
        return None
    # What admission made of our write stands, or we would fight it for ever.
    state = wanted, live["metadata"]["resourceVersion"]
    if memory.settled_services.get(name) != state and (update := mended(live, wanted)) != live:
        return ServiceWrite(wanted, update, is_new=False)
    memory.settled_services[name] = state
    return None


def noted_session(seen: Seen) -> str:
    is_ours = seen.service and owner_uid(seen.service) == seen.target.owner.uid
    notes = seen.service["metadata"].get("annotations", {}) if seen.service and is_ours else {}
    return str(notes.get(labels.SESSION, ""))


def mended(live: Json, wanted: Json) -> Json:
    """Return `live` with our fields set. Addresses, node ports and others' annotations stay."""
    metadata = live.get("metadata") or wanted["metadata"]
    spec = live.get("spec", {})
    annotations = dict(metadata.get("annotations", {}))
    for key in annotations.pop(labels.OWN_ANNOTATIONS, "").split():
        annotations.pop(key, None)
    if own := wanted["metadata"].get("annotations"):
        annotations |= {**own, labels.OWN_ANNOTATIONS: " ".join(sorted(own))}
    metadata = {key: value for key, value in metadata.items() if key != "annotations"}
    metadata["labels"] = metadata.get("labels", {}) | wanted["metadata"]["labels"]
    if annotations:
        metadata["annotations"] = annotations
    node_ports = {
        port.get("name"): {"nodePort": port["nodePort"]}
        for port in spec.get("ports", [])
        if "nodePort" in port and wanted["spec"]["type"] != "ClusterIP"
    }
    ports = [node_ports.get(port["name"], {}) | port for port in wanted["spec"].get("ports", [])]
    return {
        **wanted,
        **live,
        "metadata": metadata,
        "spec": spec | wanted["spec"] | ({"ports": ports} if ports else {}),
    }
