"""Gathers a run's inputs from this machine: its folder, packages and runtime environment."""

import zipfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rayhelm.errors import InvalidInput
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.requirements import pip_lines
from rayhelm.sdk.working_dir import Folder, scan

_MOST_NAMED = 20


def gather(
    output: Output,
    variables: dict[str, str],
    working_dir: Path | None = None,
    pip: Sequence[str] = (),
    requirements: Sequence[Path] = (),
    runtime_env: str | PathLike[str] | Mapping[str, Any] | None = None,
) -> Inputs:
    """The other arguments win over the file, and add to its packages."""
    env: dict[str, Any] = {}
    source = "runtime_env" if isinstance(runtime_env, Mapping) else str(runtime_env)
    if runtime_env:
        # Only here, because the rules would slow the start of every run.
        from rayhelm.sdk.runtime_env_file import checked, read

        env = checked(source, runtime_env) if isinstance(runtime_env, Mapping) else read(source)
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
            raise InvalidInput(f"--requirements: there is no file {path}.")
    own = pip_lines(pip, folder)
    own += pip_lines([f"-r {path}" for path in requirements], folder, "--requirements")
    _add_packages(env, own, folder, source)
    return Inputs(variables, env, _pack(folder, output) if folder else archive)


def _add_packages(env: dict[str, Any], own: list[str], folder: Folder | None, file: str) -> None:
    if own and "conda" in env:
        raise InvalidInput(f"{file} has `conda`, and Ray takes no pip beside it. List all there.")
    key = "uv" if "uv" in env else "pip"
    written = env.pop(key, [])
    settings = written if isinstance(written, dict) else {}
    packages = settings.get("packages", []) if written is settings else written
    listed = [f"-r {packages}"] if isinstance(packages, str) else packages
    if lines := [*pip_lines(listed, folder, f"{file}: {key}"), *own]:
        env[key] = settings | {"packages": lines} if settings else lines


def _pack(folder: Folder, output: Output) -> bytes:
    for entry in folder.left_out[:_MOST_NAMED]:
        output.warn(f"Left out {entry}.")
    if more := folder.left_out[_MOST_NAMED:]:
        output.warn(f"Left out {len(more)} more such entries.")
    output.show_progress(f"Packing {folder.file_count} files")
    archive = folder.pack().archive
    output.say(f"Packed {folder.file_count} files, {len(archive) / MIB:.1f} MiB.")
    return archive
