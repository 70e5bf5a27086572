"""`serve.canaryPercent`. In every test, a request that would fail breaks a rule of `Service`."""

import pytest

from simulation.serve import FAILING_IMAGE, UNCOUNTED_IMAGE
from simulation.service import config, serving

HELD = ["Ready", "MinWorkersReady"]
OLD, NEW = "ray:1", "ray:2"


def held(world, image=NEW, old_image=OLD, **serve):
    service = serving(world, 4, {"canaryPercent": 25, **serve}, image=old_image)
    service.requests_a_second = 8
    service.edit(image=image)
    return service, service.wait_held(25)


def capacities(service):
    return [each.capacity_percent for each in service.status.serve.clusters]


@pytest.mark.parametrize(
    "surge", [100, *(pytest.param(x, marks=pytest.mark.long) for x in (10, 0))]
)
def test_a_canary_is_held_past_the_deadline_and_a_restart_until_it_is_promoted(world, surge):
    service, canary = held(world, surgePercent=surge)
    spec = service.resource["spec"]

    world.run(130)
    world.restart_operator()
    world.run(30)
    assert (service.holds(), service.images()) == (HELD, [OLD, OLD, OLD, NEW])
    assert service.status.condition("UpToDate").reason == "CanaryHeld"
    service.promote(canary)

    assert (service.wait_settled().cluster, service.images()) == (canary, [NEW] * 4)
    assert ("UpToDate" in service.holds(), service.resource["spec"]) == (True, spec)
    assert service.fewest_replicas == (4 if surge else 3)


def test_the_status_has_each_versions_requests_and_is_seldom_written(world):
    service, _ = held(world)
    service.error_rates = {OLD: 0.05, NEW: 0.05}
    world.run(60)
    writes = []
    world.rules = [lambda call: writes.append(call.plural) if call.verb == "patch" else None]

    world.run(300)

    old, new = (each.requests for each in service.status.serve.clusters)
    assert old.count + new.count == pytest.approx(8 * 300, rel=0.02)
    assert new.count / (old.count + new.count) == pytest.approx(0.25, abs=0.03)
    assert old.errors / old.count == pytest.approx(0.05, abs=0.02)
    assert (new.median_ms, new.p95_ms) == (108, 108)
    assert 0 < sum("rayservices" in each for each in writes) <= 30
    assert service.is_held(25)


def test_the_key_moves_the_hold_both_ways_and_at_100_ends_it(world):
    service, canary = held(world)

    for percent in (75, 50):
        service.edit({"canaryPercent": percent})
        assert service.wait_held(percent) is canary
        world.run(60)
        assert capacities(service) == [100 - percent, percent]
        assert service.images().count(NEW) == percent // 25
    service.edit({"canaryPercent": 100})

    assert service.wait_settled().cluster is canary


@pytest.mark.parametrize("surge", [100, 0])
def test_a_rollback_takes_the_canary_out_at_once(world, surge):
    service, _ = held(world, surgePercent=surge)
    old = service.clusters[0]

    service.edit(image=OLD)
    world.run(2)

    assert set(service.images()) == {OLD}
    assert (service.wait_settled().cluster, service.images()) == (old, [OLD] * 4)


@pytest.mark.parametrize("old_image", [OLD, UNCOUNTED_IMAGE])
def test_a_canary_that_fails_requests_is_rolled_back_within_a_minute(world, old_image):
    service, _ = held(world, FAILING_IMAGE, old_image)

    world.until(lambda: FAILING_IMAGE not in service.images(), 60)

    stalled = service.wait_settled().status.condition("Stalled")
    assert (stalled.status, stalled.reason) == ("True", "CanaryFailed")
    assert ("against 0 of" in stalled.message) == (old_image == OLD)
    world.restart_operator()
    world.run(100)
    assert (service.images(), service.status.serve.clusters_made) == ([old_image] * 4, 2)


@pytest.mark.long
def test_a_canary_that_begins_to_fail_late_is_rolled_back_too(world):
    service, _ = held(world)
    world.run(400)

    service.error_rates[NEW] = 0.5

    world.until(lambda: NEW not in service.images(), 60)


def test_a_changed_config_is_a_canary_in_a_cluster_of_its_own(world):
    service = serving(world, 4, {"canaryPercent": 25})

    service.edit({"config": config("v2:Model", 4)})

    canary = service.wait_held(25)
    assert service.answers() == {(OLD, "v1:Model"), (OLD, "v2:Model")}
    service.edit({"canaryPercent": 100})
    assert service.wait_settled().cluster is canary


def test_a_later_version_replaces_the_canary_and_does_not_inherit_its_promotion(world):
    service, first = held(world)

    service.promote(first)
    service.edit(image="ray:3")

    assert service.wait_held(25) is not first
    world.run(120)
    assert (service.images(), capacities(service)) == ([OLD, OLD, OLD, "ray:3"], [75, 25])


def test_a_promotion_is_spent_once_its_canary_was_rolled_back(world):
    service, canary = held(world, surgePercent=25, drainSeconds=100)
    service.promote(canary)
    service.edit(image=OLD)
    world.run(10)

    service.edit(image=NEW)

    assert service.wait_held(25) is canary
    world.run(60)
    assert service.is_held(25)


def test_the_way_back_is_no_canary_but_the_version_that_was_left_is_one_again(world):
    service, canary = held(world)
    service.promote(canary)
    service.wait_settled()

    service.edit(image=OLD)
    assert service.wait_settled().images() == [OLD] * 4

    service.edit(image=NEW)
    assert service.wait_held(25)


def test_a_lost_head_is_replaced_with_no_canary(world):
    service = serving(world, 4, {"canaryPercent": 25})
    old = service.cluster

    world.kubelet.end(old.head)
    world.run(5)

    assert service.wait_settled().cluster is not old


@pytest.mark.parametrize("which", [0, 1], ids=["the old version's", "the canary's"])
def test_a_head_that_is_lost_meanwhile_promotes_nothing(world, which):
    service, _ = held(world)
    world.run(20)
    lost = service.clusters[which]

    world.kubelet.end(lost.head)
    world.until(lambda: lost not in service.clusters, 300)

    service.wait_held(25)
    world.run(60)
    assert service.images() == [OLD, OLD, OLD, NEW]
