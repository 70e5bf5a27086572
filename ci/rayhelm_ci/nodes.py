"""The local cluster's nodes, and the faults that a test can cause on one."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from rayhelm_ci import cluster
from rayhelm_ci.common import run

API_PORT = 6443
# On the node's own link. Packets vanish, so no peer is told.
_FIREWALL = (("raw", "PREROUTING", "--in-interface"), ("mangle", "POSTROUTING", "--out-interface"))


@dataclass(frozen=True)
class Node:
    name: str

    def cut_off(self, only_port: int | None = None) -> None:
        """It runs on, and its pods still reach each other."""
        self._firewall("--insert", only_port)

    def reconnect(self, only_port: int | None = None) -> None:
        self._firewall("--delete", only_port)

    def power_off(self) -> None:
        # First the link, or the kernel would close each connection in good order.
        self.cut_off()
        cluster.running().stop_node(self.name)

    def power_on(self) -> None:
        cluster.running().start_node(self.name)

    def drain(self) -> None:
        everything = ("--ignore-daemonsets", "--delete-emptydir-data")
        self._kubectl("drain", *everything, "--timeout=10m")

    def cordon(self) -> None:
        self._kubectl("cordon")

    def uncordon(self) -> None:
        self._kubectl("uncordon")

    def is_ready(self) -> bool:
        path = '--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}'
        return run(*cluster.inside(["kubectl", "get", "node", self.name, path])) == "True"

    def images(self) -> set[str]:
        return set(self._containerd("images", "list", "--quiet").split())

    def blobs(self) -> set[str]:
        """The digests of the layers that need not be loaded again."""
        return set(self._containerd("content", "list", "--quiet").split())

    def load(self, archive: Path) -> None:
        with archive.open("rb") as stream:
            self._containerd("images", "import", "-", stdin=stream)

    def run(self, *command: str, stdin: object = subprocess.DEVNULL) -> str:
        return run(*cluster.running().on_node(self.name), *command, stdin=stdin)

    def _containerd(self, *arguments: str, stdin: object = subprocess.DEVNULL) -> str:
        return self.run("ctr", "--namespace=k8s.io", *arguments, stdin=stdin)

    def _kubectl(self, action: str, *flags: str) -> None:
        run(*cluster.inside(["kubectl", action, self.name, *flags]))

    def _firewall(self, action: str, port: int | None) -> None:
        match = ("--protocol", "tcp", "--match", "multiport", "--ports", str(port)) if port else ()
        for table, chain, direction in _FIREWALL:
            rule = (chain, direction, "eth0", *match, "--jump", "DROP")
            self.run("iptables", "--wait", "--table", table, action, *rule)


def all_nodes() -> list[Node]:
    """Those that take pods."""
    return [Node(name) for name in cluster.running().nodes()]


def only_on(*open_nodes: Node) -> None:
    """Has the scheduler put new pods on these."""
    for node in all_nodes():
        (node.uncordon if node in open_nodes else node.cordon)()
