"""Works out what to run while the head is older than the spec."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from rayhelm.api.changes import Effect, changes_of
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.api.minimums import during
from rayhelm.api.model import ClusterSpec
from rayhelm.manifests import Owner, head_service, template_hash
from rayhelm.manifests.first_hash import config_metadata, first_hashes
from rayhelm.manifests.group import hosts_service
from rayhelm.manifests.head import noted_cluster, spec_note
from rayhelm.manifests.identity import HASH_VERSION
from rayhelm.manifests.image_check import image_check_hash
from rayhelm.manifests.metadata import Metadata, note_of
from rayhelm.manifests.waker import waker_hash
from rayhelm.planner import NodeType, node_types
from rayhelm.planner.limits import Room
from rayhelm.state.pod import Pod

_WAIT_FOR_THE_HEAD = [
    key for key, change in changes_of(ClusterSpec).items() if change.effect is Effect.REPLACE_HEAD
]


class Stamps:
    """Translates the first version of the template hash, until each pod is stamped anew."""

    def __init__(self, *specs: Cluster | None) -> None:
        """The specs that pods may have been made from, the oldest last."""
        self._specs = specs

    def current(self, pod: Pod) -> Pod:
        """The pod as if today's operator had made it. One from no known spec stays outdated."""
        if pod.template_hash.startswith(HASH_VERSION) or not pod.runs_ray:
            return pod
        if pod.template_hash not in self._known:
            return pod
        stamp, note = self._known[pod.template_hash]
        note = pod.metadata_note or note
        return replace(pod, template_hash=stamp, metadata_note=note, has_old_stamp=True)

    @cached_property
    def _known(self) -> dict[str, tuple[str, str]]:
        return {
            first: (template_hash(spec, each), note_of(config_metadata(spec, each)))
            for spec in filter(None, self._specs)
            for each in spec.types
            for first in first_hashes(spec, each)
        }


@dataclass(frozen=True)
class Target:
    wanted: Cluster
    cluster: Cluster
    """What to run now: that, less the parts that the running head could not work with."""
    owner: Owner
    head_hash: str
    """Of the head that the spec asks for."""
    stamps: Stamps
    head_is_outdated: bool = False
    image_check: str = ""
    """The hash of the check that must pass before the head goes, if its image has to be tried."""
    held_back: Mapping[str, str] = field(default_factory=dict)
    """Worker types that are not yet as the spec asks, and why."""
    is_scheduled: bool = False
    """Some schedule is in force. `cluster` then has its minimums."""

    @cached_property
    def hashes(self) -> Mapping[str, str]:
        """The template hash of each worker type."""
        return {name: template_hash(self.cluster, x) for name, x in self.cluster.workers.items()}

    @cached_property
    def types(self) -> Mapping[str, NodeType]:
        return {each.name: each for each in node_types(self.cluster)}

    @cached_property
    def metadata(self) -> Mapping[tuple[bool, str], Metadata]:
        """By whether it is for the head, and by type."""
        types = self.wanted.types
        return {(each.is_head, each.name): Metadata.of(self.wanted, each) for each in types}

    @cached_property
    def note(self) -> str:
        """The spec, as a head that fits it carries it."""
        return spec_note(self.wanted)

    @cached_property
    def service(self) -> Json:
        return head_service(self.cluster, self.owner)

    @cached_property
    def hosts_service(self) -> Json | None:
        return hosts_service(self.cluster, self.owner)

    @cached_property
    def waker_hash(self) -> str:
        return waker_hash(self.cluster)

    def room_beside(self, workers: Iterable[Pod]) -> Room:
        pods, spec = Counter(pod.type_name for pod in workers), self.cluster.spec
        return Room(self.types, pods, spec.max_workers, spec.max_cost)

    def metadata_to_patch(self, pod: Pod) -> Metadata | None:
        """None if the pod has it already, or is not ours to patch."""
        wanted = self.metadata.get((pod.is_head, pod.type_name))
        if not (wanted and pod.is_live and pod.template_hash):
            return None
        return wanted if pod.metadata_note != wanted.note or pod.has_old_stamp else None


def target_of(
    wanted: Cluster, owner: Owner, head: Pod | None, misfits: Set[str], schedules: Sequence[str]
) -> Target:
    cluster, head_hash = wanted, template_hash(wanted, wanted.head)
    old = noted_cluster(wanted.name, head.head_spec) if head else None
    stamps = Stamps(wanted, old)
    is_outdated = head is not None and stamps.current(head).template_hash != head_hash
    check = image_check_hash(wanted) if is_outdated else ""
    held_back: dict[str, str] = {}
    if old and is_outdated:
        cluster, held_back = _fitted_to(old, wanted, misfits)
        stamps = Stamps(cluster, wanted, old)
        check = "" if check == image_check_hash(old) else check
    cluster, is_scheduled = during(cluster, schedules), bool(schedules)
    return Target(
        wanted, cluster, owner, head_hash, stamps, is_outdated, check, held_back, is_scheduled
    )


def _fitted_to(old: Cluster, new: Cluster, misfits: Set[str]) -> tuple[Cluster, dict[str, str]]:
    """Take all from the new spec but what decides whether a worker can join the old head."""
    kept = {key: getattr(old.spec, key) for key in _WAIT_FOR_THE_HEAD}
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
        elif old.spec.packages != new.spec.packages:
            why = "its new packages come from the next head"
        else:
            why = "the old head cannot work with its new token, TLS, Redis, volume or port"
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
        goes_when_deserted=wanted.goes_when_deserted,
        spare_workers=wanted.spare_workers,
    )
