"""Tells of pods whose processes keep being killed for memory, while the pods themselves run on."""

from rayhelm.api import status as api
from rayhelm.clients.gcs.kills import Kills
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Steps
from rayhelm.operator.shared.pod import Fault, Pod

# Ray retries, so one kill may do no harm.
_FEWEST_KILLS = 2


def tell_kills(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    """A failure is recorded each time the count has doubled."""
    for pod in seen.pods if seen.kills else ():
        node = seen.nodes.get(pod.name)
        kills = seen.kills.get(node.node_id) if node and pod.is_live else None
        if kills is None or kills.total < _FEWEST_KILLS:
            continue
        message = _message(pod, kills)
        steps.out_of_memory.append(
            api.OutOfMemory(pod=pod.name, kills=kills.total, message=message)
        )
        if kills.total >= 2 * memory.of(pod.name).kills_told:
            memory.update(pod.name, kills_told=kills.total)
            fault = Fault("OutOfMemory", message)
            steps.failures.append(Failure(pod.type_name, pod.name, fault, now, pod.is_head))
    steps.out_of_memory.sort(key=lambda row: (-row.kills, row.pod))


def _message(pod: Pod, kills: Kills) -> str:
    fix = f"Raise podTypes.{pod.type_name}.memory"
    if kills.by_ray:
        return f"{kills.total} of its processes were killed for lack of memory. {fix}"
    return (
        f"{kills.total} of its processes ended without a word, as when the kernel kills them for "
        f"lack of memory. {fix}, or look for a crash in the driver's log"
    )
