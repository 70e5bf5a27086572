"""What all the scripts share: folders, running programs, locks and reporting."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parents[2]
CI = ROOT / "ci"
TOOLS = ROOT / ".tools"
BIN = TOOLS / "bin"
CLUSTER_DIR = Path(os.environ.get("RAYHELM_CLUSTER_DIR", TOOLS / "cluster")).resolve()
KUBECONFIG = CLUSTER_DIR / "state" / "super-admin.conf"


class ScriptError(Exception):
    """A fault that the message explains, so no traceback is shown."""


def step(title: str) -> None:
    print(f"==> {title}", file=sys.stderr, flush=True)


def tool_environment() -> dict[str, str]:
    """This process's environment, with the project's tools first on PATH."""
    path = [str(BIN), str(TOOLS / "venv" / "bin"), os.environ["PATH"], "/usr/sbin", "/sbin"]
    return {**os.environ, "PATH": os.pathsep.join(dict.fromkeys(path))}


def run(*command: str | Path, env: dict[str, str] | None = None, **options: Any) -> str:
    """Runs a program quietly and returns its output. A failure carries all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=tool_environment() | (env or {}), capture_output=True, text=True, **options
    )
    if done.returncode:
        raise ScriptError(f"`{shlex.join(words)}` failed:\n{done.stdout}{done.stderr}".rstrip())
    return str(done.stdout)


def digest(*parts: str | Path) -> str:
    """A short name for the given texts and file contents."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part.read_bytes() if isinstance(part, Path) else part.encode())
    return total.hexdigest()[:12]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lets one process at a time work on `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def script(main: Callable[[], int]) -> NoReturn:
    """Runs a script's main function. SIGTERM unwinds it as Ctrl-C does, so it cleans up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except ScriptError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
