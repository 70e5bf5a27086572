"""Runs `in_head.py` in a head pod, and talks to it."""

import json
import subprocess
import threading
from pathlib import Path

from rayhelm_ci.bench.operator.lab import WAIT_SECONDS
from rayhelm_ci.common import ScriptError

_ANSWER = "answer:"


class Driver:
    def __init__(self, namespace: str, pod: str, container: str) -> None:
        code = Path(__file__).with_name("in_head.py").read_text()
        kubectl = ["kubectl", "--namespace", namespace, "exec", "--stdin", pod, "-c", container]
        self._process = subprocess.Popen(
            [*kubectl, "--", "python", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def ask(self, function: str, *arguments: object) -> None:
        print(json.dumps([function, *arguments]), file=self._process.stdin, flush=True)

    def answer(self) -> dict[str, float]:
        assert self._process.stdout
        watchdog = threading.Timer(WAIT_SECONDS, self._process.kill)
        watchdog.start()
        output = []
        try:
            for line in self._process.stdout:
                if line.startswith(_ANSWER):
                    return dict(json.loads(line.removeprefix(_ANSWER)))
                output.append(line)
        finally:
            watchdog.cancel()
        raise ScriptError(f"The driver ended with no answer:\n{''.join(output)}")

    def call(self, function: str, *arguments: object) -> dict[str, float]:
        self.ask(function, *arguments)
        return self.answer()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
