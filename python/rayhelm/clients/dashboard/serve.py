"""What Serve's REST API says of its applications, less all that changes by the second."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rayhelm.api.replicas import Replicas

# In these states a replica takes requests.
_ANSWERING = ("RUNNING", "PENDING_MIGRATION", "UPDATING")


@dataclass(frozen=True)
class ServeReplica:
    state: str
    ip: str

    @property
    def answers(self) -> bool:
        return self.state in _ANSWERING


@dataclass(frozen=True)
class ServeDeployment:
    status: str
    target: int
    replicas: tuple[ServeReplica, ...] = ()
    message: str = ""
    can_surge: bool = False
    """This Ray can start new replicas before it stops the old."""
    autoscaling: Mapping[str, Any] | None = None
    """Its whole `autoscaling_config`, whether the code or a config has set it."""
    shutdown_seconds: float | None = None
    """How long a replica that is stopped may finish its requests."""
    whole: Replicas = field(default_factory=Replicas)
    """What it would have without a `target_capacity`."""

    @property
    def answering(self) -> int:
        return sum(each.answers for each in self.replicas)

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> "ServeDeployment":
        replicas, config = details["replicas"], details["deployment_config"]
        return cls(
            details["status"],
            details.get("target_num_replicas", len(replicas)),
            tuple(ServeReplica(each["state"], each.get("node_ip") or "") for each in replicas),
            details["message"],
            can_surge="max_surge_percent" in config,
            autoscaling=config.get("autoscaling_config"),
            shutdown_seconds=config.get("graceful_shutdown_timeout_s"),
            whole=Replicas.of(config),
        )


@dataclass(frozen=True)
class ServeApplication:
    status: str
    deployments: Mapping[str, ServeDeployment] = field(default_factory=dict)
    message: str = ""
    route_prefix: str | None = None
    deployed: float = 0
    """When a config or `serve.run` last set it."""
    is_declared: bool = True
    """By a config, and not by `serve.run`."""

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> "ServeApplication":
        return cls(
            details["status"],
            {name: ServeDeployment.of(each) for name, each in details["deployments"].items()},
            details["message"],
            details.get("route_prefix"),
            details["last_deployed_time_s"],
            is_declared=details.get("source") != "imperative",
        )


@dataclass(frozen=True)
class ServeState:
    applications: Mapping[str, ServeApplication] = field(default_factory=dict)
    healthy_proxies: frozenset[str] = frozenset()
    """The addresses of their nodes."""
    config_id: str | None = None
    """Of the last config that Serve took. Older Ray does not keep it."""

    @property
    def deployments(self) -> list[ServeDeployment]:
        return [each for app in self.applications.values() for each in app.deployments.values()]

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> "ServeState":
        proxies = (details.get("proxies") or {}).values()
        return cls(
            {name: ServeApplication.of(each) for name, each in details["applications"].items()},
            frozenset(each["node_ip"] for each in proxies if each["status"] == "HEALTHY"),
            details.get("applied_config_id"),
        )
