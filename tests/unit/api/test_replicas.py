import pytest

from rayhelm.api.replicas import Replicas, scarce_counts, stops

GPU = {"ray_actor_options": {"num_gpus": 1}}


def serves_share(count, percent):
    """As Serve's `get_capacity_adjusted_num_replicas`: a half rounds up, and one is the least."""
    return max((count * percent + 50) // 100, 1)


@pytest.mark.parametrize("fewest", [2, 3, 4, 7, 16, 33, 100, 250])
def test_at_each_stop_two_clusters_need_no_more_replicas_than_one(fewest):
    for other in range(fewest, fewest + 12):
        found = stops([fewest, other])
        assert found
        for stop, count in ((x, n) for x in found for n in (fewest, other)):
            assert serves_share(count, stop) + serves_share(count, 100 - stop) == count


def test_a_stop_frees_a_whole_pod():
    assert stops([8], per_pod=2) == [75, 50, 25]


def test_only_a_lone_replica_has_no_stop():
    assert stops([2], per_pod=2) == [50]
    assert stops([1, 4]) == stops([]) == []


@pytest.mark.parametrize(
    ("deployments", "counts"),
    [
        ([{}, {"num_replicas": 4}], [4]),
        ([{"num_replicas": 2}, GPU], [1]),
        ([{}, {"autoscaling_config": {"max_replicas": 6}} | GPU], [6]),
        ([{"num_replicas": 2}, {"num_replicas": 3, "placement_group_bundles": [{"TPU": 4}]}], [3]),
    ],
)
def test_accelerators_are_scarce_and_a_lone_ingress_is_not(deployments, counts):
    assert scarce_counts(map(Replicas.of, deployments)) == counts
