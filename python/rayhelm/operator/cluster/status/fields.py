"""Tells a decision as the RayCluster's status."""

from collections.abc import Sequence
from itertools import islice

from rayhelm.api import status as api
from rayhelm.api.times import timestamp
from rayhelm.operator.cluster.decide import Decision, Memory
from rayhelm.operator.cluster.head.lifecycle import HeadMemory
from rayhelm.operator.cluster.health import Failure
from rayhelm.operator.cluster.seen import Certificates
from rayhelm.operator.cluster.status.census import Census
from rayhelm.operator.cluster.status.packages import packages_status
from rayhelm.operator.cluster.status.summary import Summary, summary_of
from rayhelm.operator.cluster.status.waiting import queued_rows, waiting_rows
from rayhelm.operator.shared.conditions import condition
from rayhelm.state.faults import PARTLY_STARTED, QUEUED, Fault

_MOST_ROWS = 10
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


def status_of(
    before: api.ClusterStatus,
    decision: Decision,
    memory: Memory,
    census: Census,
    failures: Sequence[Failure],
) -> api.ClusterStatus:
    seen, entrance, head = decision.seen, decision.entrance, decision.replacement.stays
    cluster, summary, counts = seen.cluster, summary_of(decision, memory), census.counts
    types = [
        api.PodTypeStatus(
            name=name,
            cost=round(each.cost, 4),
            hosts=each.hosts if each.hosts > 1 else None,
            min_workers=each.min_workers,
            max_workers=each.max_workers,
            unavailable=_fault_text(decision.workers.unavailable.get(name)),
            held_back=seen.target.held_back.get(name),
            **{key: counts[name, key] for key in _STATES},
        )
        for name, each in cluster.workers.items()
    ]
    workers = api.WorkerCounts(
        min_workers=sum(each.min_workers for each in types),
        max_workers=cluster.most_workers,
        **{key: sum(n for (_, k), n in counts.items() if k == key) for key in _STATES},
    )
    conditions = _conditions(before, summary, seen.now)
    conditions.append(condition(before, "UpToDate", *_up_to_date(decision), seen.now))
    conditions.append(condition(before, "MinWorkersReady", *_minimums(decision, census), seen.now))
    of_head = [each for each in failures if each.is_head]
    return before.model_copy(
        update={
            "phase": summary.phase,
            "conditions": conditions,
            "autoscaler_retries": memory.head.restarts,
            "head": api.HeadStatus(
                pod=memory.head.name,
                ready=bool(head and head.ready and head.name in seen.nodes),
                last_failure=_last(of_head, seen.now) or before.head.last_failure,
            ),
            "sleep": None
            if cluster.spec.sleep_after_minutes is None
            else api.Sleep(kept_awake_by=entrance.kept_awake_by, waker=entrance.waker),
            "ports": cluster.ports,
            "packages": packages_status(decision, memory),
            "tls": _tls(seen.certificates),
            "workers": workers,
            "cost": round(sum(t.cost * (t.ready + t.starting + t.draining) for t in types), 4),
            "pod_types": types,
            "waiting": list(islice(waiting_rows(decision, census.starting), _MOST_ROWS)),
            "queued": queued_rows(seen.pods)[:_MOST_ROWS] or None,
            "outdated": [
                api.Outdated(pod=pod, waiting_for=waits_for)
                for pod, waits_for in islice(decision.verdict.waiting.items(), _MOST_ROWS)
            ],
            "kept": [
                api.Kept(pod=pod, reason=why)
                for pod, why in sorted(census.kept.items())[:_MOST_ROWS]
            ],
            "out_of_memory": list(decision.out_of_memory[:_MOST_ROWS]) or None,
            "last_failure": _last(failures, seen.now) or before.last_failure,
        }
    )


def stalled_status(before: api.ClusterStatus, fault: Fault, now: float) -> api.ClusterStatus:
    """For a cluster that the operator leaves as it is."""
    conditions = _conditions(before, Summary("Error", fault.reason, fault.message, True), now)
    conditions.append(condition(before, "UpToDate", False, fault.reason, _NOT_APPLIED, now))
    conditions += (each for each in before.conditions if each.type == api.AUTHENTICATED)
    return before.model_copy(update={"phase": "Error", "conditions": conditions, "waiting": []})


def head_memory_from(status: api.ClusterStatus, generation: int) -> HeadMemory:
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
    return HeadMemory(status.head.pod if was_current else None, status.autoscaler_retries)


def _conditions(before: api.ClusterStatus, summary: Summary, now: float) -> list[api.Condition]:
    phase, reason, message, stalled = summary
    ready = phase in ("Running", "Sleeping", "Suspended")
    flags = {"Reconciling": not ready and not stalled, "Stalled": stalled}
    return [
        condition(before, "Ready", ready, reason, message, now),
        *(condition(before, kind, on, reason, message * on, now) for kind, on in flags.items()),
    ]


def _up_to_date(decision: Decision) -> tuple[bool, str, str]:
    seen, verdict = decision.seen, decision.verdict
    if seen.invalid:
        return False, seen.invalid.reason, _NOT_APPLIED
    retiring = sum(removal.reason.is_upgrade for removal in verdict.removals)
    if count := len(verdict.waiting) or retiring or int(decision.replacement.is_under_way):
        message = f"{count} pod(s) wait to be replaced or removed."
        if held_back := ", ".join(seen.target.held_back):
            message += f" A change to {held_back} waits for the new head."
        if seen.token_changed:
            message += " The token has changed, so no worker is added until the head is replaced."
        return False, "PodsOutdated", message
    return True, "PodsCurrent", ""


def _minimums(decision: Decision, census: Census) -> tuple[bool, str, str]:
    cluster, workers, is_short = decision.seen.cluster, decision.workers, False
    for name, each in () if cluster.spec.suspend else cluster.workers.items():
        if census.counts[name, "ready"] - workers.unproven[name] >= each.min_workers:
            continue
        is_short, backoff = True, workers.history.backoffs[name]
        # One crash is cured by the next pod.
        is_repeated = backoff.count > 1 and backoff.fault and backoff.fault.reason != QUEUED
        fault = backoff.fault if is_repeated else workers.unavailable.get(name)
        if fault and (is_repeated or fault.reason in _LASTING_FAULTS):
            message = f"{name} stays below its minimum of {each.min_workers}: {fault.message}"
            return False, api.WORKERS_FAILING, message
    if is_short:
        return False, "WorkersStarting", "Workers are on their way."
    return True, "MinimumMet", ""


def _tls(found: Certificates) -> api.TlsStatus | None:
    if found.expires is None:
        return None
    return api.TlsStatus(expires=timestamp(found.expires), renewal=found.renewal)


def _fault_text(fault: Fault | None) -> str | None:
    return fault.message[: api.LONGEST_MESSAGE] if fault else None


def _last(failures: Sequence[Failure], now: float) -> api.Failure | None:
    if not failures:
        return None
    failure = failures[-1]
    return api.Failure(
        time=timestamp(now),
        pod_type=failure.type_name,
        pod=failure.pod_name,
        reason=failure.fault.reason,
        message=failure.fault.message[: api.LONGEST_MESSAGE],
    )
