"""Shows or follows the log of a Kubernetes Job: all of it, or with a word on what is missing."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from rayhelm.clients.dashboard import TOKEN_REFUSED, Dashboard, DashboardError, RayJob
from rayhelm.clients.kube import JOBS, ApiError, Json, label
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.follow import outcome_of
from rayhelm.jobs.link import WAITING, Link
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.output import Output
from rayhelm.sdk import runs
from rayhelm.sdk.pod_log import Excerpt, PodLog
from rayhelm.sdk.survey import Survey
from rayhelm.sdk.target import Target
from rayhelm.sdk.waiting import WaitingNotes

_POLL_SECONDS = 1.0
_ATTEMPT = re.compile(rb"^rayhelm: (?:Attempt|Attached to attempt) (\d+)(?: is|,) Ray job", re.M)
_POD_WAITS = re.compile(rb"rayhelm: (.*) %b" % re.escape(WAITING.encode()))


class NeverBegan(UserError):
    """The wait for a Job was given up before it had sent Ray anything."""


def print_log(target: Target, job: Json, output: Output) -> None:
    """From its pods, or from Ray where they no longer have all."""
    name, pods = job["metadata"]["name"], runs.pods_of(target, job)
    excerpts = [PodLog(target, pod["metadata"]["name"]).read(pod, once=True) for pod in pods]
    announced = (_ATTEMPT.search(each.text) for each in excerpts)
    first = next((int(each[1]) for each in announced if each), None)
    has_gap = any(each.gap for each in excerpts)
    why_not_from_ray = ""
    if has_gap or first != 1:
        with ExitStack() as held:
            try:
                link, attempts = held.enter_context(_whole_in_ray(target, job, output))
            except UserError as error:
                why_not_from_ray = str(error)
            else:
                for attempt in attempts:
                    _print_attempt(link, attempt, output)
                return
    if not pods:
        raise UserError(f"{name} has no pod, and so no log. {why_not_from_ray}")
    for excerpt in excerpts:
        _show(excerpt, output)
    # Last, where the reader of a long log sees it.
    if has_gap:
        output.say(f"This is not the whole log of {name}. {why_not_from_ray}")
    elif first and first > 1:
        output.say(f"The log before attempt {first} went with its pod. {why_not_from_ray}")
    elif not any(each.text for each in excerpts):
        output.say(f"The pod of {name} has not started. {_why_not_started(pods[-1])}".strip())


@contextmanager
def _whole_in_ray(target: Target, job: Json, output: Output) -> Iterator[tuple[Link, list[RayJob]]]:
    """The Job's attempts, if Ray has the log of each."""
    survey = Survey(target, label(job, names.CLUSTER_LABEL), output, patience_seconds=0)
    for _, link, found in survey.ask(Dashboard.jobs):
        if attempts := runs.attempts_of(job, found):
            _check_whole(link, attempts)
            yield link, attempts
            return
    raise UserError(" ".join(x.why for x in survey.unasked) or "The head has no attempt of it.")


def _check_whole(link: Link, attempts: list[RayJob]) -> None:
    held = [each for each in attempts if not each.node or _has_log(link.dashboard, each)]
    if held != attempts or attempts[0].metadata[names.ATTEMPT] != "1":
        hints = (
            f"`rayhelm logs {each.id}` shows all of attempt {each.metadata[names.ATTEMPT]}."
            for each in held
            if each.node
        )
        raise UserError(" ".join(["Ray cannot give every attempt's log either.", *hints]))


def _has_log(dashboard: Dashboard, attempt: RayJob) -> bool:
    try:
        with closing(dashboard.log(attempt)) as chunks:
            next(chunks, None)
    except DashboardError:
        return False
    return True


def _print_attempt(link: Link, attempt: RayJob, output: Output) -> None:
    number = attempt.metadata[names.ATTEMPT]
    output.say(f"Attempt {number} is Ray job {attempt.id}. This is the copy of its log in Ray.")
    if attempt.node:
        LogCopy(link.dashboard, output.write).finish(attempt)
    if attempt.is_over:
        output.say(f"Attempt {number} {outcome_of(link, attempt).reason}.")


def _show(excerpt: Excerpt, output: Output) -> None:
    if excerpt.gap:
        output.say(excerpt.gap)
    if excerpt.text:
        output.write(excerpt.text)


class Follower:
    """Copies the logs of a Job's pods. It needs no right to reach the head."""

    def __init__(self, target: Target, job: Json, output: Output) -> None:
        self._target = target
        self._job = job
        self._name = job["metadata"]["name"]
        self._output = output
        self._waiting = WaitingNotes(target, label(job, names.CLUSTER_LABEL), output)
        self._logs: dict[str, PodLog] = {}
        self._last_line = b""
        self._has_begun = self._has_gap = False
        self._told = ""

    def follow(self, patience_seconds: float) -> int:
        """Returns the job's exit code."""
        unhindered_at = time.monotonic()
        while True:
            is_seen = False
            try:
                latest = self._target.kube.get(JOBS, self._target.namespace, self._name)
                if latest is None:
                    raise UserError(f"The Job {self._name} was deleted.")
                pods = runs.pods_of(self._target, self._job)
                self._copy(pods)
                if runs.end_of(latest):
                    return self._exit_code(latest, pods)
                self._waiting.tell()
                obstacle, is_seen = self._obstacle(pods), True
            except ApiError as error:
                if 400 <= error.status < 500:
                    raise
                obstacle = self._tell(str(error))
            is_early = is_seen and not self._has_begun
            waited = time.monotonic() - unhindered_at
            if not obstacle:
                unhindered_at = time.monotonic()
            elif waited >= patience_seconds or (is_early and obstacle == TOKEN_REFUSED):
                error_type = NeverBegan if is_early else UserError
                raise error_type(f"Gave up on {self._name} after {waited:.0f} s. {obstacle}")
            time.sleep(_POLL_SECONDS)

    def _copy(self, pods: list[Json]) -> None:
        for pod in pods:
            name = pod["metadata"]["name"]
            excerpt = self._logs.setdefault(name, PodLog(self._target, name)).read(pod)
            _show(excerpt, self._output)
            self._has_gap |= bool(excerpt.gap)
            self._has_begun |= bool(excerpt.gap or _ATTEMPT.search(excerpt.text))
            self._last_line = excerpt.text[:-1].rpartition(b"\n")[2] or self._last_line

    def _obstacle(self, pods: list[Json]) -> str:
        """What keeps the Job's pod from following an attempt."""
        if not pods:
            return "The Job has no pod."
        if not {"running", "terminated"} & runs.container_state(pods[-1]).keys():
            return self._tell(_why_not_started(pods[-1])) or "Its pod has not started."
        waits = _POD_WAITS.fullmatch(self._last_line)
        return waits[1].decode(errors="replace") if waits else ""

    def _tell(self, news: str) -> str:
        if news and news != self._told:
            self._told = news
            self._output.say(news)
        return news

    def _exit_code(self, ended: Json, pods: list[Json]) -> int:
        if self._has_gap:
            self._output.say(
                f"Lines may be missing above. `rayhelm logs {self._name}` shows all of them, for "
                "as long as Ray has them."
            )
        code = runs.run_of_job(ended, pods, []).exit_code
        return 1 if code is None else code


def _why_not_started(pod: Json) -> str:
    unscheduled = [x for x in pod["status"].get("conditions", []) if x["type"] == "PodScheduled"]
    containers = pod["status"].get("initContainerStatuses", [])
    states = [*(each["state"] for each in containers), runs.container_state(pod)]
    causes = [*(each.get("waiting", {}) for each in states), *unscheduled]
    message = next((each["message"] for each in causes if each.get("message")), None)
    return f"Its pod waits: {message}" if message else ""
