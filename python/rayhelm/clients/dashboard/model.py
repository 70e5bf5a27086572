"""What Ray's Jobs API takes and gives, from Ray 2.10 on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_OWN_KEYS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


@dataclass(frozen=True)
class Submission:
    entrypoint: str
    runtime_env: Mapping[str, Any] = field(default_factory=dict)
    resources: Mapping[str, float] = field(default_factory=dict)
    """What the entrypoint reserves, under Ray's names: CPU, GPU, memory, or a custom one."""
    metadata: Mapping[str, str] = field(default_factory=dict)

    def body(self, job_id: str) -> dict[str, Any]:
        custom = {name: amount for name, amount in self.resources.items() if amount}
        return {
            "submission_id": job_id,
            "entrypoint": self.entrypoint,
            "runtime_env": dict(self.runtime_env),
            "metadata": dict(self.metadata),
            "entrypoint_num_cpus": custom.pop("CPU", None),
            "entrypoint_num_gpus": custom.pop("GPU", None),
            "entrypoint_memory": int(custom.pop("memory", 0)) or None,
            "entrypoint_resources": custom or None,
        }


@dataclass(frozen=True)
class RayJob:
    id: str
    status: str
    """PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED."""
    entrypoint: str = ""
    message: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    submitted: float = 0
    """Seconds since the epoch, by the head's clock."""
    ended: float | None = None
    exit_code: int | None = None
    """Only where the entrypoint ended by itself. Negative for a signal."""
    node: str | None = None
    """Where the entrypoint runs and its log lies, once it has started."""
    has_driver: bool = False
    """The entrypoint has connected to Ray, and so may have tasks and actors."""
    resources: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, details: Mapping[str, Any]) -> "RayJob":
        reserved = {name: details.get(f"entrypoint_{key}") for name, key in _OWN_KEYS.items()}
        reserved |= details.get("entrypoint_resources") or {}
        return cls(
            id=details["submission_id"],
            status=details["status"],
            entrypoint=details["entrypoint"],
            message=details.get("message") or "",
            metadata=details.get("metadata") or {},
            submitted=(details.get("start_time") or 0) / 1000,
            ended=details["end_time"] / 1000 if details.get("end_time") else None,
            exit_code=details.get("driver_exit_code"),
            node=details.get("driver_node_id"),
            has_driver=bool(details.get("job_id")),
            resources={name: amount for name, amount in reserved.items() if amount},
        )

    @property
    def shell_code(self) -> int | None:
        """The exit code as a shell reports it: 128 and the number for a signal."""
        return 128 - self.exit_code if self.exit_code and self.exit_code < 0 else self.exit_code

    @property
    def is_over(self) -> bool:
        return self.status not in ("PENDING", "RUNNING")
