"""What one `rayhelm ui` holds for all its requests."""

from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.requests import Request

from rayhelm.ui.dashboards import Relay
from rayhelm.ui.expiring import Expiring
from rayhelm.ui.fleet import Fleet
from rayhelm.ui.guard import Tokens
from rayhelm.ui.open_log import OpenLog
from rayhelm.ui.replica_list import ReplicaList


@dataclass(frozen=True)
class State:
    fleet: Fleet
    tokens: Tokens
    is_ending: Callable[[], bool]
    logs: Expiring[OpenLog] = field(default_factory=Expiring)
    relays: Expiring[Relay] = field(default_factory=Expiring)
    replica_lists: Expiring[ReplicaList] = field(default_factory=Expiring)

    def drop_unused(self, seconds: float) -> None:
        for held in (self.logs, self.relays, self.replica_lists, self.fleet.event_watches):
            held.drop_unused(seconds)


def state_of(request: Request) -> State:
    state: State = request.app.state.ours
    return state
