"""The faults. Each strikes a busy cluster, and returns once the cluster has recovered."""

from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.api import labels
from support.pods import is_leaving, is_ready, name_of
from support.shell import wait_until

# Runs in one of the soak's own pods, and sees only that pod's processes.
KILL = """
import os, pathlib, signal, sys
names = pathlib.Path("/proc").glob("[0-9]*/comm")
(pid,) = [name.parent.name for name in names if name.read_text().strip() == sys.argv[1]]
os.kill(int(pid), signal.SIGKILL)
"""


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Callable
    retries: bool = False
    """Whether tasks may run again. Without it, a lost task fails the soak."""
    restarts_operator: bool = False


def operator_pod(namespace):
    pods = namespace.list("pods", "app.kubernetes.io/component=operator")
    return next((name_of(pod) for pod in pods if is_ready(pod)), None)


def _kill(soak, pod, process):
    # The pod ends with the process, and can take this command with it.
    done = soak.namespace.exec(pod, "python", "-c", KILL, process, check=False)
    assert done.returncode in (0, 137), done.stderr


def _delete(soak, pod, *flags):
    soak.namespace.kubectl("delete", "pod", pod, "--wait=false", *flags)


def _losing_a_worker(harm):
    def strike(soak, work):
        before = sorted(map(name_of, soak.cluster.workers()))
        known = {*before, *work.answers().values()}
        harm(soak, before[soak.random.randrange(len(before))])
        work.wait_for_answer(not_from=known)

    return strike


def _losing_the_head(harm):
    def strike(soak, work):
        head = name_of(soak.cluster.head())
        harm(soak, head)
        soak.abandon(work)
        _wait_for_another_head(soak, head)
        soak.start_work(retries=False).wait_for_answer()

    return strike


def _wait_for_another_head(soak, old):
    def replaced():
        return (head := soak.cluster.head()) and name_of(head) != old

    wait_until(replaced, "a new head", timeout=420)
    soak.cluster.wait_ready()


def _remove_operator(soak):
    _delete(soak, operator_pod(soak.namespace), "--grace-period=0", "--force")


def _losing_the_operator(soak, _work):
    def holder():
        lease = soak.namespace.kubectl(
            "get", "lease", labels.OPERATOR_LEASE, "--ignore-not-found",
            "--output=jsonpath={.spec.holderIdentity}",
        )  # fmt: skip
        return lease.stdout

    def ray_pods():
        return {name_of(pod) for pod in soak.cluster.pods() if not is_leaving(pod)}

    old, pods = holder(), ray_pods()
    _remove_operator(soak)
    wait_until(lambda: holder() not in (old, ""), "another holder of the Lease")
    wait_until(lambda: operator_pod(soak.namespace), "a ready operator")
    assert ray_pods() == pods, "The operator's restart changed the Ray pods."


def _worker_and_operator(soak, worker):
    _kill(soak, worker, "raylet")
    _remove_operator(soak)


def _upgrading(*types):
    def strike(soak, work):
        old = {name_of(pod) for name in types for pod in soak.cluster.pods(pod_type=name)}
        change = {"env": {"SOAK_REVISION": str(soak.random.getrandbits(32))}}
        soak.release.upgrade({"podTypes": {name: dict(change) for name in types}})
        soak.cluster.wait_ready()
        # Outdated pods wait for their work, so it has to end before they can go.
        soak.finish(work)
        wait_until(lambda: not old & set(map(name_of, soak.cluster.pods())), "outdated pods gone")
        soak.cluster.wait_ready()
        soak.start_work(retries=False).wait_for_answer()

    return strike


FAULTS = [
    Fault("worker killed", _losing_a_worker(lambda s, pod: _kill(s, pod, "raylet")), retries=True),
    Fault("worker deleted", _losing_a_worker(_delete), retries=True),
    Fault("head's GCS killed", _losing_the_head(lambda s, pod: _kill(s, pod, "gcs_server"))),
    Fault("head deleted", _losing_the_head(_delete)),
    Fault("operator deleted", _losing_the_operator, restarts_operator=True),
    Fault(
        "worker and operator lost",
        _losing_a_worker(_worker_and_operator),
        retries=True,
        restarts_operator=True,
    ),
    Fault("workers upgraded", _upgrading("a", "b")),
    Fault("head upgraded", _upgrading("rayHeadType")),
]
