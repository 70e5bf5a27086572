"""All that one decision is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.packages import Build, builds_in, merged_builds
from rayhelm.api.serve import Serve
from rayhelm.api.service_status import Requests
from rayhelm.clients.dashboard.serve import ServeState
from rayhelm.clients.dashboard.tally import Tally
from rayhelm.manifests.identity import Owner
from rayhelm.operator.shared.activity import Activity, Unknown
from rayhelm.operator.shared.writes import Settled
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member
from rayhelm.state.pod import Pod
from rayhelm.state.version import Version


@dataclass(frozen=True)
class Reading:
    """What a member's dashboard has said."""

    state: ServeState | None = None
    """None while it does not answer."""
    applied: str | None = None
    """The id of the config that Serve runs, as far as is known."""
    error: str = ""
    refused: tuple[str, str] | None = None
    """The id of a config that Ray will not take, and why."""
    is_sending: bool = False

    @property
    def messages(self) -> list[str]:
        """All that a status may quote of it."""
        applications = self.state.applications.values() if self.state else ()
        deployments = self.state.deployments if self.state else ()
        said = [each.message for each in applications] + [each.message for each in deployments]
        return [self.error, *(self.refused or ()), *said]


@dataclass(frozen=True)
class Work:
    """What a member's GCS has said."""

    activity: Activity = field(default_factory=Activity)
    asked: float = 0
    job_seen: float = 0
    """When it last had a job, or may have had."""


@dataclass(frozen=True)
class Counted:
    """What a member's proxies have said."""

    polls: Sequence[Tally] = ()
    """The requests from each poll to the next, the oldest first."""
    summary: Requests | None = None


@dataclass(frozen=True)
class Applied:
    """Of the last steps."""

    refusal: Fault | None = None
    settled: Settled = field(default_factory=dict)


@dataclass(frozen=True)
class Seen:
    service: Cluster
    owner: Owner
    wanted: Version
    generation: int = 0
    members: Sequence[Member] = ()
    """The oldest first."""
    pods: Sequence[Pod] = ()
    """Also those of clusters that are gone."""
    readings: Mapping[str, Reading] = field(default_factory=dict)
    work: Mapping[str, Work | Unknown] = field(default_factory=dict)
    """Asked while a rollout or an old member is left."""
    counted: Mapping[str, Counted] = field(default_factory=dict)
    """Asked while there is a canary."""
    reached: Mapping[str, bool | None] = field(default_factory=dict)
    """Whether each ready worker's machine answers us. None until its first probe has ended."""
    services: Mapping[str, Json] = field(default_factory=dict)
    """Our own, and any other under a name that we need."""
    budget: Json | None = None
    lacks_secret: bool = False
    obstacle: Fault | None = None
    invalid: Fault | None = None
    """What is wrong with the latest spec. `service` is then the last good one."""
    builds: Sequence[Build] = ()
    """Of `packages`, as the service's own status has them."""
    applied: Applied = field(default_factory=Applied)

    @property
    def serve(self) -> Serve:
        assert self.service.serve
        return self.service.serve

    @property
    def known_builds(self) -> list[Build]:
        newest_first = (builds_in(each.status.packages) for each in reversed(self.members))
        return merged_builds(*newest_first, self.builds)

    def reading(self, member: Member) -> Reading:
        return self.readings.get(member.name) or Reading()

    def pods_of(self, member: Member) -> list[Pod]:
        return [pod for pod in self.pods if pod.owner_uid == member.uid]
