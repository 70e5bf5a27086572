"""Keeps the two Services and the disruption budget."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.manifests.ray_service import (
    disruption_budget,
    serve_service,
    serve_service_name,
    stable_head_service,
)
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Memory, Steps
from rayhelm.operator.shared.writes import needed_write, updated_service
from rayhelm.planner.limits import most_at_once
from rayhelm.state.faults import Fault
from rayhelm.state.member import service_uid


def service_names(service: Cluster) -> tuple[str, str]:
    return labels.head_service_name(service.name), serve_service_name(service)


def taken_name(seen: Seen) -> Fault | None:
    for name, live in seen.services.items():
        if service_uid(live) != seen.owner.uid:
            fix = f"Choose another name, or run `kubectl delete service {name}`."
            return Fault("ServiceTaken", f"The Service {name} exists and is not ours. {fix}")
    return None


def selected_member(seen: Seen) -> str:
    live = seen.services.get(labels.head_service_name(seen.service.name), {})
    component = live.get("spec", {}).get("selector", {}).get(labels.COMPONENT, "")
    return str(component).removesuffix(labels.head_service_name(""))


def serving_config(seen: Seen) -> ServeConfig:
    """Clients keep their ports until a version with others has taken over."""
    serving = [each.record for each in seen.members if each.record.secured]
    last = max(serving, key=lambda each: each.completed, default=None)
    return ServeConfig(last.config if last else seen.wanted.config)


def decide_upkeep(seen: Seen, memory: Memory, steps: Steps) -> None:
    service, owner = seen.service, seen.owner
    steps.create_secret = seen.lacks_secret
    member = steps.active.name if steps.active else "none"
    steps.head_service_is_current = member == selected_member(seen)
    writes = []
    for wanted in (
        stable_head_service(service, owner, member),
        serve_service(service, owner, serving_config(seen)),
    ):
        live = seen.services.get(wanted["metadata"]["name"])
        if live is None or service_uid(live) == owner.uid:
            writes.append(needed_write(wanted, live, updated_service, memory.settled))
    names = service_names(service)
    if all(name in seen.services for name in names) and not taken_name(seen):
        renamed = (live for name, live in seen.services.items() if name not in names)
        steps.deletions += [(live, "it has another name now") for live in renamed]
    wanted = disruption_budget(owner, _min_available(seen))
    writes.append(needed_write(wanted, seen.budget, _updated_budget, memory.settled))
    steps.writes += filter(None, writes)


def _updated_budget(live: Json, wanted: Json) -> Json:
    return {**live, "spec": live["spec"] | wanted["spec"]} if live else wanted


def _min_available(seen: Seen) -> int:
    """An evicted worker counts until it has handed over and ended, so the next must wait."""
    workers = [pod for pod in seen.pods if pod.serves and not (pod.is_head or pod.ended)]
    count = sum(pod.ready or bool(pod.deadline) for pod in workers)
    if any(each.record.is_lost and each.record.secured for each in seen.members):
        # Without a head, nobody moves their replicas.
        return count
    return max(count - most_at_once(seen.service.spec.upgrade.max_unavailable, count), 0)
