"""A STAND-IN for Ray. Like the real one, it accepts the drain of a node that only owns objects."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.api.demand import Demand, Shape
from rayhelm.clients.gcs import RayNode, RayNodeStatus, RayState
from simulation import tls


@dataclass(eq=False)
class Task:
    shape: Shape
    seconds: float = math.inf
    is_detached: bool = False
    """An actor that needs no driver."""
    owned_seconds: float = 0
    """How long its worker goes on owning a nested result."""
    job: str = ""
    on_placed: Callable | None = None


class Node:
    def __init__(self, pod, session, now):
        self.pod, self.session, self.id = pod, session, pod.name.encode().hex()
        self.total = {name: float(amount) for name, amount in pod.resources.items()}
        self.tasks, self.owned = [], []
        self.kills = None
        self.idle_since = now
        self.asked_what_it_owns = -math.inf
        self.is_draining = self.is_drained = self.is_dead = self.is_frozen = False

    @property
    def available(self):
        left = dict(self.total)
        for task in self.tasks:
            for name, amount in task.shape.resources:
                left[name] -= amount
        return left

    def seen(self, now):
        status = RayNodeStatus.RUNNING if self.tasks else RayNodeStatus.IDLE
        status = RayNodeStatus.DRAINING if self.is_draining else status
        status = RayNodeStatus.DEAD if self.is_dead else status
        idle = now - self.idle_since if status is RayNodeStatus.IDLE else 0
        pod, sizes = self.pod, ({}, {}) if self.is_dead else (self.total, self.available)
        is_head = pod.is_head and not self.is_dead
        return RayNode(self.id, pod.name, pod.type_name, "ip", is_head, status, idle, (), *sizes)


class Session:
    """The state that one head serves or, with Redis or a volume, one after the other."""

    def __init__(self):
        self.head = None
        self.nodes, self.waiting = {}, []
        self.has_idle_driver = False
        self.job_began = -math.inf
        self.dashboard_is_up = True
        self.connections = []
        self.serve = None
        self.jobs = 0
        self.submitted, self.packages = {}, {}

    @property
    def work(self):
        running = (task for node in self.nodes.values() for task in node.tasks)
        return [*self.waiting, *running]

    @property
    def has_driver(self):
        owns = any(node.owned for node in self.nodes.values())
        return self.has_idle_driver or owns or any(not task.is_detached for task in self.work)


class Ray:
    def __init__(self, world):
        self.world = world
        self.sessions = {}
        self.finished = []
        self.hides_its_users = False

    def join(self, pod):
        session = self.sessions.setdefault(pod.session, Session())
        if pod.is_head:
            if pod.machine:
                self.world.checks.head_starts(pod, session)
            if session.head:
                self.leave(session.head)
            session.head, session.dashboard_is_up = pod, True
            self.world.redis.store(pod)
        elif not (session.head and session.head.is_reachable) or (
            session.head.token,
            session.head.image,
        ) != (pod.token, pod.image):
            return False
        elif not tls.shake_hands(
            pod.identity, session.head.identity, session.head.ip, self.world.now
        ):
            self.world.checks.broken(f"{pod} and its head do not trust each other")
        pod.node = session.nodes[pod.name] = Node(pod, session, self.world.now)
        self.place(session)
        return True

    def submit(self, session, tasks):
        if not session.has_driver:
            session.job_began = self.world.now
            session.jobs += 1
        session.waiting += tasks
        self.place(session)

    def place(self, session):
        has_head = session.head and session.head.is_reachable
        for node in session.nodes.values() if has_head and session.waiting else ():
            if node.is_dead or node.is_draining or node.is_frozen:
                continue
            for task in list(session.waiting):
                available = node.available
                if all(available.get(name, 0) >= amount for name, amount in task.shape.resources):
                    session.waiting.remove(task)
                    node.tasks.append(task)
                    if task.on_placed:
                        task.on_placed(node)
                    if task.seconds < math.inf:
                        self.world.later(task.seconds, self.finish, node, task)

    def finish(self, node, task):
        if task in node.tasks and node.is_frozen and node.pod.machine:
            self.world.later(2, self.finish, node, task)
        elif task in node.tasks and not node.is_frozen:
            node.tasks.remove(task)
            node.idle_since = self.world.now
            self.finished.append(task)
            if task.owned_seconds:
                node.owned.append(self.world.now)
                self.world.later(task.owned_seconds, lambda: node.owned and node.owned.pop(0))
            self.place(node.session)

    def end_all_work(self, session):
        """But for the entrypoints of jobs, which end by themselves."""
        session.waiting = [task for task in session.waiting if task.on_placed]
        session.has_idle_driver = False
        for node in session.nodes.values():
            node.idle_since = self.world.now if node.tasks else node.idle_since
            node.tasks, node.owned = [task for task in node.tasks if task.on_placed], []
        self.place(session)

    def drain(self, node, jobs_asked):
        if node.tasks and not node.is_dead:
            return "the node is busy"
        if not node.is_draining and not node.is_dead:
            self.world.checks.drained(node, jobs_asked)
            node.is_draining = node.is_drained = True
            self.world.later(0.2, self.leave, node.pod)
            self.world.later(self.world.random.uniform(0.3, 2), self.world.kubelet.end, node.pod, 0)
        return None

    def begin_shutdown(self, pod):
        """Return whether it has tasks to finish."""
        if pod.node and not pod.is_head:
            pod.node.is_draining = True
        return bool(pod.node and pod.node.tasks and not pod.is_head)

    def freeze(self, pod):
        if pod.node:
            pod.node.is_frozen = True

    def thaw(self, pod):
        if pod.node:
            pod.node.is_frozen = False
            self.place(pod.node.session)

    def leave(self, pod):
        node = pod.node
        if pod.waker:
            pod.waker.end()
        self.world.jobs.leave(pod)
        if node is None or node.is_dead:
            return
        session, node.is_dead = node.session, True
        session.waiting += node.tasks
        node.tasks, node.owned = [], []
        if session.head is pod:
            self._lose_head(session, pod.keeps_state)
        self.place(session)

    def end_dashboard(self, session):
        session.dashboard_is_up = False
        for closed in session.connections:
            closed.set()
        session.connections.clear()

    async def hold_dashboard(self, pod, on_open):
        session = pod.node.session if pod and pod.node else None
        if not (session and session.head is pod and session.dashboard_is_up):
            raise ConnectionRefusedError
        session.connections.append(closed := asyncio.Event())
        on_open()
        await closed.wait()

    def state(self, session):
        nodes = tuple(node.seen(self.world.now) for node in session.nodes.values())
        return RayState(nodes, Demand(dict(Counter(task.shape for task in session.waiting))))

    def _lose_head(self, session, keeps_state):
        session.head, session.has_idle_driver = None, False
        self.end_dashboard(session)
        session.waiting = [task for task in session.waiting if task.is_detached and keeps_state]
        for node in session.nodes.values():
            node.idle_since = self.world.now if node.tasks else node.idle_since
            node.tasks = [task for task in node.tasks if task.is_detached and keeps_state]
            node.owned = []
            if "RAY_gcs_rpc_server_reconnect_timeout_s" not in node.pod.env:
                self.world.later(60, self.world.kubelet.end, node.pod)
