import random
from collections import Counter

import pytest

from rayhelm.operator.run.history import Kept, expired

DAY, NOW = 86400, 10**9


@pytest.mark.parametrize("seed", range(50))
def test_the_newest_stay_within_the_limits_and_only_the_oldest_go(seed):
    dice = random.Random(seed)
    days, runs = dice.choice([0, 1, 31]), dice.choice([0, 3, 200])
    ages = [dice.choice([50, 3600, 40 * DAY]) * dice.random() for _ in range(dice.randint(0, 40))]
    records = [
        Kept(int(NOW - age), days, runs, dice.choice("ab"), f"r{n}", "", dice.choice("xy"), False)
        for n, age in enumerate(ages)
    ]

    gone = set(expired(records, NOW))

    assert all(NOW - each.finished > 60 for each in gone), "One went before anybody could read it."
    for place, count in Counter((each.namespace, each.cluster) for each in records).items():
        own = sorted(each for each in records if (each.namespace, each.cluster) == place)
        young = sum(NOW - each.finished <= days * DAY for each in own)
        fresh = sum(NOW - each.finished <= 60 for each in own)
        assert [each for each in own if each in gone] == own[: count - max(min(young, runs), fresh)]


def test_the_newest_records_limits_hold_for_the_older_ones():
    old = Kept(NOW - 40 * DAY, 31, 200, "a", "old", "", "x", False)

    assert list(expired([old], NOW)) == [old]
    assert not list(expired([old, old._replace(finished=NOW, days=90, name="new")], NOW))
