"""A Job's pod shows its run, and ends as that does. It has no say in what runs."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import urllib3

from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard import Dashboard
from rayhelm.errors import RayhelmError
from rayhelm.jobs.follow import Follower
from rayhelm.jobs.log import Dashboards
from rayhelm.jobs.news import LAST_LOG_SECONDS, News
from rayhelm.jobs.output import Output

# A log that lacks this line has lost its beginning.
OPENING = "This pod follows the run"

# The Job's podFailurePolicy answers these with another pod.
_ASK_FOR_ANOTHER_POD = (137, 143, 255)
# Kubernetes keeps 4096 bytes of a termination message, and JSON may write a character as twelve.
_REASON_CHARACTERS = 300
_POLL_SECONDS = 0.05
_PROBE_SECONDS = 5


def follow(source: Iterable[News], dashboards: Dashboards, output: Output, report: Path) -> int:
    """Returns the pod's exit code, and writes how the run ended as JSON to `report`."""
    output.say(f"{OPENING} of its Job.")
    news = Follower(dashboards, output).follow(source)
    result = {
        "state": news.state,
        "exitCode": news.exit_code,
        "attempts": news.status.get("tries", 0),
        "reason": news.message[:_REASON_CHARACTERS],
    }
    report.write_text(json.dumps(result))
    return 1 if news.exit_code in _ASK_FOR_ANOTHER_POD else int(news.status["exitCode"])


def news_in(path: Path) -> Iterator[News]:
    """The operator annotates the pod, and the kubelet replaces this file whole."""
    while True:
        if text := path.read_bytes():
            said = json.loads(text)
            status = said["status"]
            is_late = time.time() > (seconds_of(status.get("ended")) or 0) + LAST_LOG_SECONDS
            yield News(said["name"], said["uid"], status, bool(status.get("log")) or is_late)
        time.sleep(_POLL_SECONDS)


def when_awake(address: str, token: Callable[[], str | None]) -> Dashboards:
    """A sleeping cluster's waker takes any request for work, except a health check."""
    dashboard, pool = Dashboard(address, token), urllib3.PoolManager()

    def dashboards(_cluster: str) -> Dashboard:
        try:
            url = f"{address}/api/gcs_healthz"
            answer = pool.urlopen("GET", url, retries=False, timeout=_PROBE_SECONDS)
        except (urllib3.exceptions.HTTPError, OSError) as cause:
            raise RayhelmError("Ray's dashboard does not answer.") from cause
        if not answer.data:  # Ray's answer has a text, and the waker's has none.
            raise RayhelmError("The cluster is asleep.")
        return dashboard

    return dashboards
