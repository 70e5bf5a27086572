"""A namespace for each team, two replicas, and many sleeping clusters, on the stand-ins."""

import contextlib
import json
import random
import resource
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from rayhelm.api import labels
from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.clients.kube import PODS, SERVICES
from rayhelm.manifests import Owner, head_service
from rayhelm.manifests.waker import waker_pod
from rayhelm_ci.bench.operator import stand_in_gcs, stand_in_waker, usage
from rayhelm_ci.bench.operator.figures import OURS
from rayhelm_ci.bench.operator.fleet import cluster_spec, create_cluster
from rayhelm_ci.bench.operator.lab import OUR_KINDS, Lab, wait_until
from rayhelm_ci.bench.operator.operator_process import OperatorProcess
from rayhelm_ci.bench.operator.pod_log import watching
from rayhelm_ci.bench.operator.stand_in_gcs import Head
from rayhelm_ci.bench.operator.stand_in_kubelet import NEVER_SCHEDULED, Kubelet
from rayhelm_ci.common import run, step

_SAMPLES = 12
_SETUP_SECONDS = 1500
# Longer than the longest pause between two polls.
_UNPOLLED_SECONDS = 5


def namespaces(lab: Lab) -> None:
    """Idle clusters in a namespace each, a second replica, and its death."""
    with contextlib.ExitStack() as stack:
        teams = _Teams(lab, stack)
        first = teams.start_replica()
        teams.await_all_served()
        teams.record_use("namespaces", [first])
        # Kubernetes' own Leases are among these.
        writes = teams.writes_per_second(15 * lab.sizes.window_seconds, OUR_KINDS | {"leases"})
        lab.record("namespaces-write-rate", OURS, writes)

        second = teams.start_replica()
        teams.await_all_served()
        teams.record_use("replicas", [first, second])
        lab.record("failover", OURS, teams.fail_over(second))


def sleepers(lab: Lab) -> None:
    """The same clusters, with nine sleeping ones beside each, on one replica."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as stack:
        teams = _Teams(lab, stack)
        teams.add_sleepers()
        only = teams.start_replica()
        teams.await_all_served()
        teams.record_use("sleepers", [only])
        teams.record_answers()
        lab.record("sleepers-peak-memory", OURS, usage.peak_mib(only))


class _Teams:
    def __init__(self, lab: Lab, stack: contextlib.ExitStack) -> None:
        self._lab, self._stack = lab, stack
        self._prefix = f"bench-{secrets.token_hex(3)}"
        self._namespaces = [f"{self._prefix}-{n}" for n in range(lab.sizes.many_clusters)]
        self._heads = {name: Head() for name in self._namespaces}
        self._sleepers: list[str] = []
        self._replicas: list[OperatorProcess] = []
        self._spec = cluster_spec(stack.enter_context(stand_in_gcs.serving(self._heads)), 1)
        self._wakers = stack.enter_context(stand_in_waker.serving())
        kubelet = Kubelet(
            lab.kube, self._heads, stack.enter_context(ThreadPoolExecutor(4)), self._wakers
        )
        self._log = stack.enter_context(watching(lab.kube, None, kubelet.on_change))
        stack.callback(run, "kubectl", "delete", "namespaces", "--wait=false", *self._namespaces)
        items = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in self._namespaces
        ]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        run("kubectl", "create", "--filename=-", input=manifest)
        _for_each(lambda name: create_cluster(lab.kube, name, name, self._spec), self._namespaces)
        for name in self._namespaces:
            lab.await_account(name)

    def start_replica(self) -> OperatorProcess:
        flags = "--all-namespaces", f"--replicas-lease={self._prefix}"
        pod = self._namespaces[0], f"replica-{len(self._replicas)}"
        replica = OperatorProcess(self._lab, *pod, *flags)
        self._stack.callback(replica.end)
        self._replicas.append(replica)
        return replica

    def await_all_served(self) -> None:
        """And until their statuses and Events are written."""

        def is_served() -> bool:
            self._replicas[-1].check()
            unpolled = time.monotonic() - min(self._heads[n].polled_at for n in self._namespaces)
            is_linked = len(self._wakers.operators) == len(self._sleepers)
            return is_linked and unpolled < _UNPOLLED_SECONDS

        window, began = self._lab.sizes.window_seconds, time.monotonic()
        time.sleep(2 * window)
        wait_until(is_served, "all clusters to be served", 1, _SETUP_SECONDS)
        step(f"All are served after {time.monotonic() - began:.0f} s")
        wait_until(lambda: self.writes_per_second(window, OUR_KINDS) < 1, "rest", 0, _SETUP_SECONDS)

    def record_use(self, figure: str, replicas: list[OperatorProcess]) -> None:
        """Of the one that uses the most."""
        for _ in self._lab.repeats():
            percents = usage.cpu_percents(replicas, 2 * self._lab.sizes.window_seconds)
            self._lab.record(f"{figure}-cpu", OURS, max(percents))
            self._lab.record(f"{figure}-memory", OURS, max(map(usage.resident_mib, replicas)))

    def writes_per_second(self, seconds: float, kinds: set[str]) -> float:
        before, began = self._lab.api_writes(kinds), time.monotonic()
        time.sleep(seconds)
        return (self._lab.api_writes(kinds) - before) / (time.monotonic() - began)

    def fail_over(self, replica: OperatorProcess) -> float:
        """Kills it, and returns the seconds until the last of its heads is polled again."""
        began = time.monotonic()
        replica.end()
        heads = list(self._heads.values())
        wait_until(lambda: min(each.polled_at for each in heads) > began + 1, "the takeover", 0.2)
        return time.monotonic() - began

    def add_sleepers(self) -> None:
        """Each gets its Service and its waker here, so that no head or real pod runs first."""
        spec = self._spec | {"sleepAfterMinutes": 60}
        model = ClusterSpec.model_validate(spec)

        def add(name: str) -> None:
            namespace = name.rpartition("-")[0]
            self._heads[name] = Head()
            uid = create_cluster(self._lab.kube, namespace, name, spec)["metadata"]["uid"]
            cluster, owner = resolve(name, model), Owner(name, namespace, uid)
            waker, service = waker_pod(cluster, owner, name), head_service(cluster, owner)
            waker["spec"] |= NEVER_SCHEDULED["podConfig"]["spec"]
            service["spec"]["selector"] = {
                labels.COMPONENT: labels.waker_component(name),
                labels.WAKER_ID: name,
            }
            self._lab.kube.create(SERVICES, service)
            self._lab.kube.create(PODS, waker)

        self._sleepers = [f"{each}-{n}" for each in self._namespaces for n in range(9)]
        _for_each(add, self._sleepers)
        step(f"Added {len(self._sleepers)} sleeping clusters")

    def record_answers(self) -> None:
        def demand(name: str) -> None:
            self._heads[name].tasks = 1
            self._log.wait_for_workers(name, 1)

        def wake(name: str) -> None:
            self._wakers.ask(name)
            wait_until(lambda: self._heads[name].has_joined, f"the head of {name}", 0.02)

        for act, names in ((demand, self._namespaces), (wake, self._sleepers)):
            for name in random.sample(names, min(len(names), _SAMPLES)):
                time.sleep(random.uniform(0, self._lab.sizes.window_seconds / 4))
                began = time.monotonic()
                act(name)
                self._lab.record(f"sleepers-{act.__name__}", OURS, time.monotonic() - began)


def _for_each(act: Callable[[str], object], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(act, names))
