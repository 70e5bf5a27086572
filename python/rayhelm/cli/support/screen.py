"""Lays out a cluster's status for a terminal."""

import textwrap
import time
from collections.abc import Iterator

from rayhelm.api.service_status import Application, Requests, ServeStatus
from rayhelm.api.status import AUTHENTICATED, ClusterStatus, Failure, WorkerCounts
from rayhelm.api.times import seconds_of
from rayhelm.cli.support.table import table
from rayhelm.jobs.output import CONTROL
from rayhelm.sdk.readiness import waker_of
from rayhelm.sdk.status import Status

_PHASE_COLOURS = {"Running": 32, "Sleeping": 36, "Updating": 33, "Suspended": 33, "Error": 31}
_FAILURE_LINES = 8


def render(status: Status, colour: bool) -> str:
    phase = str(status.phase or "Unknown")
    if colour and phase in _PHASE_COLOURS:
        phase = f"\x1b[{_PHASE_COLOURS[phase]}m{phase}\x1b[0m"
    lines = [*status.notes, *_summary(status)]
    parts = _types, _packages, _waiting, _queued, _outdated, _kept, _out_of_memory, _failures
    sections = [part(status) for part in parts]
    if status.serve:
        sections = [_applications(status.serve), _rollout(status, status.serve), *sections]
    for section in sections:
        if body := list(section):
            lines += ["", *body]
    title = f"{status.name} in namespace {status.namespace}: {phase}"
    return "\n".join([title, *(CONTROL.sub("", line) for line in lines)])


def _summary(status: Status) -> Iterator[str]:
    if why := status.trouble:
        yield from _excerpt(why) if status.serve else [why]
    if status.failing_minimum:
        yield status.failing_minimum
    if openness := status.condition(AUTHENTICATED):
        yield openness.message
    if status.phase == "Suspended":
        yield "It has no pods until `rayhelm resume`, or until `suspend` is set to false."
    if (ready := status.condition("Ready")) and ready.reason == "Waking":
        yield "It is waking: its head is starting."
    elif status.phase == "Sleeping":
        yield "It has no head until a connection or a schedule wakes it."
    elif waker_of(status):
        yield "It is about to sleep. A connection or a job keeps it awake."
    elif status.sleep and status.sleep.kept_awake_by:
        yield f"Kept awake by: {status.sleep.kept_awake_by}"
    if (serve := status.serve) and serve.service:
        ports = {"HTTP": serve.http_port, "gRPC": serve.grpc_port}
        doors = "".join(f"{name} on {port}, " for name, port in ports.items() if port)
        yield f"Service: {serve.service}, {doors}ready proxies: {serve.proxies}"
    if status.head.pod:
        state = "ready" if status.head.ready else "not ready"
        yield f"Head: {status.head.pod}, {state}, restarts: {status.autoscaler_retries}"
    if tls := status.tls:
        renewal = f" The next head gets new ones, since {tls.renewal}." if tls.renewal else ""
        yield f"TLS: the certificates hold until {tls.expires}.{renewal}"
    if status.ray_version:
        yield f"Versions: Ray {status.ray_version}, Python {status.python_version or 'unknown'}"


def _applications(serve: ServeStatus) -> Iterator[str]:
    if not serve.applications:
        return
    rows = [["APPLICATION", "ROUTE", "STATUS", "REPLICAS"]]
    for each in serve.applications:
        rows.append([each.name, each.route_prefix or "-", each.status, ""])
        rows += (
            [f"  {part.name}", "", part.status, f"{part.replicas}/{part.target_replicas}"]
            for part in each.deployments
        )
    yield from table(rows)
    for each in serve.applications:
        yield from _messages(each)


def _messages(application: Application) -> Iterator[str]:
    said = {application.name: application.message}
    said |= {f"{application.name}/{each.name}": each.message for each in application.deployments}
    for name, message in said.items():
        if lines := _excerpt(message):
            yield f"{name}: {lines[0]}"
            yield from (f"  {line}" for line in lines[1:])


def _rollout(status: Status, serve: ServeStatus) -> Iterator[str]:
    if serve.clusters:
        is_counted = any(each.requests for each in serve.clusters)
        counts = ["REQUESTS (5m)", "ERRORS", "MEDIAN", "P95"] if is_counted else []
        rows = [["CLUSTER", "STATE", "CAPACITY", *counts, ""]]
        for each in serve.clusters:
            mark = "(active)" if each.name == serve.active_cluster else ""
            counts = _requests(each.requests) if is_counted else []
            rows.append([each.name, each.state, f"{each.capacity_percent}%", *counts, mark])
        yield from table(rows)
    yield from (f"{x.name} waits for {x.waiting_for}." for x in serve.clusters if x.waiting_for)
    if (rollout := serve.rollout) and rollout.is_held:
        yield f"Canary {rollout.cluster}: held at {rollout.percent}%, started {rollout.since}"
        yield f"  Run {rollout.waiting_for} to go on, or roll the release back."
    elif rollout:
        where = "in place on" if rollout.strategy == "InPlace" else "to"
        progress = f"{rollout.percent}%, this step since {rollout.since}"
        yield f"Rollout {where} {rollout.cluster}: {progress}"
        yield from (f"  {line}" for line in _excerpt(f"Waiting for {rollout.waiting_for}"))
    if failed := serve.failed_rollout:
        yield f"Failed rollout: {failed.reason}, at {failed.time}. Change the spec to try again."
        if failed.message not in (status.trouble or ""):
            yield from (f"  {line}" for line in _excerpt(failed.message))


def _requests(requests: Requests | None) -> list[str]:
    if requests is None:
        return ["-"] * 4
    latencies = ("-" if x is None else f"{x:,} ms" for x in (requests.median_ms, requests.p95_ms))
    return [f"{requests.count:,}", f"{requests.errors:,}", *latencies]


def _types(status: ClusterStatus) -> Iterator[str]:
    if not status.pod_types:
        return
    rows = [["TYPE", "READY", "STARTING", "DRAINING", "OUTDATED", "MIN", "MAX", "COST"]]
    for each in status.pod_types:
        rows.append([each.name, *_counts(each), f"{each.cost:g} each"])
    rows.append(["(all)", *_counts(status.workers), f"{status.cost:g} now"])
    yield from table(rows)
    for each in status.pod_types:
        if each.hosts:
            yield f"{each.name} comes in groups of {each.hosts} hosts. The counts are of pods."
        if each.unavailable:
            yield f"{each.name} is unavailable: {each.unavailable}"
        if each.held_back:
            yield f"{each.name} is held back: {each.held_back}"


def _counts(of: WorkerCounts) -> list[str]:
    counts = (of.ready, of.starting, of.draining, of.outdated, of.min_workers, of.max_workers)
    return [str(count) for count in counts]


def _packages(status: ClusterStatus) -> Iterator[str]:
    if packages := status.packages:
        yield f"Packages: {packages.state}"
        yield from _indented(packages.message or "", "  ")
        for build in packages.builds:
            yield f"  For {build.image}, {build.platform}:"
            yield from _indented(" ".join(build.versions) or "The image has them all.", "    ")


def _indented(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
    return [indent + line for line in lines]


def _waiting(status: ClusterStatus) -> Iterator[str]:
    if status.waiting:
        yield "Waiting:"
        rows = [
            [f"  {each.count} x {each.demand}", each.reason, each.message]
            for each in status.waiting
        ]
        yield from table(rows)
    # In error, the operator may not have looked.
    elif status.head.ready and status.phase != "Error":
        yield "No work waits for a worker."


def _queued(status: ClusterStatus) -> Iterator[str]:
    if status.queued:
        rows = [["QUEUED", "TYPE", "PODS", "QUEUE", "FOR"]]
        for each in status.queued:
            minutes = max(0, int(time.time() - (seconds_of(each.since) or 0))) // 60
            waited = f"{minutes // 60}h{minutes % 60:02}m"
            rows.append([each.name, each.pod_type, str(each.pods), each.queue, waited])
        yield from table(rows)


def _outdated(status: ClusterStatus) -> Iterator[str]:
    if status.outdated:
        yield "Outdated pods, and what they wait for:"
        yield from table([[f"  {each.pod}", each.waiting_for] for each in status.outdated])


def _kept(status: ClusterStatus) -> Iterator[str]:
    if status.kept:
        yield "Idle workers that stay:"
        yield from table([[f"  {each.pod}", each.reason] for each in status.kept])


def _out_of_memory(status: ClusterStatus) -> Iterator[str]:
    return (f"{each.pod}: {each.message}." for each in status.out_of_memory or ())


def _failures(status: ClusterStatus) -> Iterator[str]:
    if status.last_failure:
        yield from _failure("Last failure", status.last_failure)
    if status.head.last_failure and status.head.last_failure != status.last_failure:
        yield from _failure("Last failure of the head", status.head.last_failure)


def _failure(title: str, failure: Failure) -> Iterator[str]:
    yield f"{title}: {failure.reason}, {failure.pod or failure.pod_type}, at {failure.time}"
    yield from (f"  {line}" for line in _excerpt(failure.message))


def _excerpt(message: str) -> list[str]:
    lines = message.splitlines()
    if len(lines) > _FAILURE_LINES:
        return [lines[0], "...", *lines[2 - _FAILURE_LINES :]]
    return lines
