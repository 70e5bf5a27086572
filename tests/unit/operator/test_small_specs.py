"""The operator does not measure the pods of a small spec, since none can be too large."""

import json

import pytest

from rayhelm.api.cluster import Cluster
from rayhelm.manifests.size import oversized
from rayhelm.state.spec import SURELY_SMALL_BYTES, read_spec


@pytest.mark.parametrize(
    "grown",
    [
        pytest.param(lambda n: {"setupCommands": ["'"] * n}, id="many commands"),
        pytest.param(lambda n: {"setupCommands": ["x $RAY_HEAD_IP:1 " + "'" * n]}, id="quotes"),
        pytest.param(lambda n: {"env": {"A": "$" * n}}, id="a variable"),
    ],
)
def test_the_texts_that_grow_the_most_still_fit(grown):
    specs = ({"podDefaults": grown(n)} for n in range(SURELY_SMALL_BYTES, 0, -16))
    largest = next(each for each in specs if len(json.dumps(each)) < SURELY_SMALL_BYTES)

    cluster = read_spec("demo", largest)

    assert isinstance(cluster, Cluster)
    assert list(oversized(cluster)) == []
