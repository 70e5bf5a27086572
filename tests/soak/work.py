"""Work that keeps every worker busy, and whose results can be checked from outside Ray."""

import hashlib
import json
import re

from support.shell import wait_until

# Each result passes through the object store: 1 MB is too large to travel inline.
CODE = """
import hashlib, itertools, select, sys

@ray.remote(max_retries={retries})
def produce(number):
    time.sleep(1)
    return hashlib.sha256(str(number).encode()).digest() * 32768

@ray.remote(max_retries={retries})
def consume(number, data):
    return number, hashlib.sha256(data).hexdigest(), socket.gethostname()

numbers, pending, result = itertools.count(), [], 0
while True:
    told_to_end = select.select([sys.stdin], [], [], 0)[0]
    while not told_to_end and len(pending) < 8:
        number = next(numbers)
        pending.append(consume.remote(number, produce.remote(number)))
        result += 1
    if not pending:
        break
    (done,), pending = ray.wait(pending)
    print("\\nanswer " + json.dumps(ray.get(done)) + "\\n", end="")
"""


def expected(number):
    return hashlib.sha256(hashlib.sha256(str(number).encode()).digest() * 32768).hexdigest()


class Work:
    """A Ray Client program that runs until `finish`. Use it in a `with` block."""

    def __init__(self, cluster, *, retries):
        self._script = cluster.start(CODE.format(retries=-1 if retries else 0))

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._script.__exit__(*failure)

    def answers(self):
        """Checks the results so far, and returns the pod that gave each, by number."""
        lines = re.findall(r"^answer (.*)\n", self._script.output, re.MULTILINE)
        pods = {}
        for number, digest, pod in map(json.loads, lines):
            assert digest == expected(number), f"{pod} gave a wrong result for {number}."
            assert number not in pods, f"{number} was answered twice."
            pods[number] = pod
        return pods

    def wait_for_answer(self, not_from=()):
        def answered():
            assert self._script.running, "The work ended early."
            return set(self.answers().values()) - set(not_from)

        wait_until(answered, "a result from a new worker", timeout=420)

    def finish(self):
        self._script.resume()
        submitted = self._script.result()
        assert sorted(self.answers()) == list(range(submitted)), "A result is missing."
