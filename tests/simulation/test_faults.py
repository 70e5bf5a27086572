"""Faults around the operator. Each scenario also runs with the old mistake put back, and fails."""

import random
import string
from itertools import pairwise
from unittest import mock

import pytest

from rayhelm.api import labels
from rayhelm.operator.cluster.scale_up import planning
from simulation.process import Fate
from simulation.regressions import REGRESSIONS, put_back
from simulation.world import World

SMALL = {"name": "small", "CPU": 1, "maxWorkers": 500}
CHANGED = {"env": {"REVISION": "2"}}
WEBHOOK = "failed calling webhook"
SCENARIOS = []


def guards_against(regression):
    def register(test):
        SCENARIOS.append(pytest.param(test, regression, id=test.__name__))
        return test

    return register


@guards_against("one_clock_for_all_outdated_pods")
def test_each_outdated_pod_has_its_own_deadline_across_a_restart(world):
    cluster = world.running_cluster(SMALL, upgrade={"deadlineMinutes": 5})
    cluster.submit()
    head = cluster.wait_for_tasks(1).head
    cluster.edit(podTypes=[SMALL | CHANGED])
    world.run(240)
    cluster.edit(podDefaults={"env": {"ALL": "2"}})
    world.run(2)

    world.restart_operator()
    world.run(290)

    assert head.is_live
    world.until(lambda: not head.is_live, 15)


@guards_against("a_failed_creation_is_counted")
def test_a_head_that_a_webhook_fails_is_told_as_that(world):
    world.fail("create", "pods", status=500, message=WEBHOOK)
    world.start_operator()
    cluster = world.add_cluster(image="ray:1", podTypes=[SMALL])
    world.run(60)

    assert WEBHOOK in cluster.condition("Ready").message
    assert (cluster.status.head.pod, cluster.status.autoscaler_retries) == (None, 0)
    world.rules.clear()
    cluster.wait_running(40)


@guards_against("a_failed_creation_is_counted")
def test_a_worker_that_a_webhook_fails_is_told_as_that(world):
    cluster = world.running_cluster(SMALL)
    world.fail("create", "pods", status=500, message=WEBHOOK)
    cluster.submit()
    world.run(2)

    for _ in range(60):
        assert WEBHOOK in cluster.status.waiting[0].message
        assert cluster.status.workers.starting == 0
        world.run(1)
    world.rules.clear()
    cluster.wait_for_tasks(1, 40)


def test_a_pod_whose_answer_was_lost_is_not_made_twice(world):
    world.fail("create", "pods", answer=504)
    cluster = world.running_cluster(SMALL)
    cluster.submit(3)
    cluster.wait_for_tasks(3)
    world.run(60)

    assert len(world.kubelet.history) == 4


@guards_against("an_unlisted_worker_goes_undrained")
def test_a_worker_that_joined_since_the_last_poll_keeps_its_work(world):
    cluster = world.running_cluster(SMALL)
    world.kubelet.join_seconds = (2, 2)
    cluster.submit()
    (worker,) = world.until(lambda: [pod for pod in cluster.workers() if pod.is_running])
    world.gcs_delays = lambda: (0, 8)
    cluster.wait_for_tasks(1)

    cluster.edit(podTypes=[SMALL | CHANGED])
    world.run(60)

    assert worker.is_live
    assert worker.node.tasks


@guards_against("plans_and_renewals_share_threads")
def test_slow_plans_delay_neither_the_lease_nor_another_cluster(world):
    world.start_operator()
    spec = {"image": "ray:1", "podTypes": [{**SMALL, "maxWorkers": 1}]}
    quick, *slow = [world.add_cluster(f"c{number}", **spec) for number in range(61)]
    for cluster in (quick, *slow):
        cluster.wait_running()
    renewals, plan = [], planning.plan
    world.rules.append(lambda call: renewals.append(world.now) if call.plural == "leases" else None)

    def slowly(types, nodes, demand, limit, max_cost):
        if len(demand.tasks) > 1:
            world.loop.compute(0.3)
        return plan(types, nodes, demand, limit, max_cost)

    with mock.patch.object(planning, "plan", slowly):
        for number in range(12):
            for cluster in slow:
                cluster.submit(resources={"CPU": 2 + number})
            world.run(1)
        quick.submit()
        world.until(quick.made, 0.5, step=0.05)
        world.run(10)

    assert max(after - before for before, after in pairwise(renewals)) < 3.1


def test_a_slow_api_call_delays_no_other_cluster(world):
    world.start_operator()
    spec = {"image": "ray:1", "podTypes": [SMALL]}
    quick, *slow = [world.add_cluster(f"c{number}", **spec) for number in range(20)]
    for cluster in (quick, *slow):
        cluster.wait_running()
    world.rules.append(
        lambda call: Fate(seconds=9) if call.plural == "pods" and "c0-" not in call.name else None
    )
    for cluster in slow:
        cluster.submit(50)
    world.run(2)

    quick.submit()

    world.until(quick.made, 0.75, step=0.05)


@guards_against("tokens_are_forgotten_with_the_lease")
def test_a_changed_token_and_an_outage_leave_a_busy_head_alone(world):
    # A quota refuses the copy of the token, so that only the process remembers it.
    world.refuse_token_copies()
    cluster = world.running_cluster(SMALL)
    cluster.submit()
    head = cluster.wait_for_tasks(1).head
    cluster.change_token()
    world.until(lambda: cluster.status.outdated)

    world.operators[0].cut(12)
    world.run(120)

    assert head.is_live
    cluster.end_work()
    world.until(lambda: cluster.session and cluster.head.token != head.token)


@guards_against("a_refused_deletion_ends_the_reconcile")
def test_a_pod_that_cannot_be_deleted_stops_no_healing(world):
    cluster = world.running_cluster({**SMALL, "minWorkers": 1})
    world.until(lambda: cluster.status.workers.ready)
    (worker,) = cluster.workers()
    refusal = Fate(status=403, message="a policy protects it")
    world.rules.append(lambda c: refusal if (c.verb, c.name) == ("delete", worker.name) else None)
    world.kubelet.end(worker)
    world.run(2)

    cluster.delete_pod(cluster.head)

    world.until(lambda: cluster.session and cluster.status.workers.ready == 1)
    assert refusal.message in cluster.events("DeleteRefused")[0]


def test_a_dead_head_is_deleted_before_the_next_is_made(world):
    cluster = world.running_cluster(SMALL)
    head = cluster.head
    world.fail("delete", "pods", seconds=3)

    world.kubelet.end(head)
    world.until(lambda: len(cluster.made(role=labels.HEAD)) == 2, step=0.01)

    assert head.deadline or head.is_gone


def test_a_dead_head_that_cannot_be_deleted_is_replaced(world):
    cluster = world.running_cluster(SMALL)
    head = cluster.head
    world.fail("delete", "pods", status=403)

    world.kubelet.end(head)
    world.until(lambda: cluster.status.head.ready and cluster.status.head.pod != head.name)

    assert not head.is_gone


@guards_against("the_lease_goes_before_the_writes")
def test_a_successor_waits_for_the_creations_in_flight(world):
    hand_over_during_a_creation(world, seconds=4)


def test_a_creation_that_outlasts_the_grace_period_leaves_the_lease_to_expire(world):
    hand_over_during_a_creation(world, seconds=11)


def hand_over_during_a_creation(world, seconds):
    cluster = world.running_cluster(SMALL)
    first, _ = world.operators[0], world.start_operator("successor")
    slow = Fate(seconds=seconds)
    world.rules.append(
        lambda c: slow if (c.process, c.verb, c.plural) == (first, "create", "pods") else None
    )
    world.kubelet.end(cluster.head)
    world.run(0.5)

    first.stop()

    world.until(lambda: cluster.session, 40)
    world.run(30)
    assert len(cluster.made(role=labels.HEAD)) == 2


@guards_against("a_blind_operator_keeps_the_lease")
def test_an_operator_that_cannot_list_pods_says_so_and_makes_way(world):
    blind = world.start_operator("blind")
    blind.may_not_list.add("pods")
    cluster = world.add_cluster(image="ray:1", podTypes=[SMALL])
    world.run(20)

    assert cluster.status.phase == "Error"
    assert "may not list pods" in cluster.condition("Stalled").message
    assert blind.heartbeat.trouble()
    world.start_operator("sighted")
    cluster.wait_running(10)


@guards_against("a_launch_runs_to_its_end")
def test_a_suspend_interrupts_a_launch(world):
    cluster = world.running_cluster(SMALL)
    world.fail("create", "pods", seconds=0.05)
    cluster.submit(400)
    world.until(lambda: len(cluster.made()) >= 73, step=0.01)

    cluster.edit(suspend=True)
    world.until(lambda: cluster.status.phase == "Suspended")

    assert len(cluster.made()) < 73 + 18


def test_a_resume_that_overtakes_the_deletion_counts_no_failure(world):
    cluster = world.running_cluster(SMALL)
    head = cluster.head
    world.fail("delete", "pods", seconds=3)
    cluster.edit(suspend=True)
    world.run(1)

    cluster.edit(suspend=None)

    assert cluster.wait_running().head is not head
    assert cluster.status.autoscaler_retries == 0


@guards_against("an_invalid_spec_stops_everything")
def test_an_invalid_spec_is_told_and_the_last_good_one_heals_and_scales(world):
    cluster = world.running_cluster(SMALL)
    cluster.edit(headPodType="nothing")
    world.restart_operator()
    world.run(5)
    up_to_date = cluster.condition("UpToDate")
    assert (up_to_date.status, up_to_date.reason) == ("False", "InvalidSpec")
    assert cluster.status.observed_generation == 2

    cluster.delete_pod(cluster.head)
    world.until(lambda: cluster.session)
    cluster.submit(2)

    cluster.wait_for_tasks(2)


@guards_against("an_overwritten_status_stays")
def test_an_overwritten_status_is_repaired(world):
    cluster = world.running_cluster(SMALL)
    world.run(30)
    true = cluster.status

    world.api.put("rayclusters", {**cluster.resource, "status": {"phase": "Error"}})

    world.until(lambda: cluster.status == true, 11)


@guards_against("launches_wait_for_drains")
def test_the_drain_of_a_frozen_worker_holds_back_no_launch(world):
    large = {"name": "large", "CPU": 4, "maxWorkers": 1}
    cluster = world.running_cluster(SMALL, large, idleTimeoutMinutes=0.1)
    cluster.submit(seconds=1)
    world.until(lambda: world.ray.finished)
    world.kubelet.silence(cluster.workers()[0])
    world.run(8)

    cluster.submit(resources={"CPU": 4})

    world.until(lambda: cluster.made("large"), 0.75, step=0.05)


def types_with_env(texts):
    return [{**SMALL, "name": f"t{n}", "env": {"LONG": text}} for n, text in enumerate(texts)]


def noise(seed, length):
    return "".join(random.Random(seed).choices(string.ascii_letters, k=length))


@guards_against("the_head_carries_any_spec_untried")
def test_a_spec_above_the_size_of_an_annotation_works(world):
    cluster = world.running_cluster(SMALL)
    first = cluster.head

    cluster.edit(podTypes=types_with_env([noise(0, 9000)] * 30), podDefaults=CHANGED)

    world.until(lambda: first.is_gone and cluster.session)
    cluster.submit()
    cluster.wait_for_tasks(1)


@guards_against("the_head_carries_any_spec_untried")
def test_a_spec_that_no_head_can_carry_is_refused_before_any_change(world):
    cluster = world.running_cluster(SMALL)
    head = cluster.head

    cluster.edit(podTypes=types_with_env(noise(n, 12000) for n in range(30)), podDefaults=CHANGED)
    world.run(60)

    assert cluster.head is head
    assert "Kubernetes allows 256" in cluster.condition("Stalled").message


def test_a_head_stays_if_its_successor_would_be_refused(world):
    cluster = world.running_cluster(SMALL)
    head = cluster.head

    cluster.edit(podDefaults={"podConfig": {"spec": {"serviceAccountName": "forbidden"}}})
    world.run(60)

    assert cluster.head is head
    assert "a policy forbids" in cluster.status.outdated[0].waiting_for
    assert not cluster.made(role=labels.IMAGE_CHECK)


@guards_against("a_drain_is_forgotten_in_a_restart")
def test_a_worker_drained_just_before_a_restart_has_not_failed(world):
    cluster = world.running_cluster(SMALL, idleTimeoutMinutes=0)
    world.fail("delete", "pods", seconds=5)
    cluster.submit(seconds=1)
    (worker,) = cluster.wait_for_tasks(1).workers()
    world.until(lambda: worker.node.is_drained, step=0.01)

    world.restart_operator()
    world.rules.clear()
    world.until(lambda: worker.is_gone)
    world.run(5)

    assert cluster.status.last_failure is None


@pytest.mark.parametrize(("scenario", "regression"), SCENARIOS)
def test_the_scenario_fails_with_the_mistake_put_back(scenario, regression):
    with put_back(regression), World() as world, pytest.raises(AssertionError):
        scenario(world)


def test_every_mistake_has_a_scenario():
    assert {each.values[1] for each in SCENARIOS} == set(REGRESSIONS)
