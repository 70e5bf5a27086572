"""A cluster with `serve`, held against what the operator makes of it."""

import json

import pytest

from rayhelm.api import labels
from rayhelm.api.values import cluster_specs
from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster
from rayhelm.validation.serve_reader import read_serve_config
from support.chart import HELMS, of_kind, render, template

MAP = {
    "http_options": {"port": 8001},
    "applications": [
        {"import_path": "a:app", "args": {"n": 10**7, "on": False, "no": [], "y": ""}}
    ],
}
TEXT = """\
# {{ not a template }} <no value>
grpc_options: {port: 9001, grpc_servicer_functions: [a.add]}
applications:
  - {import_path: "a:app", route_prefix: null}

"""
VALUES = {
    "serve": {"config": MAP},
    "serving": {"service": "other"},
    "clusters": {
        "map": {},
        "text": {"serve": {"config": TEXT, "service": {"name": "front"}}},
        "plain": {"serve": None},
    },
}


@pytest.mark.parametrize("helm", HELMS)
def test_serve_makes_a_rayservice_whose_config_arrives_exactly(helm):
    objects = render(VALUES, helm=helm)

    services, clusters = of_kind(objects, "RayService"), of_kind(objects, "RayCluster")
    assert (list(services), list(clusters)) == (["map", "text"], ["plain"])
    specs = {name: each["spec"] for name, each in (services | clusters).items()}
    assert specs == cluster_specs(VALUES, "demo")
    assert [specs[name]["serve"]["config"] for name in services] == [MAP, TEXT]


@pytest.mark.parametrize(
    ("values", "serves"),
    [
        ({"jobs": {"a": {"entrypoint": "true"}}}, False),
        ({"serve": {"config": MAP}}, True),
        ({"operatorOnly": True}, True),
        ({"operatorOnly": True, "operator": {"rayServices": False}}, False),
        ({"operator": {"rayServices": True}}, True),
    ],
)
def test_only_a_release_that_serves_rayservices_asks_for_their_rights(values, serves):
    text = json.dumps([each for each in render(values) if each["kind"] != "Pod"])
    for word in ('"rayservices', '"poddisruptionbudgets"', "RAYHELM_RAY_SERVICES"):
        assert (word in text) == serves, word


def test_an_upgrade_without_the_crd_says_what_to_apply():
    old = "--api-versions=cluster.ray.io/v1/RayCluster"
    assert "deploy/admin.yaml" in template(VALUES, old, "--is-upgrade", check=False).stderr
    assert of_kind(render(VALUES, old), "RayService"), "Argo CD applies the CRD after this."


@pytest.mark.parametrize("helm", HELMS)
def test_every_way_in_leads_to_the_serve_service_and_to_all_its_clusters(helm):
    door = {"enabled": True, "port": "ray-serve"}
    ways = {"ingress": door, "route": door, "monitoring": {"rayMonitor": True}}
    values = VALUES | ways | {key: {"enabled": True} for key in ("networkPolicy", "mesh")}
    objects = render(values, helm=helm)

    def spec(kind, name):
        return of_kind(objects, kind)[name]["spec"]

    assert spec("Route", "plain-ray-head")["to"]["name"] == "plain-ray-head"
    for name in ("map", "text"):
        cluster, _ = check_cluster(name, cluster_specs(values, "demo")[name])
        service = manifests(cluster, "ml")[-1]
        front, ports = service["metadata"]["name"], service["spec"]["ports"]
        [path] = spec("Ingress", f"{name}-ray-head")["rules"][0]["http"]["paths"]
        assert path["backend"]["service"] == {"name": front, "port": {"name": ports[0]["name"]}}
        route = spec("Route", f"{name}-ray-head")
        assert (route["to"]["name"], route["port"]["targetPort"]) == (front, ports[0]["name"])
        policy, mesh = spec("NetworkPolicy", f"{name}-ray"), spec("Service", f"{name}-ray-mesh")
        for port in ports:
            assert {"port": port["targetPort"]} in policy["ingress"][2]["ports"]
            assert port["port"] in [each["port"] for each in mesh["ports"]]
        for selector in (
            policy["podSelector"]["matchLabels"],
            policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"],
            mesh["selector"],
            spec("PodMonitor", f"{name}-ray-nodes")["selector"]["matchLabels"],
        ):
            assert (selector[labels.SERVICE], selector.get(labels.CLUSTER)) == (name, None)
        url = {"name": "RAYHELM_SERVE_URL", "value": f"http://{front}:{ports[0]['port']}"}
        assert url in spec("Pod", f"{name}-ray-test")["containers"][0]["env"]
    rules = of_kind(objects, "Role")["demo-ray-smoke"]["rules"]
    assert {each["resources"][0]: each["resourceNames"] for each in rules} == {
        "rayclusters": ["plain"],
        "rayservices": ["map", "text"],
    }


@pytest.mark.parametrize("config", ["[", "- a", {"http_options": 5, "grpc_options": "x"}])
def test_a_config_of_a_wrong_shape_reaches_the_preflight(config):
    assert "demo-ray-preflight" in of_kind(render({"serve": {"config": config}}), "Job")


@pytest.mark.parametrize("helm", HELMS)
def test_an_application_with_a_null_route_is_not_published(helm):
    applications = [
        {"import_path": "a:app", "route_prefix": None},
        {"name": "b", "import_path": "b:app"},
    ]
    values = {"serve": {"config": {"applications": applications}}}

    spec = of_kind(render(values, helm=helm), "RayService")["demo"]["spec"]

    assert spec == cluster_specs(values, "demo")["demo"]
    config = read_serve_config(check_cluster("demo", spec)[0].serve)
    assert [each.get("route_prefix", "/") for each in config.applications.values()] == [None, "/"]
