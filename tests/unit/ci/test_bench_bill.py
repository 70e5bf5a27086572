"""The arithmetic of `ci/bench bill`: from pod events to a bill, and from bills to verdicts."""

import math

import pytest

from rayhelm_ci.bench.bill import menu
from rayhelm_ci.bench.bill.meter import Meter
from rayhelm_ci.bench.bill.report import OURS, PEER, SLEEPER, report
from rayhelm_ci.bench.bill.workloads import WORKLOADS

HOUR = 3600
HEAD = {"ray-node-type": "head"}
OUR_GPU = {"ray-node-type": "worker", "ray-user-node-type": "gpu"}
THEIR_GPU = {"ray.io/node-type": "worker", "ray.io/group": "gpu"}
GPU_CENTS, HEAD_CENTS = 100 * menu.WORKERS["gpu"].price, 100 * menu.HEAD_PRICE


def pod(name, labels=None, node="node", phase="Running", owner="RayCluster"):
    metadata = {"name": name, "uid": name, "labels": labels or {}}
    container = {"resources": {"requests": {"cpu": "500m", "memory": "2Gi"}}}
    return {
        "metadata": metadata | {"ownerReferences": [{"kind": owner}]},
        "spec": {"nodeName": node, "containers": [container]},
        "status": {"phase": phase},
    }


def metered(*events):
    """Each event is its hour, its type and its pod. The bill is read at hour 10."""
    now = 0
    meter = Meter(lambda: now)
    for hour, event, manifest in events:
        now = hour * HOUR
        if event == "LISTED":
            meter.listed(manifest)
        else:
            meter.changed(event, manifest)
    now = 10 * HOUR
    return meter


@pytest.mark.parametrize("labels", [OUR_GPU, THEIR_GPU])
def test_only_time_on_a_node_counts(labels):
    meter = metered(
        (0, "ADDED", pod("a", labels, node=None)),
        (1, "MODIFIED", pod("a", labels)),
        (2, "MODIFIED", pod("a", labels)),
        (4, "DELETED", pod("a", labels)),
    )

    assert meter.cents(0, 5 * HOUR) == pytest.approx({"gpu": 3 * GPU_CENTS})


def test_a_head_counts_within_the_window_and_an_earlier_worker_not_at_all():
    meter = metered(
        (0, "LISTED", [pod("head", HEAD), pod("a", OUR_GPU)]), (1, "DELETED", pod("a", OUR_GPU))
    )

    assert meter.cents(2 * HOUR, 5 * HOUR) == pytest.approx({"head": 3 * HEAD_CENTS})


def test_a_worker_that_outlasts_the_horizon_is_billed_to_its_end():
    meter = metered((1, "ADDED", pod("a", OUR_GPU)), (7, "DELETED", pod("a", OUR_GPU)))

    assert meter.cents(0, 5 * HOUR) == pytest.approx({"gpu": 6 * GPU_CENTS})
    assert meter.last_worker_end() == 7 * HOUR


@pytest.mark.parametrize("end", [("LISTED", []), ("MODIFIED", pod("a", OUR_GPU, phase="Failed"))])
def test_a_pod_ends_without_a_deletion_too(end):
    start = (0, "ADDED", pod("a", OUR_GPU))

    assert metered(start).last_worker_end() == math.inf
    assert metered(start, (2, *end), (3, "LISTED", [])).last_worker_end() == 2 * HOUR


def test_a_waker_is_priced_by_its_requests_and_the_tools_are_free():
    tools = [pod("client"), pod("operator", owner="ReplicaSet"), pod("hook", owner="Job")]
    meter = metered((0, "LISTED", [pod("waker"), *tools]))

    price = 0.5 * menu.VCPU_PRICE + 2 * menu.GIB_PRICE
    assert meter.cents(0, HOUR) == pytest.approx({"other": 100 * price})


def lines(figure, who, ratios, **more):
    samples = {(name.replace("_", "-"), OURS): values for name, values in more.items()}
    for name, ratio in zip(WORKLOADS, ratios, strict=False):
        samples[f"{name} {figure}", PEER] = [2, 2, 50]
        samples[f"{name} {figure}", who] = [2 * ratio]
    return [" ".join(line.split()) for line in report(samples)]


def test_the_mean_is_geometric_and_hides_no_dearer_workload():
    shown = lines("bill", SLEEPER, [2, 0.125, 0.5, 0.5, 0.5])

    assert "holds rayhelm with sleep, bill / KubeRay's, geometric mean: 0.500, at most 0.6" in shown
    assert "MISSED rayhelm with sleep, bill / KubeRay's, worst workload: 2.000, at most 1" in shown
    assert "| Geometric mean | | | | | 0.50 |" in shown


def test_a_slow_finish_is_missed():
    shown = lines("time", OURS, [1.1] * 5)

    assert "MISSED rayhelm, time / KubeRay's, geometric mean: 1.100, at most 1.05" in shown


def test_no_target_holds_on_some_of_the_workloads():
    assert not any(line.startswith("holds") for line in lines("bill", OURS, [0.1] * 4))


def test_a_spare_is_held_against_a_start_from_zero():
    shown = lines("bill", OURS, [], on_spare=[0.4, 0.4, 9], from_zero=[8])

    assert "holds a task on a spare worker / from zero: 0.050, at most 0.1" in shown
