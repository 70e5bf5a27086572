"""The processes that were killed for memory, from the GCS's table of those that have ended."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rayhelm.clients.gcs import messages_pb2 as pb

# Ray cannot tell the kernel's kill from a crash, and says so in these words.
_SUDDEN_END = "killed by the OOM killer", "SIGKILL by OOM killer"


class Kills(NamedTuple):
    by_ray: int
    """Its memory monitor has killed them."""
    sudden: int
    """They ended without a word."""

    @property
    def total(self) -> int:
        return self.by_ray + self.sudden


def kills_by_node(workers: Iterable[pb.WorkerTableData]) -> dict[str, Kills]:
    by_ray, sudden = Counter[str](), Counter[str]()
    for worker in workers:
        node = worker.worker_address.node_id.hex()
        if worker.exit_type == pb.NODE_OUT_OF_MEMORY:
            by_ray[node] += 1
        elif any(words in worker.exit_detail for words in _SUDDEN_END):
            sudden[node] += 1
    return {node: Kills(by_ray[node], sudden[node]) for node in by_ray | sudden}
