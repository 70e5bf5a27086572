"""Has pods that wait for a node give their slots, in a quota or a limit, to work that can run."""

from dataclasses import replace

from rayhelm.api.demand import Demand
from rayhelm.operator.cluster.scale_up.fleet import Fleet
from rayhelm.operator.cluster.scale_up.handover import Handover
from rayhelm.planner import Plan, plan
from rayhelm.state.faults import QUOTA_EXCEEDED
from rayhelm.state.pod import Pod


def hand_over(fleet: Fleet, made: Plan) -> tuple[Handover | None, list[Pod]]:
    """Return a new handover, if one would help, and the pods that give their slots."""
    seen = fleet.seen
    waiting = [pod for pod in fleet.staying if pod.is_unschedulable and pod.name not in seen.nodes]
    if not waiting or not seen.ray:
        return None, []
    spec, room, unavailable = seen.cluster.spec, fleet.room(), fleet.workers.unavailable
    over_quota = {name for name, fault in unavailable.items() if fault.reason == QUOTA_EXCEEDED}
    lacks_slots = bool(over_quota) or room.slots <= 0
    if not lacks_slots and (spec.max_cost is None or not made.held or made.launch):
        return None, []
    givers = frozenset(pod.type_name for pod in waiting)
    freed = sum(room.types[pod.type_name].cost for pod in waiting if pod.type_name in room.types)
    types = [replace(t, unavailable=None) if t.name in over_quota else t for t in fleet.types]
    types = [replace(each, min_workers=0) for each in types]
    # What would start but for the quota or the limit, and would not wait for the same nodes.
    work = Demand(seen.ray.demand.tasks, seen.ray.demand.gangs)
    max_cost = None if spec.max_cost is None else spec.max_cost + freed
    wanted = plan(types, fleet.nodes, work, None, max_cost)
    if not (launch := {name: n for name, n in wanted.launch.items() if name not in givers}):
        return None, []
    for name, count in launch.items():
        room.add(name, count)
    going: list[Pod] = []
    for pod in sorted(waiting, key=lambda pod: (-pod.created, pod.name)):
        if len(going) >= lacks_slots * sum(launch.values()) and room.money >= 0:
            break
        room.add(pod.type_name, -1)
        going.append(pod)
    return Handover(givers, frozenset(launch), seen.now), going
