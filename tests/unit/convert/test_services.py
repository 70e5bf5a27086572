"""KubeRay's RayService and ours, to values and back."""

import copy
import json
import random

import pytest
import yaml

from rayhelm.convert import FORMATS
from rayhelm.errors import RayhelmError
from support.converting import IMAGE, Converted
from support.random_values import ODD_VALUES, places
from support.release import CASES
from support.serve_values import FULL_CONFIG, FULL_SERVE

TEXT = "# Ours.\napplications:\n  - name: a\n    import_path: a:app\n    route_prefix: null\n"
STEPS = {
    "type": "NewClusterWithIncrementalUpgrade",
    "clusterUpgradeOptions": {"maxSurgePercent": 20, "stepSizePercent": 5, "gatewayClassName": "g"},
}
SERVICE = {
    "metadata": {"name": "front", "annotations": {"a": "b"}, "labels": {"c": "d"}},
    "spec": {"type": "NodePort", "ports": [{"port": 80}], "sessionAffinity": "ClientIP"},
}
OLD = {
    "importPath": "shop.graph",
    "runtimeEnv": "working_dir: s3://team/shop.zip\n",
    "port": 8001,
    "deployments": [
        {
            "name": "Till",
            "numReplicas": 2,
            "routePrefix": "/shop",
            "maxConcurrentQueries": 9,
            "healthCheckPeriodS": 3,
            "userConfig": "price: 3\n",
            "rayActorOptions": {"numCpus": 0.5, "resources": '{"TPU": 1}', "objectStoreMemory": 1},
        },
        {"name": "Stock", "autoscalingConfig": "target_num_ongoing_requests_per_replica: 4"},
    ],
}


def group(**ray):
    container = {"image": IMAGE, "resources": {"limits": {"cpu": 2, "memory": "4Gi"}}, **ray}
    return {"template": {"spec": {"containers": [container]}}}


def ray_service(head=None, version="ray.io/v1", **keys):
    workers = [{"groupName": "cpu", "replicas": 2, **group()}]
    cluster = {"headGroupSpec": head or group(), "workerGroupSpecs": workers}
    spec = {"serveConfigV2": TEXT, "rayClusterConfig": cluster, **keys}
    return {"apiVersion": version, "kind": "RayService", "metadata": {"name": "api"}, "spec": spec}


def ports_of(group_spec):
    listed = group_spec["template"]["spec"]["containers"][0].get("ports", [])
    return {port["name"]: port["containerPort"] for port in listed}


@pytest.mark.parametrize("version", ["ray.io/v1", "ray.io/v1alpha1"])
def test_the_config_stays_text(version):
    converted = Converted(ray_service(version=version, rayClusterDeletionDelaySeconds=60))
    assert converted.data["serve"] == {"config": TEXT}
    assert converted.cluster.workers["cpu"].min_workers == 2
    assert "install it as api" in converted.said
    assert "Not carried" not in converted.said


def test_each_field_is_carried_or_named():
    keys = {"upgradeStrategy": STEPS, "serveService": SERVICE, "rayClusterDeletionDelaySeconds": 5}
    keys |= {"suspend": True, "excludeHeadPodFromServeSvc": True, "managedBy": "x", "newKey": 1}
    converted = Converted(ray_service(serviceUnhealthySecondThreshold=9, **keys))
    service = {"name": "front", "type": "NodePort", "annotations": {"a": "b"}}
    expected = {"config": TEXT, "surgePercent": 20, "drainSeconds": 5, "service": service}
    assert (converted.data["serve"], converted.data["suspend"]) == (expected, True)
    for key, words in {
        "stepSizePercent": "serve.canaryPercent",
        "gatewayClassName": "no Gateway",
        "labels": "operator's labels",
        "ports": "ports of the config",
        "sessionAffinity": "no such setting",
        "newKey": "no such setting",
        "excludeHeadPodFromServeSvc": "no worker can",
        "managedBy": "where the release is",
        "serviceUnhealthySecondThreshold": "no longer reads",
    }.items():
        assert words in converted.note_on(key), key


def test_steps_count_only_in_an_incremental_upgrade():
    converted = Converted(ray_service(upgradeStrategy=STEPS | {"type": "NewCluster"}))
    assert converted.cluster.serve.surge_percent == 100
    assert "only an incremental upgrade" in converted.note_on("clusterUpgradeOptions")


def test_no_second_cluster_is_no_surge_both_ways():
    converted = Converted(ray_service(upgradeStrategy={"type": "None"}))
    assert converted.data["serve"] == {"config": TEXT, "surgePercent": 0}
    assert "always starts a new cluster" in converted.note_on("type")
    there = Converted(converted.text, "kuberay")
    assert there.data["spec"]["upgradeStrategy"] == {"type": "None"}
    assert "for you to roll out" in there.note_on("surgePercent")
    assert Converted(there.text).data["serve"] == converted.data["serve"]


def test_the_serve_service_inherits_the_heads_type():
    converted = Converted(ray_service(group() | {"serviceType": "LoadBalancer"}))
    assert converted.cluster.serve.service.type == "LoadBalancer"


def test_a_serve_port_goes_unless_a_probe_names_it():
    ports = [{"name": "serve", "containerPort": 8000}]
    probed = group(ports=ports, livenessProbe={"tcpSocket": {"port": "serve"}})
    assert "ports" not in Converted(ray_service(group(ports=ports))).cluster.head.container
    assert Converted(ray_service(probed)).cluster.head.container["ports"] == ports


def test_the_old_config_becomes_one_application():
    converted = Converted(ray_service(serveConfigV2=None, serveConfig=OLD))
    till = {"name": "Till", "num_replicas": 2, "max_ongoing_requests": 9}
    till |= {"health_check_period_s": 3, "user_config": {"price": 3}}
    till |= {"ray_actor_options": {"num_cpus": 0.5, "resources": {"TPU": 1}}}
    stock = {"name": "Stock", "autoscaling_config": {"target_ongoing_requests": 4}}
    application = {"name": "default", "import_path": "shop.graph", "route_prefix": "/shop"}
    application |= {"runtime_env": {"working_dir": "s3://team/shop.zip"}}
    assert converted.cluster.serve.config == {
        "http_options": {"port": 8001},
        "applications": [application | {"deployments": [till, stock]}],
    }
    assert "no longer has it" in converted.note_on("objectStoreMemory")
    assert "wins over it" in Converted(ray_service(serveConfig=OLD)).note_on("serveConfig")


def test_without_a_config_it_is_a_plain_cluster():
    converted = Converted(ray_service(serveConfigV2="", serveService=SERVICE))
    assert converted.cluster.serve is None
    assert "plain cluster" in converted.note_on("serveService")


def test_a_broken_config_is_refused_and_one_that_serve_takes_is_noted():
    with pytest.raises(RayhelmError, match=r"spec.serveConfigV2: In line 1 .* import_path is req"):
        Converted(ray_service(serveConfigV2="applications: [{name: a}]"))
    converted = Converted(ray_service(serveConfigV2=f"{TEXT}    runtimeEnv: {{}}\n"))
    assert "will refuse this. In line 6" in converted.note_on("serveConfigV2")


def test_one_inside_a_list_or_a_config_map_is_found():
    text = yaml.safe_dump(ray_service())
    in_map = {"kind": "ConfigMap", "data": {"service": text}}
    for source in ({"kind": "List", "items": [ray_service()]}, in_map):
        assert Converted(source).data == Converted(text).data


def test_a_slip_in_the_kind_does_not_lose_the_config():
    assert Converted(ray_service() | {"kind": "Rayservice"}).data["serve"] == {"config": TEXT}


def test_our_manifest_is_written_and_read_back():
    values = {"serve": FULL_SERVE, "maxWorkers": 5}
    manifest = Converted(values, "raycluster")
    assert (manifest.data["apiVersion"], manifest.data["kind"]) == (
        "cluster.ray.io/v1",
        "RayService",
    )
    assert Converted(manifest.text).data == values


def test_pods_come_with_the_serve_service():
    kinds = [
        (each["kind"], each["metadata"].get("name"))
        for each in Converted(ray_service(), "pods").documents
    ]
    assert kinds[-1] == ("Service", "api-serve-svc")


def test_kuberay_gets_the_service_and_gives_it_back():
    there = Converted({"serve": FULL_SERVE, "suspend": True}, "kuberay")
    spec = there.data["spec"]
    assert (there.data["kind"], spec["suspend"]) == ("RayService", True)
    assert spec["rayClusterDeletionDelaySeconds"] == 90
    assert "Gateway" in there.note_on("surgePercent")
    assert "never holds" in there.note_on("canaryPercent")
    cluster, serving = spec["rayClusterConfig"], {"serve": 8001, "serve-grpc": 9001}
    assert ports_of(cluster["workerGroupSpecs"][0]) == serving
    assert ports_of(cluster["headGroupSpec"]).keys() == {*serving, "gcs", "client", "dashboard"}
    back = Converted(there.text).data
    first, second = yaml.safe_load(back["serve"]["config"])["applications"]
    assert [first, {"import_path": second["import_path"]}] == FULL_CONFIG["applications"]
    assert back["serve"] | {"config": FULL_CONFIG} == FULL_SERVE
    assert back["suspend"]
    assert back["headServicePorts"] == [{"name": "gcs", "port": 6379}]


def test_kuberay_does_not_expose_serve_with_the_head():
    there = Converted({"serve": {"config": TEXT}, "headService": {"type": "NodePort"}}, "kuberay")
    assert there.data["spec"]["serveConfigV2"] == TEXT
    assert there.data["spec"]["serveService"] == {"spec": {"type": "ClusterIP"}}
    assert Converted(there.text).data["serve"] == {"config": TEXT}


def test_a_job_cannot_select_kuberays_service():
    values = {"serve": {"config": TEXT}, "jobs": {"j": {"entrypoint": "x"}}}
    there = Converted(values, "kuberay")
    assert [each["kind"] for each in there.documents] == ["RayService", "RayJob"]
    assert "correct clusterSelector" in there.said


def test_a_careless_edit_is_converted_or_refused():
    sources = [
        ray_service(upgradeStrategy=STEPS, serveService=SERVICE, rayClusterDeletionDelaySeconds=5),
        ray_service(serveConfigV2=None, serveConfig=OLD),
        Converted({"serve": FULL_SERVE}, "raycluster").data,
    ]
    outcomes = set()
    for seed in range(450):
        rng = random.Random(seed)
        source = json.loads(json.dumps(rng.choice(sources)))
        parent, key = rng.choice(list(places(source)))
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        try:
            outcomes.add(bool(Converted(source, rng.choice(FORMATS)).text))
        except RayhelmError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_workers_own_readiness_probe_is_named_where_the_proxys_replaces_it():
    source = (CASES / "faults/own-probe.kuberay.yaml").read_text()
    converted = Converted(source)
    assert "a probe of Serve's proxy" in converted.note_on("readinessProbe")
    assert "KubeRay may not" in Converted(converted.text, "kuberay").note_on("readinessProbe")

    head_only = source.replace(
        "    applications:", "    proxy_location: HeadOnly\n    applications:"
    )
    assert Converted(head_only).note_on("readinessProbe") == ""
