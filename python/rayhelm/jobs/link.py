"""Calls to a dashboard that may be starting, restarting or out of reach."""

import time
from collections.abc import Callable
from typing import TypeVar

from rayhelm.clients.dashboard import Dashboard, DashboardError, RayJob, Submission

T = TypeVar("T")
WAITING = "Waiting for the cluster."
_SLICE_SECONDS = 0.25
# Ray will say the same to the same request.
_FINAL = (400, 413)


class Link:
    """`check` runs all through every wait, and ends it by raising."""

    def __init__(
        self, dashboard: Dashboard, say: Callable[[str], object], check: Callable[[], object]
    ) -> None:
        self.dashboard = dashboard
        self.say = say
        self.check = check
        self.outages = 0
        self.trouble = ""
        """Why the latest call has not succeeded, until it does."""

    def call(self, request: Callable[[Dashboard], T]) -> T:
        """Repeats the request until it succeeds, so it must be safe to repeat."""
        began = time.monotonic()
        while True:
            try:
                answer = request(self.dashboard)
            except DashboardError as error:
                if error.status in _FINAL:
                    raise
                self.note_failure(error, time.monotonic() - began)
                self.outages += 1
                if str(error) != self.trouble:
                    self.trouble = str(error)
                    self.say(f"{self.trouble} {WAITING}")
                self.pause(_SLICE_SECONDS)
                continue
            if self.trouble:
                self.trouble = ""
                self.say("The cluster answers.")
            return answer

    def note_failure(self, error: DashboardError, seconds: float) -> None:
        """A link that gives up raises here. A Job's pod does not: its run is still to be made."""

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.check()
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _SLICE_SECONDS))
            self.check()

    def job(self, job_id: str) -> RayJob | None:
        return self.call(lambda dashboard: dashboard.job(job_id))

    def submit(self, job_id: str, submission: Submission) -> None:
        self.call(lambda dashboard: dashboard.submit(job_id, submission))

    def stop(self, job_id: str) -> None:
        self.call(lambda dashboard: dashboard.stop(job_id))

    def remind(self, job: RayJob) -> None:
        """A head that came back through Redis shows a dead job as running until the next submit.

        This one starts nothing, because the id is taken.
        """
        self.submit(job.id, Submission("true"))
