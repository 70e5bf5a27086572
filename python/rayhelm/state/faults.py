"""What can go wrong with a pod, as its status tells it."""

import re
from dataclasses import dataclass

from rayhelm.api import kueue
from rayhelm.api.merge import Json
from rayhelm.in_pod.supervisor.plan import NO_PACKAGES, NOT_FOR_MEMORY

UNSCHEDULABLE, QUEUED = "Unschedulable", "Queued"
PARTLY_STARTED, PREEMPTED, EVICTED, NODE_LOST = "PartlyStarted", "Preempted", "Evicted", "NodeLost"
QUOTA_EXCEEDED, REFUSED, CREATE_FAILED = "QuotaExceeded", "Refused", "CreateFailed"
PACKAGES_FAILED = "PackagesFailed"
_HARMLESS_WAITS = {"ContainerCreating", "PodInitializing"}
_SCRIPT_PREFIX = "rayhelm: "
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_OF_THE_STORE = re.compile(r"rayhelm: \[(StoreFull|StoreDamaged|StoreUnusable|RayTooOld)\] (.*)")
_OUTPUT_LINES = 6
_LONGEST_OUTPUT = 700


@dataclass(frozen=True, slots=True)
class Fault:
    reason: str
    message: str

    @property
    def is_of_creation(self) -> bool:
        return self.reason in (QUOTA_EXCEEDED, REFUSED, CREATE_FAILED)

    @property
    def is_lack_of_room(self) -> bool:
        return self.reason in (QUOTA_EXCEEDED, PARTLY_STARTED) or self.is_pending

    @property
    def is_pending(self) -> bool:
        """The pod has no node, so it costs nothing to let it wait."""
        return self.reason in (UNSCHEDULABLE, QUEUED)


def start_fault(status: Json, scheduled: Json, queue: str, gates: list[str]) -> Fault | None:
    if gates:
        where = f"in the queue {queue}" if queue else f"at the gate {gates[0]}"
        return Fault(QUEUED, f"waits {where}")
    # The condition goes on naming a gate until the scheduler has looked at the pod.
    if scheduled.get("status") == "False" and scheduled.get("reason") != "SchedulingGated":
        return Fault(UNSCHEDULABLE, scheduled.get("message") or "no node takes it")
    for each in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
        waiting = each.get("state", {}).get("waiting")
        if waiting and waiting.get("reason", "ContainerCreating") not in _HARMLESS_WAITS:
            if "Image" in waiting["reason"]:
                # The kubelet's two reasons take turns; one text keeps the status still.
                advice = "Check its name and imagePullSecrets"
                return Fault("ImagePull", f"cannot pull the image {each['image']}. {advice}")
            return Fault(waiting["reason"], waiting.get("message") or waiting["reason"])
    return None


def disruption(conditions: Json) -> Fault | None:
    for kind in (kueue.EVICTION, "DisruptionTarget"):
        condition = conditions.get(kind, {})
        if condition.get("status") == "True":
            why = condition.get("message") or condition.get("reason")
            if kind == kueue.EVICTION or condition.get("reason") == "PreemptionByScheduler":
                return Fault(PREEMPTED, f"was preempted: {why}")
            return Fault(EVICTED, f"was evicted: {why}")
    return None


def is_unheard(conditions: Json) -> bool:
    """Kubernetes has lost touch with its node. It then takes `Ready` back, and nothing else."""
    ready, containers = (conditions.get(kind, {}) for kind in ("Ready", "ContainersReady"))
    is_by_kubelet = ready.get("reason") == "ReadinessGatesNotReady"
    statuses = ready.get("status"), containers.get("status")
    return statuses == ("False", "True") and not is_by_kubelet


def is_evicted_for_a_taint(conditions: Json) -> bool:
    return bool(conditions.get("DisruptionTarget", {}).get("reason") == "DeletionByTaintManager")


def end_fault(status: Json, terminated: Json | None) -> Fault | None:
    if status.get("phase") == "Failed" and status.get("reason"):
        return Fault(status["reason"], f"was stopped by its node: {status.get('message', '')}")
    if terminated:
        return _exit_fault(terminated)
    if status.get("phase") not in ("Failed", "Succeeded"):
        return None
    for each in status.get("initContainerStatuses", []):
        if code := each.get("state", {}).get("terminated", {}).get("exitCode"):
            return Fault("InitFailed", f"init container {each['name']} exited with code {code}")
    return Fault("Exited", "ended before Ray's container ran")


def _exit_fault(terminated: Json) -> Fault:
    log, code = _COLOURS.sub("", terminated.get("message", "")), terminated.get("exitCode")
    if terminated.get("reason") == "OOMKilled" and code != 0 and NOT_FOR_MEMORY not in log:
        return Fault("OOMKilled", "ran out of memory. Raise the pod type's memory")
    if verdict := _OF_THE_STORE.search(log):
        return Fault(*verdict.groups())
    lines = [line.strip() for line in log.splitlines() if line.strip(" ^~")]
    said = next((line for line in reversed(lines) if line.startswith(_SCRIPT_PREFIX)), None)
    output = "\n".join([line for line in lines if line != said][-_OUTPUT_LINES:])
    if said:
        cause = said.removeprefix(_SCRIPT_PREFIX)
    elif code in (0, 137):
        cause = "was stopped from outside, as when its liveness probe gets no answer"
    else:
        cause = f"exited with code {code}"
    if "Version mismatch" in log:
        reason = "VersionMismatch"
    elif cause.startswith(NO_PACKAGES):
        reason = PACKAGES_FAILED
    elif cause.startswith("setup command"):
        reason = "SetupFailed"
    elif cause.startswith(("start command", "the start commands")):
        reason = "StartFailed"
    elif said:
        reason = "RayExited"
    else:
        reason, output = ("Stopped", "") if code in (0, 137) else ("Exited", output)
    return Fault(reason, f"{cause}\nLast output:\n{output[-_LONGEST_OUTPUT:]}" if output else cause)
