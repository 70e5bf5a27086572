"""Why an attempt has ended, in plain words."""

import re

from rayhelm.api.run import Attempt
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.in_pod.supervisor.plan import CUT_OFF
from rayhelm.operator.run.decide.progress import NOT_STARTED, STOPPED, SUCCEEDED
from rayhelm.operator.run.decide.seen import Member, Reading, Why

KILLED_CODE = 137
# Of Ray's own code. The cause, such as pip's output, follows it.
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(  .*\n)+")
_KILLED_BY_RAY = re.compile("low on memory|memory pressure|memory usage threshold")
_CAUSE_CHARACTERS = 1200
_KILL_SECONDS = 5


def why_it_ended(job: RayJob, attempt: Attempt, ray: Reading) -> Why:
    if job.status == "SUCCEEDED":
        return Why(SUCCEEDED, "It succeeded.")
    if attempt.reason and job.exit_code is None:
        return Why(attempt.reason, attempt.message or "")
    if job.status == "STOPPED":
        return Why(STOPPED, "It was stopped through Ray.")
    if job.message == CUT_OFF and job.shell_code == KILLED_CODE:
        return Why("CutOff", f"The pod {attempt.pod} ended it, since its node was cut off.")
    if _ran_out_of_memory(job, ray):
        return _out_of_memory(attempt.pod, job.node == ray.head_node)
    if job.shell_code == KILLED_CODE:
        return Why("Killed", "It was killed (exit code 137), as happens when memory runs out.")
    if job.shell_code:
        return Why("ExitCode", f"It failed with exit code {job.shell_code}.")
    cause = _TRACEBACK.sub("", job.message).strip(". \n")[-_CAUSE_CHARACTERS:]
    if job.message.startswith("runtime_env setup failed"):
        return Why("PackagesFailed", f"Its packages or its folder could not be set up:\n{cause}")
    if not job.node:
        return Why(NOT_STARTED, f"Ray could not start it:\n{cause}")
    if not has_lost_its_node(job, ray):
        return Why("RayFailed", f"Ray lost it:\n{cause}")
    if ray.head.name != attempt.head and attempt.pod in (None, attempt.head):
        return Why("HeadLost", f"It was lost with the head {attempt.head}.")
    return Why("WorkerLost", f"It was lost with the worker {attempt.pod}, on which it ran.")


def why_head_was_lost(attempt: Attempt, member: Member | None) -> Why:
    if attempt.reason:
        return Why(attempt.reason, attempt.message or "")
    lost = f"It was lost with the head {attempt.head}"
    if member is None:
        return Why("HeadLost", f"{lost}, whose cluster was deleted.")
    if member.cluster and member.cluster.spec.suspend:
        return Why("HeadLost", f"{lost}, whose cluster was suspended.")
    failure = member.view.head_failure
    if failure is None or failure.pod != attempt.head:
        return Why("HeadLost", f"{lost}.")
    if failure.reason == "OOMKilled":
        return _out_of_memory(attempt.head, is_head=True)
    return Why("HeadLost", f"{lost}: {failure.message}")


def has_lost_its_node(job: RayJob, ray: Reading) -> bool:
    """Then nobody has seen its processes end."""
    node = ray.nodes.get(job.node or "")
    has_vanished = job.status == "FAILED" and job.exit_code is None and bool(job.node)
    return has_vanished and (node is None or node.status is RayNodeStatus.DEAD)


def _ran_out_of_memory(job: RayJob, ray: Reading) -> bool:
    if job.exit_code is None and _KILLED_BY_RAY.search(job.message):
        return True
    is_sudden = job.node == ray.head_node and job.shell_code in (None, KILLED_CODE)
    last_kill = ray.memory.last_kill if ray.memory else 0
    return is_sudden and abs(last_kill - (job.ended or 0)) < _KILL_SECONDS


def _out_of_memory(pod: str | None, is_head: bool) -> Why:
    if not is_head:
        return Why("OutOfMemory", f"It ran out of memory on {pod}. Raise that pod type's memory.")
    fix = "Raise the head's memory, or give the run entrypointResources, so that a worker takes it."
    return Why("OutOfMemory", f"It ran out of memory on the head. {fix}")
