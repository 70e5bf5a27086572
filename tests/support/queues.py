"""The queue `research` of one namespace: a real Kueue's, or a stand-in's."""

import json
import threading
from contextlib import contextmanager

from rayhelm.api import kueue
from support.images import image
from support.pods import is_leaving, name_of
from support.shell import kubectl, run, wait_until

NAME = "research"
_API = "kueue.x-k8s.io/v1beta2"


class StandIn:
    """A STAND-IN for Kueue's gate and finalizer, on real pods.

    It has no webhook, so the values bring the gate. Less kind than Kueue, it never lifts its
    finalizer from the host of a group.
    """

    def __init__(self, namespace):
        self.pod_keys = {"podConfig": {"spec": {"schedulingGates": [{"name": kueue.GATE}]}}}
        self._namespace, self._quota = namespace, 0
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for pod in self._pods():
            self._patch(pod, {"metadata": {"finalizers": []}})

    def set_quota(self, pods):
        with self._lock:
            self._quota = pods

    @contextmanager
    def taken_by_a_rival(self):
        before = self._quota
        self.set_quota(0)
        condition = {"type": kueue.EVICTION, "status": "True", "message": "Preempted for a rival"}
        pods = self._pods()
        for pod in pods:
            self._patch(pod, {"status": {"conditions": [condition]}}, "strategic", "status")
        self._namespace.kubectl("delete", "pods", *map(name_of, pods), "--wait=false", check=False)
        yield
        self.set_quota(before)

    def _pods(self):
        return self._namespace.list("pods", f"{kueue.QUEUE}={NAME}")

    def _patch(self, pod, patch, kind="merge", subresource=""):
        flags = (f"--type={kind}", f"--subresource={subresource}", f"--patch={json.dumps(patch)}")
        self._namespace.kubectl("patch", "pod", name_of(pod), *flags, check=False)

    def _run(self):
        while not self._stop.wait(0.3):
            with self._lock:
                self._turn(self._pods())

    def _turn(self, pods):
        used = sum(not pod["spec"].get("schedulingGates") for pod in pods)
        waiting = {}
        for pod in pods:
            group = pod["metadata"]["labels"].get(kueue.GROUP)
            if is_leaving(pod):
                if not group:
                    self._patch(pod, {"metadata": {"finalizers": []}})
            elif not pod["metadata"].get("finalizers"):
                self._patch(pod, {"metadata": {"finalizers": [kueue.FINALIZER]}})
            elif pod["spec"].get("schedulingGates"):
                waiting.setdefault(group or name_of(pod), []).append(pod)
        for gang in waiting.values():
            size = int(gang[0]["metadata"]["annotations"].get(kueue.GROUP_SIZE, 1))
            if len(gang) == size <= self._quota - used:
                used += size
                for pod in gang:
                    self._patch(pod, {"spec": {"schedulingGates": []}})


class RealKueue:
    """Installs the Kueue that the user supplies, and removes it again."""

    def __init__(self, namespace, kueue_image, chart):
        self.pod_keys = {}
        self._namespace, self._image, self._chart = namespace, kueue_image, chart
        self._quota = 0

    def __enter__(self):
        repository, _, tag = self._image.rpartition(":")
        manager = {
            "image": {"repository": repository, "tag": tag, "pullPolicy": "Never"},
            "resources": {"requests": {"cpu": "20m"}},
        }
        values = json.dumps({"controllerManager": {"manager": manager}})
        self._helm(
            "install",
            "kueue",
            self._chart,
            "--create-namespace",
            "--values=-",
            "--wait",
            input=values,
        )
        self._apply("ResourceFlavor", "any")
        self._apply("WorkloadPriorityClass", "rival", value=100)
        self.set_quota(0)
        self._apply("LocalQueue", NAME, spec={"clusterQueue": "all"})
        return self

    def __exit__(self, *_):
        # Its finalizers would outlast it.
        self._namespace.kubectl("delete", "workloads,localqueues", "--all")
        kubectl("delete", "clusterqueues,resourceflavors", "--all")
        self._helm("uninstall", "kueue")

    def set_quota(self, pods):
        self._quota, amounts = pods, {"cpu": 100, "memory": "100Gi", "pods": pods}
        quotas = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
        flavors = [{"name": "any", "resources": quotas}]
        spec = {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": list(amounts), "flavors": flavors}],
        }
        self._apply("ClusterQueue", "all", spec=spec)

    @contextmanager
    def taken_by_a_rival(self):
        labels = {kueue.QUEUE: NAME, "kueue.x-k8s.io/priority-class": "rival"}
        self._namespace.start_pod("rival", image("ray"), labels=labels)
        yield
        self._namespace.kubectl("delete", "pod", "rival")

    def _helm(self, *arguments, **options):
        run("helm", "--namespace=kueue-system", *arguments, **options)

    def _apply(self, kind, name, **body):
        text = json.dumps({"apiVersion": _API, "kind": kind, "metadata": {"name": name}, **body})
        apply = ("apply", "--filename=-")
        wait_until(
            lambda: self._namespace.kubectl(*apply, input=text, check=False).returncode == 0,
            f"Kueue's webhook to take the {kind}",
        )
