"""Talks to a Ray head's GCS, and to its raylets, over gRPC and without the `ray` package."""

from rayhelm.clients.gcs.client import GcsClient
from rayhelm.clients.gcs.errors import GcsError, GcsTokenRefused, RayletUnreachable
from rayhelm.clients.gcs.raylet import Owned
from rayhelm.clients.gcs.state import RayNode, RayNodeStatus, RayState

__all__ = [
    "GcsClient",
    "GcsError",
    "GcsTokenRefused",
    "Owned",
    "RayNode",
    "RayNodeStatus",
    "RayState",
    "RayletUnreachable",
]
