"""What a spec does to a RayCluster's pods, by the verdicts that the operator acts on."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from rayhelm.api.cluster import Cluster
from rayhelm.api.minimums import in_force
from rayhelm.manifests.identity import Owner
from rayhelm.sdk.diff.report import Effect, PodChange, When
from rayhelm.state.pod import Pod, live_head
from rayhelm.state.target import Target, target_of
from rayhelm.state.unwanted import TYPE_CHANGED, unwanted


class Fate(NamedTuple):
    effect: Effect
    when: When
    reason: str


_PATCHED = Fate("Patch", "AtOnce", "its labels or annotations changed")


def target_for(cluster: Cluster, owner: Owner, pods: Sequence[Pod]) -> Target:
    return target_of(cluster, owner, live_head(pods), set(), in_force(cluster, time.time()))


def pod_changes(target: Target, pods: Sequence[Pod]) -> list[PodChange]:
    return _grouped(_fates(target, [target.stamps.current(pod) for pod in pods]))


def all_alike(pods: Iterable[Pod], fate: Fate) -> list[PodChange]:
    return _grouped((pod, fate) for pod in pods)


def _fates(target: Target, pods: Sequence[Pod]) -> Iterator[tuple[Pod, Fate]]:
    workers = [pod for pod in pods if not pod.is_head]
    # Only Ray knows which are idle just now. The operator notes those that have been for a minute.
    joined = {pod.name for pod in workers if pod.started}
    why = unwanted(workers, target, joined, lambda pod: pod.safe_to_evict == "true")
    # The operator waits for no head that Ray 1.x made, and for none that has yet to come up.
    head = live_head(pods)
    is_awaited = head and head.template_hash and head.came_up
    with_head: When = "WhenClusterIdle" if is_awaited else "AtOnce"
    for pod in pods:
        if reason := why.get(pod.name):
            yield pod, Fate("Replace" if reason == TYPE_CHANGED else "Remove", "WhenIdle", reason)
        elif target.head_is_outdated:
            reason = "its pod changed" if pod.is_head else "its head is replaced"
            yield pod, Fate("Replace", with_head, reason)
        elif (wanted := target.metadata_to_patch(pod)) and wanted.note != pod.metadata_note:
            yield pod, _PATCHED


def _grouped(fates: Iterable[tuple[Pod, Fate]]) -> list[PodChange]:
    groups: dict[tuple[Literal["head", "worker"], str, Fate], list[str]] = defaultdict(list)
    for pod, fate in fates:
        groups["head" if pod.is_head else "worker", pod.type_name, fate].append(pod.name)
    return [
        PodChange(role=role, pod_type=type_name, pods=sorted(names), **fate._asdict())
        for (role, type_name, fate), names in sorted(groups.items())
    ]
