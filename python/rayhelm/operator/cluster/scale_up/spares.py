"""Chooses which idle workers stay as spares, and when they give their room to work."""

from collections import Counter
from collections.abc import Sequence

from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.operator.shared.faults import QUOTA_EXCEEDED
from rayhelm.operator.shared.pod import Pod
from rayhelm.planner import Plan


def lacks_quota(plan: Plan, workers: Workers) -> bool:
    """Whether the plan for the work, without spares, wants a type that a quota has refused."""
    return any(
        name in plan.launch or (plan.held and name in workers.unavailable)
        for name, backoff in workers.history.backoffs.items()
        if backoff.fault and backoff.fault.reason == QUOTA_EXCEEDED
    )


def kept_spares(staying: Sequence[Pod], seen: Seen, plan: Plan) -> set[str]:
    """Keep those that have been idle longest: the others may be between two tasks."""
    if not plan.spares or plan.spares_yield:
        return set()

    def fitness(pod: Pod) -> tuple[bool, float, str]:
        node = seen.nodes.get(pod.name)
        return pod.name in plan.needed, node.idle_seconds if node else -1, pod.group

    kept, counts = set(), Counter[str]()
    for pod in sorted((p for p in staying if p.name in plan.spares), key=fitness, reverse=True):
        counts[pod.type_name] += 1
        if counts[pod.type_name] <= seen.cluster.workers[pod.type_name].spare_workers:
            kept.add(pod.name)
    return kept
