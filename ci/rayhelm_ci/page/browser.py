"""A running `rayhelm ui`, and a Chromium that can reach nothing else."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, sync_playwright

from rayhelm_ci.common import ScriptError

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-proxy-server"),
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass(frozen=True)
class Served:
    process: "subprocess.Popen[str]"
    address: str
    """With the token."""

    @property
    def origin(self) -> str:
        return self.address.partition("/?")[0]


@contextmanager
def served(*flags: str, program: Sequence[str] = ("-m", "rayhelm")) -> Iterator[Served]:
    command = [sys.executable, *program, "ui", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (address := process.stdout.readline().strip()):
                raise ScriptError("`rayhelm ui` has not started.")
            yield Served(process, address)
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        with closing(launched):
            yield launched
