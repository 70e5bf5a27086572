"""The layer with ~/anaconda3, built as the official Ray image builds it."""

import importlib.metadata
import shutil
from pathlib import Path

from packaging.utils import canonicalize_name

from rayhelm_ci import layers
from rayhelm_ci.common import CI, run, step

CONDA = "conda=26.3.2"
_BASE = CI / "locks/ray-base.txt"
RECIPE = [Path(__file__), _BASE]
# `conda init` itself would also write the staging folder's path into conda's scripts.
_PRINT_INIT = "from conda.core.initialize import _bashrc_content as of; print(of({!r}, 'bash'))"


def layer(python: str, prefix: layers.Prefix, lock: Path) -> layers.Layer:
    """One layer, because the lock replaces packages that conda has brought."""

    def build(folder: Path) -> None:
        step(f"Building a layer with conda and {lock.name}")
        staged = prefix.under(folder)
        layers.install_programs([python, "pip", CONDA], staged, prefix)
        interpreter = staged / "bin/python"
        install = ("uv", "pip", "install", "--no-deps", "--require-hashes")
        run(*install, "--python", interpreter, "--requirements", lock)
        (listing := folder / "compiled.txt").write_text("\n".join(_installed_by_pip(staged)))
        run(interpreter, "-m", "compileall", "-qq", "-i", listing)
        # The official build ends with this, which compiles the rest of what Ray itself imports.
        run(interpreter, "-c", "import ray", env={"PYTHONDONTWRITEBYTECODE": ""})
        (folder / "init").write_text(run(interpreter, "-Bc", _PRINT_INIT.format(prefix.path)))
        layers.point_at_image_python(staged, prefix)
        prefix.pack(folder)
        shutil.rmtree(folder / "root")

    return layers.cached("anaconda", [python, repr(prefix), lock, *RECIPE], build)


def init_block(anaconda: layers.Layer) -> str:
    """What `conda init` adds to ~/.bashrc."""
    return (anaconda.folder / "init").read_text()


def _installed_by_pip(staged: Path) -> list[str]:
    """The modules that pip installs there, and so compiles. Each pod has to compile the others."""
    by_uv = {line.partition("==")[0] for line in _BASE.read_text().splitlines()}
    folders = [str(each) for each in staged.glob("lib/python3.*/site-packages")]
    return [
        str(file.locate())
        for package in importlib.metadata.distributions(path=folders[:1])
        if canonicalize_name(package.name) not in by_uv
        for file in package.files or ()
        if file.suffix == ".py"
    ]
