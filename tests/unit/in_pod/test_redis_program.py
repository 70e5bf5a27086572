"""Which of Redis's keys are a session's, and which a cluster's."""

from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.in_pod.redis_program import is_key_of

UIDS = ["0b9f3c52-6f0e-4c58-9a57-1d2f4e6a8b01", "0b9f3c52-6f0e-4c58-9a57-1d2f4e6a8b02"]
# Few choices, so that two sessions often differ only in their ends.
SESSIONS = st.tuples(
    st.sampled_from(UIDS),
    st.sampled_from(["-00000000000000aa", "-00000000000000ab"]),
    st.sampled_from(["", "-1", "-12"]),
)
LAYOUTS = st.sampled_from(["{}", "RAY{}@KV", "RAY{}@JobCounter"])


@settings(derandomize=True, max_examples=300)
@given(SESSIONS, SESSIONS, LAYOUTS)
def test_a_key_belongs_to_its_own_session_and_cluster_alone(stored, asked, layout):
    key = layout.format("".join(stored)).encode()

    assert is_key_of(key, "".join(asked), all_sessions=False) == (stored == asked)
    assert is_key_of(key, asked[0], all_sessions=True) == (stored[0] == asked[0])
    assert not is_key_of(b"mine:" + key, asked[0], all_sessions=True)
