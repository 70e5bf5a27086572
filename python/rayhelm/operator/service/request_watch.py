"""Adds up what the members' proxies count, while there is a canary."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from rayhelm.api.service_status import Requests
from rayhelm.clients.dashboard.tally import Tally
from rayhelm.operator.runtime.background import Background
from rayhelm.operator.service.decide.seen import Counted
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.state.member import Member, service_uid
from rayhelm.state.pod import Pod

_POLL_SECONDS, _POLLS_KEPT = 5, 60
# Each new summary is a write of the status.
_POLLS_PER_SUMMARY = 3
_MOST_AT_ONCE = 32


@dataclass(eq=False)
class RequestWatch(Background):
    connections: RayConnections
    canaries: set[str]
    proxies: Sequence[tuple[Member, Pod]] = ()
    counted: dict[str, Counted] = field(default_factory=dict)
    """By member, once one of its proxies has told twice."""
    _polls: int = 0

    async def _run(self) -> None:
        last: dict[str, Tally] = {}
        turns = asyncio.Semaphore(_MOST_AT_ONCE)
        while True:
            proxies = self.proxies
            tallies = await asyncio.gather(*(self._read(*each, turns) for each in proxies))
            news: dict[str, list[Tally]] = {name: [] for name in self.counted}
            for (member, pod), tally in zip(proxies, tallies, strict=True):
                if tally:
                    if pod.uid in last:
                        news.setdefault(member.name, []).append(tally.since(last[pod.uid]))
                    last[pod.uid] = tally
            last = {pod.uid: last[pod.uid] for _, pod in proxies if pod.uid in last}
            self._add(news)
            await asyncio.sleep(_POLL_SECONDS)

    async def _read(self, member: Member, pod: Pod, turns: asyncio.Semaphore) -> Tally | None:
        port, has_tls = member.serving["httpPort"], member.serving["tls"]
        async with turns:
            return await self.connections.tally(pod.ip, port, has_tls, service_uid(member.resource))

    def _add(self, news: dict[str, list[Tally]]) -> None:
        is_due = self._polls % _POLLS_PER_SUMMARY == 0
        self._polls += 1
        for name, tallies in news.items():
            before = self.counted.get(name, Counted())
            polls = [*before.polls, Tally.total(tallies)][-_POLLS_KEPT:]
            summary = _summary(polls) if is_due or not before.summary else before.summary
            self.counted[name] = Counted(polls, summary)


def _summary(polls: Sequence[Tally]) -> Requests:
    total = Tally.total(polls)
    median, tail = total.milliseconds(0.5), total.milliseconds(0.95)
    return Requests(count=total.requests, errors=total.errors, median_ms=median, p95_ms=tail)
