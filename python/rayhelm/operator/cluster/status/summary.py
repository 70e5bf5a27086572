"""The phase of a cluster, and the one reason for it that a reader most needs."""

from collections.abc import Sequence
from typing import NamedTuple

from rayhelm.api.status import Phase
from rayhelm.operator.cluster.decide import Decision, Memory
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.state.faults import CREATE_FAILED
from rayhelm.state.pod import Pod

_STALLED_AFTER_FAILURES = 3
# Until then, the poll that failed may be from before the head was up.
_FIRST_POLL_SECONDS = 4


class Summary(NamedTuple):
    phase: Phase
    reason: str
    message: str
    is_stalled: bool = False
    """Only a change can end it."""


def summary_of(decision: Decision, memory: Memory) -> Summary:
    seen, head, is_replacing = decision.seen, decision.head.pod, decision.replacement.is_under_way
    if seen.invalid:
        return Summary("Error", seen.invalid.reason, seen.invalid.message, is_stalled=True)
    if seen.cluster.spec.suspend:
        if not seen.all_pods:
            return Summary("Suspended", "Suspended", "`rayhelm resume` starts it again.")
        return _undeletable(seen.pods, decision) or Summary(
            "Updating", "Suspending", "The pods are being removed."
        )
    if obstacle := decision.upkeep.obstacle:
        return Summary("Error", obstacle.reason, obstacle.message)
    if decision.entrance.is_asleep:
        return Summary("Sleeping", "Sleeping", "A connection to the head Service wakes it.")
    if head is None and seen.survivors:
        message = "The head is gone. The workers serve until the RayService replaces this cluster."
        return Summary("Error", "HeadLost", message)
    if head is None or is_replacing:
        heads = [pod for pod in seen.pods if pod.is_head and pod.is_live]
        if summary := _undeletable(heads, decision):
            return summary
    if is_replacing:
        return Summary("Updating", "Upgrading", "The head is being replaced.")
    return _of_the_head(decision, memory)


def _of_the_head(decision: Decision, memory: Memory) -> Summary:
    seen, head, backoff = decision.seen, decision.head.pod, memory.head.backoff
    if head and head.ready and head.name in seen.nodes:
        if not seen.dashboard_is_down:
            return Summary("Running", "HeadReady", "Ray can be reached.")
        remedy = "replaced once it is idle" if seen.dashboard_is_lost else "starting it again"
        message = f"The dashboard has ended, so Ray takes no jobs. The head is {remedy}."
        return Summary("Error", "DashboardDown", message)
    if head and seen.token_is_lost:
        message = (
            "The head has a token that is in no Secret, so the operator cannot ask Ray anything. "
            "Its work runs on, but no worker is added or removed, and it neither sleeps nor "
            f"upgrades. Put the old token back, or run `kubectl delete pod {head.name}`, which "
            "ends all its work and starts the cluster with the new token."
        )
        return Summary("Error", "TokenChanged", message, is_stalled=True)
    ready_seconds = memory.head.ready_seconds(head, seen.now) if head and head.ready else 0
    if seen.ray_error and ready_seconds > _FIRST_POLL_SECONDS:
        advice = "No worker is added or removed until it does."
        message = f"The operator cannot reach Ray: {seen.ray_error}. {advice}"
        return Summary("Error", "GcsUnreachable", message)
    if head and (stuck := decision.health.stuck.get(head.name)):
        return Summary("Error", stuck.reason, f"The head {head.name}: {stuck.message}")
    if head and head.blocked:
        message = f"The head {head.blocked.message}." if head.is_queued else head.blocked.message
        return Summary("Updating", head.blocked.reason, message)
    fault = backoff.fault
    if fault and (backoff.count > 1 or seen.now < backoff.until or fault.is_of_creation):
        message = f"The head failed {backoff.count} time(s) in a row: {fault.message}"
        stalled = backoff.count >= _STALLED_AFTER_FAILURES and fault.reason != CREATE_FAILED
        return Summary("Error", fault.reason, message, stalled)
    may_sleep = seen.cluster.spec.sleep_after_minutes is not None
    if decision.entrance.is_closed and may_sleep and memory.replacement.since is None:
        return Summary("Sleeping", "Waking", "The head is starting, and connections wait for it.")
    doing = "building its packages" if seen.is_building else "starting"
    return Summary("Updating", "HeadStarting", f"The head is {doing}.")


def _undeletable(pods: Sequence[Pod], facts: Facts) -> Summary | None:
    for pod in pods:
        if (fault := facts.retries[pod.name].undeletable) and not pod.deadline:
            return Summary("Error", fault.reason, f"{pod.name} {fault.message}")
    return None
