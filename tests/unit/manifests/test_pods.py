"""The Service and the pods that a cluster gets."""

import json
import re

import pytest

from rayhelm.api import labels
from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.manifests import manifests, template_hash
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.manifests.ipv6 import for_ipv6
from rayhelm.operator.shared.writes import updated_service
from support.start_script import plan_of


def cluster_of(**spec):
    return resolve("demo", ClusterSpec.model_validate(spec))


def built(**spec):
    return manifests(cluster_of(**spec), "team")


def worker(**keys):
    return built(podTypes=[{"name": "w", **keys}])[2]


def env_of(pod):
    variables = pod["spec"]["containers"][0]["env"]
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in variables}


def start_of(pod):
    return plan_of(pod["metadata"]["annotations"]).start_commands[-1][1]


def ports_of(service):
    return {port["name"]: (port["port"], port["targetPort"]) for port in service["spec"]["ports"]}


def test_names_and_labels_are_those_of_ray_1():
    service, head, pod = built()
    assert service["metadata"]["name"] == "demo-ray-head"
    assert pod["metadata"]["generateName"] == "demo-ray-worker-type-"
    assert head["metadata"]["labels"] == {
        "ray-cluster-name": "demo",
        "ray-node-type": "head",
        "ray-user-node-type": "rayHeadType",
        "cluster.ray.io/component": "demo-ray-head",
        "component": "demo-ray-head",
        "app.kubernetes.io/managed-by": "rayhelm",
    }


def test_ray_is_told_the_pods_size_and_makes_no_outside_contact():
    env = env_of(worker(CPU="1500m", memory="10G", rayResources={"disk": 2}))
    resources = {"CPU": 2, "GPU": 0, "memory": 7 * 10**9, "disk": 2}
    assert json.loads(env["RAY_OVERRIDE_RESOURCES"]) == resources
    assert (env["RAY_USAGE_STATS_ENABLED"], env["RAY_USAGE_STATS_REPORT_URL"]) == ("0", "disabled")


def test_users_override_defaults_but_not_what_the_operator_relies_on():
    notes = {"annotations": {"karpenter.sh/do-not-disrupt": "false"}}
    variables = {"RAY_NODE_TYPE_NAME": "x", "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "patch"}
    pod = worker(env=variables, podConfig={"metadata": notes})
    assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "false"
    assert [env_of(pod)[name] for name in variables] == ["w", "patch"]


def test_a_moved_port_is_followed_by_the_service_the_probes_and_the_workers():
    commands = ["ray start --head --port=7000 --ray-client-server-port 50051"]
    service, head, pod = built(headStartRayCommands=commands)
    assert ports_of(service)["client"] == (10001, 50051)
    assert ports_of(service)["client-50051"] == (50051, 50051)
    assert head["spec"]["containers"][0]["livenessProbe"]["grpc"] == {"port": 7000}
    assert " --no-monitor --head --port=7000" in start_of(head)
    assert '--address="$RAY_HEAD_IP:7000"' in start_of(pod)


def test_the_agents_get_fixed_ports_unless_the_user_may_need_them():
    sidecar = {"containers": [{}, {"name": "web", "ports": [{"containerPort": 8080}]}]}
    assert "--metrics-export-port=8080" in start_of(worker())
    assert "--runtime-env-agent-port=29366" in start_of(worker())
    assert "--metrics-export-port" not in start_of(worker(podConfig={"spec": sidecar}))
    on_host = start_of(worker(podConfig={"spec": {"hostNetwork": True}}))
    assert set(re.findall(r"-port=(\d+)", on_host)) == {"0"}
    assert "=29366" not in start_of(worker(rayStartParams={"runtime-env-agent-port": 7}))


def test_a_port_in_the_range_of_rays_workers_moves_them_out_of_its_way():
    def script(**params):
        return start_of(worker(rayStartParams=params))

    assert "--min-worker-port=0 --max-worker-port=0" in script(**{"node-manager-port": 12346})
    assert "worker-port=0" not in script(**{"node-manager-port": 8077})
    assert "worker-port=0" not in script(**{"node-manager-port": 12346, "max-worker-port": 12000})


def test_service_ports_merge_by_name_and_never_repeat_a_number():
    given_ports = [{"name": "dashboard", "port": 80}, {"name": "serve", "port": 8000}]
    assert ports_of(built(headServicePorts=given_ports)[0]) == {
        "dashboard": (80, 8265),
        "serve": (8000, 8000),
        "client": (10001, 10001),
    }


def test_mending_a_service_drops_our_old_annotation_and_keeps_what_others_set():
    before = built(headService={"type": "NodePort", "annotations": {"old": "1"}})[0]
    live = updated_service({}, before)
    live["metadata"]["annotations"]["theirs"] = "1"
    live["spec"]["ports"][0]["nodePort"] = 30001
    wanted = built(headService={"type": "LoadBalancer"})[0]

    service = updated_service(live, wanted)

    assert service["metadata"]["annotations"] == {"theirs": "1"}
    assert (service["spec"]["type"], service["spec"]["ports"][0]["nodePort"]) == (
        "LoadBalancer",
        30001,
    )
    assert updated_service(service, wanted) == service


def test_restricted_covers_every_container():
    containers = {"initContainers": [{"name": "a"}], "containers": [{}, {"name": "b"}]}
    spec = built(restricted=True, podDefaults={"podConfig": {"spec": containers}})[1]["spec"]
    assert spec["securityContext"]["runAsNonRoot"] is True
    contexts = [each["securityContext"] for each in spec["initContainers"] + spec["containers"]]
    assert [each["capabilities"] for each in contexts] == [{"drop": ["ALL"]}] * 3


@pytest.mark.parametrize(
    ("own", "groups"), [(None, [100]), ([7], [7, 100]), ([100, 7], [100, 7]), ([], [])]
)
def test_restricted_pods_can_enter_the_official_images_home(own, groups):
    config = {"spec": {"securityContext": {"supplementalGroups": own}}}
    for pod in built(restricted=True, podDefaults={"podConfig": config})[1:]:
        assert pod["spec"]["securityContext"]["supplementalGroups"] == groups


def test_a_job_may_wait_for_a_worker_for_as_long_as_the_user_says():
    name = "RAY_JOB_START_TIMEOUT_SECONDS"
    assert float(env_of(built()[1])[name]) > 365 * 24 * 3600
    assert env_of(built(podDefaults={"env": {name: "60"}})[1])[name] == "60"


def test_template_hashes_are_pinned():
    """Were these to change, upgrading the operator would restart everybody's pods."""
    cluster = cluster_of(podTypes=[{"name": "w", "GPU": 1, "env": {"A": "b"}}])
    hashes = [template_hash(cluster, each) for each in (cluster.head, cluster.workers["w"])]
    assert hashes == ["2-8f197b272ab017bf", "2-82b8709cd5dd574d"]
    assert "737a42b2e7e9365a" in first_hashes(cluster, cluster.head)
    assert "6d1b8e943ff6ecc8" in first_hashes(cluster, cluster.workers["w"])


@pytest.mark.parametrize("key", ["cost", "priority", "maxWorkers", "idleTimeoutMinutes"])
def test_a_limit_or_a_price_changes_no_pod(key):
    assert worker(**{key: 7}) == worker()


@pytest.mark.parametrize(
    ("of_each_type", "in_all", "period"),
    [(3, None, "100"), (40, None, "400"), (40, 30, "150"), (800, None, "1000")],
)
def test_a_larger_cluster_reports_demand_less_often(of_each_type, in_all, period):
    types = [{"name": name, "maxWorkers": of_each_type} for name in ("a", "b")]
    head = built(podTypes=types, maxWorkers=in_all)[1]

    assert env_of(head)["RAY_gcs_pull_resource_loads_period_milliseconds"] == period
    usual = cluster_of()
    assert head["metadata"]["annotations"][labels.TEMPLATE_HASH] == template_hash(usual, usual.head)


@pytest.mark.parametrize(
    ("params", "fixed"),
    [
        ({"max-worker-port": 10101}, [8080, 29365, 52365]),
        ({"min-worker-port": 20000, "max-worker-port": 30000}, [8080, 52365]),
        ({"min-worker-port": 20000, "max-worker-port": 0}, [8080]),
        ({"max-worker-port": "$LAST"}, []),
        ({"worker-port-list": "8080,8081"}, []),
    ],
)
def test_the_agents_keep_their_ports_outside_the_users_range_for_workers(params, fixed):
    script = start_of(worker(rayStartParams=params))
    assert [port for port in (8080, 29365, 52365) if f"-port={port} " in script] == fixed


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("ray start --head --block", False),
        ("ulimit -n 65536; ray start --block \\\n  --head\n", False),
        ("cd /app && ray start --head \\\n  --block --port 6379", False),
        ("ray start --head --block; clean-up", True),
        ("ray start --head --block\nclean-up", True),
        ("ray start --head --block | tee log", True),
        ("supervise ray start --head --block", True),
        ("ray start --head; serve run app --block", True),
    ],
)
def test_the_heads_script_blocks_in_place_of_ray_where_that_changes_nothing_else(command, stays):
    assert ("--block" in start_of(built(headStartRayCommands=[command])[1])) == stays


@pytest.mark.parametrize(
    ("written", "run"),
    [
        ("ray start --address=$RAY_HEAD_IP:6379", "ray start --address=[$RAY_HEAD_IP]:6379"),
        ('curl "http://${RAY_HEAD_IP}:$PORT/"', 'curl "http://[${RAY_HEAD_IP}]:$PORT/"'),
        ('join "$RAY_HEAD_IP":6379', 'join ["$RAY_HEAD_IP"]:6379'),
        ('join "$RAY_HEAD_IP:6379"', 'join "[$RAY_HEAD_IP]:6379"'),
        ("join [$RAY_HEAD_IP]:6379", None),
        ("ping $RAY_HEAD_IP ${RAY_HEAD_IP:-none} $RAY_HEAD_IP_2:1", None),
    ],
)
def test_on_ipv6_the_heads_address_gets_brackets_only_before_a_port(written, run):
    assert for_ipv6(written, is_head=False) == (run or written)


@pytest.mark.parametrize(
    ("written", "run"),
    [
        ("--dashboard-host 0.0.0.0", "--node-ip-address=$RAY_HEAD_IP --dashboard-host ::"),
        ("--dashboard-host='0.0.0.0'", "--node-ip-address=$RAY_HEAD_IP --dashboard-host='::'"),
        ("--node-ip-address $RAY_HEAD_IP --dashboard-host=localhost", None),
    ],
)
def test_on_ipv6_a_head_listens_on_its_pods_address(written, run):
    assert for_ipv6(f"ray start {written}", is_head=True) == f"ray start {run or written}"
