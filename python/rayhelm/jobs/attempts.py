"""A run's attempts, one after the other, across the loss of its pod or of the head.

All that a later pod needs is in Ray's records. Attempts take the next id of the job's series, and
Ray starts one job for an id, so of two pods that saw the same records only one can submit.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from rayhelm.clients.dashboard import Dashboard, RayJob, Submission
from rayhelm.jobs import names
from rayhelm.jobs.definition import Definition
from rayhelm.jobs.follow import LOST, Outcome, follow, outcome_of
from rayhelm.jobs.link import Link
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.stoppers import Timers, stop

# A deleted Ray pod has 30 seconds to end, and its processes may use them all.
_VANISH_SECONDS = 35
_MOST_BACKOFF_SECONDS = 60
_ABANDONED = Outcome("Failed", 1, "was stopped because no pod followed it for too long")


@dataclass(frozen=True)
class Pod:
    """What Kubernetes tells a Job's pod."""

    job_name: str
    job_uid: str
    earlier: int = 0
    """How many of the Job's pods have failed. One that a suspension removed has not."""
    earlier_at_work: int = 0
    """How many of those may have submitted something."""


@dataclass
class _Sent:
    """A submission that may have started something."""

    place: int
    session: str | None
    answered: bool = False


class Attempts:
    def __init__(
        self, link: Link, definition: Definition, pod: Pod, write: Callable[[bytes], object]
    ) -> None:
        self._link = link
        self._definition = definition
        self._pod = pod
        self._write = write
        self._logs: dict[tuple[str, float], LogCopy] = {}
        self._suspended_id = ""
        self.began = time.time()
        self.number = 1
        self.job_id: str | None = None
        """The latest attempt, from the moment that it may exist."""

    def run(self) -> Outcome:
        outcome = self._take_over() or self._attempt()
        while outcome.state == "Failed" and self.number <= self._definition.retries:
            self._link.say(f"Attempt {self.number} {outcome.reason}.")
            backoff = min(2 ** (self.number - 1), _MOST_BACKOFF_SECONDS)
            self._link.pause(_VANISH_SECONDS if outcome.vanished else backoff)
            self.number += 1
            outcome = self._attempt()
        return outcome

    def log_of(self, job: RayJob) -> LogCopy:
        """A new head may give an id to another job, so the time counts too."""
        fresh = LogCopy(self._link.dashboard, self._write)
        return self._logs.setdefault((job.id, job.submitted), fresh)

    def _take_over(self) -> Outcome | None:
        """The outcome of the attempt that an earlier pod left, if there is one."""
        job = self._latest_own(self._series())
        if job is None:
            if not self._pod.earlier_at_work:
                return None
            # To run twice is worse than not to run.
            self._link.say("An earlier pod may have started the job, and this head knows nothing.")
            self.number = self._pod.earlier_at_work
            return LOST
        self.job_id, self.number = job.id, _number_of(job)
        timer = Timers(self._link, job.id).that_ended(job)
        if timer and timer.metadata[names.EARLIER_PODS] == str(self._pod.earlier):
            self._link.say(f"The Job was suspended, so attempt {self.number} begins again.")
            self._suspended_id = job.id
            return None
        self.began = float(job.metadata[names.RUN_BEGAN])
        self._link.say(f"Attached to attempt {self.number}, Ray job {job.id}.")
        self._link.remind(job)
        return self._follow(job)

    def _attempt(self) -> Outcome:
        awaited: set[str] = set()
        sent: _Sent | None = None
        while True:
            series = self._series()
            own = self._latest_own(series)
            if own and own.id != self._suspended_id and _number_of(own) >= self.number:
                self.job_id, self.number = own.id, _number_of(own)
                self._link.say(f"Attempt {self.number} is Ray job {own.id}.")
                return self._follow(own)
            if sent and sent.place not in series:
                session = self._link.call(lambda dashboard: dashboard.session())
                if sent.answered or sent.session != session:
                    return LOST
            sent = None
            if rivals := self._rivals(series):
                for rival in rivals:
                    if rival.id not in awaited:
                        awaited.add(rival.id)
                        self._make_way(rival)
                self._link.pause(1)
            else:
                sent = self._submit(max(series, default=0) + 1)

    def _submit(self, place: int) -> _Sent | None:
        """Sends at most one request: after an outage another place may be the next."""
        outages, package = self._link.outages, self._definition.package
        sent = None

        def request(dashboard: Dashboard) -> None:
            nonlocal sent
            if self._link.outages != outages:
                return
            submission = self._submission()
            submission = package.send(dashboard, submission) if package else submission
            session = dashboard.session()
            self._link.check()
            self.job_id = f"{self._definition.series}-{place}"
            sent = _Sent(place, session)
            dashboard.submit(self.job_id, submission)
            sent.answered = True

        self._link.call(request)
        return sent

    def _submission(self) -> Submission:
        own = {
            names.RUN: self._pod.job_name,
            names.RUN_UID: self._pod.job_uid,
            names.RUN_BEGAN: str(self.began),
            names.ATTEMPT: str(self.number),
            names.DEFINITION: self._definition.digest,
        }
        submission = self._definition.submission
        return replace(submission, metadata={**submission.metadata, **own})

    def _follow(self, job: RayJob) -> Outcome:
        timers = Timers(self._link, job.id)
        ended = follow(self._link, job, self.log_of(job), lambda _: timers.cancel())
        if ended and timers.that_ended(ended):
            self._link.check()  # a timer also keeps the run's deadline
            return _ABANDONED
        return outcome_of(self._link, ended)

    def _rivals(self, series: dict[int, RayJob]) -> list[RayJob]:
        """Kubernetes does not count a run that was started by hand, or whose Job has gone."""
        if self._definition.concurrency_policy == "Allow":
            return []
        return [job for job in series.values() if not job.is_over]

    def _make_way(self, rival: RayJob) -> None:
        self._link.remind(rival)
        digest = self._definition.digest
        outdated = digest and rival.metadata.get(names.DEFINITION) != digest
        run = rival.metadata.get(names.RUN, rival.id)
        if outdated or self._definition.concurrency_policy == "Replace":
            self._link.say(f"Stopping the run {run}, which this one replaces.")
            stop(self._link, rival.id)
        else:
            self._link.say(f"Waiting for the run {run} to end.")

    def _series(self) -> dict[int, RayJob]:
        found = {}
        for job in self._link.call(lambda dashboard: dashboard.jobs()):
            series, _, number = job.id.rpartition("-")
            if series == self._definition.series and number.isdecimal():
                found[int(number)] = job
        return found

    def _latest_own(self, series: dict[int, RayJob]) -> RayJob | None:
        uid = self._pod.job_uid
        own = [number for number, job in series.items() if job.metadata.get(names.RUN_UID) == uid]
        return series[max(own)] if own else None


def _number_of(attempt: RayJob) -> int:
    return int(attempt.metadata[names.ATTEMPT])
