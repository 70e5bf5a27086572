"""The rules on `faultTolerance.volume`, and what a change of it replaces."""

import pytest

from rayhelm.manifests import manifests, template_hash
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.validation.check_values import check_values


def checked(volume, redis=None, **values):
    return check_values({"faultTolerance": {"volume": volume, "redis": redis}, **values}, "demo")


@pytest.mark.parametrize(
    ("volume", "values", "code", "words"),
    [
        ({}, {"redis": {"address": "redis:6379"}}, "bad-value", "both `redis` and `volume`"),
        ({}, {"image": "rayproject/ray:2.56.1"}, "ray-too-old", "Ray 2.56.1"),
        ({"size": 10}, {}, "volume-too-small", "1Gi or more"),
        ({"storageClassName": "Fast SSD"}, {}, "bad-name", "StorageClass"),
        ({}, {"operator": {"volumeClaims": False}}, "no-operator", "could not make the claim"),
    ],
)
def test_what_could_not_work_is_refused(volume, values, code, words):
    (finding,) = checked(volume, **values)[1]
    assert (finding.is_error, finding.code) == (True, code)
    assert words in str(finding)


def test_only_the_head_has_the_claim_and_only_its_class_replaces_pods():
    def hashes(volume):
        (cluster,), findings = checked(volume, image="rayproject/ray:2.57.0")
        assert findings == []
        return {template_hash(cluster, each) for each in cluster.types}

    (cluster,), _ = checked({})
    _, head, worker, claim = manifests(cluster, "ml")

    assert ["demo-ray-gcs" in str(x["spec"]) for x in (head, worker)] == [True, False]
    assert claim["spec"]["resources"] == {"requests": {"storage": "10Gi"}}
    assert hashes({}) == hashes({"size": "20Gi"})
    assert len(hashes({}) | hashes(None) | hashes({"storageClassName": "ssd"})) == 6
    assert list(first_hashes(cluster, cluster.head)) == []
