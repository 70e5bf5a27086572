"""Serves the page on the local cluster, with a month of stand-in history, until Ctrl-C."""

import argparse
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

from rayhelm.cli.commands.ui import listen
from rayhelm.clients.kube import Kube
from rayhelm.ui.server import serve
from rayhelm_ci import cluster, image
from rayhelm_ci.common import script, step
from rayhelm_ci.page import scene

_COUNT = 'import time\nfor n in range(3600): print("step", n); time.sleep(1)'


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/page", description=__doc__)
    parser.add_argument("--ray", action="store_true", help="add a real cluster, with real runs")
    parser.add_argument("--listener", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.listener is None:
        return _move_inside(args.ray)
    with suppress(KeyboardInterrupt), ExitStack() as held:
        namespaces = [held.enter_context(scene.stand_in_namespace(clusters=7, runs_each=30))]
        if args.ray:
            namespaces.append(real := held.enter_context(scene.real_namespace()))
            scene.start_run(real, "counts", _COUNT)
            scene.start_run(real, "fails", 'open("data.csv")', "--retries=1")
        step("Serving until Ctrl-C. A reload shows changes to templates, styles and scripts")
        listener = socket.socket(fileno=args.listener)
        serve(Kube.connect(), namespaces, listener, lambda address: print(address, flush=True))
    return 0


def _move_inside(with_ray: bool) -> int:
    """The port is opened out here, where a browser is. The sandbox has a loopback of its own."""
    with cluster.borrowed(), listen(None) as listener:
        if with_ray:
            image.ensure("ray")
        command = [sys.executable, *sys.orig_argv[1:], f"--listener={listener.fileno()}"]
        # In a group of its own it gets one signal, ours, and no second one while it cleans up.
        inside = subprocess.Popen(
            cluster.inside(command), pass_fds=[listener.fileno()], process_group=0
        )
        try:
            return inside.wait()
        finally:
            inside.terminate()
            inside.wait()


if __name__ == "__main__":
    script(main)
