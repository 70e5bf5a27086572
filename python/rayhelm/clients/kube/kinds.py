"""The kinds of object that we use, where the API server keeps them, and their labels."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from rayhelm.clients.kube.errors import ApiError

Json = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC know, such as `rayclusters.cluster.ray.io`."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural

    def path(self, namespace: str | None, name: str | None = None) -> str:
        """The URL path of one object, or of the collection when there is no name."""
        parts = ["/apis" if "/" in self.api_version else "/api", self.api_version]
        if namespace is not None:
            parts += ["namespaces", self._segment(namespace)]
        parts.append(self.plural)
        if name is not None:
            parts.append(self._segment(name))
        return "/".join(parts)

    def manifest(self, metadata: Json, spec: Json) -> Json:
        return {**self._type, "metadata": metadata, "spec": spec}

    def reference(self, owner: Json) -> Json:
        """An entry for `ownerReferences`."""
        return {**self._type, "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}

    @property
    def _type(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.name}

    def _segment(self, name: str) -> str:
        # Names come from users. These would address a whole collection or another namespace.
        if name in ("", ".", "..") or "/" in name or "%" in name:
            raise ApiError(400, f"{name!r} is not a valid Kubernetes name.", "get", self.resource)
        return quote(name, safe="")


CONFIGMAPS = Kind("v1", "ConfigMap", "configmaps")
EVENTS = Kind("v1", "Event", "events")
PODS = Kind("v1", "Pod", "pods")
SECRETS = Kind("v1", "Secret", "secrets")
SERVICE_ACCOUNTS = Kind("v1", "ServiceAccount", "serviceaccounts")
SERVICES = Kind("v1", "Service", "services")
VOLUME_CLAIMS = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments")
CRON_JOBS = Kind("batch/v1", "CronJob", "cronjobs")
JOBS = Kind("batch/v1", "Job", "jobs")
LEASES = Kind("coordination.k8s.io/v1", "Lease", "leases")
NETWORK_POLICIES = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
RAYCLUSTERS = Kind("cluster.ray.io/v1", "RayCluster", "rayclusters")
RAYSERVICES = Kind("cluster.ray.io/v1", "RayService", "rayservices")
RAYRUNS = Kind("cluster.ray.io/v1", "RayRun", "rayruns")
DISRUPTION_BUDGETS = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")


def label(obj: Json, key: str) -> str:
    return str(obj["metadata"].get("labels", {}).get(key, ""))


def annotations(obj: Json) -> dict[str, str]:
    return dict(obj["metadata"].get("annotations", {}))


def job_end(job: Json) -> Json | None:
    """The condition that says how a Job has ended."""
    conditions = job.get("status", {}).get("conditions", [])
    ends = (x for x in conditions if x["type"] in ("Complete", "Failed") and x["status"] == "True")
    return next(ends, None)
