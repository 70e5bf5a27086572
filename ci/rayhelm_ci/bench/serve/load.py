"""The application that is served, the pod that sends it requests, and their record."""

import json
from dataclasses import dataclass
from pathlib import Path

from rayhelm.clients.kube import Json

# Each request takes long enough that some are always under way.
_APPLICATION = """
import asyncio, os, socket
from ray import serve

@serve.deployment(max_ongoing_requests=100)
class Greeter:
    async def __call__(self, request):
        await asyncio.sleep(0.1)
        return f"{os.environ['GREETING']} {socket.gethostname()}"

app = Greeter.bind()
"""
CODE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "greeter"},
    "data": {"greeter.py": _APPLICATION},
}
CODE_VOLUME = {"name": "code", "configMap": {"name": "greeter"}}
CODE_MOUNT = {"name": "code", "mountPath": "/srv/code"}
CODE_PATH = {"name": "PYTHONPATH", "value": "/srv/code"}
WITH_CODE = {
    "spec": {
        "volumes": [CODE_VOLUME],
        "containers": [{"volumeMounts": [CODE_MOUNT], "env": [CODE_PATH]}],
    }
}


def config(greeting: str = "hello", import_path: str = "greeter:app", **deployment: object) -> Json:
    """Another greeting is another runtime environment, and so needs other replicas."""
    application = {
        "name": "greeter",
        "import_path": import_path,
        "runtime_env": {"env_vars": {"GREETING": greeting}},
        "deployments": [{"name": "Greeter", **deployment}],
    }
    return {"applications": [application]}


def client_command(host: str, seconds: float) -> list[str]:
    program = Path(__file__).with_name("client.py").read_text()
    return ["python", "-uc", program, host, str(seconds)]


@dataclass(frozen=True)
class Request:
    number: int
    began: float
    seconds: float
    is_kept: bool
    answer: str
    """The greeting and the replica's pod."""
    error: str
    port: int | None = None
    """The source port. By it, the client's node remembers which pod a connection went to."""


def ended(log: str) -> list[Request]:
    lines = (line for line in log.splitlines(keepends=True) if line.endswith("\n"))
    return sorted((Request(*json.loads(line)) for line in lines), key=lambda each: each.number)


def unbroken(requests: list[Request]) -> list[Request]:
    """Up to the first that is missing, because it has yet to end."""
    return [x for place, x in enumerate(requests) if x.number == requests[0].number + place]
