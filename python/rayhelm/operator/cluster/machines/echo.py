"""What came of the probes of one machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Echo:
    silent_since: float | None
    """None while it answers."""
    has_gcs: bool
    """A head there still listens."""
    is_control: bool
    """Kubernetes hears it, so its silence tells against our own network."""
