"""Sleep and the other keys for a small bill, from and to KubeRay."""

import pytest

from support.converting import IMAGE, Converted, kuberay_cluster, kuberay_group

JOBS = {"image": IMAGE, "sleepAfterMinutes": 2.5, "jobs": {"j": {"entrypoint": "true"}}}


def ray_job(**keys):
    source = kuberay_cluster(workerGroupSpecs=[kuberay_group(groupName="w", replicas=2)])
    spec = {"entrypoint": "true", "rayClusterSpec": source["spec"], **keys}
    return source | {"kind": "RayJob", "spec": spec}


def rules(*each):
    listed = [{"policy": p, "condition": {"jobStatus": s, "ttlSeconds": n}} for p, s, n in each]
    return {"deletionStrategy": {"deletionRules": listed}}


@pytest.mark.parametrize(
    ("keys", "minutes"),
    [
        ({"shutdownAfterJobFinishes": True}, 1),
        ({"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 30}, 0.5),
        ({"ttlSecondsAfterFinished": 30}, None),
        ({"deletionPolicy": "DeleteCluster"}, 1),
        ({"deletionStrategy": {"onSuccess": {"policy": "DeleteSelf"}}}, 1),
        (rules(("DeleteCluster", "SUCCEEDED", 60), ("DeleteSelf", "SUCCEEDED", 600)), 1),
        (rules(("DeleteCluster", "SUCCEEDED", 60), ("DeleteCluster", "FAILED", 600)), 10),
        (rules(("DeleteWorkers", "SUCCEEDED", 60)), None),
    ],
)
def test_a_cluster_that_its_job_removed_sleeps(keys, minutes):
    converted = Converted(ray_job(**keys))
    worker = converted.cluster.workers["w"]

    assert converted.data.get("sleepAfterMinutes") == minutes
    # A minimum would keep it awake.
    assert (worker.min_workers, worker.spare_workers) == ((0, 2) if minutes else (2, 0))
    assert all("sleepAfterMinutes" in converted.note_on(key) for key in keys)


def test_a_ray_job_comes_back_with_its_shutdown_and_its_workers():
    keys = {"shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 100}
    spec = Converted(Converted(ray_job(**keys)).text, "kuberay").data["spec"]
    assert keys.items() <= spec.items()
    assert spec["rayClusterSpec"]["workerGroupSpecs"][0]["minReplicas"] == 2


def test_a_sleeping_clusters_job_goes_to_kuberay_and_comes_back():
    values = JOBS | {"maxCost": 9, "podTypes": {"bigType": {"cost": 3, "spareWorkers": 1}}}
    there = Converted(values, "kuberay")
    back = Converted(there.text).data

    assert there.data["spec"]["ttlSecondsAfterFinished"] == 150
    assert "cluster of its own" in there.note_on("sleepAfterMinutes")
    assert {key: back[key] for key in values} == values


def test_a_cluster_that_a_minimum_keeps_awake_stands():
    there = Converted(JOBS | {"podTypes": {"w": {"minWorkers": 1}}}, "kuberay")
    assert [each["kind"] for each in there.documents] == ["RayCluster", "RayJob"]
    assert "does not sleep" in there.note_on("sleepAfterMinutes")


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("sleepAfterMinutes", {"sleepAfterMinutes": 5}),
        ("schedules", {"schedules": {"day": {"from": "08:00", "to": "18:00"}}}),
        ("maxCost", {"maxCost": 50}),
        ("downsize", {"downsize": False}),
        ("maxConcurrentRuns", {"maxConcurrentRuns": 2}),
        ("history", {"history": {"days": 7}}),
        ("spareWorkers", {"podTypes": {"w": {"spareWorkers": 1}}}),
    ],
)
def test_what_kuberay_lacks_is_named_and_comes_back(key, values):
    there = Converted({"image": IMAGE, **values}, "kuberay")
    assert "KubeRay" in there.note_on(key)
    assert values.items() <= Converted(there.text).data.items()
