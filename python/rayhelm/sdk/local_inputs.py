"""Gathers a run's inputs from this machine: its folder, packages and runtime environment."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rayhelm.errors import RayhelmError
from rayhelm.jobs.package import MIB
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.requirements import pip_lines
from rayhelm.sdk.working_dir import Folder, scan

_MOST_NAMED = 20


def gather(
    say: Callable[[str], object],
    variables: dict[str, str],
    working_dir: Path | None = None,
    pip: Sequence[str] = (),
    requirements: Sequence[Path] = (),
    runtime_env_file: str | None = None,
) -> Inputs:
    """The other arguments win over the file, and add to its packages."""
    env: dict[str, Any] = {}
    if runtime_env_file:
        # Only here, because the rules would slow the start of every run.
        from rayhelm.sdk.runtime_env_file import read

        env = read(runtime_env_file)
    variables = env.pop("env_vars", {}) | variables
    if working_dir or "://" not in env.get("working_dir", "://"):
        named = env.pop("working_dir", "")
        working_dir = working_dir or Path(named).expanduser()
    folder = archive = None
    if working_dir and working_dir.is_file() and zipfile.is_zipfile(working_dir):
        archive = working_dir.read_bytes()
    elif working_dir:
        folder = scan(working_dir, env.pop("excludes", []))
    for path in requirements:
        if not path.exists():
            raise RayhelmError(f"--requirements: there is no file {path}.")
    own = pip_lines(pip, folder)
    own += pip_lines([f"-r {path}" for path in requirements], folder, "--requirements")
    _add_packages(env, own, folder, str(runtime_env_file))
    return Inputs(variables, env, _pack(folder, say) if folder else archive)


def _add_packages(env: dict[str, Any], own: list[str], folder: Folder | None, file: str) -> None:
    if own and "conda" in env:
        raise RayhelmError(f"{file} has `conda`, and Ray takes no pip beside it. List all there.")
    key = "uv" if "uv" in env else "pip"
    written = env.pop(key, [])
    settings = written if isinstance(written, dict) else {}
    packages = settings.get("packages", []) if written is settings else written
    listed = [f"-r {packages}"] if isinstance(packages, str) else packages
    if lines := [*pip_lines(listed, folder, f"{file}: {key}"), *own]:
        env[key] = settings | {"packages": lines} if settings else lines


def _pack(folder: Folder, say: Callable[[str], object]) -> bytes:
    for entry in folder.left_out[:_MOST_NAMED]:
        say(f"Left out {entry}.")
    if more := folder.left_out[_MOST_NAMED:]:
        say(f"Left out {len(more)} more such entries.")
    archive = folder.pack().archive
    say(f"Packed {folder.file_count} files, {len(archive) / MIB:.1f} MiB.")
    return archive
