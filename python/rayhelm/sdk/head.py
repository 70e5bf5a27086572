"""Dials a cluster's head through the API server, and reads its token."""

import socket
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import closing
from typing import Literal, TypeVar

from rayhelm.api import labels, tls
from rayhelm.api.status import ClusterStatus, Ports
from rayhelm.clients.kube import PODS, SECRETS, ApiError, Json, MissingRight, annotations, label
from rayhelm.clients.kube.forward import open_tunnel
from rayhelm.errors import Unavailable
from rayhelm.jobs.output import Output
from rayhelm.sdk.logged import Logged
from rayhelm.sdk.readiness import waker_of, why_no_head
from rayhelm.sdk.target import Target, status_of

PortName = Literal["client", "dashboard", "gcs"]
_Found = TypeVar("_Found")
TOKEN_VARIABLE = "RAY_AUTH_TOKEN"
_OF_RAY = "RAY_CLOUD_INSTANCE_ID"
_POLL_SECONDS = 0.2
_KNOCK_SECONDS = 10


class Head:
    """Whichever pod is a cluster's head at the moment.

    A caller that brings work wakes the cluster, and gets only a head that is ready and will stay.
    One that only looks wakes nothing, and gets any head that answers.
    """

    def __init__(
        self,
        target: Target,
        cluster: str,
        patience_seconds: float,
        brings_work: bool = True,
        output: Output | None = None,
    ) -> None:
        self._target = target
        self.cluster = cluster
        self.patience_seconds = patience_seconds
        self.brings_work = brings_work
        self.output = output or Logged()
        self.pod = ""
        self._told = self._asked_waker = ""

    def status(self) -> ClusterStatus:
        return status_of(self._target.cluster(self.cluster))

    def stays_away(self, status: ClusterStatus) -> bool:
        """Whether no head will come, however long this caller waits."""
        is_asleep = status.phase == "Sleeping" and not status.head.pod
        return status.phase == "Suspended" or (is_asleep and not self.brings_work)

    def dial(self, port: PortName) -> socket.socket:
        """Waits for a head, so that a connection made while it is replaced still arrives."""
        return self._awaited(lambda status: self._tunnel(status, port))

    def running_pod(self) -> str:
        """Waits for a head in the same way. Only a wake needs the right to forward a port."""
        return self._awaited(self._usable_pod)

    def _awaited(self, attempt: Callable[[ClusterStatus], _Found | None]) -> _Found:
        deadline = time.monotonic() + self.patience_seconds
        while True:
            status = self.status()
            if status.phase == "Suspended":
                raise Unavailable(f"Cluster {self.cluster} is suspended. Run `rayhelm resume`.")
            if self.stays_away(status):
                raise Unavailable(f"Cluster {self.cluster} is asleep.")
            if found := attempt(status):
                if self._told:
                    self.output.show_progress("")
                return found
            if self.brings_work:
                self._wake(status)
            why = why_no_head(status)
            if time.monotonic() >= deadline:
                raise Unavailable(f"The head of {self.cluster} is not ready: {why}")
            self.tell(f"Waiting for the head of {self.cluster}: {why}")
            self.output.show_progress("Waiting")
            time.sleep(_POLL_SECONDS)

    def _wake(self, status: ClusterStatus) -> None:
        """A tunnel goes to a pod and not through the Service, so the waker would not hear of it."""
        waker = waker_of(status)
        if waker is None or waker == self._asked_waker:
            return
        kube, port = self._target.kube, (status.ports or Ports()).dashboard
        try:
            with closing(open_tunnel(kube, self._target.namespace, waker, port)) as tunnel:
                tunnel.settimeout(_KNOCK_SECONDS)
                tunnel.sendall(b"GET /-/wake HTTP/1.1\r\nHost: waker\r\n\r\n")
                self._asked_waker = waker if tunnel.recv(1) else ""
        except MissingRight:
            raise
        except (OSError, ApiError):
            return

    def _usable_pod(self, status: ClusterStatus) -> str | None:
        # Until the operator hears of a knock at the waker, it may remove a head that is ready.
        takes_work = status.head.ready and not waker_of(status)
        return status.head.pod if takes_work or not self.brings_work else None

    def _tunnel(self, status: ClusterStatus, port: PortName) -> socket.socket | None:
        if not (pod := self._usable_pod(status)):
            return None
        number = getattr(status.ports or Ports(), port)
        try:
            tunnel = open_tunnel(self._target.kube, self._target.namespace, pod, number)
        except ApiError as error:
            if error.status == 404:  # the status is a moment behind
                return None
            raise
        if self.pod not in ("", pod):
            self.tell(f"Now connected to the new head, {pod}.")
        self.pod = pod
        return tunnel

    def tell(self, news: object) -> None:
        """A browser opens many connections, and each would report the same."""
        if str(news) != self._told:
            self._told = str(news)
            self.output.say(self._told)

    def token(self) -> str | None:
        return self.auth_settings().get(TOKEN_VARIABLE)

    def auth_settings(self) -> dict[str, str]:
        """Read from the running head: a change to the spec may still wait for its restart."""
        kube, namespace = self._target.kube, self._target.namespace
        env = _environment(self._running())
        if env.get("RAY_AUTH_MODE", {}).get("value") != "token":
            return {"RAY_AUTH_MODE": "disabled"}
        token = env.get(TOKEN_VARIABLE, {}).get("value")
        if source := env.get(TOKEN_VARIABLE, {}).get("valueFrom", {}).get("secretKeyRef"):
            secret = kube.get(SECRETS, namespace, source["name"]) or {}
            if source["key"] not in secret.get("data", {}):
                raise Unavailable(
                    f"The token's Secret {source['name']} is missing or has no key "
                    f"{source['key']}. Restore it, or delete the head pod to start afresh."
                )
            token = b64decode(secret["data"][source["key"]]).decode(errors="replace").strip()
        return {"RAY_AUTH_MODE": "token"} | ({TOKEN_VARIABLE: token} if token else {})

    def tls_identity(self) -> tuple[bytes, bytes, bytes] | None:
        """Whom a client trusts, its certificate and its key. None without TLS."""
        pod, target = self._running(), self._target
        if tls.SWITCH not in _environment(pod):
            return None
        # Only here, because they would slow every other connection.
        from rayhelm.certificates import client_identity, files_in
        from rayhelm.manifests.head import noted_cluster

        note = annotations(pod).get(labels.HEAD_SPEC, "")
        running = noted_cluster(label(pod, labels.CLUSTER), note)
        if (files := tls.client_files(running) if running else None) is None:
            return None
        secrets = {
            x: files_in(target.kube.get(SECRETS, target.namespace, x)) for x in files.secrets
        }
        return client_identity(files, secrets, time.time())

    def _running(self) -> Json:
        if (pod := self._target.kube.get(PODS, self._target.namespace, self.pod)) is None:
            raise Unavailable(f"The head of {self.cluster} has just gone. Try again.")
        return pod


def _environment(pod: Json) -> dict[str, Json]:
    return {entry["name"]: entry for entry in ray_container(pod).get("env", [])}


def ray_container(pod: Json) -> Json:
    """A mesh may put its proxy first, and the user may have given Ray's container any name."""
    containers: list[Json] = pod["spec"]["containers"]
    found = (x for x in containers for each in x.get("env", []) if each["name"] == _OF_RAY)
    return next(found, containers[0])
