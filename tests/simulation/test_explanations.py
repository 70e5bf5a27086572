"""The status gives the true cause."""

from rayhelm.api import labels
from rayhelm.clients.gcs.kills import Kills

SMALL = {"name": "small", "CPU": 1, "maxWorkers": 4}


def test_work_that_waits_is_explained_by_a_pod_of_its_own_type(world):
    absent, quick = (
        {"name": x, "rayResources": {x: 1}} | {"maxWorkers": 1} for x in ("absent", "quick")
    )
    cluster = world.running_cluster(absent, quick)
    world.kubelet.unschedulable, world.kubelet.join_seconds = {"absent"}, (40, 40)

    cluster.submit(resources={"absent": 1})
    cluster.submit(resources={"quick": 1})
    world.run(10)

    assert {each.demand: each.message for each in cluster.status.waiting} == {
        "absent=1": f"{cluster.workers('absent')[0].name} waits: no node",
        "quick=1": "workers are on their way",
    }


def test_processes_that_keep_being_killed_for_memory_are_told(world):
    cluster = world.running_cluster(SMALL, idleTimeoutMinutes=0)
    cluster.submit()
    (worker,) = cluster.wait_for_tasks(1).workers()

    for count in range(1, 10):
        worker.node.kills = Kills(by_ray=count, sudden=0)
        world.run(15)
        told = [(each.pod, each.kills) for each in cluster.status.out_of_memory or []]
        assert told == [(worker.name, count)] * (count > 1)

    fix = "of its processes were killed for lack of memory. Raise podTypes.small.memory"
    assert cluster.events("OutOfMemory") == [f"Worker {worker.name}: {n} {fix}" for n in (2, 4, 8)]
    cluster.end_work()
    world.until(lambda: worker.is_gone and not cluster.status.out_of_memory)
    assert cluster.status.last_failure.reason == "OutOfMemory"


def test_a_queue_that_holds_the_head_or_the_check_of_an_image_is_named(world):
    world.kueue.default_queue, world.kueue.quota = "default", 0
    world.start_operator()
    cluster = world.add_cluster(image="ray:1", podTypes=[SMALL])
    world.run(5)
    assert cluster.condition("Ready").message == "The head waits in the queue default."
    world.kueue.quota = 1

    cluster.wait_running().edit(image="ray:2")
    world.until(lambda: cluster.made(role=labels.IMAGE_CHECK))
    world.run(5)

    assert cluster.status.outdated[0].waiting_for.endswith("waits in the queue default")
