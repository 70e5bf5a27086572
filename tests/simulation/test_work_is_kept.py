"""Scaling and upgrades lose no work, and starve none."""

import pytest

from rayhelm.api import labels
from rayhelm.api.demand import Shape
from simulation.kubelet import MISSING_IMAGE, TYPO
from simulation.ray import Task
from simulation.waker import through_the_service

SMALL = {"name": "small", "CPU": 1, "maxWorkers": 20}
GPU = {"name": "gpu", "CPU": 4, "GPU": 1, "maxWorkers": 2}
CHANGED = {"env": {"REVISION": "2"}}
REDIS = {"redis": {"address": "redis:6379"}}


@pytest.mark.parametrize("is_outdated", [False, True])
def test_a_worker_stays_while_it_owns_an_object(world, is_outdated):
    cluster = world.running_cluster(SMALL, idleTimeoutMinutes=0 if not is_outdated else 60)
    cluster.submit(seconds=1, owned_seconds=100)
    (owner,) = cluster.wait_for_tasks(1).workers()
    cluster.edit(podTypes=[SMALL | CHANGED if is_outdated else SMALL])

    world.run(95)
    assert owner.is_live
    assert [(each.pod, "1 live object(s)" in each.reason) for each in cluster.status.kept] == [
        (owner.name, True)
    ]

    world.until(lambda: owner.is_gone and not cluster.status.kept, 25)


def test_a_worker_that_cannot_be_asked_stays_while_it_could_own_something(world):
    world.raylets_are_unreachable = True
    cluster = world.running_cluster(SMALL, idleTimeoutMinutes=0)
    for _ in range(2):
        cluster.submit(seconds=8, owned_seconds=60)
        (owner,) = cluster.wait_for_tasks(1).workers()
        world.run(60)
        assert [(x.pod, "does not answer" in x.reason) for x in cluster.status.kept] == [
            (owner.name, True)
        ]
        world.until(lambda: not cluster.workers())

    assert len(cluster.events("RayletUnreachable")) == 1


@pytest.mark.parametrize("keys", [{}, {"sleepAfterMinutes": 60}, {"faultTolerance": REDIS}])
@pytest.mark.parametrize("moment", range(0, 24))
def test_no_job_is_lost_that_arrives_as_the_head_is_replaced(world, moment, keys):
    cluster = world.running_cluster(SMALL, **keys)
    old, task = cluster.head, Task(Shape.of({"CPU": 1}), seconds=2)
    world.gcs_delays = lambda: (0.4, 0.4)
    cluster.edit(podDefaults=CHANGED)
    world.run(moment * 0.8)

    def arrive(head):
        world.ray.submit(head.node.session, [task])

    assert through_the_service(cluster, arrive)

    world.until(lambda: task in world.ray.finished and old.is_gone, 120)
    cluster.wait_running()
    world.until(lambda: labels.WAKER not in [pod.role for pod in cluster.pods])


def test_a_head_is_replaced_where_no_waker_can_start(world):
    cluster = world.running_cluster(SMALL)
    old, world.api.pod_quota = cluster.head, 1

    cluster.edit(podDefaults=CHANGED)
    world.until(lambda: old.node.is_drained)

    assert not through_the_service(cluster, lambda head: None)
    world.until(lambda: old.is_gone)
    cluster.wait_running()
    world.until(lambda: through_the_service(cluster, lambda head: None), 2)


def test_a_monitor_that_polls_the_dashboard_holds_up_no_upgrade(world):
    cluster = world.running_cluster(SMALL)
    old = cluster.head

    cluster.edit(podDefaults=CHANGED)

    world.until(lambda: through_the_service(cluster, lambda head: None) and old.is_gone, 90, step=1)


@pytest.mark.parametrize(("allowed", "at_once"), [(None, 2), (3, 3), ("50%", 4), ("1%", 1), (0, 1)])
@pytest.mark.parametrize("has_room", [True, False])
def test_busy_workers_roll_at_the_deadline(world, allowed, at_once, has_room):
    pod_type = {**SMALL, "maxWorkers": 20 if has_room else 8}
    upgrade = {"deadlineMinutes": 0.1, "maxUnavailable": allowed}
    cluster = world.running_cluster(pod_type, upgrade=upgrade)
    cluster.submit(8, is_detached=True)
    old = cluster.wait_for_tasks(8).workers()

    cluster.edit(podTypes=[pod_type | CHANGED])
    serving, leaving = set(), set()

    def is_rolled():
        serving.add(sum(bool(pod.is_live and pod.node) for pod in cluster.workers()))
        leaving.add(sum(bool(pod.deadline) and not pod.is_gone for pod in old))
        return all(pod.is_gone for pod in old) and len(cluster.running()) == 8

    world.until(is_rolled, 400)
    assert max(leaving) == at_once
    assert min(serving) == (8 if has_room else 8 - at_once)
    assert len(cluster.made()) == 16


@pytest.mark.parametrize("upgrade", [{}, {"deadlineMinutes": 0}])
def test_the_head_stays_until_the_new_image_is_known_to_start(world, upgrade):
    cluster = world.running_cluster(SMALL, upgrade=upgrade)
    head = cluster.head

    cluster.edit(image=MISSING_IMAGE)
    world.run(900)

    assert (cluster.head, cluster.status.phase) == (head, "Running")
    assert f"cannot pull the image {MISSING_IMAGE}" in cluster.status.outdated[0].waiting_for
    cluster.edit(image="ray:2")
    world.until(lambda: [(pod.role, pod.image) for pod in cluster.pods] == [(labels.HEAD, "ray:2")])


def test_a_dead_dashboard_is_told_at_once_and_costs_no_work(world):
    cluster = world.running_cluster(SMALL)
    cluster.submit()
    head = cluster.wait_for_tasks(1).head

    world.ray.end_dashboard(cluster.session)
    world.run(1)
    ready = cluster.condition("Ready")
    assert (ready.status, ready.reason) == ("False", "DashboardDown")

    world.restart_operator()
    world.run(600)
    assert (cluster.head, len(cluster.running())) == (head, 1)
    assert cluster.condition("Ready").reason == "DashboardDown"

    cluster.end_work()
    world.until(lambda: head.is_gone)
    cluster.wait_running()


def test_with_redis_an_earlier_image_starts_empty(world):
    cluster = world.running_cluster(SMALL, faultTolerance=REDIS, upgrade={"deadlineMinutes": 0})
    cluster.submit(is_detached=True)
    first = cluster.wait_for_tasks(1).session

    cluster.delete_pod(cluster.head)
    assert world.until(lambda: cluster.session) is first

    for image in ("ray:2", "ray:1"):
        cluster.edit(image=image)
        world.until(lambda image=image: cluster.session and cluster.head.image == image)
        assert cluster.session is not first
        assert not cluster.session.work


@pytest.mark.parametrize("bound", [None, "quota", "maxWorkers"])
def test_a_pod_that_waits_for_a_node_holds_back_no_other_work(world, bound):
    cluster = world.running_cluster(SMALL, GPU, maxWorkers=1 if bound == "maxWorkers" else None)
    world.api.pod_quota = 2 if bound == "quota" else None
    world.kubelet.unschedulable = {"gpu"}
    cluster.submit(resources={"GPU": 1})
    world.run(10)
    assert [pod.type_name for pod in cluster.workers()] == ["gpu"]

    cluster.submit(2, seconds=1)

    world.until(lambda: len(world.ray.finished) == 2, 20)
    world.kubelet.unschedulable = set()
    cluster.wait_for_tasks(1, 400)


def test_at_the_limit_a_pod_keeps_its_slot_for_its_own_work(world):
    dearer = {**SMALL, "name": "dearer", "cost": 9}
    cluster = world.running_cluster({**SMALL, "cost": 1}, dearer, maxWorkers=1)
    world.kubelet.unschedulable = {"small"}

    cluster.submit()
    world.run(120)

    assert [pod.type_name for pod in cluster.made()] == ["small"]


@pytest.mark.parametrize("is_detached", [False, True])
def test_work_that_needs_the_upgrade_gets_its_worker(world, is_detached):
    cluster = world.running_cluster(SMALL)
    cluster.submit(resources={"CPU": 8}, seconds=5, is_detached=is_detached)
    world.until(lambda: cluster.status.waiting)
    head = cluster.head

    cluster.edit(podTypes=[{**SMALL, "CPU": 8}], podDefaults=CHANGED)

    world.until(lambda: world.ray.finished, 20)
    world.until(lambda: head.is_gone)


def test_an_actor_that_can_never_run_holds_up_no_upgrade(world):
    cluster = world.running_cluster(SMALL)
    cluster.submit(resources={"CPU": 99}, is_detached=True)
    world.until(lambda: cluster.status.waiting)
    head = cluster.head

    cluster.edit(podDefaults=CHANGED)

    world.until(lambda: head.is_gone, 30)


def test_a_mended_worker_starts_while_the_head_is_busy(world):
    cluster = world.running_cluster(SMALL, podDefaults={"workerSetupCommands": [TYPO]})
    cluster.submit()
    world.until(lambda: cluster.status.last_failure)
    head = cluster.head

    cluster.edit(podDefaults=CHANGED)

    assert cluster.wait_for_tasks(1, 10).head is head


def test_the_status_names_a_change_that_waits_for_the_new_head(world):
    cluster = world.running_cluster(SMALL)
    cluster.submit()
    cluster.wait_for_tasks(1).edit(image="ray:2")
    world.run(3)

    assert "new image" in cluster.status.pod_types[0].held_back
    assert "A change to small waits" in cluster.condition("UpToDate").message


@pytest.mark.parametrize("fault", [{"setupCommands": [TYPO]}, {"image": MISSING_IMAGE}])
def test_a_minimum_that_keeps_failing_has_its_condition(world, fault):
    cluster = world.running_cluster({**SMALL, "minWorkers": 1, **fault})
    world.run(30)
    for _ in range(300):
        short = cluster.condition("MinWorkersReady")
        assert (short.status, short.reason) == ("False", "WorkersFailing")
        world.run(1)
    assert cluster.condition("Ready").status == "True"

    cluster.edit(podTypes=[{**SMALL, "minWorkers": 1}])
    world.until(lambda: cluster.condition("MinWorkersReady").status == "True", 10)
