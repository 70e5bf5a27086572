"""The program of a Job's pod. templates/jobs/ provides its files and its environment."""

import os
import signal
import sys
from pathlib import Path

_FOLDER = Path("/etc/rayhelm")


def main() -> int:
    # First of all, because a container's first process never hears of a signal it does not handle.
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))

    from rayhelm.clients.dashboard import Dashboard
    from rayhelm.jobs.attempts import Pod
    from rayhelm.jobs.definition import Definition
    from rayhelm.jobs.output import Output
    from rayhelm.jobs.pod import PodRun

    idle, at_work = (int(os.environ[f"RAYHELM_PODS_{each}"] or 0) for each in ("IDLE", "AT_WORK"))
    pod = Pod(os.environ["RAYHELM_JOB"], os.environ["RAYHELM_JOB_UID"], idle + at_work, at_work)
    definition = Definition.read((_FOLDER / "job/job.json").read_text("utf-8"), _FOLDER / "files")
    dashboard = Dashboard((_FOLDER / "job/address").read_text(), _token)
    output = Output(sys.stdout.buffer, sys.stdout.buffer)
    run = PodRun(dashboard, definition, pod, output, lambda: bool(signals))
    return run.run(Path("/dev/termination-log"))


def _token() -> str | None:
    path = _FOLDER / "token/token"
    return path.read_text().strip() if path.exists() else None


if __name__ == "__main__":
    sys.exit(main())
