"""The program of a Job's pod. templates/jobs/ provides its files and its environment."""

import json
import os
import signal
import sys
from pathlib import Path

_FOLDER = Path("/etc/rayhelm")
_NEWS = _FOLDER / "run/news.json"


def main() -> int:
    # First of all, because a container's first process never hears of a signal it does not handle.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))

    from rayhelm.jobs import pod
    from rayhelm.jobs.output import Output
    from rayhelm.jobs.ray_news import news_from_ray

    dashboards = pod.when_awake((_FOLDER / "job/address").read_text(), _token)
    if _NEWS.exists():
        source = pod.news_in(_NEWS)
    else:
        retries = int(json.loads((_FOLDER / "job/job.json").read_bytes()).get("retries", 0))
        name, uid = os.environ["RAYHELM_JOB"], os.environ["RAYHELM_JOB_UID"]
        source = news_from_ray(dashboards, name, uid, retries)
    output = Output(sys.stdout.buffer, sys.stdout.buffer)
    return pod.follow(source, dashboards, output, Path("/dev/termination-log"))


def _token() -> str | None:
    path = _FOLDER / "token/token"
    return path.read_text().strip() if path.exists() else None


if __name__ == "__main__":
    sys.exit(main())
