"""`RayService.status`: that of the cluster behind `<name>-ray-head`, and what Serve says."""

from typing import Literal

from pydantic import Field

from rayhelm.api.fields import StatusModel
from rayhelm.api.status import ClusterStatus


class Deployment(StatusModel):
    name: str
    status: str
    """Serve's own: UPDATING, HEALTHY, UNHEALTHY, DEPLOY_FAILED, UPSCALING or DOWNSCALING."""
    replicas: int = 0
    """Those that run, in all clusters that take requests."""
    target_replicas: int = 0
    message: str = ""


class Application(StatusModel):
    name: str
    status: str
    """Serve's own: NOT_STARTED, DEPLOYING, RUNNING, UNHEALTHY, DEPLOY_FAILED or DELETING."""
    route_prefix: str | None = None
    message: str = ""
    deployments: list[Deployment] = []


class Requests(StatusModel):
    count: int
    errors: int
    """Those that got a server error, timed out, or were given up by their client."""
    median_ms: int | None = None
    p95_ms: int | None = None


class Member(StatusModel):
    name: str
    """Of the RayCluster."""
    state: Literal["Starting", "Serving", "Headless", "Draining"]
    """It takes no requests yet; it does; its workers do, without their head; it no longer does."""
    capacity_percent: int
    """Its share of each deployment's replicas."""
    waiting_for: str | None = None
    """What keeps an old cluster whose requests have ended."""
    requests: Requests | None = None
    """While there is a canary, those of the last five minutes. Renewed every 15 s."""


class Rollout(StatusModel):
    strategy: Literal["InPlace", "NewCluster"]
    cluster: str
    """The RayCluster that is to run the spec."""
    percent: int
    """The share of the replicas that already take requests there."""
    since: str
    """When the present step began. `serve.deadlineMinutes` counts from here."""
    waiting_for: str
    is_held: bool = False
    """It is a canary at its share, and no deadline runs."""


class FailedRollout(StatusModel):
    generation: int
    """Of the spec, which is not tried again until it changes."""
    code: str | None = None
    """A digest of its files. Other files are tried too."""
    time: str
    reason: str
    message: str


class ServeStatus(StatusModel):
    service: str | None = None
    """The name of the Service that takes the requests."""
    http_port: int | None = None
    grpc_port: int | None = None
    proxies: int = 0
    """How many pods stand ready in that Service."""
    active_cluster: str | None = None
    """The RayCluster behind `<name>-ray-head`, which the keys beside `serve` describe."""
    clusters: list[Member] = []
    clusters_made: int = 0
    applications: list[Application] = []
    rollout: Rollout | None = None
    """The first start, an upgrade, a way back, or the replacement of a lost head."""
    failed_rollout: FailedRollout | None = None


class ServiceStatus(ClusterStatus):
    serve: ServeStatus = Field(default_factory=ServeStatus)
    """Here `Ready` says that requests are answered, `Reconciling` that a rollout goes on, `Stalled`
    that it has failed, and `UpToDate` that the spec is what serves.
    With a held canary, only `Ready` is true."""
