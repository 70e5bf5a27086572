"""Kueue admits a cluster of KubeRay's whole, and ours pod by pod or group by group."""

from rayhelm.api import kueue
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.convert.draft import Draft, pod_metadata

_ELASTIC = "kueue.x-k8s.io/elastic-job"
_PRIORITY = "kueue.x-k8s.io/priority-class"
FOR_WORKERS = (kueue.QUEUE, _PRIORITY)
"""The labels of a cluster that become its workers' own."""
_BY_GROUP = (
    "It is now each worker type's `queue`: workers are admitted as work needs them. The head is "
    "outside the quota, unless you give its type the queue too."
)
_WHOLE = (
    "Kueue admits KubeRay's cluster whole, with its head. It lets it grow only with the feature "
    f"gate ElasticJobsViaWorkloadSlices, for which the cluster now has the annotation {_ELASTIC}."
)


def read_queues(draft: Draft) -> None:
    given = draft.metadata.section("labels")
    is_queued = bool(given.get(kueue.QUEUE))
    for name, pod_type in draft.pod_types.items():
        own = pod_metadata(pod_type).section("labels")
        own.move(kueue.QUEUE, pod_type, "queue")
        if is_queued and (name != draft.head_type or pod_type.get("maxWorkers")):
            given.clone().move(kueue.QUEUE, pod_type, "queue")
            if _PRIORITY in given:
                labels = pod_type.made("podConfig", "metadata", "labels")
                given.clone().move(_PRIORITY, labels)
    if is_queued:
        given.drop(kueue.QUEUE, _BY_GROUP)
        given.drop(_PRIORITY, "It is now a label of the workers.")
        draft.metadata.section("annotations").drop(_ELASTIC, "Left out: every cluster may grow.")
        why = "Left out: it is how Kueue held the cluster back."
        draft.values.drop("suspend", why)


def shared_queue(cluster: Cluster) -> str:
    """The queue of all workers, where KubeRay's cluster can stand in it for them."""
    queues = {each.queue for each in cluster.workers.values() if each.max_workers}
    return queues.pop() if len(queues) == 1 and not cluster.head.queue else ""


def write_queue(draft: Draft, cluster: Cluster, metadata: Json) -> None:
    if queue := shared_queue(cluster):
        metadata["labels"] = {**metadata.get("labels", {}), kueue.QUEUE: queue}
        metadata["annotations"] = {**metadata.get("annotations", {}), _ELASTIC: "true"}
    why = _WHOLE if queue else "It is now a label of the pods, which Kueue admits one by one."
    for layer in draft.layers():
        if layer.get("queue"):
            layer.note("queue", why)
