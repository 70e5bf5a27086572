"""`rayhelm connect`: brings a cluster's client and dashboard ports to this machine."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import partial

from rayhelm.api.status import ClusterStatus, Ports
from rayhelm.cli.support import ray_commands, versions
from rayhelm.cli.support.arguments import add_target_arguments, target_of
from rayhelm.clients.dashboard import Dashboard, DashboardError, TokenRefused
from rayhelm.clients.kube.forward import LocalPort
from rayhelm.errors import RayhelmError
from rayhelm.sdk.head import TOKEN_VARIABLE, Head, PortName
from rayhelm.sdk.target import Target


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
    parser.add_argument(
        "--timeout",
        type=int,
        default=120,
        metavar="SECONDS",
        help="how long to wait for a head that is not ready (default: %(default)s)",
    )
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
    target = target_of(args)
    head = Head(target, args.name, args.timeout)
    head.dial("dashboard").close()  # a missing right shows now, not inside the user's program
    ray_commands.refuse_if_only_in_a_pod(command, [*_kubectl(args, target), "exec", head.pod])
    _check_versions(head.status(), command)
    with ExitStack() as ports:

        def forward(name: PortName) -> str:
            asked = getattr(args, f"{name}_port", 0)
            return f"127.0.0.1:{ports.enter_context(closing(_listen(head, name, asked))).port}"

        dashboard = f"http://{forward('dashboard')}"
        settings = {
            "RAY_ADDRESS": f"ray://{forward('client')}",
            "RAY_API_SERVER_ADDRESS": dashboard,
            **head.auth_settings(),
        }
        _check_token(dashboard, settings.get(TOKEN_VARIABLE))
        _note(f"Dashboard of {args.name}: {dashboard}")
        if not command:
            _note(ray_commands.advice(args.name))
            return _wait(settings)
        own = ray_commands.settings(command, dashboard, forward_gcs=partial(forward, "gcs"))
        return _run_command(command, settings | own)


def _kubectl(args: argparse.Namespace, target: Target) -> list[str]:
    flags = {"kubeconfig": args.kubeconfig, "context": args.context, "namespace": target.namespace}
    return ["kubectl", *(f"--{name}={value}" for name, value in flags.items() if value)]


def _check_versions(status: ClusterStatus, command: list[str]) -> None:
    """Only warns: the dashboard and job submission work across versions."""
    if status.ray_version and status.python_version:
        local = versions.probe(command)
        warning = local and versions.mismatch(local, status.ray_version, status.python_version)
        if warning:
            _note(warning)


def _check_token(dashboard: str, token: str | None) -> None:
    """Only warns: the user may have the head's token, and need the ports to use it."""
    try:
        Dashboard(dashboard, lambda: token).session()
    except DashboardError as error:
        if isinstance(error, TokenRefused):
            _note(str(error))


def _listen(head: Head, name: PortName, asked: int | None) -> LocalPort:
    listen = partial(LocalPort, dial=partial(head.dial, name), on_error=head.tell)
    if asked is None:
        with suppress(OSError):
            return listen(getattr(Ports(), name))
    try:
        return listen(asked or 0)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise RayhelmError(
            f"Cannot listen on port {asked}: {why}. Change --{name}-port."
        ) from error


def _run_command(command: list[str], settings: dict[str, str]) -> int:
    env = os.environ | settings
    if settings["RAY_AUTH_MODE"] == "disabled":
        # Another cluster's token must not travel to this one, which would also refuse it.
        env = {key: value for key, value in env.items() if not key.startswith(TOKEN_VARIABLE)}
    try:
        child = subprocess.Popen(command, env=env)
    except OSError as error:
        raise RayhelmError(f"Cannot run {command[0]}: {error.strerror}.") from error
    # The terminal sends Ctrl-C to the command too, and a notebook or a prompt lives on after it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    code = child.wait()
    return code if code >= 0 else 128 - code


def _wait(settings: dict[str, str]) -> int:
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if TOKEN_VARIABLE in settings:
            _note(f"When it asks for a token, give it the value of {TOKEN_VARIABLE}.")
        _note("Forwarding until Ctrl-C. To use Ray from another shell:")
        for key, value in settings.items():
            print(f"export {key}={shlex.quote(value)}", flush=True)
        while True:
            time.sleep(3600)
    return 0


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
