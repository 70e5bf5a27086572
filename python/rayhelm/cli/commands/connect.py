"""`rayhelm connect`: brings a cluster's client and dashboard ports to this machine."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

from rayhelm.api.status import Ports
from rayhelm.cli.support import ray_commands
from rayhelm.cli.support.arguments import add_head_timeout_argument, add_target_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.errors import InvalidInput
from rayhelm.sdk import versions
from rayhelm.sdk.connection import Connection, connected, forwarded
from rayhelm.sdk.head import TOKEN_VARIABLE, Head


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] NAME [-- COMMAND...]"
    parser.add_argument("name", metavar="NAME", help="the cluster")
    # Of the kinds of positional, only this one lets flags precede it and keeps a later `--`.
    parser.add_argument(
        "program",
        nargs=argparse.PARSER,
        metavar="COMMAND",
        help="run this with the address and the token set, and end with it (default: wait)",
    ).required = False
    for name in ("client", "dashboard"):
        parser.add_argument(
            f"--{name}-port",
            type=_port,
            metavar="PORT",
            help=f"the local port (default: {getattr(Ports(), name)}, or any if that is taken)",
        )
    add_head_timeout_argument(parser)
    add_target_arguments(parser)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)


def command_of(args: argparse.Namespace) -> list[str]:
    words: list[str] = args.program or []
    return words[1:] if words[:1] == ["--"] else words


def run(args: argparse.Namespace) -> int:
    command = command_of(args)
    ray_commands.refuse_if_only_in_a_pod(command, ["rayhelm", "shell", *_flags(args), args.name])
    head = Head(target_of(args), args.name, args.timeout, output=Terminal())
    with ExitStack() as ports:
        local = partial(versions.probe, command)
        connection = ports.enter_context(
            connected(head, local, args.client_port, args.dashboard_port)
        )
        _note(f"Dashboard of {args.name}: {connection.dashboard_url}")
        if not command:
            _note(ray_commands.advice(args.name))
            return _wait(connection)
        own = ray_commands.settings(
            command, connection.dashboard_url, lambda: ports.enter_context(forwarded(head, "gcs"))
        )
        return _run_command(command, connection.merged_into(os.environ) | own)


def _flags(args: argparse.Namespace) -> list[str]:
    flags = {"kubeconfig": args.kubeconfig, "context": args.context, "namespace": args.namespace}
    return [f"--{name}={value}" for name, value in flags.items() if value]


def _run_command(command: list[str], env: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env)
    except OSError as error:
        raise InvalidInput(f"Cannot run {command[0]}: {error.strerror}.") from error
    # The terminal sends Ctrl-C to the command too, and a notebook or a prompt lives on after it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    code = child.wait()
    return code if code >= 0 else 128 - code


def _wait(connection: Connection) -> int:
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if connection.token:
            _note(f"When it asks for a token, give it the value of {TOKEN_VARIABLE}.")
        _note("Forwarding until Ctrl-C. To use Ray from another shell:")
        for key, value in connection.environment.items():
            print(f"export {key}={shlex.quote(value)}", flush=True)
        while True:
            time.sleep(3600)
    return 0


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
