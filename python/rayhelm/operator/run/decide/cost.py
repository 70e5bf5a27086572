"""Shares the cost of each busy worker among the runs that work on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rayhelm.api.times import timestamp
from rayhelm.clients.gcs.state import RayNodeStatus
from rayhelm.operator.run.decide.progress import Progress, changed
from rayhelm.operator.run.decide.seen import Member, Seen

_SAMPLE_SECONDS = 0.5
# Of a longer silence nobody knows who worked.
_GAP_SECONDS = 15
_HOUR = 3600


@dataclass
class CostMemory:
    counted_at: float | None = None
    spent: dict[str, dict[str, float]] = field(default_factory=dict)
    """By run and by day. The statuses follow only now and then."""


def with_costs(runs: Sequence[Progress], seen: Seen, memory: CostMemory) -> list[Progress]:
    seconds = seen.now - (memory.counted_at or 0)
    if seconds >= _SAMPLE_SECONDS:
        memory.counted_at = seen.now
        _charge(runs, seen, memory, seconds if seconds < _GAP_SECONDS else 0)
    return [_told(each, memory.spent.get(each.run.uid)) for each in runs]


def _charge(runs: Sequence[Progress], seen: Seen, memory: CostMemory, seconds: float) -> None:
    going = {(x.cluster, x.id): each.run for each in runs if (x := each.status.open_attempt)}
    rates: dict[tuple[str, str], float] = defaultdict(float)
    for name, member in seen.members.items() if going else ():
        for job_id, price in _shares(member):
            rates[name, job_id] += price
    today = timestamp(seen.now)[:10]
    for attempt, price in rates.items():
        if run := going.get(attempt):
            days = dict(memory.spent.get(run.uid) or run.status.cost_by_day or {})
            days[today] = days.get(today, 0) + price * seconds / _HOUR
            memory.spent[run.uid] = days


def _shares(member: Member) -> Iterator[tuple[str, float]]:
    """Each job's part of a worker's price, by its processes there."""
    if not (ray := member.ray):
        return
    running = {job.id: job.node for job in ray.unfinished if job.node}
    for node in ray.state.nodes:
        if node.is_head or node.status not in (RayNodeStatus.RUNNING, RayNodeStatus.DRAINING):
            continue
        sample = ray.users.get(node.node_id, {}).items()
        users = Counter({job: count for job, count in sample if job in running or not job})
        users.update(job for job, place in running.items() if place == node.node_id)
        price = member.view.prices.get(node.type_name, 0)
        yield from ((job, price * count / users.total()) for job, count in users.items())


def _told(each: Progress, spent: dict[str, float] | None) -> Progress:
    if not spent:
        return each
    days = {date: round(amount, 6) for date, amount in spent.items()}
    return replace(
        each, status=changed(each.status, cost_by_day=days, cost=round(sum(spent.values()), 6))
    )
