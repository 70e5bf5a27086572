"""Groups of hosts on real Ray, and behind a queue. See docs/development.md for a real Kueue."""

import pytest

from rayhelm.api import kueue
from support import queues
from support.faults import QUICK_HEAD, patch_spec, send_signal
from support.pods import is_leaving, name_of
from support.shell import wait_until
from support.training import (
    IN_ONE_GROUP,
    PROGRAM,
    SPREAD,
    TRAIN,
    group_of,
    steps_on,
    wait_replacement,
)

VALUES = QUICK_HEAD | {
    "idleTimeoutMinutes": 0.05,
    "podDefaults": {"podConfig": {"spec": {"terminationGracePeriodSeconds": 2}}},
}


def test_a_placement_group_gets_a_group_from_zero_which_is_replaced_and_goes_whole(namespace):
    release = namespace.install(VALUES, {"podTypes": {"train": TRAIN}}, flags=["--no-hooks"])
    cluster = release.cluster.wait_ready()

    with cluster.start(PROGRAM.format(placement=SPREAD), in_head=True) as training:
        training.wait_for("stepped")
        old = cluster.workers()
        send_signal(namespace, old[1], "SIGKILL", "raylet")
        new = wait_replacement(cluster, old)
        training.resume()
        assert training.result() == steps_on(group_of(old), group_of(new))

    cluster.wait_workers(0)
    assert len(namespace.history.created(role="worker")) == 4
    cluster.wait_told("Removed", "(Idle)", *map(name_of, new))


@pytest.fixture
def queue(namespace, request):
    kueue_image, chart = map(request.config.getoption, ("--kueue-image", "--kueue-chart"))
    real = kueue_image and queues.RealKueue(namespace, kueue_image, chart)
    with real or queues.StandIn(namespace) as each:
        yield each


def wait_queued(cluster, pods):
    def held():
        status, workers = cluster.status(), cluster.workers()
        is_held = all(pod["metadata"].get("finalizers") and not is_leaving(pod) for pod in workers)
        is_told = [(x["pods"], x["queue"]) for x in status.get("queued", [])] == [
            (pods, queues.NAME)
        ]
        return is_told and is_held and len(workers) == pods and workers

    workers = wait_until(held, f"{pods} queued pod(s)")
    assert all({"name": kueue.GATE} in pod["spec"]["schedulingGates"] for pod in workers)
    return workers


def test_queued_work_waits_is_admitted_whole_and_preempted_and_leaves_no_pod(namespace, queue):
    keys = {"queue": queues.NAME, **queue.pod_keys}
    types = {"train": TRAIN | keys, "single": {"rayResources": {"licence": 1}, **keys}}
    release = namespace.install(VALUES, {"podTypes": types})
    cluster = release.cluster.wait_ready()

    task = "task = ray.remote(lambda: 1).options(resources={'licence': 1}).remote(); input()"
    with cluster.start(task, in_head=True):
        wait_queued(cluster, 1)
        assert [each["reason"] for each in cluster.status()["waiting"]] == ["Queued"]
        assert queues.NAME in cluster.screen()
    cluster.wait_workers(0)

    queue.set_quota(1)
    with cluster.start(PROGRAM.format(placement=IN_ONE_GROUP), in_head=True) as training:
        old = wait_queued(cluster, 2)
        assert "lastFailure" not in cluster.status()
        queue.set_quota(2)
        training.wait_for("stepped")
        with queue.taken_by_a_rival():
            cluster.wait_told("Preempted")
            new = wait_replacement(cluster, old)
            wait_queued(cluster, 2)
            assert not any(each.get("unavailable") for each in cluster.status()["podTypes"])
        training.resume()
        assert training.result() == steps_on(group_of(old), group_of(new))
    cluster.wait_workers(0)

    queue.set_quota(0)
    release.upgrade({"podTypes": {"train": {"minWorkers": 2}}}, flags=["--no-hooks"])
    wait_queued(cluster, 2)
    patch_spec(cluster, suspend=True)
    wait_until(lambda: not cluster.pods(), "no pod after a suspend")
    patch_spec(cluster, suspend=False)
    wait_queued(cluster, 2)
    release.uninstall()
    assert not cluster.pods()
