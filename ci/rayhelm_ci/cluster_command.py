"""Starts, stops and enters the local Kubernetes, and causes faults on its nodes."""

import argparse
import os
from pathlib import Path

from rayhelm_ci import cluster
from rayhelm_ci.common import ScriptError, script
from rayhelm_ci.nodes import all_nodes

_NODE_ACTIONS = ["power-off", "power-on", "cut-off", "reconnect", "drain", "uncordon"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/cluster", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help="start it, unless it runs")
    up.add_argument("--nodes", type=int, choices=range(1, 10), default=1, metavar="N", help="1-9")
    up.add_argument("--kube-router", type=_file, metavar="FILE", help="enforce NetworkPolicy")
    actions.add_parser("down", help="stop it and all its pods")
    run = actions.add_parser("run", help="run a command against it, with the tools on PATH")
    run.add_argument("program")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    load = actions.add_parser("load", help="load an image from a Docker or OCI archive")
    load.add_argument("archive", type=_file)
    node = actions.add_parser("node", help="cause a fault on a node, or end it")
    node.add_argument("name")
    node.add_argument("what", choices=_NODE_ACTIONS)
    return parser.parse_args()


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def _act_on(name: str, action: str) -> None:
    nodes = {node.name: node for node in all_nodes()}
    if name not in nodes:
        raise ScriptError(f"There is no node {name}. Choose from {', '.join(nodes)}.")
    getattr(nodes[name], action.replace("-", "_"))()


def main() -> int:
    args = _arguments()
    if args.action == "up":
        cluster.up(args.nodes, args.kube_router)
    elif args.action == "down":
        cluster.down()
    elif args.action == "load":
        for node in all_nodes():
            node.load(args.archive)
    elif args.action == "node":
        _act_on(args.name, args.what)
    else:
        words = cluster.inside([args.program, *args.arguments])
        os.execvp(words[0], words)
    return 0


if __name__ == "__main__":
    script(main)
