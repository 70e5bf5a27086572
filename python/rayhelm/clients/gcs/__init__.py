"""Talks to a Ray head's GCS, and to its raylets, over gRPC and without the `ray` package."""

from rayhelm.clients.gcs.client import GcsClient as GcsClient
from rayhelm.clients.gcs.errors import GcsError as GcsError
from rayhelm.clients.gcs.errors import GcsTokenRefused as GcsTokenRefused
from rayhelm.clients.gcs.errors import RayletUnreachable as RayletUnreachable
from rayhelm.clients.gcs.raylet import Owned as Owned
from rayhelm.clients.gcs.state import RayNode as RayNode
from rayhelm.clients.gcs.state import RayNodeStatus as RayNodeStatus
from rayhelm.clients.gcs.state import RayState as RayState
