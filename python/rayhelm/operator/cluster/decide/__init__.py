"""What to do about one cluster, given what was seen of it. No I/O and no clock."""

from rayhelm.api.cluster import Cluster
from rayhelm.operator.cluster.decide.entrance import decide_entrance
from rayhelm.operator.cluster.decide.head import decide_head
from rayhelm.operator.cluster.decide.learning import learn
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.metadata import decide_metadata
from rayhelm.operator.cluster.decide.out_of_memory import tell_kills
from rayhelm.operator.cluster.decide.queues import decide_queues
from rayhelm.operator.cluster.decide.retirement import may_remove, note_outdated
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.service import decide_session, decide_upkeep
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.cluster.decide.workers import decide_workers


def decide(cluster: Cluster, seen: Seen, memory: Memory, now: float) -> tuple[Steps, Memory]:
    """Return the next steps, and what the next decision should remember."""
    steps, memory = Steps(), memory.copy()
    learn(seen, memory, now, steps)
    decide_session(cluster, seen, memory)
    decide_entrance(seen, memory, now, steps)
    decide_upkeep(seen, memory, now, steps)
    decide_queues(seen, memory, now, steps)
    pods = (*seen.pods, *seen.image_checks, *seen.wakers)
    for pod in pods:
        if pod.is_overdue(now) and not pod.is_forced:
            why = "it hangs in Terminating"
            steps.removals.append(Removal(pod, "Terminating", why, grace_seconds=0))
    if cluster.spec.suspend:
        memory.head_name = None
        if seen.head:
            # A resume may come before the answers to its creation and its deletion.
            memory.head_dismissed = seen.head.name
        why = "the cluster is suspended"
        steps.removals += [Removal(pod, "Suspended", why) for pod in pods if not pod.deadline]
    elif steps.is_asleep:
        if seen.head is None:
            memory.head_name = None
            left = (pod for pod in (*seen.pods, *seen.image_checks) if not pod.deadline)
            why = "the cluster sleeps"
            steps.removals += [Removal(pod, "Sleeping", why, grace_seconds=1) for pod in left]
    else:
        decide_head(cluster, seen, memory, now, steps)
        decide_workers(seen, memory, now, steps)
        note_outdated(seen, memory, now, steps)
        decide_metadata(seen, memory, now, steps)
        tell_kills(seen, memory, now, steps)
    steps.removals = [each for each in steps.removals if may_remove(each.pod, seen, memory, now)]
    if steps.failures:
        memory.last_failure = steps.failures[-1]
        of_head = (each for each in reversed(steps.failures) if each.is_head)
        memory.head_failure = next(of_head, memory.head_failure)
    return steps, memory
