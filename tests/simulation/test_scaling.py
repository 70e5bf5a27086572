"""Launches, back-offs and upgrades over time."""

from itertools import pairwise

import pytest

from rayhelm.api import labels
from simulation.kubelet import TYPO

SPOT = {"name": "spot", "cost": 1, "maxWorkers": 9}
ON_DEMAND = {"name": "onDemand", "cost": 3, "maxWorkers": 9}


def types_of(pods):
    return [pod.type_name for pod in pods]


def test_one_task_starts_one_pod_however_stale_the_watch(world):
    cluster = world.running_cluster(SPOT)
    for watch in world.operators[0].watches:
        watch.frozen_until = world.loop.time() + 100

    cluster.submit()
    world.run(120)

    assert len(cluster.made()) == len(cluster.running()) == 1


@pytest.mark.parametrize(("most", "settles"), [(9, 1.5), (800, 2.1)])
def test_work_that_ray_may_still_list_after_it_landed_starts_no_pod_at_once(world, most, settles):
    cluster = world.running_cluster({**SPOT, "maxWorkers": most})
    cluster.submit()
    world.until(cluster.running, step=0.01)
    landed = world.now

    cluster.submit()
    world.until(lambda: len(cluster.made()) == 2, step=0.01)

    assert settles <= world.now - landed < settles + 0.6


def test_upscaling_speed_paces_a_launch(world):
    world.kubelet.start_seconds = (2, 2)
    cluster = world.running_cluster({**SPOT, "maxWorkers": 40}, upscalingSpeed=1)

    cluster.submit(40)
    world.run(2)

    assert len(cluster.made()) == 5
    assert len(cluster.wait_for_tasks(40).made()) == 40


def test_an_unschedulable_type_gives_way_after_the_timeout_and_is_then_shunned(world):
    cluster = world.running_cluster(SPOT, ON_DEMAND, unschedulableTimeoutMinutes=1)
    world.kubelet.unschedulable = {"spot"}
    cluster.submit()
    world.run(55)
    assert types_of(cluster.workers()) == ["spot"]

    world.run(25)
    assert types_of(cluster.workers()) == ["onDemand"]
    cluster.submit()
    assert types_of(cluster.wait_for_tasks(2, 10).made()) == ["spot", "onDemand", "onDemand"]

    world.kubelet.unschedulable = set()
    world.run(300)
    cluster.submit()
    assert len(cluster.wait_for_tasks(3, 10).workers("spot")) == 1


def test_with_no_other_type_pending_pods_stay_and_follow_the_demand(world):
    cluster = world.running_cluster(SPOT, unschedulableTimeoutMinutes=0.1)
    world.kubelet.unschedulable = {"spot"}
    cluster.submit()
    world.run(30)
    cluster.submit(2)
    world.run(30)
    assert len(cluster.workers()) == len(cluster.made()) == 3

    cluster.end_work()
    world.until(lambda: not cluster.workers(), 15)
    cluster.submit()
    world.run(3)
    assert len(cluster.workers()) == 1


def test_a_type_that_always_crashes_backs_off(world):
    world.kubelet.start_seconds = world.kubelet.join_seconds = (0.2, 0.2)
    failing = {**SPOT, "minWorkers": 1, "setupCommands": [TYPO]}
    cluster = world.running_cluster(failing)
    world.run(200)

    pauses = [after.created - before.created for before, after in pairwise(cluster.made())]
    assert pauses[:4] == pytest.approx([6, 11, 21, 41], abs=1)
    assert "setup command 1 failed" in cluster.status.pod_types[0].unavailable

    cluster.edit(podTypes=[{**SPOT, "minWorkers": 1}])
    world.until(lambda: cluster.status.workers.ready == 1, 3)


def test_a_head_that_always_crashes_backs_off_and_stalls(world):
    cluster = world.running_cluster(SPOT)
    for _ in range(240):
        if cluster.head and cluster.head.is_running:
            world.kubelet.end(cluster.head, message="rayhelm: it crashed")
        world.run(0.5)

    assert cluster.status.autoscaler_retries == 7
    assert cluster.condition("Stalled").status == "True"
    assert cluster.status.head.last_failure.message == "it crashed"


def test_pods_that_join_with_less_than_promised_are_not_started_for_ever(world):
    cluster = world.running_cluster(SPOT, idleTimeoutMinutes=0.1)
    cluster.submit()
    (worker,) = world.until(cluster.workers, step=0.01)
    worker.env["RAY_OVERRIDE_RESOURCES"] = {"value": '{"CPU": 0}'}

    world.run(120)

    assert len(cluster.made()) == 1
    assert cluster.status.waiting[0].reason == "Infeasible"


def test_an_outdated_head_gets_workers_of_its_own_ray(world):
    cluster = world.running_cluster(SPOT)
    cluster.submit()
    cluster.wait_for_tasks(1)

    cluster.edit(image="ray:2", podTypes=[{**SPOT, "maxWorkers": 2}, ON_DEMAND])
    world.run(1)
    cluster.submit(2)
    made = sorted((pod.type_name, pod.image) for pod in cluster.wait_for_tasks(3).made())
    assert made == [("onDemand", "ray:1"), ("spot", "ray:1"), ("spot", "ray:1")]

    cluster.end_work()
    world.run(8)
    assert cluster.status.outdated[0].waiting_for == "10 quiet seconds"
    world.run(8)
    cluster.wait_running()
    assert [pod.image for pod in cluster.made(role=labels.HEAD)] == ["ray:1", "ray:2"]
    assert cluster.status.autoscaler_retries == 0


def test_a_restart_does_not_push_the_deadline_back(world):
    cluster = world.running_cluster({**SPOT, "maxWorkers": 1}, upgrade={"deadlineMinutes": 1})
    cluster.submit()
    (old,) = cluster.wait_for_tasks(1).workers()
    cluster.edit(podTypes=[{**SPOT, "maxWorkers": 1, "env": {"NEW": "1"}}])
    world.run(50)

    world.restart_operator()
    world.run(8)
    assert old.is_live
    world.run(4)
    assert not old.is_live


def test_a_worker_on_a_silent_node_is_forced_out_and_replaced(world):
    cluster = world.running_cluster({**SPOT, "minWorkers": 1, "maxWorkers": 1})
    world.until(lambda: cluster.status.workers.ready)
    (worker,) = cluster.workers()

    world.kubelet.silence(worker)
    cluster.delete_pod(worker)
    world.run(55)
    assert cluster.made() == [worker]

    world.until(lambda: worker.is_gone and cluster.status.workers.ready == 1, 15)


def tight_actors(world):
    """Two big pods hold them only if the small ones are placed apart."""
    small = {"name": "small", "cost": 1, "maxWorkers": 4, "rayResources": {"CPU": 1}}
    big = {"name": "big", "cost": 10, "maxWorkers": 2, "rayResources": {"CPU": 4}}
    cluster = world.running_cluster(small, big, maxWorkers=4)
    cluster.submit(2, {"CPU": 1})
    cluster.submit(2, {"CPU": 3})
    return cluster


def test_small_work_gets_its_pods_first_and_the_status_says_so(world):
    world.kubelet.start_seconds = (20, 20)
    cluster = tight_actors(world)

    world.run(10)
    said = {row.demand: row.message for row in cluster.status.waiting}
    assert said["CPU=3"].startswith("smaller work gets its pods first")
    assert types_of(cluster.made()) == ["small", "small"]

    world.until(lambda: len(cluster.running()) == 4)
    assert types_of(cluster.made()) == ["small", "small", "big", "big"]


def test_large_work_does_not_wait_for_small_pods_that_find_no_node(world):
    world.kubelet.unschedulable = {"small"}
    cluster = tight_actors(world)

    world.until(lambda: len(cluster.made("big")) == 2, seconds=10)

    assert len(cluster.made("small")) == 2


@pytest.mark.parametrize("hosts", [1, 2])
@pytest.mark.parametrize("gets_work", [False, True])
def test_a_worker_whose_work_found_room_elsewhere_goes_at_once(world, hosts, gets_work):
    slow = {"name": "slow", "CPU": 1, "hosts": hosts, "maxWorkers": 4}
    cluster = world.running_cluster(slow, idleTimeoutMinutes=5)
    cluster.submit(hosts)
    first = cluster.wait_for_tasks(hosts).workers()
    world.kubelet.join_seconds = (4, 4)
    cluster.submit()
    world.until(lambda: sum(pod.is_running for pod in cluster.workers()) == 2 * hosts)
    world.ray.finish(first[0].node, first[0].node.tasks[0])
    world.until(lambda: [pod for pod in cluster.workers() if pod.node][2 * hosts - 1 :])
    late = [pod for pod in cluster.workers() if pod not in first]

    world.run(2)
    if gets_work:
        cluster.submit(hosts, seconds=0.01)
    world.run(30)

    assert cluster.workers() == (first + late if gets_work else first)
