"""`rayhelm operator`."""

import argparse
import asyncio
import os
import socket

from rayhelm.clients.kube import Kube
from rayhelm.errors import RayhelmError
from rayhelm.operator.app import operate
from rayhelm.operator.runtime import health, logs, metrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", help="the namespace to serve (default: the current)")
    scope.add_argument("-A", "--all-namespaces", action="store_true", help="serve every namespace")
    parser.add_argument("--release", help="the Helm release that this operator belongs to")
    parser.add_argument(
        "--ray-services",
        action="store_true",
        # The chart sets the variable, which an image of an earlier version ignores.
        default=os.environ.get("RAYHELM_RAY_SERVICES") == "true",
        help="serve RayServices too (default: if RAYHELM_RAY_SERVICES is true)",
    )
    parser.add_argument(
        "--ray-runs",
        action="store_true",
        default=os.environ.get("RAYHELM_RAY_RUNS") == "true",
        help="serve RayRuns too (default: if RAYHELM_RAY_RUNS is true)",
    )
    parser.add_argument(
        "--replicas-lease",
        metavar="NAME",
        default=os.environ.get("RAYHELM_REPLICAS_LEASE"),
        help="share the namespaces with all that name this Lease (default: RAYHELM_REPLICAS_LEASE)",
    )
    parser.add_argument("--log-format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--port", type=int, default=8080, help="port of /healthz and /metrics (default: 8080)"
    )


def run(args: argparse.Namespace) -> int:
    logs.configure(args.log_format)
    kube = Kube.connect(on_error=metrics.count_api_error)
    heartbeat = health.Heartbeat()
    try:
        health.serve(args.port, heartbeat)
    except OSError as error:
        raise RayhelmError(f"Cannot listen on port {args.port}: {error}. Set --port.") from None
    # By the pod's name, so that a restarted container has its lease back at once.
    name = os.environ.get("POD_NAME") or f"{socket.gethostname()}-{os.getpid()}"
    identity = f"{os.environ.get('POD_NAMESPACE') or kube.namespace}/{name}"
    namespace = None if args.all_namespaces else args.namespace or kube.namespace
    options = {name: getattr(args, name) for name in ("ray_services", "ray_runs", "replicas_lease")}
    asyncio.run(operate(kube, namespace, identity, args.release, heartbeat, **options))
    return 0
