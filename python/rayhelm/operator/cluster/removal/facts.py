"""All that a reason may go by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rayhelm.operator.cluster.head.lifecycle import Head
from rayhelm.operator.cluster.head.replacement import Replacement
from rayhelm.operator.cluster.outdated import Outdated
from rayhelm.operator.cluster.per_pod import PerPod
from rayhelm.operator.cluster.retries import Retry
from rayhelm.operator.cluster.scale_up.planning import Need
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.entrance import Entrance
from rayhelm.operator.cluster.workers import Workers
from rayhelm.operator.shared.activity import activity_text
from rayhelm.state.pod import Pod


@dataclass(frozen=True)
class Facts:
    seen: Seen
    retries: PerPod[Retry]
    entrance: Entrance
    head: Head
    workers: Workers
    outdated: Outdated
    replacement: Replacement
    spare_guards: Sequence[Pod]
    deserted_seconds: float | None
    """Set once nobody has used the cluster for as long as its idle workers should wait."""
    need: Need = field(default_factory=Need)
    """Known only once the pods that must go are."""

    def drainable(self, pod: Pod) -> str | None:
        """The id of its node, if that is idle and a drain may be tried now."""
        may_try = self.seen.is_idle(pod) and self.seen.now >= self.retries[pod.name].drain_at
        return self.seen.nodes[pod.name].node_id if may_try else None

    def what_holds(self, pod: Pod) -> str:
        if owns := self.retries[pod.name].owns:
            return f"{owns} that it owns to be released"
        return f"its work to end{activity_text(self.seen.nodes[pod.name])}"
