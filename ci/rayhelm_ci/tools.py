"""Installs pinned programs into .tools/ and links them into .tools/bin."""

import argparse
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rayhelm_ci import conda
from rayhelm_ci.common import BIN, CI, TOOLS, ScriptError, digest, locked, run, script, step

KUBERNETES = "1.34.3"


@dataclass(frozen=True)
class Tool:
    packages: list[str]
    # Programs to link, as `NAME` or `LINK=NAME`.
    programs: str


FROM_CONDA = {
    "helm": Tool(["kubernetes-helm=4.2.0"], "helm"),
    "helm3": Tool(["kubernetes-helm=3.19.0"], "helm3=helm"),
    "kubectl": Tool([f"kubernetes-client={KUBERNETES}"], "kubectl"),
    "kind": Tool(["kubernetes-kind=0.31.0"], "kind"),
    "kubernetes": Tool(
        [
            f"kubernetes-server={KUBERNETES}",
            f"kubernetes-node={KUBERNETES}",
            "etcd=3.4.16",
            "coredns=1.8.4",
            "runc=1.4.1",
        ],
        "kubeadm kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy "
        "etcd coredns runc",
    ),
    # Code from a later protoc refuses to load on a protobuf older than itself.
    "protoc": Tool(["libprotobuf=4.25.3"], "protoc"),
    "redis": Tool(["redis-server=7.4.7"], "redis-server"),
    "go": Tool(["go-nocgo=1.26.3"], ""),
    "zsh": Tool(["zsh=5.9"], "zsh"),
    "fish": Tool(["fish=4.6.0"], "fish"),
}
# Programs by the Debian package that holds each, and whose installation would start a server.
UNPACKED = {"promtool": "prometheus", "docker-registry": "docker-registry"}
FOR_TESTS = ["helm", "helm3", "kubectl", "zsh", "fish", *UNPACKED, "chromium", "helm-unittest"]


def ensure(*names: str) -> None:
    for name in names:
        if name == "helm-unittest":
            _build_helm_unittest()
        elif name in UNPACKED:
            _unpack(name, UNPACKED[name])
        elif name == "chromium":
            if not shutil.which("chromium"):
                ensure_debian("chromium")
        else:
            _install(name, FROM_CONDA[name])


def ensure_debian(*packages: str) -> None:
    """Installs what conda-forge lacks from Debian, system-wide."""
    if not shutil.which("apt-get"):
        raise ScriptError(f"This is not Debian, so {', '.join(packages)} cannot be installed.")
    missing = [package for package in packages if not _debian_has(package)]
    if not missing:
        return
    if os.geteuid():
        raise ScriptError(f"Run as root, or first `apt-get install {' '.join(missing)}`.")
    step(f"Installing from Debian: {', '.join(missing)}")
    with locked(TOOLS / "apt"):
        run("apt-get", "update")
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=quiet)


def _debian_has(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout == "installed"


def _install(name: str, tool: Tool) -> None:
    folder = TOOLS / "conda" / name
    stamp = folder / f"installed-{digest(repr(tool))}"
    with locked(folder):
        if stamp.exists():
            return
        step(f"Installing {', '.join(tool.packages)}")
        shutil.rmtree(folder, ignore_errors=True)
        conda.install(tool.packages, folder)
        BIN.mkdir(exist_ok=True)
        for entry in tool.programs.split():
            link, _, program = entry.partition("=")
            (BIN / link).unlink(missing_ok=True)
            (BIN / link).symlink_to(folder / "bin" / (program or link))
        stamp.touch()


def _unpack(program: str, package: str) -> None:
    if (BIN / program).exists() or shutil.which(program):
        return
    if not shutil.which("apt-get"):
        raise ScriptError(f"Put {program} on PATH. On Debian it comes from the package {package}.")
    step(f"Unpacking {program}")
    with locked(TOOLS / "apt"), tempfile.TemporaryDirectory() as scratch:
        if os.geteuid() == 0:
            run("apt-get", "update")
        run("apt-get", "download", package, cwd=scratch)
        run("dpkg-deb", "--extract", *Path(scratch).glob("*.deb"), scratch)
        BIN.mkdir(exist_ok=True)
        shutil.copy(Path(scratch, "usr/bin", program), BIN)


def _build_helm_unittest() -> None:
    module = CI / "helm-unittest"
    stamp = TOOLS / "built" / f"helm-unittest-{digest(module / 'go.mod', module / 'go.sum')}"
    with locked(stamp):
        if stamp.exists():
            return
        ensure("go")
        step("Building helm-unittest (a few minutes, once)")
        go = TOOLS / "conda" / "go"
        env = {"GOBIN": str(BIN), "GOROOT": str(go / "go"), "CGO_ENABLED": "0"}
        run(go / "bin" / "go", "install", "-ldflags=-s -w", "tool", cwd=module, env=env)
        stamp.touch()


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/tools", description=__doc__)
    known = sorted({*FROM_CONDA, *FOR_TESTS})
    parser.add_argument("names", nargs="*", metavar="TOOL", help=f"one of {', '.join(known)}")
    names = parser.parse_args().names or FOR_TESTS
    if unknown := set(names) - set(known):
        parser.error(f"no tool named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    ensure(*names)
    return 0


if __name__ == "__main__":
    script(main)
