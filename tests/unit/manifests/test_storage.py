"""What `storage` does to a cluster's pods, and what a record may tell of them."""

import json

import pytest

from rayhelm.api import labels
from rayhelm.manifests import manifests, template_hash
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.manifests.storage_reader import reader_job, storage_access
from rayhelm.validation.check import check_cluster
from support.start_script import plan_of

CLAIM, URL = {"claim": "logs"}, {"url": "s3://team/rayhelm/"}


def cluster_of(**spec):
    return check_cluster("demo", spec)[0]


def pods_of(**spec):
    return manifests(cluster_of(**spec), "team")[1:]


def test_a_cluster_without_storage_carries_nothing_of_it():
    for pod in pods_of():
        assert plan_of(pod["metadata"]["annotations"]).storage_program is None
        assert "storage" not in json.dumps(pod["spec"]).lower()
    assert storage_access(cluster_of()) is None


def test_another_storage_takes_new_pods_and_another_history_does_not():
    def stamp(**spec):
        return template_hash(cluster := cluster_of(**spec), cluster.head)

    assert len({stamp(), stamp(storage=CLAIM), stamp(storage=URL)}) == 3
    assert stamp(storage=CLAIM) == stamp(storage=CLAIM, history={"days": 2})


def test_a_released_charts_pod_is_not_taken_for_one_that_ships():
    cluster = cluster_of(storage=URL)
    assert not list(first_hashes(cluster, cluster.head))


@pytest.mark.parametrize("own", [[], ["data"]])
def test_each_pod_has_the_claim_as_one_volume(own):
    source = {"persistentVolumeClaim": {"claimName": "logs"}}
    defaults = {
        "volumes": [{"name": name, **source} for name in own],
        "volumeMounts": [{"name": name, "mountPath": "/data"} for name in own],
    }
    for pod in pods_of(storage=CLAIM, podDefaults=defaults):
        (name,) = [x["name"] for x in pod["spec"]["volumes"] if source.items() <= x.items()]
        mounts = pod["spec"]["containers"][0]["volumeMounts"]
        assert {"name": name, "mountPath": "/mnt/rayhelm/logs"} in mounts


def test_a_record_has_references_to_credentials_and_none_of_their_text():
    hidden = {
        "AWS_SECRET_ACCESS_KEY": "hush",
        "AWS_SESSION_TOKEN": "hush",
        "AZURE_CLIENT_SECRET": "hush",
        "AZURE_STORAGE_CONNECTION_STRING": "hush",
        "GOOGLE_CREDENTIALS": '{"private_key": "hush"}',
        "HTTPS_PROXY": "http://me:hush@proxy",
        "DATABASE_URL": "hush",
    }
    shown = {
        "AWS_ENDPOINT_URL": "http://minio:9000",
        "AWS_ACCESS_KEY_ID": {"secretKeyRef": {"name": "s3", "key": "id"}},
        "GOOGLE_APPLICATION_CREDENTIALS": "/keys/key.json",
    }
    cluster = cluster_of(storage=URL, serviceAccountName="ray", podDefaults={"env": hidden | shown})

    def names(access):
        return {each["name"] for each in access.pod["spec"]["containers"][0]["env"]}

    recorded = storage_access(cluster)
    assert "hush" not in recorded.model_dump_json()
    assert names(recorded) == shown.keys()
    assert recorded.pod["spec"]["serviceAccountName"] == "ray"
    assert names(storage_access(cluster, for_a_record=False)) == {*hidden, *shown}


def test_the_reader_has_the_heads_identity_but_not_its_disks_or_the_operators_labels():
    defaults = {
        "labels": {"azure.workload.identity/use": "true"},
        "volumes": [
            {"name": "keys", "secret": {"secretName": "keys"}},
            {"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}},
        ],
        "volumeMounts": [{"name": x, "mountPath": f"/{x}"} for x in ("keys", "disk")],
    }
    access = storage_access(cluster_of(storage=URL, restricted=True, podDefaults=defaults))
    pod = reader_job(access, "reader", "team", "digest")["spec"]["template"]

    assert [each["name"] for each in pod["spec"]["volumes"]] == ["keys"]
    assert pod["spec"]["containers"][0]["volumeMounts"] == [{"name": "keys", "mountPath": "/keys"}]
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert defaults["labels"].items() <= pod["metadata"]["labels"].items()
    assert pod["metadata"]["labels"].keys().isdisjoint(labels.OWN_LABELS)
