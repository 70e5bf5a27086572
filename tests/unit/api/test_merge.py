import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.merge import overlay, overlay_pod, without_nulls

ENV = st.lists(
    st.fixed_dictionaries({"name": st.sampled_from("ABC"), "value": st.sampled_from("xy")}),
    unique_by=lambda variable: variable["name"],
)
PIECES = st.fixed_dictionaries(
    {},
    optional={
        "env": ENV,
        "args": st.lists(st.integers(0, 2), max_size=2),
        "labels": st.dictionaries(st.sampled_from("ab"), st.integers(0, 2)),
    },
)


def test_only_nulls_are_dropped():
    assert without_nulls({"a": None, "b": [None, {"c": None}, 0, ""]}) == {"b": [{}, 0, ""]}


def test_named_lists_merge_and_other_lists_are_replaced():
    base = {"env": [{"name": "A", "value": "1"}, {"name": "B"}], "tolerations": [{"key": "a"}]}
    top = {"env": [{"name": "C"}, {"name": "A", "valueFrom": {}}], "tolerations": []}
    env = [{"name": "A", "valueFrom": {}}, {"name": "B"}, {"name": "C"}]
    assert overlay(base, top) == {"env": env, "tolerations": []}


def test_the_first_container_is_rays_whatever_its_name():
    base = {"spec": {"containers": [{"name": "ray", "image": "a"}, {"name": "log", "image": "b"}]}}
    top = {"spec": {"containers": [{"name": "main"}, {"name": "new"}, {"name": "log", "tty": 1}]}}
    assert overlay_pod(base, top)["spec"]["containers"] == [
        {"name": "main", "image": "a"},
        {"name": "log", "image": "b", "tty": 1},
        {"name": "new"},
    ]


@settings(derandomize=True, deadline=None)
@given(PIECES, PIECES, PIECES)
def test_overlays_are_associative_and_idempotent_and_change_no_input(a, b, c):
    before = copy.deepcopy((a, b, c))
    assert overlay(overlay(a, b), c) == overlay(a, overlay(b, c))
    assert overlay(overlay(a, b), b) == overlay(a, b)
    assert (a, b, c) == before
