"""Changed labels and annotations reach running pods, and restart none."""

import json

import pytest

from rayhelm.api import labels
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.state.spec import owner_of, read_spec
from rayhelm.state.version import version_of
from simulation.api_server import with_metadata
from simulation.service import Service, config, record_of

EVICTION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
BEFORE = {"labels": {"team": "a", "old": "1"}, "annotations": {"note": "x", EVICTION: "true"}}
AFTER = {"labels": {"team": "b", "new": "2"}}


def short(metadata):
    return metadata


def long(metadata):
    return {"podConfig": {"metadata": metadata}}


def metadata_of(world):
    return [pod["metadata"] for pod in world.api.list("pods")]


def shown(world):
    """What each pod has of the keys that these tests use."""
    keys = {"team", "old", "new", "note", "theirs", EVICTION}
    return [
        {k: v for k, v in (each["labels"] | each["annotations"]).items() if k in keys}
        for each in metadata_of(world)
    ]


def patch_all(world, **parts):
    for each in metadata_of(world):
        patch = {"metadata": {"uid": each["uid"], **parts}}
        world.api.patch_metadata(each["namespace"], each["name"], patch)


def started(world, defaults):
    cluster = world.running_cluster({"name": "cpu", "minWorkers": 2}, podDefaults=defaults)
    # Idle pods would be left to the node autoscaler.
    cluster.submit(2)
    world.run(10)
    return cluster


def stop_as_released(world, cluster, chart="0.1.0"):
    """Stamps the pods as that chart's operator would have."""
    world.operators[0].crash()
    spec = read_spec(cluster.name, cluster.resource["spec"])
    for each in metadata_of(world):
        pod_type = spec.workers.get(each["labels"][labels.POD_TYPE], spec.head)
        plain, with_metadata = first_hashes(spec, pod_type)
        note = each["annotations"].get(labels.METADATA) if chart == "0.2.0" else None
        stamp = {
            labels.TEMPLATE_HASH: with_metadata,
            labels.METADATA: note and plain + note[note.index(" ") :],
        }
        patch = {"metadata": {"uid": each["uid"], "annotations": stamp}}
        world.api.patch_metadata(each["namespace"], each["name"], patch)


def assert_none_restarted(cluster):
    assert (len(cluster.made()), len(cluster.made(role=labels.HEAD))) == (2, 1)
    assert cluster.condition("UpToDate").status == "True"


@pytest.mark.parametrize("first", [short, long])
@pytest.mark.parametrize("then", [short, long])
def test_a_change_is_patched_and_leaves_what_others_added(world, first, then):
    cluster = started(world, first(BEFORE))
    patch_all(world, labels={"theirs": "1"})

    cluster.edit(podDefaults=then(AFTER))
    world.run(60)

    assert shown(world) == [{"team": "b", "new": "2", "theirs": "1", EVICTION: "false"}] * 3
    assert_none_restarted(cluster)


@pytest.mark.parametrize("released", [None, "0.1.0", "0.2.0"])
@pytest.mark.parametrize(("before", "after"), [(BEFORE, AFTER), (BEFORE, {}), ({}, AFTER)])
def test_so_is_a_change_made_while_no_operator_ran(world, released, before, after):
    cluster = started(world, long(before))
    stop_as_released(world, cluster, released) if released else world.operators[0].crash()

    cluster.edit(podDefaults=long(after))
    world.start_operator()
    world.run(90)

    assert shown(world) == [{**after.get("labels", {}), EVICTION: "false"}] * 3
    assert_none_restarted(cluster)


def test_released_workers_are_still_known_after_failed_patches_and_a_crash(world):
    cluster = started(world, long(BEFORE))
    stop_as_released(world, cluster)
    patch = world.api.patch_metadata

    def only_the_head(namespace, name, *rest):
        return patch(namespace, name if name == cluster.head.name else "absent", *rest)

    world.api.patch_metadata = only_the_head
    cluster.edit(podDefaults=long(AFTER))
    world.start_operator()
    world.run(60)
    assert sorted(each["team"] for each in shown(world)) == ["a", "a", "b"]
    world.restart_operator()
    world.api.patch_metadata = patch
    world.run(90)

    assert shown(world) == [{"team": "b", "new": "2", EVICTION: "false"}] * 3
    assert_none_restarted(cluster)


@pytest.mark.parametrize("chart", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("defaults", [{}, long(BEFORE)])
def test_released_pods_are_stamped_anew_once(world, chart, defaults):
    def notes(key):
        return [each["annotations"][key] for each in metadata_of(world)]

    cluster = started(world, defaults)
    todays = notes(labels.TEMPLATE_HASH)
    stop_as_released(world, cluster, chart)
    released = notes(labels.TEMPLATE_HASH)

    world.start_operator()
    world.run(60)
    settled = metadata_of(world)
    world.run(60)

    assert (notes(labels.RESTAMPED_HASH), notes(labels.TEMPLATE_HASH)) == (todays, released)
    assert metadata_of(world) == settled
    assert_none_restarted(cluster)


def test_a_released_worker_of_a_type_that_changes_with_the_upgrade_is_replaced(world):
    cluster = started(world, {})
    cluster.end_work()
    stop_as_released(world, cluster, "0.2.0")

    cluster.edit(podTypes=[{"name": "cpu", "minWorkers": 2, "env": {"REVISION": "2"}}])
    world.start_operator()
    world.run(90)

    assert (len(cluster.made()), len(cluster.made(role=labels.HEAD))) == (4, 1)


def test_a_released_service_keeps_its_cluster_and_is_stamped_anew(world):
    world.start_operator(ray_services=True)
    service = Service(world, serve={"config": config()}).wait_settled()
    cluster, pods = service.cluster, list(service.pods)
    stop_as_released(world, cluster, "0.2.0")
    wanted = read_spec(service.name, service.resource["spec"])
    version = version_of(wanted, owner_of(service.resource))
    notes = cluster.resource["metadata"]["annotations"]
    record = record_of(cluster) | {"templates": dict(version.first_templates)}
    assert record["templates"].keys() == version.templates.keys()
    notes = notes | {labels.RECORD: json.dumps(record)}
    world.api.put("rayclusters", with_metadata(cluster.resource, annotations=notes))

    world.start_operator(ray_services=True)
    world.run(90)

    assert (service.wait_settled().clusters, service.pods) == ([cluster], pods)
    assert record_of(cluster)["restamped"] == version.templates


def test_our_own_labels_are_neither_overwritten_nor_removed(world):
    cluster = started(world, {})
    before = [each["labels"] for each in metadata_of(world)]
    ours = [*labels.OWN_LABELS, labels.COMPONENT, labels.SERVES, labels.LEGACY_COMPONENT]

    for defaults in ({"labels": dict.fromkeys(ours, "mine")}, None):
        cluster.edit(podDefaults=defaults)
        world.run(20)

    assert [each["labels"] for each in metadata_of(world)] == before
    assert_none_restarted(cluster)


def test_a_refused_patch_is_told_and_tried_again(world):
    cluster = started(world, {})
    world.fail("patch", "pods", status=403)

    cluster.edit(podDefaults=AFTER)
    world.until(lambda: cluster.events("PatchRefused"))
    world.rules.clear()
    world.run(20)

    assert [each["team"] for each in shown(world)] == ["b"] * 3


def test_an_annotation_that_kubernetes_holds_fixed_replaces_the_pod(world):
    cluster = started(world, {})
    cluster.end_work()
    profile = {f"{labels.APPARMOR_PREFIX}ray-node": "unconfined"}

    cluster.edit(podTypes=[{"name": "cpu", "minWorkers": 2, "annotations": profile}])
    world.run(60)

    assert len(cluster.made()) == 4


@pytest.mark.parametrize("written", [short, long])
def test_a_service_keeps_its_cluster(world, written):
    world.start_operator(ray_services=True)
    service = Service(world, serve={"config": config()}, podDefaults=written(BEFORE)).wait_settled()
    cluster, pods = service.cluster, list(service.pods)

    service.edit(podDefaults=written(AFTER))
    world.run(60)

    assert (service.wait_settled().clusters, service.pods) == ([cluster], pods)
    assert shown(world) == [{"team": "b", "new": "2", EVICTION: "false"}] * len(pods)
