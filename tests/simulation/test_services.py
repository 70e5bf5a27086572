"""RayServices. In every test, a request that would fail breaks a rule of `Service`."""

import pytest

from rayhelm.api import labels
from simulation.kubelet import MISSING_IMAGE
from simulation.serve import BROKEN_IMAGE, OLD_IMAGE
from simulation.service import Service, config, serving

SERVING = ["Ready", "UpToDate", "MinWorkersReady"]
STALLED = ["Ready", "Stalled", "MinWorkersReady"]


def test_only_workers_stand_in_the_service_while_one_can_answer(world):
    service = serving(world, 2, podTypes=[{"name": "cpu", "minWorkers": 3}])

    assert [pod.is_head for pod in service.endpoints()] == [False, False]
    assert service.holds() == SERVING
    assert (service.status.workers.ready, service.status.last_failure) == (3, None)
    [application] = service.status.serve.applications
    assert [(x.name, x.replicas, x.target_replicas) for x in application.deployments] == [
        ("Model", 2, 2)
    ]


def test_the_head_takes_the_requests_at_zero_replicas_and_leaves_again(world):
    service = serving(world, 0, idleTimeoutMinutes=0.1)
    serve, head = service.cluster.session.serve, service.cluster.head
    assert service.endpoints() == [head]

    serve.wakes = 1
    world.until(lambda: service.endpoints() == service.workers != [])
    serve.wakes = 0
    world.until(lambda: not service.workers)

    assert (service.endpoints(), service.holds()) == ([head], SERVING)


def test_with_head_only_the_head_alone_stands_in_it_also_across_an_upgrade(world):
    service = serving(world, serve={"config": config(proxy_location="HeadOnly")})

    service.edit(image="ray:2")

    assert service.wait_settled().endpoints() == [service.cluster.head]
    assert (service.answers(), service.status.serve.proxies) == ({("ray:2", "v1:Model")}, 1)


def test_a_changed_config_starts_the_new_replica_first_in_the_same_cluster(world):
    service = serving(world)
    cluster = service.cluster

    service.edit({"config": config("v2:Model")})
    world.until(lambda: "Reconciling" in service.holds())

    assert service.status.serve.rollout.strategy == "InPlace"
    assert service.wait_settled().cluster is cluster
    assert (service.answers(), service.fewest_replicas) == ({("ray:1", "v2:Model")}, 1)


@pytest.mark.parametrize(
    ("spec", "changed"),
    [
        pytest.param({"image": OLD_IMAGE}, config("v2:Model"), id="Ray cannot surge"),
        pytest.param({}, config("v2:Renamed"), id="a deployment has gone"),
        pytest.param({"maxWorkers": 1}, config("v2:Model"), id="no room"),
        pytest.param({}, config(http_options={"port": 8001}), id="read only at the start"),
    ],
)
def test_a_config_that_cannot_be_had_in_place_gets_a_new_cluster(world, spec, changed):
    service = serving(world, **spec)
    old = service.cluster

    service.edit({"config": changed})

    assert service.wait_settled().cluster is not old
    assert [code for _, code in service.answers()] == [changed["applications"][0]["import_path"]]
    assert (service.fewest_replicas, service.holds()) == (1, SERVING)


def test_limits_and_a_new_pod_type_change_in_place(world):
    service = serving(world)
    cluster = service.cluster

    service.edit(podTypes=[{"name": "cpu", "maxWorkers": 4}, {"name": "gpu", "minWorkers": 1}])

    world.until(lambda: len(cluster.workers("gpu")) == 1)
    assert service.wait_settled().cluster is cluster


def test_the_ports_follow_the_config(world):
    service = serving(world)
    grpc = {"port": 9100, "grpc_servicer_functions": ["a.add"]}

    service.edit({"config": config(grpc_options=grpc), "service": {"name": "api-front"}})

    ports = service.wait_settled().owned("services", "front")["spec"]["ports"]
    assert {each["name"]: each["port"] for each in ports} == {"serve": 8000, "grpc": 9100}
    assert service.owned("services", "serve-svc") is None


@pytest.mark.parametrize(("replicas", "surge", "most"), [(4, 100, 8), (4, 25, 5), (8, 25, 10)])
def test_a_new_image_needs_only_its_surge_of_spare_pods(world, replicas, surge, most):
    types = [{"name": "cpu", "minWorkers": replicas, "maxWorkers": replicas}]
    service = serving(world, replicas, {"surgePercent": surge}, podTypes=types)
    token = service.owned("secrets", "ray-token")

    service.edit(image="ray:2")

    assert service.wait_settled().answers() == {("ray:2", "v1:Model")}
    assert (service.most_workers, service.fewest_replicas) == (most, replicas)
    assert service.selected() is service.cluster
    assert service.owned("secrets", "ray-token") == token


@pytest.mark.parametrize(("image", "clusters"), [("ray:1", 2), ("ray:3", 3)])
@pytest.mark.parametrize("percent", [25, 50, 75])
def test_a_rollback_or_another_change_in_mid_upgrade_keeps_the_bound(
    world, percent, image, clusters
):
    service = serving(world, 4, {"surgePercent": 25})
    service.edit(image="ray:2")
    world.until(lambda: (x := service.status.serve.rollout) and x.percent == percent, 400)

    service.edit(image=image)

    assert service.wait_settled().answers() == {(image, "v1:Model")}
    assert (service.most_workers, service.fewest_replicas) == (5, 4)
    assert service.status.serve.clusters_made == clusters


def test_an_upgrade_ends_though_the_operator_dies_at_every_write(world):
    service = serving(world, 4, {"surgePercent": 50, "deadlineMinutes": 30})
    for verb in ("create", "update", "delete"):
        world.fail(verb, "rayclusters", crashes=True)

    service.edit(image="ray:2")
    while not service.is_settled() and len(world.processes) < 20:
        world.until(lambda: not world.operators or service.is_settled(), 300)
        world.run(1)
        if not world.operators:
            world.start_operator(ray_services=True)

    assert len(world.processes) > 5
    assert service.wait_settled().answers() == {("ray:2", "v1:Model")}
    assert (service.most_workers, service.status.serve.clusters_made) == (6, 2)


@pytest.mark.parametrize(
    ("change", "reason", "said"),
    [
        ({"image": MISSING_IMAGE}, "DeadlineExceeded", "cannot pull the image missing:1"),
        ({"image": BROKEN_IMAGE}, "DeployFailed", "No module named 'v1'"),
        ({"serve": {"config": config("missing:Model")}}, "DeployFailed", "named 'missing'"),
    ],
)
def test_a_bad_upgrade_is_removed_and_not_tried_again(world, change, reason, said):
    service = serving(world)
    cluster, good = service.cluster, service.spec

    service.edit(**change)

    assert service.wait_settled().holds() == STALLED
    stalled, made = service.status.condition("Stalled"), service.status.serve.clusters_made
    assert stalled.reason == reason
    assert said in stalled.message
    world.restart_operator()
    world.run(200)
    assert (service.holds(), service.status.serve.clusters_made) == (STALLED, made)
    assert [each.status for each in service.status.serve.applications] == ["RUNNING"]
    service.edit(**good)
    assert (service.wait_settled().cluster, service.holds()) == (cluster, SERVING)


def test_an_upgrade_that_runs_out_of_nodes_half_way_goes_back(world):
    service = serving(world, 4, {"surgePercent": 25})
    old = service.cluster
    service.edit(podTypes=[{"name": "new", "maxWorkers": 4}])
    world.until(lambda: (x := service.status.serve.rollout) and x.percent == 50, 400)

    world.kubelet.unschedulable.add("new")

    assert (service.wait_settled().cluster, service.holds()) == (old, STALLED)
    assert "no node" in service.status.condition("Stalled").message
    assert (len(old.workers()), service.most_workers) == (4, 5)


def test_a_first_start_that_fails_stalls_and_is_mended_by_the_next_config(world):
    world.start_operator(ray_services=True)
    service = Service(world, serve={"config": config("missing:Model")})
    world.until(lambda: "Stalled" in service.holds())
    assert (service.status.phase, service.endpoints()) == ("Error", [])

    service.edit({"config": config()})

    assert (service.wait_settled().holds(), service.status.serve.clusters_made) == (SERVING, 1)


@pytest.mark.parametrize("surge", [100, 25])
def test_workers_serve_without_their_head_until_a_new_cluster_does(world, surge):
    service = serving(world, 4, {"surgePercent": surge})
    old = service.cluster

    world.kubelet.end(old.head)
    world.until(lambda: len(service.clusters) == 2)

    assert service.owned("poddisruptionbudgets", "ray-serve")["spec"]["minAvailable"] == 4
    assert service.wait_settled().cluster is not old
    assert (service.fewest_replicas, len(old.made(role=labels.HEAD))) == (4, 1)


def test_a_head_that_is_lost_after_a_bad_upgrade_is_replaced_by_the_good_version(world):
    service = serving(world)
    service.edit(image=BROKEN_IMAGE)
    old = service.wait_settled().cluster

    old.delete_pod(old.head)
    world.until(lambda: old not in service.clusters, 200)

    assert (service.wait_settled().answers(), service.holds()) == ({("ray:1", "v1:Model")}, STALLED)


def test_a_cluster_without_a_head_gives_its_nodes_up_when_the_next_needs_them(world):
    service = serving(world, 4, {"surgePercent": 25})
    old, world.api.pod_quota = service.cluster, 6

    world.kubelet.end(old.head)
    world.until(lambda: old not in service.clusters, 400)

    assert (service.wait_settled().holds(), len(service.workers)) == (SERVING, 4)


def test_with_redis_a_lost_head_is_replaced_within_its_cluster(world):
    service = serving(world, faultTolerance={"redis": {"address": "redis:6379"}})
    cluster, [worker] = service.cluster, service.workers

    world.kubelet.end(cluster.head)
    world.run(5)

    assert (service.wait_settled().cluster, service.workers) == (cluster, [worker])


def test_a_new_token_brings_a_new_cluster(world):
    service = serving(world)
    old = service.cluster

    service.change_token()
    world.until(lambda: old not in service.clusters, 300)

    assert service.wait_settled().cluster.head.token == "new"


def test_the_budget_lets_one_worker_go_and_the_next_only_after_its_handover(world):
    service = serving(world, 4)

    def allowed():
        budget = service.owned("poddisruptionbudgets", "ray-serve")["spec"]["minAvailable"]
        return sum(pod.is_ready and pod.is_live for pod in service.workers) - budget

    assert allowed() == 1
    evicted = service.workers[0]
    service.cluster.delete_pod(evicted)
    world.run(1)
    assert allowed() == 0
    world.until(lambda: evicted.is_gone)
    world.run(1)
    assert (allowed(), service.fewest_replicas) == (1, 4)


def test_the_service_works_while_the_operator_is_down(world):
    service = serving(world, 2)
    world.operators[0].crash()

    service.cluster.delete_pod(service.workers[0])
    world.run(60)

    assert [pod.is_live for pod in service.endpoints()] == [True]


def test_going_back_in_mid_change_is_not_done_until_the_old_config_runs_again(world):
    service = serving(world)
    serve = service.cluster.session.serve
    service.edit({"config": config("v2:Model")})
    world.until(lambda: any(each.code == "v2:Model" for each in serve.running()), step=0.05)

    service.edit({"config": config("v1:Model")})

    assert service.wait_settled().answers() == {("ray:1", "v1:Model")}


def test_a_replica_that_moves_to_a_new_worker_is_reached_though_no_pod_can_be_patched(world):
    service = serving(world)
    (old,) = service.workers
    world.fail("patch", "pods", status=500)

    service.edit({"config": config("v2:Model")})

    world.until(lambda: service.answers() == {("ray:1", "v2:Model")}, about=service)
    world.run(40)
    assert service.endpoints() == [pod for pod in service.workers if pod is not old]


@pytest.mark.parametrize("image", ["ray:1", OLD_IMAGE])
@pytest.mark.parametrize("drift", ["shut down", "another config"])
def test_the_config_is_applied_again_after_drift_and_only_then(world, image, drift):
    service = serving(world, image=image)
    serve, service.is_excused = service.cluster.session.serve, True
    deployed = serve.deployed
    world.run(100)
    assert serve.deployed == deployed

    if drift == "shut down":
        serve.shut_down()
    else:
        serve.put(config("v9:Model", config_id=None))
    world.run(30)

    assert (service.answers(), service.holds()) == ({(image, "v1:Model")}, SERVING)


def test_an_old_cluster_stays_behind_the_head_service_until_its_job_ends(world):
    service = serving(world)
    old = service.cluster
    old.session.serve.jobs.append(end := world.now + 200)

    service.edit(image="ray:2")
    world.until(lambda: world.now > end, 300)

    assert service.answers() == {("ray:2", "v1:Model")}
    assert (service.selected(), old.workers()) == (old, [])
    assert service.wait_settled().cluster is not old


def test_suspending_keeps_the_services_and_deleting_leaves_nothing(world):
    service = serving(world)

    service.edit(suspend=True)
    world.until(lambda: service.status.phase == "Suspended")
    assert (service.pods, service.clusters) == ([], [])
    assert service.owned("services", "serve-svc")
    service.edit(suspend=None)
    assert service.wait_settled().holds() == SERVING

    service.delete()
    world.until(lambda: not any(world.api.objects.values()))
