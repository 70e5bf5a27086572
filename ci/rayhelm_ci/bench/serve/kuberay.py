"""KubeRay serves the application as a RayService. Tuned, it has all that guards a request."""

import json

from rayhelm.clients.kube import PODS, Json
from rayhelm_ci import image
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import CLUSTER
from rayhelm_ci.bench.operator.figures import PEER
from rayhelm_ci.bench.operator.lab import Lab, PeerSource
from rayhelm_ci.bench.serve import load
from rayhelm_ci.bench.serve.server import DRAIN_SECONDS, MOST_WORKERS, Server

_GRACE_SECONDS = 300
# As often and as patient as ours. A stricter one takes a busy proxy out of the Service.
_PROXY_PROBE = {
    "httpGet": {"path": "/-/healthz", "port": 8000},
    **{"periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": 5},
}


class KubeRay(Server):
    operator_selector = peer.OPERATOR_SELECTOR

    def __init__(self, lab: Lab, source: PeerSource) -> None:
        super().__init__(lab)
        self.name = f"{PEER} {'tuned' if source.is_tuned else 'defaults'}"
        self._source = source
        self._fault_tolerance: Json = {}

    def install(self) -> None:
        values: Json = peer.operator_values(self._source) | {"singleNamespaceInstall": True}
        if self._source.is_tuned:
            values["env"].append({"name": "ENABLE_GCS_FT_REDIS_CLEANUP", "value": "false"})
            self._fault_tolerance = {"gcsFaultToleranceOptions": {"redisAddress": self._redis()}}
        self.helm("install", "operator", self._source.charts / peer.OPERATOR_CHART, values)
        # While the operator is still there to lift its finalizers.
        kinds = "rayservices.ray.io,rayclusters.ray.io"
        self._stack.callback(self.kubectl, "delete", kinds, "--all")
        self._apply()

    def _redis(self) -> str:
        spec = {"containers": [{"name": "redis", "image": image.ensure("redis")}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "redis"}, "spec": spec}
        self.lab.kube.create(PODS, self._here(pod))
        address = self.log.wait_for(lambda: (x := self.log.pods.get("redis")) and x.ip, "Redis")
        return f"{address}:6379"

    def _apply(self) -> None:
        wish, surge = self.wish, {"max_surge_percent": 100} if self._source.is_tuned else {}
        config = load.config(wish.greeting, wish.import_path, num_replicas=wish.replicas, **surge)
        workers = {
            "groupName": "worker",
            **{"minReplicas": 0, "maxReplicas": MOST_WORKERS},
            "rayStartParams": {"num-cpus": "1"},
            "template": self._pod(is_head=False),
        }
        cluster = {
            "rayVersion": peer.ray_version(self.lab.ray_image),
            "enableInTreeAutoscaling": True,
            "autoscalerOptions": peer.autoscaler_options(self._source),
            "headGroupSpec": {
                "rayStartParams": {"num-cpus": "0"},
                "template": self._pod(is_head=True),
            },
            "workerGroupSpecs": [workers],
            **self._fault_tolerance,
        }
        spec = {
            "serveConfigV2": json.dumps(config),
            "rayClusterConfig": cluster,
            "rayClusterDeletionDelaySeconds": DRAIN_SECONDS,
            # A lone replica needs the head's proxy while it moves to another worker.
            "excludeHeadPodFromServeSvc": self._source.is_tuned and wish.replicas > 1,
        }
        head = {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": CLUSTER}}
        self.kubectl("apply", "--filename=-", manifest=head | {"spec": spec})

    def _pod(self, *, is_head: bool) -> Json:
        ray = peer.ray_container(self._source, is_head=is_head)
        ray |= {"name": "ray", "image": self.wish.image, "volumeMounts": [load.CODE_MOUNT]}
        ray["env"] = [*ray["env"], load.CODE_PATH]
        spec: Json = {"containers": [ray], "volumes": [load.CODE_VOLUME]}
        spec["tolerations"] = peer.tolerations(self._source)
        if self._source.is_tuned and not is_head:
            ray["readinessProbe"] = _PROXY_PROBE
            ray["env"].append({"name": "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "value": "60"})
            spec["terminationGracePeriodSeconds"] = _GRACE_SECONDS
        return {"spec": spec}
