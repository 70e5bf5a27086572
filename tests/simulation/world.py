"""Puts the stand-ins and the operators together, and is what a test or a seed drives."""

import logging
import random

from rayhelm.api import labels
from rayhelm.api.demand import Shape
from rayhelm.api.status import ClusterStatus
from rayhelm.operator.cluster.controller import Periods
from simulation.api_server import ApiServer, with_metadata
from simulation.checks import Checks
from simulation.kubelet import Kubelet
from simulation.kueue import Kueue
from simulation.loop import EPOCH, VirtualLoop
from simulation.process import Fate, Process
from simulation.ray import Ray, Task
from simulation.ray_jobs import RayJobs
from simulation.redis import Redis
from simulation.volumes import Volumes


class World:
    """Use it in a `with` block. `run` raises as soon as a rule of `checks` is broken."""

    def __init__(self, seed=0, periods=None):
        self.random, self.periods = random.Random(seed), periods or Periods()
        self.loop = VirtualLoop()
        self.api, self.kubelet, self.ray = ApiServer(self), Kubelet(self), Ray(self)
        self.kueue, self.checks = Kueue(self), Checks(self)
        self.redis, self.jobs = Redis(self), RayJobs(self)
        self.volumes = Volumes(self)
        self.clusters, self.processes = {}, []
        self.rules = []
        """Each takes a call to the API server, and returns its `Fate` or None."""
        self.gcs_delays = lambda: (0, 0)
        """How long a call to Ray takes there, and back."""
        self.unreachable_heads = set()
        self.is_out_of_reach = lambda pod: False
        """For the operators alone."""
        self.has_karpenter = False
        self.raylets_are_unreachable = self.wakers_are_unreachable = False
        self.index = {}

    def __enter__(self):
        self._log = logging.getLogger("rayhelm")
        self._log.addHandler(self.checks.log_handler)
        self._log.propagate = False
        self.loop.set_exception_handler(lambda _, context: self.checks.broken(repr(context)))
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.crash()
        while any(process.tasks for process in self.processes):
            self.loop.run_for(0.01)
        self.loop.close()
        self._log.removeHandler(self.checks.log_handler)
        self._log.propagate = True

    @property
    def now(self):
        return EPOCH + self.loop.time()

    @property
    def operators(self):
        return [process for process in self.processes if not process.is_dead]

    def later(self, seconds, call, *arguments):
        self.loop.call_later(seconds, call, *arguments)

    def run(self, seconds):
        __tracebackhide__ = True
        self.loop.run_for(seconds)
        assert not self.checks.violations, self.checks.violations[0]

    def until(self, condition, seconds=60, step=0.25, about=None):
        """Run until it holds, and return what it gave."""
        __tracebackhide__ = True
        end = self.now + seconds
        while not (value := condition()):
            assert self.now < end, f"Waited {seconds} s in vain. {about or self.clusters}"
            self.run(step)
        return value

    def start_operator(
        self, identity="operator", scope=None, ray_services=False, shares=False, ray_runs=False
    ):
        """Those that share are replicas of one operator."""
        self.processes.append(Process(self, identity, scope, ray_services, shares, ray_runs))
        return self.processes[-1]

    def restart_operator(self):
        (old,) = self.operators
        old.crash()
        self.run(1)
        return self.start_operator(
            old.identity, ray_services=old.ray_services, ray_runs=bool(old.runs)
        )

    def add_cluster(self, name="demo", namespace="team", **spec):
        metadata = {"namespace": namespace, "name": name}
        manifest = {"apiVersion": labels.API_VERSION, "kind": labels.KIND, "metadata": metadata}
        return self.adopt(self.api.create("rayclusters", manifest | {"spec": spec}))

    def adopt(self, resource):
        cluster = Cluster(self, resource)
        self.clusters[cluster.uid] = cluster
        return cluster

    def running_cluster(self, *pod_types, **spec):
        """With an operator, if there is none yet."""
        if not self.operators:
            self.start_operator()
        return self.add_cluster(
            **{"image": "ray:1", "podTypes": list(pod_types), **spec}
        ).wait_running()

    def fail(self, verb, plural, **fate):
        """From now on, until `rules` is cleared."""
        self.rules.append(
            lambda call: Fate(**fate) if (call.verb, call.plural) == (verb, plural) else None
        )

    def refuse_token_copies(self):
        def rule(call):
            is_new_secret = (call.verb, call.plural) == ("create", "secrets")
            is_copy = is_new_secret and call.body["metadata"]["ownerReferences"][0]["kind"] == "Pod"
            return Fate(status=403, message="exceeded quota") if is_copy else None

        self.rules.append(rule)

    def leader(self, namespace="team", lease_name=labels.OPERATOR_LEASE):
        lease = self.api.get("leases", namespace, lease_name)
        return lease and lease["spec"]["holderIdentity"]


class Cluster:
    """One RayCluster, as its user sees it."""

    def __init__(self, world, resource):
        self.world, self.spec, metadata = world, resource["spec"], resource["metadata"]
        self.namespace, self.name, self.uid = (metadata[k] for k in ("namespace", "name", "uid"))
        self.history = [(world.now, self.spec)]
        self.token_changed = None

    def __repr__(self):
        return f"{self.name}: {self.pods}, {self.resource and self.resource.get('status')}"

    @property
    def resource(self):
        found = self.world.api.get("rayclusters", self.namespace, self.name)
        return found if found and found["metadata"]["uid"] == self.uid else None

    @property
    def status(self):
        return ClusterStatus.model_validate(self.resource.get("status", {}))

    @property
    def pods(self):
        return self.world.kubelet.pods(self.uid)

    @property
    def head(self):
        return next((pod for pod in self.pods if pod.is_head and pod.is_live), None)

    @property
    def session(self):
        """Ray's state, while a head serves it."""
        node = self.head and self.head.node
        return node.session if node and not node.is_dead else None

    def workers(self, type_name=None):
        workers = (pod for pod in self.pods if pod.role == labels.WORKER)
        return [pod for pod in workers if type_name in (None, pod.type_name)]

    def made(self, type_name=None, role=labels.WORKER):
        mine = (pod for pod in self.world.kubelet.history if pod.owner == self.uid)
        return [pod for pod in mine if pod.role == role and type_name in (None, pod.type_name)]

    def running(self):
        """The tasks that have a node."""
        return [task for pod in self.pods if pod.node for task in pod.node.tasks]

    def events(self, reason=None):
        mine = (each for each in self.world.api.events if each["involvedObject"]["uid"] == self.uid)
        return [each["message"] for each in mine if reason in (None, each["reason"])]

    def edit(self, **keys):
        """None removes a key."""
        spec = {key: value for key, value in (self.spec | keys).items() if value is not None}
        if self.note_spec(spec):
            changed = with_metadata(self.resource, generation=len(self.history))
            self.world.api.put("rayclusters", {**changed, "spec": spec})

    def note_spec(self, spec):
        is_new = spec != self.spec
        if is_new:
            self.spec = spec
            self.history.append((self.world.now, spec))
        return is_new

    def submit(self, count=1, resources=None, **options):
        shape = Shape.of(resources or {"CPU": 1})
        self.world.ray.submit(self.session, [Task(shape, **options) for _ in range(count)])

    def end_work(self):
        if self.session:
            self.world.ray.end_all_work(self.session)

    def delete_pod(self, pod):
        pod.is_harmed = True
        self.world.api.delete("pods", self.namespace, pod.name)

    def change_token(self):
        self.delete_secret()
        metadata = {"namespace": self.namespace, "name": labels.token_secret_name(self.name)}
        metadata["ownerReferences"] = [{"uid": self.uid}]
        token = f"{self.world.random.getrandbits(64):x}"
        self.world.api.create("secrets", {"metadata": metadata, "stringData": {"token": token}})

    def delete_secret(self):
        self.token_changed = self.token_changed or self.world.now
        if self.world.api.get("secrets", *(place := (self.namespace, f"{self.name}-ray-token"))):
            self.world.api.delete("secrets", *place)

    def delete(self):
        if self.resource:
            self.world.api.delete("rayclusters", self.namespace, self.name)

    def condition(self, kind):
        return next(each for each in self.status.conditions if each.type == kind)

    def wait_for_tasks(self, count, seconds=60):
        self.world.until(lambda: len(self.running()) == count, seconds)
        return self

    def wait_running(self, seconds=60):
        def is_running():
            status = self.status
            is_current = status.observed_generation == len(self.history)
            is_running = status.phase == "Running" and self.session
            return is_current and is_running and status.head.pod == self.head.name

        self.world.until(is_running, seconds)
        return self
