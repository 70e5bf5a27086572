"""Makes the RayRun of a command, and what it needs. Each step is safe to repeat."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rayhelm.api import run_marks
from rayhelm.clients.kube import NETWORK_POLICIES, RAYCLUSTERS, RAYRUNS, SECRETS, Json, annotations
from rayhelm.errors import RayhelmError, Unavailable
from rayhelm.jobs.output import Output
from rayhelm.sdk import records, rights
from rayhelm.sdk.creation import create, create_or_get
from rayhelm.sdk.inputs import Inputs, secret_name
from rayhelm.sdk.record_watch import no_operator
from rayhelm.sdk.target import Target

if TYPE_CHECKING:
    from rayhelm.sdk.own_cluster import OwnSpec

# The chart's cluster is made beside its operator, whose pod may have an image to pull.
_OPERATOR_START_SECONDS = 300
# How long a cluster of the run's own outlasts the run, for a command that still copies its log.
_COPYING_SECONDS = 60
# How long such a cluster waits for a folder whose sender has fallen silent.
_UPLOAD_LINGER_SECONDS = 300


@dataclass(frozen=True)
class Request:
    settings: Json
    """A RayRun's spec, without its cluster."""
    inputs: Inputs = field(default_factory=Inputs)
    name: str | None = None
    cluster: str | None = None
    """By default the only one."""
    own_cluster: "OwnSpec | None" = None
    linger_seconds: int | None = None
    """Stop the run when this process has been silent for so long."""


@dataclass(eq=False)
class NewRun:
    target: Target
    request: Request
    output: Output
    head_seconds: float
    """How long a large folder waits for a head."""
    detach: bool

    def __post_init__(self) -> None:
        self._inputs = self.request.inputs
        self.name: str | None = None
        """That of the RayRun which this call makes, from the moment that it may exist."""

    def make(self) -> Json:
        """Returns the record: a new one, or that of an earlier call with the same name."""
        if not self.detach:
            rights.require(self.target, "watch", RAYRUNS)
        name = self.request.name
        earlier = records.get(self.target, name) if name else None
        record = earlier or self._create()
        news = records.news_of(record)
        if differences := self._differences(record):
            self.output.warn(
                f"{news.name} exists, and differs from this call in {', '.join(differences)}. It "
                f"stays as it is, and its command is: {record['spec']['entrypoint']}"
            )
        elif not (news.attempts or news.is_final or annotations(record).get(run_marks.STOP)):
            try:
                self._complete(record)
            except RayhelmError:
                # Or it would wait, and might run, with nobody expecting it.
                with suppress(RayhelmError):
                    if not earlier:
                        withdraw(self.target, record)
                raise
        return record

    def _create(self) -> Json:
        target, request, spec = self.target, self.request, dict(self.request.settings)
        spec["cluster"] = f"run-{os.urandom(4).hex()}" if request.own_cluster else self._cluster()
        name = request.name or f"{spec['cluster']}-{os.urandom(4).hex()}"
        notes = {run_marks.STARTED_BY: target.user()}
        if self._needs_secret:
            rights.require(target, "create", SECRETS)
            notes[run_marks.INPUT] = secret_name(name)
        if request.own_cluster:
            self._check_own_cluster(request.own_cluster)
            notes[run_marks.OWN_CLUSTER] = str(0 if self.detach else _COPYING_SECONDS)
        linger = request.linger_seconds
        if request.own_cluster and not self._inputs.fits:
            # The head that takes the folder comes only after the run.
            spec["suspend"], linger = True, linger or _UPLOAD_LINGER_SECONDS
        elif not self._inputs.fits:
            rights.require(target, "create", RAYRUNS)
            records.require_kind(target)
            spec["runtimeEnv"] = self._deliver_folder(spec["cluster"])
        if linger:
            notes[run_marks.HEARTBEAT] = f"{linger} 0"
        metadata = {"name": name, "namespace": target.namespace, "annotations": notes}
        self.name = name
        with records.explained(target):
            return create_or_get(target, RAYRUNS, RAYRUNS.manifest(metadata, spec))

    def _complete(self, record: Json) -> None:
        target, own = self.target, self.request.own_cluster
        if not (name := annotations(record).get(run_marks.INPUT)):
            return
        if not (own or self._inputs.fits):
            self._deliver_folder(record["spec"]["cluster"])
        secret = self._inputs.secret(name, target.namespace, RAYRUNS.reference(record))
        if not own:
            create(target, SECRETS, secret)
            return
        metadata = {
            "name": (cluster := record["spec"]["cluster"]),
            "namespace": target.namespace,
            "annotations": {run_marks.STARTED_BY: records.user_of(record)},
            "ownerReferences": [SECRETS.reference(create_or_get(target, SECRETS, secret))],
        }
        for kind, manifest in own.manifests(metadata).items():
            if create(target, kind, manifest) and kind == RAYCLUSTERS:
                self.output.say(f"Made the cluster {cluster}, which goes when the run ends.")
        if record["spec"].get("suspend") and not self._inputs.fits:
            with heartbeat(target, record):
                spec = {"runtimeEnv": self._deliver_folder(cluster), "suspend": False}
            notes = {} if self.request.linger_seconds else {run_marks.HEARTBEAT: None}
            change = {"metadata": {"annotations": notes}, "spec": spec}
            with records.explained(target):
                record |= target.kube.patch(
                    RAYRUNS, target.namespace, records.id_of(record), change
                )

    @property
    def _needs_secret(self) -> bool:
        return bool(self.request.inputs or self.request.own_cluster)

    def _differences(self, record: Json) -> list[str]:
        """The variables and the folder are in a Secret, so only their presence is compared."""
        request, spec = self.request, record["spec"]
        keys = ("entrypoint", "entrypointResources", "retries", "timeoutMinutes", "priority")
        has_own = annotations(record).get(run_marks.OWN_CLUSTER) is not None
        is_same = {key: spec.get(key) == request.settings.get(key) for key in keys} | {
            "cluster": has_own == bool(request.own_cluster)
            and request.cluster in (None, spec["cluster"]),
            "inputs": self._needs_secret == bool(annotations(record).get(run_marks.INPUT)),
        }
        return [key for key, same in is_same.items() if not same]

    def _cluster(self) -> str:
        target = self.target
        cluster = target.only_cluster(self.request.cluster)
        name: str = cluster["metadata"]["name"]
        if cluster["spec"].get("suspend"):
            raise Unavailable(f"Cluster {name} is suspended. Run `rayhelm resume {name}`.")
        is_new = time.time() < records.created(cluster) + _OPERATOR_START_SECONDS
        if not is_new and target.is_unserved(cluster["kind"]):
            raise Unavailable(no_operator(target))
        if resources := self.request.settings.get("entrypointResources"):
            # Only here, because the rules would slow the start of every run.
            from rayhelm.sdk.resources import check_resources, resolved

            check_resources(resources, resolved(cluster))
        return name

    def _check_own_cluster(self, own: "OwnSpec") -> None:
        from rayhelm.sdk.resources import check_resources

        check_resources(self.request.settings.get("entrypointResources", {}), own.resolved)
        for kind in (RAYCLUSTERS, *([NETWORK_POLICIES] if own.policy else ())):
            rights.require(self.target, "create", kind)

    def _deliver_folder(self, cluster: str) -> Json:
        """Returns the record's runtime environment."""
        from rayhelm.sdk.large_folder import deliver

        place, self._inputs = deliver(
            self.target, cluster, self._inputs, self.output, self.head_seconds
        )
        return {"working_dir": place}


@contextmanager
def heartbeat(target: Target, record: Json) -> Iterator[None]:
    """Keeps a run going that is to be stopped once its command falls silent."""
    seconds = int((annotations(record).get(run_marks.HEARTBEAT) or "0").split()[0])
    done = threading.Event()

    def beat() -> None:
        while seconds and not done.wait(min(seconds / 4, 15)):
            change = {
                "metadata": {"annotations": {run_marks.HEARTBEAT: f"{seconds} {time.time_ns()}"}}
            }
            with suppress(RayhelmError):
                target.kube.patch(RAYRUNS, target.namespace, record["metadata"]["name"], change)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def withdraw(target: Target, record: Json) -> None:
    """Of a run that has not begun. It needs no operator to take effect."""
    records.ask_to_stop(target, record["metadata"]["name"], target.user())
    remove_own_cluster(target, record)


def remove_own_cluster(target: Target, record: Json) -> None:
    # Should this fail, the operator does the same a little later.
    with suppress(RayhelmError):
        if annotations(record).get(run_marks.OWN_CLUSTER) is not None:
            target.kube.delete(RAYCLUSTERS, target.namespace, record["spec"]["cluster"])
