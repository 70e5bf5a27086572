"""`rayhelm run`: a job from this machine, with no Ray on it."""

import argparse
import os
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rayhelm.api.demand import Shape
from rayhelm.api.quantity import parse_quantity
from rayhelm.cli.support.arguments import add_target_arguments, add_timeout_argument, target_of
from rayhelm.clients.dashboard import Submission
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB, Package
from rayhelm.sdk import working_dir
from rayhelm.sdk.own_cluster import own_cluster, spec_from
from rayhelm.sdk.reach import terminal
from rayhelm.sdk.requirements import pip_lines
from rayhelm.sdk.submitter import FIRST_HEAD_SECONDS, Submitter
from rayhelm.sdk.target import Target

_LEAST_LINGER_SECONDS = 10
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
    add_timeout_argument(parser, f"{FIRST_HEAD_SECONDS} for a head at first, and then no limit")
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
        submitter = Submitter(target_of(args), output, args.timeout, args.detach)
        return submitter.run_entry(args.job, args.name)
    spec = spec_from(args.values, args.name, output.say) if args.values else None
    folder = working_dir.scan(args.working_dir) if args.working_dir else None
    pip = pip_lines(args.pip, folder)
    package = _pack(folder, output) if folder else None
    target = target_of(args)
    user, submitter = target.user(), Submitter(target, output, args.timeout, args.detach)
    with ExitStack() as held:
        if spec is None:
            cluster = args.name or _only_cluster(target)
        else:
            cluster = held.enter_context(own_cluster(target, spec, user, args.linger))
            output.say(f"Made the cluster {cluster}, which goes when this command ends.")
        submission = submission_of(args, user, pip)
        return submitter.run_command(cluster, submission, package, is_own_cluster=spec is not None)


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


def _only_cluster(target: Target) -> str:
    found = [str(each["metadata"]["name"]) for each in target.clusters()]
    if len(found) > 1:
        raise UserError(f"Give the cluster as NAME. This namespace has: {', '.join(found)}.")
    return found[0]
