"""A client for the HTTP API of Ray's dashboard: jobs, their packages and logs, and Serve."""

from rayhelm.clients.dashboard.client import MOST_PACKAGE_BYTES as MOST_PACKAGE_BYTES
from rayhelm.clients.dashboard.client import TOKEN_REFUSED as TOKEN_REFUSED
from rayhelm.clients.dashboard.client import Dashboard as Dashboard
from rayhelm.clients.dashboard.client import DashboardError as DashboardError
from rayhelm.clients.dashboard.client import NotConnected as NotConnected
from rayhelm.clients.dashboard.client import TokenRefused as TokenRefused
from rayhelm.clients.dashboard.model import RayJob as RayJob
from rayhelm.clients.dashboard.model import Submission as Submission
