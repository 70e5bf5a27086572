"""Tells a decision as the RayService's status."""

import re
from collections import Counter

from rayhelm.api import service_status as api
from rayhelm.api.packages import Packages, packages_of
from rayhelm.api.serve import ServeConfig
from rayhelm.api.status import AUTHENTICATED, ClusterStatus, Condition, HeadStatus, Phase
from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard.serve import ServeApplication
from rayhelm.manifests.packages import list_digest
from rayhelm.manifests.ray_service import serve_service_name
from rayhelm.operator.service.decide.seen import Counted, Seen
from rayhelm.operator.service.decide.steps import Memory, Steps
from rayhelm.operator.service.decide.takeover import sizes_in
from rayhelm.operator.service.decide.traffic import answers, proxies
from rayhelm.operator.service.decide.upkeep import serving_config
from rayhelm.operator.shared.conditions import condition
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member

_LONGEST_MESSAGE = 1200
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_SERVING = Fault("Serving", "Requests are answered.")


def memory_from(status: api.ServiceStatus, generation: int) -> Memory:
    """Take over what the operator before us knew."""
    serve = status.serve
    memory = Memory(generation, serve.clusters_made)
    serving = [each.name for each in serve.clusters if each.state in ("Serving", "Headless")]
    # The status adds up the replicas of all that serve.
    memory.sizes = {serving[0]: sizes_in(serve.applications)} if len(serving) == 1 else {}
    if serve.failed_rollout and serve.failed_rollout.generation == generation:
        memory.failure, memory.code = serve.failed_rollout, serve.failed_rollout.code
    if serve.rollout and not serve.rollout.is_held and status.observed_generation == generation:
        memory.step_began = seconds_of(serve.rollout.since)
    return memory


def status_of(
    before: api.ServiceStatus, seen: Seen, steps: Steps, memory: Memory, now: float
) -> api.ServiceStatus:
    config, rollout, failure = serving_config(seen), steps.rollout, memory.failure
    serve = api.ServeStatus(
        service=serve_service_name(seen.service),
        http_port=config.http_port,
        grpc_port=config.grpc_port,
        proxies=sum(len(proxies(member, seen)) for member in seen.members),
        active_cluster=steps.active and steps.active.name,
        clusters=[_member(each, seen, steps) for each in seen.members],
        clusters_made=memory.clusters_made,
        applications=_applications(seen, steps),
        rollout=rollout and rollout.model_copy(update={"waiting_for": brief(rollout.waiting_for)}),
        failed_rollout=failure and failure.model_copy(update={"message": brief(failure.message)}),
    )
    own = steps.active.status if steps.active else ClusterStatus()
    phase, conditions = _conditions(before, seen, steps, serve, now)
    # While any of its clusters ignores the token, whichever of them is active.
    openness = (member.status.condition(AUTHENTICATED) for member in seen.members)
    conditions += list(filter(None, openness))[:1]
    fields = dict(own) | {
        "observed_generation": seen.generation,
        "phase": phase,
        "conditions": conditions + [c for c in own.conditions if c.type == "MinWorkersReady"],
        "head": own.head if steps.head_service_is_current else HeadStatus(),
        "packages": _packages(seen, steps),
        "cost": round(sum(member.status.cost for member in seen.members), 4),
    }
    return api.ServiceStatus(**fields, serve=serve)


def stalled_status(before: api.ServiceStatus, fault: Fault, now: float) -> api.ServiceStatus:
    """For a service that the operator leaves as it is."""
    flags = {"Ready": False, "Reconciling": False, "Stalled": True, "UpToDate": False}
    conditions = [
        condition(before, kind, holds, fault.reason, fault.message, now)
        for kind, holds in flags.items()
    ]
    return before.model_copy(update={"phase": "Error", "conditions": conditions})


def busy_pods(seen: Seen) -> Counter[str]:
    """By type, as its clusters last told: only their controller asks Ray."""
    busy: Counter[str] = Counter()
    for member in seen.members:
        for rate in member.status.bill.rates if member.status.bill else ():
            busy[rate.pod_type] += rate.pods - rate.idle
    return busy


def brief(message: str) -> str:
    """Serve sends whole tracebacks, whose first line says what failed and whose last says why."""
    text = _COLOURS.sub("", message).strip()
    third = _LONGEST_MESSAGE // 3
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:third]}\n...\n{text[-2 * third :]}"


def _conditions(
    before: ClusterStatus, seen: Seen, steps: Steps, serve: api.ServeStatus, now: float
) -> tuple[Phase, list[Condition]]:
    failure, rollout = serve.failed_rollout, serve.rollout
    # An obstacle may be what a deleted RayCluster of this name left, so a rollout waits for it.
    stall = seen.invalid or seen.applied.refusal or (None if rollout else steps.obstacle)
    stall = stall or (Fault(failure.reason, failure.message) if failure else None)
    progress = held = None
    if rollout and rollout.is_held:
        held = Fault("CanaryHeld", f"At {rollout.percent}%, waiting for {rollout.waiting_for}")
    elif rollout:
        is_first = not any(each.record.has_served for each in seen.members)
        reason = "Starting" if is_first else "RollingOut"
        progress = Fault(reason, f"At {rollout.percent}%, waiting for {rollout.waiting_for}")
    phase: Phase
    if seen.service.spec.suspend:
        progress = Fault("Suspending", "The pods are being removed.") if seen.pods else None
        state = progress or Fault("Suspended", "`rayhelm resume` starts it again.")
        phase = "Updating" if progress else "Suspended"
    elif trouble := _why_unanswered(seen, steps):
        state = stall or progress or trouble
        phase = "Updating" if state is progress else "Error"
    else:
        phase, state = "Running", _SERVING
    behind = stall or progress or held
    flags = {
        "Ready": (phase in ("Running", "Suspended"), state),
        "Reconciling": (bool(progress and not stall), None if stall else progress),
        "Stalled": (bool(stall), stall),
        "UpToDate": (not behind, behind),
    }
    calm = Fault("Current", "")
    return phase, [
        condition(before, kind, holds, (why or calm).reason, (why or calm).message, now)
        for kind, (holds, why) in flags.items()
    ]


def _why_unanswered(seen: Seen, steps: Steps) -> Fault | None:
    serving = [each for each in seen.members if each.record.secured and answers(each, seen)]
    if not serving or serve_service_name(seen.service) not in seen.services:
        return Fault("NoProxy", "No healthy proxy stands in the Service.")
    for member in serving:
        state = seen.reading(member).state
        for name in ServeConfig(member.record.config).applications if state else ():
            assert state
            application = state.applications.get(name)
            if name in steps.applications and not (application and _answers(application)):
                said = application.message if application else "Serve does not have it."
                message = f"The application {name} has no replica to answer. {brief(said)}"
                return Fault("ApplicationDown", message.strip())
    return None


def _answers(application: ServeApplication) -> bool:
    """From zero replicas a request waits for the first, as the config asks."""
    deployments = application.deployments.values()
    able = (each.answering or not each.target or each.status == "UPSCALING" for each in deployments)
    return bool(deployments) and all(able)


def _packages(seen: Seen, steps: Steps) -> Packages | None:
    """The builds outlive the clusters that made them, so that the next has the same versions."""
    if not seen.service.spec.packages:
        return None
    found, goal = packages_of(list_digest(seen.service), seen.known_builds), steps.goal
    is_current = goal and goal.resource["spec"].get("packages") == seen.service.spec.packages
    if goal and is_current and (told := goal.status.packages):
        return found.model_copy(update={"state": told.state, "message": told.message})
    return found


def _member(member: Member, seen: Seen, steps: Steps) -> api.Member:
    record = member.record
    is_goal = steps.goal is not None and member.name == steps.goal.name
    return api.Member(
        name=member.name,
        state=("Headless" if record.is_lost else "Serving")
        if record.secured
        else ("Starting" if is_goal else "Draining"),
        capacity_percent=member.capacity,
        waiting_for=steps.kept.get(member.name),
        requests=seen.counted.get(member.name, Counted()).summary,
    )


def _applications(seen: Seen, steps: Steps) -> list[api.Application]:
    """As the goal has them once it serves or nothing else does, with all the replicas that do."""
    members = [each for each in seen.members if each.record.secured]
    members.sort(key=lambda each: each is not steps.goal)
    states = [state for each in members if (state := seen.reading(each).state)]
    if not states and steps.goal and (state := seen.reading(steps.goal).state):
        states = [state]
    shown = []
    for name, first in sorted(states[0].applications.items()) if states else ():
        alike = [state.applications[name] for state in states if name in state.applications]
        deployments = []
        for key, each in sorted(first.deployments.items()):
            parts = [one.deployments[key] for one in alike if key in one.deployments]
            deployments.append(
                api.Deployment(
                    name=key,
                    status=each.status,
                    replicas=sum(part.answering for part in parts),
                    target_replicas=sum(part.target for part in parts),
                    message=brief(each.message),
                )
            )
        shown.append(
            api.Application(
                name=name,
                status=first.status,
                route_prefix=first.route_prefix,
                message=brief(first.message),
                deployments=deployments,
            )
        )
    return shown
