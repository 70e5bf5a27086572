"""Reads the log of a Job's pod, of which the kubelet serves only what it has not rotated away."""

import re
from dataclasses import dataclass

from rayhelm.api import run_marks
from rayhelm.clients.kube import PODS, Json
from rayhelm.clients.kube.errors import Action
from rayhelm.jobs.pod import OPENING
from rayhelm.sdk.target import Target

# Such as 2026-01-02T03:04:05.123456789+01:00.
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:]{8})[.\d]*(Z|[+-]\d\d:\d\d) ")
# The log of a pod from an earlier release has no opening line.
_BEGINNING = re.compile(
    rb"rayhelm: %b|(rayhelm: .*\n)*?rayhelm: (Attempt 1 is|Attached to)" % OPENING.encode()
)
_ROTATION = "Kubernetes keeps only the end of a long log"


@dataclass(frozen=True)
class Excerpt:
    text: bytes = b""
    gap: str = ""
    """Says what is missing before the text, if anything is."""


class PodLog:
    """Asks again and again from the last line's second, so a broken connection loses nothing."""

    def __init__(self, target: Target, pod: str) -> None:
        self._target = target
        self._pod = pod
        self._second = ""
        self._last_stamp = b""
        self._lines_of_stamp = 0
        self._is_complete = False

    def read(self, pod: Json, once: bool = False) -> Excerpt:
        """What is new. A line that has not ended is kept for the next call, if one will come."""
        state = container_state(pod)
        if self._is_complete or not ({"running", "terminated"} & state.keys()):
            return Excerpt()
        query = {"container": run_marks.CONTAINER, "timestamps": "true"}
        if self._second:
            query["sinceTime"] = self._second
        namespace = self._target.namespace
        action = Action("get", "pods/log", namespace)
        path = f"{PODS.path(namespace, self._pod)}/log"
        response = self._target.kube.transport.send(action, path, query=query, tolerate=[400, 404])
        self._is_complete = once or "terminated" in state
        if response.status != 200 and not self._is_complete:
            return Excerpt()
        return self.take(response.data if response.status == 200 else b"", self._is_complete)

    def take(self, answer: bytes, is_last: bool) -> Excerpt:
        *ended, unended = answer.split(b"\n")
        lines = [line + b"\n" for line in ended] + [unended] * is_last
        # Without a stamp: the rest of a line from an earlier second, or the kubelet's excuse.
        stamps = [stamp for line in lines if (stamp := _STAMP.match(line))]
        known = [n for n, stamp in enumerate(stamps) if stamp[0] == self._last_stamp]
        new = stamps[known[: self._lines_of_stamp][-1] + 1 :] if known else stamps
        text = b"".join(stamp.string[stamp.end() :] for stamp in new)
        gap = "" if known else self._gap(text, _second_of(new[0]) if new else "", is_last)
        if new:
            self._second, self._last_stamp = _second_of(new[-1]), new[-1][0]
            self._lines_of_stamp = sum(stamp[0] == self._last_stamp for stamp in stamps)
        return Excerpt(text, gap)

    def _gap(self, text: bytes, begins: str, is_last: bool) -> str:
        """For an answer that does not go on from a line that we have."""
        if not text and not is_last:
            return ""
        if self._second:
            until = f"to {begins}" if text else "on"
            return f"{_ROTATION}, so lines from {self._second} {until} may be missing here."
        if not text:
            return f"Kubernetes has no line of the log of pod {self._pod}."
        if _BEGINNING.match(text):
            return ""
        return f"{_ROTATION}, so what pod {self._pod} wrote before {begins} is missing."


def container_state(pod: Json) -> Json:
    statuses = pod["status"].get("containerStatuses", [])
    return next((each["state"] for each in statuses if each["name"] == run_marks.CONTAINER), {})


def _second_of(stamp: re.Match[bytes]) -> str:
    return (stamp[1] + stamp[2]).decode()
