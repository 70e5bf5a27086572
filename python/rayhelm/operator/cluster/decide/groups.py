"""Keeps each group of hosts whole: what happens to one host happens to all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rayhelm.api import labels
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.retirement import (
    is_past_deadline,
    may_remove,
    may_try_drain,
    what_holds,
    why_outdated,
)
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Removal, Steps
from rayhelm.operator.shared.pod import PARTLY_STARTED, Fault, Pod, by_group

# By then Ray's state shows every drain that it had accepted.
_DRAIN_SHOWS_SECONDS = 60


def half_made(
    sound: Sequence[Pod], stuck: Mapping[str, Fault], seen: Seen, now: float
) -> Iterator[tuple[list[Pod], Pod, Fault]]:
    """Yield the groups that have held nodes for too long, each with the host that is missing.

    The time runs from the first node, since a group that has none costs nothing.
    """
    minutes = seen.target.cluster.spec.unschedulable_timeout_minutes
    for hosts in by_group(sound).values() if stuck else ():
        placed = [pod.scheduled for pod in hosts if pod.scheduled is not None]
        late = next((pod for pod in hosts if pod.name in stuck), None)
        if late and placed and now - min(placed) > 60 * minutes:
            message = (
                f"{stuck[late.name].message.rstrip('.')}. Its group had {len(placed)} of "
                f"{late.hosts} hosts on nodes, and was rolled back"
            )
            yield hosts, late, Fault(PARTLY_STARTED, message)


def without_broken_groups(
    sound: Sequence[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> list[Pod]:
    """Remove what is left of the groups that lack a host, and return the other workers."""
    broken = set()
    for name, hosts in by_group(sound).items():
        was_drained = any(pod.drained_at for pod in hosts)
        if len(hosts) == hosts[0].hosts:
            if was_drained:
                _forget_refused_drain(hosts, seen, memory, now, steps)
            continue
        broken.add(name)
        for pod in hosts:
            if was_drained:
                _leave_when_idle(pod, seen, memory, now, steps)
            else:
                steps.removals.append(Removal(pod, "Replaced", "its group lacks a host"))
    return [pod for pod in sound if pod.group not in broken]


def _leave_when_idle(pod: Pod, seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """Work landed on it while its group was drained, and must not be lost."""
    why, node = "the rest of its group has gone", seen.nodes.get(pod.name)
    if seen.ray is None:
        steps.outdated[pod.name] = f"the GCS to answer; {why}"
    elif node is None:
        steps.removals.append(Removal(pod, "Idle", why))
    elif why_outdated(pod, seen) and not seen.invalid and is_past_deadline(pod, seen, memory, now):
        why = f"{why}, and upgrade.deadlineMinutes has passed"
        steps.removals.append(Removal(pod, "Deadline", why))
    elif may_try_drain(pod, node, memory, now):
        steps.removals.append(Removal(pod, "Idle", why, drain=node.node_id))
    else:
        steps.outdated[pod.name] = f"{what_holds(pod, node, memory)}; {why}"


def _forget_refused_drain(
    hosts: Sequence[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    """All hosts stayed, so a later loss of one is a loss again."""
    latest = max(pod.drained_at or 0 for pod in hosts)
    nodes = [seen.nodes.get(pod.name) for pod in hosts]
    is_at_work = all(node and not node.idle_seconds for node in nodes)
    if is_at_work and now - latest > _DRAIN_SHOWS_SECONDS and hosts[0].name not in seen.removing:
        marked = (pod for pod in hosts if pod.drained_at and now >= memory.of(pod.name).patch_at)
        steps.annotations += [(pod, {labels.DRAINED_AT: None}) for pod in marked]


def remove_only_whole(
    workers: Sequence[Pod], seen: Seen, memory: Memory, now: float, steps: Steps
) -> None:
    """Extend each removal of a host to its group, or else take it back."""
    groups = by_group(workers)
    wanted = {each.pod.name: each for each in steps.removals if each.pod.group in groups}
    steps.removals = [each for each in steps.removals if each.pod.name not in wanted]
    for hosts in groups.values() if wanted else ():
        own = [wanted[pod.name] for pod in hosts if pod.name in wanted]
        if forced := next((each for each in own if each.reason == "Deadline"), None):
            steps.removals += [replace(forced, pod=pod) for pod in hosts]
            for pod in hosts:
                steps.outdated.pop(pod.name, None)
            continue
        others = [pod for pod in hosts if pod.name not in wanted]
        # The others wait for a host that has not started, and so have no work.
        unstarted = next((each for each in own if each.drain is None), None)
        may_go = not others or (unstarted and all(pod.name not in seen.nodes for pod in others))
        if may_go and all(may_remove(pod, seen, memory, now) for pod in hosts):
            own += [Removal(pod, own[0].reason, own[0].why) for pod in others]
            steps.removals += [replace(each, with_group=True) for each in own]
            continue
        for each in own:
            if each.reason == "Outdated":
                steps.outdated.setdefault(each.pod.name, f"the rest of its group; {each.why}")
