"""Keeps the token's Secret, the Services and the claim, which the pods need."""

from dataclasses import dataclass, field, replace

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import next_session
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.sleep.entrance import Entrance
from rayhelm.operator.cluster.volume.plan import ClaimPlan, Step, plan_claim
from rayhelm.operator.shared.writes import Settled, Write, needed_write, updated_service
from rayhelm.state.faults import Fault
from rayhelm.state.pod import owner_uid

_RETRY_SECONDS = 2
# A hiccup of the API server is not worth a cluster's `Ready`.
_TRANSIENT_SECONDS = 10
_NO_SESSION = "none"


@dataclass
class UpkeepMemory:
    session: str = ""
    settled: Settled = field(default_factory=dict)
    error: tuple[Fault, bool] | None = None
    first_error: float = 0
    last_error: float = 0
    claim_retries: dict[tuple[Step, int], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Upkeep:
    session: str
    """Names the state that the head serves or, if it is stored, that the next one takes over."""
    create_secret: bool
    service: Write | None
    claim: ClaimPlan
    is_in_order: bool
    obstacle: Fault | None
    """Why no pod can be made."""


def decide_upkeep(seen: Seen, entrance: Entrance, memory: UpkeepMemory) -> Upkeep:
    now, results = seen.now, seen.results
    memory.settled |= results.settled
    if results.upkeep_error:
        memory.first_error = memory.first_error if memory.error else now
        memory.error, memory.last_error = results.upkeep_error, now
    claim = plan_claim(seen, memory.claim_retries)
    memory.session = _session(seen, memory.session, claim)
    services = [(_head_service(seen, entrance, memory.session), seen.service)]
    if seen.target.hosts_service:
        services.append((seen.target.hosts_service, seen.hosts_service))
    ours = (each for each in services if not _taken(*each))
    writes = (needed_write(*each, updated_service, memory.settled) for each in ours)
    write = next(filter(None, writes), None)
    obstacle = next(filter(None, (_taken(*each) for each in services)), claim.obstacle)
    is_due = memory.error is None or now - memory.last_error >= _RETRY_SECONDS
    if is_in_order := not (write or seen.lacks_secret or claim.is_awaited):
        memory.error = None
    elif memory.error:
        fault, is_transient = memory.error
        if not is_transient or now - memory.first_error > _TRANSIENT_SECONDS:
            obstacle = fault
    create_secret, write = (seen.lacks_secret, write) if is_due else (False, None)
    if claim.is_awaited and not is_due:
        claim = replace(claim, step=None)
    obstacle = seen.obstacle or obstacle
    return Upkeep(memory.session, create_secret, write, claim, is_in_order, obstacle)


def noted_session(seen: Seen) -> str:
    """The Service outlives all pods, so it tells the next head its stored state."""
    is_ours = seen.service and owner_uid(seen.service) == seen.target.owner.uid
    notes = seen.service["metadata"].get("annotations", {}) if seen.service and is_ours else {}
    return str(notes.get(labels.SESSION, ""))


def _session(seen: Seen, last: str, claim: ClaimPlan) -> str:
    if seen.head:
        return seen.head.session
    newest = max(seen.pods, key=lambda pod: pod.created, default=None)
    last = last or noted_session(seen) or (newest.session if newest else seen.recorded_session)
    if seen.cluster.spec.suspend or claim.is_awaited:
        return last
    upcoming = next_session(seen.target.wanted, seen.target.owner, last, seen.generation, claim.uid)
    return upcoming or (_NO_SESSION if noted_session(seen) else "")


def _head_service(seen: Seen, entrance: Entrance, session: str) -> Json:
    wanted = seen.target.service
    if entrance.selector:
        wanted = {**wanted, "spec": {**wanted["spec"], "selector": entrance.selector}}
    notes = {}
    if session := session if seen.cluster.keeps_state else noted_session(seen) and _NO_SESSION:
        notes[labels.SESSION] = session
    if seen.cluster.volume or (seen.claim and not seen.claim.is_lost):
        notes[labels.GCS_CLAIM] = labels.gcs_claim_name(seen.cluster.name)
    if notes:
        notes = wanted["metadata"].get("annotations", {}) | notes
        wanted = {**wanted, "metadata": {**wanted["metadata"], "annotations": notes}}
    return wanted


def _taken(wanted: Json, live: Json | None) -> Fault | None:
    if live is None or owner_uid(live) == owner_uid(wanted):
        return None
    name = wanted["metadata"]["name"]
    fix = f"Rename the cluster, or run `kubectl delete service {name}`."
    return Fault("ServiceTaken", f"The Service {name} exists and is not this cluster's. {fix}")
