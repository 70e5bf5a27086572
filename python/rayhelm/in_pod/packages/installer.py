"""Resolves and installs a list into a folder of its own, on top of what the image has."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import Distribution
from pathlib import Path

from rayhelm.in_pod.packages.inventory import packages_of_image, packages_under, site_folders

# All of pip's settings that uv also has, or can do without. With any other, pip does the work.
_UV_NAMES = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
}
_IDLE_SETTINGS = {"PIP_NO_CACHE_DIR", "PIP_DISABLE_PIP_VERSION_CHECK", "PIP_ROOT_USER_ACTION"}
_FOREIGN_OPTION = re.compile(r"-(?![if]|-((extra-)?index-url|find-links|no-index|\w+-binary))")
_PIP_FILES = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
_IMAGES_PIP_FILE = Path(sys.prefix, "pip.conf")
_QUIET = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_PROGRESS_BAR": "off", "NO_COLOR": "1"}


class InstallError(Exception):
    pass


def install(prefix: Path, requirements: Sequence[str], pins: Iterable[str]) -> None:
    """As with pip, a package of the image stays wherever it fits the list."""
    of_image, has_uv = packages_of_image(), _suits_uv(requirements)
    ray = of_image["ray"].version
    refusal = f"The image has Ray {ray}, and `packages` cannot replace it."
    scaffolding = _make_environment(prefix, of_image if has_uv else {})
    if errors := _run_installer(prefix, requirements, [f"ray=={ray}", *pins], has_uv=has_uv):
        raise InstallError(f"{errors}\n{refusal}" if f" ray=={ray}" in errors else errors)
    _remove(scaffolding)
    if "ray" in packages_under(prefix):
        raise InstallError(f"{refusal} Remove the line that names it.")
    _point_scripts_at_image(prefix)


def _suits_uv(requirements: Sequence[str]) -> bool:
    """uv ignores what it does not know, and would then ask another index than pip."""
    settings = {x for x in os.environ if x.startswith("PIP_")} - {*_UV_NAMES, *_IDLE_SETTINGS}
    files = [x for x in (*_PIP_FILES, _IMAGES_PIP_FILE) if Path(x).expanduser().exists()]
    options = list(filter(_FOREIGN_OPTION.match, requirements))
    return bool(shutil.which("uv")) and not (settings or files or options)


def _make_environment(prefix: Path, listed: Mapping[str, Distribution]) -> list[Path]:
    """Returns its files. uv sees only what is `listed` there, by entries that own no code."""
    venv.create(prefix, clear=True, symlinks=True)
    [site] = prefix.glob("lib/*/site-packages")
    (site / "rayhelm-image.pth").write_text("\n".join(site_folders()))
    if _IMAGES_PIP_FILE.exists():
        shutil.copy(_IMAGES_PIP_FILE, prefix)
    for name, package in listed.items():
        (entry := site / f"{name.replace('-', '_')}-{package.version}.dist-info").mkdir()
        metadata = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        (entry / "METADATA").write_text(metadata, "utf-8")
        (entry / "RECORD").write_text(f"{entry.name}/METADATA,,\n{entry.name}/RECORD,,\n")
    return [each for each in prefix.rglob("*") if each.is_file()]


def _run_installer(
    prefix: Path, requirements: Sequence[str], constraints: Sequence[str], *, has_uv: bool
) -> str | None:
    """Returns its output if it fails."""
    python = str(prefix / "bin/python")
    uv = ["uv", "pip", "install", "--quiet", "--no-cache", "--python", python]
    pip = [python, "-m", "pip", "install", "--no-cache-dir", "--no-compile", "--no-input"]
    settings = {new: os.environ[old] for old, new in _UV_NAMES.items() if old in os.environ}
    with tempfile.TemporaryDirectory() as scratch:
        for name, lines in {"packages": requirements, "constraints": constraints}.items():
            Path(scratch, name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        done = subprocess.run(
            [*(uv if has_uv else pip), "-r", "packages", "-c", "constraints"],
            cwd=scratch,
            env={**settings, **os.environ, **_QUIET},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    if not done.returncode:
        return None
    output = os.fsdecode(done.stdout)
    # Pip first tells of all that went well.
    first_fault = re.search(r"^(ERROR|WARNING|  error)", output, re.MULTILINE)
    told = output[first_fault.start() if first_fault and not has_uv else 0 :].strip()
    return told or f"the installer ended with exit code {done.returncode}."


def _remove(scaffolding: Sequence[Path]) -> None:
    for path in scaffolding:
        if path.parent.suffix != ".dist-info":
            path.unlink(missing_ok=True)
        # Else a real package of the same version has taken the entry's place.
        elif not (path.parent / "WHEEL").exists():
            shutil.rmtree(path.parent, ignore_errors=True)


def _point_scripts_at_image(prefix: Path) -> None:
    own = os.fsencode(f"#!{prefix}/bin/python")
    for script in filter(Path.is_file, (prefix / "bin").iterdir()):
        first, _, rest = script.read_bytes().partition(b"\n")
        if first.startswith(own):
            script.write_bytes(os.fsencode(f"#!{sys.executable}\n") + rest)
