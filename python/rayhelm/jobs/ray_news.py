"""News from Ray alone, for the pod of a one-off Job whose template is older than RayRuns."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rayhelm.api.run_marks import ATTEMPT, RUN_UID
from rayhelm.api.times import timestamp
from rayhelm.clients.dashboard import RayJob
from rayhelm.errors import RayhelmError
from rayhelm.jobs.log import Dashboards
from rayhelm.jobs.news import News

_POLL_SECONDS = 1
# A suspension stops an attempt too. The pod of the resumed Job gives the next this long to come.
_RESUMING_SECONDS = 120


def news_from_ray(dashboards: Dashboards, name: str, uid: str, retries: int) -> Iterator[News]:
    seen: dict[int, RayJob] = {}
    stop_counts_from = time.monotonic() + _RESUMING_SECONDS
    while True:
        with suppress(RayhelmError):
            own = [job for job in dashboards("").jobs() if job.metadata.get(RUN_UID) == uid]
            seen = {number: _as_lost(job) for number, job in seen.items()}
            seen |= {int(job.metadata[ATTEMPT]): job for job in own}
        if seen:
            last = seen[max(seen)]
            if not last.is_over:
                stop_counts_from = 0
            tries = max(seen) - sum(seen[n].status == "STOPPED" for n in seen if n < max(seen))
            attempts = [_attempt(seen[number]) for number in sorted(seen)]
            status: dict[str, Any] = {
                "attempts": attempts,
                "earlierAttempts": max(seen) - len(seen),
                "tries": tries,
            }
            if last.status == "SUCCEEDED":
                status |= {"state": "Succeeded", "exitCode": 0}
            elif last.status == "FAILED" and tries > retries:
                status |= {"state": "Failed", "exitCode": last.shell_code or 1}
                status["message"] = attempts[-1]["message"]
            elif last.status == "STOPPED" and time.monotonic() >= stop_counts_from:
                status |= {"state": "Stopped", "exitCode": 130}
            yield News(name, uid, status, has_last_log=True)
        time.sleep(_POLL_SECONDS)


def _as_lost(job: RayJob) -> RayJob:
    """What has become of a job, should Ray no longer list it."""
    return job if job.is_over else replace(job, status="FAILED", message="Its head was lost.")


def _attempt(job: RayJob) -> dict[str, Any]:
    return {
        "id": job.id,
        "started": job.node and timestamp(job.submitted),
        "ended": timestamp(job.ended or job.submitted) if job.is_over else None,
        "message": f"Its exit code was {job.shell_code}." if job.shell_code else job.message,
    }
