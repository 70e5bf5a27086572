"""A cluster as its schedules change it."""

from collections.abc import Sequence
from dataclasses import replace

from rayhelm.api.cluster import Cluster, share_of


def in_force(cluster: Cluster, now: float) -> tuple[str, ...]:
    return tuple(name for name, each in cluster.spec.schedules.items() if each.holds_at(now))


def during(cluster: Cluster, schedules: Sequence[str]) -> Cluster:
    """Raise the types' minimums. The spec stays as it is, and so do all hashes."""
    if not schedules:
        return cluster
    spec, workers = cluster.spec, {}
    share = spec.serving.capacity_percent if spec.serving else 100
    for name, worker in cluster.workers.items():
        count = max(spec.schedules[each].min_workers.get(name, 0) for each in schedules)
        count = share_of(count, share, worker.hosts)
        workers[name] = replace(worker, min_workers=max(worker.min_workers, count))
    return replace(cluster, workers=workers)
