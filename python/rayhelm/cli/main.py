"""Picks the subcommand, and imports only that one."""

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from rayhelm.errors import RayhelmError

COMMANDS = {
    "validate": "Report every mistake in values files or RayCluster manifests.",
    "convert": "Translate a Ray 1.x, `ray up` or KubeRay file.",
    "files": "Write a folder as values, for a job or for Serve.",
    "plan": "Show what an empty cluster would launch for some demand, and why.",
    "diff": "Say what an upgrade to these values would restart and run.",
    "status": "Show a cluster's pod types, its demand, and why anything waits.",
    "ui": "Serve a page with clusters, runs, logs and cost.",
    "connect": "Forward a cluster's ports, and run a command against it.",
    "shell": "Open a shell, or run a command, in a head or a worker.",
    "cp": "Copy files to or from a head or a worker.",
    "run": "Run a command as a job on a cluster, or start a job of the values.",
    "jobs": "List runs, with their command, their state and its reason.",
    "logs": "Show the log of a run, or of a Serve application.",
    "stop": "Stop runs.",
    "cost": "Show what clusters have spent, by day and pod type, or by run, user or job.",
    "promote": "Let a service's canary go on to take all requests.",
    "suspend": "Remove all of a cluster's pods until it is resumed.",
    "resume": "Start a suspended cluster again.",
    "cleanup": "List what deleted clusters left behind, and remove it with --yes.",
    "completion": "Print the script that completes commands and names in bash, zsh or fish.",
    "operator": "Run the operator.",
}


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        # Imported here because it would slow the start of every command.
        from importlib.metadata import version

        print(f"rayhelm {version('rayhelm')}")
        parser.exit()


def program() -> int:
    """`main`, for a process that ends with it. Python would first take all its modules apart."""
    statuses: list[int] = []

    @atexit.register  # First, so that it runs after all others.
    def leave() -> None:
        if statuses:
            with suppress(OSError):
                sys.stderr.flush()
                sys.stdout.flush()
            os._exit(statuses[0])

    statuses.append(main())
    return statuses[0]


def main(argv: Sequence[str] | None = None) -> int:
    try:
        status = _run(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except RayhelmError as fault:
        print(f"rayhelm: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def _run(argv: Sequence[str]) -> int:
    if "_ARGCOMPLETE" in os.environ or sys.argv[0].endswith("kubectl_complete-rayhelm"):
        # By its name, so that the operator's pod is not given it.
        completion = importlib.import_module("rayhelm.cli.support.completion.protocols")
        return int(completion.answer(_parser, argv))
    # After an optional NAME, argparse would take the first word behind `--` for it.
    end = argv.index("--") if argv[:1] in (["run"], ["shell"]) and "--" in argv else len(argv)
    args = argparse.Namespace(after_dashes=list(argv[end + 1 :]))
    _parser(argv).parse_args(argv[:end], args)
    return int(_module(argv[0]).run(args))


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """It lists all commands, and knows the arguments of the one that `argv` begins with."""
    parser = argparse.ArgumentParser(
        prog="kubectl rayhelm" if sys.argv[0].endswith("kubectl-rayhelm") else "rayhelm",
        description="Autoscaling Ray on Kubernetes from one Helm values file.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            _module(name).add_arguments(command)
    return parser


def _module(command: str) -> ModuleType:
    gc.disable()  # Imports make no garbage, and the search for it would slow them.
    module = importlib.import_module(f"rayhelm.cli.commands.{command}")
    gc.enable()
    return module
