"""Tells a decision as the RayCluster's status."""

from datetime import UTC, datetime
from itertools import islice

from rayhelm.operator.decision.faults import stuck_fault
from rayhelm.operator.decision.memory import Memory
from rayhelm.operator.decision.pod import Fault, seconds_of
from rayhelm.operator.decision.seen import Seen
from rayhelm.operator.decision.steps import Failure, Steps
from rayhelm.planner import Gang, Shape
from rayhelm.spec import status as api

_MOST_ROWS = 10
_LONGEST_MESSAGE = 1500
_STALLED_AFTER_FAILURES = 3
_STATES = ("ready", "starting", "draining", "outdated")


def status_of(
    before: api.ClusterStatus, seen: Seen, steps: Steps, memory: Memory, now: float
) -> api.ClusterStatus:
    cluster = seen.target.cluster
    phase, state, stalled = _phase(seen, steps, memory, now)
    types = [
        api.PodTypeStatus(
            name=name,
            cost=round(each.cost, 4),
            min_workers=each.min_workers,
            max_workers=each.max_workers,
            unavailable=_fault_text(steps.unavailable.get(name)),
            **{key: steps.counts[name, key] for key in _STATES},
        )
        for name, each in cluster.workers.items()
    ]
    workers = api.WorkerCounts(
        min_workers=sum(each.min_workers for each in types),
        max_workers=cluster.most_workers,
        **{key: sum(n for (_, k), n in steps.counts.items() if k == key) for key in _STATES},
    )
    conditions = _conditions(before, phase, state, stalled, now)
    conditions.append(_up_to_date(before, steps, now))
    return before.model_copy(
        update={
            "phase": phase,
            "conditions": conditions,
            "autoscaler_retries": memory.head_restarts,
            "head": api.HeadStatus(
                pod=memory.head_name,
                ready=phase == "Running",
                last_failure=_failure(memory.head_failure) or before.head.last_failure,
            ),
            "ports": cluster.ports,
            "workers": workers,
            "cost": round(sum(t.cost * (t.ready + t.starting + t.draining) for t in types), 4),
            "pod_types": types,
            "waiting": _waiting(seen, steps),
            "outdated": [
                api.Outdated(pod=pod, waiting_for=waits_for)
                for pod, waits_for in islice(steps.outdated.items(), _MOST_ROWS)
            ],
            "last_failure": _failure(memory.last_failure) or before.last_failure,
        }
    )


def stalled_status(before: api.ClusterStatus, fault: Fault, now: float) -> api.ClusterStatus:
    """For a cluster that the operator leaves as it is."""
    conditions = _conditions(before, "Error", fault, True, now)
    conditions += [each for each in before.conditions if each.type == "UpToDate"]
    return before.model_copy(update={"phase": "Error", "conditions": conditions, "waiting": []})


def memory_from(status: api.ClusterStatus) -> Memory:
    """Take over what the operator before us knew."""
    outdated = (c for c in status.conditions if c.type == "UpToDate" and c.status == "False")
    return Memory(
        head_name=status.head.pod,
        head_restarts=status.autoscaler_retries,
        outdated_at_start=next((seconds_of(c.last_transition_time) for c in outdated), None),
    )


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _phase(seen: Seen, steps: Steps, memory: Memory, now: float) -> tuple[api.Phase, Fault, bool]:
    """Return the phase, its reason, and whether only a change can end it."""
    head, backoff = steps.head, memory.head_backoff
    if seen.target.cluster.spec.suspend:
        if seen.pods:
            return "Updating", Fault("Suspending", "The pods are being removed."), False
        return "Suspended", Fault("Suspended", "Set suspend to false to start it again."), False
    if seen.obstacle:
        return "Error", seen.obstacle, False
    if steps.head_is_leaving:
        return "Updating", Fault("Upgrading", "The head is being replaced."), False
    if head and head.ready and head.name in seen.nodes:
        return "Running", Fault("HeadReady", "Ray can be reached."), False
    if head and head.ready and seen.ray_error:
        advice = "No worker is added or removed until it does."
        message = f"The operator cannot reach Ray: {seen.ray_error}. {advice}"
        return "Error", Fault("GcsUnreachable", message), False
    if head and (stuck := stuck_fault(head, seen, now)):
        return "Error", Fault(stuck.reason, f"The head {head.name}: {stuck.message}"), False
    if head and head.blocked:
        return "Updating", Fault(head.blocked.reason, head.blocked.message), False
    if backoff.fault and (backoff.count > 1 or now < backoff.until):
        message = f"The head failed {backoff.count} time(s) in a row: {backoff.fault.message}"
        stalled = backoff.count >= _STALLED_AFTER_FAILURES
        return "Error", Fault(backoff.fault.reason, message), stalled
    return "Updating", Fault("HeadStarting", "The head is starting."), False


def _conditions(
    before: api.ClusterStatus, phase: api.Phase, state: Fault, stalled: bool, now: float
) -> list[api.Condition]:
    ready = phase in ("Running", "Suspended")
    flags = {"Reconciling": not ready and not stalled, "Stalled": stalled}
    quiet = Fault(state.reason, "")
    return [
        _condition(before, "Ready", ready, state, now),
        *(_condition(before, kind, on, state if on else quiet, now) for kind, on in flags.items()),
    ]


def _up_to_date(before: api.ClusterStatus, steps: Steps, now: float) -> api.Condition:
    retiring = sum(removal.reason in ("Outdated", "Deadline") for removal in steps.removals)
    if count := len(steps.outdated) or retiring:
        state = Fault("PodsOutdated", f"{count} pod(s) wait to be replaced or removed.")
        return _condition(before, "UpToDate", False, state, now)
    return _condition(before, "UpToDate", True, Fault("PodsCurrent", ""), now)


def _condition(
    before: api.ClusterStatus, kind: str, holds: bool, state: Fault, now: float
) -> api.Condition:
    same = (c for c in before.conditions if c.type == kind and c.status == str(holds))
    return api.Condition(
        type=kind,
        status="True" if holds else "False",
        reason=state.reason,
        message=state.message[:_LONGEST_MESSAGE],
        last_transition_time=next((c.last_transition_time for c in same), timestamp(now)),
    )


def _waiting(seen: Seen, steps: Steps) -> list[api.Waiting]:
    if seen.ray is None:
        return []
    left: dict[Shape | Gang, int] = {**dict.fromkeys(seen.ray.demand.gangs, 1)}
    left.update(seen.ray.demand.tasks.items())
    rows = []
    for unmet in (*steps.plan.infeasible, *steps.plan.held):
        if not unmet.floor:
            left[unmet.demand] = left.get(unmet.demand, 0) - unmet.count
        rows.append(
            api.Waiting(
                demand=f"{'request_resources: ' if unmet.floor else ''}{unmet.demand}",
                count=unmet.count,
                reason="Infeasible" if unmet in steps.plan.infeasible else "Held",
                message=unmet.reason,
            )
        )
    blocked = next((pod for pod in steps.starting if pod.blocked), None)
    if blocked and blocked.blocked:
        message = f"{blocked.name} waits: {blocked.blocked.message}"
    elif steps.starting or steps.plan.launch:
        message = "workers are on their way"
    else:
        message = "it fits on running nodes, and Ray has yet to place it"
    rows += [
        api.Waiting(demand=str(demand), count=count, reason="Starting", message=message)
        for demand, count in sorted(left.items(), key=lambda entry: str(entry[0]))
        if count > 0
    ]
    return rows[:_MOST_ROWS]


def _fault_text(fault: Fault | None) -> str | None:
    return fault.message[:_LONGEST_MESSAGE] if fault else None


def _failure(failure: Failure | None) -> api.Failure | None:
    if failure is None:
        return None
    return api.Failure(
        time=timestamp(failure.time),
        pod_type=failure.type_name,
        pod=failure.pod_name,
        reason=failure.fault.reason,
        message=failure.fault.message[:_LONGEST_MESSAGE],
    )
