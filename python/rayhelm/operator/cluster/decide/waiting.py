"""Says for each kind of waiting work what it waits for."""

from collections.abc import Iterator
from functools import partial

from rayhelm.demand import Gang, Shape
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.pod import CREATE_FAILED, Pod
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Steps
from rayhelm.planner import NodeType, node_types
from rayhelm.planner.catalog import could_hold
from rayhelm.spec import status as api
from rayhelm.spec.times import timestamp

_DEFERRED = "smaller work gets its pods first, or Ray could give it the room that this work needs"


def waiting_rows(seen: Seen, steps: Steps, memory: Memory) -> Iterator[api.Waiting]:
    if seen.ray is None:
        return
    left: dict[Shape | Gang, int] = {**dict.fromkeys(seen.ray.demand.gangs, 1)}
    left.update(seen.ray.demand.tasks.items())
    for unmet in (*steps.plan.infeasible, *steps.plan.held):
        if not unmet.floor:
            left[unmet.demand] = left.get(unmet.demand, 0) - unmet.count
        text = f"{'request_resources: ' if unmet.floor else ''}{unmet.demand}"
        row = partial(api.Waiting, demand=text, count=unmet.count)
        if unmet in steps.plan.infeasible:
            yield row(reason="Infeasible", message=unmet.reason)
        elif (pod := _queued_for(unmet.demand, seen, steps)) and pod.type_name in steps.unavailable:
            # Past its timeout the plan no longer counts on the pod, which still keeps its place.
            yield row(reason="Queued", message=_in_queue(pod))
        else:
            yield row(reason="Held", message=unmet.reason)
    message = _progress(seen, steps, memory)
    for demand, count in sorted(left.items(), key=lambda entry: str(entry[0])):
        if count <= 0:
            continue
        row = partial(api.Waiting, demand=str(demand), count=count)
        if demand in steps.plan.deferred:
            yield row(reason="Starting", message=_DEFERRED)
        elif pod := _queued_for(demand, seen, steps):
            yield row(reason="Queued", message=_in_queue(pod))
        else:
            yield row(reason="Starting", message=message)


def _queued_for(demand: Shape | Gang, seen: Seen, steps: Steps) -> Pod | None:
    """The longest in its queue, if all pods that are on their way for this work are queued."""
    if not any(pod.is_queued for pod in steps.starting):
        return None
    types = {each.name for each in node_types(seen.target.cluster) if _suits(each, demand)}
    coming = [pod for pod in steps.starting if pod.type_name in types]
    is_queued = coming and all(pod.is_queued for pod in coming)
    return min(coming, key=lambda pod: (pod.created, pod.name)) if is_queued else None


def _suits(node_type: NodeType, demand: Shape | Gang) -> bool:
    shapes = [demand] if isinstance(demand, Shape) else [shape for shape, _ in demand.options[0]]
    resources = {**node_type.first_host, **node_type.resources}
    return any(could_hold(Shape(shape.resources), resources, {}) for shape in shapes)


def _in_queue(pod: Pod) -> str:
    assert pod.blocked
    return f"{pod.unit} {pod.blocked.message}, since {timestamp(pod.created)}"


def _progress(seen: Seen, steps: Steps, memory: Memory) -> str:
    for pod in steps.starting:
        if pod.blocked and not pod.is_queued:
            return f"{pod.name} waits: {pod.blocked.message}"
    for name, backoff in () if steps.starting else memory.backoffs.items():
        if backoff.fault and backoff.fault.reason == CREATE_FAILED:
            return f"{name} {backoff.fault.message}"[: api.LONGEST_MESSAGE]
    if steps.starting or steps.plan.launch or not all(pod.uid for pod in seen.pods):
        return "workers are on their way"
    return "it fits on running nodes, and Ray has yet to place it"
