"""A head that keeps its state on a claim, beside KubeRay with its RocksDB."""

import contextlib
import json
import time

from rayhelm.api.merge import Json, overlay
from rayhelm.api.template import literal_env
from rayhelm.manifests.gcs_volume import QUICK_RECONNECT
from rayhelm_ci.bench.operator import peer
from rayhelm_ci.bench.operator.contenders import CLUSTER, Contender, Ours
from rayhelm_ci.bench.operator.lab import Lab, in_turn, wait_until
from rayhelm_ci.common import ScriptError, run
from rayhelm_ci.disks import disks


class OursWithVolume(Ours):
    def _values(self) -> Json:
        volume = {"storageClassName": self.namespace}
        own = {"faultTolerance": {"volume": volume}, "podTypes": {"worker": {"minWorkers": 1}}}
        return overlay(super()._values(), own)


class PeerWithRocksDb(peer.Peer):
    def install(self) -> None:
        """Its cluster chart knows only Redis."""
        source = self.lab.peer
        assert source
        gates = [{"name": "GCSFaultToleranceEmbeddedStorage", "enabled": True}]
        values = peer.operator_values(source) | {"featureGates": gates}
        values["singleNamespaceInstall"] = True
        self.helm("install", "operator", source.charts / peer.OPERATOR_CHART, values)

        def group(*, is_head: bool) -> Json:
            ray = peer.ray_container(source, is_head=is_head)
            ray |= {"name": self.ray_container, "image": self.lab.ray_image}
            if source.is_tuned and not is_head:
                ray["env"] = [*ray["env"], *literal_env(QUICK_RECONNECT)]
            spec = {"containers": [ray], "tolerations": peer.tolerations(source)}
            return {
                "rayStartParams": {"num-cpus": str(int(not is_head))},
                "template": {"spec": spec},
            }

        workers = {"groupName": "worker", "replicas": 1, "minReplicas": 1, "maxReplicas": 1}
        storage = {"storageClassName": self.namespace}
        spec = {
            "rayVersion": peer.ray_version(self.lab.ray_image),
            "enableInTreeAutoscaling": True,
            "autoscalerOptions": peer.autoscaler_options(source),
            "gcsFaultToleranceOptions": {"backend": "rocksdb", "storage": storage},
            "headGroupSpec": group(is_head=True),
            "workerGroupSpecs": [workers | group(is_head=False)],
        }
        kind = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": CLUSTER}}
        kubectl = ("kubectl", "--namespace", self.namespace)
        run(*kubectl, "create", "--filename=-", input=json.dumps(kind | {"spec": spec}))


def volume(lab: Lab) -> None:
    """A killed head with its state on a claim: until a detached actor, and then a task, answers."""
    rivals: list[Contender] = [OursWithVolume(lab), *([PeerWithRocksDb(lab)] if lab.peer else [])]
    with contextlib.ExitStack() as stack:
        for each in rivals:
            stack.enter_context(each)
            stack.enter_context(disks(each.namespace, lab.ray_image))
            each.install()
            each.connect().call("count")
        for repeat in lab.repeats():
            for each in in_turn(rivals, repeat):
                _recover(each, count=repeat + 2)


def _recover(contender: Contender, count: int) -> None:
    began = time.time()
    contender.kill_head()
    driver = contender.connect()
    answer = driver.call("count")
    if answer["count"] != count:
        raise ScriptError(f"{contender.name}'s actor has lost its state.")
    finished = driver.call("first_result")["finished"]
    contender.lab.record("volume-actor", contender.name, answer["finished"] - began)
    contender.lab.record("volume-task", contender.name, finished - began)
    # So that the next kill, of either side, finds this one at rest.
    wait_until(lambda: contender.head().is_ready, f"{contender.name}'s head to be ready")
    wait_until(lambda: driver.call("live_workers")["count"] == 1, "Ray to forget the old head")
    driver.close()
