"""Pods behind a gate wait without failing, and leave nothing when they go."""

import pytest

from rayhelm.api.times import timestamp

QUEUED = {"name": "queued", "CPU": 1, "cost": 1, "maxWorkers": 6, "queue": "research"}
OTHER = {"name": "other", "CPU": 1, "cost": 9, "maxWorkers": 3}
either = pytest.mark.parametrize("hosts", [1, 3])


def stored_workers(world):
    return [
        x for x in world.api.list("pods") if x["metadata"]["labels"]["ray-node-type"] == "worker"
    ]


@either
def test_work_with_nowhere_else_to_go_keeps_its_place_and_nothing_fails(world, hosts):
    world.kueue.quota = hosts - 1
    cluster = world.running_cluster(QUEUED | {"hosts": hosts}, queueTimeoutMinutes=1)
    cluster.submit()

    for seconds in (10, 700):
        world.run(seconds)
        status, first = cluster.status, cluster.made()[0]
        assert [(x.name, x.pods, x.queue, x.since) for x in status.queued] == [
            (first.group or first.name, hosts, "research", timestamp(first.created))
        ]
        assert [(x.reason, "queue research" in x.message) for x in status.waiting] == [
            ("Queued", True)
        ]

    world.kueue.quota = hosts
    cluster.wait_for_tasks(1, 15)
    world.run(2)
    assert len(cluster.made()) == hosts
    assert (cluster.status.last_failure, cluster.status.queued) == (None, None)
    assert not [each for each in world.api.events if each["type"] == "Warning"]


@either
@pytest.mark.parametrize("keys", ["queueTimeoutMinutes", "unschedulableTimeoutMinutes"])
def test_past_the_timeout_another_type_takes_the_work(world, hosts, keys):
    world.kueue.quota = 0
    cluster = world.running_cluster(QUEUED | {"hosts": hosts}, OTHER, **{keys: 2})
    cluster.submit()

    world.run(115)
    assert not cluster.made("other")

    cluster.wait_for_tasks(1, 20)
    world.until(lambda: len(stored_workers(world)) == 1, 20)
    assert (len(cluster.made("queued")), cluster.status.last_failure) == (hosts, None)


def test_time_in_the_queue_does_not_count_as_time_without_a_node(world):
    world.kueue.quota, world.kubelet.unschedulable = 0, {"queued"}
    timeouts = {"queueTimeoutMinutes": 60, "unschedulableTimeoutMinutes": 2}
    cluster = world.running_cluster(QUEUED, OTHER, **timeouts)
    cluster.submit()
    world.run(600)

    world.kueue.quota = 1
    world.run(110)
    assert not cluster.made("other")

    cluster.wait_for_tasks(1, 30)


@either
@pytest.mark.parametrize("is_admitted", [False, True])
@pytest.mark.parametrize("end", ["its work ends", "a suspend"])
def test_no_pod_is_left_to_the_finalizer(world, hosts, is_admitted, end):
    world.kueue.quota = hosts * is_admitted
    cluster = world.running_cluster(QUEUED | {"hosts": hosts}, idleTimeoutMinutes=0.1)
    cluster.submit()
    world.run(20)
    assert len(cluster.running()) == is_admitted

    cluster.edit(suspend=True) if end == "a suspend" else cluster.end_work()

    world.until(lambda: not stored_workers(world), 45)


@either
def test_preemption_is_told_once_and_the_work_queues_again_at_once(world, hosts):
    cluster = world.running_cluster(QUEUED | {"hosts": hosts}, OTHER)
    cluster.submit()

    for turn in range(1, 4):
        old = cluster.wait_for_tasks(1).workers()
        world.until(lambda: not cluster.status.waiting)
        world.kueue.preempt(old[0])
        world.until(lambda old=old: all(pod.is_gone for pod in old))
        world.until(lambda turn=turn: len(cluster.made("queued")) == hosts * (turn + 1), 3)
        assert cluster.status.last_failure.reason == "Preempted"
        assert len(cluster.events("Preempted")) == turn

    assert not cluster.made("other")


def test_a_queued_minimum_is_not_said_to_fail(world):
    world.kueue.quota = 0
    cluster = world.running_cluster(QUEUED | {"minWorkers": 1}, queueTimeoutMinutes=0.1)

    world.run(700)

    assert cluster.condition("MinWorkersReady").reason == "WorkersStarting"
    assert len(cluster.made()) == 1


def test_a_queued_head_is_on_its_way_however_long_it_takes(world):
    world.kueue.quota = 0
    world.start_operator()
    cluster = world.add_cluster(podTypes=[{"name": "rayHeadType", "queue": "research"}])

    world.run(1000)
    assert (cluster.status.phase, cluster.condition("Ready").reason) == ("Updating", "Queued")

    world.kueue.quota = 1
    assert cluster.wait_running().status.last_failure is None
