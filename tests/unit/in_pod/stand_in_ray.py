"""A stand-in for `ray.scripts.scripts`. Its processes have Ray's names and flags, and only wait."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

try:
    import ray.serve.scripts  # noqa: F401

    WAY = "plain"
except ImportError:
    if "NEEDS_SERVE" in os.environ:
        raise
    WAY = "quick"

PACKAGE = Path(__file__).parents[1]
SESSION = Path.home() / "own-temp-dir"


def daemon(name, *words, **options):
    if not (program := PACKAGE / "core/src" / name).exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        program.symlink_to(shutil.which("bash"))
    # On a pipe that it holds open itself.
    ends = os.pipe()
    words = [program, "-c", f"read -u {ends[0]}", *words]
    subprocess.Popen(words, pass_fds=ends, **options)


class Node:
    def start_api_server(self, *, logs):
        if "NO_DASHBOARD" in os.environ:
            raise RuntimeError("Failed to start a dashboard.")
        with (logs / "dashboard.err").open("w") as log:
            own = {"cwd": SESSION, "env": {"OWN": "a b"}, "stderr": log}
            daemon("python", "/x/ray/dashboard/dashboard.py", "--port-retries=50", **own)
        daemon("python", "ray-dashboard-JobHead")


def start():
    (logs := SESSION / "logs").mkdir(parents=True, exist_ok=True)
    if "--head" in sys.argv:
        daemon("gcs_server", f"--log_dir={logs}")
        Node().start_api_server(logs=logs)
    daemon("python", "/x/ray/dashboard/agent.py")
    daemon("python", "/x/ray/_private/workers/default_worker.py")
    flags = [f"--log_dir={logs}", f"--session_dir={SESSION}", "--cluster-id=c0ffee"]
    flags += [] if "IS_OLD" in os.environ else ["--node_id=abc"]
    daemon("raylet", *flags, f"--python_worker_command={sys.executable} setup_worker.py")


def main():
    if sys.argv[1] == "start":
        start()
    print(WAY, "ray", *sys.argv[1:])
    sys.exit(0)  # As click does.


if __name__ == "__main__":
    main()
