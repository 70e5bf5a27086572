"""What to do about one cluster, given what was seen of it. No I/O and no clock."""

from rayhelm.operator.decision.head import decide_head
from rayhelm.operator.decision.memory import Memory
from rayhelm.operator.decision.seen import Seen
from rayhelm.operator.decision.steps import Removal, Steps
from rayhelm.operator.decision.workers import decide_workers
from rayhelm.spec.cluster import Cluster


def decide(cluster: Cluster, seen: Seen, memory: Memory, now: float) -> Steps:
    """Return the next steps, and bring the timers in `memory` up to date."""
    steps = Steps()
    memory.forget_all_but({pod.name for pod in seen.pods})
    for pod in seen.pods:
        if pod.is_overdue(now) and not pod.is_forced:
            why = "it hangs in Terminating"
            steps.removals.append(Removal(pod, "Terminating", why, grace_seconds=0))
    if cluster.spec.suspend:
        memory.head_name = None
        why = "the cluster is suspended"
        steps.removals += [Removal(pod, "Suspended", why) for pod in seen.pods if not pod.deadline]
        return steps
    decide_head(cluster, seen, memory, now, steps)
    decide_workers(seen, memory, now, steps)
    memory.outdated_at_start = None
    return steps
