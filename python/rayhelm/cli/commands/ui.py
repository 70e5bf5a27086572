"""`rayhelm ui`: clusters, runs, services and cost in a browser."""

import argparse
import os
import signal
import socket
import sys
import webbrowser
from contextlib import suppress
from importlib.util import find_spec

from rayhelm.cli.support.arguments import count
from rayhelm.clients.kube import Kube
from rayhelm.errors import RayhelmError

# Beside Ray's dashboard. With the same port for all, an address works on a colleague's machine.
PORT = 8266
_EXTRA = ("jinja2", "starlette", "uvicorn")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=count, help=f"the local port (default: {PORT}, or any if that is taken)")
    add("--open", action="store_true", help="also open it in the default browser")
    add(
        "-n",
        "--namespace",
        action="append",
        help="show only this one; repeats (default: all if you may, or else the context's)",
    )
    add("--context", help="the kubeconfig context (default: the current one)")
    add("--kubeconfig", help="the kubeconfig file (default: $KUBECONFIG)")


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, _EXTRA)):
        raise RayhelmError(
            "The page needs the `ui` extra. In a clone of rayhelm, run: pip install '.[ui]'"
        )
    from rayhelm.ui.server import serve

    def announce(address: str) -> None:
        print("Serving the page until Ctrl-C. Keep its token to yourself.", file=sys.stderr)
        print(address, flush=True)
        if args.open:
            webbrowser.open(address)

    kube = Kube.connect(args.context, kubeconfig=args.kubeconfig)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(args.port) as listener, suppress(KeyboardInterrupt):
        serve(kube, args.namespace or [], listener, announce)
    return 0


def listen(asked: int | None) -> socket.socket:
    if asked is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", PORT))
    try:
        return socket.create_server(("127.0.0.1", asked or 0))
    except (OSError, OverflowError) as error:
        why = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise RayhelmError(f"Cannot listen on port {asked}: {why}. Change --port.") from error
