"""Kubernetes in private Linux namespaces, for machines with no Docker engine.

The control plane and each node is a *machine*: a script of ci/sandbox that is the first process of
its own namespaces. The nodes' lie within the control plane's, so ending that ends everything.
"""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from rayhelm_ci import cgroups, tools
from rayhelm_ci.common import CI, CLUSTER_DIR, ScriptError, digest, run, tool_environment

STATE = CLUSTER_DIR / "state"
DEBIAN_PACKAGES = [
    "busybox-static",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "iproute2",
    "iptables",
    "procps",
]
START_SECONDS = 240
_BLOBS = "io.containerd.content.v1.content/blobs"
_UNSHARE = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--mount-proc"]


@dataclass(frozen=True)
class Machine:
    folder: Path

    @property
    def pid(self) -> int | None:
        """Of its first process."""
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            pid, created = (self.folder / "pid").read_text().split()
            process = psutil.Process(int(pid))
            # After a reboot the number may be some other process's.
            is_same = abs(process.create_time() - float(created)) < 5
            return process.pid if is_same and process.status() != psutil.STATUS_ZOMBIE else None
        return None

    def boot(self, enter: list[str], script: list[str], groups: list[Path]) -> None:
        (self.folder / "ready").unlink(missing_ok=True)
        with (self.folder / "boot.log").open("a") as log:
            parent = subprocess.Popen(
                [*cgroups.joining(groups), *enter, *_UNSHARE, "--fork", "--kill-child", *script],
                cwd=STATE,
                env={"PATH": tool_environment()["PATH"]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while not (self.pid and (self.folder / "ready").exists()):
            if parent.poll() is not None or time.monotonic() > deadline:
                tail = run("tail", "--lines=8", *sorted(self.folder.glob("*.log")))
                raise ScriptError(f"The cluster did not start. Its logs end:\n{tail}")
            self._note_first_process(psutil.Process(parent.pid))
            time.sleep(0.1)

    def kill(self) -> None:
        if sys.platform == "linux" and (pid := self.pid):
            process = os.pidfd_open(pid)
            signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [], 60)
            os.close(process)

    def _note_first_process(self, parent: psutil.Process) -> None:
        with contextlib.suppress(psutil.Error):
            for each in () if self.pid else (parent, *parent.children(recursive=True)):
                if each.name() == "unshare" and (children := each.children()):
                    first = children[0]
                    (self.folder / "pid").write_text(f"{first.pid} {first.create_time()}")
                    return


_CONTROL_PLANE = Machine(STATE)


def is_up() -> bool:
    return _CONTROL_PLANE.pid is not None and (STATE / "up").exists()


def up(count: int, kube_router: Path | None) -> None:
    if os.geteuid() or not Path("/sys/fs/cgroup/memory").is_dir():
        raise ScriptError(
            "The local cluster needs a running Docker engine, or root on Debian with cgroup v1."
        )
    tools.ensure_debian(*DEBIAN_PACKAGES, *["ipset"] * bool(kube_router))
    tools.ensure("kubernetes")
    down()
    for number in range(1, count + 1):
        (STATE / f"node-{number}").mkdir(parents=True)
    # A copy, because bash reads a script as it goes and the cluster may outlive the checkout.
    shutil.copytree(CI / "sandbox", STATE / "config")
    if kube_router:
        shutil.copy(kube_router, STATE / "kube-router")
    groups = cgroups.make(cgroups.own(), f"rayhelm-{digest(str(STATE))}")
    (STATE / "cgroups").write_text("\n".join(map(str, groups)))
    _CONTROL_PLANE.boot(["unshare", "--net"], ["config/control-plane", str(count)], groups)
    with ThreadPoolExecutor() as pool:
        list(pool.map(start_node, nodes()))
    (STATE / "up").touch()


def down() -> None:
    """Ends the cluster, or clears away what a dead one left. Loaded images are kept."""
    _CONTROL_PLANE.kill()
    if (STATE / "cgroups").exists():
        cgroups.remove(_cgroups())
    shutil.rmtree(STATE, ignore_errors=True)


def nodes() -> list[str]:
    return sorted(folder.name for folder in STATE.glob("node-*"))


def enforces_network_policies() -> bool:
    return (STATE / "kube-router").exists()


def start_node(name: str) -> None:
    script = ["/run/cluster/state/config/node", name.removeprefix("node-"), str(len(nodes()))]
    enter = [*command_prefix(), "--mount", "--pid"]
    Machine(STATE / name).boot(enter, script, cgroups.make(_cgroups(), name))


def stop_node(name: str) -> None:
    Machine(STATE / name).kill()
    cgroups.remove([each / name for each in _cgroups()])


def share_blob(node: str, file: Path, sha256: str) -> None:
    """Links a layer into a node's store, where containerd would otherwise put a copy of it."""
    blob = CLUSTER_DIR / "images" / node / _BLOBS / sha256.replace(":", "/")
    with contextlib.suppress(OSError):  # it is there, or on another disk
        blob.hardlink_to(file)


def command_prefix() -> list[str]:
    """Puts a command on the cluster's network, from which nothing outside can be reached."""
    return ["nsenter", f"--target={_CONTROL_PLANE.pid}", "--net"]


def on_node(name: str) -> list[str]:
    return ["nsenter", f"--target={Machine(STATE / name).pid}", "--net", "--mount", "--pid"]


def _cgroups() -> list[Path]:
    return [Path(line) for line in (STATE / "cgroups").read_text().splitlines()]
