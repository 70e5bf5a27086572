"""A RayService's old cluster stays for as long as anything may run on it."""

import pytest

from simulation.service import serving


def with_a_job(world, seconds, **spec):
    service = serving(world, **spec)
    service.cluster.session.serve.jobs.append(end := world.now + seconds)
    return service, service.cluster, end


def waiting_for(service, cluster):
    return next(x.waiting_for for x in service.status.serve.clusters if x.name == cluster.name)


def test_a_job_keeps_it_while_its_dashboard_does_not_answer(world):
    service, old, end = with_a_job(world, 400)
    service.edit(image="ray:2")

    world.ray.end_dashboard(old.session)
    world.until(lambda: world.now > end - 5, 400)

    assert service.answers() == {("ray:2", "v1:Model")}
    assert waiting_for(service, old) == "1 job(s) to end, such as job-0"
    assert service.wait_settled().cluster is not old


def test_it_stays_while_nobody_can_tell_and_goes_at_the_deadline(world):
    service = serving(world, upgrade={"deadlineMinutes": 10})
    old = service.cluster
    service.edit(image="ray:2")
    world.until(lambda: len(service.clusters) == 2)

    world.unreachable_heads.add(old.head)
    world.run(500)

    assert f"kubectl delete rayclusters.cluster.ray.io {old.name}" in waiting_for(service, old)
    assert service.wait_settled().cluster is not old


def test_a_ray_client_session_keeps_it_but_not_the_head_service(world):
    service = serving(world)
    old = service.cluster
    old.session.has_idle_driver = True

    service.edit(image="ray:2")
    world.run(300)

    assert "Ray Client session" in waiting_for(service, old)
    assert (service.selected() is old, old.workers()) == (False, [])
    old.session.has_idle_driver = False
    assert service.wait_settled().cluster is not old


@pytest.mark.parametrize("operator", ["runs", "is down"])
def test_a_new_token_ends_no_job(world, operator):
    service, old, end = with_a_job(world, 400)
    if operator == "is down":
        world.operators[0].crash()
        world.later(1, lambda: world.start_operator("next", ray_services=True))

    service.change_token()
    world.until(lambda: world.now > end - 5, 400)

    assert {pod.token for pod in service.endpoints()} == {"new"}
    assert (service.selected(), old.workers()) == (old, [])
    assert service.wait_settled().cluster.head.token == "new"


def test_a_secret_that_is_deleted_while_the_operator_is_down_is_put_back(world):
    service = serving(world)
    cluster = service.cluster
    world.operators[0].crash()
    world.api.delete("secrets", service.namespace, "api-ray-token")

    world.start_operator("next", ray_services=True)
    world.run(200)

    assert service.owned("secrets", "ray-token")["stringData"] == {"token": cluster.head.token}
    assert service.cluster is cluster


@pytest.mark.parametrize("tenths", range(130, 200, 4))
def test_no_job_is_lost_that_follows_the_last_one(world, tenths):
    service, old, end = with_a_job(world, 100)
    service.edit(image="ray:2")
    world.gcs_delays = lambda: (0.3, 0.3)
    world.run(end + tenths / 10 - world.now)

    cluster = service.selected()
    cluster.session.serve.jobs.append(world.now + 60)
    world.run(55)

    assert cluster in service.clusters
    assert service.wait_settled().cluster is not old
