"""Works out what to run while the head is older than the spec."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.api.minimums import during
from rayhelm.manifests import Owner, head_service, template_hash
from rayhelm.manifests.group import hosts_service
from rayhelm.manifests.head import image_check_hash, noted_cluster, spec_note
from rayhelm.manifests.metadata import Metadata, noted_hash
from rayhelm.manifests.waker import waker_hash
from rayhelm.operator.shared.pod import Pod


@dataclass(frozen=True)
class Target:
    """What to run now: the spec, less the parts that the running head could not work with."""

    cluster: Cluster
    owner: Owner
    hashes: Mapping[str, str]
    """The template hash of each worker type."""
    head_hash: str
    """Of the head that the spec asks for."""
    service: Json
    note: str
    """The spec, as a head that fits it carries it."""
    head_is_outdated: bool = False
    image_check: str = ""
    """The hash of the check that must pass before the head goes, if its image has to be tried."""
    held_back: Mapping[str, str] = field(default_factory=dict)
    """Worker types that are not yet as the spec asks, and why."""
    is_scheduled: bool = False
    """Some schedule is in force. `cluster` then has its minimums."""
    metadata: Mapping[tuple[bool, str], Metadata] = field(default_factory=dict)
    """By whether it is for the head, and by type."""
    inferred: Mapping[str, str] = field(default_factory=dict)
    """The note of metadata that a pod of 0.1.0 lacks, by the hash that it carries."""
    hosts_service: Json | None = None

    @cached_property
    def waker_hash(self) -> str:
        return waker_hash(self.cluster)

    def recognised(self, pod: Pod) -> Pod:
        """Take the labels and annotations out of the hash of a pod of 0.1.0."""
        note = self.inferred.get(pod.template_hash)
        return replace(pod, template_hash=noted_hash(note), inferred_note=note) if note else pod


def target_of(
    wanted: Cluster,
    owner: Owner,
    head: Pod | None,
    misfits: Set[str],
    schedules: Sequence[str] = (),
) -> Target:
    cluster, head_hash = wanted, template_hash(wanted, wanted.head)
    old = noted_cluster(wanted.name, head.head_spec) if head else None
    inferred = _inferred(wanted) | (_inferred(old) if old else {})
    is_outdated = head is not None and (
        noted_hash(inferred.get(head.template_hash, head.template_hash)) != head_hash
    )
    check = ""
    held_back: dict[str, str] = {}
    if head and is_outdated:
        check = image_check_hash(wanted)
        if old:
            cluster, held_back = _fitted_to(old, wanted, misfits)
            inferred = _inferred(cluster) | inferred
            check = "" if check == image_check_hash(old) else check
    hashes = {name: template_hash(cluster, each) for name, each in cluster.workers.items()}
    service, note = head_service(cluster, owner), spec_note(wanted)
    cluster = during(cluster, schedules)
    target = Target(cluster, owner, hashes, head_hash, service, note, is_outdated, check, held_back)
    return replace(
        target,
        metadata=_metadata(wanted),
        inferred=inferred,
        is_scheduled=bool(schedules),
        hosts_service=hosts_service(cluster, owner),
    )


def _metadata(cluster: Cluster) -> dict[tuple[bool, str], Metadata]:
    types = (cluster.head, *cluster.workers.values())
    return {(each.is_head, each.name): Metadata.of(cluster, each) for each in types}


def _inferred(cluster: Cluster) -> dict[str, str]:
    return {
        each.released_hash: each.note(each.template_hash)
        for each in _metadata(cluster).values()
        if each.released_hash != each.template_hash
    }


def _fitted_to(old: Cluster, new: Cluster, misfits: Set[str]) -> tuple[Cluster, dict[str, str]]:
    """Take all from the new spec but what decides whether a worker can join the old head."""
    kept: Json = {"auth": old.spec.auth, "fault_tolerance": old.spec.fault_tolerance}
    if not old.token_secret:
        # An outside Service may be safe only with the new head's token.
        kept["head_service"] = old.spec.head_service
    cluster = Cluster(new.name, new.spec.model_copy(update=kept), old.head, {}, old.ports)
    held_back = {}
    for name, wanted in new.workers.items():
        before, fitted = old.workers.get(name), wanted
        if new.head.image != old.head.image:
            fitted = _with_image(fitted, (before or old.head).image)
        if new.ports.gcs != old.ports.gcs:
            fitted = replace(fitted, start_commands=tuple(old.spec.worker_start_ray_commands))
        if before and template_hash(cluster, fitted) in misfits:
            fitted = _with_limits_of(wanted, before)
            why = "its changed pod failed beside the old head"
        elif fitted.image != wanted.image:
            why = "the old head cannot work with its new image"
        else:
            why = "the old head cannot work with its new token, Redis or port"
        cluster.workers[name] = fitted
        if template_hash(cluster, fitted) != template_hash(new, wanted):
            held_back[name] = f"{why}, so that waits until the head is replaced"
    return cluster, held_back


def _with_image(worker: ResolvedType, image: str) -> ResolvedType:
    containers = [{**worker.container, "image": image}, *worker.pod["spec"]["containers"][1:]]
    spec = {**worker.pod["spec"], "containers": containers}
    return replace(worker, pod={**worker.pod, "spec": spec})


def _with_limits_of(wanted: ResolvedType, worker: ResolvedType) -> ResolvedType:
    return replace(
        worker,
        cost=wanted.cost,
        priority=wanted.priority,
        min_workers=wanted.min_workers // worker.hosts * worker.hosts,
        max_workers=wanted.max_workers // worker.hosts * worker.hosts,
        idle_seconds=wanted.idle_seconds,
        spare_workers=wanted.spare_workers,
    )
