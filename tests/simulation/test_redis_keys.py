"""Keys go from Redis once nothing can use them. That none goes sooner is a rule of every test."""

import pytest

from rayhelm.api import labels
from rayhelm.operator.shared.activity import REST_SECONDS
from simulation.api_server import with_metadata
from simulation.service import Service

CPU = {"name": "cpu", "minWorkers": 1}
REDIS = {"redis": {"address": "redis:6379"}}
AT_ONCE = {"deadlineMinutes": 0}


def stored(world, **spec):
    return world.running_cluster(CPU, faultTolerance=REDIS, upgrade=AT_ONCE, **spec)


def wait_sessions(world, *sessions, seconds=90, address="redis:6379"):
    world.until(lambda: world.redis.sessions(address) == set(sessions), seconds)


def wait_nothing_left(world):
    world.until(lambda: not any(world.api.objects.values()))


def test_a_deleted_clusters_keys_go_and_its_namesakes_stay(world):
    other, cluster = stored(world, namespace="other"), stored(world)

    cluster.delete()
    world.until(lambda: not world.api.list("services", "team"))
    namesake = stored(world)

    wait_sessions(world, other.head.session, namesake.head.session)


def test_a_cluster_that_was_deleted_while_no_operator_ran_is_not_forgotten(world):
    cluster = stored(world)
    world.operators[0].stop()
    world.run(15)
    cluster.delete()
    world.run(60)
    assert world.redis.sessions()

    world.start_operator()

    wait_sessions(world)
    world.until(lambda: not world.api.list("jobs") and not world.api.list("pods"))


def test_a_session_goes_once_the_next_has_begun(world):
    cluster = stored(world)
    for image in ("ray:2", "ray:1"):
        cluster.edit(image=image)
        world.until(lambda image=image: cluster.session and cluster.head.image == image, 120)

    wait_sessions(world, cluster.head.session)
    world.until(lambda: len(world.api.list("jobs")) == 1)


@pytest.mark.parametrize("then", [None, {"redis": {"address": "other:6379"}}])
def test_the_redis_that_a_cluster_has_left_is_emptied(world, then):
    cluster = stored(world)

    cluster.edit(faultTolerance=then)

    wait_sessions(world, seconds=120)
    wait_sessions(
        world, *([cluster.wait_running().head.session] if then else []), address="other:6379"
    )


def test_a_suspended_cluster_keeps_its_keys_through_a_change_that_is_taken_back(world):
    cluster = stored(world)
    session = cluster.head.session
    cluster.edit(suspend=True)
    world.until(lambda: not cluster.pods)

    cluster.edit(image="ray:2", faultTolerance={"redis": {"address": "other:6379"}})
    world.restart_operator()
    world.run(120)
    cluster.edit(image="ray:1", faultTolerance=REDIS, suspend=None)

    assert cluster.wait_running().head.session == session
    cluster.edit(suspend=True, faultTolerance=None)
    world.run(60)
    assert world.redis.sessions() == {session}
    cluster.delete()
    wait_sessions(world)
    wait_nothing_left(world)


def test_a_services_old_clusters_leave_no_keys(world):
    world.start_operator(ray_services=True)
    service = Service(world, faultTolerance=REDIS).wait_settled()

    service.edit(image="ray:2")
    service.wait_settled()

    wait_sessions(world, service.cluster.head.session)


def test_an_unreachable_redis_is_logged_and_tried_again(world, caplog):
    cluster = stored(world)
    session = cluster.head.session
    world.redis.unreachable.add("redis:6379")

    cluster.delete()
    world.run(200)

    [said] = [each for each in caplog.messages if each.startswith("Left")]
    assert f"cluster demo that contain {session} in Redis at redis:6379: timed out." in said
    world.redis.unreachable.clear()
    wait_sessions(world, seconds=400)


def test_a_record_that_was_restored_from_a_backup_removes_nothing(world):
    cluster = stored(world)
    [record] = world.api.list("jobs")

    restored = with_metadata(record, namespace="restored", uid="new")
    tags = record["metadata"]["labels"] | {labels.REDIS_KEYS_OF: "of-another-kubernetes"}
    world.api.put("jobs", with_metadata(restored, labels=tags))

    world.until(lambda: not world.api.list("jobs", "restored"))
    assert world.redis.sessions() == {cluster.head.session}
    assert not world.api.list("pods", "restored")


def test_a_record_costs_no_steady_call(world):
    stored(world)
    world.run(REST_SECONDS + 20)
    calls = []
    world.rules.append(lambda call: calls.append(call.plural))

    world.run(120)

    assert not {"jobs", "networkpolicies", "pods"} & set(calls)


def test_without_the_right_the_cluster_runs_and_an_event_says_what_stays(world):
    world.start_operator().may_not_list.add("jobs")

    cluster = stored(world)

    [said] = world.until(lambda: cluster.events("RedisKeysUnrecorded"))
    assert "may not list jobs" in said
