"""Values of the 1.x chart, and the 1.x RayCluster."""

import pytest
import yaml

from rayhelm.convert.report import Refused
from support.converting import IMAGE, Converted, sample
from support.release import CASES


def manifest(*pod_types, **spec):
    head = {"name": "head"}
    return {
        "apiVersion": "cluster.ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": "old"},
        "spec": {"headPodType": "head", "podTypes": [head, *pod_types], **spec},
    }


def test_chart_values_come_out_short_and_on_the_new_image():
    converted = Converted(sample("chart-1x"), image=IMAGE)

    mounted = {
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    assert converted.data == {
        "image": IMAGE,
        "imagePullSecrets": ["team-pull"],
        "podTypes": {
            "rayHeadType": {},
            "rayWorkerType": {"CPU": 4, "memory": "8Gi", "minWorkers": 2, "maxWorkers": 6},
            "gpuType": {
                "CPU": 8,
                "memory": "30G",
                "GPU": 1,
                "maxWorkers": 2,
                "rayResources": {"accelerated": 1},
                "nodeSelector": {"pool": "gpu"},
                **mounted,
            },
        },
    }
    assert converted.cluster.head.size.memory == 2 * 2**30
    assert converted.cluster.head.ray_resources["CPU"] == 1
    assert "Raised the head's memory" in converted.note_on("memory")
    assert "1.x default" in converted.note_on("namespacedOperator")
    assert "1.x default" in converted.note_on("operatorNamespace")
    assert "no such key" in converted.note_on("licenseKey")


def test_without_an_image_the_old_ray_and_the_small_head_stay_and_are_named():
    converted = Converted(sample("chart-1x"))

    assert converted.data["image"] == "rayproject/ray:1.13.0"
    assert converted.data["podTypes"]["rayHeadType"] == {"memory": "512Mi"}
    assert "needs 2.10 or later" in converted.note_on("image")
    assert "`--image` raises it" in converted.note_on("memory")


def test_a_shared_operator_keeps_its_mode_and_its_own_namespace():
    values = {"operatorOnly": True, "operatorNamespace": "ops", "podTypes": {"a": {}}}
    converted = Converted(values)
    assert converted.data == {"operatorOnly": True, "operatorNamespace": "ops"}
    assert "no cluster" in converted.note_on("podTypes")


def test_the_workers_that_the_old_chart_added_are_named():
    assert "2 to 3 workers" in Converted({"operatorImage": "a", "podTypes": {"big": {}}}).said
    assert "2 to 3 workers" not in Converted(sample("chart-1x")).said


def test_a_near_miss_is_named_with_the_key_that_was_meant():
    converted = Converted({"podTypes": {"a": {"nodeselector": {"pool": "x"}}}})
    assert "nodeSelector" in converted.note_on("nodeselector")


def test_setup_commands_stay_on_their_roles():
    converted = Converted((CASES / "setup-commands.raycluster.yaml").read_text(), image=IMAGE)

    assert converted.cluster.head.setup_commands == ("touch /tmp/head-setup-ran",)
    assert converted.cluster.workers["worker-node"].setup_commands == (
        "touch /tmp/worker-setup-ran",
        "echo ray[tune]==1.2.0 > /tmp/wanted",
    )
    assert "Service is not a Ray cluster" in converted.said


def test_setup_commands_of_the_whole_cluster_go_to_each_role():
    own = {"name": "own", "workerSetupCommands": ["own"]}
    commands = {"SetupCommands": ["all"], "headSetupCommands": ["h"], "workerSetupCommands": ["w"]}
    cluster = Converted(manifest({"name": "plain"}, own, **commands)).cluster

    assert cluster.head.setup_commands == ("all", "h")
    assert cluster.workers["plain"].setup_commands == ("all", "w")
    assert cluster.workers["own"].setup_commands == ("all", "own")


def test_workers_of_the_heads_type_skip_the_heads_setup():
    source = manifest(headSetupCommands=["h"], workerSetupCommands=["w"])
    source["spec"]["podTypes"][0]["maxWorkers"] = 4
    cluster = Converted(source).cluster

    (worker,) = cluster.workers.values()
    assert (cluster.head.setup_commands, worker.setup_commands) == (("h",), ("w",))
    assert worker.max_workers == 4


def test_five_pod_types_keep_capacity_placement_and_their_log():
    text = (CASES / "five-pod-types.raycluster.yaml").read_text()
    cluster = Converted(text, image=IMAGE).cluster

    assert {
        name: (w.ray_resources["CPU"], w.max_workers) for name, w in cluster.workers.items()
    } == {
        "worker-node-cpu": (7, 50),
        "worker-node-cpu-highmem-8": (7, 5),
        "worker-node-cpu-highmem-16": (15, 5),
        "worker-node-gpu": (7, 20),
    }
    for written in yaml.safe_load(text)["spec"]["podTypes"]:
        pod_type = cluster.workers.get(written["name"], cluster.head)
        before, after = written["podConfig"]["spec"], pod_type.pod["spec"]
        for key in ("tolerations", "nodeSelector", "serviceAccountName"):
            assert after.get(key) == before.get(key)
        assert after["volumes"] == before["volumes"][1:]
        assert pod_type.container["args"] == before["containers"][0]["args"]
        assert "cpu" not in pod_type.container["resources"]["limits"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ulimit -n 65536; ray start --head --no-monitor --dashboard-host 0.0.0.0", None),
        ("ray start --head --autoscaling-config ~/c.yaml --webui-host=0.0.0.0", None),
        ("ray start --head --dashboard-host=0.0.0.0 &> /tmp/raylogs", None),
        ("ray start --head", "ray start --no-monitor --head"),
        (
            "tool --storage x; pipenv run ray start --no-monitor --storage='a b' --head; echo $A",
            "tool --storage x; pipenv run ray start --no-monitor --head; echo $A",
        ),
        (
            "ray start --head --no-monitor --dashboard-host 0.0.0.0 && serve start",
            "ray start --head --no-monitor --dashboard-host 0.0.0.0 && serve start",
        ),
    ],
)
def test_start_commands_go_only_when_they_do_the_default(command, expected):
    values = Converted(manifest(headStartRayCommands=["ray stop", command]), image=IMAGE).data
    assert values.get("headStartRayCommands") == (expected and ["ray stop", expected])


def test_a_live_resource_loses_what_the_server_and_kopf_wrote():
    live = manifest() | {"status": {"phase": "Running"}}
    live["metadata"] |= {
        "namespace": "ml",
        "uid": "1",
        "finalizers": ["kopf.zalando.org/KopfFinalizerMarker"],
        "labels": {"team": "a", "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"kopf.zalando.org/last-handled-configuration": "{}"},
    }
    converted = Converted(live, "raycluster")

    assert converted.data["metadata"] == {"name": "old", "namespace": "ml", "labels": {"team": "a"}}
    assert "status" not in converted.data
    assert "finalizer" in converted.note_on("finalizers")


def test_two_types_of_one_name_are_refused():
    with pytest.raises(Refused, match="also named twin"):
        Converted(manifest({"name": "twin"}, {"name": "twin"}))


def test_quoted_numbers_give_what_plain_ones_do():
    def values(number):
        pod_type = {key: number(2) for key in ("CPU", "GPU", "minWorkers", "maxWorkers", "cost")}
        pod_type["rayResources"] = {"a": number(2)}
        cluster = {"upscalingSpeed": number(1.5), "idleTimeoutMinutes": number(5)}
        return cluster | {"podTypes": {"a": pod_type}}

    assert Converted(values(str)).text == Converted(values(float)).text
