"""A stand-in for Kubernetes and Ray, with a clock of its own, around the real decision.

The operator sees pods through its real cache, which learns of a change only on `deliver`.
"""

import itertools
from collections import Counter
from dataclasses import replace

from rayhelm.gcs import RayNode, RayNodeStatus, RayState
from rayhelm.operator.decision import decide
from rayhelm.operator.decision.pod import Fault, Pod
from rayhelm.operator.decision.seen import Seen, live_head
from rayhelm.operator.decision.status import memory_from, status_of
from rayhelm.operator.decision.target import spec_note, target_of
from rayhelm.operator.pod_cache import PodCache
from rayhelm.planner import Demand, Shape
from rayhelm.pods import Owner, session_of, template_hash
from rayhelm.spec.cluster import resolve
from rayhelm.spec.model import ClusterSpec
from rayhelm.spec.status import ClusterStatus

OWNER = Owner("demo", "default", "uid")
TASK = Shape.of({"CPU": 1})


class World:
    def __init__(self, **spec):
        self.now = 1_000_000.0
        self.pods, self.undelivered, self.sizes = {}, [], {}
        self.idle_since, self.running = {}, Counter()
        self.waiting, self.gcs_answers, self.gcs_since = 0, True, self.now
        self.created, self.removed = [], []
        self.status, self.spec = ClusterStatus(), {}
        self._numbers = itertools.count()
        self.edit(**spec)
        self.restart_operator()

    def edit(self, **keys):
        self.spec = self.spec | keys
        self.cluster = resolve("demo", ClusterSpec.model_validate(self.spec))

    def restart_operator(self):
        self.memory, self.cache, self.undelivered = memory_from(self.status), PodCache(), []
        self.cache.listed(list(self.pods.values()))

    def workers(self, type_name=None):
        pods = (pod for pod in self.pods.values() if not pod.is_head)
        return [pod for pod in pods if type_name in (None, pod.type_name)]

    @property
    def head(self):
        return live_head(list(self.pods.values()))

    def change(self, name, **fields):
        pod = replace(self.pods[name], version=str(next(self._numbers)), **fields)
        self.pods[name] = pod
        self.undelivered.append((name, pod))

    def deliver(self, count=None):
        for name, pod in self.undelivered[:count]:
            if pod:
                self.cache.watched(pod)
            else:
                self.cache.gone(name)
        del self.undelivered[:count]

    def start(self, name):
        """The pod runs, and joins if it can."""
        pod = self.pods[name]
        self.change(name, started=self.now, came_up=True, ready=True, blocked=None, ip="ip")
        if self.head and self.head.session == pod.session:
            self.idle_since[name] = self.now

    def crash(self, name):
        self.change(name, ended=Fault("RayExited", "it crashed"))
        self._leave_ray(name)

    def vanish(self, name):
        self._leave_ray(name)
        del self.pods[name]
        self.undelivered.append((name, None))

    def place_tasks(self):
        for name in self.idle_since:
            taken = min(self.waiting, int(self.sizes[name].get("CPU", 0)) - self.running[name])
            self.running[name] += taken
            self.waiting -= taken

    def finish_tasks(self, name):
        if self.running.pop(name, 0):
            self.idle_since[name] = self.now

    def run(self, seconds, starts=lambda pod: True):
        """Lets time pass with nothing stale, and nothing slow but what `starts` holds back."""
        for _ in range(seconds):
            self.now += 1
            for pod in list(self.pods.values()):
                if pod.deadline:
                    self.vanish(pod.name)
                elif pod.started is None and pod.is_live and starts(pod):
                    self.start(pod.name)
            self.place_tasks()
            self.deliver()
            self.reconcile()

    def reconcile(self, meanwhile=lambda: None):
        pods = self.cache.pods()
        head = live_head(pods)
        target = target_of(self.cluster, OWNER, head)
        ray = self._ray_state() if head and head.name in self.idle_since else None
        if ray is None:
            self.gcs_since = self.now
        seen = Seen(target, pods, ray, self.gcs_since, running_jobs=0 if ray else None)
        steps = decide(self.cluster, seen, self.memory, self.now)
        meanwhile()
        for failure in steps.failures:
            self.memory.note(failure)
        for removal in steps.removals:
            self._remove(removal)
        if steps.launch_head:
            session = session_of(self.cluster, OWNER, f"session-{next(self._numbers)}")
            self.memory.head_name = self._create(self.cluster, self.cluster.head, session)
        for name, count in steps.launch.items():
            for _ in range(count):
                self._create(target.cluster, target.cluster.workers[name], steps.head.session)
        if steps.head and not target.head_is_outdated and steps.head.name in self.pods:
            self.change(steps.head.name, head_spec=spec_note(self.cluster))
        self.status = status_of(self.status, seen, steps, self.memory, self.now)
        return steps

    def _ray_state(self):
        if not self.gcs_answers:
            return None
        nodes = tuple(
            RayNode(
                node_id=name,
                pod_name=name,
                type_name=self.pods[name].type_name,
                ip="ip",
                is_head=self.pods[name].is_head,
                status=RayNodeStatus.RUNNING if self.running[name] else RayNodeStatus.IDLE,
                idle_seconds=0 if self.running[name] else self.now - since,
                total=self.sizes[name],
                available=self.sizes[name] | {"CPU": self.sizes[name]["CPU"] - self.running[name]},
            )
            for name, since in self.idle_since.items()
        )
        return RayState(nodes, Demand({TASK: self.waiting} if self.waiting else {}))

    def _create(self, cluster, pod_type, session):
        name = f"{pod_type.name}-{next(self._numbers)}"
        pod = Pod(
            name,
            pod_type.name,
            pod_type.is_head,
            uid=name,
            template_hash=template_hash(cluster, pod_type),
            session=session,
            head_spec=spec_note(cluster) if pod_type.is_head else "",
            created=self.now,
            waiting_since=self.now,
        )
        self.cache.expect(pod, self.now)
        self.pods[name], self.sizes[name] = pod, dict(pod_type.ray_resources)
        self.undelivered.append((name, pod))
        self.created.append((pod, pod_type.image))
        return name

    def _remove(self, removal):
        name = removal.pod.name
        actual = self.pods.get(name)
        if removal.drain and (self.running[name] or name not in self.idle_since):
            self.memory.of(name).drain_refused = self.now
            return
        if removal.only_if_unchanged and (not actual or actual.version != removal.pod.version):
            return
        self.cache.deleted(name, self.now + 30, forced=removal.grace_seconds == 0)
        if name == self.memory.head_name:
            self.memory.head_name = None
        if actual:
            busy = sum(self.running.values()) if actual.is_head else self.running[name]
            self.removed.append((removal, busy if name in self.idle_since else 0))
            # As in Kubernetes, a second deletion does not put the deadline off.
            self.change(name, deadline=actual.deadline or self.now + 30)
            self._leave_ray(name)

    def _leave_ray(self, name):
        if name in self.idle_since and self.pods[name].is_head:
            self.idle_since.clear()
            self.running.clear()
            self.waiting = 0
        self.idle_since.pop(name, None)
        self.waiting += self.running.pop(name, 0)
