"""Tells of pods whose processes keep being killed for memory, while the pods themselves run on."""

from rayhelm.api.status import OutOfMemory
from rayhelm.clients.gcs.kills import Kills
from rayhelm.operator.cluster.health import Failure
from rayhelm.operator.cluster.per_pod import forget_all_but
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod

# Ray retries, so one kill may do no harm.
_FEWEST_KILLS = 2


def find_kills(seen: Seen, told: dict[str, int]) -> tuple[list[OutOfMemory], list[Failure]]:
    """The worst first, and a failure for each whose count has doubled since it was `told`."""
    forget_all_but(seen.names, told)
    rows, failures = [], []
    for pod in seen.pods if seen.kills else ():
        node = seen.nodes.get(pod.name)
        kills = seen.kills.get(node.node_id) if node and pod.is_live else None
        if kills is None or kills.total < _FEWEST_KILLS:
            continue
        message = _message(pod, kills)
        rows.append(OutOfMemory(pod=pod.name, kills=kills.total, message=message))
        if kills.total >= 2 * told.get(pod.name, 0):
            told[pod.name], fault = kills.total, Fault("OutOfMemory", message)
            failures.append(Failure(pod.type_name, pod.name, fault, pod.is_head))
    return sorted(rows, key=lambda row: (-row.kills, row.pod)), failures


def _message(pod: Pod, kills: Kills) -> str:
    fix = f"Raise podTypes.{pod.type_name}.memory"
    if kills.by_ray:
        return f"{kills.total} of its processes were killed for lack of memory. {fix}"
    return (
        f"{kills.total} of its processes ended without a word, as when the kernel kills them for "
        f"lack of memory. {fix}, or look for a crash in the driver's log"
    )
