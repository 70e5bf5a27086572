"""`rayhelm shell`: a shell, or one command, in a head or a worker."""

import argparse
import os
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress

from rayhelm.cli.support.arguments import add_head_timeout_argument, add_target_arguments, target_of
from rayhelm.cli.support.terminal import Terminal
from rayhelm.clients.kube.pod_command import PodCommand
from rayhelm.sdk import ray_pod

_PIECE_BYTES = 2**16
_KEEP_ALIVE_SECONDS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [NAME] [-- COMMAND...]"
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="a cluster for its head, or a worker's pod (default: the only cluster)",
    )
    add_head_timeout_argument(parser)
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    output, is_typed = Terminal(), sys.stdin.isatty() and sys.stdout.isatty()
    pod = ray_pod.find(target_of(args), args.name, output, args.timeout, wakes=True)
    if is_typed and not args.after_dashes:
        goes = "An idle worker goes" if pod.is_worker else "A cluster that may sleep does so"
        output.say(f"This is pod {pod.name}. {goes} even while a shell is open.")
    words = args.after_dashes or ["bash"]
    if is_typed:
        words = ["env", f"TERM={os.environ.get('TERM', 'xterm')}", *words]
    with (
        closing(pod.start(words, _copy_error, tty=is_typed)) as command,
        _raw_terminal(command) if is_typed else nullcontext(),
    ):
        for task in (_send_input, _keep_alive):
            threading.Thread(target=task, args=[command], daemon=True).start()
        while data := command.read(_PIECE_BYTES):
            output.write(data)
        return command.wait()


@contextmanager
def _raw_terminal(command: PodCommand) -> Iterator[None]:
    """Each key goes to the pod as it is, Ctrl-C too."""

    def resize(*_: object) -> None:
        # A handler may interrupt this thread while that holds the connection's lock.
        threading.Thread(target=command.resize, args=os.get_terminal_size()).start()

    settings = termios.tcgetattr(sys.stdin)
    command.resize(*os.get_terminal_size())
    signal.signal(signal.SIGWINCH, resize)
    try:
        tty.setraw(sys.stdin, termios.TCSADRAIN)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)


def _send_input(command: PodCommand) -> None:
    with suppress(OSError):
        while data := os.read(sys.stdin.fileno(), _PIECE_BYTES):
            command.write(data)
    command.end_input()


def _keep_alive(command: PodCommand) -> None:
    while not command.closed:
        time.sleep(_KEEP_ALIVE_SECONDS)
        command.keep_alive()


def _copy_error(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()
