"""The operator's decisions over time, in a stand-in world."""

from itertools import pairwise

from rayhelm.operator.decision.pod import UNSCHEDULABLE, Fault
from support.world import World

SPOT = {"name": "spot", "cost": 1, "maxWorkers": 9}
ON_DEMAND = {"name": "onDemand", "cost": 3, "maxWorkers": 9}


def running(*types, tasks=0, **spec):
    world = World(podTypes=list(types), **spec)
    world.run(2)
    world.waiting = tasks
    return world


def made(world, type_name):
    return [pod for pod, _ in world.created if pod.type_name == type_name]


def unschedulable(world, type_name):
    def starts(pod):
        if pod.type_name == type_name and not pod.blocked:
            world.change(pod.name, blocked=Fault(UNSCHEDULABLE, "no node"))
        return pod.type_name != type_name

    return starts


def test_one_task_starts_one_pod_however_stale_the_watch():
    world = running(SPOT, tasks=1)
    for _ in range(5):
        world.now += 2
        world.reconcile()
    assert len(made(world, "spot")) == 1


def test_work_that_ray_still_lists_after_it_landed_starts_no_pod():
    world = running(SPOT, tasks=1)
    world.run(2)
    assert sum(world.running.values()) == 1

    world.waiting = 1
    world.now += 0.5
    assert world.reconcile().launch == {}
    world.now += 1.5
    assert world.reconcile().launch == {"spot": 1}


def test_slower_demand_reports_are_given_longer_to_catch_up():
    world = running({**SPOT, "maxWorkers": 800}, tasks=1)
    world.run(2)

    world.waiting = 1
    world.now += 0.2
    assert world.reconcile().launch == {}
    world.now += 1.8
    assert world.reconcile().launch == {}
    world.now += 0.5
    assert world.reconcile().launch == {"spot": 1}


def test_upscaling_speed_paces_a_launch():
    world = running({**SPOT, "maxWorkers": 40}, tasks=40, upscalingSpeed=1)
    assert world.reconcile().launch == {"spot": 5}
    assert world.reconcile().launch == {}
    world.run(20)
    assert len(made(world, "spot")) == 40


def test_an_unschedulable_type_gives_way_after_the_timeout_and_is_then_shunned():
    world = running(SPOT, ON_DEMAND, tasks=1, unschedulableTimeoutMinutes=1)
    starts = unschedulable(world, "spot")
    world.run(55, starts)
    assert [pod.type_name for pod in world.workers()] == ["spot"]

    world.run(15, starts)
    assert [pod.type_name for pod in world.workers()] == ["onDemand"]
    world.waiting = 1
    world.run(5, starts)
    assert (len(made(world, "spot")), len(made(world, "onDemand"))) == (1, 2)

    world.now += 300
    world.waiting = 1
    world.run(5)
    assert len(world.workers("spot")) == 1


def test_with_no_other_type_pending_pods_stay_and_follow_the_demand():
    world = running(SPOT, tasks=1, unschedulableTimeoutMinutes=0.1)
    starts = unschedulable(world, "spot")
    world.run(30, starts)
    world.waiting = 3
    world.run(30, starts)
    assert len(world.workers()) == len(made(world, "spot")) == 3

    world.waiting = 0
    world.run(15, starts)
    assert world.workers() == []
    world.waiting = 1
    world.run(3, starts)
    assert len(world.workers()) == 1


def test_a_type_that_always_crashes_backs_off():
    world = running({**SPOT, "minWorkers": 1})
    for _ in range(600):
        for pod in world.workers():
            if pod.is_live:
                world.crash(pod.name)
        world.run(1)
    times = [pod.created for pod in made(world, "spot")]
    assert [b - a for a, b in pairwise(times)][:4] == [6, 11, 21, 41]
    assert world.status.pod_types[0].unavailable == "it crashed"

    world.edit(podTypes=[{**SPOT, "minWorkers": 1, "image": "mended"}])
    world.run(2)
    assert world.status.workers.ready == 1


def test_a_head_that_always_crashes_backs_off_and_stalls():
    world = running(SPOT)
    for _ in range(120):
        if world.head:
            world.crash(world.head.name)
        world.run(1)
    assert world.status.autoscaler_retries == 7
    assert {x.type: x.status for x in world.status.conditions}["Stalled"] == "True"
    assert world.status.head.last_failure.message == "it crashed"


def test_pods_that_join_with_less_than_promised_are_not_started_for_ever():
    world = running(SPOT, tasks=1, idleTimeoutMinutes=0.1)
    world.reconcile()
    (worker,) = world.workers()
    world.sizes[worker.name]["CPU"] = 0

    world.run(120)

    assert len(made(world, "spot")) == 1
    assert world.status.waiting[0].reason == "Infeasible"


def test_an_outdated_head_gets_workers_of_its_own_ray():
    world = running({**SPOT, "image": "first"}, tasks=1, image="old")
    world.edit(podTypes=[{**SPOT, "image": "second", "maxWorkers": 1}])
    world.run(3)
    world.edit(image="new", podTypes=[{**SPOT, "maxWorkers": 2}, ON_DEMAND])
    world.waiting = 2
    world.run(6)
    images = [(pod.type_name, image) for pod, image in world.created if not pod.is_head]
    assert sorted(images) == [("onDemand", "old"), ("spot", "second"), ("spot", "second")]

    for name in list(world.running):
        world.finish_tasks(name)
    world.run(8)
    assert world.status.outdated[0].waiting_for == "10 quiet seconds"
    world.run(8)
    assert [image for pod, image in world.created if pod.is_head] == ["old", "new"]
    assert (world.status.phase, world.status.autoscaler_retries) == ("Running", 0)


def test_a_restart_does_not_push_the_deadline_back():
    world = running(SPOT, tasks=1, upgrade={"deadlineMinutes": 1})
    world.run(3)
    (old,) = world.workers()
    world.edit(podTypes=[{**SPOT, "image": "new"}])
    world.run(50)
    assert world.status.outdated[0].pod == old.name

    world.restart_operator()
    world.run(13)
    assert old.name not in world.pods


def test_a_worker_on_a_silent_node_is_forced_out_and_replaced():
    world = running({**SPOT, "minWorkers": 1, "maxWorkers": 1})
    world.run(2)
    (worker,) = world.workers()
    world.change(worker.name, deadline=world.now + 30)
    world.deliver()
    assert world.reconcile().launch == {}

    world.now += 61
    steps = world.reconcile()
    assert [(x.pod.name, x.grace_seconds) for x in steps.removals] == [(worker.name, 0)]
    assert steps.launch == {"spot": 1}
    assert world.reconcile().removals == []
