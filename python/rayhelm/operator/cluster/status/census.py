"""Counts the workers by state, for the status and the bill."""

from collections import Counter
from dataclasses import dataclass, field

from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.cluster.decide import Decision
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.pod import Pod

_AT_WORK = (RayNodeStatus.RUNNING, RayNodeStatus.DRAINING)


@dataclass(frozen=True)
class Census:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By type, and by ready, starting, draining or outdated."""
    starting: list[Pod] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Idle workers that must stay, and why."""


def take_census(decision: Decision) -> Census:
    census, workers, nodes = Census(), decision.workers, decision.seen.nodes
    staying = {pod.name for pod in workers.sound if pod.name not in decision.must_go}
    unneeded = (pod.name for pod in (*decision.need.unneeded, *decision.need.taken_over))
    unwanted = {*unneeded, *decision.verdict.leaving, *decision.verdict.waiting}
    for pod in (each for each in workers.counted if each.uid):
        if owns := pod.is_live and pod.name in unwanted and decision.retries[pod.name].owns:
            census.kept[pod.name] = f"its processes own {owns}, which would die with it"
        if pod.name not in staying:
            # Ray may yet refuse, and a worker that it keeps should not flicker.
            state = "ready" if owns else "draining"
        elif pod.name in nodes or workers.history.careers[pod.name].joined is not None:
            state = "ready"
        else:
            state = "starting"
            census.starting.append(pod)
        census.counts[pod.type_name, state] += 1
        if pod.name in staying and pod.name in decision.verdict.waiting:
            census.counts[pod.type_name, "outdated"] += 1
    return census


def busy_pods(seen: Seen) -> Counter[str]:
    """By type. The head works while any node does, and a ready pod does unless Ray says no."""
    if seen.ray is None:
        return Counter(pod.type_name for pod in seen.pods if pod.ready and pod.is_live)
    working = {name for name, node in seen.nodes.items() if node.status in _AT_WORK}
    if working and seen.head:
        working.add(seen.head.name)
    return Counter(pod.type_name for pod in seen.pods if pod.name in working)
