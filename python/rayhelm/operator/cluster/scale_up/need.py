"""What the demand needs: the workers to launch, and those that it can do without."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rayhelm.operator.shared.pod import Pod
from rayhelm.planner import Plan


@dataclass(frozen=True)
class Need:
    plan: Plan = field(default_factory=Plan)
    launch: Mapping[str, int] = field(default_factory=dict)
    """The part of the plan that starts now."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    unneeded: Sequence[Pod] = ()
    unused_since: Mapping[str, float] = field(default_factory=dict)
    """For those of them that have never had work: since when none has waited for them."""
    taken_over: Mapping[Pod, str] = field(default_factory=dict)
    """Workers whose work cheaper pods stand ready for, each with why."""
    givers: Sequence[Pod] = ()
    """Pods without a node whose slots other work needs."""

    def must_yield(self, pod: Pod) -> bool:
        return self.plan.spares_yield and pod.name in self.plan.spares
