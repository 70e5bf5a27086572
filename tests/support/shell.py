"""Running programs and waiting on conditions."""

import json
import shlex
import subprocess
import time

# Generous: a loaded two-core machine must pass, and a wait that succeeds ends early.
TIMEOUT = 240


def run(*command, input=None, check=True, timeout=TIMEOUT + 120, **options):
    """Runs a program. With `check`, a failure fails the test and shows all that it printed."""
    __tracebackhide__ = True
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=input or "", capture_output=True, text=True, timeout=timeout, **options
    )
    if check and done.returncode:
        raise AssertionError(
            f"`{shlex.join(words)}` exited {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done


def kubectl(*arguments, **options):
    return run("kubectl", *arguments, **options)


def kubectl_json(*arguments):
    """What kubectl prints as JSON, or None if it prints nothing."""
    return json.loads(kubectl(*arguments, "--output=json").stdout or "null")


def wait_until(condition, what, timeout=TIMEOUT, interval=0.5):
    """Returns the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for: {what}")
        time.sleep(interval)
    return value
