"""A STAND-IN for Serve, and for the dashboard that leads to it.

Like the real one it keeps a proxy on the head and beside replicas, drains one for 30 s, and stops
a replica before it starts the next unless it is told to surge. Without its head it stands still.
"""

import math
from dataclasses import dataclass, field

from rayhelm.api import labels
from rayhelm.api.demand import Shape
from rayhelm.api.replicas import Replicas
from rayhelm.clients.dashboard.serve import (
    ServeApplication,
    ServeDeployment,
    ServeReplica,
    ServeState,
)
from rayhelm.clients.dashboard.tally import Tally
from simulation.ray import Task

OLD_IMAGE = "ray:old"
"""Its Serve cannot surge, and keeps no config's id."""
BROKEN_IMAGE = "ray:broken"
"""No application can be imported in it."""
FAILING_IMAGE = "ray:failing"
"""Its replicas are healthy, and fail every other request."""
UNCOUNTED_IMAGE = "ray:uncounted"
"""Its pods are older than the hook's counting."""
BROKEN_CODE = "import nothing"
CODE_THAT_SCALES = {"min_replicas": 1, "initial_replicas": None, "max_replicas": 6}
"""What the module `scaling` sets, unless a config replaces it."""
BAD_USER_CONFIG = {"threshold": "none"}
TICK_SECONDS = 0.5
_DOWNSCALE_SECONDS = 20
_PROXY_DRAIN_SECONDS, _PROBE_SECONDS, _START_SECONDS = 30, 4, 2


@dataclass(eq=False)
class Replica:
    code: str
    version: tuple
    task: Task
    node: object = None
    placed: float = math.inf


@dataclass
class Proxy:
    task: Task
    started: float
    draining_since: float | None = None
    tally: Tally = field(default_factory=Tally)


class Serve:
    """One application of one deployment, which is named after its module's attribute."""

    def __init__(self, world, session):
        self.world, self.session = world, session
        self.config, self.deployed, self.error = None, 0, ""
        self.code = self.version = self.name = None
        self.target = self.surge = self.configs_taken = 0
        self.replicas, self.proxies, self.jobs = [], {}, []
        self.is_old = session.head.image == OLD_IMAGE
        self.is_building = self.is_updating = False
        self.is_importing = False
        """Until new code has been imported, Serve names no deployment."""
        self.wakes = 0
        """How many replicas requests have asked for, where the minimum is zero."""
        self.autoscaling = self.settings = None
        self.load, self._needed_at = 0, 0
        """How many replicas its requests need. Serve is slow to add them, so a test does that."""
        self._tick()

    def running(self):
        return [each for each in self.replicas if self._runs(each)]

    def is_healthy(self, pod):
        proxy = self.proxies.get(pod.node)
        return bool(proxy and self._listens(proxy) and not proxy.draining_since and self.code)

    def answers(self, pod):
        """A request that finds no replica waits for one, which takes a controller."""
        proxy = self.proxies.get(pod.node)
        has_route = proxy and self._listens(proxy) and self.code and pod.is_running
        return bool(has_route and (self.running() or (self.session.head and not self.error)))

    def count(self, pod, has_failed):
        """One request through that pod's proxy, of about 100 ms."""
        if proxy := self.proxies.get(pod.node):
            proxy.tally = Tally.total([proxy.tally, Tally(errors=has_failed, latencies={27: 1})])

    def tally(self, pod, service_uid):
        proxy = self.proxies.get(pod.node)
        tells = pod.image != UNCOUNTED_IMAGE and service_uid == pod.notes[labels.SERVICE_UID]
        return proxy.tally if proxy and self._listens(proxy) and tells else None

    def put(self, config):
        self.config, self.deployed = config, self.world.now
        self.configs_taken += 1
        self.is_building = self.is_updating = True
        [application] = config["applications"]
        scales = any("autoscaling_config" in each for each in application.get("deployments", []))
        self.is_importing = self._version_of(application, scales) != self.version
        seconds = self.world.random.uniform(1.5 if self.is_importing else 0.2, 3)
        self.world.later(seconds, self._build, config)

    def shut_down(self):
        self.config = self.code = self.version = None
        self.target = 0

    def state(self):
        healthy = (node.pod for node, each in self.proxies.items() if self._listens(each))
        addresses = frozenset(x.ip for x in healthy if not self.proxies[x.node].draining_since)
        if self.config is None:
            return ServeState()
        replicas = tuple(
            ServeReplica(
                "RUNNING" if self._runs(x) else "STARTING", x.node.pod.ip if x.node else ""
            )
            for x in self.replicas
        )
        status = "DEPLOYING" if self.is_building or self.is_updating else "RUNNING"
        own = "UPDATING" if self.is_updating else "UPSCALING" if self.wakes else "HEALTHY"
        shutdown_seconds = (self.settings or {}).get("graceful_shutdown_timeout_s", 20)
        whole = Replicas.of({**(self.settings or {}), "autoscaling_config": self.autoscaling})
        options = not self.is_old, self.autoscaling, shutdown_seconds, whole
        deployment = ServeDeployment(own, self.target, replicas, "", *options)
        application = ServeApplication(
            "DEPLOY_FAILED" if self.error and not self.is_building else status,
            {self.name: deployment} if self.code and not self.is_importing else {},
            self.error,
            deployed=self.deployed,
        )
        config_id = None if self.is_old else self.config["config_id"]
        return ServeState({"app": application}, addresses, config_id)

    def _build(self, config):
        if config is not self.config or not self.session.head:
            return
        self.is_building, [application] = False, config["applications"]
        module, _, name = application["import_path"].partition(":")
        given = {each["name"]: each for each in application.get("deployments", [])}
        head = self.session.head
        has_folder = "working_dir" in application.get("runtime_env", {})
        is_unsound = has_folder and head.files.get(f"app/{module}.py", BROKEN_CODE) == BROKEN_CODE
        if module == "missing" or head.image == BROKEN_IMAGE or is_unsound:
            self.error = f"ModuleNotFoundError: No module named '{module}'"
        elif unknown := given.keys() - {name}:
            self.error = f"Deployment '{min(unknown)}' does not exist. Available: ['{name}']"
        else:
            self._apply(application, given.get(name, {}))

    def _apply(self, application, own):
        module, _, self.name = application["import_path"].partition(":")
        in_code = CODE_THAT_SCALES if module == "scaling" and "num_replicas" not in own else None
        given = own.get("autoscaling_config")
        self.autoscaling = {"min_replicas": 1, "max_replicas": 1} | given if given else in_code
        if self.autoscaling is None:
            self.target = self._share_of(own.get("num_replicas", 1))
        elif own != self.settings and self.autoscaling.get("initial_replicas") is not None:
            self.target = self.autoscaling["initial_replicas"]
        self.surge = 0 if self.is_old else own.get("max_surge_percent", 0)
        self.code, self.settings, self.error = application["import_path"], own, ""
        self.version, self.is_importing = self._version_of(application, bool(given)), False
        self._autoscale()
        if own.get("user_config") == BAD_USER_CONFIG:
            self.error = f"reconfigure failed with {self.session.head.token} in its environment"
            for replica in [each for each in self.replicas if each.version == self.version]:
                self._stop(replica)

    def _version_of(self, application, scales):
        """All that starts the replicas anew."""
        return application["import_path"], application.get("runtime_env"), scales

    def _share_of(self, count):
        share = self.config.get("target_capacity", 100)
        return max(1, math.floor(count * share / 100 + 0.5)) if count and share else 0

    def _autoscale(self):
        if not (self.autoscaling and self.config):
            return
        least, most = (self._share_of(self.autoscaling[f"{x}_replicas"]) for x in ("min", "max"))
        if self.target <= max(self.load, least):
            self._needed_at = self.world.now
        elif self.world.now - self._needed_at > _DOWNSCALE_SECONDS:
            self.target = self.load
        self.target = max(least, min(most, self.target))

    def _runs(self, replica):
        return self.world.now - replica.placed > _START_SECONDS and not replica.node.is_dead

    def _listens(self, proxy):
        return self.world.now - proxy.started > 1

    def _tick(self):
        nodes = [node for node in self.session.nodes.values() if not node.is_dead]
        self.proxies = {node: each for node, each in self.proxies.items() if not node.is_dead}
        if self.session.head:
            self._move_replicas(nodes)
            self._move_proxies(nodes)
        for node in nodes:
            self._probe(node.pod)
            if (
                node.pod.deadline
                and not node.pod.is_head
                and not (self.session.head and node.tasks)
            ):
                self.world.kubelet.remove(node.pod)
        if nodes:
            self.world.later(TICK_SECONDS, self._tick)

    def _move_replicas(self, nodes):
        for replica in list(self.replicas):
            if replica.node is None:
                replica.node = next((x for x in nodes if replica.task in x.tasks), None)
                replica.placed = self.world.now if replica.node else math.inf
            elif replica.node.is_dead:
                self._stop(replica)
        self._autoscale()
        target = max(self.target, self.wakes)
        moving = [x for x in self.replicas if x.node and x.node.is_draining]
        old = [x for x in self.replicas if x.version != self.version and x not in moving]
        current = [x for x in self.replicas if x not in (*moving, *old)]
        if old and not self.surge and all(map(self._runs, current)):
            self._stop(old.pop())
        room = target + math.ceil(target * self.surge / 100) - len(current) - len(old)
        can_start = (self.settings or {}).get("user_config") != BAD_USER_CONFIG
        for _ in range(min(target - len(current), room) * can_start):
            task = Task(Shape.of({"CPU": 1}), is_detached=True)
            self.replicas.append(Replica(self.code, self.version, task))
            self.world.ray.submit(self.session, [task])
        for replica in sorted(current, key=self._runs, reverse=True)[target:]:
            self._stop(replica)
        for replica in (*moving, *old):
            if not self._runs(replica) or len(self.running()) > target:
                self._stop(replica)
        if len(self.running()) == len(self.replicas) == target and not (old or self.is_building):
            self.is_updating = False

    def _stop(self, replica):
        self.replicas.remove(replica)
        self._release(replica.task)

    def _release(self, task):
        if task in self.session.waiting:
            self.session.waiting.remove(task)
        for node in self.session.nodes.values():
            self.world.ray.finish(node, task)

    def _move_proxies(self, nodes):
        hosts = {replica.node for replica in self.replicas}
        if self.config and self.config.get("proxy_location") == "HeadOnly":
            hosts = set()
        for node in nodes if self.config else ():
            proxy = self.proxies.get(node)
            if node.pod.is_head or (node in hosts and not node.is_draining):
                if proxy is None:
                    proxy = Proxy(Task(Shape.of({}), is_detached=True), self.world.now)
                    self.proxies[node] = proxy
                    node.tasks.append(proxy.task)
                proxy.draining_since = None
            elif proxy:
                proxy.draining_since = proxy.draining_since or self.world.now
                if self.world.now - proxy.draining_since > _PROXY_DRAIN_SECONDS:
                    self._release(self.proxies.pop(node).task)

    def _probe(self, pod):
        if not pod.has_proxy_probe:
            return
        is_labelled = (
            labels.SERVES
            in self.world.api.get("pods", pod.namespace, pod.name)["metadata"]["labels"]
        )
        is_excused = "exec" in pod.probe and not is_labelled
        if is_excused or (self.is_healthy(pod) and (pod.is_ready or self.running())):
            pod.answered = self.world.now
        self.world.kubelet.set_ready(pod, self.world.now - pod.answered < _PROBE_SECONDS)


def serve_of(world, session):
    session.serve = session.serve or Serve(world, session)
    return session.serve
