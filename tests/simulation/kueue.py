"""A STAND-IN for Kueue. Less kind than the real one, it frees no group that it did not admit."""

import math

from rayhelm.api import kueue
from simulation.api_server import with_metadata


class Kueue:
    def __init__(self, world):
        self.world = world
        self.quota = math.inf
        """In pods, for all queues together."""
        self.default_queue = None
        """It takes every pod that names none."""
        self._units = {}
        """The pods of each group, or one pod, in the order of their arrival."""
        self._admitted = set()
        self._is_running = False

    def mutate(self, manifest):
        """As its webhook does."""
        own = {kueue.QUEUE: self.default_queue} | manifest["metadata"]["labels"]
        if own[kueue.QUEUE] is None:
            return manifest
        manifest = with_metadata(manifest, labels=own)
        spec = {**manifest["spec"], "schedulingGates": [{"name": kueue.GATE}]}
        return {**with_metadata(manifest, finalizers=[kueue.FINALIZER]), "spec": spec}

    def enqueue(self, pod):
        self._units.setdefault(pod.labels.get(kueue.GROUP, pod.name), []).append(pod)
        if not self._is_running:
            self._is_running = True
            self.world.later(0.3, self._run)

    def preempt(self, pod):
        for each in self._units[pod.labels.get(kueue.GROUP, pod.name)]:
            if not each.is_gone and not each.deadline:
                each.is_harmed = True
                self.world.kubelet.mark(each, {"type": kueue.EVICTION, "message": "for another"})
                self.world.api.delete("pods", each.namespace, each.name)

    def _run(self):
        for name, pods in list(self._units.items()):
            is_group = kueue.GROUP in pods[0].labels
            if all(pod.is_gone for pod in pods):
                is_retriable = pods[0].notes.get(kueue.RETRIABLE) != "false"
                if not is_group or (name in self._admitted and not is_retriable):
                    for pod in pods:
                        self.world.api.lift_finalizers(pod.namespace, pod.name)
                self._admitted.discard(name)
                del self._units[name]
            elif name not in self._admitted and all(not pod.is_gone for pod in pods):
                used = sum(len(self._units[each]) for each in self._admitted)
                is_whole = len(pods) == int(pods[0].notes.get(kueue.GROUP_SIZE, 1))
                if is_whole and used + len(pods) <= self.quota:
                    self._admitted.add(name)
                    for pod in pods:
                        self.world.kubelet.ungate(pod)
        self._is_running = bool(self._units)
        if self._is_running:
            self.world.later(0.7, self._run)
