"""What a KubeRay pod runs, holds and is called, and who may reach it."""

import subprocess

import pytest

from support.converting import IMAGE, Converted, kuberay_cluster, kuberay_group

OVERWRITE = {"annotations": {"ray.io/overwrite-container-cmd": "true"}}
TEAM = {"podSelector": {"matchLabels": {"team": "a"}}}


def inside(kind, spec):
    return {
        "RayCluster": spec,
        "RayJob": {"entrypoint": "true", "rayClusterSpec": spec},
        "RayService": {"rayClusterConfig": spec},
    }[kind]


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService"])
def test_the_order_to_keep_commands_holds_for_every_group(kind):
    ray = {"command": ["bash", "/app/boot.sh"]}
    workers = [kuberay_group(ray=ray, groupName="w")]
    source = kuberay_cluster(kuberay_group(ray=ray), workerGroupSpecs=workers)
    source |= {"kind": kind, "spec": inside(kind, source["spec"])}
    source["metadata"] |= OVERWRITE
    cluster = Converted(source).cluster

    for pod_type in (cluster.head, cluster.workers["w"]):
        assert pod_type.setup_commands == ()
        assert pod_type.start_commands[-1].endswith("\nbash /app/boot.sh")


def test_a_start_script_gets_its_arguments_and_kuberays_variables(tmp_path):
    (script := tmp_path / "boot.sh").write_text('echo "$1|$FQ_RAY_IP|$KUBERAY_GEN_RAY_START_CMD"')
    ray = {"command": ["/bin/sh", str(script)], "args": ["a b; c"]}
    head = kuberay_group(None, OVERWRITE, ray, rayStartParams={"port": "6380"})
    cluster = Converted(kuberay_cluster(head)).cluster

    run = ["/bin/bash", "-ec", *cluster.head.start_commands]
    output = subprocess.check_output(run, env={"RAY_HEAD_IP": "head"}, text=True)
    assert output.startswith("a b; c|head|ray start --head ")
    assert output.endswith(" --port=6380\n")
    assert cluster.ports.gcs == 6380


def test_an_entrypoint_that_started_ray_is_named():
    assert "image's entrypoint" in Converted(kuberay_cluster(kuberay_group(None, OVERWRITE))).said


@pytest.mark.parametrize(
    ("annotations", "name"),
    [
        ({"tool.io/writable.main": "true"}, "main"),
        ({"tool.io/main.logs": "[]"}, "main"),
        ({"tool.io/containers": "side, main"}, "main"),
        ({"tool.io/config": '{"main": 1}'}, "main"),
        ({"tool.io/domain": "remains"}, "ray-node"),
    ],
)
def test_a_container_keeps_a_name_that_an_annotation_has(annotations, name):
    once = Converted(kuberay_cluster(kuberay_group(None, {"annotations": annotations})))
    assert Converted(once.text).cluster.head.container["name"] == name


def test_a_container_keeps_the_name_that_kuberays_chart_gave_it():
    cluster = Converted({"head": {"annotations": {"tool.io/ray-head.logs": "[]"}}}).cluster
    assert cluster.head.container["name"] == "ray-head"
    assert cluster.workers["workergroup"].container["name"] == "ray-node"


def test_an_annotation_goes_with_the_container_that_it_names():
    key = "container.apparmor.security.beta.kubernetes.io/autoscaler"
    head = kuberay_group(None, {"annotations": {key: "unconfined"}})
    converted = Converted(kuberay_cluster(head))
    assert key not in converted.text
    assert "is gone" in converted.note_on(key)


def test_a_groups_labels_are_on_its_pods_too():
    head = Converted(kuberay_cluster(kuberay_group(labels={"zone": "b"}))).cluster.head
    assert head.ray_labels == head.pod["metadata"]["labels"] == {"zone": "b"}


def test_short_keys_go_to_kuberay_and_come_back():
    pod_type = {
        "env": {"A": "1", "B": {"secretKeyRef": {"name": "db", "key": "b"}}},
        "envFrom": [{"secretRef": {"name": "db"}}],
        "volumes": [{"name": "v", "emptyDir": {}}],
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        "labels": {"team": "a"},
        "annotations": {"note": "b"},
    }
    there = Converted({"image": IMAGE, "podTypes": {"w": pod_type}}, "kuberay")
    template = there.data["spec"]["workerGroupSpecs"][0]["template"]

    assert template["metadata"] == {"labels": {"team": "a"}, "annotations": {"note": "b"}}
    assert template["spec"]["containers"][0]["env"][1]["valueFrom"] == pod_type["env"]["B"]
    assert Converted(there.text).data["podTypes"]["w"] == pod_type


@pytest.mark.parametrize(("params", "gpus"), [({}, 2), ({"num-gpus": "0"}, 0)])
def test_an_accelerator_is_stated_only_where_its_limit_would_not_give_it(params, gpus):
    limits = {"cpu": 1, "memory": "2Gi", "vendor.example/vgpu": 2, "aws.amazon.com/neuroncore": 1}
    head = kuberay_group(ray={"resources": {"limits": limits}}, rayStartParams=params)
    converted = Converted(kuberay_cluster(head))

    assert "neuron_cores" not in converted.text
    assert {"GPU": gpus, "neuron_cores": 1}.items() <= converted.cluster.head.ray_resources.items()


def with_redis_user(user):
    return kuberay_cluster(gcsFaultToleranceOptions={"redisAddress": "r:1", "redisUsername": user})


def test_the_redis_user_is_carried_both_ways():
    source = with_redis_user({"value": "ray"})
    converted = Converted(source)
    back = Converted(converted.text, "kuberay").data["spec"]

    assert converted.data["faultTolerance"] == {"redis": {"address": "r:1", "username": "ray"}}
    assert back["gcsFaultToleranceOptions"] == source["spec"]["gcsFaultToleranceOptions"]


def test_a_redis_user_in_a_secret_reaches_ray_start():
    user = {"valueFrom": {"secretKeyRef": {"name": "r", "key": "user"}}}
    head = Converted(with_redis_user(user)).cluster.head
    assert head.container["env"] == [{"name": "REDIS_USERNAME", **user}]
    assert head.start_flags["redis-username"] == "$REDIS_USERNAME"


@pytest.mark.parametrize(
    ("role", "ports", "peers", "words"),
    [
        ("head", [{"port": 8265}], {"clients": [TEAM]}, "no other port"),
        ("head", [{"port": 10000, "endPort": 10002}], {"clients": [TEAM]}, "no other port"),
        ("head", [], {"clients": [TEAM], "scrapers": [TEAM]}, "metrics"),
        ("head", [{"port": 8000}], {}, "this is closed"),
        ("head", [{"port": 8265, "protocol": "UDP"}], {}, "this is closed"),
        ("worker", [{"port": "metrics"}], {"scrapers": [TEAM]}, "metrics"),
        ("worker", [], {"scrapers": [TEAM]}, "other ports are closed"),
    ],
)
def test_a_network_policy_lets_no_new_peer_run_code(role, ports, peers, words):
    rules = {"ingressRules": [{"from": [TEAM], "ports": ports}]}
    converted = Converted(kuberay_cluster(networkPolicy={"mode": "DenyAllIngress", role: rules}))

    assert converted.data["networkPolicy"] == {"enabled": True, "clients": [], **peers}
    assert words in converted.note_on("ingressRules")
    assert Converted(converted.text).text == converted.text


def test_a_rule_without_peers_admits_everyone():
    policy = {"head": {"ingressRules": [{"ports": [{"port": 8265}]}]}}
    clients = Converted(kuberay_cluster(networkPolicy=policy)).data["networkPolicy"]["clients"]
    assert clients[:2] == [{"namespaceSelector": {}}, {"ipBlock": {"cidr": "0.0.0.0/0"}}]


@pytest.mark.parametrize(
    ("policy", "is_closed"),
    [({}, True), ({"mode": "DenyAll"}, True), ({"mode": "DenyAllEgress"}, False)],
)
def test_a_limit_on_egress_is_named(policy, is_closed):
    converted = Converted(kuberay_cluster(networkPolicy=policy))
    assert ("networkPolicy" in converted.data) == is_closed
    assert "may connect to anything" in converted.note_on("networkPolicy")


@pytest.mark.parametrize("to", ["raycluster", "kuberay"])
def test_a_manifest_says_that_it_is_open(to):
    assert "pods are open" in Converted({"networkPolicy": {"enabled": True}}, to).said


@pytest.mark.parametrize(
    ("key", "options", "words"),
    [
        ("authOptions", {"enableK8sTokenAuth": True}, "one token"),
        ("gcsFaultToleranceOptions", {"externalStorageNamespace": "a"}, "state now ends"),
    ],
)
def test_a_lost_protection_is_named_with_its_effect(key, options, words):
    assert words in Converted(kuberay_cluster(**{key: options})).note_on(key)


def test_a_parameter_that_the_commands_own_flag_beats_is_named():
    ray = {"command": ["ray", "start", "--head", "--num-cpus=3"]}
    converted = Converted(kuberay_cluster(kuberay_group(ray=ray, rayStartParams={"num-cpus": "5"})))
    assert converted.cluster.head.ray_resources["CPU"] == 3
    assert "did not use it" in converted.note_on("num-cpus")


@pytest.mark.parametrize("tls", [True, {"existingSecret": "ours", "days": 30}])
def test_tls_is_carried_to_kuberay_and_back(tls):
    there = Converted({"tls": tls}, "kuberay")
    assert (there.data["spec"]["tlsOptions"], "cert-manager" in there.said) == (
        {"enabled": True},
        True,
    )
    assert Converted(there.data).data["tls"] == tls


@pytest.mark.parametrize(("value", "is_noted"), [("1", True), ("True", True), ("0", False)])
def test_rays_own_tls_is_kept_and_named_if_the_operator_would_have_no_certificate(value, is_noted):
    ray = {"env": [{"name": "RAY_USE_TLS", "value": value}]}
    converted = Converted(kuberay_cluster(kuberay_group(ray=ray)))
    assert converted.data["podTypes"]["rayHeadType"]["env"] == {"RAY_USE_TLS": value}
    assert ("tls: true" in converted.said) == is_noted


@pytest.mark.parametrize(
    ("pod", "is_lost"),
    [
        ({}, True),
        ({"serviceAccountName": "a"}, False),
        ({"automountServiceAccountToken": True}, False),
    ],
)
def test_the_default_accounts_token_that_a_pod_loses_is_named(pod, is_lost):
    converted = Converted(kuberay_cluster(kuberay_group(pod)))
    assert ("no Kubernetes token" in converted.said) == is_lost
