import pytest

from rayhelm.api import labels
from rayhelm.manifests import Owner, manifests
from rayhelm.manifests.guard import guard_pod
from rayhelm.manifests.placement import with_preferences
from rayhelm.manifests.ray_service import first_member
from rayhelm.manifests.waker import waker_pod
from rayhelm.validation.check import check_cluster

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
OWNER = Owner("demo", "team", "uid")
SERVE = {"serve": {"config": {"applications": [{"name": "a", "import_path": "a:app"}]}}}
ZONE = {"key": "zone", "operator": "In", "values": ["a"]}


def cluster_of(spec):
    cluster = check_cluster("demo", spec)[0]
    return first_member(cluster, OWNER) if cluster.serve else cluster


def placed(spec=None, pod=None, has_karpenter=False, avoids_lost=False):
    """The specs of a head and of a worker."""
    spec = {"podDefaults": {"podConfig": {"spec": pod or {}}}, **(spec or {})}
    pods = [each for each in manifests(cluster_of(spec), "team") if each["kind"] == "Pod"]
    options = {"has_karpenter": has_karpenter, "avoids_lost": avoids_lost}
    return [with_preferences(each, **options)["spec"] for each in pods]


@pytest.mark.parametrize("has_karpenter", [False, True])
def test_only_the_head_shuns_spot_nodes_and_karpenter_meets_only_its_own_label(has_karpenter):
    head, worker = placed(has_karpenter=has_karpenter)

    [term] = head["affinity"]["nodeAffinity"][PREFERRED]
    rules = term["preference"]["matchExpressions"]
    assert {(x["key"].startswith("karpenter.sh/"), x["operator"]) for x in rules} == {
        (has_karpenter, "NotIn")
    }
    assert not worker.keys() & {"affinity", "topologySpreadConstraints"}


def test_only_serves_workers_spread():
    head, worker = placed(SERVE)

    [spread] = worker["topologySpreadConstraints"]
    assert spread["whenUnsatisfiable"] == "ScheduleAnyway"
    assert "topologySpreadConstraints" not in head


def test_a_users_own_preferences_stand():
    own = {
        "affinity": {
            "nodeAffinity": {PREFERRED: [{"weight": 1, "preference": {"matchExpressions": [ZONE]}}]}
        },
        "topologySpreadConstraints": [],
    }

    for spec in placed(SERVE, own, avoids_lost=True):
        assert spec["affinity"]["nodeAffinity"] == own["affinity"]["nodeAffinity"]
        assert not spec.get("topologySpreadConstraints")
        assert labels.LOST in str(spec["affinity"]["podAntiAffinity"][PREFERRED])


def test_a_waker_leaves_a_lost_node_in_seconds_whatever_the_head_tolerates():
    own = [{"key": "node.kubernetes.io/unreachable", "operator": "Exists"}, {"operator": "Exists"}]

    spec = waker_pod(cluster_of({"podDefaults": {"tolerations": own}}), OWNER, "1")["spec"]

    assert [each.get("tolerationSeconds") for each in spec["tolerations"]] == [5, 5, None]


def test_a_guard_has_the_image_and_tolerations_of_its_pod_and_none_of_its_secrets():
    gpu = {
        "name": "gpu",
        "image": "cuda:1",
        "GPU": 1,
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
    }
    cluster = cluster_of(
        {"podTypes": [gpu], "podDefaults": {"envFrom": [{"secretRef": {"name": "s3"}}]}}
    )

    spec = guard_pod(cluster, cluster.workers["gpu"], OWNER, "node-7")["spec"]

    assert (spec["nodeName"], spec["containers"][0]["image"]) == ("node-7", "cuda:1")
    assert {"gpu", "karpenter.sh/disrupted"} <= {each["key"] for each in spec["tolerations"]}
    assert "secret" not in str(spec).lower()
    assert "nvidia.com/gpu" not in str(spec["containers"])
