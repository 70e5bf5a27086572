"""Moves a benchmark into the local cluster."""

import os
import subprocess
import sys
from collections.abc import Iterable

from rayhelm_ci import cluster, image


def is_inside() -> bool:
    return "RAYHELM_LOCAL_CLUSTER" in os.environ


def run_inside(images: Iterable[str], nodes: int = 1) -> int:
    """Runs this very command there, and returns its exit status."""
    with cluster.borrowed(nodes):
        # Built here, because no registry can be reached from inside.
        for name in images:
            image.ensure(name)
        # In a group of its own it gets one signal, ours, and no second one while it cleans up.
        inside = subprocess.Popen(
            cluster.inside([sys.executable, *sys.orig_argv[1:]]),
            stdin=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            return inside.wait()
        finally:
            inside.terminate()
            inside.wait()
