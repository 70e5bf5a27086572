"""Keeps node autoscalers off the machines where work runs, and lets them have the others.

The Cluster Autoscaler reads an annotation on the pod. Karpenter's annotation also keeps a pod from
being evicted after a spot notice. So a *guard*, an empty pod on the same machine, carries that one.
A Ray pod has it only while no guard runs beside it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rayhelm.api import labels
from rayhelm.manifests.metadata import eviction_notes
from rayhelm.operator.cluster.backoff import Backoff
from rayhelm.operator.cluster.patch import Patch
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.workers import Workers
from rayhelm.operator.shared.activity import REST_SECONDS, UNKNOWN, is_at_rest
from rayhelm.state.faults import QUOTA_EXCEEDED
from rayhelm.state.pod import Pod


@dataclass
class ProtectionMemory:
    backoff: Backoff = field(default_factory=Backoff)
    failed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Protection:
    patches: Sequence[Patch] = ()
    launch: Sequence[Pod] = ()
    """Pods beside which to start a guard."""
    spare: Sequence[Pod] = ()
    """Guards that may go."""


def decide_protection(seen: Seen, workers: Workers, memory: ProtectionMemory) -> Protection:
    _learn(seen, memory)
    guards = {pod.machine: pod for pod in seen.guards if pod.is_live}
    pods = [pod for pod in seen.pods if pod.is_live and pod.started]
    resting = {pod.name for pod in pods if _is_resting(pod, seen)}
    wanted = {}
    if seen.has_karpenter and not (seen.cluster.spec.suspend or _lacks_quota(workers)):
        # One that owns objects rests, and yet keeps its protection.
        in_use = (x for x in pods if x.name not in resting or _is_still_protected(x, seen))
        wanted = {x.machine: x for x in in_use if labels.NO_DISRUPTION not in _given(x, seen)}
    kept = {machine: guard for machine, guard in guards.items() if machine in wanted}
    is_due = seen.now >= memory.backoff.until
    return Protection(
        list(_patches(pods, resting, kept, seen)),
        launch=[pod for machine, pod in wanted.items() if machine not in guards and is_due],
        spare=[pod for pod in seen.guards if not pod.deadline and pod is not kept.get(pod.machine)],
    )


def _learn(seen: Seen, memory: ProtectionMemory) -> None:
    ended = {pod.name: pod.ended for pod in seen.guards if pod.ended and not pod.deadline}
    refusals = (each.fault for each in seen.results.created("guard"))
    news = (fault for name, fault in ended.items() if name not in memory.failed)
    if fault := next(filter(None, (*refusals, *news)), None):
        memory.backoff = memory.backoff.failed(fault, seen.now)
    memory.failed = frozenset(ended)


def _is_resting(pod: Pod, seen: Seen) -> bool:
    if seen.ray is None:
        return False
    if not pod.is_head:
        return seen.is_idle(pod) and seen.nodes[pod.name].idle_seconds >= REST_SECONDS
    activity = seen.activity
    return is_at_rest(seen.ray) and activity is not UNKNOWN and not activity.keeps_awake()


def _patches(
    pods: Sequence[Pod], resting: set[str], guards: Mapping[str, Pod], seen: Seen
) -> Iterator[Patch]:
    for pod in pods:
        guard, is_resting = guards.get(pod.machine), pod.name in resting
        wanted = eviction_notes(is_busy=not is_resting, is_guarded=bool(guard and guard.started))
        present = {labels.EVICTABLE: pod.safe_to_evict, labels.NO_DISRUPTION: pod.do_not_disrupt}
        if wanted == present:
            continue
        ours = wanted.keys() - _given(pod, seen).keys()
        if notes := {key: wanted[key] for key in sorted(ours) if wanted[key] != present[key]}:
            # Ray calls a node idle whose processes still own objects or actors.
            node = seen.nodes[pod.name].node_id if is_resting and not pod.is_head else None
            yield Patch(pod, {"annotations": notes}, unless_owner=node)


def _is_still_protected(pod: Pod, seen: Seen) -> bool:
    return pod.safe_to_evict == "false" and labels.EVICTABLE not in _given(pod, seen)


def _given(pod: Pod, seen: Seen) -> Mapping[str, str]:
    """The user's own annotations, which we never change."""
    metadata = seen.target.metadata.get((pod.is_head, pod.type_name))
    return metadata.given["annotations"] if metadata else {}


def _lacks_quota(workers: Workers) -> bool:
    faults = (each.fault for each in workers.history.backoffs.values())
    return any(fault and fault.reason == QUOTA_EXCEEDED for fault in faults)
