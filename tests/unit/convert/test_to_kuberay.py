"""`--to kuberay`. test_convert_properties.py has the way back."""

import re
import subprocess

import pytest

from support.converting import IMAGE, Converted

VALUES = {
    "image": IMAGE,
    "maxWorkers": 8,
    "idleTimeoutMinutes": 0.5,
    "headServicePorts": [{"name": "board", "port": 6006}],
    "podTypes": {
        "bigGPU": {
            "CPU": "1500m",
            "memory": "10G",
            "GPU": 1,
            "minWorkers": 1,
            "rayResources": {"shard": 2},
            "rayLabels": {"zone": "a"},
            "cost": 3.5,
            "priority": 2,
        }
    },
}


def test_capacity_is_stated_outright_and_losses_are_named():
    converted = Converted(VALUES, "kuberay", name="demo")
    spec = converted.data["spec"]
    (group,) = spec["workerGroupSpecs"]

    assert (converted.data["apiVersion"], converted.data["metadata"]["name"]) == (
        "ray.io/v1",
        "demo",
    )
    assert (spec["rayVersion"], spec["authOptions"]) == ("2.61.0", {"mode": "token"})
    assert spec["autoscalerOptions"] == {"idleTimeoutSeconds": 30}
    assert spec["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    assert [port["port"] for port in spec["headGroupSpec"]["headService"]["spec"]["ports"]] == [
        6006
    ]
    assert {key: value for key, value in group.items() if key != "template"} == {
        "groupName": "big-gpu",
        "replicas": 1,
        "minReplicas": 1,
        "maxReplicas": 8,
        "priority": 2,
        "labels": {"zone": "a"},
        "rayStartParams": {
            "num-cpus": "2",
            "num-gpus": "1",
            "memory": "7000000000",
            "resources": "'{\"shard\": 2}'",
        },
    }
    assert "no cost" in converted.note_on("cost")
    assert "no limit for a whole cluster" in converted.note_on("maxWorkers")


@pytest.mark.parametrize(
    "settings",
    [
        {"auth": {"enabled": False}},
        {"auth": {"existingSecret": "mine"}},
        {"auth": {"existingSecret": "mine", "existingSecretKey": "auth_token"}},
        {
            "faultTolerance": {
                "redis": {"address": "r:1", "passwordSecret": {"name": "r", "key": "k"}}
            }
        },
        {"headService": {"type": "NodePort", "annotations": {"a": "b"}}},
        {"suspend": True, "restricted": True, "upscalingSpeed": 3},
        {"headStartRayCommands": ["cd /a; ray start --no-monitor --head --port=7000"]},
    ],
)
def test_the_clusters_settings_come_back(settings):
    back = Converted(Converted(VALUES | settings, "kuberay").text).data
    assert {key: back[key] for key in settings} == settings


def test_setup_commands_reach_kuberays_shell_unchanged():
    commands = ["printf '%s\\n' \"it's\" '$(HOME) $$ {{ a }}'", "cd /; echo $(echo two)"]
    values = {"podTypes": {"a": {"setupCommands": commands}}}
    (group,) = Converted(values, "kuberay").data["spec"]["workerGroupSpecs"]
    (argument,) = group["template"]["spec"]["containers"][0]["args"]

    # As Kubernetes expands an argument, and as KubeRay appends its own command.
    script = re.sub(r"\$\$|\$\(HOME\)", lambda m: "$" if m[0] == "$$" else "/root", argument)
    done = subprocess.check_output(["bash", "-c", f"{script} && echo started"], text=True)

    assert done.splitlines()[-4:] == ["it's", "$(HOME) $$ {{ a }}", "two", "started"]


def test_an_edited_command_wins_over_the_annotation():
    manifest = Converted({"podTypes": {"a": {"setupCommands": ["old"]}}}, "kuberay").data
    manifest["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["args"] = ["new"]
    assert Converted(manifest).cluster.workers["a"].setup_commands == ("new",)


def test_a_damaged_annotation_is_named_and_skipped():
    manifest = Converted(VALUES, "kuberay").data
    manifest["metadata"]["annotations"]["cluster.ray.io/carried"] = '{"groups": 1}'
    converted = Converted(manifest)
    assert list(converted.cluster.workers) == ["big-gpu"]
    assert "not as `--to kuberay` wrote it" in converted.said


def test_a_heads_type_with_workers_comes_back_as_one_unless_they_now_differ():
    values = {"podTypes": {"rayHeadType": {"maxWorkers": 2, "workerSetupCommands": ["w"]}}}
    manifest = Converted(values, "kuberay").data
    assert Converted(manifest).data["podTypes"] == values["podTypes"]

    manifest["spec"]["headGroupSpec"]["template"]["spec"]["nodeSelector"] = {"pool": "a"}
    cluster = Converted(manifest).cluster
    assert cluster.head.pod["spec"]["nodeSelector"] == {"pool": "a"}
    assert list(cluster.workers) == ["rayHeadTypeWorker"]
