"""Compares the local Ray and Python with the cluster's: Ray Client needs both to match."""

import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# Reads the package's metadata: importing Ray takes seconds.
_PROBE = """
import importlib.metadata as metadata, platform
print(platform.python_version(), *[each.version for each in metadata.distributions(name="ray")][:1])
"""


@dataclass(frozen=True)
class Local:
    interpreter: str
    python: str
    ray: str | None


def this_python() -> Local:
    # Only here, because it would slow the start of `rayhelm connect`.
    from importlib.metadata import distributions

    ray = next((each.version for each in distributions(name="ray")), None)
    return Local(sys.executable, platform.python_version(), ray)


def probe(command: Sequence[str]) -> Local | None:
    """Asks the Python that will run the command, which need not be the one that runs rayhelm."""
    interpreter = _interpreter_of(command) or shutil.which("python") or shutil.which("python3")
    if interpreter is None:
        return None
    try:
        answer = subprocess.check_output(
            [interpreter, "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=30,
        )
        python, _, ray = answer.splitlines()[-1].partition(" ")
    except (OSError, subprocess.SubprocessError, IndexError):
        return None
    return Local(interpreter, python, ray or None)


def _interpreter_of(command: Sequence[str]) -> str | None:
    program = shutil.which(command[0]) if command else None
    if program is None or Path(program).name.startswith("python"):
        return program
    # An installed script, such as `ray` or `jupyter`, names its Python in its first line.
    try:
        with Path(program).open(errors="replace") as script:
            first_line = script.readline(1024)
    except OSError:
        return None
    words = first_line[2:].split() if first_line.startswith("#!") else []
    return next((shutil.which(w) for w in words if Path(w).name.startswith("python")), None)


def mismatch(local: Local, ray: str, python: str) -> str | None:
    """Names both sides and the line that mends it, or returns None when they match."""
    package = shlex.quote(f"ray[default,client]=={ray}")
    if _minor(local.python) != _minor(python):
        venv = f"uv venv --python {_minor(python)} ray-env && . ray-env/bin/activate"
        fix = f"{venv} && uv pip install {package}"
    elif local.ray != ray:
        fix = f"{shlex.quote(local.interpreter)} -m pip install {package}"
    else:
        return None
    has = f"Ray {local.ray}" if local.ray else "no Ray"
    return (
        f"The cluster runs Ray {ray} on Python {python}, but {local.interpreter} has {has} on "
        f"Python {local.python}. Ray Client needs them to match:\n  {fix}"
    )


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])
