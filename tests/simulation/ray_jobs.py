"""A STAND-IN for Ray's Jobs API, the entrypoints that it starts, and the head's memory report.

An entrypoint reads `KIND SECONDS CODE`. Its kind says how much memory it takes, after a moment.
"""

import json
from dataclasses import dataclass, replace

from rayhelm.api import run_marks as marks
from rayhelm.api.demand import Shape
from rayhelm.clients.dashboard import DashboardError, RayJob
from simulation.ray import Task

MIB = 2**20
DRIVER_MIB = {"light": 60, "heavy": 340, "huge": 3000}
_RAY_MIB, _SUPERVISOR_MIB, _HEAD_MIB = 700, 80, 2048


@dataclass(eq=False)
class Submitted:
    """What really becomes of a job, whatever Ray's record says."""

    record: RayJob
    session: object
    runtime_env: dict
    was_late: bool
    """Its request was so long on its way that its head may have been closed meanwhile."""
    task: Task | None = None
    node: object = None
    began: float | None = None
    ended: float | None = None
    code: int | None = None
    mib: int = 0
    peak: int = 0

    @property
    def run(self):
        return self.record.metadata.get(marks.RUN)

    @property
    def is_running(self):
        return self.began is not None and self.ended is None


class RayJobs:
    def __init__(self, world):
        self.world = world
        self.all = []
        self.last_kill = 0
        self.heads_report = True

    def of(self, run):
        """Those whose entrypoint has begun."""
        return [each for each in self.all if each.run == run and each.began is not None]

    def submit(self, session, job_id, submission, was_late=False):
        for each in list(session.submitted.values()):
            self._check_on(each)
        if job_id in session.submitted:
            return
        if "refuse" in submission.runtime_env:
            raise DashboardError(400, "Ray's dashboard answered: no such key")
        record = RayJob(job_id, "PENDING", submission.entrypoint, metadata=submission.metadata)
        record = replace(record, submitted=self.world.now, resources=submission.resources)
        job = session.submitted[job_id] = Submitted(
            record, session, submission.runtime_env, was_late
        )
        self.all.append(job)
        session.jobs += 1
        job.task = Task(Shape.of(submission.resources), is_detached=True)
        job.task.on_placed = lambda node: self._placed(job, node)
        if submission.resources:
            session.waiting.append(job.task)
            self.world.ray.place(session)
        else:
            session.head.node.tasks.append(job.task)
            self._placed(job, session.head.node)

    def stop(self, session, job_id):
        """As in Ray, this does nothing to a job that waits for a node."""
        if (job := session.submitted.get(job_id)) and job.is_running:
            self.world.later(self.world.random.uniform(0.1, 3), self._end, job, None, "STOPPED")

    def cancel(self, session, job_id):
        if (job := session.submitted.get(job_id)) and not job.record.is_over:
            self._release(job)
            job.ended = job.began and (job.ended or self.world.now)
            self.world.later(1, self._fail, job)

    def log(self, session, job_id):
        job = session.submitted[job_id]
        if job.node is None or job.node.is_dead:
            raise DashboardError(500, "Ray's dashboard answered: no such file")
        variables = " ".join(job.runtime_env.get("env_vars", {}).values())
        end = "" if job.code is None else f"code {job.code}\n"
        return f"{job_id} began with {variables} {session.head.token}\n{end}".encode()

    def report(self, session):
        if not self.heads_report:
            raise DashboardError(500, "Ray's dashboard answered: no such file")
        drivers = {
            x.record.id: [
                x.mib * MIB * x.is_running,
                x.peak * MIB,
                (x.ended or self.world.now) - x.began,
            ]
            for x in session.submitted.values()
            if x.node is session.head.node and x.began
        }
        used = self._used(session.head.node) * MIB
        report = {"limit": _HEAD_MIB * MIB, "used": used, "lastKill": self.last_kill}
        return json.dumps(report | {"drivers": drivers}).encode()

    def leave(self, pod):
        """Its node has left Ray. Its processes go on for as long as the pod really does."""
        for job in [each for each in self.all if each.node and each.node.pod is pod]:
            self._release(job)
            if job.is_running and pod.has_stopped:
                job.ended = self.world.now
            if not pod.is_head:
                self.world.later(1, self._check_on, job)

    def _placed(self, job, node):
        job.node = node
        self.world.later(self.world.random.uniform(0.3, 1.5), self._begin, job)

    def _begin(self, job):
        if job.task not in job.node.tasks or (job.node.is_frozen and not job.node.pod.machine):
            return
        if not (job.session.head and job.session.head.is_reachable) or job.node.is_frozen:
            self.world.later(1, self._begin, job)
            return
        if "pip" in job.runtime_env:
            self._release(job)
            self._fail(job, "runtime_env setup failed: no such package")
            return
        self.world.checks.job_begins(job)
        job.began = self.world.now
        job.record = replace(job.record, status="RUNNING", node=job.node.id)
        kind, seconds, code = [*job.record.entrypoint.split(), "0", "0"][:3]
        self.world.later(min(float(seconds) / 2, 2), self._grow, job, DRIVER_MIB.get(kind, 1))
        self.world.later(float(seconds), self._end, job, int(code))

    def _grow(self, job, mib):
        job.mib = job.peak = mib
        if job.is_running and job.node.pod.is_head and self._used(job.node) > _HEAD_MIB:
            self.last_kill = self.world.now
            self._end(job, -9)

    def _used(self, node):
        here = (each for each in self.all if each.node is node and each.is_running)
        return _RAY_MIB + sum(_SUPERVISOR_MIB + each.mib for each in here)

    def _end(self, job, code, status=None):
        # On a node that is cut off, it may go on for ever.
        if job.is_running and not job.node.is_frozen:
            job.ended, job.code = self.world.now, code
            self._note_end(job, status or ("FAILED" if code else "SUCCEEDED"))
        elif job.is_running and job.node.pod.machine:
            self.world.later(2, self._end, job, code, status)

    def kill(self, job, message):
        job.ended, job.code = self.world.now, -9
        job.record = replace(job.record, message=message)
        self._note_end(job, "FAILED")

    def _note_end(self, job, status):
        if job.session.head and job.session.head.is_reachable and not job.node.is_frozen:
            self._release(job)
            if not job.record.is_over:
                job.record = replace(job.record, status=status, exit_code=job.code, ended=job.ended)
        elif not job.node.is_dead:
            self.world.later(2, self._note_end, job, status)

    def _check_on(self, job):
        """A head that came back through Redis does this only at the next submission."""
        if job.node and job.node.is_dead and job.session.head:
            self._fail(job)

    def _fail(self, job, message="Job supervisor actor died: The actor died unexpectedly"):
        if not job.record.is_over:
            job.record = replace(job.record, status="FAILED", message=message, ended=self.world.now)

    def _release(self, job):
        if job.task in job.session.waiting:
            job.session.waiting.remove(job.task)
        if job.node and job.task in job.node.tasks:
            job.node.tasks.remove(job.task)
            job.node.idle_since = self.world.now
            self.world.later(0, self.world.ray.place, job.session)
