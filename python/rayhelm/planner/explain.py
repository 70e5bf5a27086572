"""The planner's reasons, in words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rayhelm.planner import catalog
from rayhelm.planner.limits import Limits
from rayhelm.planner.model import BYTE_RESOURCES, NodeType, Shape, amount_text

_MOST_NAMED = 3


def listing(parts: Sequence[str], separator: str = ", ") -> str:
    """Join the first few, so that a reason stays one line whatever the demand."""
    more = [f"{len(parts) - _MOST_NAMED} more"] if len(parts) > _MOST_NAMED else []
    return separator.join([*parts[:_MOST_NAMED], *more])


def why_infeasible(shape: Shape, types: Collection[NodeType]) -> str:
    if not types:
        return "the cluster has no worker type"
    matching = [each for each in types if catalog.selector_index(shape, each.labels) is not None]
    if not matching:
        if all(any(r.key == catalog.NODE_ID_LABEL for r in s) for s in shape.selectors):
            return "asks for a node that is not in the cluster"
        labels = " or ".join(", ".join(map(str, selector)) for selector in shape.selectors)
        return f"asks for the labels {labels}; no type has them in rayLabels"
    which = "type" if len(matching) == len(types) else "type with those labels"
    for name, amount in shape.resources:
        largest = max(catalog.amount_of(each.resources, name) for each in matching)
        asked = amount_text(name, amount) + (" of " if name in BYTE_RESOURCES else " ") + name
        if largest == 0 and name.startswith("node:"):
            return f"asks for {name}, which is not in the cluster"
        if largest == 0 and name.startswith(catalog.ACCELERATOR_PREFIX):
            return f"asks for {name}; no {which} declares it in rayResources"
        if largest == 0:
            return f"asks for {asked}; no {which} gives Ray any"
        if largest < amount:
            return f"asks for {asked}; the largest {which} gives Ray {amount_text(name, largest)}"
    return f"asks for {Shape(shape.resources)}; no one {which} gives Ray all of it"


def obstacle(name: str, limits: Limits, added: Counter[str]) -> str | None:
    """Say what, besides the cluster's limit, stops another pod of a type."""
    if name in limits.unavailable:
        return f"{name} is unavailable: {limits.unavailable[name]}"
    if not limits.room(name, added):
        return f"{name} is at its maxWorkers ({limits.types[name].max_workers})"
    return None


def why_held(names: Iterable[str], limits: Limits, added: Counter[str]) -> list[str]:
    """Name the limits on the types that could hold a task."""
    cluster = f"the cluster is at its maxWorkers ({limits.max_workers})"
    return list(dict.fromkeys(obstacle(name, limits, added) or cluster for name in names))


def why_gang_held(names: Sequence[str], limits: Limits) -> str:
    bounds = [
        f"{name} is unavailable: {limits.unavailable[name]}"
        if name in limits.unavailable
        else f"{name} has maxWorkers {limits.types[name].max_workers}"
        for name in names
    ]
    if limits.max_workers is not None:
        bounds.insert(0, f"the cluster has maxWorkers {limits.max_workers}")
    return "does not fit whole: " + (listing(bounds, "; ") if names else NO_ROOM)


NO_ROOM = "only nodes that already run can hold it, and they have no room"
