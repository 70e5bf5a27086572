"""Builds image layers and OCI archives without a container engine."""

import hashlib
import io
import json
import platform
import re
import shutil
import tarfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayhelm_ci import conda, tools
from rayhelm_ci.common import TOOLS, digest, locked, run, step

CACHE = TOOLS / "layers"
OCI = "application/vnd.oci.image"


@dataclass(frozen=True)
class Layer:
    """A cached layer: `layer.tar`, its `digest`, and for programs the unpacked `root`."""

    folder: Path

    @property
    def tar(self) -> Path:
        return self.folder / "layer.tar"

    @property
    def digest(self) -> str:
        return (self.folder / "digest").read_text()


@dataclass(frozen=True)
class Prefix:
    """Where in an image programs are installed, and who owns them there."""

    path: str
    owned_folder: str
    uid: int = 0
    gid: int = 0

    def under(self, layer_folder: Path) -> Path:
        return layer_folder / "root" / self.path.lstrip("/")

    def pack(self, layer_folder: Path) -> None:
        run(
            *("tar", "--create", "--file", layer_folder / "layer.tar", "--numeric-owner"),
            *(f"--owner={self.uid}", f"--group={self.gid}", "--mode=go+rX,go-w"),
            *("--directory", layer_folder / "root", self.owned_folder.lstrip("/")),
        )


def debian() -> Layer:
    """Debian's essential packages, bash among them, and the user `ray`."""

    def build(folder: Path) -> None:
        tools.ensure_debian("mmdebstrap")
        step("Building the base layer")
        run(
            *("mmdebstrap", "--variant=essential", "--include=libstdc++6,tzdata"),
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            '--customize-hook=echo ray:x:1000:100::/home/ray:/bin/bash >>"$1/etc/passwd"',
            *("bookworm", folder / "layer.tar"),
        )

    return cached("debian", [], build)


def programs(specs: Sequence[str], prefix: Prefix) -> Layer:
    def build(folder: Path) -> None:
        step(f"Building a layer with {', '.join(specs)}")
        install_programs(specs, prefix.under(folder), prefix)
        prefix.pack(folder)

    return cached("programs", [*specs, repr(prefix)], build)


def install_programs(specs: Sequence[str], staged: Path, prefix: Prefix) -> None:
    conda.install(specs, staged, runs_from=prefix.path)
    for library in staged.glob("lib/python3.*/os.py"):
        skip = "/(test|tests|lib2to3|idlelib)/"
        run(staged / "bin/python", "-m", "compileall", "-qq", "-j0", "-x", skip, library.parent)


def packages(python: Layer, prefix: Prefix, source: Path) -> Layer:
    """What a lock file or a wheel installs, byte-compiled by the image's own Python."""

    def build(folder: Path) -> None:
        staged = prefix.under(folder)
        what: list[str | Path] = [source]
        if source.suffix == ".txt":
            step(f"Building a layer from {source.name}")
            what = ["--require-hashes", "--requirements", source]
        run(
            *("uv", "pip", "install", "--no-deps", "--compile-bytecode", "--prefix", staged),
            *("--python", prefix.under(python.folder) / "bin/python", *what),
        )
        point_at_image_python(staged, prefix)
        prefix.pack(folder)
        shutil.rmtree(folder / "root")

    return cached("packages", [python.digest, source], build)


def write_archive(
    path: Path, name: str, layers: Sequence[Layer], config: dict[str, Any], omit: set[str]
) -> None:
    """Writes an OCI archive, less the layers in `omit`, which the receiver already holds."""
    with tarfile.open(path, "w") as archive:

        def add(member: str, data: bytes) -> None:
            entry = tarfile.TarInfo(member)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))

        def add_blob(kind: str, document: dict[str, Any]) -> dict[str, Any]:
            data = json.dumps(document).encode()
            sha = hashlib.sha256(data).hexdigest()
            add(f"blobs/sha256/{sha}", data)
            return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{sha}", "size": len(data)}

        for layer in layers:
            if layer.digest not in omit:
                archive.add(layer.tar, f"blobs/{layer.digest.replace(':', '/')}")
        image = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer.digest for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": add_blob("config.v1+json", image),
            "layers": [
                {
                    "mediaType": f"{OCI}.layer.v1.tar",
                    "digest": x.digest,
                    "size": x.tar.stat().st_size,
                }
                for x in layers
            ],
        }
        entry = add_blob("manifest.v1+json", manifest)
        entry["annotations"] = {"io.containerd.image.name": name}
        add("index.json", json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode())
        add("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')


def point_at_image_python(staged: Path, prefix: Prefix) -> None:
    # uv names the interpreter in one line, or in a three-line sh wrapper when the path is long.
    head = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)\n")
    for program in staged.glob("bin/*"):
        text, found = head.subn(f"#!{prefix.path}/bin/python\n".encode(), program.read_bytes())
        if found:
            program.unlink()  # It may be a hard link into uv's cache.
            program.write_bytes(text)
            program.chmod(0o755)


def cached(kind: str, inputs: Sequence[str | Path], build: Callable[[Path], None]) -> Layer:
    layer = Layer(CACHE / f"{kind}-{digest(Path(__file__), *inputs)}")
    with locked(layer.folder):
        if not (layer.folder / "digest").exists():
            shutil.rmtree(layer.folder, ignore_errors=True)
            layer.folder.mkdir()
            build(layer.folder)
            with layer.tar.open("rb") as stream:
                sha = hashlib.file_digest(stream, "sha256").hexdigest()
            (layer.folder / "digest").write_text(f"sha256:{sha}")
    return layer
