from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.cli.screen import render
from rayhelm.spec.status import ClusterStatus


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0xFF), max_size=200) | st.just("line\n" * 500))
def test_a_pods_output_neither_fills_nor_drives_the_terminal(output):
    failure = {"time": "now", "podType": "cpu", "reason": "Crashed", "message": output}
    status = ClusterStatus.model_validate({"lastFailure": failure})
    screen = render("demo", status, [], colour=False)
    assert screen.count("\n") <= 10
    assert not any(char in screen for char in "\x07\x08\x1b\r\x9b")
