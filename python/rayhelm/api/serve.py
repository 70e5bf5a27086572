"""A cluster's `serve`, which makes it a `RayService`, and Serve's own config within it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from rayhelm.api.fields import Amount, Count, Model, Text
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec

HTTP_PORT, GRPC_PORT = 8000, 9000
HAPROXY_VARIABLE = "RAY_SERVE_ENABLE_HA_PROXY"
# Serve reads these only when it starts.
_STARTUP_KEYS = (
    "proxy_location",
    "http_options",
    "grpc_options",
    "controller_options",
    "tracing_config",
)


class ServeService(Model):
    name: str | None = None
    """The Service's name. By default `<cluster>-serve-svc`."""
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """Its type. Serve asks no token of a request."""
    annotations: dict[str, Text] = {}
    """Its annotations."""


class Serve(Model):
    config: dict[str, Any] | str
    """Serve's own config, as `serve build` writes it: a map, or YAML text. Only text keeps a
    `null`, but an application whose `route_prefix` is `null` or empty has no route in either."""
    files: dict[str, Text] = {}
    """The text of files, by path. They are the working directory of each application that names
    none. A change of them starts a new cluster."""
    files_from: Text | None = None
    """A ConfigMap of yours whose keys are further such files. An edit of it is rolled out too."""
    surge_percent: Annotated[Count, Field(le=100)] = 100
    """How many more replicas may run during an upgrade, as a percentage. Below 100, they move to
    the new version in steps of that size. At 0 old replicas go first, which needs no room."""
    canary_percent: Annotated[Count, Field(gt=0, le=100)] = 100
    """Below 100, a new version is held at this share of the replicas until `rayhelm promote`. It
    is rolled back if its requests fail clearly more often than the old version's."""
    deadline_minutes: Annotated[Amount, Field(gt=0)] = 30
    """How long an upgrade, or one step of it, may take before it is given up."""
    drain_seconds: Count = 60
    """How long an old cluster stays after it has left the Service. Set it ten seconds above your
    longest request, or more."""
    service: ServeService = Field(default_factory=ServeService)
    """The Service that takes the requests."""


class RayServiceSpec(ClusterSpec):
    serve: Serve | None = None
    """The Serve applications to run."""


@dataclass(frozen=True)
class ServeConfig:
    """What the operator must know of a config that the rules have passed."""

    data: Json

    @property
    def applications(self) -> dict[str, Json]:
        return {each["name"]: each for each in self.data.get("applications") or []}

    @property
    def proxy_location(self) -> str:
        return str(self.data.get("proxy_location") or "EveryNode")

    @property
    def http_port(self) -> int:
        return int(float(self._options("http").get("port") or HTTP_PORT))

    @property
    def has_tls(self) -> bool:
        return bool(self._options("http").get("ssl_certfile"))

    @property
    def grpc_port(self) -> int | None:
        """Serve listens for gRPC only if it is given servicers."""
        options = self._options("grpc")
        is_on = options.get("grpc_servicer_functions")
        return int(float(options.get("port") or GRPC_PORT)) if is_on else None

    @property
    def startup(self) -> Json:
        return {key: self.data[key] for key in _STARTUP_KEYS if self.data.get(key)}

    def _options(self, protocol: str) -> Json:
        return self.data.get(f"{protocol}_options") or {}
