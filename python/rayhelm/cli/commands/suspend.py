"""`rayhelm suspend`: removes all of a cluster's pods, and asks first if that would end work."""

import argparse
import sys

from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.cli.support.arguments import add_cluster_arguments, target_of
from rayhelm.clients.dashboard import Dashboard
from rayhelm.errors import UserError
from rayhelm.sdk.reach import terminal
from rayhelm.sdk.survey import Survey
from rayhelm.sdk.suspension import find, is_suspended, set_suspended
from rayhelm.sdk.target import Target, status_of

_MOST_LINES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    parser.add_argument("--yes", action="store_true", help="end running work without asking")


def run(args: argparse.Namespace) -> int:
    target, name = target_of(args), args.name
    cluster = find(target, name)
    was_suspended = is_suspended(cluster)
    if not (args.yes or was_suspended) and (work := _work(target, name, status_of(cluster))):
        _confirm(name, work)
    set_suspended(target, cluster, True)
    print(f"{name} is already suspended." if was_suspended else f"Suspended {name}.")
    return 0


def _work(target: Target, name: str, status: ClusterStatus) -> list[str]:
    """What would end. Work that cannot be ruled out counts."""
    if isinstance(status, ServiceStatus) and (serve := status.serve).proxies:
        return [f"the application {each.name}" for each in serve.applications] or ["its requests"]
    survey = Survey(target, name, terminal())
    work = [each for _, _, found in survey.ask(work_in) for each in found]
    return [*work, *(f"whatever runs there. {each.why}" for each in survey.doubts)]


def work_in(dashboard: Dashboard) -> list[str]:
    return [
        *(f"the job {job.id}" for job in dashboard.jobs() if not job.is_over),
        *(f"the driver or client {job_id}" for job_id in dashboard.drivers()),
        *(f"the actor {name}" for name in dashboard.actors()),
    ]


def _confirm(name: str, work: list[str]) -> None:
    more = [f"and {len(work) - _MOST_LINES} more"] if len(work) > _MOST_LINES else []
    # Whoever submits to Ray chooses the names, which must not drive this terminal.
    shown = ("".join(filter(str.isprintable, line)) for line in [*work[:_MOST_LINES], *more])
    warning = "\n  ".join([f"Suspending {name} would end:", *shown])
    if not sys.stdin.isatty():
        raise UserError(f"{warning}\nThere is no terminal to ask on. Add --yes to go ahead.")
    print(f"{warning}\nSuspend it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError(f"{name} was not suspended.")
