"""Works out what to run while the head is older than the spec."""

from dataclasses import replace

from rayhelm.operator.decision.pod import Pod
from rayhelm.operator.decision.seen import Target
from rayhelm.pods import Owner, session_of, template_hash
from rayhelm.spec.cluster import Cluster, resolve
from rayhelm.spec.model import ClusterSpec

# The keys that decide whether a worker can join a head.
_JOINED_BY = ("auth", "fault_tolerance", "worker_start_ray_commands", "restricted", "usage_stats")


def spec_note(cluster: Cluster) -> str:
    """The head carries this, so that any operator can make workers that fit it."""
    return cluster.spec.model_dump_json(by_alias=True, exclude_unset=True)


def target_of(cluster: Cluster, owner: Owner, head: Pod | None) -> Target:
    outdated = head is not None and head.template_hash != template_hash(cluster, cluster.head)
    lasting_session = session_of(cluster, owner, head_id="")
    if head and outdated and (old := _cluster_of(cluster.name, head)):
        cluster = _fitted_to(old, cluster)
    hashes = {name: template_hash(cluster, each) for name, each in cluster.workers.items()}
    return Target(cluster, hashes, outdated, lasting_session)


def _cluster_of(name: str, head: Pod) -> Cluster | None:
    try:
        return resolve(name, ClusterSpec.model_validate_json(head.head_spec))
    except (ValueError, KeyError):
        return None


def _fitted_to(old: Cluster, new: Cluster) -> Cluster:
    """Take limits, costs and timeouts from the new spec, and the pods from the old."""
    kept = {key: getattr(old.spec, key) for key in _JOINED_BY}
    if not old.token_secret:
        # An outside Service may be safe only with the new head's token.
        kept["head_service"] = old.spec.head_service
    workers = {}
    for name, wanted in new.workers.items():
        if before := old.workers.get(name):
            workers[name] = replace(
                before,
                cost=wanted.cost,
                priority=wanted.priority,
                min_workers=wanted.min_workers,
                max_workers=wanted.max_workers,
                idle_seconds=wanted.idle_seconds,
            )
            continue
        # A new type keeps its image, unless the head is moving to another one as well.
        image = wanted.image if new.head.image == old.head.image else old.head.image
        containers = [{**wanted.container, "image": image}, *wanted.pod["spec"]["containers"][1:]]
        workers[name] = replace(
            wanted,
            pod={**wanted.pod, "spec": {**wanted.pod["spec"], "containers": containers}},
            start_commands=tuple(old.spec.worker_start_ray_commands),
        )
    return Cluster(new.name, new.spec.model_copy(update=kept), old.head, workers, old.ports)
