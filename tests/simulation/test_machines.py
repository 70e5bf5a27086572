"""Nodes that die, are cut off, come back and are drained."""

import pytest

from rayhelm.api import labels
from simulation.runs import Run
from simulation.service import serving
from simulation.waker import through_the_service

CPU = {"name": "cpu", "maxWorkers": 2}
REDIS = {"faultTolerance": {"redis": {"address": "redis:6379"}}}
GRACE = 55


def at_work(world, tasks=2, pod_type=CPU, **spec):
    """On three machines, so that the head and each worker has one of its own."""
    world.kubelet.add_machines(3)
    world.start_operator(ray_runs=True)
    cluster = world.running_cluster(pod_type, **spec)
    cluster.submit(tasks, is_detached="faultTolerance" in spec)
    return cluster.wait_for_tasks(tasks)


def working(cluster):
    return [pod for pod in cluster.workers() if pod.is_reachable and pod.node and pod.node.tasks]


def billed(cluster):
    return sum(rate.pods for rate in cluster.status.bill.rates)


@pytest.mark.parametrize("fault", ["power_off", "cut_off"])
def test_a_lost_worker_frees_its_slot_its_tasks_and_its_price(world, fault):
    cluster = at_work(world)
    lost = cluster.workers()[0]

    getattr(lost.machine, fault)()

    world.until(lambda: len(working(cluster)) == 2, GRACE + 15)
    world.run(2)
    assert (billed(cluster), cluster.status.workers.ready) == (3, 2)
    assert cluster.events("NodeLost") == [
        f"Worker {lost.name}: was lost with the node {lost.machine}"
    ]
    assert cluster.status.pod_types[0].unavailable is None
    world.until(lambda: lost.is_gone, 35)


@pytest.mark.parametrize("operator_dies", [False, True])
@pytest.mark.parametrize("spec", [{}, REDIS])
def test_a_lost_head_is_replaced_and_never_stands_beside_the_next(world, spec, operator_dies):
    cluster = at_work(world, **spec)
    old = cluster.head

    old.machine.cut_off()
    if operator_dies:
        world.operators[0].crash(closes_sockets=False)
        world.later(GRACE + 8, world.start_operator, "next")

    patience = GRACE + 15 + 35 * operator_dies + 30 * (operator_dies and bool(spec))
    world.until(lambda: len(cluster.made(role=labels.HEAD)) == 2, patience)
    old.machine.come_back()
    reached = []
    for _ in range(100):
        through_the_service(cluster, reached.append)
        world.run(0.2)
    assert set(reached) == {cluster.head} != {old}
    assert cluster.status.head.last_failure.reason == "NodeLost"
    assert len(working(cluster)) == (2 if spec else 0)


def test_a_group_that_loses_a_machine_is_replaced_whole(world):
    cluster = at_work(world, pod_type=CPU | {"hosts": 2})
    old = cluster.workers()

    old[0].machine.power_off()

    world.until(lambda: len(set(working(cluster)) - set(old)) == 2, GRACE + 50)


def test_a_pod_that_lands_on_a_dead_machine_is_not_followed_by_the_next(world):
    cluster = at_work(world, tasks=1)
    empty = next(each for each in world.kubelet.machines if not each.present)

    empty.power_off()
    cluster.submit()

    cluster.wait_for_tasks(2, seconds=30)
    assert [pod.machine is empty for pod in cluster.made()] == [False, True, False]


@pytest.mark.parametrize("role", [labels.HEAD, labels.WORKER])
def test_a_pod_whose_machine_dies_in_a_long_pull_is_replaced_as_soon(world, role):
    cluster = at_work(world, tasks=1)
    world.kubelet.start_seconds = (1000, 1000)
    cluster.delete_pod(cluster.head) if role == labels.HEAD else cluster.submit()
    world.run(30)
    world.kubelet.start_seconds = (1, 1)

    cluster.made(role=role)[-1].machine.power_off()

    world.until(lambda: cluster.made(role=role)[2:] and cluster.made(role=role)[2].node, GRACE + 15)


def test_a_pod_that_was_slow_to_start_outlasts_a_silent_kubelet_like_any_other(world):
    world.kubelet.start_seconds = (25, 25)
    cluster = at_work(world, tasks=1)
    world.run(5)
    pods = cluster.pods

    cut_from_the_api(world, cluster)
    world.run(240)

    assert [pod for pod in cluster.pods if pod.is_live] == pods


def cut_from_the_api(world, cluster):
    for machine in world.kubelet.machines:
        machine.silence_kubelet()


def cut_off_with_the_api(world, cluster):
    cut_from_the_api(world, cluster)
    world.is_out_of_reach = lambda pod: True


def cut_from_ray(world, cluster):
    world.is_out_of_reach = lambda pod: True


def kept_from_workers_by_a_policy(world, cluster):
    cluster.workers()[0].machine.silence_kubelet()
    world.is_out_of_reach = lambda pod: not pod.is_head


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    "fault", [cut_from_the_api, cut_off_with_the_api, cut_from_ray, kept_from_workers_by_a_policy]
)
def test_one_witness_removes_nothing(world, fault, restarts):
    cluster = at_work(world)
    pods = cluster.pods

    fault(world, cluster)
    world.run(120)
    if restarts:
        world.restart_operator()
    world.run(120)
    world.is_out_of_reach = lambda pod: False
    for machine in world.kubelet.machines:
        machine.come_back()

    assert cluster.wait_running().pods == pods
    assert (len(cluster.running()), cluster.status.last_failure) == (2, None)


def test_two_machines_that_die_together_are_both_lost(world):
    cluster = at_work(world)

    for pod in cluster.workers():
        pod.machine.power_off()

    world.until(lambda: len(working(cluster)) == 2, GRACE + 15)


@pytest.mark.parametrize("kubelet_first", [False, True])
@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize("resources", [{}, {"CPU": 1}])
def test_a_run_that_is_cut_off_starts_again_only_once_it_has_ended(
    world, resources, retries, kubelet_first
):
    cluster = at_work(world, tasks=1)
    run = Run(cluster, "train").create(
        "light 150 0", retries=retries, entrypointResources=resources
    )
    machine = run.wait_running().executions[0].node.pod.machine
    if kubelet_first:
        machine.silence_kubelet()
        world.run(GRACE + 10)

    machine.cut_off()

    status = run.result(400)
    lost = "WorkerLost" if resources else "HeadLost"
    assert [each.reason for each in status.attempts] == [lost, "Succeeded"][: retries + 1]
    assert len(run.executions) == retries + 1


@pytest.mark.parametrize("spec", [{}, REDIS])
@pytest.mark.parametrize("resources", [{}, {"CPU": 1}])
def test_a_pod_that_is_evicted_from_a_silent_kubelet_is_ended_through_ray(world, resources, spec):
    cluster = at_work(world, tasks=1, **spec)
    run = Run(cluster, "train").create("light 500 0", retries=1, entrypointResources=resources)
    pod = run.wait_running().executions[0].node.pod

    pod.machine.silence_kubelet()

    world.until(lambda: len(run.executions) == 2, 450, step=1)
    assert pod.has_stopped


@pytest.mark.parametrize("resources", [{}, {"CPU": 1}])
def test_a_suspension_gives_a_last_try_that_is_cut_off_no_successor(world, resources):
    cluster = at_work(world, tasks=1)
    run = Run(cluster, "train").create("light 500 0", entrypointResources=resources)
    run.wait_running().executions[0].node.pod.machine.cut_off()

    run.suspend()
    world.run(20)
    run.suspend(False)

    assert (run.result(200).state, len(run.executions)) == ("Failed", 1)


def test_an_attempt_that_ended_itself_in_a_short_cut_says_so(world):
    cluster = at_work(world, tasks=1)
    run = Run(cluster, "train").create("light 60 0", retries=1).wait_running()

    cluster.head.machine.cut_off()
    world.run(32)
    cluster.head.machine.come_back()

    assert [each.reason for each in run.result().attempts] == ["CutOff", "Succeeded"]


def test_a_sleeping_cluster_gets_another_waker_and_sleeps_on(world):
    world.kubelet.add_machines(3)
    cluster = world.running_cluster(CPU, sleepAfterMinutes=0.2)
    world.until(lambda: [pod.role for pod in cluster.pods] == [labels.WAKER], 120)

    cluster.pods[0].machine.power_off()
    world.run(GRACE + 12)

    arrivals = []
    assert len(cluster.made(role=labels.HEAD)) == 1
    assert through_the_service(cluster, arrivals.append)
    assert world.until(lambda: arrivals) == [cluster.head]


@pytest.mark.parametrize("victim", ["the head", "a worker", "the head and a worker"])
def test_a_service_is_whole_again_soon_after_a_machine_is_lost(world, victim):
    world.kubelet.add_machines(2 if " and " in victim else 3)
    service = serving(world, replicas=2)
    machine = (service.workers[0] if victim == "a worker" else service.cluster.head).machine
    service.is_excused = True

    machine.power_off()

    def is_whole():
        return len([pod for pod in service.endpoints() if pod.is_reachable]) == 2

    world.run(6)
    assert [pod.is_reachable for pod in service.endpoints()] == [True] * (
        1 + (victim == "the head")
    )
    world.until(is_whole, GRACE + 25, about=service)
    world.until(lambda: all(pod.is_reachable for pod in service.pods), GRACE + 35)
    service.wait_settled(60)


@pytest.mark.parametrize(("hidden", "left"), [(1, 2), (2, 3), (3, 3)])
def test_the_operators_word_alone_turns_requests_away_from_no_more_than_half(world, hidden, left):
    world.kubelet.add_machines(4)
    service = serving(world, replicas=3)
    pods = service.pods

    world.is_out_of_reach = service.workers[:hidden].__contains__
    world.run(100)
    assert len(service.endpoints()) == left
    world.is_out_of_reach = lambda pod: False
    world.run(6)

    assert (len(service.endpoints()), service.pods) == (3, pods)


@pytest.mark.parametrize(("most", "at_once"), [(3, 1), (2, 0)])
def test_a_drained_workers_successor_starts_at_once_within_the_limits(world, most, at_once):
    cluster = at_work(world, pod_type=CPU | {"maxWorkers": most})
    drained = cluster.workers()[0]

    drained.machine.drain()
    world.run(10)
    world.restart_operator()
    world.run(18)

    assert (drained.is_gone, len(cluster.made())) == (False, 2 + at_once)
    world.run(3)
    assert len(working(cluster)) == 1 + at_once
    cluster.wait_for_tasks(2)
    assert len(cluster.made()) == 3


def test_an_idle_worker_that_is_drained_gets_no_successor(world):
    cluster = at_work(world, pod_type=CPU | {"maxWorkers": 3})
    cluster.end_work()
    world.run(2)

    cluster.workers()[0].machine.drain()
    world.run(60)

    assert len(cluster.made()) == 2


def free(world):
    machines = world.kubelet.machines
    assert [x.may_be_consolidated for x in machines] == [x.may_be_scaled_down for x in machines]
    return [each.may_be_consolidated for each in machines]


@pytest.mark.parametrize("has_karpenter", [False, True])
def test_only_machines_with_work_are_kept_from_node_autoscalers(world, has_karpenter):
    world.has_karpenter = has_karpenter
    cluster = at_work(world, pod_type=CPU | {"minWorkers": 2})
    world.run(100)
    assert free(world) == [False] * 3
    assert len(cluster.made(role=labels.GUARD)) == 3 * has_karpenter

    cluster.end_work()
    cluster.session.has_idle_driver = True
    world.run(80)
    assert free(world) == [False, True, True]
    cluster.session.has_idle_driver = False
    world.run(20)
    assert (free(world), len(cluster.pods)) == ([True] * 3, 3)

    cluster.submit(1, seconds=1, owned_seconds=500)
    for _ in range(200):
        world.run(1)
        assert sorted(free(world)) == [False, False, True]


def test_karpenters_notice_reaches_a_busy_worker_as_a_drain(world):
    world.has_karpenter = True
    cluster = at_work(world, pod_type=CPU | {"maxWorkers": 3})
    world.run(10)
    worker = cluster.workers()[0]

    worker.machine.get_notice()
    world.run(10)

    assert worker.node.is_draining
    assert (worker.machine.present, len(cluster.made())) == ([worker], 3)


def test_without_a_guard_the_pod_itself_holds_its_machine(world):
    world.has_karpenter = True
    cluster = at_work(world, tasks=1)
    world.run(10)
    world.fail("create", "pods", status=403)

    for guard in cluster.made(role=labels.GUARD):
        world.kubelet.end(guard)
    world.run(2)

    assert sorted(each.may_be_consolidated for each in world.kubelet.machines) == [
        False,
        False,
        True,
    ]


def test_a_users_own_word_to_node_autoscalers_stands(world):
    world.has_karpenter = True
    own = {labels.EVICTABLE: "false", labels.NO_DISRUPTION: "true"}
    cluster = at_work(world, pod_type=CPU | {"minWorkers": 2}, podDefaults={"annotations": own})

    cluster.end_work()
    world.run(200)

    assert (free(world), cluster.made(role=labels.GUARD)) == ([False] * 3, [])


@pytest.mark.parametrize("is_refused", [False, True])
def test_the_head_prefers_no_spot_node_where_the_platform_allows(world, is_refused):
    world.api.refuses_affinities = is_refused

    cluster = at_work(world)

    assert ("gke-spot" in str(cluster.head.spec)) != is_refused
    assert cluster.status.last_failure is None
