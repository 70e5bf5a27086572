"""The Kubernetes API on raw JSON. Import `lease` and `watcher` by name: no hook carries them."""

from rayhelm.clients.kube.client import Kube as Kube
from rayhelm.clients.kube.errors import ApiError as ApiError
from rayhelm.clients.kube.errors import MissingRight as MissingRight
from rayhelm.clients.kube.kinds import CONFIGMAPS as CONFIGMAPS
from rayhelm.clients.kube.kinds import CRON_JOBS as CRON_JOBS
from rayhelm.clients.kube.kinds import DEPLOYMENTS as DEPLOYMENTS
from rayhelm.clients.kube.kinds import DISRUPTION_BUDGETS as DISRUPTION_BUDGETS
from rayhelm.clients.kube.kinds import EVENTS as EVENTS
from rayhelm.clients.kube.kinds import JOBS as JOBS
from rayhelm.clients.kube.kinds import LEASES as LEASES
from rayhelm.clients.kube.kinds import NETWORK_POLICIES as NETWORK_POLICIES
from rayhelm.clients.kube.kinds import PODS as PODS
from rayhelm.clients.kube.kinds import RAYCLUSTERS as RAYCLUSTERS
from rayhelm.clients.kube.kinds import RAYRUNS as RAYRUNS
from rayhelm.clients.kube.kinds import RAYSERVICES as RAYSERVICES
from rayhelm.clients.kube.kinds import SECRETS as SECRETS
from rayhelm.clients.kube.kinds import SERVICE_ACCOUNTS as SERVICE_ACCOUNTS
from rayhelm.clients.kube.kinds import SERVICES as SERVICES
from rayhelm.clients.kube.kinds import VOLUME_CLAIMS as VOLUME_CLAIMS
from rayhelm.clients.kube.kinds import Json as Json
from rayhelm.clients.kube.kinds import Kind as Kind
from rayhelm.clients.kube.kinds import annotations as annotations
from rayhelm.clients.kube.kinds import job_end as job_end
from rayhelm.clients.kube.kinds import label as label
