"""The local Kubernetes: kind where a Docker engine runs, else private Linux namespaces."""

import contextlib
import functools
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
    step,
    tool_environment,
)


class Backend(Protocol):
    def is_up(self) -> bool: ...
    def up(self, count: int, kube_router: Path | None) -> None: ...
    def down(self) -> None: ...
    def command_prefix(self) -> list[str]: ...
    def enforces_network_policies(self) -> bool: ...
    def nodes(self) -> list[str]: ...
    def on_node(self, name: str) -> list[str]: ...
    def start_node(self, name: str) -> None: ...
    def stop_node(self, name: str) -> None: ...


class TooFewNodesError(ScriptError):
    pass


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


def up(nodes: int = 1, kube_router: Path | None = None) -> bool:
    """Makes sure that a cluster with so many nodes runs. Says whether this call started it."""
    tools.ensure("kubectl", "helm")
    with locked(CLUSTER_DIR / "state"):
        if backend().is_up():
            _check_fit(nodes, kube_router)
            step("Using the cluster that is already up")
            return False
        step(f"Starting Kubernetes {'with kind' if uses_docker() else 'in private namespaces'}")
        try:
            backend().up(nodes, kube_router)
        except BaseException:
            backend().down()
            raise
    return True


def _check_fit(nodes: int, kube_router: Path | None) -> None:
    fix = "Stop it with `ci/cluster down` first."
    if (count := len(backend().nodes())) < nodes:
        raise TooFewNodesError(f"The cluster that is up has {count} of {nodes} nodes. {fix}")
    if kube_router and not backend().enforces_network_policies():
        raise ScriptError(f"The cluster that is up has no kube-router. {fix}")


def down() -> None:
    with locked(CLUSTER_DIR / "state"):
        step("Stopping Kubernetes")
        backend().down()


@contextlib.contextmanager
def borrowed(nodes: int = 1) -> Iterator[None]:
    """Provides a running cluster, and stops it afterwards unless it was up before."""
    started = up(nodes)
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
