"""A STAND-IN for the kubelet. It runs nothing: it calls a head ready, and a worker joined."""

from concurrent.futures import Executor
from datetime import UTC, datetime

from rayhelm.api import labels
from rayhelm.api.model import DEFAULT_HEAD_TYPE
from rayhelm.clients.kube import PODS, Kube
from rayhelm.clients.kube.errors import Action
from rayhelm_ci.bench.operator.pod_log import Pod
from rayhelm_ci.bench.operator.stand_in_gcs import ADDRESS, Head
from rayhelm_ci.bench.operator.stand_in_waker import Wakers

WORKER_TYPE = "worker"
# No scheduler has this name, so these pods get no node and no real kubelet sees them.
NEVER_SCHEDULED = {"podConfig": {"spec": {"schedulerName": "bench-stand-in"}}}


class Kubelet:
    def __init__(
        self, kube: Kube, heads: dict[str, Head], pool: Executor, wakers: Wakers | None = None
    ) -> None:
        self._kube, self._heads, self._pool, self._wakers = kube, heads, pool, wakers

    def on_change(self, pod: Pod, exists: bool) -> None:
        if exists and pod.role == labels.WAKER:
            self._pool.submit(self._mark_ready, pod)
        elif exists and (head := self._heads.get(pod.cluster)):
            is_head = pod.role == labels.HEAD
            head.join(pod.name, DEFAULT_HEAD_TYPE if is_head else WORKER_TYPE, is_head=is_head)
            if is_head:
                self._pool.submit(self._mark_ready, pod)

    def _mark_ready(self, pod: Pod) -> None:
        is_waker = pod.role == labels.WAKER
        address = self._wakers.start(pod.cluster) if self._wakers and is_waker else ADDRESS
        container = {
            "name": labels.WAKER if is_waker else labels.RAY_CONTAINER,
            "image": "stand-in",
            "imageID": "",
            "restartCount": 0,
            "ready": True,
            "started": True,
            "state": {"running": {"startedAt": datetime.now(UTC).isoformat()}},
        }
        self._kube.transport.send(
            Action("patch", "pods/status", pod.namespace),
            PODS.path(pod.namespace, pod.name) + "/status",
            body={
                # Out of its Service, whose controllers would retry a loopback address for ever.
                "metadata": {"labels": {labels.COMPONENT: None}},
                "status": {
                    "phase": "Running",
                    "podIP": address,
                    "podIPs": [{"ip": address}],
                    "conditions": [{"type": "Ready", "status": "True"}],
                    "containerStatuses": [container],
                },
            },
            content_type="application/merge-patch+json",
        )
