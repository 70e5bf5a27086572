import pytest

from rayhelm.state.member import read_member


@pytest.mark.parametrize(
    ("stores", "is_kept"),
    [({"volume": {}}, True), ({"redis": {"address": "a"}}, True), ({}, False)],
)
def test_a_volume_keeps_the_heads_state_as_redis_does(stores, is_kept):
    member = read_member({"metadata": {"name": "api"}, "spec": {"faultTolerance": stores}})

    assert member.keeps_head_state == is_kept
