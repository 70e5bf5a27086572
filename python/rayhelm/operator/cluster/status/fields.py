"""Tells a decision as the RayCluster's status."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from rayhelm.api import status as api
from rayhelm.api.times import timestamp
from rayhelm.operator.cluster.decide.faults import stuck_fault
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.queues import queued_rows
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Steps
from rayhelm.operator.cluster.status.waiting import waiting_rows
from rayhelm.operator.shared.pod import CREATE_FAILED, PARTLY_STARTED, QUEUED, Fault, Pod

_MOST_ROWS = 10
_STALLED_AFTER_FAILURES = 3
# Until then, the poll that failed may be from before the head was up.
_FIRST_POLL_SECONDS = 4
_STATES = ("ready", "starting", "draining", "outdated")
_NOT_APPLIED = "The spec is not applied."
_OF_A_LEAVING_HEAD = ("Upgrading", "DeleteRefused", "DeleteFailed")
# These say at their first sight that waiting will not help.
_LASTING_FAULTS = (
    "ImagePull",
    "Unschedulable",
    "NotStarted",
    "CreateContainerConfigError",
    PARTLY_STARTED,
)


class _Summary(NamedTuple):
    phase: api.Phase
    reason: str
    message: str
    is_stalled: bool = False
    """Only a change can end it."""


def status_of(
    before: api.ClusterStatus, seen: Seen, steps: Steps, memory: Memory, now: float
) -> api.ClusterStatus:
    cluster = seen.target.cluster
    summary = _summary(seen, steps, memory, now)
    types = [
        api.PodTypeStatus(
            name=name,
            cost=round(each.cost, 4),
            hosts=each.hosts if each.hosts > 1 else None,
            min_workers=each.min_workers,
            max_workers=each.max_workers,
            unavailable=_fault_text(steps.unavailable.get(name)),
            held_back=seen.target.held_back.get(name),
            **{key: steps.counts[name, key] for key in _STATES},
        )
        for name, each in cluster.workers.items()
    ]
    workers = api.WorkerCounts(
        min_workers=sum(each.min_workers for each in types),
        max_workers=cluster.most_workers,
        **{key: sum(n for (_, k), n in steps.counts.items() if k == key) for key in _STATES},
    )
    conditions = _conditions(before, summary, now)
    conditions.append(_up_to_date(before, seen, steps, now))
    conditions.append(_min_workers_ready(before, seen, steps, memory, now))
    return before.model_copy(
        update={
            "phase": summary.phase,
            "conditions": conditions,
            "autoscaler_retries": memory.head_restarts,
            "head": api.HeadStatus(
                pod=memory.head_name,
                ready=bool(steps.head and steps.head.ready and steps.head.name in seen.nodes)
                and not steps.head_is_leaving,
                last_failure=_failure(memory.head_failure) or before.head.last_failure,
            ),
            "sleep": None
            if cluster.spec.sleep_after_minutes is None
            else api.Sleep(kept_awake_by=steps.kept_awake_by, waker=steps.waker),
            "ports": cluster.ports,
            "workers": workers,
            "cost": round(sum(t.cost * (t.ready + t.starting + t.draining) for t in types), 4),
            "pod_types": types,
            "waiting": list(islice(waiting_rows(seen, steps, memory), _MOST_ROWS)),
            "queued": queued_rows(seen.pods)[:_MOST_ROWS] or None,
            "outdated": [
                api.Outdated(pod=pod, waiting_for=waits_for)
                for pod, waits_for in islice(steps.outdated.items(), _MOST_ROWS)
            ],
            "kept": [
                api.Kept(pod=pod, reason=why)
                for pod, why in sorted(steps.kept.items())[:_MOST_ROWS]
            ],
            "out_of_memory": steps.out_of_memory[:_MOST_ROWS] or None,
            "last_failure": _failure(memory.last_failure) or before.last_failure,
        }
    )


def stalled_status(before: api.ClusterStatus, fault: Fault, now: float) -> api.ClusterStatus:
    """For a cluster that the operator leaves as it is."""
    conditions = _conditions(before, _Summary("Error", fault.reason, fault.message, True), now)
    conditions.append(condition(before, "UpToDate", False, fault.reason, _NOT_APPLIED, now))
    conditions += (each for each in before.conditions if each.type == api.AUTHENTICATED)
    return before.model_copy(update={"phase": "Error", "conditions": conditions, "waiting": []})


def memory_from(status: api.ClusterStatus, generation: int) -> Memory:
    """Take over what the operator before us knew."""
    # It may have removed an outdated head, and stopped before it could say so.
    was_leaving = (
        bool(status.sleep and status.sleep.waker)
        or any(each.pod == status.head.pod for each in status.outdated)
        or any(each.reason in _OF_A_LEAVING_HEAD for each in status.conditions)
    )
    # A status that only says why nothing is done names the head of an earlier generation.
    was_applied = all(each.message != _NOT_APPLIED for each in status.conditions)
    was_current = status.observed_generation == generation and was_applied and not was_leaving
    return Memory(
        head_name=status.head.pod if was_current else None, head_restarts=status.autoscaler_retries
    )


def _summary(seen: Seen, steps: Steps, memory: Memory, now: float) -> _Summary:
    if seen.invalid:
        return _Summary("Error", seen.invalid.reason, seen.invalid.message, is_stalled=True)
    if seen.target.cluster.spec.suspend:
        if not (seen.pods or seen.image_checks or seen.wakers):
            return _Summary("Suspended", "Suspended", "`rayhelm resume` starts it again.")
        return _undeletable(seen.pods, memory) or _Summary(
            "Updating", "Suspending", "The pods are being removed."
        )
    if steps.obstacle:
        return _Summary("Error", steps.obstacle.reason, steps.obstacle.message)
    if steps.is_asleep:
        return _Summary("Sleeping", "Sleeping", "A connection to the head Service wakes it.")
    if steps.head is None and seen.survivors:
        message = "The head is gone. The workers serve until the RayService replaces this cluster."
        return _Summary("Error", "HeadLost", message)
    if steps.head is None or steps.head_is_leaving:
        heads = [pod for pod in seen.pods if pod.is_head and pod.is_live]
        if summary := _undeletable(heads, memory):
            return summary
    if steps.head_is_leaving:
        return _Summary("Updating", "Upgrading", "The head is being replaced.")
    return _of_the_head(seen, steps, memory, now)


def _of_the_head(seen: Seen, steps: Steps, memory: Memory, now: float) -> _Summary:
    head, backoff = steps.head, memory.head_backoff
    if head and head.ready and head.name in seen.nodes:
        if not seen.dashboard_is_down:
            return _Summary("Running", "HeadReady", "Ray can be reached.")
        remedy = "replaced once it is idle" if seen.dashboard_is_lost else "starting it again"
        message = f"The dashboard has ended, so Ray takes no jobs. The head is {remedy}."
        return _Summary("Error", "DashboardDown", message)
    if head and seen.token_is_lost:
        message = (
            "The head has a token that is in no Secret, so the operator cannot ask Ray anything. "
            "Its work runs on, but no worker is added or removed, and it neither sleeps nor "
            f"upgrades. Put the old token back, or run `kubectl delete pod {head.name}`, which "
            "ends all its work and starts the cluster with the new token."
        )
        return _Summary("Error", "TokenChanged", message, is_stalled=True)
    ready_since = (head and head.ready and memory.of(head.name).joined) or now
    if seen.ray_error and now - ready_since > _FIRST_POLL_SECONDS:
        advice = "No worker is added or removed until it does."
        message = f"The operator cannot reach Ray: {seen.ray_error}. {advice}"
        return _Summary("Error", "GcsUnreachable", message)
    if head and (stuck := stuck_fault(head, seen, memory, now)):
        return _Summary("Error", stuck.reason, f"The head {head.name}: {stuck.message}")
    if head and head.blocked:
        message = f"The head {head.blocked.message}." if head.is_queued else head.blocked.message
        return _Summary("Updating", head.blocked.reason, message)
    fault = backoff.fault
    if fault and (backoff.count > 1 or now < backoff.until or fault.is_of_creation):
        message = f"The head failed {backoff.count} time(s) in a row: {fault.message}"
        stalled = backoff.count >= _STALLED_AFTER_FAILURES and fault.reason != CREATE_FAILED
        return _Summary("Error", fault.reason, message, stalled)
    may_sleep = seen.target.cluster.spec.sleep_after_minutes is not None
    if steps.is_closed and may_sleep and memory.replacing_since is None:
        return _Summary("Sleeping", "Waking", "The head is starting, and connections wait for it.")
    return _Summary("Updating", "HeadStarting", "The head is starting.")


def _undeletable(pods: Sequence[Pod], memory: Memory) -> _Summary | None:
    for pod in pods:
        if (fault := memory.of(pod.name).undeletable) and not pod.deadline:
            return _Summary("Error", fault.reason, f"{pod.name} {fault.message}")
    return None


def _conditions(before: api.ClusterStatus, summary: _Summary, now: float) -> list[api.Condition]:
    phase, reason, message, stalled = summary
    ready = phase in ("Running", "Sleeping", "Suspended")
    flags = {"Reconciling": not ready and not stalled, "Stalled": stalled}
    return [
        condition(before, "Ready", ready, reason, message, now),
        *(condition(before, kind, on, reason, message * on, now) for kind, on in flags.items()),
    ]


def _up_to_date(before: api.ClusterStatus, seen: Seen, steps: Steps, now: float) -> api.Condition:
    if seen.invalid:
        return condition(before, "UpToDate", False, seen.invalid.reason, _NOT_APPLIED, now)
    retiring = sum(removal.reason in ("Outdated", "Deadline") for removal in steps.removals)
    if count := len(steps.outdated) or retiring or int(steps.head_is_leaving):
        message = f"{count} pod(s) wait to be replaced or removed."
        if held_back := ", ".join(seen.target.held_back):
            message += f" A change to {held_back} waits for the new head."
        if seen.token_changed:
            message += " The token has changed, so no worker is added until the head is replaced."
        return condition(before, "UpToDate", False, "PodsOutdated", message, now)
    return condition(before, "UpToDate", True, "PodsCurrent", "", now)


def _min_workers_ready(
    before: api.ClusterStatus, seen: Seen, steps: Steps, memory: Memory, now: float
) -> api.Condition:
    cluster = seen.target.cluster
    reason, message = "MinimumMet", ""
    for name, each in () if cluster.spec.suspend else cluster.workers.items():
        ready = steps.counts[name, "ready"] - steps.counts[name, "unproven"]
        if ready >= each.min_workers:
            continue
        backoff = memory.backoff(name, seen.target.hashes[name])
        # One crash is mended by the next pod.
        is_repeated = backoff.count > 1 and backoff.fault and backoff.fault.reason != QUEUED
        if fault := backoff.fault if is_repeated else _lasting(steps.unavailable.get(name)):
            reason = api.WORKERS_FAILING
            message = f"{name} stays below its minimum of {each.min_workers}: {fault.message}"
            break
        reason, message = "WorkersStarting", "Workers are on their way."
    return condition(before, "MinWorkersReady", reason == "MinimumMet", reason, message, now)


def _lasting(fault: Fault | None) -> Fault | None:
    return fault if fault and fault.reason in _LASTING_FAULTS else None


def condition(
    before: api.ClusterStatus, kind: str, holds: bool, reason: str, message: str, now: float
) -> api.Condition:
    same = (c for c in before.conditions if c.type == kind and c.status == str(holds))
    return api.Condition(
        type=kind,
        status="True" if holds else "False",
        reason=reason,
        message=message[: api.LONGEST_MESSAGE],
        last_transition_time=next((c.last_transition_time for c in same), timestamp(now)),
    )


def _fault_text(fault: Fault | None) -> str | None:
    return fault.message[: api.LONGEST_MESSAGE] if fault else None


def _failure(failure: Failure | None) -> api.Failure | None:
    if failure is None:
        return None
    return api.Failure(
        time=timestamp(failure.time),
        pod_type=failure.type_name,
        pod=failure.pod_name,
        reason=failure.fault.reason,
        message=failure.fault.message[: api.LONGEST_MESSAGE],
    )
