"""Says for each kind of waiting work what it waits for."""

from collections.abc import Iterator, Sequence
from functools import partial

from rayhelm.api import status as api
from rayhelm.api.demand import Gang, Shape
from rayhelm.api.times import timestamp
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.planner import NodeType
from rayhelm.planner.catalog import NODE_GROUP_LABEL, could_hold
from rayhelm.state.faults import CREATE_FAILED
from rayhelm.state.pod import Pod

_DEFERRED = "smaller work gets its pods first, or Ray could give it the room that this work needs"


def waiting_rows(facts: Facts, starting: list[Pod]) -> Iterator[api.Waiting]:
    seen, plan, unavailable = facts.seen, facts.need.plan, facts.workers.unavailable
    if seen.ray is None:
        return
    types = list(seen.target.types.values())
    left: dict[Shape | Gang, int] = {**dict.fromkeys(seen.ray.demand.gangs, 1)}
    left.update(seen.ray.demand.tasks.items())
    for unmet in (*plan.infeasible, *plan.held):
        if not unmet.floor:
            left[unmet.demand] = left.get(unmet.demand, 0) - unmet.count
        text = f"{'request_resources: ' if unmet.floor else ''}{unmet.demand}"
        row = partial(api.Waiting, demand=text, count=unmet.count)
        if unmet in plan.infeasible:
            yield row(reason="Infeasible", message=unmet.reason)
        elif (pod := _queued_for(unmet.demand, types, starting)) and pod.type_name in unavailable:
            # Past its timeout the plan no longer counts on the pod, which still keeps its place.
            yield row(reason="Queued", message=_in_queue(pod))
        else:
            yield row(reason="Held", message=unmet.reason)
    for demand, count in sorted(left.items(), key=lambda entry: str(entry[0])):
        if count <= 0:
            continue
        row = partial(api.Waiting, demand=str(demand), count=count)
        if demand in plan.deferred:
            yield row(reason="Starting", message=_DEFERRED)
        elif pod := _queued_for(demand, types, starting):
            yield row(reason="Queued", message=_in_queue(pod))
        else:
            yield row(reason="Starting", message=_progress(demand, types, starting, facts))


def queued_rows(pods: Sequence[Pod]) -> list[api.Queued]:
    """The longest waiting first."""
    units: dict[str, list[Pod]] = {}
    for pod in sorted((pod for pod in pods if pod.is_queued), key=lambda p: (p.created, p.name)):
        if pod.uid and pod.is_live:
            units.setdefault(pod.unit, []).append(pod)
    return [
        api.Queued(
            name=name,
            pod_type=first.type_name,
            pods=len(others) + 1,
            queue=first.queue,
            since=timestamp(first.created),
        )
        for name, (first, *others) in units.items()
    ]


def _queued_for(demand: Shape | Gang, types: list[NodeType], starting: list[Pod]) -> Pod | None:
    """The longest in its queue, if all pods that are on their way for this work are queued."""
    if not any(pod.is_queued for pod in starting):
        return None
    suited = _suited(demand, types)
    coming = [pod for pod in starting if pod.type_name in suited]
    is_queued = coming and all(pod.is_queued for pod in coming)
    return min(coming, key=lambda pod: (pod.created, pod.name)) if is_queued else None


def _suited(demand: Shape | Gang, types: list[NodeType]) -> set[str]:
    """The types whose pods could take some of this work."""
    shapes = [demand] if isinstance(demand, Shape) else [shape for shape, _ in demand.options[0]]
    matching = {each.name for each in types if _holds(each, shapes)}
    # A selector may name a label that only a running pod has, such as its group.
    unselective = [Shape(shape.resources) for shape in shapes]
    return matching or {each.name for each in types if _holds(each, unselective)}


def _holds(node_type: NodeType, shapes: list[Shape]) -> bool:
    resources = {**node_type.first_host, **node_type.resources}
    labels = {NODE_GROUP_LABEL: node_type.name, **node_type.labels}
    return any(could_hold(shape, resources, labels) for shape in shapes)


def _in_queue(pod: Pod) -> str:
    assert pod.blocked
    return f"{pod.unit} {pod.blocked.message}, since {timestamp(pod.created)}"


def _progress(
    demand: Shape | Gang, types: list[NodeType], starting: list[Pod], facts: Facts
) -> str:
    suited, backoffs = _suited(demand, types), facts.workers.history.backoffs
    coming = [pod for pod in starting if pod.type_name in suited]
    # One type's pods share a fate. Where another type can start, the work does not wait for them.
    blocked = [pod for pod in coming if pod.blocked and not pod.is_queued]
    if blocked and {pod.type_name for pod in blocked} >= {pod.type_name for pod in coming}:
        assert blocked[0].blocked
        return f"{blocked[0].name} waits: {blocked[0].blocked.message}"
    for name in () if coming else sorted(suited & backoffs.keys()):
        if (fault := backoffs[name].fault) and fault.reason == CREATE_FAILED:
            return f"{name} {fault.message}"[: api.LONGEST_MESSAGE]
    is_being_made = any(pod.type_name in suited and not pod.uid for pod in facts.seen.pods)
    if coming or is_being_made or suited & facts.need.plan.launch.keys():
        return "workers are on their way"
    return "it fits on running nodes, and Ray has yet to place it"
