"""Mutual exclusion between operators, through a Lease object."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.errors import ApiError
from rayhelm.clients.kube.kinds import LEASES, Json
from rayhelm.clients.kube.outage import Outage
from rayhelm.errors import RayhelmError

# The rest of the duration lets calls that are under way land before a rival may start.
_TRUSTED_SHARE = 2 / 3


@dataclass(eq=False)
class Lease:
    """Call `renew` every quarter of the duration or so, and act only while `held`.

    Clocks are never compared: a rival's lease has expired when we have seen it unchanged for its
    duration. Neither `renew` nor `release` raises; a failure is logged once and kept in `error`.
    """

    kube: Kube
    namespace: str
    name: str
    identity: str
    labels: Mapping[str, str]
    duration_seconds: int = 15
    monotonic: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._timeout = self.duration_seconds / 3
        self._lock = threading.Lock()
        self._outage = Outage(f"The Lease {self.namespace}/{self.name}")
        self._seen: Json | None = None
        self._seen_since = 0.0
        self._held_until = 0.0
        self._expires = 0.0
        self.error: RayhelmError | None = None

    @property
    def held(self) -> bool:
        return self.monotonic() < self._held_until

    @property
    def seconds_left(self) -> float:
        """While `held`, how long it will be at least until a rival may take it."""
        return self._expires - self.monotonic()

    @property
    def epoch(self) -> object:
        """Changes whenever the lease changes hands, also if it has come back since."""
        seen = self._seen
        return seen and (seen["metadata"]["uid"], seen.get("spec", {}).get("leaseTransitions"))

    @property
    def holder(self) -> str | None:
        """The holder's identity, as last seen."""
        return (self._seen or {}).get("spec", {}).get("holderIdentity") or None

    def renew(self, duration_seconds: int | None = None) -> bool:
        """Takes or renews the lease if it can, and returns `held`. A new duration stays."""
        with self._lock:
            self.duration_seconds = duration_seconds or self.duration_seconds
            try:
                self._exchange()
            except RayhelmError as error:
                self._failed(error)
            else:
                self.error = None
                self._outage.over()
            return self.held

    def release(self) -> None:
        """Deletes the lease if it is ours, so that a rival need not wait for it to expire."""
        with self._lock:
            self._held_until = 0.0
            try:
                self._read()
                if self._seen is not None and self.holder == self.identity:
                    self.kube.delete(
                        LEASES,
                        self.namespace,
                        self.name,
                        resource_version=_version(self._seen),
                        timeout=self._timeout,
                    )
                    self._seen = None
            except RayhelmError as error:
                self._failed(error)

    def _exchange(self) -> None:
        if not (self.holder == self.identity and self._write()):
            self._look_again()
            if self._is_free():
                self._write()

    def _failed(self, error: RayhelmError) -> None:
        self.error = error
        self._outage.failed(error)

    def _look_again(self) -> None:
        """A write of ours whose answer was lost also makes the next one conflict."""
        is_ours = False
        try:
            self._read()
            is_ours = self.holder == self.identity
        finally:
            if not is_ours:
                self._held_until = 0.0

    def _read(self) -> None:
        found = self.kube.get(LEASES, self.namespace, self.name, timeout=self._timeout)
        if _version(found) != _version(self._seen):
            self._seen, self._seen_since = found, self.monotonic()

    def _is_free(self) -> bool:
        if self._seen is None or self.holder in (None, self.identity):
            return True
        duration: int = self._seen["spec"].get("leaseDurationSeconds", self.duration_seconds)
        return self.monotonic() - self._seen_since >= duration

    def _write(self) -> bool:
        """False when the lease changed since we saw it."""
        began = self.monotonic()
        # A shorter duration counts even if its answer is lost.
        self._expires = min(self._expires, began + self.duration_seconds)
        self._held_until = min(self._held_until, began + self.duration_seconds * _TRUSTED_SHARE)
        write = self.kube.create if self._seen is None else self.kube.replace
        try:
            self._seen = write(LEASES, self._claim(), timeout=self._timeout)
        except ApiError as error:
            if error.status == 409 or (error.status == 404 and self._seen is not None):
                return False
            raise
        self._expires = began + self.duration_seconds
        self._held_until = began + self.duration_seconds * _TRUSTED_SHARE
        return True

    def _claim(self) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata = {"name": self.name, "namespace": self.namespace, "labels": dict(self.labels)}
        spec = {"acquireTime": now, "leaseTransitions": 0}
        if self._seen is not None:
            # With the uid, an update cannot bring back a lease that was deleted meanwhile.
            metadata |= {key: self._seen["metadata"][key] for key in ("uid", "resourceVersion")}
            before = self._seen.get("spec", {})
            if self.holder == self.identity:
                spec = before
            else:
                spec["leaseTransitions"] = before.get("leaseTransitions", 0) + 1
        ours = {"holderIdentity": self.identity, "leaseDurationSeconds": self.duration_seconds}
        return LEASES.manifest(metadata, {**spec, **ours, "renewTime": now})


def _version(lease: Json | None) -> str | None:
    return None if lease is None else str(lease["metadata"]["resourceVersion"])
