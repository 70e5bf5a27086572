"""`rayhelm run`: a job from this machine, with no Ray on it."""

import argparse
import getpass
import math
import os
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rayhelm.api.demand import Shape
from rayhelm.api.quantity import parse_quantity
from rayhelm.cli.support.arguments import add_target_arguments, add_timeout_argument, target_of
from rayhelm.clients.dashboard import DashboardError, Submission
from rayhelm.clients.kube.errors import Action, ApiError
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.follow import LOST, STOPPED, finish_log, follow, outcome_of
from rayhelm.jobs.link import Link
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB, Package
from rayhelm.jobs.stoppers import stop_and_wait
from rayhelm.sdk import chart_jobs, working_dir
from rayhelm.sdk.head import Head
from rayhelm.sdk.job_logs import Follower, NeverBegan
from rayhelm.sdk.own_cluster import own_cluster, spec_from
from rayhelm.sdk.reach import DashboardLink, reach, terminal
from rayhelm.sdk.requirements import pip_lines
from rayhelm.sdk.target import Target
from rayhelm.sdk.waiting import WaitingNotes

_LEAST_LINGER_SECONDS = 10
_FIRST_HEAD_SECONDS = 600
_MOST_NAMED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] [NAME] -- COMMAND...\n"
        "       %(prog)s [options] --values FILE [NAME] -- COMMAND...\n"
        "       %(prog)s [options] --job JOB [NAME]"
    )
    parser.set_defaults(refuse=parser.error)
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="the cluster (default: the only one)")
    add("--working-dir", type=Path, metavar="FOLDER", help="upload this folder, and run in it")
    for flag, kind, metavar, text in (
        ("--pip", str, "PACKAGE|FILE", "install a package, or a requirements file, for the job"),
        ("--env", _variable, "NAME[=VALUE]", "set a variable, by default to its value here"),
        ("--resource", _resource, "NAME=AMOUNT", "reserve CPU, GPU, memory or a custom resource"),
        ("--values", str, "FILE", "run on a cluster that is made from this file, then removed"),
    ):
        add(flag, action="append", default=[], type=kind, metavar=metavar, help=f"{text}; repeats")
    add("--job", metavar="JOB", help="start this entry of the values' `jobs` now")
    add("--detach", action="store_true", help="print the run's id, and do not wait for its end")
    add_timeout_argument(parser, f"{_FIRST_HEAD_SECONDS} for a head at first, and then no limit")
    add(
        "--linger",
        type=int,
        default=300,
        metavar="SECONDS",
        help="how long a cluster from --values lasts without word from this command (default: 300)",
    )
    add_target_arguments(parser)


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not name or not (given or name in os.environ):
        raise argparse.ArgumentTypeError(f"{text} is neither NAME=VALUE nor a variable set here")
    return name, value if given else os.environ[name]


def _resource(text: str) -> tuple[str, float]:
    name, _, quantity = text.rpartition("=")
    try:
        amount = float(parse_quantity(quantity))
    except ValueError:
        amount = -1
    if not name or amount < 0:
        raise argparse.ArgumentTypeError(f"{text} is not like CPU=2 or memory=4Gi")
    return name, amount


def _misuse(args: argparse.Namespace) -> str | None:
    if args.job:
        own = (args.after_dashes, args.working_dir, args.pip, args.env, args.resource, args.values)
        return "--job takes its command and all settings from the values" if any(own) else None
    if not args.after_dashes:
        return "give a command after --, or --job"
    if args.values and args.detach:
        return "a cluster from --values ends with this command, so it cannot --detach"
    if args.linger < _LEAST_LINGER_SECONDS:
        return f"--linger must be at least {_LEAST_LINGER_SECONDS}"
    return None


def run(args: argparse.Namespace) -> int:
    if misuse := _misuse(args):
        args.refuse(misuse)
    output = terminal()
    if args.job:
        return _run_job(target_of(args), args, output)
    spec = spec_from(args.values, args.name, output.say) if args.values else None
    folder = working_dir.scan(args.working_dir) if args.working_dir else None
    pip = pip_lines(args.pip, folder)
    package = _pack(folder, output) if folder else None
    target = target_of(args)
    user = _user(target)
    with ExitStack() as held:
        if spec is None:
            cluster = args.name or _only_cluster(target)
        else:
            cluster = held.enter_context(own_cluster(target, spec, user, args.linger))
            output.say(f"Made the cluster {cluster}, which goes when this command ends.")
        patience = _FIRST_HEAD_SECONDS if args.timeout == math.inf else args.timeout
        link = held.enter_context(reach(Head(target, cluster, patience), output, patience))
        submission = submission_of(args, user, pip)
        if package:
            submission = _upload(link, package, submission)
        run_id, outages = f"{cluster}-{secrets.token_hex(4)}", link.outages
        try:
            return _submit(link, run_id, submission, output, target, args)
        except UserError as error:
            # At the first try, a refusal is of the submission itself.
            is_refused = isinstance(error, DashboardError) and link.outages == outages
            if is_refused or spec is not None:
                raise
            raise _left_behind(run_id, error) from error


def _pack(folder: working_dir.Folder, output: Output) -> Package:
    for entry in folder.left_out[:_MOST_NAMED]:
        output.say(f"Left out {entry}.")
    if more := folder.left_out[_MOST_NAMED:]:
        output.say(f"Left out {len(more)} more such entries.")
    package = folder.pack()
    output.say(f"Packed {folder.file_count} files, {len(package.archive) / MIB:.1f} MiB.")
    return package


def submission_of(args: argparse.Namespace, user: str, pip: list[str]) -> Submission:
    runtime_env: dict[str, Any] = {"pip": pip, "env_vars": dict(args.env)}
    return Submission(
        shlex.join(args.after_dashes),
        {key: value for key, value in runtime_env.items() if value},
        dict(args.resource),
        {names.USER: user, names.NEEDS: str(Shape.of(dict(args.resource)))},
    )


def _upload(link: Link, package: Package, submission: Submission) -> Submission:
    size, last_note = len(package.archive), time.monotonic()

    def on_sent(sent: int) -> None:
        nonlocal last_note
        if sent == size or time.monotonic() - last_note >= 2:
            last_note = time.monotonic()
            link.say(f"Uploaded {100 * sent // size}% of {size / MIB:.1f} MiB.")

    return link.call(lambda dashboard: package.send(dashboard, submission, on_sent))


def _submit(
    link: DashboardLink,
    run_id: str,
    submission: Submission,
    output: Output,
    target: Target,
    args: argparse.Namespace,
) -> int:
    log = LogCopy(link.dashboard, output.write)

    def stop() -> None:
        stop_and_wait(link, run_id, args.timeout)
        finish_log(link, link.job(run_id), log)

    try:
        link.submit(run_id, submission)
        if args.detach:
            print(run_id)
            return 0
        output.say(f"Started {run_id}. Ctrl-C stops it.")
        link.head.brings_work, link.patience_seconds = False, args.timeout
        job, waiting = link.job(run_id), WaitingNotes(target, link.head.cluster, output)
        outcome = outcome_of(link, follow(link, job, log, waiting.tell)) if job else LOST
    except KeyboardInterrupt:
        return _interrupted(run_id, stop, output)
    output.say(f"{run_id} {outcome.reason}.")
    return outcome.exit_code


def _run_job(target: Target, args: argparse.Namespace, output: Output) -> int:
    job = chart_jobs.start(target, args.job, args.name, _user(target))
    run_id = job["metadata"]["name"]
    if args.detach:
        print(run_id)
        return 0
    try:
        output.say(f"Started {run_id}. Ctrl-C stops it.")
        return Follower(target, job, output).follow(args.timeout)
    except KeyboardInterrupt:
        return _interrupted(
            run_id, lambda: chart_jobs.stop(target, job, output, args.timeout), output
        )
    except NeverBegan as error:
        # Or it would run later, beside the run with which the caller repeats this one.
        try:
            done = chart_jobs.withdraw(target, job)
        except ApiError as refusal:
            raise UserError(f"{error}\n{run_id} may still run later: {refusal}") from refusal
        raise UserError(f"{error}\nIt had not begun, and its Job is {done}.") from error
    except UserError as error:
        raise _left_behind(run_id, error) from error


def _left_behind(run_id: str, error: UserError) -> UserError:
    return UserError(f"{error}\nHow {run_id} ends is not known. Try `rayhelm logs -f {run_id}`.")


def _interrupted(run_id: str, stop: Callable[[], None], output: Output) -> int:
    output.say(f"Stopping {run_id}. A second Ctrl-C leaves without waiting for that.")
    stop()
    output.say(f"{run_id} {STOPPED.reason}.")
    return STOPPED.exit_code


def _only_cluster(target: Target) -> str:
    found = [str(each["metadata"]["name"]) for each in target.clusters()]
    if len(found) > 1:
        raise UserError(f"Give the cluster as NAME. This namespace has: {', '.join(found)}.")
    return found[0]


def _user(target: Target) -> str:
    """As Kubernetes knows them, or else by their login here."""
    action = Action("create", "selfsubjectreviews.authentication.k8s.io", None)
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    transport = target.kube.transport
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    response = transport.send(action, path, body=review, tolerate=[403, 404])
    if response.status >= 400:
        return getpass.getuser()
    return str(transport.decode(action, response.data)["status"]["userInfo"]["username"])
