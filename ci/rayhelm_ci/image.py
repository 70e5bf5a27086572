"""Builds images, loads them into the local cluster, and prints their names.

A tag ends in a hash of the image's inputs, so an image that is there is never built again.
"""

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rayhelm_ci import anaconda, cluster, home, layers, released, sandbox
from rayhelm_ci.common import CI, ROOT, TOOLS, digest, locked, run, script, step
from rayhelm_ci.layers import Layer, Prefix
from rayhelm_ci.nodes import all_nodes

SYSTEM = Prefix("/usr/local", owned_folder="/usr/local")
RAY_HOME = Prefix("/home/ray/anaconda3", owned_folder="/home/ray", uid=1000, gid=100)
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PYTHONS = {"3.11": "3.11.17", "3.8": "3.8.20"}
UV = "uv=0.12.21"
RAY_VARIABLES = [
    f"PATH={RAY_HOME.path}/bin:{SYSTEM_PATH}:/usr/local/nvidia/bin",
    "LD_LIBRARY_PATH=:/usr/local/nvidia/lib64",
    "HOME=/home/ray",
    "LANG=C.UTF-8",
    "LC_ALL=C.UTF-8",
    "TZ=America/Los_Angeles",
]
RECIPES = [Path(__file__), Path(layers.__file__)]


@dataclass(frozen=True)
class Image:
    """One image, said twice: for `docker build`, and as layers for a machine without it."""

    name: str
    docker_arguments: list[str]
    layers: Callable[[], list[Layer]]
    config: dict[str, Any]
    context: Path = ROOT


def operator(scratch: Path, source: Path = ROOT) -> Image:
    run("hatchling", "build", "--target", "wheel", "--directory", scratch, cwd=source)
    (wheel,) = scratch.glob("*.whl")
    lock = source / "ci/locks/operator.txt"

    def build() -> list[Layer]:
        python = layers.programs([f"python={PYTHONS['3.11']}"], SYSTEM)
        installed = [layers.packages(python, SYSTEM, each) for each in (lock, wheel)]
        return [layers.debian(), python, *installed]

    return Image(
        f"localhost/rayhelm:{digest(wheel, lock, source / 'Dockerfile', *RECIPES)}",
        [],
        build,
        {
            "User": "65532:65532",
            "Entrypoint": ["rayhelm"],
            "Env": [f"PATH={SYSTEM_PATH}", "LANG=C.UTF-8", "PYTHONUNBUFFERED=1"],
        },
        source,
    )


def ray(version: str, python_version: str, lock: Path, *, has_conda: bool = False) -> Image:
    """With `has_conda` it is as near to the official image as it gets, and far larger."""
    dockerfile, python = CI / "images/ray.Dockerfile", f"python={PYTHONS[python_version]}"

    def official() -> list[Layer]:
        conda = anaconda.layer(python, RAY_HOME, lock)
        uv = layers.programs([UV], SYSTEM)
        return [layers.debian(), uv, conda, home.layer(RAY_HOME, anaconda.init_block(conda))]

    def small() -> list[Layer]:
        bare = layers.programs([python, "pip"], RAY_HOME)
        return [layers.debian(), bare, layers.packages(bare, RAY_HOME, lock), home.layer(RAY_HOME)]

    inputs = digest(lock, dockerfile, *anaconda.RECIPE, *home.RECIPE, *RECIPES)
    tag = f"{version}-py{python_version.replace('.', '')}-{inputs}"
    return Image(
        f"localhost/ray:{tag}",
        [
            f"--file={dockerfile}",
            f"--target={'official' if has_conda else 'small'}",
            f"--build-arg=PYTHON={python_version}",
            f"--build-arg=LOCK={lock.name}",
        ],
        official if has_conda else small,
        {"User": "1000", "Cmd": ["bash"], "WorkingDir": "/home/ray", "Env": RAY_VARIABLES},
    )


def retagged(image: Image) -> Image:
    return replace(image, name=f"{image.name}-next")


def server(name: str, version: str, package: str, command: list[str]) -> Image:
    dockerfile = CI / f"images/{name}.Dockerfile"
    return Image(
        f"localhost/{name}:{version}-{digest(dockerfile, *RECIPES)}",
        [f"--file={dockerfile}"],
        lambda: [layers.debian(), layers.programs([f"{package}={version}"], SYSTEM)],
        {"User": "999:999", "Cmd": command, "WorkingDir": "/tmp", "Env": [f"PATH={SYSTEM_PATH}"]},
    )


IMAGES: dict[str, Callable[[Path], Image]] = {
    "operator": operator,
    "operator-released": lambda scratch: operator(scratch, released.unpack("0.1.0", scratch)),
    "ray": lambda _: ray("2.61.0", "3.11", CI / "locks/ray.txt", has_conda=True),
    "ray-next": lambda scratch: retagged(IMAGES["ray"](scratch)),
    "ray-old": lambda _: ray("2.10.0", "3.8", CI / "locks/ray-old.txt"),
    "base-oldest": lambda _: ray("none", "3.11", CI / "locks/base-oldest.txt"),
    "redis": lambda _: server(
        "redis", "7.4.7", "redis-server", ["redis-server", "--protected-mode", "no"]
    ),
    "s3": lambda _: server("s3", "4.18", "seaweedfs", ["weed"]),
}


def ensure(which: str) -> str:
    """Makes sure that the running cluster has today's build of an image, and returns its name."""
    nodes = all_nodes()
    with tempfile.TemporaryDirectory() as scratch:
        image = IMAGES[which](Path(scratch))
        with locked(TOOLS / "images" / which):
            if lacking := [node for node in nodes if image.name not in node.images()]:
                archive = Path(scratch, "image.tar")
                _save(image, archive, omit=set.intersection(*(node.blobs() for node in lacking)))
                step(f"Loading {image.name}")
                for layer in () if cluster.uses_docker() else image.layers():
                    for node in lacking:
                        sandbox.share_blob(node.name, layer.tar, layer.digest)
                with ThreadPoolExecutor() as pool:
                    list(pool.map(lambda node: node.load(archive), lacking))
    return image.name


def _save(image: Image, archive: Path, omit: set[str]) -> None:
    if cluster.uses_docker():
        step(f"Building {image.name}")
        run("docker", "build", "--tag", image.name, *image.docker_arguments, image.context)
        run("docker", "save", "--output", archive, image.name)
    else:
        layers.write_archive(archive, image.name, image.layers(), image.config, omit)


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/image", description=__doc__)
    choices = ", ".join(IMAGES)
    parser.add_argument(
        "names", nargs="*", metavar="IMAGE", help=f"{choices} (default: the first two)"
    )
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="write FOLDER/IMAGE.tar instead of loading"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(IMAGES):
        parser.error(f"no image named {', '.join(sorted(unknown))}; choose from {choices}")
    for which in args.names or ["operator", "ray"]:
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as scratch:
                image = IMAGES[which](Path(scratch))
                _save(image, args.save / f"{which}.tar", omit=set())
            print(image.name)
        else:
            print(ensure(which))
    return 0


if __name__ == "__main__":
    script(main)
