"""Requests, limits, and the resources that Ray is told of."""

import string
from collections.abc import Iterator
from decimal import Decimal

from rayhelm.api.cluster import ResolvedType
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.api.quantity import GIB, parse_quantity, scalar_text
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.subject import POD, Subject

SMALLEST_HEAD_MEMORY = GIB
_SMALLEST_MEMORY = 2**20
SMALLEST_HEAD_CPU_LIMIT = Decimal("0.5")
_MOST_CPUS = 100_000
_MOST_OF_A_RAY_RESOURCE = 10**14
_STANDARD = ("cpu", "memory", "ephemeral-storage")
_SIZE_KEYS = ("memory", "limits", "resources")


def check(subject: Subject) -> Iterator[Finding]:
    for layer in subject.all_layers():
        yield from _written_quantities(subject.written, layer)
        yield from _ray_resources(subject.written, (*layer, "rayResources"))
    for pod_type in subject.cluster.types:
        yield from _bounds(subject, pod_type)
        if not subject.lost(pod_type, *_SIZE_KEYS):
            yield from _memory(subject, pod_type)
    head = subject.cluster.head
    if head.ray_resources.get("CPU") and not subject.lost(head, "CPU", "rayResources"):
        message = (
            f"The head offers Ray {head.ray_resources['CPU']:g} CPU. Actors that declare no "
            "resources will pile up on it, and never grow the cluster."
        )
        fix = "Set `rayResources: {CPU: 0}` on the head's type."
        yield warning("head-has-cpus", subject.where(head, ("rayResources", "CPU")), message, fix)
    limit = head.limit("cpu")
    if 0 < parse_quantity(limit) < SMALLEST_HEAD_CPU_LIMIT:
        message = (
            f"The head is limited to {limit} CPU. It can turn ready and still be too slow for Ray "
            "Client to connect."
        )
        fix = "Give it 1 CPU. To reserve less than that, lower `resources.requests.cpu`."
        yield warning("head-cpu-limit", subject.where_resource(head, "cpu", "limits"), message, fix)


def check_resources(data: Json, resources: Keys) -> Iterator[Finding]:
    """Judge the names and the units in one container's `resources`."""
    for bound in ("requests", "limits"):
        for keys, _ in entries(data, (*resources, bound)):
            name = str(keys[-1])
            if name in _STANDARD or name.startswith("hugepages-") or "/" in name:
                yield from _unit(data, keys, name)
                continue
            fix = "Write nvidia.com/gpu, or your vendor's name for it."
            if "gpu" not in name.lower():
                fix = f"Use {', '.join(_STANDARD)} or a vendor's domain/name, or see rayResources."
            yield error("bad-name", keys, f"Kubernetes has no resource named {quoted(name)}.", fix)


def _written_quantities(written: Json, layer: Keys) -> Iterator[Finding]:
    for key, name in (("CPU", "cpu"), ("numCPU", "cpu"), ("memory", "memory")):
        yield from _unit(written, (*layer, key), name)
    yield from check_resources(written, (*layer, "resources"))
    for group in ("containers", "initContainers"):
        for container, _ in entries(written, (*layer, *POD, group)):
            yield from check_resources(written, (*container, "resources"))


def _unit(data: Json, keys: Keys, name: str) -> Iterator[Finding]:
    if (value := value_at(data, keys)) is None:
        return
    text = scalar_text(value).strip()
    amount = parse_quantity(text)
    if name == "memory" and 0 < amount < _SMALLEST_MEMORY:
        number = text.rstrip(string.ascii_letters)
        meaning = "milli-bytes" if text.endswith("m") else "bytes"
        count = number if text.endswith("m") else f"{amount.normalize():f}"
        unit = "Gi" if Decimal(number) < 100 and not text.endswith("m") else "Mi"
        message = f"To Kubernetes, memory of {text} means {count} {meaning}."
        yield error("memory-unit", keys, message, f"Give the unit that you mean: {number}{unit}.")
    elif name == "cpu" and amount > _MOST_CPUS:
        message = f"To Kubernetes, {text} means {amount:,.0f} CPUs."
        yield error("cpu-unit", keys, message, "Write whole CPUs, or thousandths as in 500m.")
    elif "/" in name and amount != amount.to_integral_value():
        message = f"Kubernetes hands out {name} in whole numbers, not {text}."
        yield error("fractional-resource", keys, message, "Round it up. Tasks can share one.")


def _ray_resources(written: Json, place: Keys) -> Iterator[Finding]:
    for keys, value in entries(written, place):
        name, amount = str(keys[-1]), float(value)
        if not amount.is_integer():
            message = f"Ray refuses to start with {value} {name}: a node's resources are whole."
            yield error("fractional-resource", keys, message, "Round it. Tasks may ask for a part.")
        elif amount > _MOST_OF_A_RAY_RESOURCE and name not in ("memory", "object_store_memory"):
            message = f"Ray refuses to start with more than 10^14 of {name}."
            yield error("bad-value", keys, message, "Use a smaller number.")
        if name not in ("CPU", "GPU") and name.upper() in ("CPU", "GPU"):
            message = (
                f"To Ray, {name} is a custom resource that has nothing to do with {name.upper()}."
            )
            yield error("misspelled-key", keys, message, f"Write {name.upper()}.")


def _bounds(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    spec = pod_type.pod["spec"]
    for container in [*spec["containers"], *spec.get("initContainers", [])]:
        resources = container.get("resources", {})
        for name, request in resources.get("requests", {}).items():
            if container is pod_type.container:
                keys, whose = subject.where_resource(pod_type, name, "requests", "limits"), ""
            else:
                keys = subject.where(pod_type, POD)
                whose = f" of container {container.get('name')}"
            limit = resources.get("limits", {}).get(name)
            excess = parse_quantity(request) - parse_quantity(limit or request)
            if subject.lost(pod_type, name, "limits", "requests"):
                continue
            if excess > 0:
                message = f"The {name} request{whose} is {request}, above its limit ({limit})."
                yield error("request-above-limit", keys, message, "Lower it, or raise the limit.")
            elif "/" in name and (limit is None or excess):
                message = f"Kubernetes needs the request{whose} for {name} to equal its limit."
                yield error("request-without-limit", keys, message, f"Set the limit to {request}.")


def _memory(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    limit = pod_type.limit("memory")
    keys = subject.where_resource(pod_type, "memory", "limits", "requests")
    if not parse_quantity(limit):
        message = (
            f"{pod_type.name} has no memory limit, so Ray sizes its object store by the whole "
            "node, and cannot stop a task before the node runs out."
        )
        fix = "Set `memory`, or `resources.limits.memory`."
        yield warning("no-memory-limit", keys, message, fix)
    usable = parse_quantity(limit) or pod_type.size.memory
    if pod_type.is_head and _SMALLEST_MEMORY <= usable < SMALLEST_HEAD_MEMORY:
        message = (
            f"The head has {usable / 2**20:.0f}Mi of memory, and Ray's head needs at least 1Gi."
        )
        yield error("head-too-small", keys, message, "Give it 2Gi.")
