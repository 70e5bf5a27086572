"""KubeRay's RayCluster and its chart's values."""

import subprocess

import pytest

from support.converting import IMAGE, Converted, sample

GIB = 2**30


@pytest.fixture
def source():
    return sample("kuberay")


@pytest.fixture
def group(source):
    return source["spec"]["workerGroupSpecs"][0]


@pytest.fixture
def container(group):
    return group["template"]["spec"]["containers"][0]


def worker_of(source):
    return Converted(source, image=IMAGE).cluster.workers["scorers"]


def test_ray_is_told_the_limits_as_under_kuberay(source):
    cluster = Converted(source, image=IMAGE).cluster
    worker = cluster.workers["scorers"]

    assert cluster.head.ray_resources == {"CPU": 0, "GPU": 0, "memory": 2 * GIB}
    assert worker.ray_resources == {"CPU": 3, "GPU": 0, "memory": GIB, "shard": 2}
    assert worker.container["resources"]["requests"] == {"cpu": "20m", "memory": "512Mi"}
    assert (worker.min_workers, worker.max_workers, worker.idle_seconds) == (0, 7, 120)
    assert worker.ray_start_params == {"object-store-memory": "100000000"}
    assert worker.setup_commands == ("echo worker > /tmp/setup",)
    assert cluster.spec.upscaling_speed == 1
    assert [(port.name, port.port) for port in cluster.spec.head_service_ports] == [("board", 6006)]


def test_what_served_only_kuberay_is_taken_out(source):
    converted = Converted(source, image=IMAGE)
    worker = converted.cluster.workers["scorers"]

    assert "initContainers" not in worker.pod["spec"]
    assert "lifecycle" not in worker.container
    assert "waited for KubeRay's head" in converted.note_on("initContainers")
    field = worker.container["env"][0]["valueFrom"]["fieldRef"]
    assert field == {"fieldPath": "metadata.labels['ray-cluster-name']"}


def test_a_container_keeps_the_name_that_a_variable_refers_to(source):
    cluster = Converted(Converted(source, image=IMAGE).text).cluster
    assert cluster.workers["scorers"].container["name"] == "scorer"
    assert cluster.head.container["name"] == "ray-node"


@pytest.mark.parametrize("text", ['"{\\"a\\": 1}"', "'{\"a\": 1}'", '{"a":1}'])
def test_custom_resources_are_read_however_they_are_quoted(source, group, text):
    group["rayStartParams"]["resources"] = text
    assert worker_of(source).ray_resources["a"] == 1


def test_a_groups_resources_labels_and_accelerators_reach_ray(source, group, container):
    group |= {"resources": {"CPU": "2", "memory": "2Gi"}, "labels": {"zone": "b"}}
    group["rayStartParams"]["labels"] = "zone=a,spot=yes"
    container["resources"]["limits"]["aws.amazon.com/neuroncore"] = 4
    worker = worker_of(source)

    expected = {"CPU": 2, "GPU": 0, "memory": 2 * GIB, "shard": 2, "neuron_cores": 4}
    assert worker.ray_resources == expected
    assert worker.ray_labels == {"zone": "b", "spot": "yes"}


@pytest.mark.parametrize(
    ("autoscales", "counts", "expected"),
    [
        (False, {"replicas": 3}, (3, 3)),
        (False, {"replicas": 3, "minReplicas": 1, "maxReplicas": 5}, (3, 5)),
        (False, {"replicas": 9, "maxReplicas": 5}, (5, 5)),
        (True, {"replicas": 3, "minReplicas": "1", "maxReplicas": 5}, (1, 5)),
        (True, {}, (0, 2**31 - 1)),
        (True, {"minReplicas": 1, "maxReplicas": 2, "numOfHosts": 4}, (4, 8)),
        (False, {"replicas": 3, "suspend": True}, (0, 0)),
    ],
)
def test_counts(source, group, autoscales, counts, expected):
    for key in ("replicas", "minReplicas", "maxReplicas"):
        del group[key]
    group |= counts
    source["spec"]["enableInTreeAutoscaling"] = autoscales
    worker = worker_of(source)
    assert (worker.min_workers, worker.max_workers) == expected


def test_a_head_alone_gets_no_workers(source):
    del source["spec"]["workerGroupSpecs"]
    source["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "team/ray:a"
    cluster = Converted(source).cluster
    assert [(each.max_workers, each.image) for each in cluster.workers.values()] == [
        (0, "team/ray:a")
    ]


def test_a_bare_ray_start_becomes_parameters(source, container):
    container["command"] = ["/bin/bash", "-lc", "--"]
    container["args"] = [
        "ulimit -n 65536; ray start --address=a-head-svc:6379 --num-cpus=1 --temp-dir=/t"
    ]
    worker = worker_of(source)

    assert (worker.start_commands, worker.ray_start_params) == ((), {"temp-dir": "/t"})
    assert worker.ray_resources["CPU"] == 1


def test_each_group_runs_its_own_start_command_and_no_other(source, group, container):
    plain = sample("kuberay")["spec"]["workerGroupSpecs"][0] | {"groupName": "plain"}
    source["spec"]["workerGroupSpecs"].append(plain)
    container["args"] = ["export A=$(CORES); echo $A $FQ_RAY_IP; $KUBERAY_GEN_RAY_START_CMD"]
    commands = worker_of(source).start_commands

    def output(pod_type):
        script = "\n".join(['ray() { echo ray "$@"; }', *commands])
        env = {"RAY_NODE_TYPE_NAME": pod_type, "RAY_HEAD_IP": "head", "CORES": "3"}
        return subprocess.check_output(["/bin/bash", "-ec", script], env=env, text=True)

    start = (
        "ray start --address=head:6379 --metrics-export-port=8080 --object-store-memory=100000000\n"
    )
    assert output("scorers") == f"3 head\n{start}"
    assert output("plain") == start


def test_a_parameter_with_a_variable_is_still_expanded(source, group):
    group["rayStartParams"]["temp-dir"] = "/data/$HOSTNAME"
    (command,) = worker_of(source).start_commands
    assert command.endswith(" --temp-dir=/data/$HOSTNAME")


def test_redis_and_the_token_secret_are_carried(source):
    password = {"valueFrom": {"secretKeyRef": {"name": "redis", "key": "pw"}}}
    source["spec"]["gcsFaultToleranceOptions"] = {"redisAddress": "r:1", "redisPassword": password}
    source["spec"]["authOptions"] = {"mode": "token", "secretName": "mine"}
    values = Converted(source, image=IMAGE).data

    secret = {"name": "redis", "key": "pw"}
    assert values["faultTolerance"] == {"redis": {"address": "r:1", "passwordSecret": secret}}
    assert values["auth"] == {"existingSecret": "mine", "existingSecretKey": "auth_token"}


def test_chart_values_are_laid_over_the_charts_defaults():
    converted = Converted(sample("kuberay-chart"))
    cluster = converted.cluster
    main, gpu = cluster.workers["workergroup"], cluster.workers["gpu"]

    assert set(cluster.workers) == {"workergroup", "gpu"}
    assert "disabled" in converted.note_on("smallGroup")
    assert cluster.head.image == "rayproject/ray:2.53.0"
    assert cluster.head.ray_resources == {"CPU": 1, "GPU": 0, "memory": 5 * GIB}
    assert (main.min_workers, main.max_workers, main.idle_seconds) == (1, 9, 60)
    assert (main.ray_resources["CPU"], main.size.cpu) == (4, 1)
    assert main.pod["spec"]["volumes"] == [{"name": "log-volume", "emptyDir": {}}]
    assert main.container["volumeMounts"] == [{"name": "log-volume", "mountPath": "/tmp/ray"}]
    assert gpu.ray_resources == {"CPU": 8, "GPU": 1, "memory": 32 * GIB}
    assert gpu.container["env"] == [{"name": "STAGE", "value": "test"}]
    assert cluster.spec.head_service.type == "NodePort"


def test_a_null_in_chart_values_removes_a_default():
    values = {"worker": {"resources": {"limits": {"cpu": None}, "requests": {"cpu": 2}}}}
    resources = Converted(values).cluster.workers["workergroup"].container["resources"]
    assert (resources["requests"]["cpu"], resources["limits"]) == ("2", {"memory": "1Gi"})


def test_a_leftover_operator_image_does_not_hide_the_dialect():
    values = sample("kuberay-chart") | {"operatorImage": "team/ray:1"}
    assert "gpu" in Converted(values).cluster.workers


def test_a_sidecar_gets_the_volume_that_kuberay_added(source, group):
    mounts = [{"name": "ray-logs", "mountPath": "/logs"}, {"name": "ray-token", "mountPath": "/t"}]
    sidecar = {"name": "shipper", "image": "shipper:1", "volumeMounts": mounts}
    group["template"]["spec"]["containers"].append(sidecar)
    spec = worker_of(source).pod["spec"]

    assert spec["volumes"] == [{"name": "ray-logs", "emptyDir": {}}]
    assert [each["volumeMounts"] for each in spec["containers"]] == [
        [{"name": "ray-logs", "mountPath": "/tmp/ray"}],
        [{"name": "ray-logs", "mountPath": "/logs"}],
    ]
