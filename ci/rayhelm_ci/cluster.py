"""The local Kubernetes: kind where a Docker engine runs, else private Linux namespaces."""

import argparse
import contextlib
import functools
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from rayhelm_ci import kind, sandbox, tools
from rayhelm_ci.common import (
    CLUSTER_DIR,
    KUBECONFIG,
    TOOLS,
    ScriptError,
    locked,
    script,
    step,
    tool_environment,
)


class Backend(Protocol):
    def is_up(self) -> bool: ...
    def up(self) -> None: ...
    def down(self) -> None: ...
    def command_prefix(self) -> list[str]: ...
    def images(self) -> list[str]: ...
    def load(self, archive: Path) -> None: ...


@functools.cache
def uses_docker() -> bool:
    if sandbox.is_up() or not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "version"], capture_output=True).returncode == 0


def backend() -> Backend:
    if uses_docker():
        return kind
    return sandbox


def running() -> Backend:
    if not backend().is_up():
        raise ScriptError("The local cluster is not running. Start it with `ci/cluster up`.")
    return backend()


def up() -> bool:
    """Makes sure that the cluster runs, and says whether this call started it."""
    tools.ensure("kubectl", "helm")
    with locked(CLUSTER_DIR / "state"):
        if backend().is_up():
            step("Using the cluster that is already up")
            return False
        step(f"Starting Kubernetes {'with kind' if uses_docker() else 'in private namespaces'}")
        try:
            backend().up()
        except BaseException:
            backend().down()
            raise
    return True


def down() -> None:
    with locked(CLUSTER_DIR / "state"):
        step("Stopping Kubernetes")
        backend().down()


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    """Provides a running cluster, and stops it afterwards unless it was up before."""
    started = up()
    try:
        yield
    finally:
        if started:
            down()


def inside(command: Sequence[str | Path]) -> list[str]:
    """The words that run `command` as the cluster's administrator, never on another cluster."""
    settings = {
        "KUBECONFIG": KUBECONFIG,
        "KUBECACHEDIR": KUBECONFIG.with_name("kubectl-cache"),
        "HELM_CACHE_HOME": TOOLS / "helm-cache",
        "RAYHELM_LOCAL_CLUSTER": "kind" if uses_docker() else "sandbox",
        "PATH": tool_environment()["PATH"],
        "NO_PROXY": "*",
        "no_proxy": "*",
    }
    assignments = [f"{name}={value}" for name, value in settings.items()]
    return [*running().command_prefix(), "env", *assignments, *map(str, command)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/cluster", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", help="start it, unless it runs")
    actions.add_parser("down", help="stop it and all its pods")
    run = actions.add_parser("run", help="run a command against it, with the tools on PATH")
    run.add_argument("program")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    load = actions.add_parser("load", help="load an image from a Docker or OCI archive")
    load.add_argument("archive", type=Path)
    args = parser.parse_args()
    if args.action == "up":
        up()
    elif args.action == "down":
        down()
    elif args.action == "load":
        if not args.archive.is_file():
            raise ScriptError(f"{args.archive} is not a file. Make one with `docker save`.")
        running().load(args.archive)
    else:
        words = inside([args.program, *args.arguments])
        os.execvp(words[0], words)
    return 0


if __name__ == "__main__":
    script(main)
