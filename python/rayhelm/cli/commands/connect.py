"""`rayhelm connect`: brings a cluster's client and dashboard ports to this machine."""

import argparse
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from base64 import b64decode
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Literal

from rayhelm.api.status import ClusterStatus, Ports
from rayhelm.cli.support import ray_commands, versions
from rayhelm.cli.support.screen import waker_of, why_no_head
from rayhelm.clients.dashboard import Dashboard, DashboardError, TokenRefused
from rayhelm.clients.kube import PODS, SECRETS, ApiError, Json
from rayhelm.clients.kube.forward import LocalPort, open_tunnel
from rayhelm.errors import UserError
from rayhelm.sdk.target import Target, add_target_arguments, status_of

PortName = Literal["client", "dashboard", "gcs"]
_TOKEN = "RAY_AUTH_TOKEN"
_POLL_SECONDS = 0.2
_KNOCK_SECONDS = 10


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
    target = Target.of(args)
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
        _check_token(dashboard, settings.get(_TOKEN))
        _note(f"Dashboard of {args.name}: {dashboard}")
        if not command:
            _note(ray_commands.advice(args.name))
            return _wait(settings)
        own = ray_commands.settings(command, dashboard, forward_gcs=partial(forward, "gcs"))
        return _run_command(command, settings | own)


def _kubectl(args: argparse.Namespace, target: Target) -> list[str]:
    flags = {"kubeconfig": args.kubeconfig, "context": args.context, "namespace": target.namespace}
    return ["kubectl", *(f"--{name}={value}" for name, value in flags.items() if value)]


class Head:
    """Whichever pod is a cluster's head at the moment.

    A caller that brings work wakes the cluster, and gets only a head that is ready and will stay.
    One that only looks wakes nothing, and gets any head that answers.
    """

    def __init__(
        self, target: Target, cluster: str, patience_seconds: float, brings_work: bool = True
    ) -> None:
        self._target = target
        self.cluster = cluster
        self.patience_seconds = patience_seconds
        self.brings_work = brings_work
        self.pod = ""
        self._told = self._asked_waker = ""

    def status(self) -> ClusterStatus:
        return status_of(self._target.cluster(self.cluster))

    def stays_away(self, status: ClusterStatus) -> bool:
        """Whether no head will come, however long this caller waits."""
        is_asleep = status.phase == "Sleeping" and not status.head.pod
        return status.phase == "Suspended" or (is_asleep and not self.brings_work)

    def dial(self, port: PortName) -> socket.socket:
        """Waits for a head, so that a connection made while it is replaced still arrives."""
        deadline = time.monotonic() + self.patience_seconds
        while True:
            status = self.status()
            if status.phase == "Suspended":
                raise UserError(f"Cluster {self.cluster} is suspended. Run `rayhelm resume`.")
            if self.stays_away(status):
                raise UserError(f"Cluster {self.cluster} has gone to sleep, and runs nothing.")
            if tunnel := self._tunnel(status, port):
                return tunnel
            if self.brings_work:
                self._wake(status)
            why = why_no_head(status)
            if time.monotonic() >= deadline:
                raise UserError(f"The head of {self.cluster} is not ready: {why}")
            self.tell(f"Waiting for the head of {self.cluster}: {why}")
            time.sleep(_POLL_SECONDS)

    def _wake(self, status: ClusterStatus) -> None:
        """A tunnel goes to a pod and not through the Service, so the waker would not hear of it."""
        waker = waker_of(status)
        if waker is None or waker == self._asked_waker:
            return
        kube, port = self._target.kube, (status.ports or Ports()).dashboard
        try:
            with closing(open_tunnel(kube, self._target.namespace, waker, port)) as tunnel:
                tunnel.settimeout(_KNOCK_SECONDS)
                tunnel.sendall(b"GET /-/wake HTTP/1.1\r\nHost: waker\r\n\r\n")
                self._asked_waker = waker if tunnel.recv(1) else ""
        except OSError:
            return
        except ApiError as error:
            if error.missing_right:
                raise

    def _tunnel(self, status: ClusterStatus, port: PortName) -> socket.socket | None:
        # Until the operator hears of a knock at the waker, it may remove a head that is ready.
        takes_work = status.head.ready and not waker_of(status)
        if not status.head.pod or (self.brings_work and not takes_work):
            return None
        number = getattr(status.ports or Ports(), port)
        try:
            tunnel = open_tunnel(self._target.kube, self._target.namespace, status.head.pod, number)
        except ApiError as error:
            if error.status == 404:  # the status is a moment behind
                return None
            raise
        if self.pod not in ("", status.head.pod):
            self.tell(f"Now connected to the new head, {status.head.pod}.")
        self.pod = status.head.pod
        return tunnel

    def tell(self, news: object) -> None:
        """A browser opens many connections, and each would report the same."""
        if str(news) != self._told:
            self._told = str(news)
            _note(self._told)

    def token(self) -> str | None:
        return self.auth_settings().get(_TOKEN)

    def auth_settings(self) -> dict[str, str]:
        """Read from the running head: a change to the spec may still wait for its restart."""
        kube, namespace = self._target.kube, self._target.namespace
        pod = kube.get(PODS, namespace, self.pod)
        if pod is None:
            raise UserError(f"The head of {self.cluster} has just gone. Try again.")
        env = _rays_environment(pod)
        if env.get("RAY_AUTH_MODE", {}).get("value") != "token":
            return {"RAY_AUTH_MODE": "disabled"}
        token = env.get(_TOKEN, {}).get("value")
        if source := env.get(_TOKEN, {}).get("valueFrom", {}).get("secretKeyRef"):
            secret = kube.get(SECRETS, namespace, source["name"]) or {}
            if source["key"] not in secret.get("data", {}):
                raise UserError(
                    f"The token's Secret {source['name']} is missing or has no key "
                    f"{source['key']}. Restore it, or delete the head pod to start afresh."
                )
            token = b64decode(secret["data"][source["key"]]).decode(errors="replace").strip()
        return {"RAY_AUTH_MODE": "token"} | ({_TOKEN: token} if token else {})


def _rays_environment(pod: Json) -> dict[str, Json]:
    """A mesh may put its proxy first, and the user may have given Ray's container any name."""
    found = (
        {entry["name"]: entry for entry in container.get("env", [])}
        for container in pod["spec"]["containers"]
    )
    return next((env for env in found if "RAY_CLOUD_INSTANCE_ID" in env), {})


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
        raise UserError(f"Cannot listen on port {asked}: {why}. Change --{name}-port.") from error


def _run_command(command: list[str], settings: dict[str, str]) -> int:
    env = os.environ | settings
    if settings["RAY_AUTH_MODE"] == "disabled":
        # Another cluster's token must not travel to this one, which would also refuse it.
        env = {key: value for key, value in env.items() if not key.startswith(_TOKEN)}
    try:
        child = subprocess.Popen(command, env=env)
    except OSError as error:
        raise UserError(f"Cannot run {command[0]}: {error.strerror}.") from error
    # The terminal sends Ctrl-C to the command too, and a notebook or a prompt lives on after it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    code = child.wait()
    return code if code >= 0 else 128 - code


def _wait(settings: dict[str, str]) -> int:
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if _TOKEN in settings:
            _note(f"When it asks for a token, give it the value of {_TOKEN}.")
        _note("Forwarding until Ctrl-C. To use Ray from another shell:")
        for key, value in settings.items():
            print(f"export {key}={shlex.quote(value)}", flush=True)
        while True:
            time.sleep(3600)
    return 0


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
