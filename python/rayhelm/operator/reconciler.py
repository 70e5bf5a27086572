"""One cluster's loop: observe, decide, apply, report."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from rayhelm.errors import UserError
from rayhelm.kube import ApiError, Json
from rayhelm.operator import metrics
from rayhelm.operator.actions import CALLS_IN_FLIGHT, Actions
from rayhelm.operator.api import Api, LeaseLostError
from rayhelm.operator.decision import decide
from rayhelm.operator.decision.pod import Fault
from rayhelm.operator.decision.seen import Seen
from rayhelm.operator.decision.status import memory_from, stalled_status, status_of
from rayhelm.operator.decision.steps import Steps
from rayhelm.operator.decision.target import spec_note
from rayhelm.operator.head_watch import Report
from rayhelm.operator.journal import Journal
from rayhelm.operator.observer import Observer, is_passing, owner_of
from rayhelm.operator.pod_cache import PodCache
from rayhelm.operator.status_writer import StatusWriter
from rayhelm.operator.tokens import Tokens
from rayhelm.operator.waiting import wait_at_most
from rayhelm.planner import Plan, node_types
from rayhelm.spec.check import check_cluster
from rayhelm.spec.cluster import Cluster

log = logging.getLogger("rayhelm.operator")
_BUSY_TICK_SECONDS, _TICK_SECONDS, _EMPTY_TICK_SECONDS = 0.25, 1, 10
_RETRY_SECONDS = 2
_MOST_REPORTED_PODS = 100


class Reconciler:
    def __init__(
        self,
        api: Api,
        resource: Json,
        cache: PodCache,
        services: dict[str, Json],
        tokens: Tokens,
        poll_interval: Callable[[], float],
    ) -> None:
        self.resource = resource
        self.owner = owner_of(resource)
        self.busy_since: float | None = None
        self._woken = asyncio.Event()
        self._way = api.way
        self._journal = Journal(api, self.owner)
        self._writer = StatusWriter(api, resource)
        self._memory = memory_from(self._writer.status)
        self._actions = Actions(api, self._journal, self.owner, cache, self._memory, self._beat)
        self._observer = Observer(
            api, self._journal, cache, services, tokens, poll_interval, self.wake
        )
        self._checked: tuple[int, Cluster | Fault] | None = None
        self._noted: tuple[str, Cluster] | None = None
        self._told: Fault | None = None
        self._infeasible: set[object] = set()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            while True:
                self._woken.clear()
                self._beat()
                tick = await self._attempt()
                self.busy_since = None
                await wait_at_most(self._woken, tick)
        finally:
            self._observer.close()

    def _beat(self) -> None:
        self.busy_since = time.monotonic()

    async def _attempt(self) -> float:
        """Reconcile once, and return how long to wait if nothing happens."""
        resource = self.resource
        try:
            return await self._reconcile(resource)
        except LeaseLostError:
            pass
        except UserError as error:
            # The watch logs an outage, once for all clusters.
            if not is_passing(error):
                with suppress(ApiError, LeaseLostError):
                    await self._stall(resource, Fault("ApiRefused", str(error)))
        except Exception as error:
            fault = Fault("OperatorFault", f"{type(error).__name__}. See the operator's log.")
            if fault != self._told:
                log.exception("Cannot serve %s/%s", self.owner.namespace, self.owner.name)
            with suppress(ApiError, LeaseLostError):
                await self._stall(resource, fault)
        await asyncio.sleep(_RETRY_SECONDS)
        return 0

    async def _reconcile(self, resource: Json) -> float:
        self.owner = self._actions.owner = owner_of(resource)
        cluster = self._check(resource)
        if isinstance(cluster, Fault):
            await self._stall(resource, cluster)
            return _EMPTY_TICK_SECONDS
        await self._actions.confirm_expected()
        seen = await self._observer.observe(self.owner, cluster)
        if seen is None:
            return _TICK_SECONDS
        steps = await self._decide(cluster, seen)
        is_small_launch = 0 < sum(steps.launch.values()) <= CALLS_IN_FLIGHT and not steps.removals
        with self._way.held() if is_small_launch else nullcontext():
            await self._apply(cluster, seen, steps)
        await self._report(resource, seen, steps)
        if steps.plan.launch or steps.removals or self._writer.is_behind:
            return _BUSY_TICK_SECONDS
        at_rest = self._writer.status.phase in ("Running", "Suspended") and len(seen.pods) <= 1
        has_timers = steps.outdated or steps.unavailable
        return _EMPTY_TICK_SECONDS if at_rest and not has_timers else _TICK_SECONDS

    def _check(self, resource: Json) -> Cluster | Fault:
        generation = resource["metadata"]["generation"]
        if self._checked is None or self._checked[0] != generation:
            cluster, findings = check_cluster(self.owner.name, resource.get("spec"))
            errors = "\n".join(str(finding) for finding in findings if finding.is_error)
            self._checked = generation, cluster or Fault("InvalidSpec", errors)
        return self._checked[1]

    async def _decide(self, cluster: Cluster, seen: Seen) -> Steps:
        if len(seen.pods) > 1 or (seen.ray and (seen.ray.demand.waiting or seen.ray.demand.floor)):
            began = time.monotonic()
            # Planning can take a while, and other clusters must not wait for it.
            steps = await asyncio.to_thread(decide, cluster, seen, self._memory, time.time())
            if not (steps.launch or steps.removals):
                await asyncio.sleep(time.monotonic() - began)
            return steps
        return decide(cluster, seen, self._memory, time.time())

    async def _apply(self, cluster: Cluster, seen: Seen, steps: Steps) -> None:
        actions, watch = self._actions, self._observer.watch
        for failure in steps.failures:
            actions.fail(failure)
        await actions.remove(steps.removals, watch.client if watch else None)
        if (steps.launch_head or steps.launch) and not await self._observer.token_still_holds(
            self.owner, seen.target.cluster
        ):
            self.wake()
            return
        if steps.launch_head:
            await actions.launch_head(cluster)
        if not (head := steps.head):
            return
        for name, count in steps.launch.items():
            await actions.launch(seen.target, head, name, count, steps.plan.reasons.get(name, ""))
        if head.uid and not seen.target.head_is_outdated and self._noted != (head.uid, cluster):
            if head.head_spec != (note := spec_note(cluster)):
                await actions.note_spec(head, note)
            self._noted = head.uid, cluster

    async def _report(self, resource: Json, seen: Seen, steps: Steps) -> None:
        now = time.time()
        status = status_of(self._writer.status, seen, steps, self._memory, now)
        if watch := self._observer.watch:
            watch.config = node_types(seen.target.cluster), seen.target.cluster.spec.max_workers
            watch.report = self._ray_report(steps)
            if watch.versions:
                status = status.model_copy(
                    update=dict(zip(("ray_version", "python_version"), watch.versions, strict=True))
                )
        for pod in steps.joined:
            metrics.observe_join(self.owner, pod.type_name, now - pod.created)
        for unmet in steps.plan.infeasible:
            if unmet.demand not in self._infeasible:
                self._journal.tell("Infeasible", f"No pod type can hold {unmet}", warning=True)
        self._infeasible = {unmet.demand for unmet in steps.plan.infeasible}
        ready = status.conditions[0]
        unreachable = (
            Fault(ready.reason, ready.message) if ready.reason == "GcsUnreachable" else None
        )
        self._tell_once(seen.obstacle or unreachable)
        await self._writer.write(resource, status)
        metrics.publish(self.owner, status)

    def _ray_report(self, steps: Steps) -> Report:
        starting = [
            (pod.name, pod.type_name, pod.blocked.message if pod.blocked else "starting")
            for pod in steps.starting[:_MOST_REPORTED_PODS]
        ]
        failures = [
            (name, backoff.fault.message.partition("\n")[0], backoff.failed_at)
            for name, backoff in self._memory.backoffs.items()
            if backoff.fault
        ]
        return Report(Plan(infeasible=steps.plan.infeasible), starting, failures)

    async def _stall(self, resource: Json, fault: Fault) -> None:
        self._tell_once(fault)
        status = stalled_status(self._writer.status, fault, time.time())
        metrics.publish(self.owner, status)
        await self._writer.write(resource, status)

    def _tell_once(self, fault: Fault | None) -> None:
        is_news = fault and (not self._told or fault.reason != self._told.reason)
        if fault and (is_news or (fault.reason == "InvalidSpec" and fault != self._told)):
            self._journal.tell(fault.reason, fault.message, warning=True)
        self._told = fault
