"""When a pod takes itself for cut off. The network is a STAND-IN, and its clock runs fast."""

from types import SimpleNamespace

import pytest

from rayhelm.in_pod.supervisor import fence
from rayhelm.in_pod.supervisor.plan import FENCE_SECONDS

API, DNS, HEAD = ("api", 443), ("dns", 53), ("head", 6379)


class TimeIsUpError(Exception):
    pass


def seconds_until_due(monkeypatch, *, silent, blocked=(), is_worker=False):
    """Some fall silent after 10 s, and others never answer. None if it is never due."""
    now, due = 0.0, []

    def answers(address):
        nonlocal now
        is_silent = address in blocked or (address in silent and now > 10)
        now += fence._ASK_SECONDS * is_silent
        return not is_silent

    def sleep(seconds):
        nonlocal now
        due.extend([now - 10] if subject.is_due(True) else [])
        now += seconds
        if now > 300:
            raise TimeIsUpError

    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    monkeypatch.setattr(fence, "_answers", answers)
    monkeypatch.setattr(fence, "time", SimpleNamespace(monotonic=lambda: now, sleep=sleep))
    monkeypatch.setattr(
        fence, "Path", lambda _: SimpleNamespace(read_text=lambda: "nameserver dns")
    )
    monkeypatch.setattr(fence.threading.Thread, "start", lambda _: None)
    subject = fence.Fence(*[HEAD] * is_worker)
    assert not subject.is_due(True)
    with pytest.raises(TimeIsUpError):
        subject._listen()
    return min(due, default=None)


@pytest.mark.parametrize(
    ("silent", "is_worker"), [({API, DNS}, False), ({API, DNS, HEAD}, True), ({API, HEAD}, True)]
)
def test_it_is_due_before_the_operator_may_start_another_attempt(monkeypatch, silent, is_worker):
    assert (
        15 < seconds_until_due(monkeypatch, silent=silent, is_worker=is_worker) < FENCE_SECONDS - 1
    )


@pytest.mark.parametrize(
    "network",
    [
        {"silent": {API}},
        {"silent": {DNS, HEAD}, "is_worker": True},
        {"silent": {API}, "blocked": {DNS}},
        {"silent": {DNS}, "blocked": {API}},
    ],
)
def test_one_silent_server_or_a_policy_ends_nothing(monkeypatch, network):
    assert seconds_until_due(monkeypatch, **network) is None
