"""The floor at scale: threads that only create and delete the operator's worker pod."""

import json
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from kubernetes.client.rest import RESTClientObject

from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.clients.kube import PODS, Kube
from rayhelm.manifests import HeadLink, Owner, ray_pod
from rayhelm_ci.bench.operator.fleet import cluster_spec
from rayhelm_ci.bench.operator.pod_log import PodLog
from rayhelm_ci.bench.operator.stand_in_gcs import ADDRESS, Ports
from rayhelm_ci.bench.operator.stand_in_kubelet import WORKER_TYPE
from rayhelm_ci.common import ScriptError

_THREADS = 16
_CLUSTER = "bare"


class BareLoop:
    """Each method returns the seconds until the watch has shown all of its work."""

    def __init__(self, kube: Kube, namespace: str, log: PodLog) -> None:
        spec = ClusterSpec.model_validate(cluster_spec(Ports(6379, 8265), 1))
        cluster = resolve(_CLUSTER, spec)
        link = HeadLink(uuid.uuid4().hex, ADDRESS)
        pod = ray_pod(cluster, cluster.workers[WORKER_TYPE], Owner(_CLUSTER, namespace), link)
        self._body = json.dumps(pod).encode()
        self._url = kube.transport.host + PODS.path(namespace)
        self._headers = kube.transport.headers() | {"Content-Type": "application/json"}
        self._pool = RESTClientObject(kube.transport.credentials.configuration).pool_manager
        self._log = log

    def create(self, count: int) -> float:
        return self._timed([("POST", self._url, self._body)] * count, workers=count)

    def delete(self) -> float:
        names = list(self._log.workers[_CLUSTER])
        return self._timed([("DELETE", f"{self._url}/{name}", None) for name in names], workers=0)

    def _timed(self, calls: Sequence[tuple[str, str, bytes | None]], workers: int) -> float:
        def send(call: tuple[str, str, bytes | None]) -> None:
            method, url, body = call
            response = self._pool.urlopen(method, url, body=body, headers=self._headers, timeout=60)
            if response.status >= 300:
                raise ScriptError(f"{method} {url} failed: {response.data.decode()}")

        began = time.monotonic()
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(send, calls))
        self._log.wait_for_workers(_CLUSTER, workers)
        return time.monotonic() - began
