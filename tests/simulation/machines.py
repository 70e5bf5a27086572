"""STAND-INS for Kubernetes' nodes, its node controller, and Karpenter."""

import math

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.in_pod.supervisor.plan import CUT_OFF

# From the last heartbeat, which comes every 10 s, and looked at every 5 s.
_GRACE_SECONDS = 40, 55
# Ray's own health checks, measured on a link that swallows packets.
_RAY_NOTICES_SECONDS = 120
# The latest at which the supervisor's fence acts.
_FENCE_SECONDS = 28
_UNREACHABLE = "node.kubernetes.io/unreachable"


class Machine:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.pods = []
        """All that may have a process here, also those that Kubernetes has forgotten."""
        self.is_on = self.is_connected = self.is_heard = True
        self.is_marked = self.is_cordoned = False
        self._outage = 0

    def __repr__(self):
        return self.name

    @property
    def takes_pods(self):
        return not (self.is_marked or self.is_cordoned)

    @property
    def present(self):
        return [pod for pod in self.pods if not pod.is_gone]

    def take(self, pod):
        self.pods = [*(each for each in self.pods if not (each.is_gone and each.has_stopped)), pod]
        if not self.is_heard:
            pod.is_silent = pod.is_harmed = True

    def silence_kubelet(self):
        """Its pods go on working, and can be reached."""
        self.is_heard, self._outage = False, self._outage + 1
        for pod in self.pods:
            pod.is_silent = True
        self._during_outage(self.world.random.uniform(*_GRACE_SECONDS), self._mark)

    def cut_off(self):
        if self.is_heard:
            self.silence_kubelet()
        self.is_connected = False
        for pod in self.pods:
            pod.is_harmed = True
            self.world.ray.freeze(pod)
            if not pod.is_head:
                self._during_outage(_RAY_NOTICES_SECONDS, self.world.ray.leave, pod)
        self._during_outage(_FENCE_SECONDS, self._fence)

    def power_off(self):
        self.cut_off()
        self.is_on = False
        for job in self._jobs():
            job.ended = self.world.now

    def come_back(self):
        was_on, self._outage = self.is_on, self._outage + 1
        self.is_on = self.is_connected = self.is_heard = True
        self.is_marked = False
        for pod in self.pods:
            self.world.kubelet.hear_again(pod, has_rebooted=not was_on)

    def drain(self):
        """As kubectl does it, or any spot handler but Karpenter."""
        self.is_cordoned = True
        for pod in self.present:
            self._evict(pod, "EvictionByEvictionAPI")

    def get_notice(self):
        """Karpenter's drain, which passes over a pod that is not to be disrupted."""
        self.is_cordoned = True
        for pod in self.present:
            if not self._has(pod, labels.NO_DISRUPTION, "true"):
                self._evict(pod, "EvictionByEvictionAPI")

    @property
    def may_be_consolidated(self):
        live = (pod for pod in self.present if pod.is_live)
        return not any(self._has(pod, labels.NO_DISRUPTION, "true") for pod in live)

    @property
    def may_be_scaled_down(self):
        """By the Cluster Autoscaler, to which a RayCluster is no controller."""
        live = (pod for pod in self.present if pod.is_live)
        return all(self._has(pod, labels.EVICTABLE, "true") for pod in live)

    def _has(self, pod, key, value):
        return pod.stored["metadata"]["annotations"].get(key) == value

    def _jobs(self):
        return [x for x in self.world.jobs.all if x.is_running and x.node.pod.machine is self]

    def _during_outage(self, seconds, call, *arguments):
        outage = self._outage
        self.world.later(seconds, lambda: outage == self._outage and call(*arguments))

    def _mark(self):
        self.is_marked = True
        for pod in self.present:
            self.world.kubelet.take_back_readiness(pod)
        self._evict_the_intolerant(self.world.now)

    def _evict_the_intolerant(self, marked):
        for pod in self.present:
            if self.world.now - marked >= _toleration_of(pod):
                self._evict(pod, "DeletionByTaintManager")
        self._during_outage(5, self._evict_the_intolerant, marked)

    def _evict(self, pod, reason):
        if not (pod.is_gone or pod.deadline):
            pod.is_harmed = True
            self.world.kubelet.mark(pod, {"type": "DisruptionTarget", "reason": reason})
            self.world.api.delete("pods", pod.namespace, pod.name)

    def _fence(self):
        for job in self._jobs():
            if _ends_whole(job.node.pod) or marks.HAS_RETRIES in job.record.metadata:
                self.world.jobs.kill(job, f"Its last lines: rayhelm: {CUT_OFF}")
        for pod in self.pods:
            pod.is_fenced = _ends_whole(pod)


def _ends_whole(pod):
    return pod.is_head and (pod.keeps_state or labels.SERVICE in pod.labels)


def _toleration_of(pod):
    own = (x for x in pod.stored["spec"]["tolerations"] if x.get("key") == _UNREACHABLE)
    return next(own).get("tolerationSeconds", math.inf)


def choose(machines, pod):
    """The scheduler likes the emptiest, unless the pod would rather avoid it."""
    if name := pod.spec.get("nodeName"):
        return next(each for each in machines if each.name == name)

    def dislike(machine):
        avoids = labels.LOST in str(pod.spec.get("affinity"))
        has_lost = any(labels.LOST in x.stored["metadata"]["labels"] for x in machine.present)
        return avoids and has_lost, len(machine.present)

    return min((each for each in machines if each.takes_pods), key=dislike, default=None)
