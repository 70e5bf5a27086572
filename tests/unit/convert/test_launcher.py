"""Files for `ray up`."""

import pytest

from rayhelm.convert.report import Refused
from support.converting import IMAGE, Converted, sample


def test_node_types_keep_capacity_commands_and_ports():
    converted = Converted(sample("up-node-types"), image=IMAGE)
    cluster = converted.cluster
    worker = cluster.workers["small_worker"]

    assert (cluster.spec.max_workers, cluster.spec.upscaling_speed) == (4, 2)
    assert (worker.min_workers, worker.max_workers, worker.idle_seconds) == (0, 3, 180)
    assert (cluster.head.ray_resources["CPU"], worker.ray_resources["shard"]) == (0, 2)
    assert cluster.head.setup_commands == ("echo common >> /tmp/setup", "echo head >> /tmp/setup")
    assert worker.setup_commands == ("echo common >> /tmp/setup", "echo worker >> /tmp/setup")
    assert cluster.head.start_flags == {
        "head": "true",
        "no-monitor": "true",
        "port": "6379",
        "object-manager-port": "8076",
        "dashboard-host": "0.0.0.0",
    }
    assert converted.data["headServicePorts"] == [{"name": "port-6006", "port": 6006}]
    assert "apply this Service yourself" in converted.note_on("services")
    assert "nothing copies files" in converted.note_on("file_mounts")
    assert "dshm" not in converted.text
    assert "sleep" not in converted.text


def test_the_older_dialect_takes_the_heads_cpus_from_its_start_command():
    converted = Converted(sample("up-two-nodes"), image=IMAGE)
    (worker,) = converted.cluster.workers.values()

    assert converted.cluster.head.ray_resources["CPU"] == 0
    assert (worker.min_workers, worker.max_workers, worker.ray_resources["CPU"]) == (1, 5, 2)
    assert worker.pod["spec"]["nodeSelector"] == {"pool": "cheap"}
    assert "install it as old-style" in converted.said
    assert converted.note_on("ingress")


def test_the_autoscalers_account_goes_unless_it_has_other_rights():
    source = sample("up-node-types")
    assert "serviceAccountName" not in Converted(source).text

    source["provider"]["autoscaler_role"]["rules"].append({"apiGroups": ["batch"]})
    converted = Converted(source)
    assert "serviceAccountName: scaler" in converted.text
    assert "create it and its rights yourself" in converted.note_on("autoscaler_service_account")


def test_a_public_service_for_serve_alone_does_not_expose_the_dashboard():
    source = sample("up-node-types")
    service = source["provider"]["services"][0]["spec"]
    service["type"] = "LoadBalancer"
    assert Converted(source, image=IMAGE).data["headService"] == {"type": "LoadBalancer"}

    service["ports"] = [{"port": 80, "targetPort": 8000}]
    converted = Converted(source, image=IMAGE)
    assert "headService" not in converted.data
    assert "would also expose" in converted.note_on("type")


def test_max_workers_wins_over_min_workers():
    converted = Converted(sample("up-two-nodes") | {"min_workers": 9}, image=IMAGE)
    assert converted.cluster.workers["rayWorkerType"].min_workers == 5
    assert "Lowered to 5" in converted.note_on("min_workers")


def test_a_file_of_only_defaults_has_ray_ups_limit():
    converted = Converted({"cluster_name": "a", "provider": {"type": "kubernetes"}})
    assert converted.cluster.workers["rayWorkerType"].max_workers == 2


def test_a_setup_command_that_installs_another_ray_is_named():
    source = sample("up-two-nodes") | {"setup_commands": ["pip install -U 'ray[tune]==1.0.1'"]}
    assert "installs a Ray" in Converted(source, image=IMAGE).said


def test_a_file_for_machines_is_refused():
    with pytest.raises(Refused, match=r'in.yaml:4: .* is for "aws"'):
        Converted({"cluster_name": "a", "provider": {"type": "aws"}})
