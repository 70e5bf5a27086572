"""Talks to a Ray head's GCS over gRPC, without the `ray` package."""

from rayhelm.gcs.client import GcsClient, GcsError, GcsTokenRefused
from rayhelm.gcs.state import RayNode, RayNodeStatus, RayState

__all__ = ["GcsClient", "GcsError", "GcsTokenRefused", "RayNode", "RayNodeStatus", "RayState"]
