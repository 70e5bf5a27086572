"""One RayService as its user sees it, and what its clients would meet."""

import json
import math
import random

from rayhelm.api import labels
from rayhelm.api.service_status import ServiceStatus
from simulation.api_server import owner_of, with_metadata
from simulation.serve import FAILING_IMAGE, TICK_SECONDS

# A client keeps a connection for as long as the proxies' hook lets it.
_KEPT_SECONDS = 6


def config(import_path="v1:Model", replicas=1, deployment=None, **more):
    """`deployment` holds options in place of the count."""
    from_zero = {"autoscaling_config": {"min_replicas": 0, "max_replicas": 1}}
    count = {"num_replicas": replicas} if replicas else from_zero
    options = count if deployment is None else deployment
    deployments = [{"name": import_path.partition(":")[2], **options}]
    application = {"name": "app", "import_path": import_path, "deployments": deployments}
    return {"applications": [application], **more}


def serving(world, replicas=1, serve=None, **spec):
    world.start_operator(ray_services=True)
    serve = {"config": config(replicas=replicas), "deadlineMinutes": 2, **(serve or {})}
    service = Service(world, serve=serve, **spec).wait_settled()
    world.run(10)
    service.forget_extremes()
    return service


class Service:
    """From the first answer on, a request that would fail breaks a rule."""

    def __init__(self, world, name="api", namespace="team", **spec):
        self.world, self.name, self.namespace = world, name, namespace
        self.spec = {"image": "ray:1", "podTypes": [{"name": "cpu", "maxWorkers": 8}], **spec}
        self.spec["serve"] = {"config": config(), "drainSeconds": 10, **spec.get("serve", {})}
        metadata = {"namespace": namespace, "name": name}
        manifest = {"apiVersion": labels.API_VERSION, "kind": "RayService", "metadata": metadata}
        made = world.api.create("rayservices", manifest | {"spec": self.spec})
        self.uid = made["metadata"]["uid"]
        self.is_watched = False
        self.is_excused = False
        """Something has happened through which no operator could keep every request."""
        self.most_workers, self.fewest_replicas = 0, math.inf
        self.requests_a_second = 0
        self.error_rates = {FAILING_IMAGE: 0.5}
        """By image."""
        self._clients = random.Random(self.uid)
        self._connections = {}
        self._sample()

    def __repr__(self):
        return f"{self.name}: {self.pods}, {self.resource and self.resource.get('status')}"

    @property
    def resource(self):
        return self.world.api.get("rayservices", self.namespace, self.name)

    @property
    def status(self):
        return ServiceStatus.model_validate(self.resource.get("status", {}))

    @property
    def clusters(self):
        stored = (x for x in self.world.api.list("rayclusters") if owner_of(x) == self.uid)
        return [self.world.clusters[each["metadata"]["uid"]] for each in stored]

    @property
    def cluster(self):
        [only] = self.clusters
        return only

    @property
    def pods(self):
        return [x for x in self.world.kubelet.pods() if x.notes.get(labels.SERVICE_UID) == self.uid]

    @property
    def workers(self):
        return [pod for pod in self.pods if not pod.is_head]

    def owned(self, plural, suffix):
        return self.world.api.get(plural, self.namespace, f"{self.name}-{suffix}")

    def endpoints(self):
        """As kube-proxy has them: pods that are ending count only while there is no other."""
        ready = [
            pod
            for pod in self.pods
            if pod.is_running and pod.is_ready and pod.has_proxy_port
            if not pod.is_unheard and self._is_selected(pod)
        ]
        return [pod for pod in ready if not pod.deadline] or ready

    def answers(self):
        """The images and the code that requests would reach."""
        serves = {pod.node.session.serve for pod in self.endpoints()}
        return {(x.node.pod.image, x.code) for serve in serves for x in serve.running()}

    def texts(self):
        """Those of the module `v1` in the pods that requests would reach."""
        return {pod.files.get("app/v1.py") for pod in self.endpoints()}

    def is_reached(self, pod):
        return self.world.now - self._connections.get(pod, 0) < _KEPT_SECONDS

    def may_need(self, head):
        """Whether it stands in the Service, or its workers cannot do without it."""
        serve = head.node and head.node.session.serve
        is_covered = serve and any(serve.is_healthy(x.node.pod) for x in serve.running())
        has_ready = any(pod.owner == head.owner and not pod.is_head for pod in self.endpoints())
        return self._is_selected(head) or not (is_covered and has_ready)

    def selected(self):
        """The cluster behind the head Service."""
        component = self.owned("services", "ray-head")["spec"]["selector"][labels.COMPONENT]
        return next(x for x in self.clusters if labels.head_service_name(x.name) == component)

    def change_token(self):
        for cluster in self.clusters:
            cluster.token_changed = self.world.now
        self.world.api.put(
            "secrets", {**self.owned("secrets", "ray-token"), "data": {"token": "bmV3"}}
        )

    def is_held(self, percent):
        status = self.status
        is_current = status.observed_generation == self.resource["metadata"]["generation"]
        rollout = status.serve.rollout
        return bool(is_current and rollout and rollout.is_held and rollout.percent == percent)

    def wait_held(self, percent, seconds=600):
        """Returns the canary's cluster."""
        self.world.until(lambda: self.is_held(percent), seconds, step=1, about=self)
        return next(x for x in self.clusters if x.name == self.status.serve.rollout.cluster)

    def images(self):
        """Of the pods that take requests."""
        return sorted(pod.image for pod in self.endpoints())

    def promote(self, cluster):
        """As `rayhelm promote` does."""
        mark = {labels.PROMOTED: record_of(cluster)["canary"]}
        notes = cluster.resource["metadata"]["annotations"] | mark
        self.world.api.put("rayclusters", with_metadata(cluster.resource, annotations=notes))

    def holds(self):
        return [each.type for each in self.status.conditions if each.status == "True"]

    def edit(self, serve=None, **keys):
        spec = {k: v for k, v in (self.spec | keys).items() if v is not None}
        spec["serve"] = spec["serve"] | (serve or {})
        if spec != self.spec:
            self.spec, generation = spec, self.resource["metadata"]["generation"] + 1
            changed = with_metadata(self.resource, generation=generation)
            self.world.api.put("rayservices", {**changed, "spec": spec})

    def is_settled(self):
        status = self.status
        is_current = status.observed_generation == self.resource["metadata"]["generation"]
        if not is_current or status.serve.rollout or len(self.clusters) != 1:
            return False
        is_alone = all(pod.owner == self.cluster.uid and pod.is_live for pod in self.pods)
        is_told = self.cluster.head and status.head.pod == self.cluster.head.name
        return is_alone and is_told and status.phase == "Running" and bool(self.endpoints())

    def wait_settled(self, seconds=600):
        self.world.until(self.is_settled, seconds, step=1, about=self)
        return self

    def forget_extremes(self):
        self.most_workers, self.fewest_replicas = 0, math.inf

    def delete(self):
        self.world.api.delete("rayservices", self.namespace, self.name)

    def _is_selected(self, pod):
        stored = self.world.api.get("pods", pod.namespace, pod.name)
        return stored["metadata"]["labels"].get(labels.SERVES) == self.name

    def _send_requests(self, endpoints):
        """With dice of their own, so that they change no seed's story."""
        dice = self._clients
        for _ in range(int(self.requests_a_second * TICK_SECONDS + dice.random()) * any(endpoints)):
            pod = dice.choice(endpoints)
            if serve := pod.node.session.serve:
                serve.count(pod, dice.random() < self.error_rates.get(pod.image, 0))

    def _sample(self):
        if not self.resource:
            return
        now, endpoints = self.world.now, self.endpoints()
        self.is_watched = (self.is_watched or bool(endpoints)) and not self.spec.get("suspend")
        self._connections |= dict.fromkeys(endpoints, now)
        reached = [pod for pod, last in self._connections.items() if now - last < _KEPT_SECONDS]
        if self.is_watched and not self.is_excused:
            if not endpoints:
                self.world.checks.broken(f"no pod stands in the Service of {self}")
            for pod in reached:
                if not (pod.node.session.serve and pod.node.session.serve.answers(pod)):
                    self.world.checks.broken(f"a request to {pod} would fail: {self}")
            serves = {pod.node.session.serve for pod in endpoints} - {None}
            replicas = sum(len(serve.running()) for serve in serves)
            self.fewest_replicas = min(self.fewest_replicas, replicas)
        self._send_requests(endpoints)
        self.most_workers = max(self.most_workers, len(self.workers))
        self.world.later(TICK_SECONDS, self._sample)


def record_of(cluster):
    return json.loads(cluster.resource["metadata"]["annotations"][labels.RECORD])


def put_code(world, text):
    """The ConfigMap `code`, as its owner edits it."""
    stored = world.api.get("configmaps", "team", "code")
    data = {"data": {"v1.py": text}}
    if stored:
        world.api.put("configmaps", stored | data)
    else:
        world.api.create("configmaps", {"metadata": {"namespace": "team", "name": "code"}} | data)
