"""KubeRay's RocksDB backend and `faultTolerance.volume`, both ways."""

import pytest

from support.converting import IMAGE, Converted, kuberay_cluster


def from_kuberay(**storage):
    options = {"backend": "rocksdb", "storage": storage}
    return Converted(kuberay_cluster(gcsFaultToleranceOptions=options))


@pytest.mark.parametrize("storage", [{}, {"size": "5Gi", "storageClassName": "ssd"}])
def test_the_claims_size_and_class_go_there_and_back(storage):
    converted, stated = from_kuberay(**storage), {"size": "1Gi"} | storage
    back = Converted(converted.data, "kuberay", name="c")

    assert converted.data["faultTolerance"] == {"volume": stated}
    assert back.data["spec"]["gcsFaultToleranceOptions"] == {
        "backend": "rocksdb",
        "storage": stated,
    }
    assert "feature gate" in back.note_on("faultTolerance")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("claimName", "mine", "a claim of its own"),
        ("deletionPolicy", "Retain", "goes with the cluster"),
        ("accessModes", ["ReadWriteMany"], "ReadWriteOnce"),
    ],
)
def test_what_is_not_carried_is_named(key, value, words):
    assert words in from_kuberay(**{key: value}).note_on(key)


@pytest.mark.parametrize(
    ("to", "text"),
    [
        ("values", "volume: {}"),
        ("raycluster", "volume: {}"),
        ("kuberay", "size: 10Gi"),
        ("pods", "kind: PersistentVolumeClaim"),
    ],
)
def test_an_empty_volume_is_a_volume(to, text):
    values = {"image": IMAGE, "faultTolerance": {"volume": {}}}
    assert text in Converted(values, to, name="c").text
