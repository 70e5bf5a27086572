"""How findings are gathered: all at once, each once, at the key that the user wrote."""

import copy
import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.values import cluster_specs
from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import has_errors
from support.random_values import ODD_VALUES, careless_values, places, sound_values

ANY_JSON = st.sampled_from(ODD_VALUES).map(copy.deepcopy) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def places_of(findings):
    return sorted((finding.code, finding.path) for finding in findings)


def test_a_value_of_the_wrong_type_hides_no_other_finding():
    values = {
        "maxWorkers": "many",
        "headPodType": "boss",
        "operator": "mine",
        "podTypes": {"a": {"memory": "8GB", "minWorkers": 3, "maxWorkers": 1, "nodeselector": {}}},
    }
    clusters, findings = check_values(values, "demo")
    assert clusters == []
    assert places_of(findings) == [
        ("bad-quantity", "podTypes.a.memory"),
        ("min-above-max", "podTypes.a.minWorkers"),
        ("misspelled-key", "podTypes.a.nodeselector"),
        ("unknown-head-type", "headPodType"),
        ("wrong-type", "maxWorkers"),
        ("wrong-type", "operator"),
    ]


@pytest.mark.parametrize(
    "values",
    [
        {"podTypes": {"a": {"cost": 1}, "b": {"cost": "cheap"}}},
        {"podDefaults": {"maxWorkers": 1}, "podTypes": {"a": {"minWorkers": 2, "maxWorkers": []}}},
        {"image": [], "podTypes": {"a": {"image": "rayproject/ray:2.60.0"}}},
        {"podDefaults": {"resources": {"requests": {"memory": "1Mi"}, "limits": {"memory": "2x"}}}},
        {"headPodType": "haed", "podTypes": {"head": {"CPU": 0}, "a": {"cost": 1}}},
    ],
)
def test_one_mistake_causes_no_second_finding(values):
    assert len(check_values(values, "demo")[1]) == 1


def test_a_finding_points_at_the_layer_that_sets_the_key():
    values = {
        "podTypes": {"w": {"minWorkers": 2, "memory": 512}},
        "clusters": {
            "a": {"podTypes": {"w": {"maxWorkers": 1}}},
            "b": {"podTypes": {"w": {"CPU": "1M"}}},
        },
    }
    messages = {each.path: each.message for each in check_values(values, "demo")[1]}
    assert messages == {
        "podTypes.w.memory": "To Kubernetes, memory of 512 means 512 bytes.",
        "podTypes.w.minWorkers": "In the cluster a: minWorkers of w is 2, "
        "above its maxWorkers (1).",
        "clusters.b.podTypes.w.CPU": "To Kubernetes, 1M means 1,000,000 CPUs.",
    }


def test_one_cluster_in_error_leaves_the_others():
    clusters, _ = check_values({"clusters": {"a": {"maxWorkers": -1}, "b": {}}}, "demo")
    assert [cluster.name for cluster in clusters] == ["b"]


def test_a_ray_cluster_has_list_paths_that_count_nulls():
    spec = {"podTypes": [None, {"name": "a"}, {"name": "a", "CPU": "x"}, {"CPU": 1}]}
    assert places_of(check_cluster("demo", spec)[1]) == [
        ("bad-quantity", "podTypes[2].CPU"),
        ("missing-key", "podTypes[3].name"),
        ("name-collision", "podTypes[2].name"),
    ]


def test_a_lenient_code_only_warns():
    cluster, findings = check_cluster("demo", {"image": "<image>"}, lenient={"placeholder"})
    assert cluster.head.image == "<image>"
    assert [finding.severity for finding in findings] == ["warning"]


TWICE = {"podConfig": {"spec": {"own": {"env": [1, {"name": []}]}}}}


@pytest.mark.parametrize(
    ("spec", "codes"),
    [
        (None, []),
        ([], ["wrong-type"]),
        (functools.reduce(lambda inner, _: {"a": inner}, range(5000), {}), ["input-too-large"]),
        ({"podDefaults": {"CPU": "9" * 5000}}, ["bad-value"]),
        ({"image": "\ud800"}, ["bad-image"]),
        ({"podDefaults": {"rayStartParams": {"resources": "[" * 5000}}}, []),
        ({"podDefaults": {"rayStartParams": {"port": "9" * 5000}}}, ["bad-flag"]),
        ({"podDefaults": TWICE, "podTypes": [{"name": "a", **TWICE}]}, ["unknown-field"] * 2),
    ],
    ids=["null", "list", "deep", "huge", "surrogate", "deep flag", "huge flag", "open lists"],
)
def test_extreme_json_raises_nothing(spec, codes):
    findings = check_cluster("demo", spec)[1]
    assert [finding.code for finding in findings] == codes
    assert all(str(finding).isprintable() for finding in findings)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.integers(0, 10_000), st.lists(st.tuples(st.integers(0, 10_000), ANY_JSON), max_size=3))
def test_any_spec_gives_an_error_or_a_cluster_whose_pods_build(seed, edits):
    spec = next(iter(cluster_specs(sound_values(seed) | {"operatorOnly": False}, "demo").values()))
    for choice, value in edits:
        spots = list(places(spec))
        parent, key = spots[choice % len(spots)]
        parent[key] = value
    before = repr(spec)
    cluster, findings = check_cluster("demo", spec)
    assert repr(spec) == before
    assert (cluster is None) == has_errors(findings)
    if cluster:
        assert len(manifests(cluster, "default")) == 2 + len(cluster.workers)


@pytest.mark.parametrize("unit", ["", "n", "u", "m", "k", "Ki", "M", "Mi", "G", "Gi", "Ei", "e-1"])
def test_too_little_memory_is_found_in_any_unit(unit):
    findings = check_cluster("demo", {"podDefaults": {"memory": f"+.0000000000001{unit}"}})[1]
    assert [finding.code for finding in findings] == ["memory-unit"]


def test_every_finding_in_careless_values_has_a_cause_and_a_fix():
    findings = [f for seed in range(200) for f in check_values(careless_values(seed), "demo")[1]]
    assert len({finding.code for finding in findings}) > 10
    for finding in findings:
        assert finding.path and finding.message.endswith(".") and finding.fix.endswith(".")
