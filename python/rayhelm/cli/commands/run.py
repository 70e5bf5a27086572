"""`rayhelm run`: a job from this machine, with no Ray on it.

Until the RayRun exists, each import delays the job. So what a flag needs is loaded for that flag.
"""

import argparse
import os
import re
from pathlib import Path

from rayhelm.cli.support.arguments import (
    add_target_arguments,
    add_timeout_argument,
    checked_by,
    count,
    parsed_by,
    target_of,
)
from rayhelm.cli.support.terminal import Terminal
from rayhelm.jobs.output import Output
from rayhelm.sdk import run_options
from rayhelm.sdk.foreground import see_through
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.new_run import Request
from rayhelm.sdk.submitter import FIRST_HEAD_SECONDS, Submitter
from rayhelm.sdk.times import duration

_LEAST_LINGER_SECONDS = 10
_PRIORITY = re.compile(r"-?[0-9]{1,9}")
_OF_THE_ENTRY = (
    *("after_dashes", "working_dir", "pip", "requirements", "runtime_env", "resource", "values"),
    *("retries", "deadline", "priority"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] [NAME] -- COMMAND...\n"
        "       %(prog)s [options] --values FILE [NAME] -- COMMAND...\n"
        "       %(prog)s [options] --job JOB [NAME]"
    )
    parser.set_defaults(refuse=parser.error)
    add = parser.add_argument
    add("cluster", nargs="?", metavar="NAME", help="the cluster (default: the only one)")
    add(
        "--name",
        type=checked_by(run_options.checked_name),
        metavar="ID",
        help="the run's id; to repeat it attaches to that run",
    )
    add("--working-dir", type=Path, metavar="FOLDER", help="upload this folder, and run in it")
    add("--runtime-env", metavar="FILE", help="Ray's runtime environment, in YAML or JSON")
    for flag, kind, metavar, text in (
        ("--pip", str, "PACKAGE|FILE", "install a package, or a requirements file, for the job"),
        ("--requirements", Path, "FILE", "install what this file lists"),
        ("--env", _variable, "NAME[=VALUE]", "set a variable, by default to its value here"),
        ("--resource", _resource, "NAME=AMOUNT", "reserve CPU, GPU, memory or a custom resource"),
        ("--values", str, "FILE", "run on a cluster that is made from this file, then removed"),
    ):
        add(flag, action="append", default=[], type=kind, metavar=metavar, help=f"{text}; repeats")
    add("--retries", type=count, metavar="N", help="attempts that follow a failure (default: 0)")
    add(
        "--deadline",
        type=checked_by(duration),
        metavar="TIME",
        help="stop it after so long: 90s, 30m, 2h, 1d",
    )
    add("--priority", type=_priority, metavar="N", help="a higher one leaves the queue first")
    add("--job", metavar="JOB", help="start this entry of the values' `jobs` now")
    add("--detach", action="store_true", help="print the run's id, and do not wait for its end")
    add_timeout_argument(parser, f"{FIRST_HEAD_SECONDS} for a head at first, and then no limit")
    add(
        "--linger",
        type=int,
        metavar="SECONDS",
        help="with --values, stop the run after so long without word from this command",
    )
    add_target_arguments(parser)


def _priority(text: str) -> int:
    if not _PRIORITY.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of at most nine digits")
    return int(text)


def _variable(text: str) -> tuple[str, str]:
    name, given, value = text.partition("=")
    if not name or not (given or name in os.environ):
        raise argparse.ArgumentTypeError(f"{text} is neither NAME=VALUE nor a variable set here")
    return name, value if given else os.environ[name]


@parsed_by
def _resource(text: str) -> tuple[str, str]:
    name, _, amount = text.partition("=")
    return run_options.resource(name, amount)


def _misuse(args: argparse.Namespace) -> str | None:
    if args.job:
        is_given = any(getattr(args, key) not in (None, []) for key in _OF_THE_ENTRY)
        return "--job takes its command and all but --env from the values" if is_given else None
    if not args.after_dashes:
        return "give a command after --, or --job"
    if args.linger is not None and args.linger < _LEAST_LINGER_SECONDS:
        return f"--linger must be at least {_LEAST_LINGER_SECONDS}"
    if args.linger and args.values and args.detach:
        return "--linger ties the run to this command, so it cannot --detach"
    return None


def run(args: argparse.Namespace) -> int:
    if misuse := _misuse(args):
        args.refuse(misuse)
    output = Terminal()
    request = None if args.job else request_of(args, output)
    submitter = Submitter(target_of(args), output, args.timeout)
    if request:
        started = submitter.command(request, args.detach)
    else:
        started = submitter.entry(args.job, args.cluster, args.name, Inputs(dict(args.env)))
    if not args.detach:
        return see_through(started)
    started.acknowledged()
    output.write(f"{started.watch.name}\n".encode())
    return 0


def request_of(args: argparse.Namespace, output: Output) -> Request:
    options = run_options.RunOptions(
        name=args.name,
        working_dir=args.working_dir,
        pip=args.pip,
        requirements=args.requirements,
        env=dict(args.env),
        runtime_env=args.runtime_env,
        resources=dict(args.resource),
        retries=args.retries,
        deadline=args.deadline,
        priority=args.priority,
    )
    return run_options.request_of(
        args.after_dashes, options, output, args.cluster, args.values or None, args.linger
    )
