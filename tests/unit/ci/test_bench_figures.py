"""How `ci/bench operator` judges its samples, and what it says to a wrong call."""

import pytest

from rayhelm_ci.bench.operator.figures import FLOOR, OURS, report
from support.release import ROOT
from support.shell import run


def lines(samples):
    return [" ".join(line.split()) for line in report(samples, growth=10)]


def test_a_ratio_is_of_medians():
    shown = lines({("up", OURS): [3, 30, 2], ("up", FLOOR): [2, 2, 1]})

    assert "up rayhelm 3 s (2 to 30, 3)" in shown
    assert "met up / floor's: 1.5, at most 1.5" in shown


def test_one_late_launch_misses_a_bound():
    shown = lines({("clusters-demand", OURS): [0.1, 0.1, 1.2]})

    assert "MISSED clusters-demand, highest: 1.2, at most 1" in shown


def test_sizes_are_compared_by_the_pod():
    shown = lines({("up", OURS): [4], ("many-up", OURS): [56]})

    assert "MISSED many-up / up, a pod: 1.4, at most 1.3" in shown


def test_nothing_is_claimed_against_an_absent_peer():
    assert "not measured install / KubeRay's" in lines({("install", OURS): [20]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["speed"], "No measure speed. Choose from latency"),
        (["--peer-image", "kuberay:1"], "Give both --peer-image and --peer-charts"),
        (["--peer-image", "kuberay:1", "--peer-charts", "docs"], "has no chart kuberay-operator"),
    ],
)
def test_a_wrong_call_is_explained(arguments, message):
    done = run(ROOT / "ci" / "bench", "operator", "--report-only", *arguments, check=False)

    assert done.returncode == 1
    assert message in done.stderr
