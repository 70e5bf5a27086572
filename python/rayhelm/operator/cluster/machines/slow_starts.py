"""Has Kubernetes tell of a lost machine under a pod that is slow to start, as in an image pull.

Kubernetes marks only pods that were ready, and evicts the others after 5 minutes. Such a pod holds
no work, so it tolerates a lost machine only for seconds, until it runs.
"""

import json
from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.manifests.placement import BRIEF_SECONDS, LOST_NODE_TAINTS
from rayhelm.operator.cluster.patch import Patch
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.pod import Pod

# Most pods run by then, and cost no write.
_SLOW_SECONDS = 20
_KUBERNETES_SECONDS = 300


def toleration_patches(seen: Seen) -> Iterator[Patch]:
    for pod in (each for each in seen.pods if each.tolerations and each.is_live):
        if pod.has_brief_tolerations and not pod.is_starting:
            yield from _changed(pod, BRIEF_SECONDS, _KUBERNETES_SECONDS, mark=None)
        elif pod.is_starting and not pod.has_brief_tolerations and _is_slow(pod, seen):
            yield from _changed(pod, _KUBERNETES_SECONDS, BRIEF_SECONDS, mark="true")


def _is_slow(pod: Pod, seen: Seen) -> bool:
    is_late = seen.now - (pod.scheduled or seen.now) > _SLOW_SECONDS
    return is_late and pod.is_acknowledged and pod.name not in seen.nodes


def _changed(pod: Pod, before: int, after: int, mark: str | None) -> Iterator[Patch]:
    """Any other time is the user's own."""
    tolerations = json.loads(pod.tolerations)
    ours = [x for x in tolerations if x.get("key") in LOST_NODE_TAINTS]
    if ours and all(each.get("tolerationSeconds") == before for each in ours):
        for each in ours:
            each["tolerationSeconds"] = after
        metadata = {"annotations": {labels.BRIEF_TOLERATIONS: mark}, "resourceVersion": pod.version}
        yield Patch(pod, metadata, spec={"tolerations": tolerations})
