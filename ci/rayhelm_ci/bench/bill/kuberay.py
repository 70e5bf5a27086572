"""KubeRay hosts the work, as a RayCluster with the autoscaler v2."""

import json

from rayhelm.clients.kube import Json
from rayhelm_ci.bench.bill import menu
from rayhelm_ci.bench.bill.host import Host
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import CLUSTER
from rayhelm_ci.bench.operator.figures import PEER
from rayhelm_ci.bench.operator.lab import Lab, PeerSource


class KubeRay(Host):
    head_service = f"{CLUSTER}-head-svc"

    def __init__(self, lab: Lab, source: PeerSource) -> None:
        super().__init__(lab)
        self.name = PEER
        self._source = source

    def install(self) -> None:
        values = peer.operator_values(self._source) | {"singleNamespaceInstall": True}
        self.helm("install", "operator", self._source.charts / peer.OPERATOR_CHART, values)
        self._stack.callback(self.kubectl, "delete", "rayclusters.ray.io", "--all")
        scaling = {"version": "v2", "idleTimeoutSeconds": menu.IDLE_SECONDS}
        options = peer.autoscaler_options(self._source) | scaling
        if self.has_defaults:
            options = {key: value for key, value in options.items() if key not in scaling}
        spec = {
            "rayVersion": peer.ray_version(self.lab.ray_image),
            "enableInTreeAutoscaling": True,
            "autoscalerOptions": options,
            "headGroupSpec": self._group({"num-cpus": 0}, is_head=True),
            "workerGroupSpecs": [self._workers(*each) for each in menu.WORKERS.items()],
        }
        head = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": CLUSTER}}
        self.kubectl("apply", "--filename=-", text=json.dumps(head | {"spec": spec}))

    def _workers(self, name: str, kind: menu.PodType) -> Json:
        flags = {"num-cpus": kind.cpus, "num-gpus": kind.gpus, "memory": kind.gib * menu.GIB}
        counts = {"replicas": 0, "minReplicas": 0, "maxReplicas": kind.most}
        return {"groupName": name, **counts, **self._group(flags, is_head=False)}

    def _group(self, flags: dict[str, int], *, is_head: bool) -> Json:
        ray = peer.ray_container(self._source, is_head=is_head)
        ray |= {"name": self.ray_container, "image": self.lab.ray_image}
        short = {"terminationGracePeriodSeconds": menu.WORKER_GRACE_SECONDS}
        grace = {} if is_head or self.has_defaults else short
        return {
            "rayStartParams": {flag: str(amount) for flag, amount in flags.items()},
            "template": {"spec": {"containers": [ray], **grace}},
        }
