"""Follows a run's open attempt. It stays open until its processes are known to have ended."""

from dataclasses import dataclass

from rayhelm.api.demand import Shape
from rayhelm.api.run import SUSPENDED, Attempt, RunStatus
from rayhelm.api.status import Waiting
from rayhelm.api.times import timestamp
from rayhelm.clients.dashboard.model import RayJob
from rayhelm.operator.run.decide.endings import has_lost_its_node, why_head_was_lost, why_it_ended
from rayhelm.operator.run.decide.progress import (
    HEAD_OUTDATED,
    NOT_STARTED,
    Order,
    Progress,
    saying,
    with_attempt,
    with_attempt_ended,
    without_attempt,
)
from rayhelm.operator.run.decide.seen import Reading, Run, Seen, Why

SENT = Why("Starting", "Ray is starting it.")
_STOPPING = Why("Stopping", "It is being stopped.")
_FOR_THE_NEXT_HEAD = Why(HEAD_OUTDATED, "This head is outdated, and can get no worker for it.")
# After so many in a row, an attempt that Ray could not start costs a retry like any other.
_MOST_FREE_STARTS = 3


@dataclass
class Follower:
    run: Run
    status: RunStatus
    seen: Seen

    @property
    def _attempt(self) -> Attempt:
        return self.status.attempts[-1]

    def follow(self, stop: Why | None) -> Progress:
        if stop and not self._attempt.reason:
            self.status = with_attempt(self.status, reason=stop.reason, message=stop.message)
        attempt = self._attempt
        ray = self.seen.reading_of(attempt.cluster, attempt.session)
        job = ray.jobs.get(attempt.id) if ray else None
        if ray and job and self.run.owns(job):
            return self._in_ray(job, ray)
        if attempt.key in self.seen.delivery_of(self.run).unsent:
            return Progress(self.run, without_attempt(self.status))
        if ray and ray.head.name == attempt.head:
            return self._not_in_ray(ray, is_taken=job is not None)
        return self._without_its_head(has_successor=ray is not None)

    def _in_ray(self, job: RayJob, ray: Reading) -> Progress:
        attempt, node = self._attempt, ray.nodes.get(job.node or "")
        # Ray does not say when a job stopped waiting, so that is when we see it.
        began = self.seen.now if attempt.accepted and not job.is_over else job.submitted
        self.status = with_attempt(
            self.status,
            accepted=True,
            started=attempt.started or (timestamp(began) if job.node else None),
            pod=node.pod_name if node else attempt.pod,
        )
        if job.is_over:
            return self._over(job, ray)
        if attempt.reason:
            return self._goes_on(_STOPPING, Order.STOP)
        if job.node:
            return self._goes_on(self._at_work(job))
        if not (wait := self._wait_for_a_worker()):
            # Redis has kept it waiting for the node of a head that has gone.
            is_stranded = ray.head.name != attempt.head and not job.resources
            return self._goes_on(SENT, *[Order.STOP] * is_stranded)
        # The head would wait for the job to end, and the job for the next head's workers.
        is_stranded = self._is_on_an_outdated_head and wait.reason in ("Held", "Infeasible")
        needs = Why("AwaitingWorker", f"The entrypoint needs {wait.demand}: {wait.message}")
        return self._goes_on(needs, *[Order.STOP] * is_stranded)

    def _over(self, job: RayJob, ray: Reading) -> Progress:
        attempt = self._attempt
        why = why_it_ended(job, attempt, ray)
        if has_lost_its_node(job, ray):
            loss = "WorkerLost" if ray.head.name == attempt.head else "HeadLost"
            why = self._unconfirmed(why, loss)
            if not self._has_ended(attempt.pod or attempt.head):
                self.status = with_attempt(self.status, reason=why.reason, message=why.message)
                waits = Why(why.reason, f"{why.message} That pod has yet to end.")
                return self._goes_on(waits, Order.LIST_PODS)
        before = self.status.attempts[-1 - _MOST_FREE_STARTS : -1]
        is_lasting = [each.started for each in before] == [None] * _MOST_FREE_STARTS
        if why.reason == NOT_STARTED and self._is_on_an_outdated_head:
            why = _FOR_THE_NEXT_HEAD
        elif why.reason == NOT_STARTED and (is_lasting or self.run.is_record_only):
            why = Why("RayFailed", why.message)
        ended = with_attempt_ended(self.status, why, job.ended or self.seen.now, job.shell_code)
        return Progress(self.run, ended)

    def _not_in_ray(self, ray: Reading, is_taken: bool) -> Progress:
        if self._attempt.accepted:
            # Ray lets only a finished job be deleted.
            return self._ended(Why("Forgotten", "Somebody deleted its result from Ray."))
        if is_taken:
            return Progress(self.run, without_attempt(self.status))
        if self._attempt.reason:
            return self._goes_on(_STOPPING, Order.SEAL)
        # The same id again, which starts nothing if the first request has arrived after all.
        is_due = ray.asked > self.seen.delivery_of(self.run).retry_at and not self.seen.refusal
        return self._goes_on(SENT, *[Order.SEND] * is_due)

    def _without_its_head(self, has_successor: bool) -> Progress:
        attempt, member = self._attempt, self.seen.members.get(self._attempt.cluster)
        if attempt.head not in self.seen.pods_beside:
            return Progress(self.run, self.status, (Order.LIST_PODS,))
        if not self._has_ended(attempt.head):
            silent = Why("HeadSilent", f"The head {attempt.head} does not answer.")
            return self._goes_on(silent, Order.LIST_PODS)
        why = self._unconfirmed(why_head_was_lost(attempt, member), "HeadLost")
        cluster = member.cluster if member else None
        # Redis or the volume keeps its result, and one that has not begun may yet do so.
        is_cut_short = cluster and cluster.spec.suspend and attempt.started
        is_stored = cluster and cluster.keeps_state and not is_cut_short
        if member and is_stored and not (member.ray or attempt.reason):
            asks = Why("HeadLost", "The head was lost. The next one knows what became of it.")
            return self._goes_on(asks, Order.LIST_PODS, Order.WAKE)
        pods = self.seen.pods_beside[attempt.head]
        if not has_successor and any(x.session == attempt.session and not x.ended for x in pods):
            waits = Why(why.reason, f"{why.message} Its workers have yet to end.")
            return self._goes_on(waits, Order.LIST_PODS)
        return self._ended(why)

    def _unconfirmed(self, why: Why, loss: str) -> Why:
        """A pod that is cut off leaves the last try running, so no free attempt may follow it."""
        member = self.seen.members.get(self._attempt.cluster)
        is_by_us = member and member.cluster and member.cluster.spec.suspend
        if why.reason != SUSPENDED or self.status.tries <= self.run.spec.retries or is_by_us:
            return why
        return Why(loss, "Its pod was lost while it was being suspended.")

    def _has_ended(self, name: str) -> bool:
        pods = self.seen.pods_beside.get(self._attempt.head)
        return pods is not None and all(pod.ended for pod in pods if pod.name == name)

    @property
    def _is_on_an_outdated_head(self) -> bool:
        view = self.seen.members[self._attempt.cluster].view
        return view.head_is_outdated and bool(self.run.resources) and not self.run.is_record_only

    def _wait_for_a_worker(self) -> Waiting | None:
        needs = str(Shape.of(self.run.resources)) if self.run.resources else None
        waiting = self.seen.members[self._attempt.cluster].view.waiting
        return next((each for each in waiting if each.demand == needs), None)

    def _at_work(self, job: RayJob) -> Why:
        """Ray does not say whose tasks wait, but a job that has no driver has none."""
        for each in self.seen.members[self._attempt.cluster].view.waiting if job.has_driver else ():
            waits = f"This run or other work waits for {each.demand}: {each.message}"
            return Why("WorkWaits", waits)
        return Why("Running", "It is running.")

    def _goes_on(self, why: Why, *orders: Order) -> Progress:
        status = saying(self.status, "Running" if self._attempt.started else "Pending", why)
        return Progress(self.run, status, orders)

    def _ended(self, why: Why) -> Progress:
        return Progress(self.run, with_attempt_ended(self.status, why, self.seen.now))
