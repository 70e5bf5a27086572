"""The GCS client, run in a pod: on Docker, the tests' own host cannot reach a pod's address."""

import pickle
import subprocess

from support.images import image

POD = "gcs-client"
# One client serves all calls, as in the operator, so what it remembers is tested too.
SERVE = """
import asyncio, pickle, sys
from rayhelm.clients.gcs import GcsClient, GcsError

async def serve():
    client = GcsClient(*pickle.load(sys.stdin.buffer))
    while call := await asyncio.to_thread(pickle.load, sys.stdin.buffer):
        try:
            answer = await getattr(client, call[0])(*call[1])
        except GcsError as error:
            answer = error
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    await client.close()

asyncio.run(serve())
"""


class GcsInPod:
    """Has the methods of `GcsClient`, without `await`. Use it in a `with` block."""

    def __init__(self, namespace, head, token):
        if not namespace.get("pods", POD):
            namespace.start_pod(POD, image("operator"))
        kubectl = ["kubectl", "--namespace", namespace.name, "exec", "--stdin", "--quiet", POD]
        self._process = subprocess.Popen(
            [*kubectl, "--", "python", "-c", SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._send((f"{head['status']['podIP']}:6379", token, 60))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate(pickle.dumps(None))

    def __getattr__(self, method):
        def call(*arguments):
            self._send((method, arguments))
            answer = pickle.load(self._process.stdout)
            if isinstance(answer, Exception):
                raise answer
            return answer

        return call

    def _send(self, value):
        pickle.dump(value, self._process.stdin)
        self._process.stdin.flush()
