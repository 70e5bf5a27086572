"""Follows one job in Ray to its end."""

import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from rayhelm.clients.dashboard import DashboardError, RayJob
from rayhelm.jobs.link import Link
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.stoppers import was_stopped

State = Literal["Succeeded", "Failed", "Stopped", "TimedOut"]
_CHORE_SECONDS = 2.0
# Of Ray's own code. The cause, such as pip's output, follows it.
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(  .*\n)+")


@dataclass(frozen=True)
class Outcome:
    state: State
    exit_code: int
    reason: str
    """Completes a sentence about the job."""
    vanished: bool = False
    """Its node or its head was lost, so nobody has seen its processes end."""


LOST = Outcome("Failed", 1, "was lost with the head", vanished=True)
STOPPED = Outcome("Stopped", 130, "was stopped")


def follow(
    link: Link,
    job: RayJob,
    log: LogCopy,
    chore: Callable[[RayJob], object] = lambda _: None,
) -> RayJob | None:
    """Copies the log and returns the job's last record, or None if the head has forgotten it.

    `chore` runs every few seconds until then.
    """
    began = next_chore = time.monotonic()
    outages, streaming = link.outages, False
    with closing(log):
        while not job.is_over:
            if link.outages != outages:
                link.remind(job)
                outages, streaming = link.outages, False
            if job.node and not streaming:
                log.stream(job)
                streaming = True
            if time.monotonic() >= next_chore:
                chore(job)
                next_chore = time.monotonic() + _CHORE_SECONDS
            link.pause(0.2 if time.monotonic() - began < 60 else 1)
            latest = link.job(job.id)
            # A new head may have given the id to another job.
            if latest is None or latest.submitted != job.submitted:
                return None
            job = latest
        finish_log(link, job, log)
    return job


def finish_log(link: Link, job: RayJob | None, log: LogCopy) -> None:
    try:
        if job and job.node:
            log.finish(job)
    except DashboardError as error:
        link.say(f"The log may lack its end. {error}")


def outcome_of(link: Link, job: RayJob | None) -> Outcome:
    if job is None:
        return LOST
    if job.status == "SUCCEEDED":
        return Outcome("Succeeded", 0, "succeeded")
    if was_stopped(link, job):
        return STOPPED
    if code := job.shell_code:
        return Outcome("Failed", code, f"failed with exit code {code}")
    cause = _TRACEBACK.sub("", job.message).rstrip(". \n")
    return Outcome("Failed", 1, f"failed: {cause}", vanished=bool(job.node))
