"""Python code that runs in a pod while the test goes on."""

import json
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

from support.shell import TIMEOUT, wait_until

# Lines are written whole, or kubectl could put a line of stderr in the middle of one.
PROLOGUE = """
import json, os, socket, sys, time
sys.stdout.reconfigure(line_buffering=True, write_through=False)
print("script pid:", os.getpid())
import ray
result = None
"""
# Ray Client now and then fails to connect to a head that has only just become ready.
CONNECT = """
for attempts_left in (3, 2, 1, 0):
    try:
        ray.init(logging_level="warning")
        break
    except (ConnectionError, RuntimeError):
        if not attempts_left:
            raise
        ray.shutdown()
        time.sleep(2)
"""
EPILOGUE = """
print("\\nscript result: " + json.dumps(result) + "\\n", end="")
"""


class Script:
    """The code finds `json`, `os`, `socket`, `time` and `ray` imported.

    Use it in a `with` block, which ends the code if it still runs.
    """

    def __init__(self, namespace, pod, code, env, connect):
        self._namespace, self._pod = namespace, pod
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "output")
        source = PROLOGUE + (CONNECT if connect else "") + textwrap.dedent(code) + EPILOGUE
        unset = [f"--unset={name}" for name, value in env.items() if value is None]
        assigned = [f"{name}={value}" for name, value in env.items() if value is not None]
        kubectl = ["kubectl", "--namespace", namespace.name, "exec", "--stdin", "--quiet", pod]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*kubectl, "--", "env", *unset, *assigned, "python", "-uc", source],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.stop()
        if failure:
            print(f"The script in {self._pod} printed:\n{self.output}")
        self._folder.cleanup()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self._process.poll() is None

    def wait_for(self, text):
        """Waits until the code has printed `text`."""
        wait_until(lambda: not self.running or text in self.output, f"{text!r}", interval=0.1)
        assert text in self.output, f"The script ended without {text!r}:\n{self.output}"

    def resume(self):
        """Lets the code go on from an `input()`."""
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def wait(self, timeout=TIMEOUT):
        """Waits for the end, and returns the exit code."""
        wait_until(lambda: not self.running, "the script's end", timeout, interval=0.1)
        return self._process.returncode

    def result(self, timeout=TIMEOUT):
        """Waits for the end, and returns what the code assigned to `result`."""
        code = self.wait(timeout)
        assert code == 0, f"The script exited {code}:\n{self.output}"
        return json.loads(re.search("^script result: (.*)$", self.output, re.MULTILINE)[1])

    def stop(self):
        # Ending kubectl would leave the code running in its pod.
        if self.running and (started := re.search(r"script pid: (\d+)", self.output)):
            self._namespace.exec(self._pod, "bash", "-c", f"kill -9 {started[1]}", check=False)
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()
