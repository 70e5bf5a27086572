"""Jobs on the head that stop another job, where a call to Ray's API will not do.

The API cannot stop a job that waits for a node. And a pod that is told to end cannot see whether
it is evicted or its Job is deleted, so it leaves a *timer*, which the next pod cancels.
"""

import math
import shlex
import time

from rayhelm.clients.dashboard import RayJob, Submission
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.link import Link

# It runs in the user's image, on any Python that Ray does. A supervisor that has found no node
# does not answer, and killing it withdraws its demand.
_SCRIPT = """\
import sys, time
time.sleep(float(sys.argv[2]))
import ray
ray.init()
name = "_ray_internal_job_actor_" + sys.argv[1]
try:
    actor = ray.get_actor(name, "SUPERVISOR_ACTOR_RAY_NAMESPACE")
except ValueError:
    sys.exit()
if not ray.wait([actor.stop.remote()], timeout=3)[0]:
    ray.kill(actor)
"""


def stop(link: Link, job_id: str) -> None:
    """Returns before the job has ended. It also catches a submission that is still on its way."""
    job = link.job(job_id)
    if job is None or job.status == "PENDING":
        link.submit(f"{job_id}-stop", _stopper(job_id, 0, {}))
    elif not job.is_over:
        link.stop(job_id)


def stop_and_wait(link: Link, job_id: str, patience_seconds: float = math.inf) -> None:
    stop(link, job_id)
    deadline = time.monotonic() + patience_seconds
    while (job := link.job(job_id)) and not job.is_over:
        if time.monotonic() >= deadline:
            raise UserError(f"Ray was told to stop {job_id}, which has not ended yet.")
        link.pause(0.25)


def was_stopped(link: Link, job: RayJob) -> bool:
    """To Ray, a job that was stopped before it started has failed."""
    return job.status == "STOPPED" or (job.exit_code is None and bool(link.job(f"{job.id}-stop")))


class Timers:
    """Those of one job, numbered from 1: each of its pods may have left one."""

    def __init__(self, link: Link, job_id: str) -> None:
        self._link = link
        self._job_id = job_id
        self._ended = 0

    def start(self, seconds: float, earlier_pods: int) -> None:
        stopper = _stopper(self._job_id, seconds, {names.EARLIER_PODS: str(earlier_pods)})
        self._link.submit(self._id(len(self._after(0)) + 1), stopper)

    def cancel(self) -> None:
        """Call it again and again: a pod on a node that was cut off can leave its timer late."""
        for timer in self._after(self._ended):
            if not timer.is_over:
                self._link.stop(timer.id)
            elif timer.id == self._id(self._ended + 1):
                self._ended += 1

    def that_ended(self, job: RayJob) -> RayJob | None:
        """The timer that ran out and stopped this job, if one did."""
        if job.ended is None or job.exit_code is not None:
            return None
        for timer in self._after(0):
            due = timer.submitted + float(timer.metadata[names.DELAY])
            if timer.status in ("RUNNING", "SUCCEEDED") and due <= job.ended:
                return timer
        return None

    def _after(self, count: int) -> list[RayJob]:
        found: list[RayJob] = []
        while timer := self._link.job(self._id(count + len(found) + 1)):
            found.append(timer)
        return found

    def _id(self, number: int) -> str:
        return f"{self._job_id}-timer-{number}"


def _stopper(job_id: str, seconds: float, metadata: dict[str, str]) -> Submission:
    delay = f"{seconds:.0f}"
    command = shlex.join(["python", "-c", _SCRIPT, job_id, delay])
    return Submission(command, metadata={names.STOPS: job_id, names.DELAY: delay, **metadata})
