"""An unused head goes to sleep, and then all else but the waker goes."""

from collections.abc import Iterator

from rayhelm.operator.cluster.removal.candidate import Reason, Removal
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.operator.shared.activity import Activity

SLEEP, SLEEPING = Reason("Sleep"), Reason("Sleeping", grace_seconds=1)


def candidates(facts: Facts) -> Iterator[Removal]:
    seen = facts.seen
    if seen.head and facts.entrance.is_bedtime:
        why = f"nothing has used the cluster for {seen.cluster.spec.sleep_after_minutes:g} minutes"
        # Without a drain, which Ray refuses for its own helper actors.
        yield Removal(seen.head, SLEEP, why, last_look=Activity.keeps_awake)
    elif not seen.head and facts.entrance.is_asleep:
        left = (pod for pod in (*seen.pods, *seen.image_checks) if not pod.deadline)
        yield from (Removal(pod, SLEEPING, "the cluster sleeps") for pod in left)
