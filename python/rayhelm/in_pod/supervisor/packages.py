"""Installs `packages`, with a program that comes from the head."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import HAS_SAID_WHY, NO_PACKAGES
from rayhelm.in_pod.supervisor.processes import say
from rayhelm.in_pod.supervisor.shortcuts import FETCH_PROGRAM

# The same in every pod, since a package may write its own path into its files.
FOLDER = "/tmp/rayhelm-packages"

_PROGRAM = f"""{FETCH_PROGRAM}
import itertools, time
for turn in itertools.count():
    try:
        program = fetch_program()
        break
    except (OSError, KeyError):
        if turn == 50:
            print("Waiting for the head's port for builds.", flush=True)
        time.sleep(0.1)
sys.exit(program.install_packages(os.environ["RAYHELM_PACKAGES"]))"""

# On Ray's own Python.
_COMMAND = f"""read -r first <"$(type -P ray)" ||
{{ echo 'rayhelm: {NO_PACKAGES}: the image has no `ray` command.'; exit {HAS_SAID_WHY}; }}
${{first#??}} -c 'import os, sys; del sys.path[0]; exec(os.environ.pop("RAYHELM_PACKAGES_CODE"))'"""


def install(run: Callable[[dict[str, str]], int], environment: dict[str, str]) -> int:
    """Adds to `environment` what later commands need to find them."""
    own = {
        "RAYHELM_COMMAND": _COMMAND,
        "RAYHELM_PACKAGES": FOLDER,
        "RAYHELM_PACKAGES_CODE": _PROGRAM,
        "RAYHELM_CONDA_BASE": str(Path.home() / "anaconda3"),
    }
    if (code := run({**environment, **own})) not in (0, HAS_SAID_WHY):
        say(f"rayhelm: {NO_PACKAGES}: the installer ended with exit code {code}.")
    environment["RAYHELM_PROFILE"] = f"{FOLDER}/profile"
    return code
