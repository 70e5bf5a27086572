"""What a job's entrypoint reserves, held against the pod types of its cluster."""

from collections.abc import Iterator, Mapping

from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys
from rayhelm.api.quantity import parse_quantity
from rayhelm.validation.findings import Finding, error
from rayhelm.validation.rules.room import DETECTED, room, shown, types_that_start
from rayhelm.validation.rules.sizes import check_resources

_RAYS_NAMES = {"cpu": "CPU", "gpu": "GPU", "nvidia.com/gpu": "GPU", "memory": "memory"}


def check(keys: Keys, written: Mapping[str, str], cluster: Cluster | None) -> Iterator[Finding]:
    """`cluster` is None where it is unknown or has errors of its own."""
    faults = [fault for name, text in written.items() for fault in _amount(keys, name, text)]
    yield from faults
    if faults or cluster is None:
        return
    amounts = {name: float(parse_quantity(text)) for name, text in written.items()}
    asked = {name: n for name, n in amounts.items() if n and not name.startswith(DETECTED)}
    types = types_that_start(cluster)
    if any(all(room(each, name) >= n for name, n in asked.items()) for each in types):
        return
    most = {name: max(room(each, name) for each in types) for name in asked}
    short = [name for name in asked if most[name] < asked[name]]
    for name in short:
        has = f"the most that Ray has in one pod is {shown(name, most[name])}"
        message = (
            f"The entrypoint asks for {written[name]} {name}, but in the cluster {cluster.name} "
            f"{has if most[name] else 'no pod that may start has any'}."
        )
        fix = "Ask for less, or add a pod type that has enough."
        if (meant := _RAYS_NAMES.get(name.lower(), name)) != name:
            fix = f"Write {meant}, as Ray names it."
        yield error("entrypoint-too-large", (*keys, name), message, fix)
    if not short:
        message = f"No pod type of the cluster {cluster.name} has all of this in one pod."
        yield error("entrypoint-too-large", keys, message, "Ask for less, or add such a type.")


def _amount(keys: Keys, name: str, text: str) -> Iterator[Finding]:
    if name in ("CPU", "memory"):
        units = check_resources({"limits": {name.lower(): text}}, ())
        yield from (finding.moved_to((*keys, name)) for finding in units)
    elif name == "GPU" and (amount := parse_quantity(text)) > 1 and amount != int(amount):
        message = f"Ray shares one GPU, or hands out whole ones, but not {text}."
        yield error("fractional-resource", (*keys, name), message, "Round it.")
