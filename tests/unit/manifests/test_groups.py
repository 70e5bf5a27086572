"""`hosts` and `queue` from values to pods, to `plan`, and to and from KubeRay."""

# The tables read best with one case a line.
# ruff: noqa: E501

import json

import pytest
import yaml
from ray._private.accelerators import tpu as rays_tpu

from rayhelm.api import kueue, labels, tpu
from rayhelm.cli.main import main
from rayhelm.manifests import HeadLink, Owner, manifests, ray_pod, template_hash
from rayhelm.manifests.group import Host
from rayhelm.planner import node_types
from rayhelm.planner.catalog import as_host, new_pods
from rayhelm.validation.check_values import check_values
from support.converting import IMAGE, Converted, kuberay_cluster, kuberay_group
from support.release import ROOT

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def cluster_of(**keys):
    (cluster,), _ = check_values({"podTypes": {"bigTrain": keys}}, "demo")
    return cluster


def host_pod(cluster, index=1, group="demo-g"):
    (worker,) = cluster.workers.values()
    host = Host(group, 2, index) if worker.hosts > 1 else None
    return ray_pod(cluster, worker, Owner("demo", "ml"), HeadLink("s", "head"), host)


def env_of(pod):
    return {
        x["name"]: x.get("value", x.get("valueFrom")) for x in pod["spec"]["containers"][0]["env"]
    }


def tpu_type(accelerator="tpu-v6e-slice", topology="4x4", chips=4, **keys):
    selector = {tpu.ACCELERATOR: accelerator, tpu.TOPOLOGY: topology}
    return {"resources": {"limits": {"google.com/tpu": chips}}, "nodeSelector": selector, **keys}


def test_a_host_knows_its_group_its_index_and_its_peers():
    cluster = cluster_of(hosts=2, rayLabels={"team": "a"})
    pod, service = host_pod(cluster), manifests(cluster, "ml")[-1]
    env = env_of(pod)

    assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == ("big-train-2-1", "demo-ray-pods")
    assert env["RAYHELM_PEERS"] == "big-train-2-0.demo-ray-pods,big-train-2-1.demo-ray-pods"
    assert [env[f"RAYHELM_{x}"] for x in ("GROUP", "GROUP_INDEX", "HOST_INDEX", "HOSTS")] == [
        "demo-g",
        "2",
        "1",
        "2",
    ]
    own = {
        labels.HOST_GROUP: "demo-g",
        labels.GROUP_INDEX: "2",
        labels.HOST_INDEX: "1",
        labels.HOSTS: "2",
    }
    assert json.loads(env["RAY_OVERRIDE_LABELS"]) == own | {"team": "a"}
    assert (own | service["spec"]["selector"]).items() <= pod["metadata"]["labels"].items()
    assert (service["metadata"]["name"], service["spec"]["clusterIP"]) == ("demo-ray-pods", "None")
    assert "affinity" not in pod["spec"]
    assert not [key for key in pod["metadata"]["labels"] if "kueue" in key]


def test_the_longest_names_still_fit():
    values = {"podTypes": {"t" * 63: {"hosts": 1024}}}
    (cluster,), _ = check_values({"clusters": {"c" * 54: values}}, "demo")
    *_, pod, service = manifests(cluster, "ml")
    group = pod["metadata"]["labels"][labels.HOST_GROUP]
    names = (f"{group}-1023", labels.hostname("t" * 63, 99999, 1023), service["metadata"]["name"])
    assert max(map(len, names)) <= 63


@pytest.mark.parametrize("keys", [{"queue": "q"}, {"labels": {kueue.QUEUE: "q"}}])
def test_a_queued_group_is_one_gang_and_a_single_pod_only_names_its_queue(keys):
    metadata = host_pod(cluster_of(hosts=3, **keys))["metadata"]
    assert {kueue.QUEUE: "q", kueue.GROUP: "demo-g"}.items() <= metadata["labels"].items()
    assert {kueue.GROUP_SIZE: "3", kueue.RETRIABLE: "false"}.items() <= metadata[
        "annotations"
    ].items()

    metadata = host_pod(cluster_of(**keys))["metadata"]
    assert [key for key in metadata["labels"] | metadata["annotations"] if "kueue" in key] == [
        kueue.QUEUE
    ]


def test_defaults_skip_the_head_and_a_type_can_leave_the_queue():
    values = {"podDefaults": {"hosts": 2, "queue": "q"}, "podTypes": {"a": {}, "b": {"queue": ""}}}
    (cluster,), _ = check_values(values, "demo")
    types = (cluster.head, *cluster.workers.values())
    assert [(t.hosts, t.queue, t.max_workers) for t in types] == [
        (1, "", 0),
        (2, "q", 6),
        (2, "", 6),
    ]


def test_topology_joins_the_users_affinity_and_another_scheduler_passes_through():
    own = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "cache"}}}
    spec = {"schedulerName": "volcano", "affinity": {"podAffinity": {REQUIRED: [own]}}}
    cluster = cluster_of(hosts=2, topologyKey="zone", podConfig={"spec": spec})

    host_pod(cluster, group="other")
    made = host_pod(cluster)["spec"]

    ours = {"topologyKey": "zone", "labelSelector": {"matchLabels": {labels.HOST_GROUP: "demo-g"}}}
    assert (made["schedulerName"], made["affinity"]) == (
        "volcano",
        {"podAffinity": {REQUIRED: [own, ours]}},
    )


def test_each_new_key_changes_the_hash_and_its_default_does_not():
    def digest(**keys):
        cluster = cluster_of(**keys)
        return template_hash(cluster, cluster.workers["bigTrain"])

    assert digest() == digest(hosts=1, queue="")
    assert (
        len({digest(), digest(hosts=2), digest(hosts=2, topologyKey="z"), digest(queue="q")}) == 4
    )


def test_a_slice_gets_what_googles_webhook_gives():
    pod = host_pod(cluster_of(**tpu_type(hosts=4)))
    env, affinity = env_of(pod), pod["spec"]["affinity"]

    assert {k: v for k, v in env.items() if k.startswith(("TPU", "MEGA"))} == {
        "TPU_NAME": "demo-g",
        "TPU_WORKER_ID": "1",
        "TPU_WORKER_HOSTNAMES": ",".join(f"big-train-2-{n}.demo-ray-pods" for n in range(4)),
        "TPU_ACCELERATOR_TYPE": "v6e-16",
        "TPU_TOPOLOGY": "4x4",
        "TPU_DEVICE_PLUGIN_HOST_IP": {"fieldRef": {"fieldPath": "status.hostIP"}},
        "TPU_DEVICE_PLUGIN_ADDR": "$(TPU_DEVICE_PLUGIN_HOST_IP):2112",
    }
    assert [terms[REQUIRED][0]["topologyKey"] for terms in affinity.values()] == [tpu.NODE_POOL] * 2
    others = affinity["podAntiAffinity"][REQUIRED][0]["labelSelector"]["matchExpressions"]
    assert {"key": labels.HOST_GROUP, "operator": "NotIn", "values": ["demo-g"]} in others


def test_several_slices_of_the_newest_generation_find_each_other_and_the_users_values_win():
    own = {"MEGASCALE_NUM_SLICES": 2, "MEGASCALE_PORT": 9000}
    pod = host_pod(cluster_of(**tpu_type("tpu7x", "2x2x2", hosts=2, env=own)))
    env = env_of(pod)

    assert len(env) == len(pod["spec"]["containers"][0]["env"])
    assert (
        env["TPU_PROCESS_ADDRESSES"]
        == "big-train-2-0.demo-ray-pods:8471,big-train-2-1.demo-ray-pods:8471"
    )
    assert env["MEGASCALE_COORDINATOR_ADDRESS"] == "big-train-0-0.demo-ray-pods:8081"
    assert (env["TPU_PROCESS_PORT"], env["MEGASCALE_SLICE_ID"], env["MEGASCALE_PORT"]) == (
        "8471",
        "2",
        "9000",
    )


@pytest.mark.parametrize(
    ("accelerator", "topology", "hosts"),
    [
        *((name, "4x4", 4) for name in tpu.GENERATIONS),
        ("tpu7x", "2x2x2", 2),
        ("tpu-v6e-slice", "2x2", 1),
    ],
)
def test_ray_makes_of_each_host_what_the_planner_promised_and_asks_no_metadata_server(
    monkeypatch, accelerator, topology, hosts
):
    monkeypatch.setattr(
        rays_tpu, "_get_tpu_metadata", lambda key: pytest.fail(f"Ray asked for {key}")
    )
    manager, cluster = (
        rays_tpu.TPUAcceleratorManager,
        cluster_of(**tpu_type(accelerator, topology, hosts=hosts)),
    )
    (kind,) = node_types(cluster)

    for node in new_pods(kind, hosts, "new"):
        promised, env = as_host(node, kind), env_of(host_pod(cluster, node.index, node.group))
        for name, value in env.items():
            if name.startswith("TPU") and isinstance(value, str):
                monkeypatch.setenv(name, value)
        found = manager.get_current_node_accelerator_labels() | json.loads(
            env.get("RAY_OVERRIDE_LABELS", "{}")
        )
        found["ray.io/accelerator-type"] = manager.get_current_node_accelerator_type()
        assert promised.labels.items() <= found.items()
        heads = [
            [x for x in each if x.endswith("-head")]
            for each in (promised.total, manager.get_current_node_additional_resources())
        ]
        assert heads[0] == heads[1]
        assert len(heads[0]) == (node.index == 0)


T = "podTypes.t"


@pytest.mark.parametrize(
    ("code", "path", "says", "is_error", "text"),
    [
        ("partial-group", f"{T}.maxWorkers", "Write 4 or 8.", True, "podTypes: {t: {hosts: 4, maxWorkers: 6}}"),
        ("partial-group", "podDefaults.minWorkers", "Write 0 or 2.", True, "{podDefaults: {minWorkers: 1}, podTypes: {t: {hosts: 2}}}"),
        ("partial-group", f"{T}.spareWorkers", "counts pods", True, "podTypes: {t: {hosts: 2, spareWorkers: 1}}"),
        ("partial-group", "schedules.s.minWorkers.t", "Write 2 or 4.", True, "{schedules: {s: {minWorkers: {t: 3}}}, podTypes: {t: {hosts: 2}}}"),
        ("bad-value", f"{T}.hosts", "1", True, "podTypes: {t: {hosts: 0, maxWorkers: 3}}"),
        ("out-of-reach", "maxWorkers", "4 pods", False, "{maxWorkers: 3, podTypes: {t: {hosts: 4}}}"),
        ("out-of-reach", "maxCost", "One group of t costs 8", False, "{maxCost: 7, podTypes: {t: {hosts: 4, cost: 2}}}"),
        ("bad-name", f"{T}.queue", "lower-case", True, "podTypes: {t: {queue: Team A}}"),
        ("bad-name", f"{T}.topologyKey", "label", True, "podTypes: {t: {hosts: 2, topologyKey: a b}}"),
        ("conflicting-keys", f"{T}.queue", "Remove the label", True, "podTypes: {t: {queue: a, labels: {kueue.x-k8s.io/queue-name: b}}}"),
        ("ignored-key", f"{T}.topologyKey", "Set `hosts`", False, "podTypes: {t: {topologyKey: zone}}"),
        ("ignored-key", "podTypes.rayHeadType.hosts", "one pod", False, "podTypes: {rayHeadType: {hosts: 2, rayResources: {CPU: 0}}}"),
        ("ignored-key", f"{T}.podConfig.spec.hostname", "RAYHELM_PEERS", False, "podTypes: {t: {hosts: 2, podConfig: {spec: {hostname: a}}}}"),
        ("unknown-slice", T, tpu.TOPOLOGY, False, "podTypes: {t: {resources: {limits: {google.com/tpu: 4}}}}"),
        ("slice-size", f"{T}.hosts", "hosts: 4", True, json.dumps({"podTypes": {"t": tpu_type(hosts=2)}})),
        ("slice-size", T, "hosts: 4", True, json.dumps({"podTypes": {"t": tpu_type()}})),
    ],
)  # fmt: skip
def test_a_mistake_is_named_with_its_place_and_its_fix(code, path, says, is_error, text):
    (finding,) = check_values(yaml.safe_load(text), "demo")[1]
    assert (finding.code, finding.path, finding.is_error) == (code, path, is_error)
    assert says in f"{finding.message} {finding.fix}"


@pytest.mark.parametrize(
    ("example", "flags", "launch"),
    [
        ("multi-host", ["--group", f"STRICT_SPREAD:2:CPU=1,@{labels.HOST_GROUP}"], {"train": 4}),
        ("multi-host", ["--group", "STRICT_SPREAD:2:CPU=1"], {"cpu": 2}),
        ("multi-host", ["--demand", "33:GPU=1"], {"train": 8}),
        ("tpu-gke", ["--group", "PACK:1:TPU-v6e-16-head=1,@ray.io/tpu-worker-id=0,@ray.io/tpu-pod-type=v6e-16"], {"slice": 4}),
    ],
)  # fmt: skip
def test_plan_knows_groups(capsys, example, flags, launch):
    assert main(["plan", str(ROOT / f"values-examples/{example}.yaml"), *flags, "-o", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["launch"] == launch


def test_kuberays_hosts_and_queue_are_carried():
    group = kuberay_group(groupName="train", minReplicas=1, numOfHosts=4)
    source = kuberay_cluster(workerGroupSpecs=[group], enableInTreeAutoscaling=True, suspend=True)
    source["metadata"]["labels"] = {kueue.QUEUE: "research"}

    converted = Converted(source)

    (cluster,), _ = check_values(converted.data, "demo")
    (worker,) = cluster.workers.values()
    assert (worker.hosts, worker.min_workers, worker.max_workers % 4) == (4, 4, 0)
    assert (worker.queue, cluster.head.queue, cluster.spec.suspend) == ("research", "", False)
    assert "outside the quota" in converted.note_on(kueue.QUEUE)


@pytest.mark.parametrize("other", ["research", "batch", ""])
def test_hosts_and_queues_go_to_kuberay_and_come_back(other):
    train = {
        "hosts": 2,
        "minWorkers": 2,
        "maxWorkers": 6,
        "queue": "research",
        "topologyKey": "zone",
    }
    types = {"train": train, "small": {"queue": other}}
    values = {"image": IMAGE, "queueTimeoutMinutes": 5, "podTypes": types}

    theirs = Converted(values, "kuberay", name="demo").data
    (cluster,), _ = check_values(Converted(theirs).data, "demo")

    group = theirs["spec"]["workerGroupSpecs"][0]
    assert [group[key] for key in ("numOfHosts", "minReplicas", "maxReplicas")] == [2, 1, 3]
    owner = theirs if other == "research" else group["template"]
    assert owner["metadata"]["labels"][kueue.QUEUE] == "research"
    back = cluster.workers["train"]
    assert (back.hosts, back.min_workers, back.max_workers, back.topology_key) == (2, 2, 6, "zone")
    assert [t.queue for t in (cluster.head, back, cluster.workers["small"])] == [
        "",
        "research",
        other,
    ]
    assert cluster.spec.queue_timeout_minutes == 5
