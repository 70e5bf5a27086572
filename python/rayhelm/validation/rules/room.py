"""What Ray has to hand out in a pod."""

import math

from rayhelm.api.cluster import Cluster, ResolvedType, is_port
from rayhelm.api.commands import WORKER_PORTS
from rayhelm.api.quantity import GIB

# Ray finds these on a node by itself, so the values need not declare them.
DETECTED = ("node:", "accelerator_type:", "TPU", "HPU", "NPU", "neuron_cores")


def types_that_start(cluster: Cluster) -> list[ResolvedType]:
    workers = [each for each in cluster.workers.values() if each.max_workers]
    return [cluster.head, *(workers if cluster.most_workers else ())]


def room(pod_type: ResolvedType, name: str) -> float:
    # Only the pod knows what a shell variable holds, or how much memory a node has.
    unknown = name == "memory" or "$" in pod_type.start_flags.get("resources", "")
    return pod_type.ray_resources.get(name, math.inf if unknown else 0)


def shown(name: str, amount: float) -> str:
    return f"{math.floor(100 * amount / GIB) / 100:g}Gi" if name == "memory" else f"{amount:g}"


def worker_ports(pod_type: ResolvedType) -> range:
    first = pod_type.start_flags.get("min-worker-port", str(WORKER_PORTS[0]))
    last = pod_type.start_flags.get("max-worker-port", str(WORKER_PORTS[-1]))
    is_known = is_port(first) and is_port(last) and int(first)
    return range(int(first), int(last) + 1) if is_known else range(0)
