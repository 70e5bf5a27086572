"""A run's log from the pods of its Job. That needs no right to reach the head."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from rayhelm.api import run_marks
from rayhelm.clients.kube import PODS, ApiError, Json
from rayhelm.jobs.news import News
from rayhelm.jobs.output import Output
from rayhelm.sdk.pod_log import PodLog, container_state
from rayhelm.sdk.target import Target

_ATTEMPT = re.compile(rb"^rayhelm: (?:Attempt|Attached to attempt) (\d+)(?: is|,) Ray job", re.M)
_POLL_SECONDS = 0.25
# How long after its run's end a pod may take to start. The record has the log's end too.
_LATE_POD_SECONDS = 20


@dataclass(eq=False)
class JobPods:
    target: Target
    job_uid: str
    output: Output
    has_gap: bool = False
    _logs: dict[str, PodLog] = field(default_factory=dict)
    _has_text: bool = False
    _told: set[str] = field(default_factory=set)

    def pods(self) -> list[Json]:
        """Oldest first."""
        selector = f"{run_marks.JOB_UID}={self.job_uid}"
        found = self.target.kube.list(PODS, self.target.namespace, selector)
        return sorted(found, key=lambda each: each["metadata"]["creationTimestamp"])

    def show(self) -> bool:
        """Copies what there is by now. False where there is nothing.

        Each pod begins with the first attempt, so an earlier pod would only repeat the last.
        """
        for pod in reversed(self.pods()):
            excerpt = PodLog(self.target, pod["metadata"]["name"]).read(pod, once=True)
            if excerpt.text and (excerpt.gap or _ATTEMPT.search(excerpt.text)):
                self._write(excerpt.text, excerpt.gap)
                return True
        return False

    def follow(self, source: Iterable[News]) -> tuple[News, bool]:
        """Returns the last news, and whether a pod has shown the run to its end."""
        for news in source:
            pods = self._copy()
            self.output.release()
            if news.is_final:
                break
            if pods is not None and not _has_started(pods):
                self._tell(news.message)
        deadline = time.monotonic() + _LATE_POD_SECONDS
        while not (pods and "terminated" in container_state(pods[-1])):
            if pods == [] or (time.monotonic() > deadline and not _has_started(pods or [])):
                return news, False
            time.sleep(_POLL_SECONDS)
            pods = self._copy()
        return news, self._has_text

    def _copy(self) -> list[Json] | None:
        """None during an outage, of which the record's watch tells."""
        try:
            pods = self.pods()
            for pod in pods:
                name = pod["metadata"]["name"]
                excerpt = self._logs.setdefault(name, PodLog(self.target, name)).read(pod)
                self._write(excerpt.text, excerpt.gap)
        except ApiError as error:
            if 400 <= error.status < 500:
                raise
            return None
        if pods and not _has_started(pods):
            self._tell(_why_not_started(pods[-1]))
        return pods

    def _write(self, text: bytes, gap: str) -> None:
        if gap:
            self.has_gap = True
            self.output.warn(gap)
        if text:
            self._has_text = True
            self.output.write(text)

    def _tell(self, note: str) -> None:
        if note and note not in self._told:
            self._told.add(note)
            self.output.say(note)
            self.output.show_progress("Waiting")


def _has_started(pods: list[Json]) -> bool:
    return bool(pods and {"running", "terminated"} & container_state(pods[-1]).keys())


def _why_not_started(pod: Json) -> str:
    unscheduled = [x for x in pod["status"].get("conditions", []) if x["type"] == "PodScheduled"]
    containers = pod["status"].get("initContainerStatuses", [])
    states = [*(each["state"] for each in containers), container_state(pod)]
    causes = [*(each.get("waiting", {}) for each in states), *unscheduled]
    message = next((each["message"] for each in causes if each.get("message")), None)
    return f"Its pod waits: {message}" if message else ""
