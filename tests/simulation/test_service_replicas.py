"""A change of a RayService costs no replica."""

import pytest

from simulation.serve import BAD_USER_CONFIG
from simulation.service import config, record_of, serving

SCALING = {"min_replicas": 1, "max_replicas": 6, "target_ongoing_requests": 2}
AUTOSCALED = {
    "in the config": config(deployment={"autoscaling_config": SCALING}),
    "with an initial count": config(
        deployment={"autoscaling_config": SCALING | {"initial_replicas": 2}}
    ),
    "in the code": config("scaling:Model", deployment={}),
}


def at_its_peak(world, served, **serve):
    """Every cluster's requests would need four replicas, but only the first has them."""
    service = serving(world, serve={"config": served, **serve})
    first = service.cluster.session.serve
    first.load = first.target = 4
    world.until(lambda: len(service.endpoints()) == 4)
    world.run(2)
    service.forget_extremes()
    return service


def replicas(service):
    return len(service.cluster.session.serve.running())


@pytest.mark.parametrize("surge", [100, 50])
@pytest.mark.parametrize("served", AUTOSCALED.values(), ids=AUTOSCALED)
def test_a_new_cluster_takes_over_at_the_old_ones_size_and_then_scales_freely(world, served, surge):
    service = at_its_peak(world, served, surgePercent=surge)

    service.edit(image="ray:2")

    assert (service.wait_settled().fewest_replicas, replicas(service)) == (4, 4)
    serve = service.cluster.session.serve
    assert serve.configs_taken <= 4
    serve.load, peak = 4, set(serve.replicas)
    world.run(200)
    assert set(serve.replicas) == peak
    serve.load = 0
    world.until(lambda: replicas(service) == 1)


@pytest.mark.parametrize("operator", ["runs", "is down"])
def test_so_does_the_cluster_that_follows_a_lost_head(world, operator):
    service = at_its_peak(world, AUTOSCALED["in the config"])
    old = service.cluster

    world.kubelet.end(old.head)
    if operator == "is down":
        world.restart_operator()
    world.until(lambda: old not in service.clusters, 200)

    assert service.wait_settled().fewest_replicas == 4


def test_without_room_for_both_a_lost_cluster_is_followed_by_a_smaller_one(world):
    service = at_its_peak(world, AUTOSCALED["in the config"])
    old, world.api.pod_quota = service.cluster, 7

    world.kubelet.end(old.head)
    world.until(lambda: old not in service.clusters, 400)

    assert "UpToDate" in service.wait_settled().holds()


def test_a_lower_maximum_is_kept(world):
    service = at_its_peak(world, AUTOSCALED["in the config"])
    smaller = config(deployment={"autoscaling_config": SCALING | {"max_replicas": 2}})

    service.edit({"config": smaller}, image="ray:2")

    assert replicas(service.wait_settled()) == 2


def test_a_change_in_place_does_not_go_back_to_the_initial_count(world):
    service = at_its_peak(world, AUTOSCALED["with an initial count"])
    autoscaling = {"autoscaling_config": SCALING | {"initial_replicas": 2}}

    service.edit({"config": config("v2:Model", deployment=autoscaling)})

    assert service.wait_settled().answers() == {("ray:1", "v2:Model")}
    assert service.fewest_replicas == 4


def test_a_user_config_that_fails_leaves_the_replicas_serving(world):
    def with_user_config(user_config):
        return {"config": config(deployment={"num_replicas": 2, "user_config": user_config})}

    service = serving(world, serve=with_user_config({"threshold": 1}))
    serve = service.cluster.session.serve
    first = set(serve.replicas)

    service.edit(with_user_config(BAD_USER_CONFIG))

    assert "Stalled" in service.wait_settled().holds()
    assert "reconfigure failed with [token]" in service.status.condition("Stalled").message
    assert set(serve.replicas) == first
    service.edit(with_user_config({"threshold": 2}))
    assert service.wait_settled().fewest_replicas == 2
    second = set(serve.replicas)
    world.restart_operator()
    world.run(60)
    assert (serve.settings["user_config"], set(serve.replicas)) == ({"threshold": 2}, second)


@pytest.mark.parametrize(("own", "seconds"), [({}, 90), ({"graceful_shutdown_timeout_s": 5}, 5)])
def test_a_replica_that_is_stopped_has_drain_seconds_unless_it_sets_its_own(world, own, seconds):
    service = serving(world, serve={"config": config(deployment=own), "drainSeconds": 90})
    serve = service.cluster.session.serve
    assert serve.settings["graceful_shutdown_timeout_s"] == seconds

    service.edit({"config": config("v2:Model", deployment=own)})
    service.wait_settled()
    world.run(10)

    assert serve.settings["graceful_shutdown_timeout_s"] == seconds
    assert record_of(service.cluster)["config"] == config("v2:Model", deployment=own)


@pytest.mark.parametrize(
    ("keys", "default_queue"),
    [({"hosts": 2, "queue": "research"}, None), ({"queue": "research"}, None), ({}, "default")],
)
def test_a_queued_worker_without_a_proxy_is_ready_and_gets_no_request(world, keys, default_queue):
    world.kueue.default_queue = default_queue
    service = serving(world, podTypes=[{"name": "cpu", "minWorkers": 2, "maxWorkers": 4, **keys}])

    for image in ("ray:1", "ray:2"):
        service.edit(image=image)
        service.wait_settled()
        world.run(10)
        assert [pod.is_ready for pod in service.workers] == [True, True]
        assert len(service.endpoints()) == 1


def test_a_bad_config_is_not_blamed_on_the_size_that_was_taken_over(world):
    service = at_its_peak(world, AUTOSCALED["in the code"])
    service.edit(image="ray:2")
    serve = service.wait_settled().cluster.session.serve
    serve.load, serving_before = 4, set(serve.replicas)

    bad = config("scaling:Model", deployment={"user_config": BAD_USER_CONFIG})
    service.edit(serve={"config": bad})
    world.until(lambda: "Stalled" in service.holds())
    world.run(60)

    assert set(serve.replicas) == serving_before
