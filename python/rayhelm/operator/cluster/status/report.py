"""Tells what was seen and done: in the status, as Events and metrics, and to Ray."""

from collections import defaultdict

from rayhelm.api.bill import Bill
from rayhelm.api.status import ClusterStatus, Condition
from rayhelm.operator.cluster.decide import Decision, Memory
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch, Report
from rayhelm.operator.cluster.health import Failure
from rayhelm.operator.cluster.results import Results
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.status import metrics
from rayhelm.operator.cluster.status.census import Census, busy_pods, take_census
from rayhelm.operator.cluster.status.fields import stalled_status, status_of
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.status_report import StatusReporter
from rayhelm.planner import Plan
from rayhelm.state.faults import QUEUED, Fault

_MOST_REPORTED_PODS = 100
_NAMES_SHOWN = 3
# No failure of a pod tells of these, so the condition does.
_TOLD_REASONS = ("GcsUnreachable", "DashboardDown", "TokenChanged")
_TOKEN_CHANGED = Fault(
    "TokenChanged",
    "The token has changed. The cluster runs on with the old one and gets no new workers. "
    "It restarts with the new one when it is idle.",
)


class Reporter(StatusReporter[ClusterStatus]):
    def __init__(self, context: Context) -> None:
        super().__init__(context, ClusterStatus, metrics.STATUSES, _headline)
        self._record = context.events.record
        self._metered_at: float | None = None
        self._told: Fault | None = None
        self._unreported: list[Failure] = []
        self._has_told_of_raylets = False
        self._infeasible: set[object] = set()

    async def report(
        self,
        decision: Decision,
        memory: Memory,
        watch: HeadWatch | None,
        openness: Condition | None,
    ) -> None:
        seen, census = decision.seen, take_census(decision)
        status = status_of(self.status, decision, memory, census, self._unreported)
        self._unreported = []
        if openness:
            status.conditions.append(openness)
        bill, jobs = self._bill(seen, self._context.env.now()), watch and watch.submitted_jobs
        status = status.model_copy(update={"bill": bill, "submitted_jobs": jobs or None})
        if watch:
            watch.config = list(seen.target.types.values()), seen.cluster.spec.max_workers
            watch.report = _for_ray(decision, census)
            if watch.versions and watch.versions != (status.ray_version, status.python_version):
                keys = ("ray_version", "python_version")
                status = status.model_copy(update=dict(zip(keys, watch.versions, strict=True)))
        ready = status.conditions[0]
        of_ready = Fault(ready.reason, ready.message) if ready.reason in _TOLD_REASONS else None
        of_secrets = _TOKEN_CHANGED if seen.token_changed else seen.certificates.warning
        self._tell_once(seen.invalid or decision.upkeep.obstacle or of_ready or of_secrets)
        await self._write(status, seen.generation)

    def tell(self, decision: Decision) -> None:
        """Record the Events and count the metrics, once for each decision."""
        place, now = self._owner.place, decision.seen.now
        self._tell_results(decision.seen.results)
        self._unreported += decision.failures
        for failure in decision.failures:
            metrics.FAILURES.labels(*place, failure.type_name, failure.fault.reason).inc()
            role = "Head" if failure.is_head else "Worker"
            who = failure.pod_name or f"of type {failure.type_name}"
            message = f"{role} {who}: {failure.fault.message}"
            self._record(failure.fault.reason, message, warning=True)
        for pod in decision.workers.just_joined:
            metrics.JOIN_SECONDS.labels(*place, pod.type_name).observe(now - pod.created)
        for unmet in decision.need.plan.infeasible:
            if unmet.demand not in self._infeasible:
                self._record("Infeasible", f"No pod type can hold {unmet}", warning=True)
        self._infeasible = {unmet.demand for unmet in decision.need.plan.infeasible}

    async def stall(self, fault: Fault) -> None:
        self._tell_once(fault)
        await self._write(stalled_status(self.status, fault, self._context.env.now()))

    def close(self) -> None:
        super().close()
        metrics.forget(self._owner)

    def _bill(self, seen: Seen, now: float) -> Bill:
        # The counters begin with this term, since the last one has counted its own time.
        if self._metered_at is not None:
            metrics.count_spend(self._owner, self._meter.rates, now - self._metered_at)
        self._metered_at = now
        return self._meter.advance(seen.cluster, seen.pods, busy_pods(seen), now)

    def _tell_results(self, results: Results) -> None:
        for reason, message in results.notices:
            self._record(reason, message)
        removed, launched = defaultdict(list), defaultdict(list)
        for removal in (each.removal for each in results.removals if each.is_deleted):
            removed[removal.reason.name, removal.why].append(removal.pod.name)
        for (reason, why), names in removed.items():
            self._record("Removed", f"Removed {_listed(names)} ({reason}): {why}.")
        for each in results.creations:
            if each.pod_name:
                launched[each.purpose, each.type_name, each.why].append(each.pod_name)
        for (purpose, type_name, why), names in launched.items():
            if purpose in ("head", "worker"):
                metrics.LAUNCHES.labels(*self._owner.place, type_name).inc(len(names))
            of_workers = f"Launched {len(names)} x {type_name} ({_listed(names)}): {why}"
            of_one = f"Launched the {purpose} {names[0]}."
            self._record("Launched", of_workers if purpose == "worker" else of_one)
        if results.raylet_error and not self._has_told_of_raylets:
            self._has_told_of_raylets = True
            message = (
                f"Cannot ask a worker what it owns: {results.raylet_error}. Such workers stay "
                "while any driver or actor is left. Let the operator reach their ports."
            )
            self._record("RayletUnreachable", message, warning=True)

    def _tell_once(self, fault: Fault | None) -> None:
        is_news = fault and (not self._told or fault.reason != self._told.reason)
        if fault and (is_news or (fault.reason == "InvalidSpec" and fault != self._told)):
            self._record(fault.reason, fault.message, warning=True)
        self._told = fault


def _for_ray(decision: Decision, census: Census) -> Report:
    starting = [
        (pod.name, pod.type_name, pod.blocked.message if pod.blocked else "starting")
        for pod in census.starting[:_MOST_REPORTED_PODS]
    ]
    failures = [
        (name, backoff.fault.message.partition("\n")[0], backoff.failed_at)
        for name, backoff in decision.workers.history.backoffs.items()
        if backoff.fault and backoff.fault.reason != QUEUED
    ]
    return Report(Plan(infeasible=decision.need.plan.infeasible), starting, failures)


def _headline(status: ClusterStatus) -> object:
    return status.observed_generation, status.phase, status.conditions, status.head, status.packages


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more
