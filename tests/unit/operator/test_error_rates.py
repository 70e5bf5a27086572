"""The rule by which a canary is rolled back. A poll is five seconds."""

import random

import pytest

from rayhelm.clients.dashboard.tally import Tally
from rayhelm.operator.service.decide.error_rates import excess_errors
from rayhelm.operator.service.decide.seen import Counted


def counted(requests, errors):
    return Counted([Tally(errors=each, latencies={0: requests}) for each in errors])


@pytest.mark.parametrize(
    ("canary", "baseline"),
    [
        pytest.param(counted(2, [2] * 3), counted(6, [0] * 3), id="all fail, of few"),
        pytest.param(counted(30, [3] * 12), counted(90, [0] * 12), id="a tenth"),
        pytest.param(counted(500, [150] * 3), counted(1500, [300] * 3), id="more than usual"),
        pytest.param(counted(30, [0] * 57 + [15] * 3), counted(90, [0] * 60), id="a late start"),
        pytest.param(counted(30, [9] * 3), None, id="the old pods do not count"),
    ],
)
def test_clearly_more_errors_are_a_verdict(canary, baseline):
    assert "rolled back" in excess_errors(canary, baseline)


@pytest.mark.parametrize(
    ("canary", "baseline"),
    [
        pytest.param(counted(1, [1] * 4), counted(900, [0] * 4), id="four strays"),
        pytest.param(counted(50, [0, 50, 50, 0]), counted(150, [0] * 4), id="one burst"),
        pytest.param(counted(10**5, [500] * 60), counted(10**5, [0] * 60), id="within the margin"),
        pytest.param(counted(30, [30] * 12), counted(90, [90] * 12), id="both are down"),
        pytest.param(counted(30, [1] * 60), None, id="few, and the old pods do not count"),
        pytest.param(counted(0, [0] * 60), counted(0, [0] * 60), id="no requests"),
        pytest.param(None, None, id="no counts"),
    ],
)
def test_these_are_none(canary, baseline):
    assert excess_errors(canary, baseline) is None


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_two_hours_at_the_same_rate_give_no_verdict(rate):
    dice, polls = random.Random(0), 2 * 720

    def history(requests):
        errors = [sum(dice.random() < rate for _ in range(requests)) for _ in range(polls)]
        return counted(requests, errors).polls

    both = history(30), history(90)

    for end in range(1, polls):
        assert excess_errors(*(Counted(each[max(end - 60, 0) : end]) for each in both)) is None
