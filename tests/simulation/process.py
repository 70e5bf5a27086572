"""One run of the real operator, from its start until it stops or crashes."""

import asyncio
import contextvars
import random
from dataclasses import dataclass

import greenlet

from rayhelm.clients.kube import Kube
from rayhelm.clients.kube.membership import Membership
from rayhelm.operator.app import run_controllers
from rayhelm.operator.cluster.controller import ClusterController
from rayhelm.operator.run.controller import RunController
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.health import Heartbeat
from rayhelm.operator.runtime.replica import Replica
from rayhelm.operator.service.controller import ServiceController
from simulation.loop import OWNER
from simulation.network import Connections, Transport, Watch

REPLICAS_LEASE = "platform", "replicas"


@dataclass
class Fate:
    """What becomes of one call to the API server."""

    seconds: float = 0.005
    status: int | None = None
    """It is refused, and has no effect."""
    message: str = "an injected fault"
    answer: int | None = None
    """It has its effect, but the caller gets this error."""
    answer_seconds: float = 0.002
    crashes: bool = False
    """The caller dies as it lands."""


class Process(Environment):
    def __init__(self, world, identity, scope, ray_services, shares, ray_runs):
        self.world, self.identity = world, identity
        self.kube = Kube(Transport(self))
        self.random = random.Random(world.random.random())
        self.tasks, self.watches = {}, []
        self.threads = self.most_threads = 0
        self.may_not_list = set()
        self.cut_until = 0
        self.is_dead, self.sockets_closed = False, None
        self.generations = {}
        """For each cluster, when it learnt of which generation."""
        self.context = contextvars.Context()
        self.context.run(OWNER.set, self)
        self.heartbeat = Heartbeat(self.monotonic)
        self.controller = ClusterController(self, scope, Connections(self), world.periods)
        self.ray_services = ray_services
        services = ServiceController(self.controller.connections) if ray_services else None
        self.runs = RunController(self, scope, Connections(self), None) if ray_runs else None
        if self.runs:
            self.runs.shortest_poll = world.periods.shortest_poll
        membership = Membership(self.kube, *REPLICAS_LEASE, identity, {}, list, self.monotonic)
        self.replica = Replica(self, membership) if shares else None
        running = run_controllers(
            self,
            self.controller,
            services,
            self.runs,
            scope,
            identity,
            {},
            self.heartbeat,
            self.replica,
        )
        self.main = self.context.run(world.loop.create_task, running)

    def now(self):
        return self.world.now

    def monotonic(self):
        return self.world.loop.time()

    def thread_seconds(self):
        return getattr(greenlet.getcurrent(), "computed", 0)

    def in_thread(self, call):
        future = self.world.loop.create_future()

        def body():
            self.threads += 1
            self.most_threads = max(self.most_threads, self.threads)
            try:
                end, value = future.set_result, call()
            except Exception as error:
                end, value = future.set_exception, error
            self.threads -= 1
            if not (self.is_dead or future.cancelled()):
                end(value)

        if not self.is_dead:
            self.world.loop.start_thread(body)
        return future

    def watch(self, kind, namespace, selector, sink):
        self.watches.append(Watch(self, kind.plural, namespace, selector, sink))
        return self.watches[-1].stop

    def saw(self, clusters):
        for each in clusters:
            seen = self.generations.setdefault(each["metadata"]["uid"], [])
            if not seen or seen[-1][1] < each["metadata"]["generation"]:
                seen.append((self.world.now, each["metadata"]["generation"]))

    def fate_of(self, call):
        if self.is_dead or self.world.now < self.cut_until:
            return Fate(seconds=1, status=0)
        if call.verb == "list" and call.plural in self.may_not_list:
            return Fate(status=403, message=f"It may not list {call.plural}.")
        fates = (rule(call) for rule in self.world.rules)
        return next(filter(None, fates), None) or Fate()

    def reaches(self, pod):
        return pod.is_reachable and not self.world.is_out_of_reach(pod)

    def gcs_delays(self):
        return self.world.gcs_delays()

    def cut(self, seconds):
        """The API server cannot be reached."""
        self.cut_until = self.world.now + seconds
        for watch in self.watches:
            watch.drop(seconds)

    def stop(self):
        """SIGTERM, and SIGKILL after the pod's grace period."""
        if not self.main.cancelling():
            self.main.cancel()
            self.main.add_done_callback(lambda _: self._exit())
            self.world.later(10, self.crash)

    def _exit(self):
        """Python waits for its threads."""
        if self.threads and not self.is_dead:
            self.world.later(0.1, self._exit)
        else:
            self.crash()

    def crash(self, closes_sockets=True):
        """With its node lost, nobody tells the API server that its calls are in vain."""
        if self.is_dead:
            return
        self.is_dead = True
        self.sockets_closed = self.world.now if closes_sockets else None
        for watch in self.watches:
            watch.stop()
        self._end_tasks()

    def _end_tasks(self):
        for task in list(self.tasks):
            asyncio.Task.cancel(task)
        if self.tasks:
            self.world.later(0.001, self._end_tasks)
