"""`rayhelm diff`: what a `helm upgrade` to these values would restart and run."""

import argparse
import json
import shlex
import sys
from collections.abc import Iterator, Sequence

from rayhelm.cli.support.arguments import add_target_arguments, target_of
from rayhelm.cli.support.file_arguments import add_files_argument
from rayhelm.sdk.diff import diff, load_values, only_release
from rayhelm.sdk.diff.report import ClusterDiff, Diff, JobDiff, KeyChange, PodChange, Rollout, Work
from rayhelm.sdk.text import printable
from rayhelm.validation.findings import Finding, findings_json, has_errors, quoted

_MOST_NAMED = 5
_ACTIONS = {
    "Create": "new",
    "Change": "changed",
    "Replace": "replaces the cluster of that name",
    "Delete": "deleted",
    "Keep": "unchanged",
    "Unknown": "not compared",
}
_SIGNS = {"Added": "+", "Changed": "~", "Removed": "-"}
_EFFECTS = {"Replace": "Replaces", "Remove": "Removes", "Patch": "Patches"}
_TIMES = {
    "AtOnce": "at once",
    "WhenIdle": "when idle",
    "WhenClusterIdle": "when the whole cluster is idle",
    "AfterRollout": "after the rollout",
}
_PACKAGES = {
    "Build": "The next head builds `packages`.",
    "Reinstall": "The next head installs `packages` at the versions that are recorded.",
}
_OUTCOMES = {
    "Runs": "It would run, as {job}.",
    "HasRun": "It would not run, because {job} has run{state}.",
    "GoesOn": "Its run {job} goes on.",
    "Suspended": "It is suspended, so it would not run.",
    "Scheduled": "It runs on its schedule.",
    "Removed": "",
    "Unknown": "It would run as {job}, unless a record says that it has.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser, "a values file, or - for standard input; several merge as in Helm")
    parser.add_argument(
        "--release", metavar="NAME", help="the Helm release (default: the namespace's only one)"
    )
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target = None if args.release else target_of(args)
    release = only_release(target) if target else args.release
    checked = load_values(args.files, release)
    if has_errors(checked.findings):
        _show(args, None, checked.findings)
        print("Mend these errors, and run this command again.", file=sys.stderr)
        return 1
    report, findings = diff(target or target_of(args), checked, release)
    _show(args, report, [*checked.findings, *findings])
    print(_next_step(args, report), file=sys.stderr)
    return 0


def _show(args: argparse.Namespace, report: Diff | None, findings: Sequence[Finding]) -> None:
    if args.output == "json":
        said = report.model_dump(by_alias=True) if report else {}
        print(json.dumps(said | json.loads(findings_json(findings)), indent=2), flush=True)
        return
    blocks = [*(_blocks(report) if report else ()), list(map(str, findings))]
    print("\n\n".join("\n".join(map(printable, each)) for each in blocks if each), flush=True)


def _blocks(report: Diff) -> Iterator[list[str]]:
    where = f"Release {report.release} in namespace {report.namespace}"
    yield [where if report.is_installed else f"{where}, which has no cluster or job yet"]
    kept = []
    for cluster in report.clusters:
        if (lines := list(_cluster_lines(cluster))) or cluster.action != "Keep":
            yield _block(f"{cluster.kind} {cluster.name}: {_ACTIONS[cluster.action]}", lines)
        else:
            kept.append(cluster.name)
    as_before: dict[str, list[str]] = {"HasRun": [], "GoesOn": [], "Scheduled": [], "Suspended": []}
    for job in report.jobs:
        if job.action == "Keep" and job.outcome in as_before and not job.stops:
            as_before[job.outcome].append(job.name)
        else:
            yield _block(f"Job {job.name}: {_ACTIONS[job.action]}", list(_job_lines(job)))
    summaries = {
        "Unchanged clusters": kept,
        "One-offs that have run, and would not run again": as_before["HasRun"],
        "One-offs whose run goes on": as_before["GoesOn"],
        "Other unchanged jobs": as_before["Scheduled"] + as_before["Suspended"],
    }
    yield [f"{title}: {', '.join(names)}" for title, names in summaries.items() if names]
    yield [f"Not checked: {each}" for each in report.not_checked]


def _block(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines if line)]


def _cluster_lines(cluster: ClusterDiff) -> Iterator[str]:
    yield from map(_key_line, cluster.keys)
    if cluster.rollout:
        yield from _rollout_lines(cluster.rollout)
    if cluster.image_check:
        yield "A small pod tries the new head first. If it fails, the old head stays."
    yield from map(_pod_line, cluster.pods)
    yield from (f"Holds back {name}: {why}." for name, why in cluster.held_back.items())
    if cluster.packages:
        yield _PACKAGES[cluster.packages]
    if any(each.when != "AtOnce" for each in cluster.leaving):
        yield from _wait_lines(cluster)
    elif cluster.leaving and cluster.work:
        yield f"That ends {_named(cluster.work)}."
    elif not cluster.pods_checked:
        yield "Its pods were not checked."
    elif cluster.action in ("Change", "Unknown") and not (cluster.leaving or cluster.rollout):
        yield "No pod restarts."
    yield from cluster.notes


def _key_line(key: KeyChange) -> str:
    values = " -> ".join(quoted(each) for each in (key.old, key.new) if each is not None)
    return f"{_SIGNS[key.change]} {key.path}" + (f": {values}" if values else "")


def _pod_line(change: PodChange) -> str:
    count = len(change.pods)
    pods = f"{count} {change.pod_type} worker{'' if count == 1 else 's'}"
    if change.role == "head":
        pods = f"the head {', '.join(change.pods)}"
    return f"{_EFFECTS[change.effect]} {pods} {_TIMES[change.when]}: {change.reason}."


def _rollout_lines(rollout: Rollout) -> Iterator[str]:
    surge = rollout.surge_percent
    order = "New replicas start first" if surge else "Old replicas go first"
    if rollout.strategy == "InPlace":
        yield f"Serve changes in place, in {rollout.cluster}. {order}."
        yield "If they find no room, or a deployment is gone from the code, a new cluster starts."
    else:
        goal = f"the cluster {rollout.cluster}" if rollout.cluster else "a new cluster"
        steps = {0: f". {order}", 100: ""}.get(surge, f", {surge}% at a time")
        drain = f"An old one stays for {rollout.drain_seconds} s after its last request."
        yield f"Serve moves to {goal}{steps}. {drain}"
    if rollout.has_gap:
        yield "With one replica and no surge, there will be a gap in which nothing answers."
    if rollout.canary_percent:
        yield f"It is held as a canary at {rollout.canary_percent}%, until `rayhelm promote`."
    yield f"The rollout is given up after {rollout.deadline_minutes:g} min without progress."


def _wait_lines(cluster: ClusterDiff) -> Iterator[str]:
    types = {each.pod_type for each in cluster.leaving if each.role == "worker"}
    busy = [f"{count} of {name}" for name, count in cluster.busy.items() if name in types]
    if busy:
        yield f"Busy workers: {', '.join(busy)}."
    if cluster.work and all(each.when == "WhenIdle" for each in cluster.leaving):
        yield f"Each worker waits for its own work. The cluster now has {_named(cluster.work)}."
    elif cluster.work:
        yield f"It waits for {_named(cluster.work)}."
    if (minutes := cluster.deadline_minutes) is None:
        yield "A wait for work has no limit. upgrade.deadlineMinutes would set one."
    else:
        pace = f" Busy workers go {cluster.max_unavailable} at a time." if busy else ""
        yield f"After {minutes:g} min the wait ends, and work that still runs is lost.{pace}"


def _named(work: Sequence[Work]) -> str:
    names = [
        each.what + (f" (timeout: {each.timeout_minutes:g} min)" if each.timeout_minutes else "")
        for each in work[:_MOST_NAMED]
    ]
    more = len(work) - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")


def _job_lines(job: JobDiff) -> Iterator[str]:
    yield from map(_key_line, job.keys)
    yield _OUTCOMES[job.outcome].format(job=job.job, state=f": {job.state}" if job.state else "")
    if job.stops:
        yield f"Stops {_named([Work(what=f'the run {name}') for name in job.stops])}."


def _next_step(args: argparse.Namespace, report: Diff) -> str:
    if report.refused:
        return "\nThe upgrade would be refused. Do what the errors say, and run this command again."
    words = ["helm", "upgrade", *([] if report.is_installed else ["--install"]), report.release]
    words += ["charts/rayhelm", "-n", report.namespace]
    options = [("--kube-context", args.context), ("--kubeconfig", args.kubeconfig)]
    for flag, value in (*options, *(("-f", each) for each in args.files)):
        words += [flag, value] if value else []
    return f"\nTo go ahead, with your own path to the chart:\n  {shlex.join(words)}"
