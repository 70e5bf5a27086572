"""Dials a cluster's head through the API server, and reads its token."""

import socket
import sys
import time
from base64 import b64decode
from contextlib import closing
from typing import Literal

from rayhelm.api.status import ClusterStatus, Ports
from rayhelm.clients.kube import PODS, SECRETS, ApiError, Json, MissingRight
from rayhelm.clients.kube.forward import open_tunnel
from rayhelm.errors import RayhelmError
from rayhelm.sdk.readiness import waker_of, why_no_head
from rayhelm.sdk.target import Target, status_of

PortName = Literal["client", "dashboard", "gcs"]
TOKEN_VARIABLE = "RAY_AUTH_TOKEN"
_POLL_SECONDS = 0.2
_KNOCK_SECONDS = 10


class Head:
    """Whichever pod is a cluster's head at the moment.

    A caller that brings work wakes the cluster, and gets only a head that is ready and will stay.
    One that only looks wakes nothing, and gets any head that answers.
    """

    def __init__(
        self, target: Target, cluster: str, patience_seconds: float, brings_work: bool = True
    ) -> None:
        self._target = target
        self.cluster = cluster
        self.patience_seconds = patience_seconds
        self.brings_work = brings_work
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
        deadline = time.monotonic() + self.patience_seconds
        while True:
            status = self.status()
            if status.phase == "Suspended":
                raise RayhelmError(f"Cluster {self.cluster} is suspended. Run `rayhelm resume`.")
            if self.stays_away(status):
                raise RayhelmError(f"Cluster {self.cluster} is asleep.")
            if tunnel := self._tunnel(status, port):
                return tunnel
            if self.brings_work:
                self._wake(status)
            why = why_no_head(status)
            if time.monotonic() >= deadline:
                raise RayhelmError(f"The head of {self.cluster} is not ready: {why}")
            self.tell(f"Waiting for the head of {self.cluster}: {why}")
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

    def _tunnel(self, status: ClusterStatus, port: PortName) -> socket.socket | None:
        # Until the operator hears of a knock at the waker, it may remove a head that is ready.
        takes_work = status.head.ready and not waker_of(status)
        if not status.head.pod or (self.brings_work and not takes_work):
            return None
        number = getattr(status.ports or Ports(), port)
        try:
            tunnel = open_tunnel(self._target.kube, self._target.namespace, status.head.pod, number)
        except ApiError as error:
            if error.status == 404:  # the status is a moment behind
                return None
            raise
        if self.pod not in ("", status.head.pod):
            self.tell(f"Now connected to the new head, {status.head.pod}.")
        self.pod = status.head.pod
        return tunnel

    def tell(self, news: object) -> None:
        """A browser opens many connections, and each would report the same."""
        if str(news) != self._told:
            self._told = str(news)
            print(self._told, file=sys.stderr, flush=True)

    def token(self) -> str | None:
        return self.auth_settings().get(TOKEN_VARIABLE)

    def auth_settings(self) -> dict[str, str]:
        """Read from the running head: a change to the spec may still wait for its restart."""
        kube, namespace = self._target.kube, self._target.namespace
        pod = kube.get(PODS, namespace, self.pod)
        if pod is None:
            raise RayhelmError(f"The head of {self.cluster} has just gone. Try again.")
        env = _rays_environment(pod)
        if env.get("RAY_AUTH_MODE", {}).get("value") != "token":
            return {"RAY_AUTH_MODE": "disabled"}
        token = env.get(TOKEN_VARIABLE, {}).get("value")
        if source := env.get(TOKEN_VARIABLE, {}).get("valueFrom", {}).get("secretKeyRef"):
            secret = kube.get(SECRETS, namespace, source["name"]) or {}
            if source["key"] not in secret.get("data", {}):
                raise RayhelmError(
                    f"The token's Secret {source['name']} is missing or has no key "
                    f"{source['key']}. Restore it, or delete the head pod to start afresh."
                )
            token = b64decode(secret["data"][source["key"]]).decode(errors="replace").strip()
        return {"RAY_AUTH_MODE": "token"} | ({TOKEN_VARIABLE: token} if token else {})


def _rays_environment(pod: Json) -> dict[str, Json]:
    """A mesh may put its proxy first, and the user may have given Ray's container any name."""
    found = (
        {entry["name"]: entry for entry in container.get("env", [])}
        for container in pod["spec"]["containers"]
    )
    return next((env for env in found if "RAY_CLOUD_INSTANCE_ID" in env), {})
