"""One queue's reconcile: observe, decide, apply, report.

A queue is all that names one cluster: its RayRuns, the chart's Jobs, and the RayCluster or the
members of the RayService. It needs none of them in particular, since runs outlive their cluster.
"""

import asyncio
from dataclasses import replace
from functools import partial
from itertools import islice

from rayhelm.clients.kube import RAYRUNS
from rayhelm.operator.run import metrics
from rayhelm.operator.run.apply import Applier
from rayhelm.operator.run.decide import Decision, Memory, decide
from rayhelm.operator.run.history import HistorySweeper
from rayhelm.operator.run.observe import Observer
from rayhelm.operator.run.records import Records
from rayhelm.operator.run.watches import CHART_JOBS, CLUSTERS, JOB_PODS, JOB_TEMPLATES, RUNS
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.tokens import Tokens

_SOON_SECONDS, _BUSY_SECONDS, _AT_REST_SECONDS = 0.1, 0.5, 10
# All queues with work share this many polls of their heads, within the two bounds.
_POLLS_PER_SECOND, _LONGEST_POLL = 100, 2
_MOST_TOLD = 10


class RunController:
    kind = RAYRUNS
    watches = (RUNS, CHART_JOBS, JOB_TEMPLATES, CLUSTERS, JOB_PODS)
    shortest_poll: float = 0.05

    def __init__(
        self, env: Environment, scope: str | None, connections: RayConnections, release: str | None
    ) -> None:
        self.connections = connections
        self.history = HistorySweeper(env, scope)
        # What an operator for all namespaces records is not its release's to remove.
        self.release = release if scope else None
        self.busy: set[str] = set()
        self.with_waiting: set[str] = set()
        self._tokens: dict[str, Tokens] = {}

    def reconciler(self, context: LoopContext) -> "QueueReconciler":
        tokens = self._tokens.setdefault(context.key, Tokens())
        tokens.expire()
        return QueueReconciler(self, context, tokens)

    def forget(self, key: str) -> None:
        self._tokens.pop(key, None)

    def poll_seconds(self) -> float:
        return min(max(len(self.busy) / _POLLS_PER_SECOND, self.shortest_poll), _LONGEST_POLL)


class QueueReconciler:
    def __init__(self, controller: RunController, context: LoopContext, tokens: Tokens) -> None:
        self._controller, self._context = controller, context
        self._observer = Observer(context, controller.connections, tokens, controller.poll_seconds)
        self._records = Records(context, self._observer.masks, controller.release)
        on_filed = partial(controller.history.sweep_soon, context.api.namespace)
        self._applier = Applier(context, self._observer, self._records, on_filed)
        self.name = self._observer.name
        self._memory, self._last = Memory(), Decision()
        self._stalled_by = ""

    async def reconcile(self) -> float:
        context, sender = self._context, self._applier.sender
        if not (seen := await self._observer.observe(self._last)):
            return _BUSY_SECONDS
        deliveries, just_sent = dict(sender.deliveries), sender.just_sent()
        seen = replace(seen, deliveries=deliveries, just_sent=just_sent, refusal=sender.refusal)
        began = context.env.thread_seconds()
        self._last = decision = decide(seen, self._memory)
        spent = context.env.thread_seconds() - began
        self._observer.steer(seen, decision)
        await self._applier.apply(seen, decision)
        metrics.tell((context.api.namespace, self.name), decision, seen.now)
        # A long queue must leave the event loop to others half of the time.
        await asyncio.sleep(spent)

        self._stalled_by = ""
        is_busy = seen.runs or decision.strays or not all(x.end for x in seen.jobs.values())
        self._announce(is_busy=bool(seen.runs), has_waiting=bool(decision.queued))
        if decision.doubted_heads.keys() - seen.pods_beside.keys():
            return _SOON_SECONDS
        busy = max(_BUSY_SECONDS, 2 * self._controller.poll_seconds())
        return busy if is_busy else _AT_REST_SECONDS

    async def stall(self, reason: str, message: str) -> None:
        """As Events, since a status that is written without a decision could undo one."""
        if self._stalled_by != reason:
            self._stalled_by = reason
            for run in islice(self._context.owned(RUNS).values(), _MOST_TOLD):
                self._records.record_event(run, reason, message, warning=True)

    def close(self) -> None:
        self._announce(is_busy=False, has_waiting=False)
        self._applier.close()
        self._observer.close()
        metrics.leave((self._context.api.namespace, self.name), self._context.env.now())

    def _announce(self, *, is_busy: bool, has_waiting: bool) -> None:
        controller = self._controller
        for keys, is_in in ((controller.busy, is_busy), (controller.with_waiting, has_waiting)):
            (keys.add if is_in else keys.discard)(self._context.key)
