"""The little that the operator keeps of a pod."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rayhelm.api import kueue, labels
from rayhelm.api.merge import Json
from rayhelm.api.times import seconds_of
from rayhelm.in_pod.supervisor.plan import FENCE_SECONDS
from rayhelm.manifests import serve_code
from rayhelm.manifests.pod import START_COMMAND
from rayhelm.state import faults
from rayhelm.state.faults import NODE_LOST, QUEUED, Fault

# A pod that outstays its grace period by this much is on a node that will not answer.
OVERDUE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    type_name: str
    is_head: bool = False
    uid: str = ""
    """Empty until the API server has confirmed that it exists."""
    version: str = ""
    owner_uid: str = ""
    template_hash: str = ""
    metadata_note: str = ""
    original_hash: str = ""
    """The one that it was made with, of whichever version."""
    has_old_stamp: bool = False
    """`template_hash` was translated from that, and is yet to be written on the pod."""
    session: str = ""
    head_spec: str = ""
    ip: str = ""
    uncertified: tuple[str, ...] = ()
    """Its addresses, while it waits for a certificate that names them."""
    machine: str = ""
    """Its node in Kubernetes."""
    is_acknowledged: bool = False
    """Its kubelet has reported on it."""
    is_unheard: bool = False
    """Kubernetes has lost touch with its machine."""
    lost: float | None = None
    """Since when its machine has been silent, once an operator has found that lost."""
    is_evicted_for_a_taint: bool = False
    tolerations: str = ""
    """As JSON, while we may change them."""
    has_brief_tolerations: bool = False
    safe_to_evict: str | None = None
    do_not_disrupt: str | None = None
    is_guard: bool = False
    created: float = 0
    waiting_since: float = 0
    """When it was created or, later, given a node."""
    scheduled: float | None = None
    finished: float | None = None
    started: float | None = None
    """When Ray's container began to run."""
    came_up: bool = False
    """It has passed its startup probe."""
    ready: bool = False
    blocked: Fault | None = None
    """What keeps it from starting."""
    ended: Fault | None = None
    disrupted: Fault | None = None
    deadline: float | None = None
    """When its grace period ends, once it is deleted."""
    is_forced: bool = False
    is_image_check: bool = False
    has_succeeded: bool = False
    """Its container ended with code 0."""
    outdated_note: str = ""
    replaces: str = ""
    """The busy outdated worker whose place it takes."""
    is_waker: bool = False
    waker_id: str = ""
    """What the head Service selects it by."""
    is_spent: bool = False
    """A waker that has handed its connections to a head."""
    serves: bool = False
    """It has the label that a RayService's Serve Service selects."""
    is_ready_without_proxy: bool = False
    """So it may have that label only while it has a proxy."""
    group: str = ""
    group_index: int = 0
    host_index: int = 0
    hosts: int = 1
    drained_at: float | None = None
    """When an operator began to drain its group."""
    queue: str = ""
    """Kueue's, or else its scheduling gate."""
    finalizers: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """Those whose values Ray's container can print, but for the token's."""

    def is_overdue(self, now: float) -> bool:
        return self.deadline is not None and now > self.deadline + OVERDUE_SECONDS

    @property
    def is_lost(self) -> bool:
        return self.lost is not None

    @property
    def loss(self) -> Fault:
        return Fault(NODE_LOST, f"was lost with the node {self.machine}")

    def is_fenced(self, now: float) -> bool:
        """If its lost machine runs on, it has ended what may be started again elsewhere."""
        return self.lost is not None and now >= self.lost + FENCE_SECONDS

    def is_written_off(self, now: float) -> bool:
        """Nothing waits for its end any more."""
        return self.is_lost or self.is_overdue(now)

    @property
    def is_starting(self) -> bool:
        return not (self.came_up if self.is_head else self.started)

    @property
    def runs_ray(self) -> bool:
        return not (self.is_image_check or self.is_waker or self.is_guard)

    @property
    def unit(self) -> str:
        """What starts and goes as one: its group, or else the pod itself."""
        return self.group or self.name

    @property
    def is_unschedulable(self) -> bool:
        """For lack of a node, or of admission."""
        return self.blocked is not None and self.blocked.is_pending

    @property
    def is_queued(self) -> bool:
        return self.blocked is not None and self.blocked.reason == QUEUED

    @property
    def is_live(self) -> bool:
        return not (self.ended or self.deadline or self.is_lost)

    @property
    def is_running_worker(self) -> bool:
        return bool(self.started) and self.is_live and not self.is_head


def read_pod(pod: Json) -> Pod:
    metadata, status = pod["metadata"], pod.get("status", {})
    own_labels, notes = metadata.get("labels", {}), metadata.get("annotations", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    container = _ray_container(pod)
    statuses = status.get("containerStatuses", [])
    ray: Json = next((each for each in statuses if each["name"] == container["name"]), {})
    state = ray.get("state", {})
    scheduled = conditions.get("PodScheduled", {})
    created = seconds_of(metadata.get("creationTimestamp")) or 0
    waiting_since = seconds_of(scheduled.get("lastTransitionTime")) or created
    gates = [gate["name"] for gate in pod["spec"].get("schedulingGates", [])]
    queue = own_labels.get(kueue.QUEUE, "") if not gates or kueue.GATE in gates else ""
    stamp = notes.get(labels.METADATA) or notes.get(labels.TEMPLATE_HASH, "")
    original_hash, _, metadata_note = stamp.partition(" ")
    is_settled = ray.get("started") and labels.BRIEF_TOLERATIONS not in notes
    awaits_certificate = notes.get(labels.CERTIFICATE) == ""
    return Pod(
        name=metadata["name"],
        type_name=own_labels.get(labels.POD_TYPE, ""),
        is_head=own_labels.get(labels.ROLE) == labels.HEAD,
        uid=metadata.get("uid", ""),
        version=metadata.get("resourceVersion", ""),
        owner_uid=owner_uid(pod),
        template_hash=notes.get(labels.RESTAMPED_HASH, original_hash),
        original_hash=original_hash,
        metadata_note=metadata_note,
        session=notes.get(labels.SESSION, ""),
        head_spec=notes.get(labels.HEAD_SPEC, ""),
        ip=status.get("podIP", ""),
        uncertified=tuple(x["ip"] for x in status.get("podIPs", []) if awaits_certificate),
        machine=pod["spec"].get("nodeName", ""),
        is_acknowledged="startTime" in status or bool(statuses),
        is_unheard=faults.is_unheard(conditions),
        lost=_number(own_labels.get(labels.LOST)) or None,
        is_evicted_for_a_taint=faults.is_evicted_for_a_taint(conditions),
        tolerations="" if is_settled else json.dumps(pod["spec"].get("tolerations", [])),
        has_brief_tolerations=labels.BRIEF_TOLERATIONS in notes,
        safe_to_evict=notes.get(labels.EVICTABLE),
        do_not_disrupt=notes.get(labels.NO_DISRUPTION),
        is_guard=own_labels.get(labels.ROLE) == labels.GUARD,
        created=created,
        waiting_since=waiting_since,
        scheduled=waiting_since if scheduled.get("status") == "True" else None,
        finished=seconds_of(state.get("terminated", {}).get("finishedAt")),
        started=seconds_of(state.get("running", {}).get("startedAt")),
        came_up=bool(ray.get("started")),
        ready=conditions.get("Ready", {}).get("status") == "True",
        blocked=None if "running" in state else faults.start_fault(status, scheduled, queue, gates),
        ended=faults.end_fault(status, state.get("terminated")),
        disrupted=faults.disruption(conditions),
        deadline=seconds_of(metadata.get("deletionTimestamp")),
        is_forced=metadata.get("deletionGracePeriodSeconds") == 0,
        is_image_check=own_labels.get(labels.ROLE) == labels.IMAGE_CHECK,
        has_succeeded=state.get("terminated", {}).get("exitCode") == 0,
        outdated_note=notes.get(labels.OUTDATED_SINCE, ""),
        replaces=notes.get(labels.REPLACES, ""),
        is_waker=own_labels.get(labels.ROLE) == labels.WAKER,
        waker_id=own_labels.get(labels.WAKER_ID, ""),
        is_spent=labels.SPENT in notes,
        serves=labels.SERVES in own_labels,
        is_ready_without_proxy="exec" in container.get("readinessProbe", {}),
        group=own_labels.get(labels.HOST_GROUP, ""),
        group_index=_number(own_labels.get(labels.GROUP_INDEX)),
        host_index=_number(own_labels.get(labels.HOST_INDEX)),
        hosts=_number(own_labels.get(labels.HOSTS)) or 1,
        drained_at=_number(notes.get(labels.DRAINED_AT)) or None,
        queue=queue or next(iter(gates), ""),
        finalizers=tuple(metadata.get("finalizers", ())),
        secrets=secrets_of(container, pod["spec"].get("volumes", [])),
    )


def live_head(pods: Sequence[Pod]) -> Pod | None:
    """Return the oldest head that has not ended."""
    heads = [pod for pod in pods if pod.is_head and pod.is_live]
    return min(heads, key=lambda pod: (pod.created, pod.name), default=None)


def by_group(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    """The hosts of each group, in their order."""
    groups: dict[str, list[Pod]] = {}
    for pod in sorted((pod for pod in pods if pod.group), key=lambda p: (p.group, p.host_index)):
        groups.setdefault(pod.group, []).append(pod)
    return groups


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() else 0


def owner_uid(obj: Json, kind: str = labels.KIND) -> str:
    owners = obj["metadata"].get("ownerReferences", [])
    return next((str(owner["uid"]) for owner in owners if owner["kind"] == kind), "")


def _ray_container(pod: Json) -> Json:
    # A service mesh may have put its own container first.
    containers = pod["spec"]["containers"]
    ours = (
        each
        for each in containers
        if each.get("command") == START_COMMAND
        or each["name"] in (labels.IMAGE_CHECK, labels.WAKER, labels.GUARD)
    )
    container: Json = next(ours, containers[0])
    return container


def secrets_of(container: Json, volumes: list[Json]) -> tuple[str, ...]:
    variables = (each for each in container.get("env", []) if each["name"] != "RAY_AUTH_TOKEN")
    volumes = [each for each in volumes if each["name"] != serve_code.VOLUME]
    projected = (x for each in volumes for x in each.get("projected", {}).get("sources", []))
    references = [
        *(each["valueFrom"].get("secretKeyRef") for each in variables if "valueFrom" in each),
        *(each.get("secretRef") for each in container.get("envFrom", [])),
        *(each.get("secret") for each in (*projected, *volumes)),
    ]
    return tuple(each.get("name") or each["secretName"] for each in references if each)
