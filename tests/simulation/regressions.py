"""Faults of version 0.1.0, each put back into today's operator, to show that the tests see them.

Each takes `patch(owner, name, value)`.
"""

import asyncio
import math
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import PODS, ApiError
from rayhelm.manifests import head
from rayhelm.operator.cluster import apply, controller, observe, outdated, workers
from rayhelm.operator.cluster.removal import outdated_workers
from rayhelm.operator.cluster.removal.candidate import Removal
from rayhelm.operator.runtime import api, leadership, namespace, status, thread_pools
from rayhelm.state import spec
from simulation.loop import OWNER

REGRESSIONS = {}


def _regression(function):
    REGRESSIONS[function.__name__] = function


@contextmanager
def put_back(name):
    with ExitStack() as stack:
        REGRESSIONS[name](lambda *target: stack.enter_context(mock.patch.object(*target)))
        yield


@_regression
def one_clock_for_all_outdated_pods(patch):
    def since(pod, _generation):
        cluster = OWNER.get().world.clusters[pod.owner_uid]
        conditions = cluster.status.conditions if cluster.resource else []
        outdated = (c for c in conditions if (c.type, c.status) == ("UpToDate", "False"))
        return next((seconds_of(each.last_transition_time) for each in outdated), None)

    patch(outdated, "noted_since", since)


@_regression
def a_failed_creation_is_counted(patch):
    create = api.Api.create

    async def hopefully(self, kind, obj):
        try:
            return await create(self, kind, obj)
        except ApiError as error:
            if kind != PODS or error.status < 500:
                raise

    patch(api.Api, "create", hopefully)


@_regression
def an_unlisted_worker_goes_undrained(patch):
    wait = outdated_workers._unlisted

    def at_once(pod, why, facts):
        reason = outdated_workers.OUTDATED
        return Removal(pod, reason, why) if facts.seen.ray else wait(pod, why, facts)

    patch(outdated_workers, "_unlisted", at_once)


@_regression
def plans_and_renewals_share_threads(patch):
    make = thread_pools.ThreadPools.__init__

    def shared(self, env):
        make(self, env)
        self.leases = thread_pools.ThreadPool(env, width=6)
        self.decisions = lambda *_, **__: self.leases

    patch(thread_pools.ThreadPools, "__init__", shared)


@_regression
def tokens_are_forgotten_with_the_lease(patch):
    def afresh(self, context):
        return controller.ClusterReconciler(self, context, observe.Retained())

    patch(controller.ClusterController, "reconciler", afresh)


@_regression
def a_refused_deletion_ends_the_reconcile(patch):
    carry_out = apply.Applier.apply

    async def deletions_first(self, decision, *rest):
        for pod in (each.pod for each in decision.verdict.removals if each.pod.ended):
            await self._context.api.delete(PODS, pod.name, pod.uid, 1, None)
        await carry_out(self, decision, *rest)

    patch(apply.Applier, "apply", deletions_first)


@_regression
def the_lease_goes_before_the_writes(patch):
    async def resign(self):
        if self._renewal:
            await asyncio.wait([self._renewal])
        await self.pool.run(self.lease.release)

    patch(leadership.Leadership, "_resign", resign)


@_regression
def a_blind_operator_keeps_the_lease(patch):
    patch(namespace, "BLIND_SECONDS", math.inf)


@_regression
def a_launch_runs_to_its_end(patch):
    patch(observe.Observer, "has_news", lambda *_: False)
    patch(apply, "_TURN_SECONDS", math.inf)


@_regression
def an_invalid_spec_stops_everything(patch):
    read = observe.Observer.spec

    def only_the_latest(self):
        cluster, invalid = read(self)
        return None if invalid else cluster, invalid

    patch(observe.Observer, "spec", only_the_latest)


@_regression
def an_overwritten_status_stays(patch):
    write = status.StatusWriter.write

    async def unless_sent(self, resource, *rest, **options):
        await write(self, {**resource, "status": self._stored}, *rest, **options)

    patch(status.StatusWriter, "write", unless_sent)


@_regression
def launches_wait_for_drains(patch):
    async def to_the_end(self, offers):
        for work in offers.values():
            for piece in work:
                await piece()
                self._context.wake()

    patch(apply.Applier, "_run", to_the_end)


@_regression
def the_head_carries_any_spec_untried(patch):
    dry_run = api.Api.dry_run

    async def unheeded(*arguments):
        with suppress(ApiError):
            await dry_run(*arguments)

    patch(head, "_LONGEST_PLAIN_NOTE", math.inf)
    patch(spec, "oversized", lambda _: [])
    patch(api.Api, "dry_run", unheeded)


@_regression
def a_drain_is_forgotten_in_a_restart(patch):
    patch(workers, "was_drained", lambda *_: False)
