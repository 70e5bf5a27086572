"""Sleep and wake. That no busy head is deleted is a rule of every test."""

import random

import pytest

from rayhelm.api import labels
from rayhelm.api.demand import Shape
from rayhelm.operator.cluster.controller import Periods
from simulation.kubelet import MISSING_IMAGE
from simulation.ray import Task
from simulation.seeds import PERIODS, Story
from simulation.serve import serve_of
from simulation.service import config
from simulation.waker import through_the_service
from simulation.world import World

CPU = {"name": "cpu", "maxWorkers": 2}


def asleep(world, **spec):
    cluster = world.running_cluster(spec.pop("pod_type", CPU), sleepAfterMinutes=1, **spec)
    wait_asleep(cluster)
    return cluster


def wait_asleep(cluster, seconds=120):
    def sleeps():
        is_alone = [pod.role for pod in cluster.pods] == [labels.WAKER]
        return is_alone and cluster.condition("Ready").reason == "Sleeping"

    cluster.world.until(sleeps, seconds)


def submit(cluster):
    """As a client does, once. Returns the task."""
    task, ray = Task(Shape.of({"CPU": 1}), seconds=2), cluster.world.ray
    assert through_the_service(cluster, lambda head: ray.submit(head.node.session, [task]))
    return task


@pytest.mark.parametrize("redis", [None, {"redis": {"address": "redis:6379"}}])
def test_an_unused_cluster_sleeps_stays_ready_and_wakes_for_work(world, redis):
    cluster = asleep(world, faultTolerance=redis, idleTimeoutMinutes=60)
    ready_since = cluster.condition("Ready").last_transition_time

    task = submit(cluster)
    world.until(lambda: task in world.ray.finished)
    began = world.now
    wait_asleep(cluster)

    assert 60 <= world.now - began < 80
    assert cluster.condition("Ready").last_transition_time == ready_since
    assert (cluster.status.autoscaler_retries, cluster.status.last_failure) == (0, None)


@pytest.mark.parametrize("can_be_patched", [True, False])
def test_a_waker_that_still_relays_gets_no_work_in_the_next_sleep(world, can_be_patched):
    cluster = asleep(world)
    [spent] = cluster.pods
    spent.waker.has_lasting_client = True
    if not can_be_patched:
        world.fail("patch", "pods", status=403)
    first = submit(cluster)
    world.until(lambda: first in world.ray.finished)
    world.until(lambda: [pod.role for pod in cluster.pods] == [labels.WAKER] * 2, 200)

    second = submit(cluster)

    world.until(lambda: second in world.ray.finished)
    assert spent in cluster.pods


def test_the_head_is_said_to_be_ready_until_it_goes_to_sleep(world):
    cluster = world.running_cluster(CPU, sleepAfterMinutes=1)
    head = cluster.head

    world.until(lambda: cluster.status.sleep.waker)
    world.run(20)

    status = cluster.status
    assert (status.phase, status.head.pod, status.head.ready) == ("Running", head.name, True)


def test_a_waker_that_a_queue_holds_is_named_at_once(world):
    cluster = world.running_cluster(CPU, sleepAfterMinutes=1)
    world.kueue.default_queue, world.kueue.quota = "default", 0

    world.until(lambda: cluster.made(role=labels.WAKER), 60)
    world.run(3)

    assert cluster.status.sleep.kept_awake_by == "the waker, which waits in the queue default"
    world.kueue.quota = 1
    wait_asleep(cluster)


def test_a_sleeping_cluster_is_not_written_to_also_by_the_next_operator(world):
    cluster = asleep(world)
    [waker], written = cluster.pods, []
    world.run(5)
    world.rules.append(lambda call: written.append((call.verb, call.plural)))

    world.run(300)
    assert {each for each in written if each[0] != "get"} == {("update", "leases")}
    world.restart_operator()
    world.run(100)

    assert (cluster.pods, cluster.status.sleep.waker) == ([waker], waker.name)


def test_what_keeps_it_awake_is_named(world):
    cluster = world.running_cluster(CPU, sleepAfterMinutes=1)
    head = cluster.head

    def keeper():
        world.run(100)
        assert cluster.head is head
        return cluster.status.sleep.kept_awake_by

    cluster.submit(is_detached=True)
    assert keeper() == "an actor"
    cluster.end_work()
    cluster.edit(podTypes=[CPU | {"minWorkers": 1}])
    assert keeper() == "the minimum of cpu"
    cluster.edit(podTypes=[CPU])
    serve = serve_of(world, cluster.session)
    serve.put(config(replicas=0, config_id=None))
    assert keeper() == "the Serve application app"
    serve.shut_down()
    wait_asleep(cluster)


def test_jobs_that_end_between_two_looks_keep_it_awake(world):
    cluster = world.running_cluster(CPU, sleepAfterMinutes=1)
    for _ in range(10):
        cluster.session.jobs += 1
        world.run(20)

    assert len(cluster.made(role=labels.HEAD)) == 1
    assert cluster.made(role=labels.WAKER) == []


@pytest.mark.parametrize(
    "change", [{"podTypes": [CPU | {"minWorkers": 1}]}, {"sleepAfterMinutes": None}]
)
def test_a_minimum_or_the_end_of_sleep_wakes_it(world, change):
    cluster = asleep(world)

    cluster.edit(**change)

    world.until(lambda: cluster.status.phase == "Running")
    world.until(lambda: labels.WAKER not in [pod.role for pod in cluster.pods])
    assert through_the_service(cluster, lambda head: None)


def test_a_lost_waker_is_replaced_and_an_unreachable_one_wakes_the_cluster(world):
    cluster = asleep(world)
    cluster.delete_pod(lost := cluster.pods[0])
    world.until(lambda: lost.is_gone and cluster.status.sleep.waker not in (None, lost.name))
    assert cluster.head is None

    world.wakers_are_unreachable = True
    cluster.pods[0].waker.end()

    world.until(lambda: cluster.status.phase == "Running", 120)
    world.run(200)
    assert "cannot reach" in cluster.status.sleep.kept_awake_by
    assert len(cluster.made(role=labels.HEAD)) == 2


def test_it_stays_awake_where_the_waker_is_refused(world):
    cluster = world.running_cluster(CPU, sleepAfterMinutes=1)
    world.api.pod_quota = 1

    world.run(200)

    assert cluster.status.phase == "Running"
    assert "exceeded quota" in cluster.status.sleep.kept_awake_by


def test_a_new_image_replaces_the_waker_only_once_the_next_runs(world):
    cluster = asleep(world)
    [first] = cluster.pods

    cluster.edit(image=MISSING_IMAGE)
    world.run(100)
    assert cluster.status.sleep.waker == first.name
    cluster.edit(image="ray:2")
    world.until(lambda: [pod.image for pod in cluster.pods] == ["ray:2"])

    assert cluster.head is None


def test_suspending_removes_the_waker_and_resuming_starts_the_head(world):
    cluster = asleep(world)

    cluster.edit(suspend=True)
    world.until(lambda: cluster.status.phase == "Suspended")
    assert cluster.pods == []
    cluster.edit(suspend=None)

    assert cluster.wait_running().head


@pytest.mark.parametrize("seed", range(30))
def test_no_work_is_lost_that_arrives_as_it_falls_asleep(seed):
    """With failing calls, and an operator that is killed now and then."""
    with World(seed, PERIODS) as world:
        story, dice = Story(world), random.Random(seed)
        story.supervise()
        cluster = world.running_cluster(CPU, sleepAfterMinutes=0.2, idleTimeoutMinutes=0)
        world.rules = [story.fate]

        def run_until(condition):
            world.until(lambda: story.supervise() or condition(), 1000, step=0.5)

        for _ in range(4):
            run_until(lambda: any(x.waker and not x.waker.head for x in cluster.pods))
            world.run(dice.uniform(0, 12))
            task = submit(cluster)
            if dice.random() < 0.3:
                story.crash_operator(cluster)
            run_until(lambda task=task: task in world.ray.finished)


def test_a_new_operator_writes_nothing_for_a_cluster_that_sleeps(world):
    cluster = asleep(world)
    world.run(90)
    before = cluster.resource

    world.restart_operator()
    world.run(30)

    assert cluster.resource == before


def test_many_sleepers_are_looked_at_seldom_and_still_wake_at_once(world):
    world.periods = Periods(sleepers_per_second=0.01)
    cluster, _ = (asleep(world, name=name) for name in "ab")
    world.run(20)
    calls = []
    world.rules.append(lambda call: calls.append(call) if call.plural != "leases" else None)
    world.run(300)
    # Each look reads the token again. At the usual pace there would be twenty.
    assert 0 < len(calls) <= 4

    submit(cluster)

    world.until(lambda: cluster.head, 1)
