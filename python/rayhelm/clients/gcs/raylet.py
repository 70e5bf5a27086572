"""What a node's worker processes own and do, as its raylet tells."""

from dataclasses import dataclass

from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.clients.gcs import rpc
from rayhelm.clients.gcs.errors import GcsError, RayletUnreachable

TIMEOUT_SECONDS = 2.0
_Stats = pb.CoreWorkerStats | pb.OldCoreWorkerStats
_Identify = rpc.IdentitySource | None


@dataclass(frozen=True)
class Owned:
    """Objects and actors that are lost with their owner, wherever they are stored or run."""

    objects: int
    actors: int

    def __bool__(self) -> bool:
        return bool(self.objects or self.actors)


async def count_references(address: str, token: str | None, identify: _Identify) -> Owned:
    """Add up the workers' own counts, in which a dead actor stays while a handle to it does."""
    workers = await _workers(address, token, identify)
    return Owned(
        objects=sum(worker.num_owned_objects for worker in workers),
        actors=sum(worker.num_owned_actors for worker in workers),
    )


async def jobs_at_work(address: str, token: str | None, identify: _Identify) -> list[bytes]:
    """The driver's id for each process that runs a task or is an actor."""
    workers = await _workers(address, token, identify)
    # Ray's id for "none" has all bits set.
    return [x.job_id for x in workers if x.num_running_tasks or x.actor_id.strip(b"\xff")]


async def _workers(address: str, token: str | None, identify: _Identify) -> list[_Stats]:
    raylet = rpc.Connection("raylet", address, token, TIMEOUT_SECONDS, identify)
    try:
        reply = await raylet.call(rpc.GET_NODE_STATS, pb.GetNodeStatsRequest())
    except GcsError as error:
        raise RayletUnreachable(str(error)) from None
    finally:
        await raylet.close()
    # The entry of a process that ended meanwhile is empty.
    return [_read(entry, raylet.place) for entry in reply.core_workers_stats if entry]


def _read(entry: bytes, place: str) -> _Stats:
    if (stats := pb.CoreWorkerStats.FromString(entry)).worker_id:
        return stats
    if (old := pb.OldCoreWorkerStats.FromString(entry)).worker_id:
        return old
    raise RayletUnreachable(f"{place} describes its workers in a form that rayhelm does not know")
