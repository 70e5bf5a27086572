"""A client for the HTTP API of Ray's dashboard: jobs, their packages and logs, and Serve."""

from rayhelm.clients.dashboard.client import (
    MOST_PACKAGE_BYTES,
    TOKEN_REFUSED,
    Dashboard,
    DashboardError,
    TokenRefused,
)
from rayhelm.clients.dashboard.model import RayJob, Submission

__all__ = [
    "MOST_PACKAGE_BYTES",
    "TOKEN_REFUSED",
    "Dashboard",
    "DashboardError",
    "RayJob",
    "Submission",
    "TokenRefused",
]
