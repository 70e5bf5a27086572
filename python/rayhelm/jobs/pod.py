"""The life of a Job's pod: its deadline, its being told to end, and its exit code."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rayhelm.clients.dashboard import Dashboard, RayJob
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.attempts import Attempts, Pod
from rayhelm.jobs.definition import Definition
from rayhelm.jobs.follow import Outcome, finish_log
from rayhelm.jobs.link import Link
from rayhelm.jobs.output import Output
from rayhelm.jobs.stoppers import Timers, stop_and_wait

# The Job's podFailurePolicy answers these two with another pod, and any other with its own end.
LEFT_AT_WORK = 137  # also what SIGKILL gives
LEFT_IDLE = 143

# A log that lacks this line has lost its beginning.
OPENING = "This pod follows the run"

_TIMED_OUT = Outcome("TimedOut", 124, "was stopped at its timeout")
# Within the pod's 30 seconds of grace.
_PARTING_SECONDS = 10
_STOPPING_SECONDS = 120
# Kubernetes keeps 4096 bytes of a termination message, and JSON may write a character as twelve.
_REASON_CHARACTERS = 300


class _ToldToEnd(Exception):
    pass


class _OutOfTime(Exception):
    pass


@dataclass(eq=False)
class PodRun:
    dashboard: Dashboard
    definition: Definition
    pod: Pod
    output: Output
    told_to_end: Callable[[], bool]

    def __post_init__(self) -> None:
        self._link = Link(self.dashboard, self.output.say, self._check)
        self._attempts = Attempts(self._link, self.definition, self.pod, self.output.write)

    def run(self, report: Path) -> int:
        """Returns the pod's exit code, and writes how the run ended as JSON to `report`."""
        self._link.say(f"{OPENING} {self.pod.job_name}.")
        try:
            outcome = self._attempts.run()
        except _ToldToEnd:
            self._leave_timer()
            return LEFT_AT_WORK if self._attempts.job_id else LEFT_IDLE
        except _OutOfTime:
            outcome = self._time_out()
        except UserError as error:
            outcome = Outcome("Failed", 1, f"was refused. {error}".rstrip("."))
        except Exception:
            self._leave_timer()
            raise
        self._link.say(f"The job {outcome.reason}.")
        result = {
            "state": outcome.state,
            "exitCode": outcome.exit_code,
            "attempts": self._attempts.number,
            "reason": outcome.reason[:_REASON_CHARACTERS],
        }
        report.write_text(json.dumps(result))
        return 1 if outcome.exit_code in (LEFT_AT_WORK, LEFT_IDLE) else outcome.exit_code

    def _seconds_left(self) -> float:
        timeout = self.definition.timeout_seconds
        return float("inf") if timeout is None else self._attempts.began + timeout - time.time()

    def _check(self) -> None:
        if self._seconds_left() <= 0:
            raise _OutOfTime
        if self.told_to_end():
            raise _ToldToEnd

    def _leave_timer(self) -> None:
        if not (job_id := self._attempts.job_id):
            return
        # The Job controller waits this long before it makes the next pod.
        backoff = min(10 * 2**self.pod.earlier, 600)
        seconds = max(min(backoff + self.definition.reattach_seconds, self._seconds_left()), 0)
        link = self._link_for(_PARTING_SECONDS)
        try:
            if self._is_running(link, job_id):
                Timers(link, job_id).start(seconds, self.pod.earlier)
                link.say(f"Leaving. {job_id} stops in {seconds:.0f} s unless another pod attaches.")
        except _OutOfTime:
            link.say(f"Leaving, with no timer to stop {job_id}, which may go on. {link.trouble}")

    def _time_out(self) -> Outcome:
        if not (job_id := self._attempts.job_id):
            if not self._link.trouble:
                return _TIMED_OUT
            return _timed_out("while it waited for the cluster", self._link.trouble)
        link = self._link_for(_STOPPING_SECONDS)
        try:
            if self._is_running(link, job_id):
                stop_and_wait(link, job_id)
            if job := self._own(link, job_id):
                finish_log(link, job, self._attempts.log_of(job))
        except _OutOfTime:
            return _timed_out(f"and Ray has not confirmed the end of {job_id}", link.trouble)
        return _TIMED_OUT

    def _is_running(self, link: Link, job_id: str) -> bool:
        job = self._own(link, job_id)
        return bool(job and not job.is_over)

    def _own(self, link: Link, job_id: str) -> RayJob | None:
        job = link.job(job_id)
        return job if job and job.metadata.get(names.RUN_UID) == self.pod.job_uid else None

    def _link_for(self, seconds: float) -> Link:
        end = time.monotonic() + seconds

        def check() -> None:
            if time.monotonic() > end:
                raise _OutOfTime

        return Link(self.dashboard, self.output.say, check)


def _timed_out(how: str, cause: str) -> Outcome:
    return replace(_TIMED_OUT, reason=f"timed out {how}. {cause}".rstrip(". "))
