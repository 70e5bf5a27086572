"""What the status says about `packages`."""

from rayhelm.api.packages import Packages, packages_of
from rayhelm.api.status import LONGEST_MESSAGE
from rayhelm.in_pod.supervisor.plan import NO_PACKAGES
from rayhelm.manifests.packages import list_digest
from rayhelm.operator.cluster.decide import Decision, Memory
from rayhelm.operator.cluster.head.trial import current_check
from rayhelm.state.faults import PACKAGES_FAILED


def packages_status(decision: Decision, memory: Memory) -> Packages | None:
    seen = decision.seen
    if not seen.target.wanted.spec.packages:
        return None
    wanted, check = list_digest(seen.target.wanted), current_check(seen)
    found = packages_of(wanted, seen.builds)
    if cause := _failure(decision, memory):
        return found.model_copy(update={"state": "Failed", "message": cause})
    is_of_head = seen.is_building and list_digest(seen.cluster) == wanted
    is_building = is_of_head or (check and check.started)
    return found.model_copy(update={"state": "Building"}) if is_building else found


def _failure(decision: Decision, memory: Memory) -> str | None:
    """The installer's words, until a pod of the kind that failed has come up."""
    seen, trial, workers = decision.seen, decision.replacement.trial, decision.workers
    joined = {pod.type_name for pod in workers.sound if pod.name in seen.nodes}
    faults = [
        trial.fault if trial.doubt else None,
        None if seen.head_is_up else memory.head.backoff.fault,
        *(each.fault for name, each in workers.history.backoffs.items() if name not in joined),
    ]
    for fault in faults:
        if fault and fault.reason == PACKAGES_FAILED:
            said = fault.message.partition(f"{NO_PACKAGES}: ")[2]
            return said.partition("\n")[0][:LONGEST_MESSAGE]
    return None
