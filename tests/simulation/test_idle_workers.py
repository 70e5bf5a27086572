"""How long an idle worker stays."""

import pytest

from simulation.runs import Run
from simulation.serve import serve_of

CPU = {"name": "cpu", "CPU": 1, "maxWorkers": 2}


def work(cluster, count=1):
    """A driver whose tasks take 2 s. Returns when they have ended."""
    world = cluster.world
    goal = len(world.ray.finished) + count
    cluster.submit(count, seconds=2)
    world.until(lambda: len(world.ray.finished) == goal)


def seconds_until_gone(cluster, type_name=None):
    def are_gone():
        return all(pod.node.is_drained for pod in cluster.workers(type_name))

    began = cluster.world.now
    cluster.world.until(are_gone, 400)
    return cluster.world.now - began


def test_it_goes_about_ten_seconds_after_the_last_driver(world):
    cluster = world.running_cluster(CPU)
    work(cluster)

    assert 10 <= seconds_until_gone(cluster) < 14
    world.until(lambda: "nothing has used the cluster for 10 s" in str(cluster.events()))


def with_a_notebook(cluster):
    cluster.session.has_idle_driver = True


def with_a_detached_actor(cluster):
    cluster.submit(resources={"desk": 1}, is_detached=True)


def with_serve(cluster):
    serve_of(cluster.world, cluster.session)


@pytest.mark.parametrize("stay", [with_a_notebook, with_a_detached_actor, with_serve])
def test_it_stays_five_minutes_for_whoever_could_send_more(world, stay):
    cluster = world.running_cluster(CPU, {"name": "desk", "rayResources": {"CPU": 0, "desk": 1}})
    stay(cluster)
    work(cluster)

    assert 300 <= seconds_until_gone(cluster, "cpu") < 303


def test_it_goes_soon_after_a_notebook_has_left(world):
    cluster = world.running_cluster(CPU)
    with_a_notebook(cluster)
    work(cluster)
    world.run(120)

    cluster.end_work()

    assert 10 <= seconds_until_gone(cluster) < 14


@pytest.mark.parametrize("place", ["cluster", "type"])
def test_a_timeout_that_is_set_holds_with_no_driver_too(world, place):
    timeout = {"idleTimeoutMinutes": 5}
    own, common = (timeout, {}) if place == "type" else ({}, timeout)
    cluster = world.running_cluster(CPU | own, **common)
    work(cluster)

    assert 300 <= seconds_until_gone(cluster) < 303


def test_a_minimum_stays(world):
    cluster = world.running_cluster(CPU | {"minWorkers": 1})
    work(cluster, 8)
    assert len(cluster.made()) == 2

    world.run(20)

    assert len(cluster.workers()) == 1
    world.run(400)
    assert (len(cluster.workers()), len(cluster.made())) == (1, 2)


@pytest.mark.parametrize(
    ("pauses", "launches"),
    [([1] * 6, 1), ([8] * 6, 1), ([25] * 6, 2), ([55] * 6, 2), ([25, 2] * 3, 2), ([90] * 3, 4)],
)
def test_jobs_that_follow_each_other_share_their_worker(world, pauses, launches):
    cluster = world.running_cluster(CPU)
    work(cluster)
    for pause in pauses:
        world.run(pause)
        work(cluster)

    assert len(cluster.made()) == launches
    assert seconds_until_gone(cluster) < 64


def test_a_long_pause_ends_what_short_ones_have_taught(world):
    cluster = world.running_cluster(CPU)
    for pause in (30, 30, 200):
        work(cluster)
        world.run(pause)
    work(cluster)

    assert seconds_until_gone(cluster) < 14


def test_it_stays_for_a_run_that_waits(world):
    world.start_operator(ray_runs=True)
    slow = {"name": "slow", "minWorkers": 1, "rayResources": {"CPU": 0, "desk": 1}}
    cluster = world.running_cluster(CPU)
    work(cluster)
    [worker] = cluster.workers()

    world.kubelet.start_seconds = 60, 60
    cluster.edit(podTypes=[CPU, slow])
    world.run(3)
    run = Run(cluster, "next").create(entrypointResources={"CPU": 1})
    world.run(45)

    assert "minWorkers" in run.status.message
    assert run.result().state == "Succeeded"
    assert cluster.made("cpu") == [worker]


def test_it_stays_while_ray_does_not_say_who_is_there(world):
    cluster = world.running_cluster(CPU)
    world.ray.hides_its_users = True
    work(cluster)

    assert seconds_until_gone(cluster) >= 300
