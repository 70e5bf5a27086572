"""The real start script as the first process of a PID namespace, with a stand-in for Ray.

The namespace keeps the supervisor from seeing, and signalling, any real Ray on this machine.
"""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from rayhelm.manifests.script import script_for, supervisor_plan
from rayhelm.validation.check import check_cluster
from support.shell import wait_until

UNSHARE = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", "--kill-child"]
PYTHON = os.path.realpath(sys.executable)


class Pod:
    def __init__(self, home, gcs, agent):
        self.home, self.gcs, self.agent = home, gcs, agent
        self.environment = {
            "HOME": str(home),
            "PATH": f"{home}/bin:/usr/bin:/bin",
            "PYTHONPATH": str(home),
            "TMPDIR": str(home),
            "RAY_HEAD_IP": "127.0.0.1",
        }
        self._unshare = None
        self.write("bin/python3", "").unlink()
        (home / "bin/python3").symlink_to(PYTHON)
        self.write("bin/ray", f"#!{PYTHON}\nfrom ray.scripts.scripts import main\nmain()\n")
        self.write("ray/__init__.py", "from ray._version import version as __version__")
        self.write("ray/_version.py", 'version = "2.61.0"')
        self.write("ray/serve/scripts.py", "")
        self.write("ray/_private/ray_constants.py", "")
        names = "get_node = _build_python_executable_command_memory_profileable"
        self.write("ray/_private/services.py", f"{names} = None")
        self.write("ray/_private/node.py", "from ray.scripts.scripts import Node")
        self.write(
            "ray/scripts/scripts.py", Path(__file__).with_name("stand_in_ray.py").read_text()
        )

    def write(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def start(self, *arguments, head=False, setup=(), start=(), mains=(), **changes):
        role = "head" if head else "worker"
        spec = {"podDefaults": {"setupCommands": list(setup)}, f"{role}StartRayCommands": [*start]}
        cluster = check_cluster("demo", spec)[0]
        plan = supervisor_plan(cluster, cluster.head if head else cluster.workers["rayWorkerType"])
        local = {
            "gcs_port": self.gcs.getsockname()[1],
            "agent_http_port": self.agent.getsockname()[1],
            "runtime_env_port": None,
            "builds_program": None,
            "started_file": f"{self.home}/started",
            "busy_file": f"{self.home}/busy",
        }
        script = self.write("start.sh", script_for(plan._replace(**local | changes), *mains))
        with (self.home / "output").open("w") as output:
            words = [shutil.which(UNSHARE[0]), *UNSHARE[1:], "bash", script, *arguments]
            self._unshare = subprocess.Popen(words, env=self.environment, cwd="/", stdout=output)
        return self

    @property
    def supervisor(self):
        return psutil.Process(self._unshare.pid).children()[0]

    @property
    def lines(self):
        return (self.home / "output").read_text().splitlines()

    @property
    def is_running(self):
        return self._unshare.poll() is None

    def find(self, name):
        """The first process that has a word ending in that name."""
        for process in psutil.Process(self._unshare.pid).children(recursive=True):
            with suppress(psutil.Error):
                if any(word.endswith(name) for word in process.cmdline()):
                    return process
        return None

    def wait(self, condition):
        return wait_until(condition, "the pod's next step", timeout=30, interval=0.02)

    def wait_for(self, text):
        return self.wait(lambda: next((line for line in self.lines if text in line), None))

    def exit_code(self):
        return self._unshare.wait(30)

    def kill(self):
        if self._unshare:
            self._unshare.kill()
            self._unshare.wait()
            print(*self.lines, sep="\n")


@pytest.fixture
def pod(tmp_path):
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs Linux, and the right to make a PID namespace")
    with ExitStack() as stack:
        gcs = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        agent = stack.enter_context(socket.socket())
        agent.bind(("127.0.0.1", 0))
        stack.callback((pod := Pod(tmp_path, gcs, agent)).kill)
        yield pod
