"""Why no pod type could ever hold a shape."""

from collections.abc import Collection

from rayhelm.api.demand import BYTE_RESOURCES, Shape, amount_text
from rayhelm.planner import catalog
from rayhelm.planner.model import NodeType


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
            given = amount_text(name, largest)
            if given == amount_text(name, amount):
                asked, given = f"{amount:,.0f} of {name}", f"{largest:,.0f}"
            return f"asks for {asked}; the largest {which} gives Ray {given}"
    return f"asks for {Shape(shape.resources)}; no one {which} gives Ray all of it"
