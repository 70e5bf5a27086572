"""A cluster whose Ray ignores the token is closed by a NetworkPolicy, and says so."""

import pytest

from rayhelm.manifests.network_policy import selects
from simulation.network import RAY_WITHOUT_AUTH
from simulation.service import Service
from simulation.test_sleep import wait_asleep

CPU = {"name": "cpu", "minWorkers": 1}
OPERATOR = {"app.kubernetes.io/name": "rayhelm", "app.kubernetes.io/component": "operator"}


def old_ray(world, *pod_types, **spec):
    spec = {"image": RAY_WITHOUT_AUTH, "upgrade": {"deadlineMinutes": 0}, **spec}
    return world.running_cluster(*(pod_types or [CPU]), **spec)


def policy_of(cluster):
    return cluster.world.api.get("networkpolicies", "team", f"{cluster.name}-ray-default")


def wait_reason(cluster, reason):
    def said():
        found = cluster.status.condition("Authenticated")
        return found if found and (found.status, found.reason) == ("False", reason) else None

    return cluster.world.until(said).message


def closed_pods(cluster):
    selector = policy_of(cluster)["spec"]["podSelector"]
    return sorted(
        pod.type_name or pod.role for pod in cluster.pods if selects(selector, pod.labels)
    )


def add_policy(world, selector, types=("Ingress",)):
    spec = {"podSelector": {"matchLabels": selector}, "policyTypes": list(types)}
    metadata = {"namespace": "team", "name": "mine"}
    world.api.create("networkpolicies", {"metadata": metadata, "spec": spec})


def test_the_head_tells_and_only_the_namespace_and_the_operator_are_admitted(world):
    cluster = old_ray(world)

    assert "no authentication: Ray 2.10.0 ignores" in wait_reason(cluster, "DefaultPolicy")
    home = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
    operator = {"podSelector": {"matchLabels": OPERATOR}, "namespaceSelector": home}
    assert policy_of(cluster)["spec"]["ingress"] == [{"from": [{"podSelector": {}}, operator]}]
    world.restart_operator()
    world.run(60)
    assert closed_pods(cluster) == ["cpu", "rayHeadType"]
    assert len(cluster.events("NoAuthentication")) == 1
    cluster.delete()
    world.until(lambda: not any(world.api.objects.values()))


def test_a_tag_that_tells_closes_the_cluster_before_its_head_runs(world):
    world.kubelet.start_seconds = 20, 20
    world.start_operator()

    cluster = world.add_cluster(image="rayproject/ray:2.40.0")

    world.until(lambda: policy_of(cluster), 10)


@pytest.mark.parametrize("spec", [{"image": "ray:1"}, {"auth": {"enabled": False}}])
def test_other_clusters_get_no_policy_and_start_no_watch(world, spec):
    cluster = old_ray(world, **spec)
    world.run(20)

    assert cluster.status.condition("Authenticated") is None
    assert "networkpolicies" not in {watch.plural for watch in world.api.watchers}


def test_the_policy_goes_when_a_new_ray_runs_and_no_sooner(world):
    cluster = old_ray(world, upgrade={})
    cluster.submit()
    cluster.wait_for_tasks(1).edit(image="ray:2")
    world.run(60)
    assert policy_of(cluster)

    world.fail("delete", "networkpolicies", status=500)
    cluster.end_work()
    world.until(lambda: cluster.status.ray_version == "2.61.0", 120)
    world.restart_operator()
    world.rules.clear()

    world.until(lambda: not policy_of(cluster) and not cluster.status.condition("Authenticated"))


def test_a_deleted_or_edited_policy_is_put_back_with_no_polling(world):
    cluster = old_ray(world)
    policy, calls = world.until(lambda: policy_of(cluster)), []
    world.rules.append(lambda call: calls.append(call.plural))
    world.run(120)
    assert "networkpolicies" not in calls

    world.api.put("networkpolicies", {**policy, "spec": {**policy["spec"], "ingress": [{}]}})
    world.until(lambda: policy_of(cluster)["spec"] == policy["spec"], 2)
    world.api.delete("networkpolicies", "team", "demo-ray-default")
    world.until(lambda: policy_of(cluster), 2)


def test_a_sleeping_clusters_waker_is_closed_too(world):
    cluster = old_ray(world, {"name": "cpu"}, sleepAfterMinutes=1)
    wait_asleep(cluster)

    world.restart_operator()
    world.run(60)

    assert closed_pods(cluster) == ["waker"]
    assert wait_reason(cluster, "DefaultPolicy")


@pytest.mark.parametrize("selector", [{}, {"ray-cluster-name": "demo"}])
def test_a_policy_of_the_users_own_is_never_widened(world, selector):
    add_policy(world, selector)
    cluster = old_ray(world)
    assert "mine" in wait_reason(cluster, "OwnPolicy")
    assert not policy_of(cluster)

    world.api.delete("networkpolicies", "team", "mine")
    world.until(lambda: policy_of(cluster), 2)
    add_policy(world, selector)
    world.until(lambda: not policy_of(cluster), 2)


@pytest.mark.parametrize(
    ("selector", "types", "closed"),
    [
        ({"ray-node-type": "head"}, ["Ingress"], ["cpu", "gpu"]),
        ({"ray-user-node-type": "gpu"}, ["Ingress"], ["cpu", "rayHeadType"]),
        ({"app": "web"}, ["Ingress"], ["cpu", "gpu", "rayHeadType"]),
        ({}, ["Egress"], ["cpu", "gpu", "rayHeadType"]),
    ],
)
def test_the_pods_that_no_other_policy_closes_get_the_default(world, selector, types, closed):
    add_policy(world, selector, types)
    cluster = old_ray(world, CPU, {"name": "gpu", "minWorkers": 1})

    wait_reason(cluster, "DefaultPolicy")
    world.until(lambda: len(cluster.workers()) == 2)
    assert closed_pods(cluster) == closed


def test_an_outside_service_is_closed_until_the_risk_is_accepted(world):
    cluster = old_ray(world, headService={"type": "LoadBalancer"})
    assert "auth.allowUnauthenticatedExposure" in wait_reason(cluster, "DefaultPolicy")
    head = cluster.head

    cluster.edit(auth={"allowUnauthenticatedExposure": True})

    wait_reason(cluster, "Exposed")
    world.run(30)
    assert (policy_of(cluster), cluster.head) == (None, head)


@pytest.mark.parametrize("verb", ["list", "create"])
def test_without_the_right_the_status_says_so_and_work_runs(world, verb):
    operator = world.start_operator()
    if verb == "list":
        operator.may_not_list.add("networkpolicies")
    else:
        world.fail(
            verb, "networkpolicies", status=403, message="It may not create networkpolicies."
        )
    cluster = old_ray(world, {"name": "cpu"})

    assert f"may not {verb} networkpolicies" in wait_reason(cluster, "Open")
    world.run(30)
    cluster.submit()
    assert cluster.wait_for_tasks(1).status.phase == "Running"

    operator.may_not_list.clear()
    world.rules.clear()
    wait_reason(cluster, "DefaultPolicy")


def test_the_hosts_network_is_not_called_closed(world):
    cluster = old_ray(world, podDefaults={"podConfig": {"spec": {"hostNetwork": True}}})

    assert "hostNetwork" in wait_reason(cluster, "Open")


def test_anyone_still_reaches_a_services_applications(world):
    world.start_operator(ray_services=True)
    service = Service(world, image=RAY_WITHOUT_AUTH).wait_settled()

    wait_reason(service, "DefaultPolicy")
    inside, anyone = policy_of(service.cluster)["spec"]["ingress"]
    assert (list(inside), anyone) == (["from"], {"ports": [{"port": 8000, "protocol": "TCP"}]})
    # Anyone can give a pod the operator's labels.
    assert inside["from"][1]["namespaceSelector"]["matchLabels"]

    first = service.cluster
    service.edit(auth={"allowUnauthenticatedExposure": True})
    wait_reason(service, "Exposed")
    assert (service.cluster, policy_of(first)) == (first, None)
