"""Reaches a cluster's storage with a pod's credentials, so that this machine needs none."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote

from rayhelm.api.run import StorageAccess
from rayhelm.clients.kube import JOBS, PODS, ApiError, Json, MissingRight
from rayhelm.clients.kube.forward import open_tunnel
from rayhelm.errors import RayhelmError
from rayhelm.in_pod.storage.layout import PORT, SETTINGS_VARIABLE, digest
from rayhelm.manifests.storage_reader import READER_OF, reader_job
from rayhelm.sdk.target import Target

_ANSWER_SECONDS = 300
_POLL_SECONDS = 0.2
# A pod runs a moment before its program listens, and a program that was killed comes back.
_LISTEN_SECONDS = 15
_HOPELESS = ("CreateContainerConfigError", "ErrImageNeverPull", "InvalidImageName")


class NoAnswer(RayhelmError):
    """The pod is at fault, and not the storage."""


class PodLink:
    """The storage's program in one pod."""

    def __init__(self, target: Target, pod: str, token: str | None, root: str) -> None:
        self._target, self._pod, self._root = target, pod, root
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = HTTPConnection(pod)
        self._http.auto_open = False

    def close(self) -> None:
        self._http.close()

    def get(self, route: str, key: str) -> bytes:
        return self._call("GET", f"/{route}/{quote(key)}", [], 0)

    def put_folder(self, pieces: Iterable[bytes], size: int) -> str:
        return self._call("PUT", "/folder", pieces, size).decode()

    def wait_until_it_listens(self) -> None:
        deadline = time.monotonic() + _LISTEN_SECONDS
        while True:
            try:
                self._call("GET", "/", [], 0)
                return
            except NoAnswer:
                if time.monotonic() > deadline:
                    raise
            time.sleep(_POLL_SECONDS)

    def _call(self, method: str, path: str, body: Iterable[bytes], size: int) -> bytes:
        try:
            if self._http.sock is None:
                kube, namespace = self._target.kube, self._target.namespace
                self._http.sock = open_tunnel(kube, namespace, self._pod, PORT)
                self._http.sock.settimeout(_ANSWER_SECONDS)
            self._http.request(method, path, body, self._headers | {"Content-Length": str(size)})
            response = self._http.getresponse()
            answer = response.read()
        except MissingRight:
            raise
        except (OSError, HTTPException, ApiError) as cause:
            self.close()
            raise NoAnswer(
                f"Pod {self._pod} does not answer for the storage. Try again."
            ) from cause
        if response.status == 401:
            self.close()
            raise NoAnswer(f"Pod {self._pod} has another token than its Secret now holds.")
        if response.status != 200:
            raise RayhelmError(
                f"Pod {self._pod} cannot use the storage at {self._root}: "
                f"{answer.decode(errors='replace')}. Check `storage` and the pods' rights there."
            )
        return answer


def root_in(pod: Json) -> str | None:
    """Of the storage that a running pod has. Its cluster's spec may be ahead of it."""
    variables = (
        each for container in pod["spec"]["containers"] for each in container.get("env", [])
    )
    settings = (json.loads(x["value"]) for x in variables if x["name"] == SETTINGS_VARIABLE)
    return next((each["root"] for each in settings), None)


@contextmanager
def reader_pod(target: Target, access: StorageAccess, patience_seconds: float) -> Iterator[PodLink]:
    """Made with the caller's own rights, and removed afterwards."""
    name, token = f"rayhelm-storage-{secrets.token_hex(4)}", secrets.token_hex()
    job = reader_job(access, name, target.namespace, digest(token.encode()))
    target.kube.create(JOBS, job)
    try:
        pod = _running_pod(target, name, patience_seconds)
        with closing(PodLink(target, pod, token, access.root)) as link:
            link.wait_until_it_listens()
            yield link
    finally:
        target.kube.delete(JOBS, target.namespace, name)


def _running_pod(target: Target, job: str, patience_seconds: float) -> str:
    deadline = time.monotonic() + patience_seconds
    why = f"Kubernetes made none. `kubectl events -n {target.namespace}` says why."
    while time.monotonic() < deadline:
        for pod in target.kube.list(PODS, target.namespace, f"{READER_OF}={job}"):
            status = pod.get("status", {})
            if status.get("phase") == "Running":
                return str(pod["metadata"]["name"])
            states = (
                x for each in status.get("containerStatuses", []) for x in each["state"].values()
            )
            unscheduled = (x for x in status.get("conditions", []) if x["type"] == "PodScheduled")
            last: Json = next((x for x in (*states, *unscheduled) if x.get("reason")), {})
            why = last.get("message") or last.get("reason") or "It is pending."
            if status.get("phase") == "Failed" or last.get("reason") in _HOPELESS:
                deadline = 0
        time.sleep(_POLL_SECONDS)
    raise RayhelmError(f"The pod that reads the storage did not start: {why}")
