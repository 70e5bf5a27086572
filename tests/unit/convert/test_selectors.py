"""What selects KubeRay's pods by label must select ours, and the other way round."""

import pytest
import yaml

from support.converting import IMAGE, Converted, kuberay_cluster, kuberay_group

SERVE = "applications: [{name: a, import_path: 'a:app'}]"


def spread(selector, **keys):
    rule = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [{**rule, "labelSelector": selector, **keys}]}


def with_selector(selector, **keys):
    workers = [kuberay_group(groupName="rayHeadType")]
    return kuberay_cluster(kuberay_group(spread(selector, **keys)), workerGroupSpecs=workers)


def as_service(source):
    spec = {"serveConfigV2": SERVE, "rayClusterConfig": source["spec"]}
    return source | {"kind": "RayService", "spec": spec}


def rule_of(converted):
    return converted.cluster.head.pod["spec"]["topologySpreadConstraints"][0]


@pytest.mark.parametrize(
    ("theirs", "roles"),
    [
        ({"ray.io/cluster": "c"}, ["head", "worker"]),
        ({"ray.io/cluster": "other"}, []),
        ({"ray.io/node-type": "worker"}, ["worker"]),
        ({"ray.io/group": "headgroup"}, ["head"]),
        ({"ray.io/group": "rayHeadType"}, ["worker"]),
        ({"ray.io/is-ray-node": "yes"}, ["head", "worker"]),
        ({"ray.io/identifier": "c-head"}, ["head"]),
        ({"ray.io/identifier": "c-worker"}, ["worker"]),
        ({"app.kubernetes.io/name": "kuberay"}, ["head", "worker"]),
        ({"app.kubernetes.io/created-by": "kuberay-operator"}, ["head", "worker"]),
    ],
)
def test_a_selector_finds_the_same_pods_under_a_new_name(theirs, roles):
    objects = Converted(with_selector({"matchLabels": theirs}), "pods", name="new").documents
    pods = [each for each in objects if each["kind"] == "Pod"]
    ours = pods[0]["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]

    labels = [pod["metadata"]["labels"] for pod in pods]
    assert [each["ray-node-type"] for each in labels if ours.items() <= each.items()] == roles


def test_expressions_and_lists_of_keys_follow():
    expressions = [
        {"key": "ray.io/group", "operator": "NotIn", "values": ["headgroup", "x"]},
        {"key": "ray.io/is-ray-node", "operator": "Exists"},
    ]
    source = with_selector({"matchExpressions": expressions}, matchLabelKeys=["ray.io/cluster"])
    rule = rule_of(Converted(source))

    assert rule["matchLabelKeys"] == ["ray-cluster-name"]
    assert rule["labelSelector"]["matchExpressions"] == [
        {"key": "ray-user-node-type", "operator": "NotIn", "values": ["rayHeadType", "x"]},
        {"key": "ray-node-type", "operator": "Exists"},
    ]


@pytest.mark.parametrize("name", ["c", "c-x7k2p", "c-raycluster-x7k2p"])
def test_a_ray_services_pods_are_selected_by_the_service(name):
    source = as_service(with_selector({"matchLabels": {"ray.io/cluster": name}}))
    selector = rule_of(Converted(source))["labelSelector"]
    assert selector == {"matchLabels": {"cluster.ray.io/service": "c"}}


def test_a_label_with_no_counterpart_is_named():
    selector = {"matchLabels": {"ray.io/originated-from-crd": "RayJob"}}
    converted = Converted(with_selector(selector))
    assert rule_of(converted)["labelSelector"] == selector
    assert "Check this" in converted.note_on("ray.io/originated-from-crd")


def test_a_hosts_index_has_a_counterpart():
    converted = Converted(with_selector({"matchLabels": {"ray.io/replica-host-index": "0"}}))
    assert rule_of(converted)["labelSelector"] == {
        "matchLabels": {"cluster.ray.io/host-index": "0"}
    }


def test_the_users_own_labels_and_those_of_nodes_stay():
    own = {"app.kubernetes.io/name": "kuberay"}
    on_nodes = {
        "nodeSelector": {"ray.io/node-type": "worker"},
        "tolerations": [{"key": "ray.io/node-type", "value": "worker"}],
    }
    metadata = {"labels": own | {"ray.io/cluster": "c"}}
    head = kuberay_group(spread({"matchLabels": own}) | on_nodes, metadata)
    converted = Converted(kuberay_cluster(head))

    assert rule_of(converted)["labelSelector"] == {"matchLabels": own}
    assert on_nodes.items() <= converted.cluster.head.pod["spec"].items()
    assert converted.cluster.head.pod["metadata"]["labels"] == own


def test_a_volume_reads_the_new_label():
    item = {"path": "group", "fieldRef": {"fieldPath": "metadata.labels['ray.io/group']"}}
    volume = {"name": "v", "projected": {"sources": [{"downwardAPI": {"items": [item]}}]}}
    text = Converted(kuberay_cluster(kuberay_group({"volumes": [volume]}))).text
    assert "metadata.labels['ray-user-node-type']" in text


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Service", {"selector": {"ray.io/node-type": "head"}}),
        ("PodMonitor", {"selector": {"matchLabels": {"ray.io/node-type": "head"}}}),
        ("NetworkPolicy", {"podSelector": {"matchLabels": {"ray.io/node-type": "head"}}}),
    ],
)
@pytest.mark.parametrize("in_a_list", [False, True])
def test_another_objects_selector_is_told(kind, spec, in_a_list):
    items = [{"apiVersion": "v1", "kind": kind, "spec": spec}, kuberay_cluster()]
    documents = [{"apiVersion": "v1", "kind": "List", "items": items}] if in_a_list else items
    said = Converted(yaml.safe_dump_all(documents)).note_on("ray.io/node-type")
    assert "Change ray.io/node-type=head to ray-node-type=head" in said


def test_for_kuberay_our_labels_become_its_own():
    ours = {"ray-cluster-name": "ray", "ray-user-node-type": "bigType"}
    pod_type = {"podConfig": {"spec": spread({"matchLabels": ours})}}
    there = Converted({"image": IMAGE, "podTypes": {"bigType": pod_type}}, "kuberay")
    (group,) = there.data["spec"]["workerGroupSpecs"]

    selector = group["template"]["spec"]["topologySpreadConstraints"][0]["labelSelector"]
    assert selector == {"matchLabels": {"ray.io/cluster": "ray", "ray.io/group": "big-type"}}
    assert Converted(there.text).data["podTypes"]["bigType"] == pod_type
